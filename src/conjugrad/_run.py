"""One run of the compiled solver: its budgets, callback, progress bar and result."""

import math
from time import perf_counter

from scipy.optimize import OptimizeResult

from . import _core
from ._audit import is_stationary
from ._checks import EPSILON, Floats
from ._methods import Method
from ._status import MESSAGES, SUCCESSES, Status, finish
from ._stopping import Observer, Stopping

UNLIMITED = 1 << 60
PAUSE_SECONDS = 0.03


class Run:
    """The defaults apply to a run with no goal and no budget of the user's."""

    def __init__(
        self,
        function: _core.Function,
        method: Method,
        stopping: Stopping,
        default_tol: float,
        default_evals: int,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        self.function, self.method, self.stopping = function, method, stopping
        self.shape = (function.size,) if shape is None else shape
        self.status: Status | None = None
        self.name = method.name
        self.observer = Observer(stopping)
        self.solver = solver = method.solver(function, stopping.started)
        has_goal = stopping.f_goal is not None
        solver.f_goal = -math.inf if stopping.f_goal is None else stopping.f_goal
        solver.tol = (0 if has_goal else default_tol) if stopping.tol is None else stopping.tol
        solver.max_iter = (
            UNLIMITED if stopping.max_iter is None else int(min(stopping.max_iter, UNLIMITED))
        )
        fallback = UNLIMITED if stopping.has_budget else default_evals
        solver.max_evals = int(min(stopping.max_evals or fallback, UNLIMITED))
        seconds = math.inf if stopping.max_time is None else stopping.max_time
        solver.deadline = stopping.started + seconds
        solver.first_move = 1.0

    def use(self, name: str, preconditioner: _core.Preconditioner) -> None:
        if isinstance(self.solver, _core.LineSearchSolver):
            rule = self.method.rule(name, self.function.size, preconditioner)
            self.solver.use(rule, self.method.search(name))
        self.name = name

    def start(self, x: Floats) -> None:
        self._notice(self.solver.start(x), False)

    def rebase(self) -> None:
        self._notice(self.solver.reevaluate(), False)

    def jump(self, x: Floats) -> None:
        """Takes x as the next iterate if it is lower than any point so far."""
        moved = self.solver.jump(x)
        self._notice(self.solver.advance(0, 0), moved)

    @property
    def can_evaluate(self) -> bool:
        return self.solver.exhausted() == _core.Stop.RUNNING

    def spent(self) -> float:
        """The share used of whichever budget is nearest its end."""
        solver, started = self.solver, self.stopping.started
        return max(
            solver.iterations / max(solver.max_iter, 1),
            self.function.evaluations / solver.max_evals,
            (perf_counter() - started) / max(solver.deadline - started, 1e-9),
        )

    def advance(self, iterations: int = UNLIMITED) -> Status | None:
        """Returns why it stopped, or None if it only ran out of these iterations."""
        solver = self.solver
        last = solver.iterations + iterations
        while self.status is None and (done := solver.iterations) < last:
            stop = solver.advance(last - done if self.observer.notify is None else 1, PAUSE_SECONDS)
            self._notice(stop, solver.iterations > done)
        return self.status

    def _notice(self, stop: _core.Stop, moved: bool) -> None:
        solver = self.solver
        self.status = None if stop == _core.Stop.RUNNING else Status(stop)
        self.observer.show(solver.current.value, self.function.evaluations)
        if moved and self.observer.stops(lambda: self.describe(solver.current)):
            self.status = self.status if self.status in SUCCESSES else Status.CALLBACK

    def describe(self, point: _core.Point) -> OptimizeResult:
        return OptimizeResult(
            x=point.copy_x().reshape(self.shape),
            fun=point.value,
            jac=point.copy_gradient().reshape(self.shape),
            nit=self.solver.iterations,
            nfev=self.function.evaluations,
        )

    def judge_floor(self, precision: float = EPSILON) -> None:
        """Tells a minimum from a stall, given the relative precision of the gradient."""
        if self.status == Status.ROUNDING_FLOOR and not is_stationary(self.solver, precision):
            self.status = Status.STALLED

    def conclude(self) -> tuple[Status, OptimizeResult]:
        """The status, and the point to report."""
        assert self.status is not None
        current, best = self.solver.current, self.solver.best
        # Where rounding hides the order of their values, the stationary point is the better one.
        if self.status in SUCCESSES and current.value <= best.value + self.solver.noise:
            best = current
        return self.status, self.describe(best)

    def result(self, status: Status, point: OptimizeResult, **details: float) -> OptimizeResult:
        point.update(nit=self.solver.iterations, nfev=self.function.evaluations)
        message = MESSAGES[status].format(**details)
        history = self.solver.history.columns()
        return finish(point, status, message, self.name, history, self.stopping.f_goal)

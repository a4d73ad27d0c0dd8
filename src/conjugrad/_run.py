"""One run of the compiled solver: its budgets, callback, progress bar and result."""

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Self

import numpy as np
from scipy.optimize import OptimizeResult

from . import _checks, _core
from ._checks import Floats
from ._methods import Method
from ._status import MESSAGES, SUCCESSES, Status

UNLIMITED = 1 << 60
PAUSE_SECONDS = 0.03

# At the rounding floor tol is out of reach, so these looser bounds tell a minimum from a stall.
FLOOR_FLATNESS = 1e-4
FLOOR_PRECISION = 1e-7

Callback = Callable[..., Any]


@dataclass(frozen=True)
class Stopping:
    f_goal: float | None = None
    tol: float | None = None
    max_iter: int | None = None
    max_evals: int | None = None
    max_time: float | None = None
    callback: Callback | None = None
    verbose: bool = False
    started: float = field(default_factory=perf_counter)

    def __post_init__(self) -> None:
        for name, low in (("max_iter", 0), ("max_evals", 1)):
            if getattr(self, name) is not None:
                _checks.integer(name, getattr(self, name), low)
        for name, low, ends in (("f_goal", -math.inf, "[)"), ("tol", 0, "[)"), ("max_time", 0, "[]")):
            if getattr(self, name) is not None:
                _checks.number(name, getattr(self, name), low, ends=ends)
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be callable; got {self.callback!r}.")
        _checks.flag("verbose", self.verbose)

    @property
    def has_budget(self) -> bool:
        return any(limit is not None for limit in (self.max_iter, self.max_evals, self.max_time))


def as_result_callback(callback: Callback) -> Callback:
    """SciPy's rule: a parameter named intermediate_result gets the result, and any other gets x."""
    with suppress(ValueError):  # built-ins have no signature
        if set(inspect.signature(callback).parameters) == {"intermediate_result"}:
            return lambda result: callback(intermediate_result=result)
    return lambda result: callback(result.x)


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
        self.bar: Any = None
        self.solver = solver = _core.Solver(function, stopping.started)
        has_goal = stopping.f_goal is not None
        solver.f_goal = stopping.f_goal if has_goal else -math.inf
        solver.tol = (0 if has_goal else default_tol) if stopping.tol is None else stopping.tol
        solver.max_iter = UNLIMITED if stopping.max_iter is None else int(min(stopping.max_iter, UNLIMITED))
        fallback = UNLIMITED if stopping.has_budget else default_evals
        solver.max_evals = int(min(stopping.max_evals or fallback, UNLIMITED))
        seconds = math.inf if stopping.max_time is None else stopping.max_time
        solver.deadline = stopping.started + seconds
        solver.first_move = 1.0
        self.notify = None if stopping.callback is None else as_result_callback(stopping.callback)

    def __enter__(self) -> Self:
        if self.stopping.verbose:
            from tqdm.auto import tqdm

            self.bar = tqdm(total=self.stopping.max_evals, unit=" evals")
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def use(self, name: str, preconditioner: _core.Preconditioner) -> None:
        rule = self.method.rule(name, self.function.size, preconditioner)
        self.solver.use(rule, self.method.search(name))
        self.name = name

    def start(self, x: Floats) -> None:
        self.solver.start(x)
        self._notice(False)

    def rebase(self) -> None:
        self.solver.rebase()
        self._notice(False)

    def jump(self, x: Floats) -> bool:
        """Takes x as the next iterate if it is lower than any point so far."""
        moved = self.solver.jump(x)
        self._notice(moved)
        return moved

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
            solver.advance(last - done if self.notify is None else 1, PAUSE_SECONDS)
            self._notice(solver.iterations > done)
        return self.status

    def _notice(self, moved: bool) -> None:
        solver = self.solver
        self.status = None if solver.status == _core.Stop.RUNNING else Status(solver.status)
        if self.bar is not None:
            self.bar.set_postfix(loss=f"{solver.current.value:.6g}", refresh=False)
            self.bar.update(self.function.evaluations - self.bar.n)
        if moved and self._callback_stops() and self.status is None:
            self.status = Status.CALLBACK

    def _callback_stops(self) -> bool:
        if self.notify is None:
            return False
        try:
            answer = self.notify(self.describe(self.solver.current))
        except StopIteration:
            return True
        return answer is True or answer is np.True_

    def describe(self, point: _core.Point) -> OptimizeResult:
        return OptimizeResult(
            x=point.copy_x().reshape(self.shape),
            fun=point.value,
            jac=point.copy_gradient().reshape(self.shape),
            nit=self.solver.iterations,
            nfev=self.function.evaluations,
        )

    def is_stationary(self, precision: float) -> bool:
        test, value = self.solver.convergence, abs(self.solver.current.value)
        return test.is_flat(FLOOR_FLATNESS, value) or test.is_zero(precision)

    def conclude(self, precision: float = FLOOR_PRECISION) -> tuple[Status, OptimizeResult]:
        """The status, and the point to report."""
        assert self.status is not None
        current, best = self.solver.current, self.solver.best
        if self.status == Status.ROUNDING_FLOOR and not self.is_stationary(precision):
            self.status = Status.STALLED
        # Where rounding hides the order of their values, the stationary point is the better one.
        if self.status in SUCCESSES and current.value <= best.value + self.solver.noise:
            best = current
        return self.status, self.describe(best)

    def result(self, status: Status, point: OptimizeResult, **details: float) -> OptimizeResult:
        values, evaluations, seconds = self.solver.history.columns()
        point.update(
            nit=self.solver.iterations,
            nfev=self.function.evaluations,
            success=status in SUCCESSES,
            status=status,
            message=MESSAGES[status].format(**details),
            method=self.name,
            history=values,
            history_nfev=evaluations.astype(np.int64),
            history_time=seconds,
        )
        return point

"""An estimator's networks, trained in step and in parallel, and seen from outside as one fit."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from time import perf_counter
from typing import Any, Self, TypeVar

import numpy as np
from scipy.optimize import OptimizeResult

from .. import _core
from .._checks import Floats
from .._data import Data
from .._descent import Descent, uses_kronecker
from .._methods import Method
from .._run import PAUSE_SECONDS, UNLIMITED, Run
from .._runtime import serial_blas
from .._status import Status
from .._stopping import Observer, Stopping

Result = TypeVar("Result")


class Committee:
    """`status` is set once a budget, the callback or early stopping has ended the whole fit."""

    def __init__(
        self, size: int, method: Method, stopping: Stopping, n_threads: int, is_local: bool
    ) -> None:
        self.size, self.method, self.stopping = size, method, stopping
        self.observer = Observer(stopping)
        # Whole networks run in parallel best. A cluster is already busy with one network's rows.
        available = n_threads or _core.default_threads()
        self.workers = min(available, size) if is_local else 1
        self.n_threads = available // self.workers if is_local else n_threads
        self.cancelled = threading.Event()
        self.descents: list[Descent] = []
        self.status: Status | None = None
        self.curve: list[float] = []
        self.earlier_evals = 0
        self.after_iteration: Callable[[], None] | None = None

    def __enter__(self) -> Self:
        self.stack = ExitStack()
        self.stack.enter_context(serial_blas())
        self.stack.enter_context(self.observer)
        self.pool = self.stack.enter_context(ThreadPoolExecutor(self.workers))
        return self

    def __exit__(self, *_: object) -> None:
        self.cancelled.set()
        self.stack.close()
        # The objectives refer back to this object, and the cycle would keep their data alive.
        self.descents, self.after_iteration = [], None

    def _poll(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError

    def each(self, task: Callable[..., Result], *columns: Sequence[Any]) -> list[Result]:
        if self.workers == 1:
            return list(map(task, *columns))

        def guarded(*arguments: Any) -> Result:
            self._poll()
            # Some BLAS libraries keep a limit for each thread.
            with serial_blas():
                return task(*arguments)

        futures = [self.pool.submit(guarded, *row) for row in zip(*columns, strict=True)]
        # A signal that lands on another thread does not end this one's wait.
        while wait(futures, PAUSE_SECONDS).not_done:
            pass
        return [future.result() for future in futures]

    def objective(self, data: Data) -> _core.NetworkObjective:
        return _core.NetworkObjective(data.sums(self.n_threads, self._poll), 0.0, data.constant)

    def load(
        self, datas: Sequence[Data], weights: Floats, alphas: list[Any], share: float = 1.0
    ) -> None:
        """Starts a network on each of the data, which may outnumber those that are kept."""
        own = replace(self.stopping, max_iter=UNLIMITED, callback=None, verbose=False)

        def start(data: Data, x: Floats) -> Descent:
            run = Run(self.objective(data), self.method, own, 1e-9, UNLIMITED)
            descent = Descent(run, data, uses_kronecker(self.method, "auto"))
            _pose(descent.objective, alphas, share)
            descent.start(x)
            return descent

        self.earlier_evals = self.n_evals
        self.descents = self.each(start, datas, list(weights))
        self._review()

    def change(self, alphas: list[Any], share: float = 1.0) -> None:
        def rebase(descent: Descent) -> None:
            _pose(descent.objective, alphas, share)
            descent.run.rebase()

        self.each(rebase, self.descents)
        self._review()

    def advance(self, iterations: int) -> None:
        is_watched = self.observer.notify is not None or self.after_iteration is not None
        while iterations > 0 and self.status is None and not self.is_at_rest:
            step = 1 if is_watched else int(min(iterations, self.iterations_left))
            values = self.each(_advance, self.descents, [step] * len(self.descents))
            iterations -= step
            if moved := max(map(len, values)):
                # A network that has come to rest keeps its last value.
                rows = np.repeat([[run.solver.current.value] for run in self.runs], moved, axis=1)
                for row, own in zip(rows, values, strict=True):
                    row[: len(own)] = own
                self.curve += rows.mean(axis=0).tolist()
                self.observer.show(self.curve[-1], self.n_evals)
                if self.after_iteration is not None:
                    self.after_iteration()
                if self.observer.stops(self._describe):
                    self.status = Status.CALLBACK
            self._review()

    def _review(self) -> None:
        for run in self.runs:
            if run.status in (Status.NON_FINITE_START, Status.DIVERGED):
                raise ValueError(f"The fit failed. {run.result(*run.conclude()).message}")
            if not run.can_evaluate:
                self.status = Status.MAX_TIME if self.status is None else self.status
        if self.iterations_left <= 0:
            self.status = Status.MAX_ITER if self.status is None else self.status

    def _describe(self) -> OptimizeResult:
        x = self.weights[: self.size]
        x = x[0] if self.size == 1 else x
        return OptimizeResult(x=x, fun=self.value, nit=len(self.curve), nfev=self.n_evals)

    @property
    def runs(self) -> list[Run]:
        return [descent.run for descent in self.descents]

    @property
    def weights(self) -> Floats:
        return np.array([run.solver.current.copy_x() for run in self.runs])

    @property
    def value(self) -> float:
        return sum(run.solver.current.value for run in self.runs) / len(self.descents)

    @property
    def n_evals(self) -> int:
        return self.earlier_evals + sum(run.function.evaluations for run in self.runs)

    @property
    def is_at_rest(self) -> bool:
        return all(run.status is not None for run in self.runs)

    @property
    def iterations_left(self) -> float:
        limit = self.stopping.max_iter
        return math.inf if limit is None else limit - len(self.curve)

    def spent(self) -> float:
        """The share used of whichever budget is nearer its end."""
        limits = self.stopping
        seconds = perf_counter() - limits.started
        return max(
            len(self.curve) / (limits.max_iter or math.inf), seconds / (limits.max_time or math.inf)
        )


class Judge:
    """The networks' mean loss, without decay, each on its own held-out rows."""

    def __init__(self, committee: Committee, datas: Sequence[Data]) -> None:
        self.committee = committee
        self.objectives = [committee.objective(data) for data in datas]

    def __call__(self, weights: Floats) -> float:
        losses = self.committee.each(lambda f, x: f(x)[0], self.objectives, list(weights))
        loss = sum(losses) / len(losses)
        return loss if math.isfinite(loss) else math.inf


def _pose(objective: _core.NetworkObjective, alphas: list[Any], share: float) -> None:
    objective.sums.use_share(share)
    objective.set_alphas(alphas)


def _advance(descent: Descent, iterations: int) -> list[float]:
    """The values at the new iterates."""
    solver = descent.run.solver
    before = solver.iterations
    descent.advance(iterations)
    return solver.history.latest(solver.iterations - before)[:, 0].tolist()

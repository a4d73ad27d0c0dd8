"""Trains one network of an estimator: its regularisation, growing sample and early stopping."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult

from .. import _core
from .._checks import Floats
from .._data import Data
from .._descent import Descent, uses_kronecker
from .._growth import shares
from .._methods import Method
from .._run import Run
from .._status import Status
from .._stopping import Stopping
from .._train import DEFAULT_EVALS
from ._evidence import Evidence, Spectrum

T = dict(window=20, c=0.02, most=600, moved=0.1)


@dataclass(frozen=True)
class Plan:
    """What all the networks of one fit share."""

    data: Data
    validation: Data | None
    size: float
    method: Method
    alpha: float | None  # None chooses it from the evidence
    tol: float | None
    patience: int


@dataclass
class Member:
    result: OptimizeResult
    alphas: list[Floats]
    n_determined: float
    last_layer: Spectrum
    validation_losses: list[float]


class _Validation:
    def __init__(self, data: Data, n_threads: int, on_poll: Callable[[], None]) -> None:
        self.loss = _core.NetworkObjective(data.sums(n_threads, on_poll), 0.0, data.constant)
        self.losses: list[float] = []
        self.best: OptimizeResult | None = None
        self.lowest, self.since_best = math.inf, 0

    def watch(self, run: Run) -> None:
        loss = self.loss(run.solver.current.copy_x())[0]
        self.losses.append(loss)
        self.since_best += 1
        if loss < self.lowest:
            self.best, self.lowest, self.since_best = run.describe(run.solver.current), loss, 0


class MemberFit:
    def __init__(
        self,
        plan: Plan,
        alphas: list[Floats],
        stopping: Stopping,
        n_threads: int,
        on_poll: Callable[[], None],
    ) -> None:
        self.plan, data = plan, plan.data
        self.objective = _core.NetworkObjective(data.sums(n_threads, on_poll), 0.0, data.constant)
        if plan.alpha is not None:
            per_row = plan.alpha * plan.size / self.objective.sums.total_weight
            alphas = [np.full_like(layer, per_row) for layer in alphas]
        self.evidence = Evidence(self.objective, data.recipe.loss, plan.size, list(alphas))
        self.run = Run(self.objective, plan.method, stopping, 1e-9, DEFAULT_EVALS)
        self.descent = Descent(self.run, data, uses_kronecker(plan.method, "auto"))
        self.validation = plan.validation and _Validation(plan.validation, n_threads, on_poll)

    def train(self, weights: Floats, is_warm: bool) -> Member:
        run, plan = self.run, self.plan
        stages = [] if is_warm or plan.method.name != "auto" else shares(plan.data, len(weights))
        with run.observer:
            for stage, share in enumerate([*stages, 1.0]):
                if stage and not self._can_continue():
                    break
                self.objective.sums.use_share(share)
                if stage:
                    run.rebase()
                else:
                    self.descent.start(weights)
                self._train_stage(is_last=share == 1)
        run.judge_floor()
        status, point = run.conclude()
        if self.validation and self.validation.best:
            point = self.validation.best
        last_layer = self.evidence.spectra(point.x)[-1]
        losses = self.validation.losses if self.validation else []
        result = run.result(status, point)
        return Member(result, self.evidence.alphas, self.evidence.n_determined, last_layer, losses)

    def _can_continue(self) -> bool:
        """Whether the run has only come to rest, which a change to its objective may undo."""
        run = self.run
        if run.status not in (None, Status.LEVELLED, Status.CONVERGED, Status.ROUNDING_FLOOR):
            return False
        if not run.can_evaluate:
            run.status = Status(run.solver.exhausted())
        return run.can_evaluate

    def _advance(self, iterations: int, is_last: bool) -> None:
        if not self.validation:
            self.descent.advance(iterations)
            return
        for _ in range(iterations):
            done = self.run.solver.iterations
            self.descent.advance(1)
            if self.run.solver.iterations > done:
                self.validation.watch(self.run)
            if not is_last:
                self.validation.since_best = 0
            elif self.run.status is None and self.validation.since_best >= self.plan.patience:
                self.run.status = Status.EARLY_STOPPED
            if self.run.status is not None:
                return

    def _train_stage(self, is_last: bool) -> None:
        run, plan, evidence = self.run, self.plan, self.evidence
        first = run.solver.iterations
        for _ in range(10**9):
            before = run.solver.current.value
            self._advance(T["window"], is_last)
            if not self._can_continue():
                return
            now = run.solver.current
            gain, moved = 1 - now.value / before if before > 0 else 0.0, 0.0
            least = 1e-4
            if plan.alpha is None:
                moved = evidence.update(now.copy_x(), now.value)
                least = T["c"] * evidence.n_determined / evidence.n_targets
            if not is_last:
                least = 0.4 * (evidence.n_determined or self.objective.size) / evidence.n_targets
            elif plan.tol is not None:
                least = plan.tol or -math.inf
            if T.get("trace"):
                T["trace"](self, now, gain, moved)
            if run.status is not None and moved < T["moved"]:
                return
            if (gain < least and (moved < T["moved"] or not is_last)) or run.solver.iterations - first >= T["most"]:
                run.status = Status.LEVELLED
                return
            if plan.alpha is None and self._can_continue():
                run.rebase()

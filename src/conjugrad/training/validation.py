"""The loss on rows that training does not see, and stopping when it no longer falls."""

import math
from collections.abc import Sequence

from .._util.checks import Floats
from ..data.packing import PackedRows
from ..optimize.status import Status
from .problem import Problem
from .trainer import Trainer


class Validation:
    """The networks' mean loss, without decay, each on its own held-out rows."""

    def __init__(self, trainer: Trainer, rows: Sequence[PackedRows]) -> None:
        self.pool = trainer.pool
        self.objectives = [trainer.compile(Problem.with_alpha(own), len(rows)) for own in rows]

    def __call__(self, weights: Floats) -> float:
        losses = self.pool.map(lambda f, x: f(x)[0], self.objectives, weights)
        loss = sum(losses) / len(losses)
        return loss if math.isfinite(loss) else math.inf


class EarlyStopping:
    """A monitor for `Trainer.advance`. `best` holds the best weights and their training loss."""

    def __init__(self, trainer: Trainer, validation: Validation, patience: float) -> None:
        self.trainer, self.validation = trainer, validation
        self.losses: list[float] = []
        self.best: tuple[Floats, float] | None = None
        self.lowest, self.since_best, self.patience = math.inf, 0, patience

    def __call__(self) -> Status | None:
        weights = self.trainer.weights
        self.losses.append(self.validation(weights))
        self.since_best += 1
        if self.losses[-1] < self.lowest:
            self.best = weights, self.trainer.value
            self.lowest, self.since_best = self.losses[-1], 0
        return Status.EARLY_STOPPED if self.since_best >= self.patience else None

"""Chooses a candidate's weight decay by cross-validation, along one warm-started path.

As in glmnet (Friedman, Hastie and Tibshirani 2010), the decay starts strong and is weakened step
by step, each fit starting from the last. One network trains on each fold.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np

from .._util.checks import Floats
from ..data.packing import Encoding, LocalRows, spread_sample
from ..model.ensemble import Ensemble
from ..model.losses import Huber, Loss
from ..training.problem import Decays, Problem
from ..training.trainer import Trainer
from ..training.validation import EarlyStopping, Validation
from . import constants as c
from .candidates import Candidate
from .sample import Fold
from .stacking import Held


@dataclass(frozen=True)
class Trial:
    """The rows and the loss on which candidates are tried. `y` has the outputs that are fitted."""

    inputs: Floats
    y: Any
    groups: Any
    folds: Sequence[Fold]
    is_validation: bool  # whether the one fold is the validation rows
    loss: Loss
    size: float  # the effective number of rows
    row_weight: float
    varies: Any  # which inputs do

    @property
    def rows(self) -> Any:
        """The held-out rows of each fold in turn. Held-out predictions are in this order."""
        return np.concatenate([fold.rows for fold in self.folds])

    @cached_property
    def held(self) -> Held:
        weights = np.concatenate([fold.weights for fold in self.folds])
        return Held(self.y[self.rows], weights, self.groups[self.rows])

    def thinned(self, most: int) -> "Trial":
        """Two of the folds, each with at most so many training rows."""
        folds = []
        for fold in self.folds[:2]:
            rows, training = np.flatnonzero(fold.training), np.zeros_like(fold.training)
            rows = rows[spread_sample(len(rows), most)]
            training[rows] = fold.training[rows]
            folds.append(fold._replace(training=training))
        return replace(self, folds=folds)


@dataclass(frozen=True, eq=False)
class Tuned:
    """A candidate at one point of its path. `outputs` are held out, and on its view's scale."""

    candidate: Candidate
    members: Floats
    alpha: float
    loss: Loss
    outputs: Floats
    levels: Floats  # of each output's noise
    score: float  # the geometric mean of the outputs' held-out losses
    value: float  # the training loss

    @property
    def noise(self) -> float:
        return _geometric_mean(self.levels)


class Path:
    """One candidate's networks on the folds of a trial."""

    def __init__(self, trainer: Trainer, candidate: Candidate, trial: Trial) -> None:
        self.trainer, self.candidate, self.trial = trainer, candidate, trial
        inputs, y = (
            candidate.view.scaling.apply(trial.inputs),
            candidate.view.target.encode(trial.y),
        )
        # Far outliers add a constant to the Huber loss, under which every gain would look small.
        y = y.clip(-c.HEAVY_TAIL, c.HEAVY_TAIL) if isinstance(trial.loss, Huber) else y
        encoding = Encoding(candidate.architecture, trial.loss)
        self.packed = [LocalRows(encoding, inputs, y, fold.training) for fold in trial.folds]
        self.held_inputs = [inputs[fold.rows] for fold in trial.folds]
        self.held = trial.held._replace(y=y[trial.rows])
        self.count = max(candidate.count, len(trial.folds))
        # The held-out loss is noisy and too little decay costs more than too much, so a weaker
        # decay must win by about a standard error of the difference.
        self.margin = 0 if candidate.is_linear else min(0.5 / math.sqrt(self.held.n_groups), 0.1)
        self.monitor: EarlyStopping | None = None

    def stop_early(self, patience: float) -> EarlyStopping:
        """From now on, watches the one fold's loss at every iteration."""
        rows = LocalRows(self.packed[0].encoding, self.held_inputs[0], *self.held[:2])
        validation = Validation(self.trainer, [rows] * self.count)
        self.monitor = EarlyStopping(self.trainer, validation, patience)
        return self.monitor

    def follow(
        self,
        members: Floats,
        alpha: float,
        levels: Floats,
        budget: float = 1.0,
        rival: float = math.inf,
        is_resumed: bool = False,
    ) -> tuple[Tuned, bool]:
        """The best point from this start on, and whether the search came to its own end.

        `budget` is the share of the trainer's that may be spent by the end. A first point that is
        worse than the `rival` score is overfitting, so stronger decays are then tried first.
        """
        self.first, self.budget = members, budget
        self.start(members, alpha, levels)
        windows = 1 if is_resumed else 4 if self.candidate.is_steep else 2
        left = self.trainer.budget.iterations - self.trainer.iterations
        best = first = self._train(alpha, min(windows * c.WINDOW, left // 3))
        if first.score > rival and self.candidate.is_steep:
            return first, True  # it has found no fine detail
        if first.score > rival:
            best = self._stronger(first)
            if self._can_go_on:
                self.start(first.members, alpha, first.levels)
        best = self._weaker(first, best)
        if best is first and first.score <= rival:
            best = self._stronger(first)
        return best, self._can_go_on

    def _weaker(self, point: Tuned, best: Tuned) -> Tuned:
        lowest, misses, began = best.score, 0, self.trainer.iterations - 2 * c.WINDOW
        while misses < 2 and self._can_go_on:
            if (age := self.trainer.iterations - began) >= c.MOST_PATH_ITERATIONS:
                break
            # Where the noise has fallen far, the decay follows it down faster.
            alpha = min(point.alpha / c.DECAY_STEP, max(10 * point.noise, point.alpha / 8))
            self._weaken(point, alpha)
            point = self._train(alpha, max(c.WINDOW, age // 8))
            best = point if point.score < (1 - self.margin) * best.score else best
            # A level loss says nothing while the decay is still strong next to the noise.
            is_miss = point.score > 1.1 * lowest or alpha <= 3 * point.noise or alpha < 1e-20
            misses = 0 if point.score < 0.995 * lowest else misses + is_miss
            lowest = min(lowest, point.score)
        return best

    def _stronger(self, best: Tuned) -> Tuned:
        while best.alpha < 10 * self.trial.size and self._can_go_on:
            self.start(best.members, alpha := c.DECAY_STEP * best.alpha, best.levels)
            if not (point := self._train(alpha, c.WINDOW)).score < best.score:
                break
            best = point
        return best

    def glance(self, members: Floats, alpha: float, levels: Floats) -> Tuned:
        """Only the first point of the path."""
        self.start(members, alpha, levels)
        return self._train(alpha, 2 * c.WINDOW)

    @property
    def _can_go_on(self) -> bool:
        return self.trainer.ended is None and self.trainer.spent() < self.budget

    def _decays(self, alpha: float, members: Floats) -> list[Decays]:
        """Each from its own network alone, since the others have seen its held-out rows."""
        alpha, loss = alpha * self.trial.row_weight, self.trial.loss
        return [self.candidate.decays(alpha, weights[None], loss) for weights in members]

    def start(self, members: Floats, alpha: float, levels: Floats) -> None:
        self.loss, packed = self.trial.loss.at_noise(levels), list(map(copy.copy, self.packed))
        for rows in packed:
            rows.encoding = replace(rows.encoding, loss=self.loss)
        self.trainer.start(list(map(Problem, cycle(packed), self._decays(alpha, members))), members)

    def _weaken(self, point: Tuned, alpha: float) -> None:
        if np.linalg.norm(point.members) < 0.1 * np.linalg.norm(self.first):
            # Decay has emptied the networks, and zero is a point that they cannot leave.
            self.start(self.first, alpha, point.levels)
        elif self.loss.is_outdated(point.levels):
            self.start(point.members, alpha, point.levels)
        else:
            self.trainer.set_decays(self._decays(alpha, point.members))

    def _train(self, alpha: float, iterations: int) -> Tuned:
        self.trainer.advance(iterations, self.monitor)
        members, loss = self.trainer.weights, self.trial.loss
        outputs = self.predict(members)
        score = _geometric_mean(self.held.losses(loss, outputs))
        levels = np.fmax(loss.noise_levels(outputs, *self.held[:2]), 1e-30)
        levels = np.maximum(levels, 1e-12 * levels.max())
        found = self.loss, outputs, levels, score, self.trainer.value
        return Tuned(self.candidate, members, alpha, *found)

    def predict(self, members: Floats) -> Floats:
        """Each fold's rows, by the mean of the networks that did not see them."""
        template, n_folds = (
            Ensemble.unscaled(self.candidate.architecture, members[0]),
            len(self.held_inputs),
        )
        own = [replace(template, members=members[k::n_folds].copy()) for k in range(n_folds)]
        threads = self.trainer.n_threads
        return np.vstack(
            [e.compute("outputs", X, threads) for e, X in zip(own, self.held_inputs, strict=True)]
        )


def _geometric_mean(values: Floats) -> float:
    return float(np.exp(np.log(np.maximum(values, 1e-30)).mean()))

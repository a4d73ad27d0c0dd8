"""The course of an estimator's fit: choose the decay on held-out rows, then train on them all."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

from .._checks import Floats
from .._data import Recipe
from .._growth import noise_gain, shares
from .._status import Status
from ._committee import Committee, Judge
from ._decay import Prior, Search
from ._sample import Rows

WINDOW = 20  # iterations between looks at the loss
FOLDS = 5
LARGE_ENSEMBLE = 6
LEAST_FOLDS = ((200, FOLDS), (1000, 4), (8000, 2), (math.inf, 1))  # below so many rows
SEARCH_ROWS = 40_000
# With fewer rows or iterations than these there is no search, and the decay follows the loss down.
LEAST_SEARCH_ROWS = 8
LEAST_SEARCH_ITERATIONS = 100


@dataclass(frozen=True)
class Options:
    alpha: float | None  # None chooses it from the data
    tol: float | None
    patience: int


def _clipped(encode: Callable[[Any], Floats], y: Any) -> Floats:
    """Far outliers add a constant to the Huber loss, under which every gain would look small."""
    return encode(y).clip(-4, 4)


class EarlyStopping:
    def __init__(self, committee: Committee, judge: Judge) -> None:
        self.committee, self.judge = committee, judge
        self.losses: list[float] = []
        self.best: tuple[Floats, float] | None = None
        self.lowest, self.since_best, self.patience = math.inf, 0, math.inf
        committee.after_iteration = self._watch

    def _watch(self) -> None:
        weights = self.committee.weights[: self.committee.size]
        self.losses.append(self.judge(weights))
        self.since_best += 1
        if self.losses[-1] < self.lowest:
            self.best = weights, self.committee.value
            self.lowest, self.since_best = self.losses[-1], 0
        elif self.since_best >= self.patience:
            self.committee.status = Status.EARLY_STOPPED


class Fit:
    """`size` is the effective number of rows."""

    def __init__(
        self,
        committee: Committee,
        recipe: Recipe,
        rows: Rows,
        held: Rows | None,
        size: float,
        options: Options,
    ) -> None:
        self.committee, self.recipe, self.rows, self.options = committee, recipe, rows, options
        self.data = rows.pack(recipe)
        self.held, self.stopper = held, None
        if held:
            judge = Judge(committee, [held.pack(recipe)] * committee.size)
            self.stopper = EarlyStopping(committee, judge)
        self.prior = Prior(recipe.loss, size, self.data.total_weight / size, options.alpha is None)
        self.alpha = self.prior.first_alpha
        self.held_loss: float | None = None
        self.follows_loss = False

    def run(
        self, weights: Floats, last_alpha: float | None, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """Returns the weights and their loss. Only a warm start has a `last_alpha`."""
        committee, n_rows = self.committee, self.data.n_rows
        can_grow = last_alpha is None and committee.method.name == "auto"
        stages = [*(shares(self.data, weights.shape[1]) if can_grow else ()), 1.0]
        given = last_alpha if self.options.alpha is None else self.options.alpha
        if given is not None:
            self.alpha = given / self.prior.row_weight
        elif committee.iterations_left < LEAST_SEARCH_ITERATIONS or n_rows < LEAST_SEARCH_ROWS:
            self.alpha, self.follows_loss = self.alpha / 10, True
        else:
            weights = self._search(weights, rng)
            stages = [share for share in stages if share == 1 or share * n_rows > 1.5 * SEARCH_ROWS]
        if committee.status is None:
            self._train(weights, stages)
        if self.stopper and self.stopper.best:
            return self.stopper.best
        return committee.weights[: committee.size], committee.value

    def _search(self, weights: Floats, rng: np.random.Generator) -> Floats:
        count, n_rows, recipe = self.committee.size, self.data.n_rows, self.recipe
        if recipe.loss.name == "huber":
            recipe = replace(recipe, encode_targets=partial(_clipped, recipe.encode_targets))
        if self.held and n_rows <= SEARCH_ROWS:
            datas, helds = [self.rows.pack(recipe)] * count, [self.held.pack(recipe)] * count
        else:
            # One fold of few rows is too noisy a judge, so spare networks take further folds.
            count = max(count, next(folds for most, folds in LEAST_FOLDS if n_rows < most))
            weights = np.resize(weights, (count, weights.shape[1]))
            folds = self.rows.folds(min(count, FOLDS), FOLDS, SEARCH_ROWS, rng)
            packed = [(kept.pack(recipe), held.pack(recipe)) for kept, held in folds]
            datas, helds = map(list, zip(*islice(cycle(packed), count), strict=True))
        search = Search(self.committee, self.prior, datas, helds, weights)
        # The networks were judged one by one, and the mean of many bears less decay than one does.
        self.alpha = search.alpha / (2 if self.committee.size >= LARGE_ENSEMBLE else 1)
        self.held_loss = search.loss
        return search.weights[: self.committee.size]

    def _train(self, weights: Floats, stages: list[float]) -> None:
        committee = self.committee
        decays = self.prior.decays(self.alpha, weights)
        committee.load([self.data] * committee.size, weights, decays, stages[0])
        for share, following in zip(stages, [*stages[1:], None], strict=True):
            if self.stopper and following is None:
                self.stopper.since_best, self.stopper.patience = 0, self.options.patience
            status = self._train_stage(share)
            if committee.status is not None or following is None:
                break
            committee.change(self.prior.decays(self.alpha, committee.weights), following)
        committee.status = status

    def _least_gain(self, share: float, window: int) -> float:
        """The share by which a window must lower the loss for training to go on."""
        by_noise = noise_gain(self.recipe.layers.n_weights, share * self.prior.size)
        if share < 1:
            return min(by_noise, 0.1)
        if self.options.tol is not None:
            return self.options.tol or -math.inf
        if not self.prior.is_chosen:
            return 1e-4
        # The decay was judged after few iterations, so many more would fit the noise. Only a steep
        # fall, as on noise-free data, is worth following.
        return min(by_noise, 0.005) if window == 0 else 0.1

    def _train_stage(self, share: float) -> Status:
        committee = self.committee
        most_windows = 50 if self.options.tol is None else 500
        for window in range(10**9 if committee.stopping.has_budget else most_windows):
            before = committee.value
            committee.advance(WINDOW)
            if committee.status is not None:
                return committee.status
            alpha = self.recipe.loss.typical_alpha(committee.value)
            if self.follows_loss and 1e-20 < alpha < self.alpha / 2:
                self.alpha = alpha
                committee.change(self.prior.decays(alpha, committee.weights), share)
            elif committee.is_at_rest:
                committee.runs[0].judge_floor()
                return committee.runs[0].conclude()[0]
            elif before - committee.value <= self._least_gain(share, window) * before:
                return Status.LEVELLED
        return Status.MAX_ITER

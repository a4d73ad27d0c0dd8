"""The course of an estimator's fit: choose the decay on held-out rows, then train on them all."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

from .._util.checks import Floats
from ..data.dataset import Dataset
from ..data.packing import Encoding
from ..optimize.status import MESSAGES, Status
from ..training.growth import SMALLEST_SAMPLE, noise_gain
from ..training.problem import Problem
from ..training.trainer import FINAL, Trainer
from ..training.validation import EarlyStopping, Validation
from .decay import Prior, Search
from .options import Options

WINDOW = 20  # iterations between looks at the loss
FOLDS = 5
LARGE_ENSEMBLE = 6
LEAST_FOLDS = ((200, FOLDS), (1000, 4), (8000, 2), (math.inf, 1))  # below so many rows
SEARCH_ROWS = 40_000
# With fewer rows or iterations than these there is no search, and the decay follows the loss down.
LEAST_SEARCH_ROWS = 8
LEAST_SEARCH_ITERATIONS = 100


def _clipped(encode: Callable[[Any], Floats], y: Any) -> Floats:
    """Far outliers add a constant to the Huber loss, under which every gain would look small."""
    return encode(y).clip(-4, 4)


class Fit:
    """`size` is the effective number of rows."""

    def __init__(
        self,
        trainer: Trainer,
        encoding: Encoding,
        rows: Dataset,
        held: Dataset | None,
        size: float,
        n_networks: int,
        options: Options,
    ) -> None:
        self.trainer, self.encoding, self.rows, self.options = trainer, encoding, rows, options
        self.data = rows.pack(encoding)
        self.held, self.stopper = held, None
        if held:
            validation = Validation(trainer, [held.pack(encoding)] * n_networks)
            self.stopper = EarlyStopping(trainer, validation)
        self.n_networks = n_networks
        self.prior = Prior(encoding, size, self.data.total_weight / size, options.alpha is None)
        self.alpha = self.prior.first_alpha
        self.held_loss: float | None = None
        self.follows_loss = False

    def run(
        self, weights: Floats, last_alpha: float | None, rng: np.random.Generator
    ) -> tuple[Floats, float, Status]:
        """The weights, their loss and why it stopped. Only a warm start has a `last_alpha`."""
        trainer, smallest = self.trainer, None if last_alpha is not None else SMALLEST_SAMPLE
        given = last_alpha if self.options.alpha is None else self.options.alpha
        is_short = trainer.budget.iterations < LEAST_SEARCH_ITERATIONS
        if given is not None:
            self.alpha = given / self.prior.row_weight
        elif is_short or self.data.n_rows < LEAST_SEARCH_ROWS:
            self.alpha, self.follows_loss = self.alpha / 10, True
        else:
            weights, smallest = self._search(weights, rng), 3 * SEARCH_ROWS // 2
        status = trainer.advance(0) if trainer.descents else None
        if status is None or status not in FINAL:
            status = self._train(weights, smallest)
        if status in (Status.NON_FINITE_START, Status.DIVERGED):
            raise ValueError(f"The fit failed. {MESSAGES[status]}")
        if self.stopper and self.stopper.best:
            return *self.stopper.best, status
        return trainer.weights[: self.n_networks], trainer.value, status

    def _search(self, weights: Floats, rng: np.random.Generator) -> Floats:
        count, n_rows, encoding = self.n_networks, self.data.n_rows, self.encoding
        if encoding.loss.name == "huber":
            encoding = replace(encoding, encode_targets=partial(_clipped, encoding.encode_targets))
        if self.held and n_rows <= SEARCH_ROWS:
            datas, helds = [self.rows.pack(encoding)] * count, [self.held.pack(encoding)] * count
        else:
            # One fold of few rows is too noisy a judge, so spare networks take further folds.
            count = max(count, next(folds for most, folds in LEAST_FOLDS if n_rows < most))
            weights = np.resize(weights, (count, weights.shape[1]))
            folds = self.rows.folds(min(count, FOLDS), FOLDS, SEARCH_ROWS, rng)
            packed = [(kept.pack(encoding), held.pack(encoding)) for kept, held in folds]
            datas, helds = map(list, zip(*islice(cycle(packed), count), strict=True))
        search = Search(self.trainer, self.prior, datas, helds, weights, self.stopper)
        # The networks were judged one by one, and the mean of many bears less decay than one does.
        self.alpha = search.alpha / (2 if self.n_networks >= LARGE_ENSEMBLE else 1)
        self.held_loss = search.loss
        return search.weights[: self.n_networks]

    def _train(self, weights: Floats, smallest_sample: int | None) -> Status:
        trainer, count = self.trainer, self.n_networks
        trainer.start([Problem(self.data, self.prior.decays(self.alpha, weights))] * count, weights)
        if smallest_sample:
            trainer.grow(smallest_sample)
        if self.stopper:
            self.stopper.since_best, self.stopper.patience = 0, self.options.patience
        most_windows = 50 if self.options.tol is None else 500
        for window in range(10**9 if self.options.stopping.has_budget else most_windows):
            before = trainer.value
            status = trainer.advance(WINDOW, self.stopper)
            alpha = self.encoding.loss.typical_alpha(trainer.value)
            if status is not None and status in (*FINAL, Status.EARLY_STOPPED):
                return status
            if self.follows_loss and 1e-20 < alpha < self.alpha / 2:
                self.alpha = alpha
                trainer.set_decays([self.prior.decays(alpha, trainer.weights)] * count)
            elif status is not None:
                return trainer.runs[0].judged(status)
            elif before - trainer.value <= self._least_gain(window) * before:
                return Status.LEVELLED
        return Status.MAX_ITER

    def _least_gain(self, window: int) -> float:
        """The share by which a window must lower the loss for training to go on."""
        if self.options.tol is not None:
            return self.options.tol or -math.inf
        if not self.prior.is_chosen:
            return 1e-4
        # The decay was judged after few iterations, so many more would fit the noise. Only a steep
        # fall, as on noise-free data, is worth following.
        by_noise = noise_gain(self.encoding.layers.n_weights, self.prior.size)
        return min(by_noise, 0.005) if window == 0 else 0.1

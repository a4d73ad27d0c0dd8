"""The few things that a fit does with raw rows, alike for NumPy's and Dask's arrays."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _checks
from .._data import Data, Recipe, pack, require_local, require_weight, spread_order

# Enough for scales and noise levels, which need only a few digits.
SAMPLE_VALUES = 1 << 19
SAMPLE_ROWS = 16_384


def rowwise(function: Callable[[Any], Any], array: Any) -> Any:
    if not _checks.is_dask(array):
        return function(array)
    from .._cluster import map_rows

    return map_rows(function, array)


@dataclass(frozen=True)
class Rows:
    """Coded inputs, numeric targets or class numbers, and sample weights or None."""

    X: Any
    y: Any
    weights: Any
    is_labelled: bool = False

    @classmethod
    def aligned(cls, X: Any, y: Any, weights: Any) -> "Rows":
        """On a cluster, cuts y and the weights into X's chunks."""
        if not _checks.is_dask(X):
            require_local(y, weights)
            return cls(X, y, weights)
        from .._cluster import aligned

        return cls(X, aligned(y, X), None if weights is None else aligned(weights, X))

    def pack(self, recipe: Recipe) -> Data:
        return pack(recipe, self.X, self.y, self.weights)

    def reweighted(self, factors: Any) -> "Rows":
        return replace(self, weights=factors if self.weights is None else self.weights * factors)

    def on_sample(self, function: Callable[[Any, Any, Any], Any]) -> Any:
        """Calls function(X, y, weights) on an even sample of the rows that have weight."""
        n_rows, n_columns = self.X.shape
        count = min(SAMPLE_ROWS, max(SAMPLE_VALUES // n_columns, 256))
        is_local = not _checks.is_dask(self.X)
        if is_local and self.weights is not None and not self.weights.all():
            kept = np.flatnonzero(self.weights)
            rows = kept[np.sort(spread_order(len(kept), 0, min(count, len(kept))))]
        else:
            rows = np.sort(spread_order(n_rows, 0, min(count, n_rows)))

        def call(X: Any, y: Any, weights: Any) -> Any:
            if weights is None:
                return function(X, y, None)
            kept = weights > 0
            require_weight(kept.sum())
            return function(X[kept], y[kept], _checks.floats(weights[kept]))

        sample = [None if part is None else part[rows] for part in (self.X, self.y, self.weights)]
        if is_local:
            return call(*sample)
        from .._cluster import on_worker

        return on_worker(call, *sample)

    def effective_size(self) -> float:
        """How many independent rows the data is worth.

        Small whole weights count repeated rows. Any others give only relative importance.
        """
        if self.weights is None:
            return float(self.X.shape[0])
        weights = self.weights.astype(np.float64)
        total = float(weights.sum())
        require_weight(total)
        if float(weights.min()) < 0:
            raise ValueError("sample_weight must not be negative.")
        if total <= 10 * self.X.shape[0] and bool((weights % 1 == 0).all()):
            return total
        return 1 / float(((weights / total) ** 2).sum())

    def split(self, fraction: float, rng: np.random.Generator) -> tuple["Rows", "Rows"]:
        """Training and validation rows, as the same arrays with complementary weights."""
        places = self._shuffle(math.inf, rng)
        held, kept = (places >= 0) & (places < fraction), places >= fraction
        n_held, n_kept = int(held.sum()), int(kept.sum())
        if min(n_held, n_kept) < 2:
            raise ValueError(
                f"early_stopping needs at least 2 training and 2 validation rows, but "
                f"validation_fraction={fraction} holds out {n_held} of n_samples={n_held + n_kept}."
            )
        return self.reweighted(kept), self.reweighted(held)

    def folds(
        self, count: int, n_folds: int, most_rows: int, rng: np.random.Generator
    ) -> Iterator[tuple["Rows", "Rows"]]:
        """Training and held-out parts of at most so many rows, for the first `count` folds."""
        places = self._shuffle(most_rows, rng)
        for index in range(count):
            low, high = index / n_folds, (index + 1) / n_folds
            held = (places >= low) & (places < high)
            yield self.reweighted((places >= 0) & ~held), self.reweighted(held)

    def _shuffle(self, most_rows: float, rng: np.random.Generator) -> Any:
        """Each row's random place in [0, 1), or a negative one if it is left out."""
        n_rows = self.X.shape[0]
        if _checks.is_dask(self.X):
            from .._cluster import uniform_draws

            return 1 - uniform_draws(self.X, rng) * max(n_rows / most_rows, 1)
        candidates = n_rows if self.weights is None else np.flatnonzero(self.weights)
        count = n_rows if self.weights is None else np.size(candidates)
        rows = rng.choice(candidates, int(min(most_rows, count)), replace=False)
        if self.is_labelled:
            # Spreading the places along the sorted classes gives each part the classes' shares.
            rows = rows[np.argsort(self.y[rows].ravel(), kind="stable")]
        places = np.full(n_rows, -1, np.float32)
        places[rows] = spread_order(len(rows), 0, len(rows)) / len(rows) * (1 - 1e-7)
        return places

"""The one interface to training rows, wherever they are held, and its local form."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from .._util import checks
from .packing import Encoding, LocalRows, PackedRows, require_weight, spread_order

# Enough for scales and noise levels, which need only a few digits.
SAMPLE_VALUES = 1 << 19
SAMPLE_ROWS = 16_384


@dataclass(frozen=True)
class Dataset(ABC):
    """Numeric X, targets or class numbers, and sample weights or None.

    A part of a dataset is the same arrays with zero weight on the other rows.
    """

    X: Any
    y: Any
    weights: Any
    is_labelled: bool = False

    is_local: ClassVar[bool]

    @abstractmethod
    def pack(self, encoding: Encoding) -> PackedRows: ...

    @abstractmethod
    def _call_on_sample(self, function: Callable[..., Any], count: int) -> Any: ...

    @abstractmethod
    def _shuffle(self, most_rows: float, rng: np.random.Generator) -> Any:
        """Each row's random place in [0, 1), or a negative one if it is left out."""

    @property
    def n_rows(self) -> int:
        return self.X.shape[0]

    def _take(self, rows: Any) -> list[Any]:
        return [None if part is None else part[rows] for part in (self.X, self.y, self.weights)]

    def reweighted(self, factors: Any) -> Self:
        return replace(self, weights=factors if self.weights is None else self.weights * factors)

    def on_sample(self, function: Callable[[Any, Any, Any], Any]) -> Any:
        """Calls function(X, y, weights) on an even sample of the rows that have weight."""

        def call(X: Any, y: Any, weights: Any) -> Any:
            if weights is None:
                return function(X, y, None)
            kept = weights > 0
            require_weight(kept.sum())
            return function(X[kept], y[kept], checks.floats(weights[kept]))

        count = min(SAMPLE_ROWS, max(SAMPLE_VALUES // self.X.shape[1], 256))
        return self._call_on_sample(call, count)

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

    def split(self, fraction: float, rng: np.random.Generator) -> tuple[Self, Self]:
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
    ) -> Iterator[tuple[Self, Self]]:
        """Training and held-out parts of at most so many rows, for the first `count` folds."""
        places = self._shuffle(most_rows, rng)
        for index in range(count):
            low, high = index / n_folds, (index + 1) / n_folds
            held = (places >= low) & (places < high)
            yield self.reweighted((places >= 0) & ~held), self.reweighted(held)


@dataclass(frozen=True)
class LocalDataset(Dataset):
    is_local = True

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any) -> "LocalDataset":
        if weights is not None:
            checks.require_finite("sample_weight", weights)
            if len(weights) and weights.min() < 0:
                raise ValueError("sample_weight must not be negative.")
        return cls(X, y, weights)

    def pack(self, encoding: Encoding) -> LocalRows:
        return LocalRows(encoding, self.X, self.y, self.weights)

    def _call_on_sample(self, function: Callable[..., Any], count: int) -> Any:
        kept = None if self.weights is None or self.weights.all() else np.flatnonzero(self.weights)
        n_rows = self.n_rows if kept is None else len(kept)
        rows = np.sort(spread_order(n_rows, 0, min(count, n_rows)))
        return function(*self._take(rows if kept is None else kept[rows]))

    def _shuffle(self, most_rows: float, rng: np.random.Generator) -> Any:
        n_rows = self.n_rows
        candidates = n_rows if self.weights is None else np.flatnonzero(self.weights)
        count = n_rows if self.weights is None else np.size(candidates)
        rows = rng.choice(candidates, int(min(most_rows, count)), replace=False)
        if self.is_labelled:
            # Spreading the places along the sorted classes gives each part the classes' shares.
            rows = rows[np.argsort(self.y[rows].ravel(), kind="stable")]
        places = np.full(n_rows, -1, np.float32)
        places[rows] = spread_order(len(rows), 0, len(rows)) / len(rows) * (1 - 1e-7)
        return places

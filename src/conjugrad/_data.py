"""Training rows, checked and packed once into the core's tiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _checks, _core
from ._checks import Floats
from ._losses import Loss
from ._model import Scaling

CURVATURE_ROWS = 960


@dataclass(frozen=True)
class Recipe:
    """How raw rows become tiles. It travels to a cluster's workers."""

    loss: Loss
    scaling: Scaling | None = None
    encode_inputs: Callable[[Any], Floats] = _checks.floats
    encode_targets: Callable[[Any], Floats] = _checks.floats

    @property
    def layers(self) -> _core.Layers:
        return self.loss.architecture.layers


class Data(Protocol):
    """Packed rows, on this machine or on a cluster."""

    recipe: Recipe
    n_rows: int
    total_weight: float
    constant: float

    def sums(self, n_threads: int, on_poll: Callable[[], None] | None = None) -> _core.RowSums: ...

    def input_moments(self) -> tuple[Floats, Floats]: ...


def check_sample_weight(sample_weight: Any, n_rows: int) -> Any:
    if sample_weight is None:
        return None
    weights = _checks.numeric("sample_weight", sample_weight)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {weights.shape}.")
    if not _checks.is_dask(weights):
        _checks.require_finite("sample_weight", weights)
        if n_rows and weights.min() < 0:
            raise ValueError("sample_weight must not be negative.")
    return weights


def require_weight(total: float) -> None:
    if not 0 < total < math.inf:
        raise ValueError("sample_weight must have a finite sum, and must not be all zero.")


def require_local(y: Any, weights: Any) -> None:
    if _checks.is_dask(y) or _checks.is_dask(weights):
        raise ValueError("y and sample_weight can be Dask arrays only when X is one.")


def require_room(X: Any, n_columns: int) -> None:
    if not _checks.is_dask(X):
        _checks.require_memory(
            X.shape[0] * n_columns,
            f"A dense copy of {X.shape[0]:,} rows of {n_columns:,} columns",
            "Use fewer rows or columns, or a Dask cluster.",
        )


def spread_order(n_rows: int, first: int, count: int) -> NDArray[np.intp]:
    """Part of a golden-ratio permutation, any run of which samples even sorted rows evenly."""
    stride = round(n_rows * 0.6180339887498949)
    while math.gcd(stride, n_rows) != 1:
        stride += 1
    return (first * stride % n_rows + np.arange(count) * stride) % n_rows


def _take(array: Any, rows: NDArray[np.intp]) -> Any:
    """`take` is thrice as fast as indexing, but would copy the whole of a strided array."""
    is_plain = isinstance(array, np.ndarray) and array.flags.c_contiguous and array.flags.aligned
    return array.take(rows, axis=0) if is_plain else array[rows]


def factor_layout(recipe: Recipe, n_rows: int) -> _core.FactorLayout:
    """Blocks narrow enough that applying them costs a small share of a pass over the rows."""
    return _core.FactorLayout(recipe.layers, min(max(n_rows // 8, 72), 264))


class LocalData:
    """Rows without weight are left out, so that they cannot overflow into the sums."""

    def __init__(self, recipe: Recipe, X: Any, y: Any, weights: Any) -> None:
        subset = None
        if weights is not None:
            require_weight(np.sum(weights, dtype=float))
            if not weights.all():
                subset = np.flatnonzero(weights)
        layers = recipe.layers
        self.recipe = recipe
        self.n_rows = X.shape[0] if subset is None else len(subset)
        n_columns = layers.n_inputs + layers.n_outputs
        require_room(X if subset is None else subset, n_columns)
        self.rows = _core.PackedRows(layers, self.n_rows, weights is not None)
        self.constant = 0.0
        step = self.rows.tile_rows * max(
            _checks.CHUNK_VALUES // n_columns // self.rows.tile_rows, 1
        )
        for first in range(0, self.n_rows, step):
            order = spread_order(self.n_rows, first, min(step, self.n_rows - first))
            self._pack(first, order if subset is None else subset[order], X, y, weights)
        self.total_weight = self.rows.weight_of(self.rows.n_tiles)
        self.constant /= self.total_weight

    def _pack(self, first: int, order: NDArray[np.intp], X: Any, y: Any, weights: Any) -> None:
        loss, scaling = self.recipe.loss, self.recipe.scaling
        targets = loss.targets(self.recipe.encode_targets(_take(y, order)))
        weights = None if weights is None else _checks.floats(weights[order])
        inputs = self.recipe.encode_inputs(_take(X, order))
        if not self.rows.store(
            first, inputs, targets, weights, scaling.compiled if scaling else None
        ):
            _checks.require_finite("X", X)
            _checks.require_finite("y", y)
        self.constant += loss.constant(targets, weights)

    def __sizeof__(self) -> int:
        """Dask weighs this when it decides whether to move a chunk or the task."""
        return 8 * self.n_rows * (self.recipe.layers.n_inputs + self.recipe.layers.n_outputs)

    def input_moments(self) -> tuple[Floats, Floats]:
        """Rough means and mean deviations of the packed inputs, from one tile."""
        inputs = self.rows.first_inputs()
        mean = inputs.mean(axis=1)
        deviation = np.abs(inputs - mean[:, None]).mean(axis=1)
        return mean, np.where(np.ptp(inputs, axis=1) > 1e-300, deviation, 1.0)

    def sums(
        self,
        n_threads: int,
        on_poll: Callable[[], None] | None = None,
        layout: _core.FactorLayout | None = None,
    ) -> _core.LocalSums:
        layout = layout or factor_layout(self.recipe, self.n_rows)
        layers, n_threads = self.recipe.layers, n_threads or _core.default_threads()
        scratch = (3 * layers.n_units + layers.n_outputs) * self.rows.tile_rows
        _checks.require_memory(
            n_threads * scratch + 5 * layers.n_weights,
            f"The gradient of {layers.n_weights:,} weights",
            "Use narrower layers.",
        )
        sample_rows = max(CURVATURE_ROWS, 4 * layout.widest)
        return _core.LocalSums(
            self.recipe.loss.compile(), self.rows, layout, sample_rows, n_threads, on_poll
        )


def pack(recipe: Recipe, X: Any, y: Any, weights: Any) -> Data:
    if _checks.is_dask(X):
        from ._cluster import ClusterData

        return ClusterData(recipe, X, y, weights)
    require_local(y, weights)
    return LocalData(recipe, X, y, weights)

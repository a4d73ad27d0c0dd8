"""Training rows, checked and packed once into the core's tiles."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._util import checks
from .._util.checks import Floats
from ..model.architecture import Architecture
from ..model.losses import Loss
from ..model.scaling import Scaling
from .arrays import require_room

# The rows from which the preconditioner's factors are estimated.
CURVATURE_ROWS = 960


def as_given(inputs: Any) -> Any:
    """Encodes rows that are a network's inputs already, sparse or not."""
    return inputs


@dataclass(frozen=True)
class Encoding:
    """How a dataset's rows become one architecture's tiles. It travels to a cluster's workers."""

    architecture: Architecture
    loss: Loss
    scaling: Scaling | None = None
    encode_inputs: Callable[[Any], Floats] = checks.floats
    encode_targets: Callable[[Any], Floats] = checks.floats

    @property
    def layers(self) -> _core.Layers:
        return self.architecture.layers


class PackedRows(Protocol):
    """Packed rows, on this machine or on a cluster."""

    encoding: Encoding
    total_weight: float
    constant: float

    @property
    def n_rows(self) -> int: ...

    def sums(self, n_threads: int, on_poll: Callable[[], None] | None = None) -> _core.RowSums: ...

    def input_moments(self) -> tuple[Floats, Floats]: ...


def require_weight(total: float) -> None:
    if not 0 < total < math.inf:
        raise ValueError("sample_weight must have a finite sum, and must not be all zero.")


def spread_order(n_rows: int, first: int, count: int) -> NDArray[np.intp]:
    """Part of a golden-ratio permutation, any run of which samples even sorted rows evenly."""
    stride = round(n_rows * 0.6180339887498949)
    while math.gcd(stride, n_rows) != 1:
        stride += 1
    return (first * stride % n_rows + np.arange(count) * stride) % n_rows


def spread_sample(n_rows: int, most: int) -> NDArray[np.intp]:
    """At most so many of the rows, evenly spread."""
    return spread_order(n_rows, 0, min(n_rows, most))


def _take(array: Any, rows: NDArray[np.intp]) -> Any:
    """`take` is thrice as fast as indexing, but would copy the whole of a strided array."""
    is_plain = isinstance(array, np.ndarray) and array.flags.c_contiguous and array.flags.aligned
    return array.take(rows, axis=0) if is_plain else array[rows]


def factor_layout(encoding: Encoding, n_rows: int, n_unknowns: int = 0) -> _core.FactorLayout:
    """Blocks narrow enough that applying them costs a small share of a pass over the rows."""
    return _core.FactorLayout(encoding.layers, min(max(n_rows // 8, 72), 264), n_unknowns)


class _Local:
    encoding: Encoding
    rows: Any
    n_rows: int

    def sums(
        self,
        n_threads: int,
        on_poll: Callable[[], None] | None = None,
        layout: _core.FactorLayout | None = None,
    ) -> _core.LocalSums:
        layout = layout or factor_layout(self.encoding, self.n_rows)
        layers, n_threads = self.encoding.layers, n_threads or _core.default_threads()
        scratch = (3 * layers.n_units + layers.n_outputs) * self.rows.tile_rows
        checks.require_memory(
            n_threads * scratch + 5 * layers.n_weights,
            f"The gradient of {layers.n_weights:,} weights",
            "Use narrower layers.",
        )
        sample_rows = max(CURVATURE_ROWS, 4 * layout.widest)
        return _core.LocalSums(
            self.encoding.loss.compile(layers), self.rows, layout, sample_rows, n_threads, on_poll
        )


class LocalRows(_Local):
    """Rows without weight are left out, so that they cannot overflow into the sums."""

    def __init__(self, encoding: Encoding, X: Any, y: Any, weights: Any) -> None:
        subset = None
        if weights is not None:
            require_weight(np.sum(weights, dtype=float))
            if not weights.all():
                subset = np.flatnonzero(weights)
        layers = encoding.layers
        self.encoding = encoding
        self.n_rows = X.shape[0] if subset is None else len(subset)
        n_columns = layers.input_rows + layers.n_outputs
        require_room(self.n_rows, n_columns)
        self.rows = _core.PackedRows(layers, self.n_rows, weights is not None)
        self.constant = 0.0
        step = self.rows.tile_rows * max(checks.CHUNK_VALUES // n_columns // self.rows.tile_rows, 1)
        for first in range(0, self.n_rows, step):
            order = spread_order(self.n_rows, first, min(step, self.n_rows - first))
            self._pack(first, order if subset is None else subset[order], X, y, weights)
        if encoding.architecture.is_sparse:
            order = spread_order(self.n_rows, 0, self.n_rows)
            self._pack_sparse(X[order if subset is None else subset[order]])
        self.total_weight = self.rows.weight_of(self.rows.n_tiles)
        self.constant /= self.total_weight

    def _pack(self, first: int, order: NDArray[np.intp], X: Any, y: Any, weights: Any) -> None:
        loss, scaling = self.encoding.loss, self.encoding.scaling
        targets = loss.targets(self.encoding.encode_targets(_take(y, order)))
        weights = None if weights is None else checks.floats(weights[order])
        is_sparse = self.encoding.architecture.is_sparse
        inputs = None if is_sparse else checks.floats(self.encoding.encode_inputs(_take(X, order)))
        column_map = scaling.compiled if scaling else None
        if not self.rows.store(first, inputs, targets, weights, column_map) and not loss.has_gaps:
            checks.require_finite("X", X)
            checks.require_finite("y", y)
        self.constant += loss.constant(targets, weights)

    def _pack_sparse(self, X: Any) -> None:
        assert self.encoding.scaling is not None
        scaled = self.encoding.scaling.apply_sparse(self.encoding.encode_inputs(X))
        starts, inputs = scaled.indptr.astype(np.int64), scaled.indices.astype(np.int64)
        self.rows.store_sparse(starts, inputs, scaled.data)

    def outputs(self, weights: Floats) -> Floats:
        """A network's outputs for the rows that have weight, in their first order."""
        packed = self.rows.outputs(weights)
        outputs = np.empty_like(packed)
        outputs[spread_order(self.n_rows, 0, self.n_rows)] = packed
        return outputs

    def __sizeof__(self) -> int:
        """Dask weighs this when it decides whether to move a chunk or the task."""
        width = self.encoding.layers.input_rows + self.encoding.layers.n_outputs
        return 8 * (self.n_rows * width + 2 * self.rows.n_entries)

    def input_moments(self) -> tuple[Floats, Floats]:
        """Rough means and mean deviations of the packed inputs, from one tile."""
        inputs = self.rows.first_inputs()
        mean = inputs.mean(axis=1)
        deviation = np.abs(inputs - mean[:, None]).mean(axis=1)
        return mean, np.where(np.ptp(inputs, axis=1) > 1e-300, deviation, 1.0)


class JoinedRows(_Local):
    """Several sets of local rows as one, without a copy. `encoding` may have another loss."""

    def __init__(self, encoding: Encoding, parts: Sequence[LocalRows]) -> None:
        self.encoding, self.rows = encoding, _core.JoinedRows([part.rows for part in parts])
        self.n_rows, self.total_weight = self.rows.n_rows, sum(p.total_weight for p in parts)
        self.constant = sum(p.constant * p.total_weight for p in parts) / self.total_weight
        self.input_moments = parts[0].input_moments

"""Dask arrays as blocks of whole rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._util.extras import require_extra

with require_extra("dask"):
    import dask
    import dask.array as da


def whole_rows(array: Any) -> Any:
    """The array in plain NumPy blocks of whole rows, whose lengths are known."""
    if not isinstance(array, da.Array):
        raise ValueError(f"Pass a Dask array, not a {type(array).__name__}: use .to_dask_array().")
    if array.name.startswith("whole-rows"):
        return array
    if any(math.isnan(size) for size in array.shape):
        array = array.copy().compute_chunk_sizes()
    dtype = array.dtype if isinstance(array.dtype, np.dtype) else np.dtype(object)
    if np.ma.isMaskedArray(array._meta):
        dtype = _with_room_for_gaps(dtype)
    meta = np.empty((0,) * array.ndim, dtype)
    # Joining blocks of different kinds would lose their masks, so they are made plain first.
    joined = array.map_blocks(_plain, meta=meta).rechunk(dict.fromkeys(range(1, array.ndim), -1))
    return joined.map_blocks(np.asarray, meta=meta, token="whole-rows")


def _with_room_for_gaps(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float64 if dtype.kind in "biuf" else object)


def _plain(block: Any) -> Any:
    if np.ma.is_masked(block):
        return block.astype(_with_room_for_gaps(block.dtype)).filled(np.nan)
    return np.asarray(block.todense() if hasattr(block, "todense") else block)


def aligned(array: Any, X: Any) -> Any:
    """The array cut at the same rows as X."""
    chunks = (X.chunks[0], *((size,) for size in array.shape[1:]))
    return array.rechunk(chunks) if isinstance(array, da.Array) else da.from_array(array, chunks)


def map_rows(function: Callable[[Any], Any], X: Any) -> Any:
    """Lazily applies a function that gives one result for each row."""
    # A model needs a row to show the shape of its result, but no made-up label is safe.
    empty = function(np.zeros((int(X.dtype.kind != "O"), *X.shape[1:]), X.dtype))[:0]
    rows, tail = "r", "abc"[: empty.ndim - 1]
    return da.blockwise(
        lambda block: function(block) if len(block) else empty,
        rows + tail,
        X,
        rows + "x" * (X.ndim - 1),
        new_axes=dict(zip(tail, empty.shape[1:], strict=True)),
        concatenate=True,
        meta=empty,
    )


def summaries(function: Callable[[Any], Any], array: Any) -> list[Any]:
    blocks = zip(array.to_delayed().ravel(), array.chunks[0], strict=True)
    return list(dask.compute(*(dask.delayed(function)(block) for block, size in blocks if size)))

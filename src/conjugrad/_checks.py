"""Checks of options and arrays, made before compiled code reads anything."""

import math
from collections.abc import Callable, Collection, Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
import proclimits
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
EPSILON = float(np.finfo(np.float64).eps)

# Data is converted this many values at a time, so that no second copy of it is ever whole.
CHUNK_VALUES = 1 << 17


class TooLargeError(MemoryError, ValueError):
    """The job cannot fit in memory, and nothing has been allocated for it."""


class NonFiniteError(ValueError):
    """The data holds a NaN or an infinity."""


def require_memory(n_floats: float, what: str, advice: str) -> None:
    size = 8 * int(n_floats)
    if size < 1 << 26:
        return
    # The whole limit and not what is free of it, since cached files give way when they must.
    container = proclimits.get_memory_budget()
    limit = container.limit if container else proclimits.get_machine_memory_bytes()
    try:
        if limit is not None and size > limit:
            raise MemoryError
        # Untouched pages cost nothing, but they count against a limit set on the process.
        np.empty(size, np.uint8)
    except (MemoryError, ValueError):
        raise TooLargeError(
            f"{what} would need {size / 1e9:,.1f} GB of memory, more than there is. {advice}"
        ) from None


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, Integral | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def integer(name: str, value: Any, low: int) -> int:
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or value < low:
        raise ValueError(f"{name} must be an integer of at least {low}; got {value!r}.")
    return int(value)


def number(name: str, value: Any, low: float, high: float = math.inf, ends: str = "[)") -> float:
    """`ends` gives the interval's brackets."""
    if isinstance(value, Real) and not isinstance(value, bool):
        x = float(value)
        if low < x < high or (x == low and ends[0] == "[") or (x == high and ends[1] == "]"):
            return x
    raise ValueError(f"{name} must be a number in {ends[0]}{low}, {high}{ends[1]}; got {value!r}.")


def generator(name: str, seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} must be None, a non-negative integer or a NumPy generator; got {seed!r}."
        ) from None


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


def numeric(name: str, data: Any) -> Any:
    """A real array, or sparse rows, in its own dtype and copied only if it must be."""
    if sparse.issparse(data):
        array = data.tocsr()
    elif is_dask(data):
        from ._cluster import whole_rows

        array = whole_rows(data)
    elif np.ma.is_masked(data):
        raise ValueError(f"{name} has masked values. Fill them in or drop their rows.")
    else:
        try:
            array = np.asarray(data)
            if array.dtype.kind == "O":
                array = array.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers; got dtype {array.dtype}.")
    return array


def floats(array: Any) -> Floats:
    """Dense, aligned float64 values of a `numeric` array."""
    dense = np.asarray(array.toarray() if sparse.issparse(array) else array, np.float64)
    return dense if dense.flags.aligned and not any(s % 8 for s in dense.strides) else dense.copy()


def finite(name: str, data: Any) -> Floats:
    """A float64 copy of a small array."""
    array = np.array(floats(numeric(name, data)), order="C")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or inf.")
    return array


def matrix(name: str, data: Any, n_columns: int, meaning: str) -> Any:
    array = numeric(name, data)
    if array.ndim != 2:
        raise ValueError(
            f"{name} must be 2-D, of shape (rows, {n_columns}); got shape {array.shape}. "
            f"Reshape your data with {name}.reshape(-1, {n_columns})."
        )
    if array.shape[1] != n_columns:
        raise ValueError(
            f"{name} has {array.shape[1]} columns, but the network has {n_columns} {meaning}."
        )
    if array.shape[0] == 0:
        raise ValueError(f"{name} is empty: it has 0 rows.")
    return array


def row_chunks(array: Any) -> Iterator[slice]:
    step = max(CHUNK_VALUES // max(math.prod(array.shape[1:]), 1), 1)
    return (slice(first, first + step) for first in range(0, array.shape[0], step))


def in_chunks(function: Callable[[Any], Floats], array: Any) -> Floats:
    """Applies a function that gives one result for each row."""
    result = None
    for rows in row_chunks(array):
        part = function(array[rows])
        if result is None:
            result = np.empty((array.shape[0], *part.shape[1:]))
        result[rows] = part
    assert result is not None
    return result


def require_finite(name: str, array: Any) -> None:
    """Names the first NaN or inf of a `numeric` array."""
    for rows in row_chunks(array):
        values = floats(array[rows])
        if not np.isfinite(values).all():
            row, *column = np.argwhere(~np.isfinite(values))[0]
            kind = "NaN" if np.isnan(values[(row, *column)]) else "infinity"
            place = f"row {rows.start + row}" + "".join(f", column {c}" for c in column)
            raise NonFiniteError(f"{name} contains {kind} at {place}; values must be finite.")

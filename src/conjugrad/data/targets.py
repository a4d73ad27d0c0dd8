"""Reads y and the groups, refusing missing values by their place."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array

from ..model.cells import as_number, is_missing, is_null
from . import arrays
from .frames import factor


def read_targets(y: Any, as_numbers: bool) -> Any:
    """A 1-D or 2-D array. Among numbers in several columns, NaN is an unknown cell."""
    if arrays.is_dask(y):
        y, first = arrays.whole_rows(y), 0
        for n_rows, gaps in arrays.summaries(
            lambda part: (len(part), _gaps(part, as_numbers)[:1]), y
        ):
            _refuse_missing(gaps + first, "y")
            first += n_rows
        return y
    name, named = "y", nw.from_native(y, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(named, nw.DataFrame | nw.Series):
        names = named.columns if isinstance(named, nw.DataFrame) else [named.name]
        name, y = f"y ({', '.join(map(repr, names))!s:.200})", named.to_numpy()
    elif np.ma.is_masked(y):
        y = np.array(y.tolist(), object)
    y = y.toarray() if sparse.issparse(y) else np.atleast_1d(np.asarray(y))
    y = y.astype(object) if y.dtype.kind == "T" else y
    if as_numbers and y.dtype.kind in "OUS":
        y = _text_as_numbers(y.astype("T" if y.dtype.kind == "S" else object))
    _refuse_missing(_gaps(y, as_numbers), name)
    return check_array(y, ensure_2d=False, dtype=None, ensure_all_finite=False, input_name="y")


def _text_as_numbers(y: NDArray[Any]) -> NDArray[Any]:
    numbers = np.full(y.shape, np.nan)
    for place, cell in np.ndenumerate(y):
        if (number := as_number(cell)) is not None:
            numbers[place] = number
        elif not is_missing(cell):
            raise ValueError(
                f"The target y has {cell!r:.80} at row {place[0]}. Convert it to plain numbers "
                "such as 1234.5, or use MLPClassifier for labels."
            )
    return numbers


def _gaps(y: NDArray[Any], as_numbers: bool) -> NDArray[np.intp]:
    """The rows that have a missing or infinite target."""
    if as_numbers and y.ndim == 2 and y.dtype.kind == "f":
        return np.flatnonzero(np.isnan(y).all(axis=1) | np.isinf(y).any(axis=1))
    if y.dtype.kind == "O":
        is_gap = np.frompyfunc(lambda cell: not isinstance(cell, str) and is_null(cell), 1, 1)(y)
        return np.nonzero(is_gap.astype(bool))[0]
    return np.nonzero(~np.isfinite(y))[0] if y.dtype.kind in "fMm" else np.empty(0, np.intp)


def _refuse_missing(rows: NDArray[np.intp], name: str) -> None:
    if len(rows):
        raise ValueError(
            f"The target {name} is missing (NaN) or infinite at row {rows[0]}. "
            "Drop the rows that have no target."
        )


def read_groups(groups: Any, n_rows: int) -> NDArray[np.intp]:
    """A number for each row's group."""
    names = np.asarray(groups)
    if names.shape != (n_rows,):
        raise ValueError(f"groups must have shape ({n_rows},); got {names.shape}.")
    distinct, numbers = factor(names)
    if gaps := [number for number, name in enumerate(distinct) if is_null(name)]:
        raise ValueError(f"groups is missing at row {np.isin(numbers, gaps).argmax()}.")
    if len(distinct) < 2:
        raise ValueError("groups must name at least 2 groups, so that one can be held out.")
    return numbers

"""Reads y, refusing missing values by their place."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array

from ..model.cells import as_number, is_missing, is_null
from . import arrays


def read_targets(y: Any, as_numbers: bool) -> Any:
    """A 1-D or 2-D array, in its own dtype."""
    if arrays.is_dask(y):
        y = arrays.whole_rows(y)
        first = 0
        for n_rows, gaps in arrays.summaries(lambda part: (len(part), _gaps(part)[:1]), y):
            _refuse_missing(gaps + first, "y")
            first += n_rows
        return y
    named = nw.from_native(y, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(named, nw.DataFrame | nw.Series):
        for series in named.iter_columns() if isinstance(named, nw.DataFrame) else [named]:
            _refuse_missing(_gaps(series.to_numpy()), f"y, column {series.name!r},")
        y = named.to_numpy()
    elif np.ma.isMaskedArray(y):
        _refuse_missing(np.nonzero(np.ma.getmaskarray(y))[0], "y")
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    y = y.astype(object) if y.dtype.kind == "T" else y
    _refuse_missing(_gaps(np.atleast_1d(y)), "y")
    if as_numbers and y.dtype.kind in "OUS":
        y = _text_as_numbers(y.astype("T" if y.dtype.kind == "S" else object))
        _refuse_missing(_gaps(y), "y")
    return check_array(y, ensure_2d=False, dtype=None, input_name="y")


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


def _gaps(y: NDArray[Any]) -> NDArray[np.intp]:
    """The rows that have a missing or infinite target."""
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

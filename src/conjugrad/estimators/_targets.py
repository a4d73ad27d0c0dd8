"""Reads y, refusing missing values by their place."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from .. import _checks


def read_targets(y: Any, as_numbers: bool) -> Any:
    """A 1-D or 2-D array, in its own dtype."""
    if _checks.is_dask(y):
        from .._cluster import whole_rows

        y = whole_rows(y)
        if y.dtype.kind == "f" and not bool(np.isfinite(y).all()):
            raise ValueError("The target y contains NaN or infinity.")
        return y
    named = nw.from_native(y, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(named, nw.DataFrame | nw.Series):
        for series in named.iter_columns() if isinstance(named, nw.DataFrame) else [named]:
            missing = series.is_null().to_numpy()
            if series.dtype.is_float():
                missing = missing | np.isnan(series.cast(nw.Float64).to_numpy())
            _refuse_missing(missing, f"y, column {series.name!r},")
        y = named.to_numpy()
    elif np.ma.isMaskedArray(y):
        _refuse_missing(np.ma.getmaskarray(y), "y")
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if y.dtype.kind in "OT":
        y = y.astype(object, copy=False)
        _refuse_missing(np.equal(y, None) | (y != y), "y")  # type: ignore[call-overload]
    if as_numbers and y.dtype.kind in "OUS":
        y = _checks.numeric("y", y.astype(object))
    return check_array(y, ensure_2d=False, dtype=None, input_name="y")


def _refuse_missing(missing: Any, name: str) -> None:
    if missing.any():
        raise ValueError(
            f"The target {name} is missing (NaN) at row {np.argwhere(missing)[0, 0]}. "
            "Drop the rows that have no target."
        )

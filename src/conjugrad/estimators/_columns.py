"""Reads arrays and DataFrames into a table's coded values."""

import math
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.validation import check_array

from .. import _checks
from .._checks import Floats
from .._table import Column, Table

# Rarer categories past this many are treated like unseen ones.
MAX_CATEGORIES = 500

_NUMBERS = (Real, Decimal, np.bool_)


class Cells:
    """A table whose columns differ in kind. Each is read as floats, or as objects with None."""

    def __init__(self, source: Any) -> None:
        self.source, self.shape = source, source.shape

    def is_categorical(self, index: int) -> bool:
        is_frame = not isinstance(self.source, np.ndarray)
        return is_frame and self.source[:, index].dtype in (nw.Categorical, nw.Enum)

    def column(self, index: int, name: str) -> NDArray[Any]:
        cells = self.source[:, index]
        if isinstance(cells, np.ndarray):
            values, missing = cells.tolist(), [cell is None or cell != cell for cell in cells]
        elif cells.dtype.is_numeric() or cells.dtype == nw.Boolean:
            return cells.cast(nw.Float64).to_numpy().astype(np.float64, copy=False)
        else:
            values, missing = cells.to_list(), cells.is_null().to_numpy()
        objects = np.fromiter(values, object, len(values))
        objects[np.asarray(missing, bool)] = None
        for kind in set(map(type, objects)) - {type(None)}:
            if not issubclass(kind, (str, *_NUMBERS)) and not self.is_categorical(index):
                raise ValueError(
                    f"Column {name!r} holds {kind.__name__} values, which a network cannot use. "
                    "Drop it, or turn it into numbers or categories."
                )
        return objects


def read(X: Any, estimator: Any) -> Any:
    """A 2-D numeric array, possibly sparse or on Dask, or else Cells."""
    if _checks.is_dask(X):
        X = _checks.numeric("X", X)
        return _checks.matrix("X", X, X.shape[-1], "inputs")
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame) and all(frame.shape):
        if not all(dtype.is_numeric() for dtype in frame.schema.dtypes()):
            return Cells(frame)
    elif np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    elif not sparse.issparse(X) and (objects := _objects_with_text(X)) is not None:
        return Cells(objects)
    X = check_array(X, "csr", ensure_all_finite=False, estimator=estimator, input_name="X")
    return _checks.numeric("X", X)


def _objects_with_text(X: Any) -> NDArray[Any] | None:
    array = np.asarray(X)
    if array.dtype.kind not in "OU" or array.ndim != 2:
        return None
    objects = np.asarray(X, object)
    return objects if any(isinstance(cell, str) for cell in objects.flat) else None


def _keys(values: NDArray[Any]) -> NDArray[Any]:
    """Categories as text. A number has one spelling, whichever dtype brings it."""

    def key(value: Any) -> str | None:
        if not issubclass(type(value), _NUMBERS):
            return None if value is None else str(value)
        if math.isnan(value):
            return None
        return str(int(value)) if float(value).is_integer() else repr(float(value))

    cells = values.tolist()
    spelling = {value: key(value) for value in set(cells)}
    return np.fromiter(map(spelling.__getitem__, cells), object, len(cells))[:, None]


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _categories(name: str, keys: NDArray[Any], is_declared: bool) -> tuple[str | None, ...]:
    present = [key for key in keys[:, 0] if key is not None]
    distinct = set(present)
    if len(present) >= 10 and len(distinct) > 0.9 * len(present):
        raise ValueError(
            f"Column {name!r} has {len(distinct)} distinct values in {len(present)} rows, like an "
            "identifier, a date or free text. Drop it, or turn it into numbers or a few categories."
        )
    is_many = len(distinct) > 20
    words = sorted(key for key in distinct if not _is_number(key)) if is_many else []
    if not is_declared and 0 < len(words) < 0.1 * len(distinct):
        raise ValueError(
            f"Column {name!r} holds numbers as text, and also {words[0]!r}. Convert it to numbers, "
            "with NaN for missing cells, or to a categorical dtype."
        )
    encoder = OneHotEncoder(min_frequency=3 if is_many else 1, max_categories=MAX_CATEGORIES + 1)
    rare = encoder.fit(keys).infrequent_categories_[0]
    left_out = set(() if rare is None else rare)
    return tuple(key for key in encoder.categories_[0] if key not in left_out) or (present[0],)


def describe(X: Any, names: Sequence[str]) -> Table:
    """The kind of each column, and the categories of those that have them."""
    columns = [Column(name) for name in names]
    for index, name in enumerate(names if isinstance(X, Cells) else ()):
        values, is_declared = X.column(index, name), X.is_categorical(index)
        if is_declared or (values.dtype == object and any(isinstance(v, str) for v in values)):
            columns[index] = Column(name, _categories(name, _keys(values), is_declared))
    return Table(tuple(columns))


def code(X: Any, table: Table) -> Any:
    if not isinstance(X, Cells):
        if not table.has_text:
            return X
        X = Cells(_checks.floats(X))
    _checks.require_memory(
        X.shape[0] * table.starts[-1], "The coded table", "Use fewer rows or categories."
    )
    coded = np.empty((X.shape[0], table.starts[-1]))
    for index, (column, at) in enumerate(zip(table.columns, table.starts, strict=False)):
        coded[:, at : at + column.width] = _code_column(X.column(index, column.name), column)
    return coded


def _code_column(values: NDArray[Any], column: Column) -> Floats:
    if column.categories is not None:
        known = np.array(column.categories, object)
        encoder = OneHotEncoder(categories=[known], handle_unknown="ignore", sparse_output=False)
        return encoder.fit(known[:, None]).transform(_keys(values))
    try:
        return values.astype(np.float64)[:, None]
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {column.name!r} held numbers at fit, but {error}.") from None


def find_missing(coded: Any, table: Table) -> NDArray[np.bool_]:
    """Which coded values are ever NaN. An infinite one is refused."""
    if _checks.is_dask(coded):
        found = np.asarray(np.stack([np.isnan(coded).any(axis=0), np.isinf(coded).any(axis=0)]))
    else:
        found = np.zeros((2, coded.shape[1]), bool)
        if sparse.issparse(coded):
            found[0, coded.indices[np.isnan(coded.data)]] = True
            found[1, coded.indices[np.isinf(coded.data)]] = True
        else:
            for rows in _checks.row_chunks(coded):
                if not np.isfinite(chunk := coded[rows]).all():
                    found |= [np.isnan(chunk).any(axis=0), np.isinf(chunk).any(axis=0)]
    if found[1].any():
        column = table.columns[np.searchsorted(table.starts, found[1].argmax(), "right") - 1]
        raise ValueError(f"Column {column.name!r} of X contains infinity.")
    return found[0]

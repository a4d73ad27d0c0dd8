"""The one reader of tables: pandas, Polars and Arrow through narwhals, and NumPy's arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import arrays


class CellTypeError(ValueError, TypeError):
    """A cell holds an object that has no meaning as data."""

    def __init__(self, name: Any, cell: Any) -> None:
        super().__init__(
            f"Column {name!r} has the {type(cell).__name__} {cell!r:.80}, but each cell of this "
            "argument must be a string, a number, a date or a duration. Drop it, or convert it."
        )


class Typed(NamedTuple):
    """A column of numbers, datetime64 or timedelta64. Times that had a `zone` are in UTC."""

    values: NDArray[Any]
    zone: str | None = None


class Factor(NamedTuple):
    """A column as its distinct cells, and each row's place among them."""

    cells: list[Any]
    places: NDArray[np.intp]


class Frame:
    """A table read a column at a time. `names` is None if the columns have none."""

    def __init__(self, source: Any, names: list[Any] | None, shape: tuple[int, int]) -> None:
        self.source, self.names, self.shape = source, names, shape

    def _column(self, index: int) -> Any:
        if not isinstance(self.source, np.ndarray):
            assert self.names is not None
            return self.source.get_column(self.names[index])
        return self.source[:, index] if self.names is None else self.source[self.names[index]]

    def rows(self) -> list[Any]:
        """All the cells at once, which for a few rows is far quicker than column by column."""
        if isinstance(self.source, np.ndarray):
            return list(zip(*map(self._column, range(self.shape[1])), strict=True))
        if self.source.implementation.is_pandas():
            return self.source.to_native().to_numpy(object).tolist()
        return self.source.rows()

    def numbers(self) -> NDArray[Any] | None:
        """The whole table as one array, often without a copy, if it has only numeric dtypes."""
        source = self.source
        if isinstance(source, np.ndarray):
            return None
        # pandas never turns other cells into numbers, so on few rows trying is quicker than asking.
        is_cheap = source.implementation.is_pandas() and self.shape[0] <= 1000
        if not is_cheap and not all(dtype.is_numeric() for dtype in source.schema.dtypes()):
            return None
        array = (source.to_native() if is_cheap else source).to_numpy()
        return array if array.dtype.kind in "biuf" else None

    def is_categorical(self, index: int) -> bool:
        column = self._column(index)
        return isinstance(column, nw.Series) and column.dtype in (nw.Categorical, nw.Enum)

    def typed(self, index: int) -> Typed | None:
        """None unless the column's dtype says what every cell is."""
        column, zone = self._column(index), None
        if isinstance(column, nw.Series):
            dtype = column.dtype
            if dtype.is_numeric() or dtype == nw.Boolean:
                column = column.cast(nw.Float64)
            elif not dtype.is_temporal():
                return None
            column, zone = column.to_numpy(), getattr(dtype, "time_zone", None)
        return Typed(column, zone) if column.dtype.kind in "biufMm" else None

    def factor(self, index: int) -> Factor:
        column = self._column(index)
        try:
            return factor(column)
        except TypeError:
            odd = next(cell for cell in column if type(cell).__hash__ is None)
            raise CellTypeError(self.names[index] if self.names else f"x{index}", odd) from None


def factor(column: Any) -> Factor:
    """narwhals has no call for this, and its general ones take five times as long on pandas."""
    if isinstance(column, nw.Series):
        if column.implementation.is_pandas():
            places, distinct = column.to_native().factorize()
            if places.min() >= 0:
                return Factor(distinct.tolist(), places)
            return Factor([None, *distinct.tolist()], places + 1)
        if column.dtype == nw.String and column.null_count() < len(column):
            found = column.drop_nulls().unique().to_list()
            numbered = column.replace_strict(found, range(1, len(found) + 1), return_dtype=nw.Int64)
            if column.null_count():
                return Factor([None, *found], numbered.fill_null(0).to_numpy())
            return Factor(found, numbered.to_numpy() - 1)
        column = column.to_list()
    elif column.dtype.kind in "biufMm":
        distinct, places = np.unique(column, return_inverse=True)
        return Factor(list(distinct), places)
    else:
        column = (column.astype("T") if column.dtype.kind == "S" else column).tolist()
    numbers = {cell: place for place, cell in enumerate(dict.fromkeys(column))}
    return Factor(list(numbers), np.fromiter(map(numbers.get, column), np.intp, len(column)))


def open_table(X: Any) -> Any:
    """A Frame, or else a numeric array that may be sparse or on Dask. It has rows and columns."""
    table = X if arrays.is_dask(X) or sparse.issparse(X) else _as_frame(X)
    if not isinstance(table, Frame):
        if np.iscomplexobj(table):
            raise ValueError("Complex data not supported: X must hold real numbers.")
        table = arrays.numeric("X", table)
    if len(table.shape) != 2:
        raise ValueError(
            f"X must be 2-D, with a row for each sample; got shape {table.shape}. Reshape your "
            "data with X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    for size, what in zip(table.shape, ("sample(s)", "feature(s)"), strict=True):
        if not size:
            raise ValueError(
                f"X has 0 {what} (shape={table.shape}) while a minimum of 1 is required."
            )
    return table


def _as_frame(X: Any) -> Any:
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return Frame(frame, frame.columns, frame.shape)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame. Pass X.collect().")
    if isinstance(X, Mapping):
        raise ValueError("X is a dict. Make a DataFrame of it.")
    if np.ma.isMaskedArray(X) and X.dtype.kind in "biuf":
        return np.ma.filled(X.astype(np.float64), np.nan)
    array = np.asarray(X)
    if (names := array.dtype.names) and array.ndim == 1:
        fields = [(name, object) for name in names]
        array = np.array(X.tolist(), fields) if np.ma.isMaskedArray(X) else array
        return Frame(array, list(names), (len(array), len(fields)))
    if array.dtype.kind in "biufc":
        return array
    if np.ma.isMaskedArray(X) or not isinstance(X, np.ndarray):
        # Left to itself, NumPy would turn a list's numbers into text. Masked cells become None.
        array = np.array(X.tolist() if np.ma.isMaskedArray(X) else X, object)
    return Frame(array, None, array.shape)

"""Codes what `open_table` returned as a fitted table's values."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._util import checks
from .._util.checks import Floats
from ..model import cells
from ..model.columns import CategoryColumn, Column, DateColumn, DurationColumn, NumberColumn
from ..model.table import Table
from . import arrays
from .frames import Frame, Typed

# Below this, reading cell by cell takes less time than asking for each column.
FEW_ROWS = 24
# No zone changes its offset except on a multiple of this many seconds.
QUARTER_HOUR = 900


def code(source: Any, table: Table) -> Any:
    """A numeric array with a row of values for each row."""
    if not isinstance(source, Frame):
        if table.is_numeric:
            return source
        if arrays.is_dask(source):
            if not table.takes_numbers:
                raise ValueError(
                    "This model has text or date columns, which a Dask array cannot hold."
                )
            return arrays.rowwise(partial(code, table=table), source)
        arrays.require_room(*source.shape)
        source = Frame(source.toarray() if sparse.issparse(source) else source, None, source.shape)
    elif table.is_numeric and (numbers := source.numbers()) is not None:
        return numbers
    n_rows = source.shape[0]
    checks.require_memory(n_rows * table.n_values, "The coded table", "Use fewer rows.")
    values = np.empty((table.n_values, n_rows))
    by_cell = list(zip(*source.rows(), strict=True)) if n_rows < FEW_ROWS else None
    for index, (column, first, _) in enumerate(table.places):
        out = values[first : first + column.n_values].T
        # Polars keeps a duration's nanoseconds only in a whole column.
        if by_cell and not isinstance(column, DurationColumn):
            out.flat[:] = _code_cells(by_cell[index], column)
        elif (whole := _code_whole(source, index, column)) is not None:
            out[:] = whole.reshape(n_rows, -1)
        else:
            distinct, places = source.factor(index)
            coded = np.array(_code_cells(distinct, column), np.float64)
            out[:] = coded.take(places, axis=0).reshape(n_rows, -1)
    return values.T


def _code_cells(found: Sequence[Any], column: Column) -> list[Any]:
    coded = list(map(column.code, found))
    if isinstance(column, CategoryColumn) and not column.had_numbers:
        # One numeral among words is just a new category, but a column of them holds codes.
        present = (cell for cell in found if not cells.is_missing(cell))
        if cells.as_number(first := next(present, None)) is not None and all(
            cells.as_number(cell) is not None for cell in present
        ):
            raise column.refusal(first)
    return coded


def _code_whole(frame: Frame, index: int, column: Column) -> NDArray[Any] | None:
    """A shortcut for a column whose dtype is already of the right kind."""
    typed = None if isinstance(column, CategoryColumn) else frame.typed(index)
    if typed is None:
        return None
    kind = typed.values.dtype.kind
    if isinstance(column, NumberColumn) and kind not in "Mm":
        return typed.values
    if isinstance(column, DurationColumn) and kind == "m":
        return typed.values / cells.SECOND
    return _code_dates(typed, column) if isinstance(column, DateColumn) and kind == "M" else None


def _code_dates(typed: Typed, column: DateColumn) -> Floats | None:
    seconds = (typed.values.astype("M8[us]") - np.datetime64(0, "us")) / cells.SECOND
    if column.zone is None and typed.zone is None:
        return seconds
    if column.clock is None or typed.zone is None:
        return None
    quarters, places = np.unique(np.nan_to_num(seconds) // QUARTER_HOUR, return_inverse=True)
    moments = (datetime.fromtimestamp(QUARTER_HOUR * q, column.clock) for q in quarters.tolist())
    offsets = np.array([moment.utcoffset() for moment in moments], "m8[us]") / cells.SECOND
    return np.c_[seconds, offsets[places] + 0 * seconds]


def find_missing(values: Any, table: Table) -> NDArray[np.bool_]:
    """Which values are ever NaN. An infinite one is refused."""
    found = np.any(arrays.summaries(_non_finite, values), axis=0)
    if found[1].any():
        raise ValueError(
            f"Column {table.column_of(int(found[1].argmax())).name!r} of X contains infinity. "
            "Replace it with a number, or with NaN for a missing cell."
        )
    return found[0]


def _non_finite(values: Any) -> NDArray[np.bool_]:
    """Two rows: which columns have a NaN, and which an infinity."""
    found = np.zeros((2, values.shape[1]), bool)
    if sparse.issparse(values):
        found[0, values.indices[np.isnan(values.data)]] = True
        found[1, values.indices[np.isinf(values.data)]] = True
        return found
    for rows in checks.row_chunks(values):
        if not np.isfinite(chunk := values[rows]).all():
            found |= [np.isnan(chunk).any(axis=0), np.isinf(chunk).any(axis=0)]
    return found

"""Learns from a training table what kind each column is, and refuses those that are ambiguous."""

import math
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
from scipy import sparse

from .._util.checks import TooLargeError
from ..model import cells
from ..model.columns import (
    AS_WRITTEN,
    CategoryColumn,
    Column,
    DateColumn,
    DurationColumn,
    NumberColumn,
    time_zone,
)
from ..model.table import Table
from . import arrays
from .categorical import named_categorical
from .frames import CellTypeError, Frame, Typed

# Up to this many distinct values may well be the levels of a category, however they are spelled.
FEW_LEVELS = 20
MAX_CATEGORIES = 2_000_000
MAX_COLUMNS = 1 << 22
# The share of a column's distinct cells that shows what the column was meant to hold.
MOST = 0.75

# These patterns only recognise text that needs a locale or a format to be read. They never read it.
_MONEY = r"(?:[A-Z]{0,3}[$¢£¥₹€₩₽₺₪]|[A-Z]{3}(?=\s)|(?<=\s)[A-Z]{3})"
_DIGITS = r"[.,]?\d[\d.,'\u2019\s]*(?:[eE][-+]?\d+)?"
_SIGN = r"[-+\u2212(']?\s*"
_NUMERAL = re.compile(rf"{_SIGN}{_MONEY}?\s*{_SIGN}{_DIGITS}(?:[%‰]|{_MONEY})?[-)]?")
# A lone capital straight after a whole number, as in seat 12B, makes a code rather than a unit.
_MEASURE = re.compile(rf"(?!\d+[A-Z]$)[<>~\u2264\u2265]?{_SIGN}{_MONEY}?{_DIGITS}(\D\S*( \S+)?)?")
_MONTH = r"[^\W\d]{3,}\.?"
_DATE = re.compile(
    rf"(\w+,\s)?(\d{{1,4}}([-/])\d\d?\3\d{{1,4}}|\d\d?\.\s?\d\d?\.\s?\d{{4}}|\d\d\.\d\d\.\d\d"
    rf"|\d{{4}}\.\d\d\.\d\d|\d\d?\w{{0,2}}\.?[- ]{_MONTH}[-, ]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?\w{{0,2}},? \d{{4}}|\d{{4}}年.*)([,T ].*)?"
)
_TIME = re.compile(
    rf".*\d:\d\d.*|\d{{4}}[-/ ]?[QW]?\d\d?|(Q\d|\d\d?|{_MONTH})[-/ ]\d{{4}}|\d\d?[-/]\d\d?"
    rf"|\d\d?[- ]{_MONTH}|[A-Z][a-z]{{2}}-\d\d|P[\dT][\d.YMWDTHS]+"
)
_ROW_NUMBERS = re.compile(r"(Unnamed: 0(\.\d+)?)?")

_TO_NUMBERS = (
    "Convert it to plain numbers such as 1234.5, with NaN for a missing cell (see read_csv's "
    "decimal, thousands and na_values)"
)
_TO_TIMES = (
    "Convert it to a date or duration dtype (see pandas.to_datetime and to_timedelta), or to ISO "
    "dates such as 2024-01-31"
)


def describe(table: Any, categorical_features: Any = None) -> Table:
    """The columns of what `open_table` returned, with nothing learned yet about their values."""
    if table.shape[1] > MAX_COLUMNS:
        raise TooLargeError(
            f"X has {table.shape[1]:,} columns, and the limit is {MAX_COLUMNS:,}. Drop those that "
            "are empty or rare, or hash them into fewer."
        )
    labels = table.names if isinstance(table, Frame) else None
    names = labels or [f"x{index}" for index in range(table.shape[1])]
    named = named_categorical(categorical_features, labels, len(names))
    columns = tuple(
        _named(table, index, str(name)) if index in named else _column(table, index, str(name))
        for index, name in enumerate(names)
    )
    if labels is None:
        return Table(columns)
    return Table(columns, "text" if all(isinstance(name, str) for name in names) else "other")


def _counts(table: Any, index: int) -> dict[Any, int]:
    """How often each of a column's cells occurs."""
    if isinstance(table, Frame):
        found, places = table.factor(index)
        return dict(zip(found, np.bincount(places, minlength=len(found)).tolist(), strict=True))
    counts: Counter[Any] = Counter()
    for found, own in arrays.summaries(_count_numbers, table[:, [index]]):
        counts.update(dict(zip(found.tolist(), own.tolist(), strict=True)))
    return counts


def _count_numbers(column: Any) -> tuple[Any, Any]:
    return np.unique(column.toarray() if sparse.issparse(column) else column, return_counts=True)


def _named(table: Any, index: int, name: str) -> CategoryColumn:
    """A column of categories by the user's word. If float64 holds them all, they are codes."""
    column = _categories(name, _counts(table, index), is_named=True)
    if math.inf in map(abs, column.codes):
        raise ValueError(f"Column {name!r} of X contains infinity, which is no category's code.")
    n_present = len(column.categories) - (None in column.categories)
    are_floats = all(abs(number) <= 2**53 for number in column.codes)
    return replace(column, is_code=are_floats and 0 < len(column.codes) == n_present)


def _column(frame: Any, index: int, name: str) -> Column:
    if not isinstance(frame, Frame):
        return NumberColumn(name)
    typed = frame.typed(index)
    if typed is not None and (column := _from_dtype(name, typed)):
        return column
    counts = _counts(frame, index)
    present = {cell: count for cell, count in counts.items() if not cells.is_missing(cell)}
    if not frame.is_categorical(index):
        if column := _from_cells(name, list(present)):
            return column
        _refuse_unreadable(name, present)
    return _categories(name, counts)


def _from_dtype(name: str, typed: Typed) -> Column | None:
    kind = typed.values.dtype.kind
    if kind == "M":
        is_known = typed.zone is None or _is_zone(typed.zone)
        return DateColumn(name, zone=typed.zone) if is_known else None
    if _ROW_NUMBERS.fullmatch(name) and len(np.unique(typed.values)) == len(typed.values) > 2:
        raise ValueError(
            f"Column {name!r} has no heading and a different value in every row, such as "
            f"{typed.values[1]:g}, like the row numbers that to_csv writes. Drop it (read_csv's "
            "index_col=0 does), or give it a name."
        )
    return DurationColumn(name) if kind == "m" else NumberColumn(name)


def _is_zone(name: str) -> bool:
    with suppress(ValueError):
        return time_zone(name) is not None
    return False


def _from_cells(name: str, present: list[Any]) -> Column | None:
    """The column, if its cells are all numbers, all durations or all dates."""
    if all(cells.as_number(cell) is not None for cell in present):
        return NumberColumn(name)
    if all(cells.as_duration(cell) is not None for cell in present):
        return DurationColumn(name)
    if not all(map(cells.as_datetime, present)):
        return None
    moments: list[datetime] = list(filter(None, map(cells.as_datetime, present)))
    naive = [cell for cell, moment in zip(present, moments, strict=True) if not moment.tzinfo]
    if len(naive) == len(moments):
        return DateColumn(name)
    if naive:
        raise ValueError(
            f"Column {name!r} has times with a zone and, like {naive[0]!r}, without one. "
            "Give them all a zone, or none."
        )
    for zones in ({str(m.tzinfo) for m in moments}, {f"{m:%z}" for m in moments}):
        if len(zones) == 1 and _is_zone(zone := zones.pop()):
            return DateColumn(name, zone=zone)
    return DateColumn(name, zone=AS_WRITTEN)


def _refuse_unreadable(name: str, counts: dict[Any, int]) -> None:
    """Quantities and times taken as categories would give a poor model without a word."""
    texts = {cell: str(cell).strip() for cell in counts}
    odd = [cell for cell in counts if not isinstance(cell, (str, *cells.NUMBERS))]
    if unusable := [c for c in odd if not cells.as_datetime(c) and cells.as_duration(c) is None]:
        raise CellTypeError(name, unusable[0])

    def mostly(*tests: Callable[[str], Any]) -> bool:
        # Marks such as "?" and "-" stand for a gap, and so count for neither side.
        votes = [any(t(text) for t in tests) for text in texts.values() if re.search(r"\w", text)]
        return sum(votes) >= max(MOST * len(votes), 1)

    def is_number(text: str) -> bool:
        return cells.as_number(text) is not None

    # By Good and Turing's estimate, the share of rows seen once is the chance of a new value.
    singles = sum(count == 1 for count in counts.values())
    is_open_ended = len(counts) > FEW_LEVELS or singles > max(0.1 * sum(counts.values()), 3)
    has_words = any(not _NUMERAL.fullmatch(t) and re.search(r"\w", t) for t in texts.values())
    is_padded_code = any(re.fullmatch(r"0\d+", text) for text in texts.values())
    if odd or mostly(_DATE.fullmatch):
        is_time = True
    elif mostly(is_number, _NUMERAL.fullmatch) and not has_words:
        is_time = False
    elif is_padded_code or not is_open_ended:
        return
    elif mostly(is_number, _NUMERAL.fullmatch, _MEASURE.fullmatch, _TIME.fullmatch):
        is_time = mostly(_TIME.fullmatch) and not mostly(is_number)
    else:
        return
    read = cells.as_datetime if is_time else cells.as_number
    example = next(cell for cell in counts if read(cell) is None)
    raise ValueError(
        f"Column {name!r} seems to hold {'dates or times' if is_time else 'numbers'}, but "
        f"{example!r:.80} cannot be read as one without guessing. "
        f"{_TO_TIMES if is_time else _TO_NUMBERS}; or, if these are categories, to a categorical "
        "dtype, or name it in categorical_features."
    )


def _categories(name: str, cell_counts: dict[Any, int], is_named: bool = False) -> CategoryColumn:
    counts: Counter[str | None] = Counter()
    # A reader may have turned some of a column's "01" into 1, so text names the category if it can.
    written = {cells.folded(c): cells.spelling(c) for c in cell_counts if isinstance(c, str)}
    for cell, count in cell_counts.items():
        own = cells.spelling(cell)
        is_converted = own is not None and not isinstance(cell, str)
        counts[written.get(cells.folded(cell), own) if is_converted else own] += count
    names = sorted(category for category in counts if category is not None)
    n_present = counts.total() - counts[None]
    if not is_named and n_present >= 10 and len(names) > 0.9 * n_present:
        raise ValueError(
            f"Column {name!r} has {len(names)} distinct values in {n_present} rows, such as "
            f"{names[0]!r:.80}, like an identifier or free text. Drop it, or turn it into numbers "
            "or a few categories, or name it in categorical_features."
        )
    if len(names) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has {len(names):,} categories, and the limit is {MAX_CATEGORIES:,}. "
            "Merge the rare ones."
        )
    alike: dict[Hashable, list[str]] = defaultdict(list)
    for category in names:
        alike[cells.folded(category)].append(category)
    clashes = [group for group in alike.values() if len(group) > 1]
    if clashes:
        warnings.warn(
            f"Column {name!r} has categories that differ only in case or spelling, and they stay "
            f"apart: {clashes!r:.300}. If they mean the same, spell them the same.",
            stacklevel=2,
        )
    return CategoryColumn(
        name,
        categories=(*names, *([None] if counts[None] else [])),
        had_numbers=any(cells.as_number(category) is not None for category in names),
        is_embedded=len(names) > FEW_LEVELS,
    )

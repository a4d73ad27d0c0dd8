"""What one cell of a table means, whichever type a CSV reader gave it.

Only spellings that mean the same in every locale are read: Python's numbers and ISO 8601's dates.
"""

import math
import re
import unicodedata
from collections.abc import Hashable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

NUMBERS = (Real, Decimal, np.bool_)
SECOND = np.timedelta64(1, "s")

# pandas reads these as missing and Polars as text, so they must mean the same either way.
_BLANKS = {"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none"}
_TRUTHS = {"true": 1, "false": 0}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def is_null(cell: Any) -> bool:
    """Whether the cell holds nothing: None, NaN, NaT, pandas's NA or blank text."""
    if isinstance(cell, str):
        return not cell.strip()
    if isinstance(cell, Integral | np.bool_):
        return False
    differs = cell != cell
    # NA is the one value whose comparisons give itself back.
    return cell is None or differs is cell or differs is True or differs is np.True_


def is_missing(cell: Any) -> bool:
    """Whether the cell is null, or a word such as "NA" that stands for that."""
    return cell.strip().casefold() in _BLANKS if isinstance(cell, str) else is_null(cell)


def trimmed(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def as_number(cell: Any) -> float | None:
    """None if it is not one. A whole number stays an int, so that long codes stay distinct."""
    if isinstance(cell, np.timedelta64):  # which NumPy counts among the integers
        return None
    if isinstance(cell, NUMBERS):
        return int(cell) if isinstance(cell, Integral) else float(cell)
    if not isinstance(cell, str) or "_" in cell:
        return None
    text = cell.strip()
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return _TRUTHS.get(text.casefold())


def as_datetime(cell: Any) -> datetime | None:
    if isinstance(cell, np.datetime64):
        cell = cell.astype("M8[us]").item()
    if isinstance(cell, datetime):
        return cell
    if isinstance(cell, date):
        return datetime(cell.year, cell.month, cell.day)
    if not isinstance(cell, str) or not _ISO_DATE.fullmatch(text := cell.strip()):
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def unix_time(moment: datetime) -> float:
    """Seconds since 1970, to the microsecond. A time without a zone is read as UTC."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH).total_seconds()


def as_duration(cell: Any) -> float | None:
    """In seconds, or None if it is not a duration."""
    if isinstance(cell, timedelta):
        # A pandas Timedelta has nanoseconds, which only its own conversion keeps.
        cell = cell.to_timedelta64() if hasattr(cell, "to_timedelta64") else np.timedelta64(cell)
    return float(cell / SECOND) if isinstance(cell, np.timedelta64) else None


def folded(cell: Any) -> Hashable:
    """A key that all spellings of one value share: "01" and 1.0, or " Male" and "MALE"."""
    if is_missing(cell):
        return None
    if (number := as_number(cell)) is not None:
        return number
    if (moment := as_datetime(cell)) is not None:
        return moment
    return " ".join(unicodedata.normalize("NFKC", str(cell)).casefold().split()).rstrip(".")


def spelling(cell: Any) -> str | None:
    """The name of the category that a cell stands for."""
    if is_null(cell):
        return None
    if isinstance(cell, str | bool | np.bool_) or (number := as_number(cell)) is None:
        return trimmed(str(cell))
    return str(int(number)) if math.isfinite(number) and number % 1 == 0 else repr(number)

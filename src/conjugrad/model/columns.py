"""The kinds of column. Each turns a cell into the number that stands for it, or NaN."""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any, ClassVar, Self
from zoneinfo import ZoneInfo

from . import cells

AS_WRITTEN = "as written"


@dataclass(frozen=True)
class Column:
    """`fill` stands in for a missing cell. A flagged column had some in training."""

    name: str
    fill: float = 0.0
    is_flagged: bool = False

    kind: ClassVar[str]
    remedy: ClassVar[str]

    @property
    def n_values(self) -> int:
        """How many numbers stand for a cell."""
        return 1

    @property
    def width(self) -> int:
        """How many of a network's inputs those become, apart from those that come last."""
        return self.n_values

    @property
    def fills(self) -> tuple[float, ...]:
        return (self.fill,) * self.width

    def filled(self, fills: list[float], is_flagged: bool) -> Self:
        return replace(self, fill=fills[0], is_flagged=is_flagged)

    def code(self, cell: Any) -> Any:
        if cells.is_missing(cell):
            return math.nan
        if (value := self._read(cell)) is None:
            raise self.refusal(cell)
        return value

    def _read(self, cell: Any) -> Any:
        raise NotImplementedError

    def refusal(self, cell: Any) -> ValueError:
        return ValueError(
            f"Column {self.name!r} was a {self.kind} column at fit, but has {cell!r:.80}. "
            f"{self.remedy}"
        )


@dataclass(frozen=True)
class NumberColumn(Column):
    kind = "number"
    remedy = "Convert it to plain numbers such as 1234.5, with NaN for a missing cell."

    def code(self, cell: Any) -> Any:
        return cell if type(cell) is float else super().code(cell)

    def _read(self, cell: Any) -> float | None:
        number = cells.as_number(cell)
        # By way of text, an integer beyond float64's range becomes infinite, and is refused later.
        return float(str(number)) if isinstance(number, int) else number


@dataclass(frozen=True)
class DurationColumn(Column):
    """A cell is coded in seconds."""

    kind = "duration"
    remedy = "Convert it to a duration dtype, as pandas.to_timedelta does."

    def _read(self, cell: Any) -> float | None:
        return cells.as_duration(cell)


@dataclass(frozen=True)
class DateColumn(Column):
    """A cell is coded in seconds since 1970 and, if it has a zone, its seconds ahead of UTC.

    `zone` gives the clock that the calendar `cycles` follow: a name such as "Europe/Paris", an
    offset such as "+0100", or AS_WRITTEN for each cell's own.
    """

    zone: str | None = None
    cycles: tuple[str, ...] = ()
    offset_fill: float = 0.0

    kind = "date"
    remedy = (
        "Convert it to a date or datetime dtype, or to ISO text such as 2024-01-31, with a time "
        "zone only if it had one at fit."
    )

    @property
    def n_values(self) -> int:
        return 1 if self.zone is None else 2

    @property
    def fills(self) -> tuple[float, ...]:
        return (self.fill, self.offset_fill)[: self.n_values]

    def filled(self, fills: list[float], is_flagged: bool) -> Self:
        return replace(super().filled(fills, is_flagged), offset_fill=sum(fills[1:], 0.0))

    @cached_property
    def clock(self) -> tzinfo | None:
        return None if self.zone in (None, AS_WRITTEN) else time_zone(self.zone)

    def code(self, cell: Any) -> Any:
        """One number, or with a zone a pair."""
        return (math.nan,) * 2 if self.zone and cells.is_missing(cell) else super().code(cell)

    def _read(self, cell: Any) -> Any:
        moment = cells.as_datetime(cell)
        if moment is None or (moment.tzinfo is None) != (self.zone is None):
            return None
        try:
            offset = (moment.astimezone(self.clock) if self.clock else moment).utcoffset()
        except OverflowError:  # at the very ends of the calendar
            return None
        seconds = cells.unix_time(moment)
        return seconds if offset is None else (seconds, offset.total_seconds())


def time_zone(name: str) -> tzinfo | None:
    """Raises ValueError unless it is a zone's name or an offset."""
    try:
        return datetime.strptime(name, "%z").tzinfo if name[:1] in "+-" else ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"{name!r:.80} is not a time zone that this system knows") from None


@dataclass(frozen=True)
class CategoryColumn(Column):
    """A cell is coded as its category's place, or NaN if it has none.

    Among the categories, None stands for a missing cell. `had_numbers` tells whether any cell in
    training was a number, counting those too rare to be listed. A cell with no place gets each
    category's share of the rows, since all zeros would lie outside everything that training saw.

    An embedded column becomes one input, the place, which after the last stands for any other cell.
    `is_code` says that the column was one of numbers, which the user named as categories.
    """

    categories: tuple[str | None, ...] = ()
    had_numbers: bool = False
    shares: tuple[float, ...] = ()
    is_embedded: bool = False
    is_code: bool = False

    kind = "category"
    remedy = "Give the categories themselves, not codes for them."

    @property
    def width(self) -> int:
        return 0 if self.is_embedded else len(self.categories)

    @property
    def fills(self) -> tuple[float, ...]:
        return self.shares or (0.0,) * self.width

    @cached_property
    def _places(self) -> dict[str | None, int]:
        return {category: place for place, category in enumerate(self.categories)}

    @cached_property
    def codes(self) -> dict[Any, int]:
        """The place of each category that is a number."""
        numbers = map(cells.as_number, self.categories)
        return {number: place for place, number in enumerate(numbers) if number is not None}

    @cached_property
    def _alike(self) -> dict[Hashable, list[str | None]]:
        groups = defaultdict(list)
        for category in self.categories:
            groups[cells.folded(category)].append(category)
        return groups

    def code(self, cell: Any) -> Any:
        """An exact match comes first, and then the one category that is spelled alike."""
        is_text = isinstance(cell, str)
        if is_text and cell in self._places:
            return self._places[cell]
        if self.is_code and not is_text and cell in self.codes:
            return self.codes[cell]
        # A number has lost its spelling, so 1 is no closer to "1" than to "01".
        if (is_text or cells.is_null(cell)) and (name := cells.spelling(cell)) in self._places:
            return self._places[name]
        matches = self._alike.get(cells.folded(cell), [])
        if len(matches) > 1 and not cells.is_null(cell):
            raise ValueError(
                f"Column {self.name!r} has {cell!r:.80}, which could be any of the categories "
                f"{matches!r:.200}. Give it as text, spelled as at fit; read_csv keeps the "
                "spelling if told that the column is text."
            )
        return self._places[matches[0]] if len(matches) == 1 else math.nan

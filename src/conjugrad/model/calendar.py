"""The inputs that tell a network where in the week, the year and the day a time lies.

Each is a function of the local clock, in seconds since 1970-01-01, a Thursday.
"""

from typing import NamedTuple

import numpy as np

from .._util.checks import Floats

DAY = 86_400.0
PERIODS = {"week": 7 * DAY, "year": 365.2425 * DAY, "day": DAY}


class Wave(NamedTuple):
    """sin(2 pi (clock / period + phase))."""

    period: float
    phase: float

    def value(self, clock: Floats) -> Floats:
        return np.sin(self._angle(clock))

    def slope(self, clock: Floats) -> Floats:
        return np.cos(self._angle(clock)) * (2 * np.pi / self.period)

    def bend(self, clock: Floats) -> Floats:
        return -self.value(clock) * (2 * np.pi / self.period) ** 2

    def _angle(self, clock: Floats) -> Floats:
        # The remainder is exact, so no digits are lost to the size of the clock.
        return (np.fmod(clock, self.period) / self.period + self.phase) * (2 * np.pi)


class Weekday(NamedTuple):
    """1 on one day of the week, counted from Thursday, and 0 on the others."""

    day: int

    def value(self, clock: Floats) -> Floats:
        into_day = np.mod(clock, 7 * DAY) - self.day * DAY
        return ((into_day >= 0) & (into_day < DAY)).astype(np.float64)

    def slope(self, clock: Floats) -> Floats:
        return np.zeros_like(clock)

    def bend(self, clock: Floats) -> Floats:
        return np.zeros_like(clock)


def features(cycle: str) -> list[Wave | Weekday]:
    """Weekdays differ by steps, while hours and seasons lie on a circle."""
    if cycle == "week":
        return [Weekday(day) for day in range(7)]
    return [Wave(PERIODS[cycle], 0.0), Wave(PERIODS[cycle], 0.25)]


def cycles_in(clock: Floats) -> tuple[str, ...]:
    """The cycles that these times go around. Part of one could not be told from a trend."""
    span = np.ptp(clock) if len(clock) else 0.0
    # Nine tenths, since a whole year of months spans only eleven twelfths.
    covered = (cycle for cycle, period in PERIODS.items() if span >= 0.9 * period)
    return tuple(cycle for cycle in covered if _varies(cycle, clock))


def _varies(cycle: str, clock: Floats) -> bool:
    days, time_of_day = np.divmod(clock, DAY)
    if cycle == "day":
        return bool(np.ptp(time_of_day))
    dates = days.astype("M8[D]")
    months = dates.astype("M8[M]")
    if cycle == "year":
        return bool(np.ptp(months.astype(int) % 12))
    # Monthly dates fall on all the weekdays, which then mean nothing.
    is_monthly = not np.ptp(dates - months) or bool(((dates + 1).astype("M8[M]") > months).all())
    return bool(np.ptp(days % 7)) and not is_monthly

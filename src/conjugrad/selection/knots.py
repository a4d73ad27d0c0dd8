"""Where a numeric column's piecewise-linear basis bends."""

from typing import Any, NamedTuple

import numpy as np

from .._util.checks import Floats
from ..model.scaling import Scaling
from ..model.stages import Lookup
from . import constants as c


class Column(NamedTuple):
    """Distinct scaled values, the rows with at most each, and whether they recur as codes do."""

    values: Floats
    ranks: Any
    recurs: bool

    def thinned(self, n_ramps: int) -> "Column":
        """Only those at even quantiles."""
        if len(self.values) <= n_ramps + 1:
            return self
        kept = np.unique(np.searchsorted(self.ranks, np.linspace(0, self.ranks[-1], n_ramps + 1)))
        if len(kept) < n_ramps // 2:
            # One value has most of the rows, and would leave the others no knots.
            kept = np.union1d(kept, np.linspace(0, len(self.values) - 1, n_ramps // 2).astype(int))
        return self._replace(values=self.values[kept], ranks=self.ranks[kept])


class Knots:
    """For each dense input that has more than two values."""

    def __init__(self, inputs: Floats, scaling: Scaling, n_dense: int) -> None:
        self.n_rows, self.columns = len(inputs), dict[int, Column]()
        for index, column in enumerate(scaling.apply(inputs).T[:n_dense]):
            values, counts = np.unique(column, return_counts=True)
            found = Column(values, counts.cumsum(), len(values) * c.ROWS_PER_LEVEL <= self.n_rows)
            if len(values) > 2:
                self.columns[index] = found if found.recurs else found.thinned(c.KEPT_QUANTILES)

    def lookups(self, most: int) -> list[Lookup]:
        """Up to so many ramps each, and levels for codes. None if the ramps would be too few."""
        shared = c.MOST_RAMPS // max(len(self.columns), 1)
        n_ramps = min(most, shared, self.n_rows // c.ROWS_PER_RAMP)
        if n_ramps < c.LEAST_RAMPS:
            return []
        found, levels_left = [], c.MOST_LEVELS
        for index, column in self.columns.items():
            knots, values = column.thinned(n_ramps).values, column.values
            found.append(Lookup(index, "ramps", tuple(knots.tolist())))
            if column.recurs and len(knots) < len(values) <= levels_left:
                found.append(Lookup(index, "levels", tuple(values.tolist())))
                levels_left -= len(values)
        return found

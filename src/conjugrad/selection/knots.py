"""Where a numeric column's piecewise-linear basis bends."""

from typing import Any

import numpy as np

from .._util.checks import Floats
from ..model.scaling import Scaling
from ..model.stages import Lookup
from . import constants as c


class Knots:
    """The distinct scaled values of each dense input that has more than two, and their counts."""

    def __init__(self, inputs: Floats, scaling: Scaling, n_dense: int) -> None:
        self.n_rows, self.columns = len(inputs), {}
        for index, column in enumerate(scaling.apply(inputs).T[:n_dense]):
            values, counts = np.unique(column, return_counts=True)
            if len(values) > 2:
                self.columns[index] = values, counts

    def lookups(self, most: int) -> list[Lookup]:
        """Ramps, and levels for a column whose values repeat as codes do. None if too coarse."""
        shared = c.MOST_RAMPS // max(len(self.columns), 1)
        n_ramps = min(most, shared, self.n_rows // c.ROWS_PER_RAMP)
        if n_ramps < c.LEAST_RAMPS:
            return []
        found, levels_left = [], c.MOST_LEVELS
        for index, (values, counts) in self.columns.items():
            knots = _quantiles(values, counts, n_ramps)
            found.append(Lookup(index, "ramps", tuple(knots.tolist())))
            if len(knots) < len(values) <= min(self.n_rows // c.ROWS_PER_LEVEL, levels_left):
                found.append(Lookup(index, "levels", tuple(values.tolist())))
                levels_left -= len(values)
        return found


def _quantiles(values: Floats, counts: Any, n_ramps: int) -> Floats:
    if len(values) <= n_ramps + 1:
        return values
    places = np.searchsorted(counts.cumsum(), np.linspace(0, counts.sum(), n_ramps + 1))
    if len(np.unique(places)) < n_ramps // 2:
        # One value has most of the rows, and would leave the others no knots.
        places = np.append(places, np.linspace(0, len(values) - 1, n_ramps // 2).astype(np.intp))
    return values[np.unique(places)]

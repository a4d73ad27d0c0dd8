"""Scales for the inputs and targets that outliers, heavy tails and constant columns leave sound."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._util import checks
from .._util.checks import EPSILON, Floats
from ..model import calendar
from ..model.columns import CategoryColumn, DateColumn
from ..model.scaling import Scaling
from ..model.table import Table

# In standard deviations: a column that reaches past HEAVY_TAIL is compressed from EARLY_KNEE on.
# Any other is compressed only far outside what training saw.
HEAVY_TAIL = 6.0
EARLY_KNEE = 1.0


def _deciles(values: Floats, weights: Floats | None) -> Floats:
    # This kind of quantile treats a weight of two exactly like a repeated row.
    return np.quantile(values, [0.1, 0.9], axis=0, weights=weights, method="inverted_cdf")


def moments(values: Floats, weights: Floats | None, is_robust: bool) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, the latter zero if it is constant."""
    if is_robust:
        low, high = _deciles(values, weights)
        reach = np.where(high > low, 2 * (high - low), np.inf)
        values = np.clip(values, low - reach, high + reach)
    # Working in units of the largest value keeps the squares from overflowing.
    lowest, highest = values.min(axis=0), values.max(axis=0)
    unit = np.maximum(np.maximum(-lowest, highest), 1e-300)
    values = values / unit
    mean = np.average(values, axis=0, weights=weights)
    deviation = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))
    is_constant = highest / unit - lowest / unit <= 8 * EPSILON
    return np.where(is_constant, highest, mean * unit), np.where(is_constant, 0, deviation * unit)


def complete_table(
    table: Table, missing: NDArray[np.bool_], values: Any, weights: Floats | None
) -> Table:
    """Learns the fills, flags and calendar cycles from a sample of the values."""
    values, columns = checks.floats(values), []
    centres = moments(np.nan_to_num(values), weights, is_robust=True)[0]
    for column, first, _ in table.places:
        own = slice(first, first + column.n_values)
        if not isinstance(column, CategoryColumn):
            present = values[~np.isnan(values[:, first]), own]
            is_flagged = bool(missing[first])
            fills = np.median(present, axis=0) if is_flagged and len(present) else centres[own]
            column = column.filled(fills.tolist(), is_flagged)
        if isinstance(column, DateColumn):
            column = replace(column, cycles=calendar.cycles_in(present.sum(axis=1)))
        columns.append(column)
    return replace(table, columns=tuple(columns))


def fit_inputs(
    inputs: Floats, weights: Floats | None, is_linear: bool
) -> tuple[Scaling, NDArray[np.bool_]]:
    """Learns the scaling from a sample of the inputs, and which of them vary."""
    offset, scale = moments(inputs, weights, is_robust=True)
    # A category or flag keeps its unit size, or a rare one would become an outlier.
    is_switch = ((inputs == 0) | (inputs == 1)).all(axis=0)
    varies = scale > 0
    scale = np.where(varies, np.where(is_switch, 0.5, scale), np.maximum(np.abs(offset), 1))
    farthest = np.maximum(inputs.max(axis=0) - offset, offset - inputs.min(axis=0)) / scale
    knee = np.where(farthest > HEAVY_TAIL, EARLY_KNEE, 2 * HEAVY_TAIL)
    return Scaling(offset, scale, knee + (np.inf if is_linear else 0)), varies

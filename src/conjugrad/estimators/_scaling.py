"""Scales for the inputs and targets that outliers, heavy tails and constant columns leave sound."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.impute import SimpleImputer

from .. import _checks
from .._checks import EPSILON, Floats
from .._model import Scaling
from .._table import Table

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


def fit_inputs(
    table: Table, missing: NDArray[np.bool_], is_linear: bool, coded: Any, weights: Floats | None
) -> tuple[Table, Scaling, NDArray[np.bool_]]:
    """Learns the fills and the scaling from a sample of the coded rows, and which inputs vary."""
    coded = _checks.floats(coded)
    fills = np.zeros(coded.shape[1])
    if missing.any():
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        fills[missing] = imputer.fit(coded[:, missing]).statistics_
    table = _with_fills(table, fills, missing)
    inputs = table.complete(coded)
    offset, scale = moments(inputs, weights, is_robust=True)
    table = _with_fills(table, np.where(missing, fills, offset[: len(fills)]), missing)

    # A category or flag keeps its unit size, or a rare one would become an outlier.
    is_switch = ((inputs == 0) | (inputs == 1)).all(axis=0)
    varies = scale > 0
    scale = np.where(varies, np.where(is_switch, 0.5, scale), np.maximum(np.abs(offset), 1))
    farthest = np.maximum(inputs.max(axis=0) - offset, offset - inputs.min(axis=0)) / scale
    knee = np.where(farthest > HEAVY_TAIL, EARLY_KNEE, 2 * HEAVY_TAIL)
    return table, Scaling(offset, scale, knee + (np.inf if is_linear else 0)), varies


def _with_fills(table: Table, fills: Floats, missing: NDArray[np.bool_]) -> Table:
    columns = (
        replace(column, fill=float(fills[at]), is_flagged=bool(missing[at]))
        if column.categories is None
        else column
        for column, at in zip(table.columns, table.starts, strict=False)
    )
    return Table(tuple(columns))

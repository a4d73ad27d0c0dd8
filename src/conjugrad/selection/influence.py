"""How much a model's predictions depend on each column."""

from typing import Any

import numpy as np
from scipy import sparse

from .._util import checks
from .._util.checks import Floats
from ..data.packing import spread_sample
from ..model.columns import CategoryColumn
from ..model.ensemble import Mixture
from ..model.table import Table
from . import constants as c


def changes(model: Mixture, table: Table, inputs: Any, others: Any, scale: Floats) -> Floats:
    """For each column and output, the mean squared change when that column is taken from `others`.

    `others` has one row, or as many as `inputs`. Changes are in units of `scale`.
    """
    is_exact = np.array([isinstance(column, CategoryColumn) for column in table.columns])
    found = np.zeros((len(is_exact), len(scale)))
    with np.errstate(all="ignore"):
        if len(is_exact) > c.MOST_COLUMNS_TO_SWAP:
            np.add.at(found, table.owners, _to_first_order(model, inputs, others, scale))
        else:
            is_exact[:] = True
        n_rows = np.clip(c.MOST_SAMPLE_VALUES // 100 // (is_exact.sum() + len(scale)), 8, 400)
        if is_exact.any():
            some, others = checks.floats(inputs[:n_rows]), checks.floats(others[:n_rows])
            whole, changed = model.compute("outputs", some, 1), some.copy()
        for column in np.flatnonzero(is_exact):
            own = np.flatnonzero(table.owners == column)
            changed[:, own] = others[:, own]
            change = (model.compute("outputs", changed, 1) - whole) / scale
            found[column] = np.fmin(change**2, 1e100).mean(axis=0)
            changed[:, own] = some[:, own]
    return np.fmin(found, 1e100)


def _to_first_order(model: Mixture, inputs: Any, others: Any, scale: Floats) -> Floats:
    """For each input: a swap takes a pass for each column, where the slopes of all take one."""
    n_rows = np.clip(c.MOST_SAMPLE_VALUES // 16 // (inputs.shape[1] * len(scale)), 4, 200)
    slopes = model.compute("jacobian", checks.floats(inputs[:n_rows]), 1) / scale[:, None]
    if others.shape[0] == inputs.shape[0]:
        moves = _mean_square(inputs - others)
    else:
        moves = _mean_square(inputs) - 2 * others[0] * inputs.mean(axis=0) + others[0] ** 2
    return np.nan_to_num(np.square(slopes).mean(axis=0) * moves.clip(0)).T


def _mean_square(rows: Any) -> Floats:
    return (rows.multiply(rows) if sparse.issparse(rows) else rows * rows).mean(axis=0)


def importances(model: Mixture, table: Table, values: Any, scale: Floats) -> Floats:
    """The columns' total effects by Jansen's (1999) estimator, as shares of their sum."""
    rows = spread_sample(values.shape[0], c.SCALING_ROWS if sparse.issparse(values) else 400)
    partners = np.random.default_rng(0).permutation(rows)
    inputs, others = table.inputs(values[rows]), table.inputs(values[partners])
    effects = changes(model, table, inputs, others, scale).sum(axis=1)
    return effects / effects.sum() if effects.any() else np.full(len(effects), 1 / len(effects))

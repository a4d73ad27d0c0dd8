"""Estimates how far new targets will lie from a regressor's predictions."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _checks
from .._checks import Floats
from .._model import Model
from .._table import Table
from .._uncertainty import Uncertainty
from ._fit import Member, Plan
from ._sample import Rows

T = dict(power=2.0)


def fit_uncertainty(
    model: Model, table: Table, members: list[Member], plan: Plan, rows: Rows, held: Rows | None
) -> Uncertainty:
    blocks = members[0].last_layer.inputs
    root = np.zeros((blocks[-1][0].stop,) * 2)
    for place, values, vectors in blocks:
        root[place, place] = (vectors / np.sqrt(1 + values)).T
    unit = Uncertainty(np.ones_like(model.y_scale), root)

    def mean_square(X: Any, y: Any, weights: Floats | None) -> Floats:
        inputs = table.complete(X)
        mean = model.compute("outputs", inputs, 1)
        errors = (_checks.floats(y) - mean) / model.y_scale
        return np.average(errors**2 / unit.growth(model, mean), axis=0, weights=weights)

    noise = (held or rows).on_sample(mean_square)
    if held is None:
        # Generalised cross-validation: training errors are smaller than new ones by this factor.
        fitted = np.mean([member.n_determined for member in members]) / (plan.size * len(noise))
        noise = noise / (1 - min(fitted, 0.9)) ** T["power"]
    return replace(unit, noise=noise)

"""Estimates how far new targets will lie from a regressor's predictions."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._util import checks
from .._util.checks import Floats
from ..model.ensemble import Ensemble
from ..model.table import Table
from ..model.uncertainty import Uncertainty
from .course import Fit


class _Layer(NamedTuple):
    """The diagonal blocks of a layer's two Kronecker factors, and its decay on the same scale."""

    of_deltas: list[Floats]
    of_inputs: list[Floats]
    decay: float


def fit_uncertainty(model: Ensemble, table: Table, fit: Fit) -> Uncertainty:
    layers = _curvature(model, fit)
    unit = Uncertainty(np.ones_like(model.y_scale), _leverage_root(layers[-1], fit.prior.size))

    def mean_square(X: Any, y: Any, weights: Floats | None) -> Floats:
        mean = model.compute("outputs", table.inputs(X), 1)
        with np.errstate(all="ignore"):  # a wild held-out row can overflow a Poisson mean
            squares = ((checks.floats(y) - mean) / model.y_scale) ** 2 / unit.growth(model, mean)
        return np.average(np.fmin(squares, 1e100), axis=0, weights=weights)

    noise = (fit.held or fit.rows).on_sample(mean_square)
    if fit.held is None:
        # Training errors are smaller than new ones. Held-out rows measured by how much, for single
        # networks on fewer rows; failing that, generalised cross-validation estimates it.
        if (
            fit.held_loss is not None
            and fit.held_loss < np.inf
            and fit.encoding.loss.name == "squared_error"
        ):
            noise *= max(fit.encoding.loss.noise(fit.held_loss) / (noise.mean() + 1e-300), 1) ** 0.7
        else:
            fitted = sum(map(_determined, layers)) / (fit.prior.size * len(noise))
            noise /= (1 - fitted / np.hypot(1, fitted / 0.9)) ** 2
    return replace(unit, noise=noise)


def _curvature(model: Ensemble, fit: Fit) -> list[_Layer]:
    """That of the first network."""
    sums = fit.trainer.descents[0].objective.sums
    factors = np.nan_to_num(sums.factors(model.members[0], 0), posinf=0, neginf=0)
    layers = [
        _Layer([], [], max(np.mean(alphas) / fit.data.total_weight, 1e-12))
        for alphas in fit.prior.decays(fit.alpha, model.members)
    ]
    for k, is_input, _, block in sums.layout.means(factors):
        (layers[k].of_inputs if is_input else layers[k].of_deltas).append(block)
    return layers


def _determined(layer: _Layer) -> float:
    """How many of the layer's weights the data determines, rather than the decay."""
    of_deltas, of_inputs = (
        np.concatenate([np.linalg.eigvalsh(block).clip(0) for block in blocks])
        for blocks in (layer.of_deltas, layer.of_inputs)
    )
    products = np.outer(of_deltas, of_inputs)
    return (products / (products + layer.decay)).sum()


def _leverage_root(last: _Layer, size: float) -> Floats:
    """A root of the covariance of the last layer's weights, per unit of noise."""
    if len(last.of_inputs) > 1:
        # Blocks of a wide layer miss the correlations that leverage is made of.
        return np.zeros((1, sum(map(len, last.of_inputs))))
    values, vectors = np.linalg.eigh(last.of_inputs[0])
    return np.ascontiguousarray((vectors / np.sqrt(size * (values.clip(0) + last.decay))).T)

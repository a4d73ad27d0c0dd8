"""Estimates how far new targets will lie from a regressor's predictions."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _checks
from .._checks import Floats
from .._model import Model
from .._table import Table
from .._uncertainty import Uncertainty
from ._fit import Fit


def fit_uncertainty(model: Model, table: Table, fit: Fit) -> Uncertainty:
    determined, root = _posterior(model, fit)
    unit = Uncertainty(np.ones_like(model.y_scale), root)

    def mean_square(X: Any, y: Any, weights: Floats | None) -> Floats:
        mean = model.compute("outputs", table.complete(X), 1)
        with np.errstate(all="ignore"):  # a wild held-out row can overflow a Poisson mean
            squares = ((_checks.floats(y) - mean) / model.y_scale) ** 2 / unit.growth(model, mean)
        return np.average(np.fmin(squares, 1e100), axis=0, weights=weights)

    noise = (fit.held or fit.rows).on_sample(mean_square)
    if fit.held is None:
        # Training errors are smaller than new ones. Held-out rows measured by how much, for single
        # networks on fewer rows; failing that, generalised cross-validation estimates it.
        if (
            fit.held_loss is not None
            and fit.held_loss < np.inf
            and fit.recipe.loss.name == "squared_error"
        ):
            noise *= max(fit.recipe.loss.noise(fit.held_loss) / (noise.mean() + 1e-300), 1) ** 0.7
        else:
            fitted = determined / (fit.prior.size * len(noise))
            noise /= (1 - fitted / np.hypot(1, fitted / 0.9)) ** 2
    return replace(unit, noise=noise)


def _posterior(model: Model, fit: Fit) -> tuple[float, Floats]:
    """From the first network's Kronecker factors: how many weights the data determines, and a root
    of the covariance of the last layer's weights, per unit of noise.
    """
    sums = fit.committee.descents[0].objective.sums
    factors = np.nan_to_num(sums.factors(model.members[0], 0), posinf=0, neginf=0)
    decays = [
        max(np.mean(alphas) / fit.data.total_weight, 1e-12)
        for alphas in fit.prior.decays(fit.alpha, model.members)
    ]
    spectra: list[tuple[list[Floats], list[Floats]]] = [([], []) for _ in decays]
    last = []
    for layer, is_input, _, block in sums.layout.means(factors):
        spectra[layer][is_input].append(np.linalg.eigvalsh(block).clip(0))
        if is_input and layer == len(decays) - 1:
            last.append(block)
    determined = 0.0
    for decay, (of_deltas, of_inputs) in zip(decays, spectra, strict=True):
        products = np.outer(np.concatenate(of_deltas), np.concatenate(of_inputs))
        determined += (products / (products + decay)).sum()
    if len(last) > 1:
        # Blocks of a wide layer miss the correlations that leverage is made of.
        return determined, np.zeros((1, sum(map(len, last))))
    values, vectors = np.linalg.eigh(last[0])
    return determined, np.ascontiguousarray(
        (vectors / np.sqrt(fit.prior.size * (values.clip(0) + decays[-1]))).T
    )

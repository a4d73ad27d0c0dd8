"""How far a new y may lie from a regressor's prediction. None of it holds a training row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._util import checks
from .._util.checks import EPSILON, Floats
from .description import Description
from .ensemble import Ensemble, Mixture
from .tangent import linearise, weight_jacobian

# The errors' distribution is kept as its quantiles at these points of a normal one.
NORMAL_SCORES = np.linspace(-4, 4, 33)
# A linearised posterior knows only the features that were fitted, and so is too sure of them away
# from the data. Its variance is doubled at this share of a range outside, and so on as a square.
LINEAR_REACH = 0.04


@dataclass(frozen=True, eq=False)
class Posterior(Description):
    """The linearised Laplace approximation (MacKay 1992) for a network of one output.

    In units of the prior's `deviations`, the weights' covariance is I - R'R, R being `reduction`.
    Only weights with a deviation have a column in it. `gains` multiply the resulting variance, one
    for each of the model's outputs.
    """

    network: Ensemble
    deviations: Floats
    reduction: Floats
    gains: Floats

    def variance(self, inputs: Floats) -> Floats:
        def of_chunk(chunk: Floats) -> Floats:
            _, units, deltas = linearise(self.network.architecture, self.network.members[0], chunk)
            jacobian = weight_jacobian(units, deltas, self.deviations)
            prior = np.einsum("ij,ij->i", jacobian, jacobian)
            explained = np.square(jacobian @ self.reduction.T).sum(axis=1)
            return np.maximum(prior - explained, EPSILON * prior)

        scaled = self.network.scaling.apply(inputs)
        return (
            checks.in_chunks(of_chunk, scaled, self.reduction.shape[1] // 4)[:, None] * self.gains
        )


@dataclass(frozen=True, eq=False)
class Reach(Description):
    """What the model cannot know, as variances with a column for each output, or one for all."""

    low: Floats  # each input's range in training
    high: Floats
    beyond: Floats  # for each input, at a distance of its range's length outside that range
    unknown: Floats  # for each of the table's columns, if its cell is missing or new
    ceiling: Floats  # in one row: the most that those can add up to

    def outside(self, inputs: Floats) -> Floats:
        """The square of each input's distance from its range, in lengths of that range."""
        length = np.where(self.high > self.low, self.high - self.low, np.inf)
        distance = np.maximum(np.maximum(self.low - inputs, inputs - self.high), 0) / length
        return np.fmin(distance**2, 1e100)

    def variance(self, outside: Floats, is_unknown: Any) -> Floats:
        return outside @ self.beyond + np.minimum(is_unknown @ self.unknown, self.ceiling)


@dataclass(frozen=True, eq=False)
class Uncertainty(Description):
    """In units of `scale`, the variance is

        multiplier^2 * (growth * (noise * (1 + leverage) + posteriors) + spread) + reach.

    growth is the mean to each output's `power`. The leverage, the squared length of the `probe`'s
    outputs, rises away from the data as in Bayesian linear regression. spread is the variance among
    the networks. `multiplier` takes the first of the inputs and then, if it has an output for each,
    the scaled means. `quantiles` are those of the errors over the deviation, at NORMAL_SCORES.
    """

    scale: Floats
    noise: Floats
    power: Floats
    probe: Ensemble | None = None
    posteriors: tuple[Posterior, ...] = ()
    multiplier: Ensemble | None = None
    reach: Reach | None = None
    quantiles: Floats | None = None

    @staticmethod
    def growth(mean: Floats, power: Floats) -> Floats:
        return np.maximum(mean, np.where(power == 1, 1e-12, 1e-100)) ** power

    def times(self, factors: Floats | float) -> "Uncertainty":
        """With the deviation within the data multiplied by these, one for each output."""
        assert self.multiplier is not None
        scale = self.multiplier.y_scale
        scale = scale * (np.mean(factors) if len(scale) == 1 else factors)
        return replace(self, multiplier=replace(self.multiplier, y_scale=scale))

    def base(
        self, model: Mixture, inputs: Floats, posteriors: Floats | float, n_threads: int
    ) -> tuple[Floats, Floats]:
        """The scaled mean, and the variance before the multiplier, given the posteriors' sum."""
        networks, shares = zip(*model.networks(), strict=True)
        each = (
            np.array([one.compute("outputs", inputs, n_threads) for one in networks]) / self.scale
        )
        weights = np.array(shares)[:, None]
        # Measured from the first network, so that a large offset costs no digits.
        shift = (weights * (each - each[0])).sum(axis=0)
        mean, spread = each[0] + shift, (weights * (each - each[0] - shift) ** 2).sum(axis=0)
        noise = self.noise
        if self.probe:
            leverage = np.square(self.probe.compute("outputs", inputs, n_threads)).sum(axis=1)
            noise = noise * (1 + leverage[:, None])
        return mean, self.growth(mean, self.power) * (noise + posteriors) + spread

    def deviations(self, model: Mixture, inputs: Floats, is_unknown: Any, n_threads: int) -> Floats:
        """Along a last axis: the standard deviation without the reach, and with it."""
        with np.errstate(over="ignore", invalid="ignore"):
            outside = self.reach.outside(inputs) if self.reach else 0 * inputs
            stretch = 1 + outside.sum(axis=1, keepdims=True) / LINEAR_REACH**2
            posteriors = stretch * sum(one.variance(inputs) for one in self.posteriors)
            mean, variance = self.base(model, inputs, posteriors, n_threads)
            if self.multiplier:
                n_features, *_, n_sizes = self.multiplier.architecture.layer_sizes
                means = np.nan_to_num(mean[:, : n_sizes if n_sizes == len(self.scale) else 0])
                features = np.hstack([inputs[:, : n_features - means.shape[1]], means])
                variance *= self.multiplier.compute("outputs", features, n_threads) ** 2
            reach = self.reach.variance(outside, is_unknown) if self.reach else 0.0
            variances = np.stack([variance, variance + reach], axis=-1)
            return self.scale[:, None] * np.sqrt(np.fmin(variances, 1e200))

    def margins(self, deviations: Floats, confidence_level: float) -> Floats:
        """The interval's ends, less the prediction. What the reach adds is taken to be normal."""
        scores = quantiles = ndtri([(1 - confidence_level) / 2, (1 + confidence_level) / 2])
        if self.quantiles is not None:
            inside = np.clip(scores, NORMAL_SCORES[0], NORMAL_SCORES[-1])
            quantiles = np.interp(inside, NORMAL_SCORES, self.quantiles) + (scores - inside)
        return deviations[..., :1] * (quantiles - scores) + deviations[..., 1:] * scores

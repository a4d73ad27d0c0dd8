"""The losses. Each owns its output function, its range of targets and its best constant."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import huber, kl_div, xlogy

from .. import _core
from .._util import checks
from .._util.checks import Floats
from .architecture import OUTPUTS

# A change in the logarithm of a noise level that is worth a fresh start of the optimizer.
OUTDATED = np.log(4)


@dataclass(frozen=True)
class Loss:
    """A loss on a network's `n_outputs` values of the function `output`."""

    output: str
    n_outputs: int
    has_gaps: bool = False  # whether a NaN target is an unknown cell, and not an error

    name: ClassVar[str]
    # The output functions that it accepts. An estimator takes the first.
    outputs: ClassVar[tuple[str, ...]] = OUTPUTS
    least_target: ClassVar[float] = -np.inf
    # Whether far outliers should leave the scale of y alone.
    is_robust: ClassVar[bool] = False
    # The noise's variance grows as this power of the mean.
    variance_power: ClassVar[int] = 0
    # Below one, the preconditioner whitens each layer's inputs harder.
    input_damping: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        if self.output not in self.outputs:
            raise ValueError(
                f"loss={self.name!r} needs output={' or '.join(map(repr, self.outputs))}; "
                f"the network has output={self.output!r}."
            )

    def compile(self, layers: _core.Layers) -> _core.Loss:
        raise NotImplementedError

    def pointwise(self, outputs: Floats, y: Floats) -> Floats:
        """The loss of each row, with a column for each output that is judged on its own."""
        raise NotImplementedError

    def means(self, outputs: Floats, y: Floats, weights: Floats) -> Floats:
        """The weighted mean of each column of `pointwise`, over its known cells."""
        with np.errstate(all="ignore"):
            losses = np.fmin(self.pointwise(outputs, y), 1e100)
        if not self.has_gaps or losses.shape != y.shape:
            return weights @ losses / weights.sum()
        return weights @ np.where(np.isnan(y), 0, losses) / (weights @ ~np.isnan(y) + 1e-300)

    def noise_levels(self, outputs: Floats, y: Floats, weights: Floats) -> Floats:
        """Each of those as a variance."""
        return self.noise(self.n_outputs) * self.means(outputs, y, weights)

    def at_noise(self, levels: Floats) -> Self:
        """The loss to train on when the noise is known to have these levels."""
        return self

    def is_outdated(self, levels: Floats) -> bool:
        """Whether `at_noise` would now give a loss that differs much from this one."""
        return False

    def baseline(self, y: Floats, weights: Floats) -> Floats:
        """The best constant prediction."""
        y = y[:, None] == np.arange(self.n_outputs) if y.ndim == 1 else y
        return weights @ np.nan_to_num(y) / (weights @ ~np.isnan(y) + 1e-300)

    def mean(self, scores: Floats) -> Floats:
        """An elementwise output function, applied."""
        return _core.activate(self.output, scores)[0]

    @property
    def saturates(self) -> bool:
        """Whether it can go flat while an output is still far from its target."""
        return self.output in ("logistic", "tanh")

    def noise(self, value: float) -> float:
        """A value of this loss as a variance: the scale on which a decay is weak or strong."""
        return 2 * value / self.n_outputs

    def typical_alpha(self, value: float) -> float:
        """The decay of a prior under which weights have a variance of a tenth."""
        return 10 * self.noise(value)

    def check_shape(self, y: Any) -> Any:
        """A matrix of targets or, for softmax, a vector of class numbers."""
        if y.ndim == 1 and self.output == "softmax":
            return y
        return checks.matrix("y", y[:, None] if y.ndim == 1 else y, self.n_outputs, "outputs")

    def check_range(self, lowest: float) -> None:
        if lowest < self.least_target:
            needed, found = ("y > 0", "") if self.least_target else ("y >= 0", "a negative value, ")
            raise ValueError(f"loss={self.name!r} needs {needed}; got {found}{lowest}.")

    def targets(self, y: Floats) -> Floats:
        """Checks some rows of y, and returns them as a matrix. NaN is left to the packing."""
        if y.ndim == 2:
            self.check_range(np.fmin.reduce(y, axis=None))
            return y
        classes = np.arange(self.n_outputs)
        one_hot = y[:, None] == classes
        if np.count_nonzero(one_hot) != len(y):
            raise ValueError(
                f"A 1-D y for softmax must hold class numbers from 0 to {classes[-1]}; "
                f"got {y[~one_hot.any(axis=1)][0]}."
            )
        return one_hot.astype(np.float64)

    def constant(self, targets: Floats, weights: Floats | None) -> float:
        """The summed part of the loss that does not depend on the network."""
        return 0.0


@dataclass(frozen=True)
class ResidualLoss(Loss):
    """A function of output - target. It can weigh the outputs by their `levels` of noise."""

    levels: tuple[float, ...] | None = None

    def at_noise(self, levels: Floats) -> Self:
        return replace(self, levels=tuple(levels.tolist()))

    def is_outdated(self, levels: Floats) -> bool:
        return bool(np.ptp(np.log(self.at_noise(levels).precisions / self.precisions)) > OUTDATED)

    @property
    def precisions(self) -> Floats:
        """They multiply to one, so that a decay keeps its meaning."""
        if self.levels is None or len(set(self.levels)) == 1:
            return np.ones(self.n_outputs)
        return np.exp(np.log(self.levels).mean()) / self.levels

    def _huber(self, layers: _core.Layers, width: float) -> _core.Loss:
        return _core.Huber(layers, np.full(self.n_outputs, width), self.precisions, 0.0)


@dataclass(frozen=True)
class SquaredError(ResidualLoss):
    is_pooled: bool = False  # whether the outputs are in one unit, and so are judged together

    name = "squared_error"

    def compile(self, layers: _core.Layers) -> _core.Loss:
        is_plain = not self.has_gaps and (self.precisions == 1).all()
        return _core.SquaredError(layers) if is_plain else self._huber(layers, np.inf)

    def pointwise(self, outputs: Floats, y: Floats) -> Floats:
        losses = (outputs - y) ** 2 / 2
        return np.nan_to_num(losses).mean(axis=1, keepdims=True) if self.is_pooled else losses


@dataclass(frozen=True)
class Huber(ResidualLoss):
    delta: float = 1.0

    name, is_robust = "huber", True

    def compile(self, layers: _core.Layers) -> _core.Loss:
        return self._huber(layers, self.delta)

    def pointwise(self, outputs: Floats, y: Floats) -> Floats:
        return huber(self.delta, outputs - y)


@dataclass(frozen=True)
class Quantile(ResidualLoss):
    """The pinball loss (Koenker and Bassett 1978), smoothed as by Fernandes et al. (2021)."""

    quantile: float = 0.5

    name, is_robust = "quantile", True
    # The half-width of the rounded corner, in deviations of the noise, or if that is not known of
    # y. The bias grows with its square and is about a hundredth of a deviation.
    ROUNDING: ClassVar[tuple[float, float]] = (0.15, 0.01)

    def compile(self, layers: _core.Layers) -> _core.Loss:
        if self.levels is None:
            widths, units = np.full(self.n_outputs, self.ROUNDING[1]), np.ones(self.n_outputs)
        else:
            # In units of the noise it is about as large as a squared error, and takes like decays.
            units = np.sqrt(self.levels)
            widths = self.ROUNDING[0] * units
        precisions = self.precisions * units / (2 * widths)
        return _core.Huber(layers, widths, precisions, 1 - 2 * self.quantile)

    def pointwise(self, outputs: Floats, y: Floats) -> Floats:
        return np.maximum(self.quantile * (y - outputs), (1 - self.quantile) * (outputs - y))

    def is_outdated(self, levels: Floats) -> bool:
        return bool(np.abs(np.log(levels / (self.levels or 1))).max() > OUTDATED)

    def baseline(self, y: Floats, weights: Floats) -> Floats:
        return np.nanquantile(y, self.quantile, axis=0)

    def noise_levels(self, outputs: Floats, y: Floats, weights: Floats) -> Floats:
        """From the median absolute deviation, which for normal noise is 0.6745 deviations."""
        errors = outputs - y
        return np.nanmedian(np.abs(errors - np.nanmedian(errors, axis=0)) / 0.6745, axis=0) ** 2


@dataclass(frozen=True)
class Deviance(Loss):
    """Half the deviance of a positive mean, whose noise grows as a power of it."""

    outputs = ("exp",)

    def _offsets(self, targets: Floats) -> Floats:
        raise NotImplementedError

    def constant(self, targets: Floats, weights: Floats | None) -> float:
        rows = np.nansum(self._offsets(targets), axis=1)
        return float((rows if weights is None else rows * weights).sum())


@dataclass(frozen=True)
class Poisson(Deviance):
    name, least_target, variance_power = "poisson", 0.0, 1

    def compile(self, layers: _core.Layers) -> _core.Loss:
        return _core.Poisson(layers)

    def pointwise(self, outputs: Floats, y: Floats) -> Floats:
        return kl_div(y, outputs)

    def _offsets(self, targets: Floats) -> Floats:
        return xlogy(targets, targets) - targets


@dataclass(frozen=True)
class Gamma(Deviance):
    name, least_target, variance_power = "gamma", float(np.finfo(float).smallest_subnormal), 2

    def compile(self, layers: _core.Layers) -> _core.Loss:
        return _core.Gamma(layers)

    def pointwise(self, outputs: Floats, y: Floats) -> Floats:
        return y / outputs - np.log(y / outputs) - 1

    def _offsets(self, targets: Floats) -> Floats:
        return -np.log(targets) - 1


@dataclass(frozen=True)
class LogLoss(Loss):
    name, outputs, input_damping = "log_loss", ("logistic", "softmax"), 0.5

    def compile(self, layers: _core.Layers) -> _core.Loss:
        return (_core.SoftmaxLoss if self.output == "softmax" else _core.LogisticLoss)(layers)

    @property
    def saturates(self) -> bool:
        return False

    def noise(self, value: float) -> float:
        return value

    def pointwise(self, outputs: Floats, y: Floats) -> Floats:
        """All the outputs are judged together. For softmax, y holds class numbers."""
        if y.ndim == 1:
            chances = outputs[np.arange(len(y)), y.astype(np.intp)][:, None]
        else:
            chances = np.where(y > 0.5, outputs, 1 - outputs)
        return -np.log(np.maximum(chances, checks.EPSILON)).sum(axis=1, keepdims=True)

    def noise_levels(self, outputs: Floats, y: Floats, weights: Floats) -> Floats:
        return self.means(outputs, y, weights)

    def targets(self, y: Floats) -> Floats:
        if y.ndim == 1:
            return super().targets(y)
        if y.min() < 0 or y.max() > 1:
            raise ValueError("loss='log_loss' needs y between 0 and 1.")
        if self.output != "softmax":
            return y
        sums = y.sum(axis=1, keepdims=True)
        if np.abs(sums - 1).max() > 1e-4:
            raise ValueError("loss='log_loss' with softmax needs rows of y that sum to 1.")
        return y / sums


LOSSES: dict[str, type[Loss]] = {
    **{loss.name: loss for loss in (SquaredError, Huber, Quantile, LogLoss, Poisson, Gamma)},
    "absolute_error": Quantile,
}


def make_loss(
    name: Any, output: str | None, n_outputs: int, huber_delta: Any, quantile: Any = None
) -> Loss:
    """From a user's options. An `output` of None is the loss's own."""
    kind = LOSSES[checks.choice("loss", name, LOSSES)]
    delta = checks.number("huber_delta", huber_delta, 0, ends="()")
    output = output or kind.outputs[0]
    if name == "quantile":
        return Quantile(output, n_outputs, quantile=checks.number("quantile", quantile, 0, 1, "()"))
    return Huber(output, n_outputs, delta=delta) if kind is Huber else kind(output, n_outputs)

"""The losses. Each owns its output function, its range of targets and its best constant."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit, xlogy

from .. import _core
from .._util import checks
from .._util.checks import Floats
from .architecture import OUTPUTS


@dataclass(frozen=True)
class Loss:
    """A loss on a network's `n_outputs` values of the function `output`."""

    output: str
    n_outputs: int

    name: ClassVar[str]
    # The output functions that it accepts. An estimator takes the first.
    outputs: ClassVar[tuple[str, ...]] = OUTPUTS
    least_target: ClassVar[float] = -np.inf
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

    def link(self, mean: Floats) -> Floats:
        """The scores at which an estimator's network gives this mean."""
        return mean

    def check_shape(self, y: Any) -> Any:
        """A matrix of targets or, for softmax, a vector of class numbers."""
        if y.ndim == 1 and self.output == "softmax":
            return y
        return checks.matrix("y", y[:, None] if y.ndim == 1 else y, self.n_outputs, "outputs")

    def check_range(self, lowest: float) -> None:
        if lowest < self.least_target:
            raise ValueError(f"loss={self.name!r} needs y >= 0; got a negative value, {lowest}.")

    def targets(self, y: Floats) -> Floats:
        """Checks some rows of y, and returns them as a matrix. NaN is left to the packing."""
        if y.ndim == 2:
            self.check_range(y.min())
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
class SquaredError(Loss):
    name = "squared_error"

    def compile(self, layers: _core.Layers) -> _core.Loss:
        return _core.SquaredError(layers)


@dataclass(frozen=True)
class Huber(Loss):
    delta: float = 1.0

    name = "huber"

    def compile(self, layers: _core.Layers) -> _core.Loss:
        return _core.Huber(layers, self.delta)


@dataclass(frozen=True)
class Poisson(Loss):
    name, outputs, least_target = "poisson", ("exp",), 0.0

    def compile(self, layers: _core.Layers) -> _core.Loss:
        return _core.Poisson(layers)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean.clip(1e-6))

    def constant(self, targets: Floats, weights: Floats | None) -> float:
        rows = (xlogy(targets, targets) - targets).sum(axis=1)
        return float((rows if weights is None else rows * weights).sum())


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

    def link(self, mean: Floats) -> Floats:
        mean = mean.clip(1e-6, 1 - 1e-6)
        return np.log(mean) if self.output == "softmax" else logit(mean)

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
    loss.name: loss for loss in (SquaredError, Huber, LogLoss, Poisson)
}


def make_loss(name: Any, output: str | None, n_outputs: int, huber_delta: Any) -> Loss:
    """From a user's options. An `output` of None is the loss's own."""
    kind = LOSSES[checks.choice("loss", name, LOSSES)]
    delta = checks.number("huber_delta", huber_delta, 0, ends="()")
    output = output or kind.outputs[0]
    return Huber(output, n_outputs, delta) if kind is Huber else kind(output, n_outputs)

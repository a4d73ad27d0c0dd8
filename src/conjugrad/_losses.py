"""Which losses go with which outputs, and the targets that each accepts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlogy

from . import _checks, _core
from ._checks import Floats
from ._model import OUTPUTS, Architecture

OUTPUTS_FOR = {
    "squared_error": OUTPUTS,
    "huber": OUTPUTS,
    "log_loss": ("logistic", "softmax"),
    "poisson": ("exp",),
}


@dataclass(frozen=True)
class Loss:
    architecture: Architecture
    name: str
    huber_delta: float = 1.0

    def __post_init__(self) -> None:
        outputs = OUTPUTS_FOR[_checks.choice("loss", self.name, OUTPUTS_FOR)]
        _checks.number("huber_delta", self.huber_delta, 0, ends="()")
        if self.architecture.output not in outputs:
            raise ValueError(
                f"loss={self.name!r} needs output={' or '.join(map(repr, outputs))}; "
                f"the network has output={self.architecture.output!r}."
            )

    def compile(self) -> _core.Loss:
        layers = self.architecture.layers
        if self.name == "huber":
            return _core.Huber(layers, self.huber_delta)
        if self.name == "log_loss":
            is_softmax = self.architecture.output == "softmax"
            return _core.SoftmaxLoss(layers) if is_softmax else _core.LogisticLoss(layers)
        return _core.Poisson(layers) if self.name == "poisson" else _core.SquaredError(layers)

    def noise(self, value: float) -> float:
        """A value of this loss as a variance: the scale on which a decay is weak or strong."""
        return value if self.name == "log_loss" else 2 * value / self.architecture.layer_sizes[-1]

    def typical_alpha(self, value: float) -> float:
        """The decay of a prior under which weights have a variance of a tenth."""
        return 10 * self.noise(value)

    def check_shape(self, y: Any) -> Any:
        """A matrix of targets or, for softmax, a vector of class numbers."""
        y = _checks.numeric("y", y)
        n_outputs = self.architecture.layer_sizes[-1]
        if y.ndim == 1 and self.architecture.output == "softmax":
            return y
        return _checks.matrix("y", y[:, None] if y.ndim == 1 else y, n_outputs, "outputs")

    def targets(self, y: Floats) -> Floats:
        """Checks some rows of y, and returns them as a matrix. NaN is left to the packing."""
        if y.ndim == 1:
            classes = np.arange(self.architecture.layer_sizes[-1])
            one_hot = y[:, None] == classes
            if np.count_nonzero(one_hot) != len(y):
                raise ValueError(
                    f"A 1-D y for softmax must hold class numbers from 0 to {classes[-1]}; "
                    f"got {y[~one_hot.any(axis=1)][0]}."
                )
            return one_hot.astype(np.float64)
        if self.name == "poisson" and y.min() < 0:
            raise ValueError(f"loss='poisson' needs y >= 0; got a negative value, {y.min()}.")
        if self.name == "log_loss":
            if y.min() < 0 or y.max() > 1:
                raise ValueError("loss='log_loss' needs y between 0 and 1.")
            if self.architecture.output == "softmax":
                sums = y.sum(axis=1, keepdims=True)
                if np.abs(sums - 1).max() > 1e-4:
                    raise ValueError("loss='log_loss' with softmax needs rows of y that sum to 1.")
                return y / sums
        return y

    def constant(self, targets: Floats, weights: Floats | None) -> float:
        """The summed part of the loss that does not depend on the network."""
        if self.name != "poisson":
            return 0.0
        rows = (xlogy(targets, targets) - targets).sum(axis=1)
        return float((rows if weights is None else rows * weights).sum())

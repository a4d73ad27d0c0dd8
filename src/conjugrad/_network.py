"""A feed-forward network and its weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _checks
from ._checks import Floats
from ._exportable import Exportable
from ._model import Architecture, Model
from ._runtime import thread_option

INITS = ("glorot", "uniform")


def draw_weights(architecture: Architecture, init: str, rng: np.random.Generator) -> Floats:
    weights = rng.uniform(-0.5, 0.5, architecture.n_weights)
    if init == "glorot":
        for layer in architecture.matrices(weights):
            layer *= 2 * np.sqrt(6 / (sum(layer.shape) - 1))
    return weights


class Network(Exportable):
    """A fully connected feed-forward network. It never rescales data.

    Parameters
    ----------
    layer_sizes : sequence of int
        The inputs, each hidden layer's width, and the outputs.
    activation : {"tanh", "logistic", "relu", "silu", "softplus", "identity"}
    output : {"identity", "logistic", "tanh", "softmax", "exp"}
    init : {"glorot", "uniform"}
        "uniform" is the paper's: between -0.5 and 0.5.
    seed : int, numpy.random.Generator or None
    """

    def __init__(
        self,
        layer_sizes: Sequence[int],
        activation: str = "tanh",
        output: str = "identity",
        init: str = "glorot",
        seed: int | np.random.Generator | None = None,
    ) -> None:
        architecture = Architecture.checked(layer_sizes, activation, output)
        self.init = _checks.choice("init", init, INITS)
        weights = draw_weights(architecture, init, _checks.generator("seed", seed))
        self._model = Model.unscaled(architecture, weights)

    @property
    def layer_sizes(self) -> tuple[int, ...]:
        return self._model.architecture.layer_sizes

    @property
    def activation(self) -> str:
        return self._model.architecture.activation

    @property
    def output(self) -> str:
        return self._model.architecture.output

    @property
    def weights(self) -> Floats:
        """Flat: by layer, then neuron, then input, with each neuron's bias last."""
        return self._model.members[0]

    @weights.setter
    def weights(self, values: ArrayLike) -> None:
        architecture = self._model.architecture
        weights = _checks.finite("weights", values)
        if weights.shape != (architecture.n_weights,):
            raise ValueError(
                f"weights must have shape ({architecture.n_weights},); got {weights.shape}."
            )
        # A new array, so that weights read earlier keep their values.
        self._model = Model.unscaled(architecture, weights)

    def predict(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """The outputs, of shape (rows, outputs)."""
        return self._model.compute(
            "outputs", X, 0 if n_threads is None else thread_option(n_threads)
        )

    def jacobian(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """The outputs' derivatives by the inputs, of shape (rows, outputs, inputs)."""
        return self._model.compute(
            "jacobian", X, 0 if n_threads is None else thread_option(n_threads)
        )

    def __repr__(self) -> str:
        return (
            f"Network({list(self.layer_sizes)}, activation={self.activation!r}, "
            f"output={self.output!r})"
        )

"""A feed-forward network and its weights."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ._util import checks
from ._util.checks import Floats
from ._util.runtime import thread_option
from .data import arrays
from .io.exportable import Exportable
from .model.architecture import ACTIVATIONS, INITS, Architecture
from .model.ensemble import Ensemble, Mixture, Quantity
from .model.fitted import Fitted, Targets


class Network(Exportable):
    """A fully connected feed-forward network. It never rescales data.

    Parameters
    ----------
    layer_sizes : sequence of int
        The inputs, each hidden layer's width, and the outputs.
    activation : {"tanh", "logistic", "relu", "silu", "softplus", "sin", "identity"}
    output : {"identity", "logistic", "tanh", "softmax", "exp"}
    init : {"glorot", "uniform"}
        "uniform" is the paper's: between -0.5 and 0.5.
    seed : int, numpy.random.Generator or None
        For the starting weights.

    Attributes
    ----------
    weights : array of shape (weights,)
        Flat and assignable: by layer, then neuron, then input, with each neuron's bias last.
    layer_sizes, activation, output, init
        As given.

    Examples
    --------
    >>> net = cg.Network([2, 8, 1], seed=0)
    >>> net.weights.shape
    (33,)
    """

    __module__ = "conjugrad"
    _kind = "Network"

    def __init__(
        self,
        layer_sizes: Sequence[int],
        activation: str = "tanh",
        output: str = "identity",
        init: str = "glorot",
        seed: int | np.random.Generator | None = None,
    ) -> None:
        architecture = Architecture.checked(layer_sizes, activation, output)
        self._activation, self.init = activation, checks.choice("init", init, INITS)
        self._use(architecture, architecture.draw(checks.generator("seed", seed), init))

    @classmethod
    def _restored(cls, options: dict[str, Any], fitted: Fitted) -> Self:
        net = cls.__new__(cls)
        net._activation = checks.choice("activation", options.get("activation"), ACTIVATIONS)
        net.init = checks.choice("init", options.get("init"), INITS)
        net._adopt(fitted)
        return net

    def _options(self) -> dict[str, Any]:
        return {"activation": self._activation, "init": self.init}

    def _use(self, architecture: Architecture, weights: Floats) -> None:
        targets = Targets(architecture.layer_sizes[-1])
        self._adopt(Fitted(Mixture.of(Ensemble.unscaled(architecture, weights)), targets))

    @property
    def _architecture(self) -> Architecture:
        return self._fitted.model.leader.architecture

    @property
    def layer_sizes(self) -> tuple[int, ...]:
        """The inputs, each hidden layer's width, and the outputs."""
        return self._architecture.layer_sizes

    @property
    def activation(self) -> str:
        """The hidden layers' function."""
        return self._activation

    @property
    def output(self) -> str:
        """The last layer's function."""
        return self._architecture.output

    @property
    def weights(self) -> Floats:
        """Flat: by layer, then neuron, then input, with each neuron's bias last."""
        return self._fitted.model.leader.members[0]

    @weights.setter
    def weights(self, values: ArrayLike) -> None:
        weights, n_weights = checks.finite("weights", values), self._architecture.n_weights
        if weights.shape != (n_weights,):
            raise ValueError(f"weights must have shape ({n_weights},); got {weights.shape}.")
        # A new array, so that weights read earlier keep their values.
        self._use(self._architecture, weights)

    def predict(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """Compute the outputs.

        Parameters
        ----------
        X : array of shape (rows, inputs)
            A Dask array gives a lazy result.
        n_threads : int, optional

        Returns
        -------
        array of shape (rows, outputs)

        Examples
        --------
        >>> cg.Network([2, 8, 3]).predict([[0.1, 0.2]]).shape
        (1, 3)
        """
        return self._compute("outputs", X, n_threads)

    def jacobian(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """Compute the outputs' derivatives by the inputs.

        Parameters
        ----------
        X, n_threads
            As for `predict`.

        Returns
        -------
        array of shape (rows, outputs, inputs)

        Examples
        --------
        >>> net = cg.Network([2, 1])
        >>> net.weights = [3, -1, 0.5]
        >>> net.jacobian([[0, 0]]).tolist()
        [[[3.0, -1.0]]]
        """
        return self._compute("jacobian", X, n_threads)

    def hessian(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """Compute the outputs' second derivatives by the inputs. ReLU units add nothing to them.

        Parameters
        ----------
        X, n_threads
            As for `predict`.

        Returns
        -------
        array of shape (rows, outputs, inputs, inputs)

        Examples
        --------
        >>> net = cg.Network([2, 1], output="exp")
        >>> net.weights = [3, -1, 0]
        >>> net.hessian([[0, 0]]).tolist()
        [[[[9.0, -3.0], [-3.0, 1.0]]]]
        """
        return self._compute("hessian", X, n_threads)

    def _compute(self, quantity: Quantity, X: Any, n_threads: int | None) -> Floats:
        model, n_threads = self._fitted.model, 0 if n_threads is None else thread_option(n_threads)
        if type(X) is np.ndarray or not arrays.is_dask(X):
            return model.compute(quantity, X, n_threads)
        X = checks.matrix("X", arrays.numeric("X", X), self.layer_sizes[0], "inputs")
        # The weights may change before the result is computed, hence the copy.
        return arrays.rowwise(partial(copy.deepcopy(model).compute, quantity, n_threads=1), X)

    def __repr__(self) -> str:
        return (
            f"Network({list(self.layer_sizes)}, activation={self.activation!r}, "
            f"output={self.output!r})"
        )


def architecture_of(net: Any) -> Architecture:
    """That of a user's argument, which must be a Network."""
    if not isinstance(net, Network):
        raise ValueError(f"net must be a conjugrad.Network; got {type(net).__name__}.")
    return net._architecture

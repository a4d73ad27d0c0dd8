"""A network's loss and gradient on a data set."""

from typing import Any

from numpy.typing import ArrayLike

from . import _checks, _core
from ._checks import Floats
from ._data import Recipe, check_sample_weight, pack
from ._losses import Loss
from ._network import Network
from ._runtime import serial_blas, thread_option


class Objective:
    """The mean loss over the rows plus weight decay, as a function of the weights.

    The data is copied once, so later changes to it have no effect. Threads may share an objective.

    Parameters
    ----------
    net : Network
        Gives the shape. Its weights are not read.
    X : array of shape (rows, inputs)
    y : array of shape (rows, outputs)
        A vector serves for one output, and a vector of class numbers for softmax.
    loss : {"squared_error", "log_loss", "huber", "poisson"}
    alpha : float
        Adds ``alpha / (2 * total sample weight) * sum(w**2)``, biases exempt.
    sample_weight : array of shape (rows,), optional
    n_threads : int, optional
        By default, as many as OpenMP and the CPU affinity allow. It never changes a result.
    huber_delta : float
        The size of error at which the Huber loss turns from squared to linear.
    """

    def __init__(
        self,
        net: Network,
        X: Any,
        y: Any,
        loss: str = "squared_error",
        alpha: float = 0.0,
        sample_weight: Any = None,
        n_threads: int | None = None,
        huber_delta: float = 1.0,
    ) -> None:
        if not isinstance(net, Network):
            raise ValueError(f"net must be a conjugrad.Network; got {type(net).__name__}.")
        recipe = Recipe(Loss(net._model.architecture, loss, huber_delta))
        self._alpha = _checks.number("alpha", alpha, 0)
        self._n_threads = thread_option(n_threads)
        X = _checks.matrix("X", X, net.layer_sizes[0], "inputs")
        y = recipe.loss.check_shape(y)
        if y.shape[0] != X.shape[0]:
            raise ValueError(f"X has {X.shape[0]} rows, but y has {y.shape[0]}.")
        weights = check_sample_weight(sample_weight, X.shape[0])
        self._data = pack(recipe, X, y, weights)
        if weights is not None and not _checks.is_dask(X) and not weights.all():
            # Packing checks only the rows that have weight.
            _checks.require_finite("X", X)
            _checks.require_finite("y", y)
        self._layers = net._model.architecture.layers
        self._idle: list[tuple[int, _core.NetworkObjective]] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": []}

    def _compile(self) -> _core.NetworkObjective:
        sums = self._data.sums(self._n_threads)
        return _core.NetworkObjective(sums, self._alpha, self._data.constant)

    def __call__(self, weights: ArrayLike) -> tuple[float, Floats]:
        """The value and the gradient at these weights."""
        x = _checks.floats(_checks.numeric("weights", weights))
        if x.shape != (self._layers.n_weights,):
            raise ValueError(f"weights must have shape ({self._layers.n_weights},); got {x.shape}.")
        n_threads = self._n_threads or _core.default_threads()
        # Each call borrows its own scratch, so concurrent calls need no lock.
        try:
            made_for, function = self._idle.pop()
        except IndexError:
            made_for = 0
        if made_for != n_threads:
            function = self._compile()
        with serial_blas(self._layers.uses_blas()):
            result = function(x.ravel())
        self._idle.append((n_threads, function))
        return result

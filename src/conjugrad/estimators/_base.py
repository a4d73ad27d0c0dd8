"""What the regressor and the classifier share: their options and `fit`."""

import copy
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from .. import _checks
from .._checks import Floats
from .._data import Recipe, check_sample_weight, require_room
from .._losses import Loss
from .._methods import Method
from .._model import ACTIVATIONS, Architecture, Model
from .._network import draw_weights
from .._runtime import thread_option
from .._status import MESSAGES
from .._stopping import Stopping
from . import _columns
from ._committee import Committee
from ._fit import LARGE_ENSEMBLE, Fit, Options
from ._fitted import FittedModel
from ._sample import Rows
from ._scaling import fit_inputs

MAX_NETWORKS = 1000


class BaseMLP(FittedModel, metaclass=ABCMeta):
    _auto_activation: str
    n_outputs_: int

    hidden_layer_sizes: Any
    activation: str
    alpha: float | str
    method: str
    n_networks: int | str
    max_iter: int | None
    max_time: float | None
    tol: float | None
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    warm_start: bool
    callback: Callable[..., Any] | None
    verbose: bool
    random_state: Any

    def _keep_options(self, arguments: dict[str, Any]) -> None:
        """scikit-learn reads the options from each subclass's own signature."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @abstractmethod
    def _read_targets(self, y: Any, is_new: bool) -> Any:
        """Checks y and returns it as numbers. If it is new, learns what kind of target it is."""

    @abstractmethod
    def _output(self, y: Any) -> str: ...

    @abstractmethod
    def _loss(self, architecture: Architecture) -> Loss: ...

    @abstractmethod
    def _target_scales(self, rows: Rows) -> tuple[Floats, Floats]: ...

    def _weigh(self, rows: Rows) -> Rows:
        return rows

    def _finish(self, fit: Fit) -> None:
        """Learns whatever else depends on the trained networks."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame or Dask array of shape (rows, features)
            In raw units. It may have text, categorical and boolean columns, and missing cells.
        y : array of shape (rows,) or (rows, outputs)
        sample_weight : array of shape (rows,), optional
        X_val, y_val, sample_weight_val : optional
            Validation data. Giving it turns on early stopping, with no rows held out of X.
        """
        draft = copy.copy(self)
        draft._fit((X, y, sample_weight), (X_val, y_val, sample_weight_val))
        self.__dict__ = draft.__dict__
        return self

    def _fit(self, given: tuple[Any, Any, Any], given_held: tuple[Any, Any, Any]) -> None:
        tol = None if self.tol is None else _checks.number("tol", self.tol, 0)
        limits = self.max_iter, None, self.max_time, self.callback, self.verbose
        stopping = Stopping(None, 0 if tol == 0 else None, *limits)
        method, n_threads = Method.checked(self.method, {}), thread_option(self.n_threads)
        alpha = None if _is_auto("alpha", self.alpha) else _checks.number("alpha", self.alpha, 0)
        options = Options(alpha, tol, _checks.integer("n_iter_no_change", self.n_iter_no_change, 1))
        fraction = _checks.number("validation_fraction", self.validation_fraction, 0, 1, "()")
        holds_out = _checks.flag("early_stopping", self.early_stopping)
        is_warm = _checks.flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()
        rng = _random_generator(self.random_state)

        rows, held = self._read(*given, is_new=not is_warm), None
        if any(part is not None for part in given_held):
            if given_held[0] is None or given_held[1] is None:
                raise ValueError("X_val and y_val must be given together.")
            held = self._weigh(self._read(*given_held, is_new=False))
            _columns.find_missing(held.X, self._table)
        size, rows = rows.effective_size(), self._weigh(rows)
        missing = _columns.find_missing(rows.X, self._table)
        if is_warm:
            self._check_warm_start(rows)
        else:
            self._model = self._untrained_model(rows, missing, size, rng)
            self.loss_curve_: list[float] = []
        if holds_out and held is None:
            (rows, held), size = rows.split(fraction, rng), size * (1 - fraction)

        model = self._model
        targets = partial(_scale_targets, model.y_offset, model.y_scale)
        recipe = Recipe(
            self._loss(model.architecture), model.scaling, self._table.complete, targets
        )
        is_local = not _checks.is_dask(rows.X)
        with Committee(len(model.members), method, stopping, n_threads, is_local) as committee:
            fit = Fit(committee, recipe, rows, held, size, options)
            weights, self.loss_ = fit.run(model.members, self.alpha_ if is_warm else None, rng)
            self._model = replace(model, members=weights)
            self._record(fit)
            self._finish(fit)

    def _record(self, fit: Fit) -> None:
        committee = fit.committee
        assert committee.status is not None
        self.alpha_: float = (
            fit.alpha * fit.prior.row_weight if fit.options.alpha is None else fit.options.alpha
        )
        self.status_, self.message_ = committee.status, MESSAGES[committee.status]
        self.n_iter_, self.n_evals_ = len(committee.curve), committee.n_evals
        self.method_ = committee.runs[0].name
        self.loss_curve_ = self.loss_curve_ + committee.curve
        self.validation_loss_curve_ = fit.stopper.losses if fit.stopper else None

    def _read(self, X: Any, y: Any, sample_weight: Any, is_new: bool) -> Rows:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        coded = self._code(X, is_new)
        y = self._read_targets(y, is_new)
        if y.shape[0] != coded.shape[0]:
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {coded.shape[0]} and {y.shape[0]}."
            )
        return Rows.aligned(coded, y, check_sample_weight(sample_weight, coded.shape[0]))

    def _shape(self, n_inputs: int, rows: Rows, auto: tuple[Any, int]) -> tuple[Architecture, int]:
        """The architecture and the number of networks, given what "auto" stands for."""
        hidden, n_networks = self.hidden_layer_sizes, self.n_networks
        is_auto = _is_auto("hidden_layer_sizes", hidden)
        hidden = auto[0] if is_auto else hidden if np.iterable(hidden) else (hidden,)
        widths = [_checks.integer("each of hidden_layer_sizes", width, 1) for width in hidden]
        if _is_auto("n_networks", n_networks):
            n_networks = auto[1] if is_auto else 1
        _checks.number(
            "n_networks", _checks.integer("n_networks", n_networks, 1), 1, MAX_NETWORKS, "[]"
        )
        sizes, output = (n_inputs, *widths, self.n_outputs_), self._output(rows.y)
        activation = _checks.choice("activation", self.activation, ("auto", *ACTIVATIONS))
        if activation == "auto":
            activation = self._auto_activation if is_auto else "tanh"
        return Architecture.checked(sizes, activation, output), int(n_networks)

    def _untrained_model(
        self, rows: Rows, missing: Any, size: float, rng: np.random.Generator
    ) -> Model:
        n_inputs = len(missing) + int(missing.sum())
        architecture, n_networks = self._shape(
            n_inputs, rows, _auto_shape(size, n_inputs, self.n_outputs_, self.n_networks)
        )
        require_room(rows.X, n_inputs + self.n_outputs_)
        _checks.require_memory(
            50 * n_networks * architecture.n_weights,
            f"Training {n_networks} network(s) of {architecture.n_weights:,} weights",
            "Use narrower layers.",
        )
        is_linear = len(architecture.layer_sizes) == 2 or architecture.activation == "identity"
        learn = partial(fit_inputs, self._table, missing, is_linear)
        self._table, scaling, varies = rows.on_sample(lambda X, _, weights: learn(X, weights))
        members = np.array([draw_weights(architecture, "glorot", rng) for _ in range(n_networks)])
        for weights in members:
            # Nothing would ever correct the weights of a constant input.
            architecture.matrices(weights)[0][:, :-1] *= varies
            if architecture.output == "exp":
                # Random scores could overflow on a wild input.
                architecture.matrices(weights)[-1][:] = 0
        return Model(architecture, members, scaling, *self._target_scales(rows))

    def _check_warm_start(self, rows: Rows) -> None:
        old, count = self._model.architecture, len(self._model.members)
        new, n_networks = self._shape(old.layer_sizes[0], rows, (old.layer_sizes[1:-1], count))
        if (new, n_networks) != (old, count):
            raise ValueError(
                "warm_start=True needs the hidden_layer_sizes, activation, outputs and n_networks "
                f"of the last fit, {count} x {old}; got {n_networks} x {new}."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _random_generator(random_state: Any) -> np.random.Generator:
    # As in scikit-learn, None follows NumPy's global seed, and a RandomState is drawn from.
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = (random_state or np.random).randint(1 << 31)
    return _checks.generator("random_state", random_state)


def _scale_targets(offset: Floats, scale: Floats, y: Any) -> Floats:
    y = _checks.floats(y)
    return y if y.ndim == 1 else (y - offset) / scale


def _is_auto(name: str, value: Any) -> bool:
    return isinstance(value, str) and bool(_checks.choice(name, value, ["auto"]))


def _auto_shape(
    size: float, n_inputs: int, n_outputs: int, n_networks: Any
) -> tuple[tuple[int, ...], int]:
    """Little data is best served by several small networks, and much by one larger."""
    width = 32 * (min(size, 32_000) * n_outputs / 2000) ** 0.25
    width = 8 * round(min(max(width, 32), 128) / 8)
    # Deeper networks vary more, which only a large ensemble averages away.
    depth = 3 if isinstance(n_networks, Integral) and int(n_networks) >= LARGE_ENSEMBLE else 2
    return (width,) * depth, 1 if size > 100_000 else 2 if width > 56 or n_inputs > 500 else 4

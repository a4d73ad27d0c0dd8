"""What the regressor and the classifier share: their options, `fit`, and inference on tables."""

import copy
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import _checks
from .._checks import Floats
from .._data import Recipe, check_sample_weight, require_room
from .._exportable import Exportable
from .._losses import Loss
from .._methods import Method
from .._model import Architecture, Model
from .._network import draw_weights
from .._runtime import thread_option
from .._status import Status
from .._stopping import Stopping
from .._table import Table
from . import _columns, _evidence
from ._ensemble import train_members
from ._fit import Member, Plan
from ._sample import Rows, rowwise
from ._scaling import fit_inputs

MAX_NETWORKS = 1000
T = dict(init=1.0)


class BaseMLP(Exportable, BaseEstimator, metaclass=ABCMeta):
    _model: Model
    _table: Table

    hidden_layer_sizes: Any
    activation: str
    alpha: float | str
    method: str
    n_networks: int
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
    n_threads: int | None

    def _keep_options(self, arguments: dict[str, Any]) -> None:
        """scikit-learn reads the options from each subclass's own signature."""
        vars(self).update({name: value for name, value in arguments.items() if name != "self"})

    @abstractmethod
    def _read_targets(self, y: Any, is_new: bool) -> Any:
        """Checks y and returns it as numbers. If it is new, learns what kind of target it is."""

    @abstractmethod
    def _output_layer(self, y: Any) -> tuple[int, str]:
        """The number of outputs, and their function."""

    @abstractmethod
    def _loss(self, architecture: Architecture) -> Loss: ...

    @abstractmethod
    def _target_scales(self, rows: Rows, n_outputs: int) -> tuple[Floats, Floats]: ...

    def _weigh(self, rows: Rows) -> Rows:
        return rows

    def _strata(self, rows: Rows) -> Any:
        return None

    def _finish(self, members: list[Member], plan: Plan, rows: Rows, held: Rows | None) -> None:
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
        stopping = Stopping(None, 1e-9 if self.tol is None else min(_checks.number("tol", self.tol, 0), 1e-9),
                            self.max_iter, None, self.max_time, self.callback, self.verbose)
        method, n_threads = Method.checked(self.method, {}), thread_option(self.n_threads)
        is_auto = isinstance(self.alpha, str) and _checks.choice("alpha", self.alpha, ["auto"])
        alpha = None if is_auto else _checks.number("alpha", self.alpha, 0)
        n_networks = _checks.integer("n_networks", self.n_networks, 1)
        _checks.number("n_networks", n_networks, 1, MAX_NETWORKS, "[]")
        patience = _checks.integer("n_iter_no_change", self.n_iter_no_change, 1)
        fraction = _checks.number("validation_fraction", self.validation_fraction, 0, 1, "()")
        rng = _random_generator(self.random_state)
        is_warm = _checks.flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()

        rows = self._read(*given, is_new=not is_warm)
        held = None
        if any(part is not None for part in given_held):
            if given_held[0] is None or given_held[1] is None:
                raise ValueError("X_val and y_val must be given together.")
            held = self._weigh(self._read(*given_held, is_new=False))
        size = rows.effective_size()
        rows = self._weigh(rows)
        missing = _columns.find_missing(rows.X, self._table)
        if is_warm:
            self._check_warm_start(rows, size, n_networks)
        else:
            self._model = self._untrained_model(rows, missing, size, n_networks, rng)
            self.alphas_ = [np.full((n_networks, n), _evidence.T["start" if hasattr(self, "loss") else "cstart"])
                            for n in self._model.architecture.layer_sizes[:-1]]
            self.loss_curve_: list[float] = []
        if _checks.flag("early_stopping", self.early_stopping) and held is None:
            rows, held = rows.split(fraction, self._strata(rows), rng)
            size *= 1 - fraction

        model = self._model
        recipe = Recipe(
            self._loss(model.architecture),
            model.scaling,
            self._table.complete,
            partial(_scale_targets, model.y_offset, model.y_scale),
        )
        data = rows.pack(recipe)
        plan = Plan(data, held and held.pack(recipe), size, method, alpha, self.tol, patience)
        starts = [(w, [layer[i] for layer in self.alphas_]) for i, w in enumerate(model.members)]
        members = train_members(plan, starts, is_warm, stopping, n_threads)
        self._adopt(members)
        self._finish(members, plan, rows, held)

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

    def _code(self, X: Any, is_new: bool = False) -> Any:
        names = getattr(self, "feature_names_in_", None)
        columns = getattr(X, "columns", None)
        if not is_new and names is not None and columns is not None and set(columns) == set(names):
            for found, expected in zip(columns, names, strict=False):
                if found != expected:
                    raise ValueError(
                        "The feature names should match those that were passed during fit.\n"
                        "Feature names must be in the same order as they were in fit.\n"
                        f"Found {found!r} in the place of {expected!r}."
                    )
        cells = _columns.read(X, self)
        validate_data(self, cells if columns is None else X, reset=is_new, skip_check_array=True)
        if is_new:
            labels = [f"x{i}" for i in range(cells.shape[1])] if columns is None else columns
            self._table = _columns.describe(cells, [str(label) for label in labels])
        return _columns.code(cells, self._table)

    def _architecture(self, n_inputs: int, rows: Rows, size: float) -> Architecture:
        n_outputs, output = self._output_layer(rows.y)
        hidden = self.hidden_layer_sizes
        if isinstance(hidden, str):
            _checks.choice("hidden_layer_sizes", hidden, ["auto"])
            hidden = (64, 64)
        elif not np.iterable(hidden):
            hidden = (hidden,)
        widths = [_checks.integer("each of hidden_layer_sizes", width, 1) for width in hidden]
        return Architecture.checked((n_inputs, *widths, n_outputs), self.activation, output)

    def _untrained_model(
        self, rows: Rows, missing: Any, size: float, n_networks: int, rng: np.random.Generator
    ) -> Model:
        architecture = self._architecture(len(missing) + int(missing.sum()), rows, size)
        n_inputs, *hidden, n_outputs = architecture.layer_sizes
        _checks.require_memory(
            3 * n_networks * architecture.n_weights,
            f"{n_networks} network(s) of {architecture.n_weights:,} weights",
            "Use narrower layers.",
        )
        require_room(architecture, rows.X)
        table, is_linear = self._table, not hidden or architecture.activation == "identity"
        self._table, scaling = rows.on_sample(
            lambda X, _, weights: fit_inputs(table, missing, is_linear, X, weights)
        )
        members = T["init"] * np.array([draw_weights(architecture, "glorot", rng) for _ in range(n_networks)])
        return Model(architecture, members, scaling, *self._target_scales(rows, n_outputs))

    def _check_warm_start(self, rows: Rows, size: float, n_networks: int) -> None:
        old = self._model.architecture
        new = self._architecture(old.layer_sizes[0], rows, size)
        if isinstance(self.hidden_layer_sizes, str):
            new = Architecture((*old.layer_sizes[:-1], new.layer_sizes[-1]), new.activation, new.output)
        if (new, n_networks) != (old, len(self._model.members)):
            raise ValueError(
                "warm_start=True needs the hidden_layer_sizes, activation, outputs and n_networks "
                f"of the last fit, {len(self._model.members)} x {old}; got {n_networks} x {new}."
            )

    def _adopt(self, members: list[Member]) -> None:
        results = [member.result for member in members]
        for result in results:
            if result.status in (Status.NON_FINITE_START, Status.DIVERGED):
                raise ValueError(f"The fit failed. {result.message}")
        self._model = replace(self._model, members=np.array([result.x for result in results]))
        self.alphas_ = [np.array(layer) for layer in zip(*(m.alphas for m in members), strict=True)]
        longest = max(results, key=lambda result: result.nit)
        self.n_iter_, self.method_ = longest.nit, longest.method
        self.status_, self.message_ = longest.status, longest.message
        self.n_evals_ = sum(result.nfev for result in results)
        self.loss_ = float(np.mean([result.fun for result in results]))
        self.loss_curve_ = self.loss_curve_ + _mean_curve([r.history[1:] for r in results])
        self.validation_loss_curve_ = _mean_curve([m.validation_losses for m in members]) or None

    def _compute(self, quantity: Literal["outputs", "jacobian"], X: Any) -> Floats:
        n_threads = 0 if self.n_threads is None else thread_option(self.n_threads)
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        model, table = self._model, self._table
        # Most calls bring a plain array, and checking one costs more than predicting its row.
        is_plain = (
            type(X) is np.ndarray
            and X.dtype == np.float64
            and X.shape[1:] == (self.n_features_in_,)
            and len(X)
            and not table.has_text
            and not hasattr(self, "feature_names_in_")
        )
        coded = X if is_plain else self._code(X)
        if not table.flagged and not table.has_text:
            try:
                return model.compute(quantity, coded, n_threads)
            except _checks.NonFiniteError:
                pass

        def compute(chunk: Any) -> Floats:
            result = model.compute(quantity, table.complete(chunk), n_threads)
            return table.by_column(result, chunk) if quantity == "jacobian" else result

        return self._in_chunks(compute, coded)

    def _in_chunks(self, function: Callable[[Any], Floats], coded: Any) -> Floats:
        _columns.find_missing(coded, self._table)
        result = None
        for rows in _checks.row_chunks(coded):
            part = function(coded[rows])
            if result is None:
                result = np.empty((coded.shape[0], *part.shape[1:]))
            result[rows] = part
        assert result is not None
        return result

    def _lazily(self, method: Callable[..., Any], X: Any) -> Any:
        """A later fit must not change a result that is not yet computed, hence the copy."""
        check_is_fitted(self)
        return rowwise(partial(method, copy.copy(self)), self._code(X))

    def _layers(self) -> list[Floats]:
        check_is_fitted(self)
        members = [self._model.architecture.matrices(w) for w in self._model.members]
        return members[0] if len(members) == 1 else [np.array(m) for m in zip(*members, strict=True)]

    @property
    def coefs_(self) -> list[Floats]:
        """Each layer's (inputs, outputs) weights, with a leading axis for an ensemble."""
        return [np.swapaxes(layer[..., :-1], -1, -2) for layer in self._layers()]

    @property
    def intercepts_(self) -> list[Floats]:
        """Each layer's biases, with a leading axis for an ensemble."""
        return [layer[..., -1] for layer in self._layers()]

    def network_inputs(self, X: Any) -> Floats:
        """X coded, filled in and scaled: what `coefs_[0]` multiplies."""
        check_is_fitted(self)
        scaling, table = self._model.scaling, self._table
        return self._in_chunks(lambda rows: scaling.apply(table.complete(rows)), self._code(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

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


def _mean_curve(curves: list[Any]) -> list[float]:
    """A network that has stopped keeps its last value."""
    longest = max(map(len, curves))
    padded = [np.pad(c, (0, longest - len(c)), mode="edge") for c in curves if len(c)]
    return np.mean(padded, axis=0).tolist() if padded else []

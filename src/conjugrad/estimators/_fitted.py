"""A fitted estimator: computing on arrays and tables, and its public weights."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import _checks
from .._checks import Floats
from .._data import require_room
from .._exportable import Exportable
from .._model import Model
from .._runtime import thread_option
from .._table import Table
from . import _columns
from ._sample import rowwise


class FittedModel(Exportable, BaseEstimator):
    _model: Model
    _table: Table
    n_threads: int | None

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
            require_room(cells, cells.shape[1])
            labels = [f"x{i}" for i in range(cells.shape[1])] if columns is None else columns
            self._table = _columns.describe(cells, [str(label) for label in labels])
        return _columns.code(cells, self._table)

    def _as_plain(self, X: Any) -> Any:
        """X, if it is plainly right: the full checks cost as much as predicting a thousand rows."""
        names = getattr(self, "feature_names_in_", None)
        if names is None and type(X) is list:
            X = np.asarray(X)
        elif names is not None:
            if not hasattr(X, "to_numpy") or list(getattr(X, "columns", ())) != names.tolist():
                return None
            X = X.to_numpy() if len(X) <= 1000 else None
        is_numeric = type(X) is np.ndarray and X.dtype.kind in "fiub"
        return X if is_numeric and X.shape[1:] == (self.n_features_in_,) and len(X) else None

    def _compute(
        self,
        quantity: Literal["outputs", "jacobian"],
        X: Any,
        finish: Callable[[Floats], Floats] | None = None,
    ) -> Floats:
        """`finish` is applied a chunk at a time, so that no whole intermediate result exists."""
        n_threads = 0 if self.n_threads is None else thread_option(self.n_threads)
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        model, table = self._model, self._table
        coded = None if table.has_text else self._as_plain(X)
        coded = self._code(X) if coded is None else coded
        if not table.flagged and not table.has_text and (finish is None or coded.shape[0] < 4096):
            try:
                result = model.compute(quantity, coded, n_threads)
                return result if finish is None else finish(result)
            except _checks.NonFiniteError:
                pass

        def compute(chunk: Any) -> Floats:
            result = model.compute(quantity, table.complete(chunk), n_threads)
            result = table.by_column(result, chunk) if quantity == "jacobian" else result
            return result if finish is None else finish(result)

        return self._in_chunks(compute, coded)

    def _in_chunks(self, function: Callable[[Any], Floats], coded: Any) -> Floats:
        _columns.find_missing(coded, self._table)
        return _checks.in_chunks(function, coded)

    def _lazily(self, method: Callable[..., Any], X: Any) -> Any:
        """A later fit must not change a result that is not yet computed, hence the copy."""
        check_is_fitted(self)
        return rowwise(partial(method, copy.copy(self)), self._code(X))

    def _layers(self) -> list[Floats]:
        check_is_fitted(self)
        members = [self._model.architecture.matrices(w) for w in self._model.members]
        return (
            members[0] if len(members) == 1 else [np.array(m) for m in zip(*members, strict=True)]
        )

    @property
    def activation_(self) -> str:
        check_is_fitted(self)
        return self._model.architecture.activation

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

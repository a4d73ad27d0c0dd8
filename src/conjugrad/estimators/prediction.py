"""A fitted estimator: its public attributes, and computing on arrays and tables."""

import copy
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .._util import checks
from .._util.checks import Floats
from .._util.runtime import thread_option
from ..data import arrays, coding
from ..data.frames import Frame, open_table
from ..io.exportable import Exportable
from ..model.ensemble import DERIVATIVES, Quantity
from ..model.fitted import Fitted
from ..model.table import Table

_NAMES_DIFFER = "The feature names should match those that were passed during fit.\n"


def _column_attributes(table: Table) -> dict[str, Any]:
    names = {"feature_names_in_": np.array(table.names, object)} if table.naming == "text" else {}
    return {"n_features_in_": len(table.columns), **names}


class FittedEstimator(Exportable, BaseEstimator):
    n_threads: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def _state(self) -> Fitted:
        if not hasattr(self, "_fitted"):
            check_is_fitted(self)
        return self._fitted

    @property
    def _table(self) -> Table:
        table = self._state().table
        assert table is not None
        return table

    def _adopt(self, fitted: Fitted) -> None:
        """Shows a fitted state as attributes, all in one step so that Ctrl-C cannot mix two."""
        assert fitted.table and fitted.report
        shown = {f"{name}_": value for name, value in vars(fitted.report).items()}
        shown.update(_column_attributes(fitted.table), n_outputs_=fitted.targets.n_outputs)
        kept = {name: value for name, value in vars(self).items() if name != "feature_names_in_"}
        self.__dict__ = kept | shown | {"_fitted": fitted}

    @classmethod
    def _restored(cls, options: dict[str, Any], fitted: Fitted) -> Self:
        """The options' values are checked when they are used, as they are after `set_params`."""
        if unknown := sorted(options.keys() - set(cls._get_param_names())):
            raise ValueError(f"this release does not know the options {unknown!r:.200}")
        estimator = cls(**options)
        estimator._adopt(fitted)
        return estimator

    def _defaults(self) -> dict[str, Any]:
        """Those of our own class, whatever a subclass takes."""
        return vars(next(cls for cls in type(self).__mro__ if "_kind" in vars(cls))())

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle lacks the options that are newer than it.
        super().__setstate__(self._defaults() | state)

    def _options(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in self._defaults()}
        seed, named = options["random_state"], options["categorical_features"]
        if np.iterable(named) and not isinstance(named, str | tuple | np.ndarray):
            options["categorical_features"] = list(named)  # such as a pandas Index
        return options | {
            "callback": None,
            "random_state": seed if isinstance(seed, Integral) else None,
        }

    def _values(self, X: Any) -> Any:
        """X, checked against the columns at fit and coded as numbers."""
        table = self._table
        # The full checks cost as much as predicting a hundred rows.
        is_bare = type(X) is np.ndarray and X.dtype.kind == "f" and table.naming != "text"
        if is_bare and table.is_numeric and X.shape[1:] == (table.n_values,) and len(X):
            return X
        source = open_table(X)
        self._check_columns(X, source, table)
        return coding.code(source, table)

    def _check_columns(self, X: Any, source: Any, table: Table) -> None:
        def ask_scikit_learn(given: Any) -> None:
            """It compares widths and text names, and warns if only one side has names."""
            twin: Any = copy.copy(self)
            vars(twin).pop("feature_names_in_", None)
            vars(twin).update(_column_attributes(table))
            validate_data(twin, given, reset=False, skip_check_array=True)

        labels = source.names if isinstance(source, Frame) else None
        if labels is None:
            if table.naming == "text" or source.shape[1] != len(table.columns):
                ask_scikit_learn(source)
            return
        names = list(map(str, labels))
        if names == table.names:
            return
        if table.naming != "none" and sorted(names) == sorted(table.names):
            found, expected = next(
                (a, b) for a, b in zip(names, table.names, strict=True) if a != b
            )
            raise ValueError(
                f"{_NAMES_DIFFER}Feature names must be in the same order as they were in fit.\n"
                f"Found {found!r} in the place of {expected!r}."
            )
        if not isinstance(X, np.ndarray):
            ask_scikit_learn(X)
        is_text = all(isinstance(label, str) for label in labels)
        if table.naming == ("text" if is_text else "other") or len(names) != len(table.names):
            raise ValueError(f"{_NAMES_DIFFER}Found {names!r:.300} for {table.names!r:.300}.")

    def _compute(self, quantity: Quantity, X: Any) -> Floats:
        values, fitted = self._values(X), self._fitted
        model, table = fitted.model, self._table
        n_threads = 0 if self.n_threads is None else thread_option(self.n_threads)
        is_paired = quantity in DERIVATIVES and fitted.targets.is_binary
        if table.is_plain and not is_paired:
            try:
                return model.compute(quantity, values, n_threads)
            except checks.NonFiniteError:
                pass

        if sparse.issparse(values) and quantity not in DERIVATIVES:
            coding.find_missing(values, table)
            return model.compute(quantity, table.inputs(values), n_threads)

        def compute(chunk: Any) -> Floats:
            result = model.compute(quantity, inputs := table.inputs(chunk), n_threads)
            if quantity == "jacobian":
                result = table.by_column(result, chunk)
            elif quantity == "hessian":
                slopes = model.compute("jacobian", inputs, n_threads) if table.cycles else None
                result = table.by_column_pair(result, slopes, chunk)
            return np.concatenate((-result, result), axis=1) if is_paired else result

        if quantity == "hessian":
            n_numbers = values.shape[0] * fitted.targets.n_outputs * len(table.columns) ** 2
            checks.require_memory(n_numbers, "These Hessians", "Ask for fewer rows at a time.")
        return self._in_chunks(compute, values, table.n_inputs**2 if quantity == "hessian" else 1)

    def _in_chunks(self, function: Callable[[Any], Floats], values: Any, width: int = 1) -> Floats:
        """The networks' inputs may be far wider than the values, so they are never held whole."""
        coding.find_missing(values, self._table)
        return checks.in_chunks(function, values, max(self._table.n_inputs, width))

    def _lazily(self, method: Callable[..., Any], X: Any) -> Any:
        """A later fit must not change a result that is not yet computed, hence the copy."""
        self._values(source := open_table(X))  # for its checks
        return arrays.rowwise(partial(method, copy.copy(self)), source)

    def _parameters(self) -> list[Any]:
        model = self._state().model.leader
        members = model.members
        flat = members[0] if len(members) == 1 else members
        stages = model.architecture.parameters(flat)
        if first := model.architecture.embedded:
            stages[0] = first.expanded(flat)
            stages[0].weights.flags.writeable = False  # an edit of this copy would be lost
        return stages

    @property
    def activation_(self) -> str:
        """The hidden layers' function."""
        return self._state().model.leader.architecture.activations[0]

    @property
    def coefs_(self) -> list[Floats]:
        """Each layer's (inputs, outputs) weights, with a leading axis for an ensemble."""
        return [np.swapaxes(stage.weights, -1, -2) for stage in self._parameters()]

    @property
    def intercepts_(self) -> list[Floats]:
        """Each layer's biases, with a leading axis for an ensemble."""
        return [stage.biases for stage in self._parameters()]

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of how much the predictions depend on the columns."""
        if (importances := self._state().importances) is None:
            raise AttributeError(
                "This model was saved by a release without feature_importances_. Fit it again."
            )
        return importances.copy()

    def network_inputs(self, X: Any) -> Floats:
        """Code, fill in and scale X, as the networks see it.

        Parameters
        ----------
        X : array or table of shape (rows, features)

        Returns
        -------
        array of shape (rows, inputs)
            What `coefs_[0]` multiplies. That includes a 0/1 for each category, and the share of
            each knot of a piecewise-linear column.

        Examples
        --------
        >>> model = cg.MLPRegressor(()).fit([[10], [30]], [0, 1])
        >>> model.network_inputs([[20]]).tolist()
        [[0.0]]
        """
        leader, table, values = self._state().model.leader, self._table, self._values(X)
        first = leader.architecture.embedded
        width = first.n_dense + first.n_rows if first else table.n_inputs
        arrays.require_room(values.shape[0], width)

        def of_chunk(rows: Any) -> Floats:
            scaled = leader.scaling.apply(checks.floats(table.inputs(rows)))
            return first.expand(scaled) if first else scaled

        return self._in_chunks(of_chunk, values, width)

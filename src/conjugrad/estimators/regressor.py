"""The regressor."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags

from .._util import checks
from .._util.checks import Floats
from .._util.runtime import serial_blas, thread_option
from ..data import arrays
from ..data.dataset import Dataset
from ..data.targets import read_targets
from ..model.fitted import Targets
from ..model.losses import Loss, make_loss
from .base import BaseMLP
from .docstring import documented
from .foreign import explains_foreign

LOSSES = ("squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma")


@documented
class MLPRegressor(MultiOutputMixin, RegressorMixin, BaseMLP):
    """A feed-forward network that scales its data and regularises itself.

    Parameters
    ----------
    {shared options}
    loss : {"squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma"}
    quantile : float
        The one that loss="quantile" predicts, between 0 and 1.
    huber_delta : float
        Where the Huber loss turns linear, in robust standard deviations of y.

    Attributes
    ----------
    y_offset_, y_scale_ : array of shape (outputs,)
        A prediction is ``y_offset_ + y_scale_ * output``.
    {shared attributes}

    Examples
    --------
    >>> X = np.linspace(0, 3, 40)[:, None]
    >>> model = cg.MLPRegressor(random_state=0).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(2).tolist()
    [1.0]
    """

    __module__ = "conjugrad"
    _kind = "MLPRegressor"
    loss: str
    quantile: float | None
    huber_delta: float

    @explains_foreign
    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        activation: str = "auto",
        *,
        loss: str = "squared_error",
        quantile: float | None = None,
        huber_delta: float = 0.3,
        categorical_features: Any = None,
        alpha: float | str = "auto",
        method: str = "auto",
        n_networks: int | str = "auto",
        max_iter: int | None = None,
        max_time: float | None = None,
        tol: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 50,
        warm_start: bool = False,
        callback: Callable[..., Any] | None = None,
        verbose: bool = False,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self._keep_options(locals())

    def _read_targets(self, y: Any, known: Targets | None) -> tuple[Any, Targets]:
        y = arrays.numeric("y", read_targets(y, as_numbers=True))
        targets = known or Targets(1 if y.ndim == 1 else y.shape[1], is_vector=y.ndim == 1)
        return checks.matrix(
            "y", y[:, None] if y.ndim == 1 else y, targets.n_outputs, "outputs"
        ), targets

    def _loss(self, targets: Targets, data: list[Dataset]) -> Loss:
        name = checks.choice("loss", self.loss, LOSSES)
        loss = make_loss(name, None, targets.n_outputs, self.huber_delta, self.quantile)
        surveys = [survey for one in data for survey in arrays.summaries(_survey, one.y)]
        lowest, has_gaps = (np.array(part) for part in zip(*surveys, strict=True))
        loss.check_range(np.fmin.reduce(lowest, axis=None))
        if (is_unknown := np.isnan(lowest).all(axis=0)).any():
            raise ValueError(f"Column {is_unknown.argmax()} of y has no known cell. Drop it.")
        return replace(loss, has_gaps=bool(has_gaps.any()))

    @property
    def y_offset_(self) -> Floats:
        """A prediction is ``y_offset_ + y_scale_ * output``."""
        return self._state().model.leader.y_offset

    @property
    def y_scale_(self) -> Floats:
        """A prediction is ``y_offset_ + y_scale_ * output``."""
        return self._state().model.leader.y_scale

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict y, in its own units.

        Parameters
        ----------
        X : array or table of shape (rows, features)
            A Dask array gives lazy results.
        return_std : bool

        Returns
        -------
        mean : array of shape (rows,) or (rows, outputs)
        std : array of the same shape, if `return_std`
            The standard deviation of a new y around the mean.

        Examples
        --------
        >>> model = cg.MLPRegressor(random_state=0).fit([[x] for x in range(20)], range(0, 40, 2))
        >>> mean, std = model.predict([[7.5]], return_std=True)
        >>> mean.round().tolist(), bool(std[0] < 1)
        ([15.0], True)
        """
        if type(X) is not np.ndarray and arrays.is_dask(X):
            lazy = self._lazily(MLPRegressor.predict, X)
            return (lazy, self._lazily(MLPRegressor._predict_std, X)) if return_std else lazy
        mean = self._compute("outputs", X)
        mean = mean[:, 0] if self._fitted.targets.is_vector else mean
        return (mean, self._predict_std(X)) if return_std else mean

    def _predict_std(self, X: Any) -> Floats:
        return self._deviations(X)[..., 1].copy()

    def _deviations(self, X: Any) -> Floats:
        fitted, table, n_threads = self._fitted, self._table, thread_option(self.n_threads)

        def of_chunk(values: Any) -> Floats:
            assert fitted.uncertainty is not None
            values = checks.floats(values)
            inputs, is_unknown = table.inputs(values), table.unknown_cells(values)
            return fitted.uncertainty.deviations(fitted.model, inputs, is_unknown, n_threads)

        with serial_blas():
            found = self._in_chunks(of_chunk, self._values(X), 8 * fitted.targets.n_outputs)
        return found[:, 0] if fitted.targets.is_vector else found

    def predict_interval(self, X: Any, confidence_level: float = 0.95) -> Floats:
        """Find the interval in which a new y should lie, by the errors on held-out rows.

        Parameters
        ----------
        X : array or table of shape (rows, features)
            A Dask array gives a lazy result.
        confidence_level : float
            The chance that y lies within it.

        Returns
        -------
        array of shape (rows, 2) or (rows, outputs, 2)
            The lower and upper ends.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> x = rng.uniform(0, 10, (2000, 1))
        >>> model = cg.MLPRegressor(random_state=0).fit(x, x[:, 0] + rng.normal(size=2000))
        >>> model.predict_interval([[5]]).round().tolist()
        [[3.0, 7.0]]
        """
        level = checks.number("confidence_level", confidence_level, 0, 1, "()")
        if arrays.is_dask(X):
            return self._lazily(partial(MLPRegressor.predict_interval, confidence_level=level), X)
        mean, uncertainty = self.predict(X), self._fitted.uncertainty
        assert uncertainty is not None
        return mean[..., None] + uncertainty.margins(self._deviations(X), level)

    def jacobian(self, X: Any) -> Floats:
        """Compute the predictions' derivatives by the columns, in the data's units.

        Parameters
        ----------
        X : array or table of shape (rows, features)

        Returns
        -------
        array of shape (rows, outputs, features)
            Per second for dates and durations, and zero for text columns and missing cells.

        Examples
        --------
        >>> model = cg.MLPRegressor(random_state=0).fit([[x] for x in range(20)], range(0, 40, 2))
        >>> model.jacobian([[7.5]]).round(1).tolist()
        [[[2.0]]]
        """
        if arrays.is_dask(X):
            return self._lazily(MLPRegressor.jacobian, X)
        return self._compute("jacobian", X)

    def hessian(self, X: Any) -> Floats:
        """Compute the predictions' second derivatives by the columns, in the data's units.

        ReLU units and ramps are straight between their kinks, and add no curvature of their own.
        To learn a function's curvature, fit with a smooth `activation` such as "silu".

        Parameters
        ----------
        X : array or table of shape (rows, features)

        Returns
        -------
        array of shape (rows, outputs, features, features)
            Zero for text columns and missing cells.

        Examples
        --------
        >>> x = np.linspace(-1, 1, 30)[:, None]
        >>> cg.MLPRegressor(random_state=0).fit(x, x[:, 0] ** 2).hessian([[0.3]]).round(1).tolist()
        [[[[2.0]]]]
        """
        if arrays.is_dask(X):
            return self._lazily(MLPRegressor.hessian, X)
        return self._compute("hessian", X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma")
        return tags


def _survey(y: Any) -> tuple[Floats, bool]:
    """Each output's lowest known value, and whether any cell is unknown."""
    return np.fmin.reduce(y, axis=0).astype(np.float64), bool(np.isnan(y).any())

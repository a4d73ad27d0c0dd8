"""The regressor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .. import _checks
from .._checks import Floats
from .._losses import Loss
from .._model import Architecture
from .._runtime import thread_option
from .._uncertainty import Uncertainty
from ._base import BaseMLP
from ._docstring import documented
from ._fit import Fit
from ._noise import fit_uncertainty
from ._sample import Rows
from ._scaling import moments
from ._targets import read_targets

LOSSES = ("squared_error", "huber", "poisson")


@documented
class MLPRegressor(MultiOutputMixin, RegressorMixin, BaseMLP):
    """A feed-forward network that scales its data and regularises itself.

    Parameters
    ----------
    {shared options}
    loss : {"squared_error", "huber", "poisson"}
    huber_delta : float
        Where the Huber loss turns linear, in robust standard deviations of y.
    """

    _auto_activation = "silu"  # smooth, so that derivatives are too
    _uncertainty: Uncertainty
    loss: str
    huber_delta: float

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        activation: str = "auto",
        *,
        loss: str = "squared_error",
        huber_delta: float = 0.3,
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

    def _read_targets(self, y: Any, is_new: bool) -> Any:
        y = _checks.numeric("y", read_targets(y, as_numbers=True))
        if self.loss == "poisson" and float(y.min()) < 0:
            raise ValueError("loss='poisson' needs y >= 0; y has a negative value.")
        if is_new:
            self._is_vector = y.ndim == 1
            self.n_outputs_ = 1 if y.ndim == 1 else y.shape[1]
        return _checks.matrix("y", y[:, None] if y.ndim == 1 else y, self.n_outputs_, "outputs")

    def _output(self, y: Any) -> str:
        is_poisson = _checks.choice("loss", self.loss, LOSSES) == "poisson"
        return "exp" if is_poisson else "identity"

    def _loss(self, architecture: Architecture) -> Loss:
        return Loss(architecture, self.loss, self.huber_delta)

    def _target_scales(self, rows: Rows) -> tuple[Floats, Floats]:
        is_robust = self.loss == "huber"
        mean, deviation = rows.on_sample(lambda _, y, w: moments(_checks.floats(y), w, is_robust))
        if self.loss == "poisson":
            return np.zeros_like(mean), np.where(mean > 0, mean, 1.0)
        return mean, np.where(deviation > 0, deviation, np.where(mean == 0, 1, np.abs(mean)))

    def _finish(self, fit: Fit) -> None:
        self._uncertainty = fit_uncertainty(self._model, self._table, fit)

    @property
    def y_offset_(self) -> Floats:
        """A prediction is ``y_offset_ + y_scale_ * output``."""
        check_is_fitted(self)
        return self._model.y_offset

    @property
    def y_scale_(self) -> Floats:
        check_is_fitted(self)
        return self._model.y_scale

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predictions in y's units and, if asked, the standard deviation of a new y around them."""
        if type(X) is not np.ndarray and _checks.is_dask(X):
            lazy = self._lazily(MLPRegressor.predict, X)
            return (lazy, self._lazily(MLPRegressor._predict_std, X)) if return_std else lazy
        mean = self._compute("outputs", X)
        mean = mean[:, 0] if self._is_vector else mean
        return (mean, self._predict_std(X)) if return_std else mean

    def _predict_std(self, X: Any) -> Floats:
        model, table, n_threads = self._model, self._table, thread_option(self.n_threads)
        std = self._in_chunks(
            lambda rows: self._uncertainty.std(model, table.complete(rows), n_threads),
            self._code(X),
        )
        return std[:, 0] if self._is_vector else std

    def jacobian(self, X: Any) -> Floats:
        """The predictions' derivatives, of shape (rows, outputs, features), in the data's units.

        They are zero for text columns and missing cells.
        """
        if _checks.is_dask(X):
            return self._lazily(MLPRegressor.jacobian, X)
        return self._compute("jacobian", X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

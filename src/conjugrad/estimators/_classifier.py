"""The classifier."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax, logsumexp
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from .. import _checks
from .._checks import Floats
from .._losses import Loss
from .._model import Architecture
from .._runtime import thread_option
from ._base import BaseMLP
from ._docstring import documented
from ._sample import Rows, rowwise
from ._targets import read_targets


@documented
class MLPClassifier(ClassifierMixin, BaseMLP):
    """A feed-forward network that scales its data and regularises itself.

    y holds labels of any one type or, for several labels to a row, a matrix of zeros and ones.

    Parameters
    ----------
    {shared options}
    class_weight : dict, "balanced" or None
        Multiplies the sample weights.
    """

    _auto_activation = "relu"
    class_weight: Any

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        activation: str = "auto",
        *,
        class_weight: Any = None,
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
        y = read_targets(y, as_numbers=False)
        if y.ndim == 2 and y.shape[1] == 1:
            y = y[:, 0] if _checks.is_dask(y) else column_or_1d(y, warn=True)
        labels = _distinct(y)
        if is_new:
            self._is_multilabel = y.ndim == 2
            self.classes_ = np.arange(y.shape[1]) if self._is_multilabel else labels
            if len(self.classes_) < 2:
                raise ValueError(f"y has only one class, {labels[0]!r}; a classifier needs two.")
            self.n_outputs_ = 1 if self._is_binary else len(self.classes_)
        if self._is_multilabel:
            if not np.isin(labels, (0, 1)).all():
                raise ValueError("A y with several columns must hold only zeros and ones.")
            return _checks.matrix("y", y, self.n_outputs_, "labels")
        if y.ndim != 1 or not np.isin(labels, self.classes_).all():
            raise ValueError(
                f"y must hold classes that the model has, {self.classes_}; got {labels}."
            )
        numbers = rowwise(partial(_class_numbers, self.classes_), y)
        return numbers[:, None] if self._is_binary else numbers

    @property
    def _is_binary(self) -> bool:
        return len(self.classes_) == 2 and not self._is_multilabel

    def _output(self, y: Any) -> str:
        return "softmax" if y.ndim == 1 else "logistic"

    def _loss(self, architecture: Architecture) -> Loss:
        return Loss(architecture, "log_loss")

    def _target_scales(self, rows: Rows) -> tuple[Floats, Floats]:
        return np.zeros(self.n_outputs_), np.ones(self.n_outputs_)

    def _weigh(self, rows: Rows) -> Rows:
        rows = replace(rows, is_labelled=not self._is_multilabel)
        if self.class_weight is None:
            return rows
        if self._is_multilabel:
            raise ValueError("class_weight does not apply to multilabel y; use sample_weight.")
        numbers, labels = rows.y.ravel(), self.classes_.tolist()
        if isinstance(self.class_weight, Mapping):
            # A class may be absent from one fold; but with another left unnamed, it is a slip.
            unknown = [label for label in self.class_weight if label not in labels]
            if unknown and any(label not in self.class_weight for label in labels):
                raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
            given = (self.class_weight.get(label, 1) for label in labels)
            factors = np.array([_checks.number("each class_weight", w, 0) for w in given])
        else:
            _checks.choice("class_weight, if not a dict,", self.class_weight, ["balanced"])
            totals = np.asarray(np.bincount(numbers, rows.weights, minlength=len(labels)))
            factors = totals.sum() / len(labels) / np.where(totals > 0, totals, np.inf)
        return rows.reweighted(rowwise(factors.take, numbers))

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row or, for multilabel y, a matrix of zeros and ones."""
        if type(X) is not np.ndarray and _checks.is_dask(X):
            return self._lazily(MLPClassifier.predict, X)
        outputs = self._compute("outputs", X)
        if self._is_multilabel:
            return (outputs > 0.5).astype(int)
        return self.classes_.take(outputs[:, 0] > 0.5 if self._is_binary else outputs.argmax(1))

    def predict_proba(self, X: Any) -> Floats:
        """One column for each of `classes_`."""
        if type(X) is not np.ndarray and _checks.is_dask(X):
            return self._lazily(MLPClassifier.predict_proba, X)
        outputs = self._compute("outputs", X)
        return np.concatenate((1 - outputs, outputs), axis=1) if self._is_binary else outputs

    def predict_log_proba(self, X: Any) -> Floats:
        """Computed from the raw scores, so finite even where a probability rounds to zero."""
        if _checks.is_dask(X):
            return self._lazily(MLPClassifier.predict_log_proba, X)
        check_is_fitted(self)
        return self._in_chunks(self._log_proba, self._code(X))

    def _log_proba(self, coded: Any) -> Floats:
        inputs, n_threads = self._table.complete(coded), thread_option(self.n_threads)
        scores = np.array([m.compute("scores", inputs, n_threads) for m in self._model.each()])
        if self._is_binary:
            scores = np.concatenate((-scores, scores), axis=2)
        is_softmax = self._model.architecture.output == "softmax"
        logs = log_softmax(scores, axis=2) if is_softmax else log_expit(scores)
        return logs[0] if len(logs) == 1 else logsumexp(logs, axis=0) - np.log(len(logs))

    def jacobian(self, X: Any) -> Floats:
        """The derivatives of `predict_proba`, of shape (rows, classes, features), in X's units.

        They are zero for text columns and missing cells.
        """
        if _checks.is_dask(X):
            return self._lazily(MLPClassifier.jacobian, X)
        check_is_fitted(self)
        both = (lambda slopes: np.concatenate((-slopes, slopes), 1)) if self._is_binary else None
        return self._compute("jacobian", X, both)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _distinct(y: Any) -> Any:
    try:
        labels = np.asarray(np.unique(y))
    except TypeError:
        raise ValueError("Unknown label type: y mixes labels of different types.") from None
    if labels.dtype == object and not isinstance(labels[0], str):
        labels = np.array(labels.tolist())
    # Twice over, so that distinct labels do not look like one class for each row.
    check_classification_targets(np.tile(labels, 3))
    return labels


def _class_numbers(classes: Any, y: Any) -> Any:
    return np.searchsorted(classes, y).clip(max=len(classes) - 1).astype(np.int32)

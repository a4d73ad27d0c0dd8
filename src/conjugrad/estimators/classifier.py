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
from sklearn.utils.validation import column_or_1d

from .._util import checks
from .._util.checks import Floats
from .._util.runtime import thread_option
from ..data import arrays
from ..data.dataset import Dataset
from ..data.targets import read_targets
from ..model.fitted import Targets
from ..model.losses import LogLoss, Loss
from .base import BaseMLP
from .docstring import documented
from .foreign import explains_foreign


@documented
class MLPClassifier(ClassifierMixin, BaseMLP):
    """A feed-forward network that scales its data and regularises itself.

    y holds labels of any one type or, for several labels to a row, a matrix of zeros and ones.

    Parameters
    ----------
    {shared options}
    class_weight : dict, "balanced" or None
        Multiplies the sample weights.

    Attributes
    ----------
    classes_ : array
        The labels, in order.
    {shared attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> cg.MLPClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    __module__ = "conjugrad"
    _kind = "MLPClassifier"
    class_weight: Any

    @explains_foreign
    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        activation: str = "auto",
        *,
        class_weight: Any = None,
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
        y = read_targets(y, as_numbers=False)
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True) if isinstance(y, np.ndarray) else y[:, 0]
        labels = _distinct(y)
        targets = known or _new_targets(y, labels)
        if targets.is_multilabel:
            if not np.isin(labels, (0, 1)).all():
                raise ValueError("A y with several columns must hold only zeros and ones.")
            return checks.matrix("y", arrays.numeric("y", y), targets.n_outputs, "labels"), targets
        assert targets.classes is not None
        if y.ndim != 1 or not np.isin(labels, targets.classes).all():
            raise ValueError(
                f"y must hold classes that the model has, {targets.classes}; got {labels}."
            )
        numbers = arrays.rowwise(partial(_class_numbers, targets.classes), y)
        return numbers[:, None] if targets.is_binary else numbers, targets

    def _loss(self, targets: Targets, data: list[Dataset]) -> Loss:
        is_independent = targets.is_multilabel or targets.is_binary
        return LogLoss("logistic" if is_independent else "softmax", targets.n_outputs)

    def _weigh(self, data: Dataset, targets: Targets) -> Dataset:
        data = replace(data, is_labelled=not targets.is_multilabel)
        if self.class_weight is None:
            return data
        if targets.is_multilabel:
            raise ValueError("class_weight does not apply to multilabel y; use sample_weight.")
        assert targets.classes is not None
        numbers, labels = data.y.ravel(), targets.classes.tolist()
        if isinstance(self.class_weight, Mapping):
            # A class may be absent from one fold; but with another left unnamed, it is a slip.
            unknown = [label for label in self.class_weight if label not in labels]
            if unknown and any(label not in self.class_weight for label in labels):
                raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
            given = (self.class_weight.get(label, 1) for label in labels)
            factors = np.array([checks.number("each class_weight", w, 0) for w in given])
        else:
            checks.choice("class_weight, if not a dict,", self.class_weight, ["balanced"])
            totals = np.asarray(np.bincount(numbers, data.weights, minlength=len(labels)))
            factors = totals.sum() / len(labels) / np.where(totals > 0, totals, np.inf)
        return data.reweighted(arrays.rowwise(factors.take, numbers))

    @property
    def classes_(self) -> Any:
        """The labels, in order. For multilabel y, the numbers of its columns."""
        return self._state().targets.classes

    @classes_.setter
    def classes_(self, labels: Any) -> None:
        targets = replace(self._state().targets, classes=np.asarray(labels))
        self._fitted = replace(self._fitted, targets=targets)

    def predict(self, X: Any) -> Any:
        """Find the likeliest class of each row.

        Parameters
        ----------
        X : array or table of shape (rows, features)
            A Dask array gives a lazy result.

        Returns
        -------
        array of shape (rows,)
            For multilabel y, a matrix of zeros and ones.

        Examples
        --------
        >>> model = cg.MLPClassifier().fit([[0], [1]] * 10, ["cold", "hot"] * 10)
        >>> model.predict([[0.9]]).tolist()
        ['hot']
        """
        if type(X) is not np.ndarray and arrays.is_dask(X):
            return self._lazily(MLPClassifier.predict, X)
        outputs, targets = self._compute("outputs", X), self._fitted.targets
        if targets.is_multilabel:
            return (outputs > 0.5).astype(int)
        return self.classes_.take(outputs[:, 0] > 0.5 if targets.is_binary else outputs.argmax(1))

    def predict_proba(self, X: Any) -> Floats:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array or table of shape (rows, features)

        Returns
        -------
        array of shape (rows, classes)
            In the order of `classes_`.

        Examples
        --------
        >>> model = cg.MLPClassifier().fit([[0], [1]] * 10, ["cold", "hot"] * 10)
        >>> model.predict_proba([[1]]).round().tolist()
        [[0.0, 1.0]]
        """
        if type(X) is not np.ndarray and arrays.is_dask(X):
            return self._lazily(MLPClassifier.predict_proba, X)
        return self._compute("pair" if self._state().targets.is_binary else "outputs", X)

    def predict_log_proba(self, X: Any) -> Floats:
        """Compute the logarithm of `predict_proba`, finite even where that rounds to zero.

        Parameters
        ----------
        X : array or table of shape (rows, features)

        Returns
        -------
        array of shape (rows, classes)

        Examples
        --------
        >>> model = cg.MLPClassifier(()).fit([[0], [1]] * 10, ["cold", "hot"] * 10)
        >>> bool(-np.inf < model.predict_log_proba([[1e6]])[0, 0] < -1000)
        True
        """
        if arrays.is_dask(X):
            return self._lazily(MLPClassifier.predict_log_proba, X)
        return self._in_chunks(self._log_proba, self._values(X))

    def _log_proba(self, values: Any) -> Floats:
        model, inputs = self._fitted.model, self._table.inputs(values)
        n_threads = thread_option(self.n_threads)
        logs, shares = [], []
        for network, share in model.networks():
            scores = network.compute("scores", inputs, n_threads)
            scores = np.hstack([-scores, scores]) if self._fitted.targets.is_binary else scores
            is_softmax = network.architecture.output == "softmax"
            logs.append(log_softmax(scores, axis=1) if is_softmax else log_expit(scores))
            shares.append(share[:1, None])
        return logs[0] if len(logs) == 1 else logsumexp(logs, axis=0, b=shares)

    def jacobian(self, X: Any) -> Floats:
        """Compute the derivatives of `predict_proba` by the columns, in their own units.

        Parameters
        ----------
        X : array or table of shape (rows, features)

        Returns
        -------
        array of shape (rows, classes, features)
            Per second for dates and durations, and zero for text columns and missing cells.

        Examples
        --------
        >>> model = cg.MLPClassifier().fit([[0], [1]] * 10, ["cold", "hot"] * 10)
        >>> np.sign(model.jacobian([[0.5]])).tolist()
        [[[-1.0], [1.0]]]
        """
        if arrays.is_dask(X):
            return self._lazily(MLPClassifier.jacobian, X)
        return self._compute("jacobian", X)

    def hessian(self, X: Any) -> Floats:
        """Compute the probabilities' second derivatives by the columns, in the data's units.

        ReLU units and ramps are straight between their kinks, and add no curvature of their own.
        To learn a function's curvature, fit with a smooth `activation` such as "silu".

        Parameters
        ----------
        X : array or table of shape (rows, features)

        Returns
        -------
        array of shape (rows, classes, features, features)
            Zero for text columns and missing cells.

        Examples
        --------
        >>> model = cg.MLPClassifier(()).fit([[0, 1], [1, 0]] * 10, ["cold", "hot"] * 10)
        >>> model.hessian([[0.9, 0.1]]).shape
        (1, 2, 2, 2)
        """
        if arrays.is_dask(X):
            return self._lazily(MLPClassifier.hessian, X)
        return self._compute("hessian", X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _distinct(y: Any) -> Any:
    try:
        labels = arrays.distinct(y)
    except TypeError:
        raise ValueError("Unknown label type: y mixes labels of different types.") from None
    if labels.dtype == object and not isinstance(labels[0], str):
        labels = np.array(labels.tolist())
    # Twice over, so that distinct labels do not look like one class for each row.
    check_classification_targets(np.tile(labels, 3))
    return labels


def _new_targets(y: Any, labels: Any) -> Targets:
    if y.ndim == 2:
        return Targets(y.shape[1], classes=np.arange(y.shape[1]), is_multilabel=True)
    if len(labels) < 2:
        raise ValueError(f"y has only one class, {labels[0]!r}; a classifier needs two.")
    return Targets(1 if len(labels) == 2 else len(labels), classes=labels)


def _class_numbers(classes: Any, y: Any) -> Any:
    return np.searchsorted(classes, y).clip(max=len(classes) - 1).astype(np.int32)

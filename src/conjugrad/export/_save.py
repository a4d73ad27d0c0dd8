"""Writes a model's file. docs/saving.md defines the format."""

import os
from dataclasses import asdict
from numbers import Integral
from typing import Any

import numpy as np

from .._network import Network
from ._archive import replacing, write
from ._load import read
from ._values import encode


def save(fitted: Any, path: str | os.PathLike[str]) -> None:
    model = fitted._model
    metadata = asdict(model.architecture)
    arrays = {
        "weights": model.members,
        "x_offset": model.scaling.offset,
        "x_scale": model.scaling.scale,
        "x_knee": model.scaling.knee,
        "y_offset": model.y_offset,
        "y_scale": model.y_scale,
    }
    if isinstance(fitted, Network):
        metadata.update(kind="Network", init=fitted.init)
    else:
        _add_estimator(fitted, metadata, arrays)
    with replacing(path) as file:
        write(file, metadata, arrays)
        # A file that would not load must not take the place of one that does.
        try:
            read(file)
        except ValueError as error:
            raise ValueError(f"Cannot save this model: {error}.") from None


def _add_estimator(fitted: Any, metadata: dict[str, Any], arrays: dict[str, Any]) -> None:
    from ..estimators import MLPClassifier, MLPRegressor

    # A subclass is saved as the estimator that it extends, as loading imports no one's code.
    kind = MLPClassifier if isinstance(fitted, MLPClassifier) else MLPRegressor
    names = getattr(fitted, "feature_names_in_", None)
    metadata.update(
        kind=kind.__name__,
        options={name: _option(name, getattr(fitted, name)) for name in kind().get_params()},
        columns=[asdict(column) for column in fitted._table.columns],
        feature_names=None if names is None else names.tolist(),
        alpha=fitted.alpha_,
        loss=fitted.loss_,
        n_iter=int(fitted.n_iter_),
        n_evals=int(fitted.n_evals_),
        method=fitted.method_,
        status=fitted.status_.name,
        message=fitted.message_,
    )
    arrays["loss_curve"] = np.array(fitted.loss_curve_, float)
    if fitted.validation_loss_curve_ is not None:
        arrays["validation_loss_curve"] = np.array(fitted.validation_loss_curve_, float)
    if kind is MLPRegressor:
        metadata["is_vector"] = fitted._is_vector
        arrays.update(noise=fitted._uncertainty.noise, leverage_root=fitted._uncertainty.root)
        return
    classes = fitted.classes_
    metadata["is_multilabel"] = fitted._is_multilabel
    if classes.dtype.hasobject:
        # NumPy would pickle these.
        metadata["classes"] = classes.tolist()
    else:
        arrays["classes"] = classes


def _option(name: str, value: Any) -> Any:
    if name == "callback" or (name == "random_state" and not isinstance(value, Integral)):
        return None
    try:
        return encode(value)
    except ValueError as error:
        raise ValueError(
            f"Cannot save the option {name}: {error}. Give it a plain value with set_params."
        ) from None

"""Reads a model's file. The compiled core checks nothing, so everything is checked here."""

import os
import sys
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._model import MAX_LAYERS, Architecture, Model, Scaling
from .._network import INITS, Network
from .._status import Status
from .._table import Column, Table
from .._uncertainty import Uncertainty
from ._archive import Archive, Fields, require
from ._values import decode


def load(path: str | os.PathLike[str]) -> Any:
    name = os.fsdecode(path)
    with open(name, "rb") as file:
        try:
            return read(file)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"Cannot load {name!r}: {str(error).rstrip('.')}.") from None


def read(file: IO[bytes]) -> Any:
    archive = Archive(file)
    readers = {"Network": _network, "MLPRegressor": _regressor, "MLPClassifier": _classifier}
    kind = archive.metadata.get("kind", str)
    require(kind in readers, f"{kind!r:.80} is not a kind of model")
    fitted = readers[kind](archive, _model(archive))
    archive.require_all_read()
    return fitted


def _model(archive: Archive) -> Model:
    metadata = archive.metadata
    sizes = metadata.items("layer_sizes", int)
    require(
        2 <= len(sizes) <= MAX_LAYERS and all(0 < size < 2**31 for size in sizes),
        f"no network has the layer sizes {sizes!r:.80}",
    )
    described = tuple(sizes), metadata.get("activation", str), metadata.get("output", str)
    # Once the file has shown that it holds so many weights, the sizes are not absurd.
    members = archive.floats("weights", None, Architecture(*described).n_weights)
    require(len(members), "'weights' holds no network")
    architecture = Architecture.checked(*described)
    offset, scale = archive.floats("x_offset", sizes[0]), archive.floats("x_scale", sizes[0])
    knee = archive.floats("x_knee", sizes[0], finite=False)
    y_offset, y_scale = archive.floats("y_offset", sizes[-1]), archive.floats("y_scale", sizes[-1])
    # The core multiplies by the reciprocal.
    require((scale > 1 / sys.float_info.max).all(), "'x_scale' must be positive")
    require((knee >= 0).all(), "'x_knee' must not be negative or NaN")
    require((y_scale > 0).all(), "'y_scale' must be positive")
    return Model(architecture, members, Scaling(offset, scale, knee), y_offset, y_scale)


def _has_raw_outputs(model: Model) -> bool:
    return not model.y_offset.any() and bool((model.y_scale == 1).all())


def _network(archive: Archive, model: Model) -> Network:
    scaling = model.scaling
    is_raw = (scaling.offset == 0) & (scaling.scale == 1) & np.isinf(scaling.knee)
    require(is_raw.all() and _has_raw_outputs(model), "a Network cannot have scaling")
    require(len(model.members) == 1, "a Network has one row of 'weights'")
    net = Network.__new__(Network)
    net._model, net.init = model, archive.metadata.get("init", str)
    require(net.init in INITS, f"{net.init!r:.80} is not an init")
    return net


def _table(metadata: Fields, n_inputs: int) -> Table:
    columns = []
    for index, values in enumerate(metadata.items("columns", dict)):
        fields = Fields(values, f"column {index}")
        categories = fields.items("categories", str, None, or_none=True)
        fill, is_flagged = fields.number("fill"), fields.get("is_flagged", bool)
        if categories is not None:
            categories = tuple(categories)
            require(
                0 < len(set(categories)) == len(categories) and not is_flagged,
                f"column {index} must have distinct categories, and no flag",
            )
        columns.append(Column(fields.get("name", str), categories, fill, is_flagged))
    table = Table(tuple(columns))
    require(
        table.n_inputs == n_inputs,
        f"its columns give {table.n_inputs} inputs, but the network has {n_inputs}",
    )
    return table


def _estimator(archive: Archive, model: Model) -> Any:
    """The options are checked when they are used, as they are after `set_params`."""
    from .. import estimators

    metadata, sizes = archive.metadata, model.architecture.layer_sizes
    fitted = getattr(estimators, metadata.get("kind", str))()
    options = metadata.get("options", dict)
    unknown = sorted(options.keys() - fitted.get_params().keys())
    require(not unknown, f"this release does not know the options {unknown!r:.200}")
    fitted.set_params(**{name: decode(value) for name, value in options.items()})

    fitted._model, fitted._table = model, _table(metadata, sizes[0])
    fitted.n_features_in_, fitted.n_outputs_ = len(fitted._table.columns), sizes[-1]
    if (names := metadata.items("feature_names", str, or_none=True)) is not None:
        require(len(names) == fitted.n_features_in_, "'feature_names' must name each column")
        fitted.feature_names_in_ = np.array(names, object)

    fitted.alpha_, fitted.loss_ = metadata.number("alpha"), metadata.number("loss")
    require(fitted.alpha_ >= 0, "'alpha' must not be negative")
    fitted.loss_curve_ = archive.floats("loss_curve", None).tolist()
    fitted.validation_loss_curve_ = None
    if archive.has("validation_loss_curve"):
        # An outlier among the validation rows can overflow their loss in a sound fit.
        curve = archive.floats("validation_loss_curve", None, finite=False)
        fitted.validation_loss_curve_ = curve.tolist()
    fitted.n_iter_, fitted.n_evals_ = metadata.get("n_iter", int), metadata.get("n_evals", int)
    require(
        min(fitted.n_iter_, fitted.n_evals_) >= 0, "'n_iter' and 'n_evals' must not be negative"
    )
    status = metadata.get("status", str)
    require(status in Status.__members__, f"{status!r:.80} is not a status")
    fitted.status_, fitted.message_ = Status[status], metadata.get("message", str)
    fitted.method_ = metadata.get("method", str)
    return fitted


def _regressor(archive: Archive, model: Model) -> Any:
    *_, n_features, n_outputs = model.architecture.layer_sizes
    output, is_vector = model.architecture.output, archive.metadata.get("is_vector", bool)
    require(output in ("identity", "exp"), f"a regressor cannot have the output {output!r}")
    require(n_outputs == 1 or not is_vector, f"'is_vector' cannot hold for {n_outputs} outputs")
    noise = archive.floats("noise", n_outputs)
    root = archive.floats("leverage_root", None, n_features + 1)
    require((noise >= 0).all(), "'noise' must not be negative")
    require(len(root), "'leverage_root' is empty")
    fitted = _estimator(archive, model)
    fitted._is_vector, fitted._uncertainty = is_vector, Uncertainty(noise, root)
    return fitted


def _classes(archive: Archive) -> NDArray[Any]:
    if archive.has("classes"):
        classes = archive.array("classes", "biufUSMm", (None,))
        is_valid = classes.dtype.kind != "U" or (classes.view(np.uint32) <= sys.maxunicode).all()
        require(is_valid, "'classes' is not valid text")
    else:
        classes = np.array(archive.metadata.items("classes", str), object)
    is_sorted = len(classes) >= 2 and (classes[:-1] < classes[1:]).all()
    require(is_sorted, "'classes' must hold two or more distinct labels, in order")
    return classes


def _classifier(archive: Archive, model: Model) -> Any:
    classes, is_multilabel = _classes(archive), archive.metadata.get("is_multilabel", bool)
    n = len(classes)
    if is_multilabel:
        require(classes.tolist() == list(range(n)), "multilabel 'classes' must count from 0")
    needed = (n, "logistic") if is_multilabel else (1, "logistic") if n == 2 else (n, "softmax")
    found = model.architecture.layer_sizes[-1], model.architecture.output
    require(found == needed, f"{n} classes need the output layer {needed}, not {found}")
    require(_has_raw_outputs(model), "a classifier cannot scale its outputs")
    fitted = _estimator(archive, model)
    fitted.classes_, fitted._is_multilabel = classes, is_multilabel
    return fitted

"""From the saved form to a fitted state. The core checks nothing, so everything is checked here."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model import calendar, columns
from ..model.architecture import ACTIVATIONS, MAX_LAYERS, OUTPUTS, Architecture
from ..model.ensemble import Ensemble
from ..model.fitted import Fitted, Report, Targets
from ..model.scaling import Scaling
from ..model.table import NAMINGS, Table
from ..model.uncertainty import Uncertainty
from ..optimize.status import Status
from .contents import FORMAT, VERSION, Contents, Fields, require
from .migrations import MIGRATIONS
from .values import decode


class Saved(NamedTuple):
    kind: str
    options: dict[str, Any]
    fitted: Fitted


def read(contents: Contents) -> Saved:
    require(contents.metadata.values.get("format") == FORMAT, "it is not a saved conjugrad model")
    version = contents.metadata.get("version", int)
    require(
        version <= VERSION,
        f"its format, version {version}, is newer than this release's, {VERSION}. "
        "Upgrade conjugrad",
    )
    require(version >= 1, f"there is no format version {version}")
    for older in range(version, VERSION):
        contents = MIGRATIONS[older](contents)
    readers = {"Network": _network, "MLPRegressor": _regressor, "MLPClassifier": _classifier}
    kind = contents.metadata.get("kind", str)
    require(kind in readers, f"{kind!r:.80} is not a kind of model")
    fitted = readers[kind](contents, _ensemble(contents))
    require(not contents.arrays, f"it has unexpected entries, {list(contents.arrays)!r:.200}")
    options = contents.metadata.get("options", dict)
    return Saved(kind, {name: decode(value) for name, value in options.items()}, fitted)


def _architecture(fields: Fields) -> Architecture:
    sizes, activations = fields.items("layer_sizes", int), fields.items("activations", str)
    require(
        2 <= len(sizes) <= MAX_LAYERS and all(0 < size < 2**31 for size in sizes),
        f"no network has the layer sizes {sizes!r:.80}",
    )
    require(len(activations) == len(sizes) - 1, "'activations' must name one for each layer")
    require(set(activations[:-1]) <= set(ACTIVATIONS), f"each activation must be in {ACTIVATIONS}")
    require(activations[-1] in OUTPUTS, f"the output function must be in {OUTPUTS}")
    require(activations[-1] != "softmax" or sizes[-1] > 1, "softmax needs at least 2 outputs")
    return Architecture.of(sizes, activations)


def _ensemble(contents: Contents) -> Ensemble:
    architecture = _architecture(contents.metadata)
    n_inputs, *_, n_outputs = architecture.layer_sizes
    members = contents.floats("weights", None, architecture.n_weights)
    require(len(members), "'weights' holds no network")
    offset, scale = contents.floats("x_offset", n_inputs), contents.floats("x_scale", n_inputs)
    knee = contents.floats("x_knee", n_inputs, finite=False)
    y_offset, y_scale = (contents.floats(name, n_outputs) for name in ("y_offset", "y_scale"))
    # The core multiplies by the reciprocal.
    require((scale > 1 / sys.float_info.max).all(), "'x_scale' must be positive")
    require((knee >= 0).all(), "'x_knee' must not be negative or NaN")
    require((y_scale > 0).all(), "'y_scale' must be positive")
    return Ensemble(architecture, members, Scaling(offset, scale, knee), y_offset, y_scale)


def _has_raw_outputs(model: Ensemble) -> bool:
    return not model.y_offset.any() and bool((model.y_scale == 1).all())


def _network(contents: Contents, model: Ensemble) -> Fitted:
    is_raw = model.scaling.compiled is None and _has_raw_outputs(model)
    require(is_raw, "a Network cannot have scaling")
    require(len(model.members) == 1, "a Network has one row of 'weights'")
    require(len(set(model.architecture.activations[:-1])) <= 1, "a Network has one activation")
    return Fitted(model, Targets(len(model.y_scale)))


def _column(fields: Fields) -> columns.Column:
    kind = fields.get("kind", str)
    common = fields.get("name", str), fields.number("fill"), fields.get("is_flagged", bool)
    if kind == "category":
        categories = tuple(fields.items("categories", str, None))
        require(
            0 < len(set(categories)) == len(categories) and not common[2],
            f"{fields.name} must have distinct categories, and no flag",
        )
        return columns.CategoryColumn(*common, categories, fields.get("had_numbers", bool))
    if kind == "date":
        zone, cycles = fields.get("zone", str, None), tuple(fields.items("cycles", str))
        if zone not in (None, columns.AS_WRITTEN):
            columns.time_zone(zone)
        require(set(cycles) <= set(calendar.PERIODS), f"{fields.name} has an unknown cycle")
        return columns.DateColumn(*common, zone, cycles, fields.number("offset_fill"))
    require(kind in ("number", "duration"), f"{kind!r:.80} is not a kind of column")
    return (columns.NumberColumn if kind == "number" else columns.DurationColumn)(*common)


def _table(metadata: Fields, model: Ensemble) -> Table:
    table = Table(tuple(map(_column, metadata.objects("columns"))), metadata.get("naming", str))
    require(table.naming in NAMINGS, f"'naming' must be one of {NAMINGS}")
    n_inputs = model.architecture.layer_sizes[0]
    require(
        table.n_inputs == n_inputs,
        f"its columns give {table.n_inputs} inputs, but the network has {n_inputs}",
    )
    return table


def _report(contents: Contents) -> Report:
    metadata, validation_curve = contents.metadata, None
    if "validation_loss_curve" in contents.arrays:
        # An outlier among the validation rows can overflow their loss in a sound fit.
        validation_curve = contents.floats("validation_loss_curve", None, finite=False).tolist()
    status = metadata.get("status", str)
    require(status in Status.__members__, f"{status!r:.80} is not a status")
    report = Report(
        metadata.number("alpha"),
        metadata.number("loss"),
        metadata.get("n_iter", int),
        metadata.get("n_evals", int),
        metadata.get("method", str),
        Status[status],
        metadata.get("message", str),
        contents.floats("loss_curve", None).tolist(),
        validation_curve,
    )
    counts = report.alpha, report.n_iter, report.n_evals
    require(min(counts) >= 0, "'alpha', 'n_iter' and 'n_evals' must not be negative")
    return report


def _regressor(contents: Contents, model: Ensemble) -> Fitted:
    *_, n_features, n_outputs = model.architecture.layer_sizes
    output, is_vector = model.architecture.output, contents.metadata.get("is_vector", bool)
    require(output in ("identity", "exp"), f"a regressor cannot have the output {output!r}")
    require(n_outputs == 1 or not is_vector, f"'is_vector' cannot hold for {n_outputs} outputs")
    noise = contents.floats("noise", n_outputs)
    root = contents.floats("leverage_root", None, n_features + 1)
    require((noise >= 0).all(), "'noise' must not be negative")
    require(len(root), "'leverage_root' is empty")
    table, report = _table(contents.metadata, model), _report(contents)
    return Fitted(model, Targets(n_outputs, is_vector), table, report, Uncertainty(noise, root))


def _classes(contents: Contents) -> NDArray[Any]:
    if "classes" in contents.arrays:
        classes = contents.array("classes", "biufUSMm", None)
        is_valid = classes.dtype.kind != "U" or (classes.view(np.uint32) <= sys.maxunicode).all()
        require(is_valid, "'classes' is not valid text")
    else:
        classes = np.array(contents.metadata.items("classes", str), object)
    is_sorted = len(classes) >= 2 and (classes[:-1] < classes[1:]).all()
    require(is_sorted, "'classes' must hold two or more distinct labels, in order")
    return classes


def _classifier(contents: Contents, model: Ensemble) -> Fitted:
    classes, is_multilabel = _classes(contents), contents.metadata.get("is_multilabel", bool)
    n = len(classes)
    if is_multilabel:
        require(classes.tolist() == list(range(n)), "multilabel 'classes' must count from 0")
    needed = (n, "logistic") if is_multilabel else (1, "logistic") if n == 2 else (n, "softmax")
    found = model.architecture.layer_sizes[-1], model.architecture.output
    require(found == needed, f"{n} classes need the output layer {needed}, not {found}")
    require(_has_raw_outputs(model), "a classifier cannot scale its outputs")
    targets = Targets(found[0], classes=classes, is_multilabel=is_multilabel)
    return Fitted(model, targets, _table(contents.metadata, model), _report(contents))

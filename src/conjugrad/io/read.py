"""From the saved form to a fitted state. The core checks nothing, so everything is checked here."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._util.checks import Floats
from ..model import calendar, columns
from ..model.ensemble import Ensemble, Mixture
from ..model.fitted import Fitted, Report, Targets
from ..model.table import NAMINGS, Table
from ..optimize.status import Status
from .contents import FORMAT, VERSION, Contents, Fields, require
from .migrations import MIGRATIONS
from .read_networks import read_mixture, read_uncertainty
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
    fitted = readers[kind](contents, read_mixture(contents))
    require(not contents.arrays, f"it has unexpected entries, {list(contents.arrays)!r:.200}")
    options = contents.metadata.get("options", dict)
    return Saved(kind, {name: decode(value) for name, value in options.items()}, fitted)


def _has_raw_outputs(ensemble: Ensemble) -> bool:
    return not ensemble.y_offset.any() and bool((ensemble.y_scale == 1).all())


def _network(contents: Contents, model: Mixture) -> Fitted:
    net = model.leader
    require(net.scaling.compiled is None and _has_raw_outputs(net), "a Network cannot have scaling")
    require(len(model.ensembles) == len(net.members) == 1, "a Network has one row of 'weights'")
    require(not net.architecture.embedded, "a Network cannot have lookups")
    require(len(set(net.architecture.activations[:-1])) <= 1, "a Network has one activation")
    return Fitted(model, Targets(len(net.y_scale)))


def _column(fields: Fields) -> columns.Column:
    kind = fields.get("kind", str)
    common = fields.get("name", str), fields.number("fill"), fields.get("is_flagged", bool)
    if kind == "category":
        categories = tuple(fields.items("categories", str, None))
        require(
            0 < len(set(categories)) == len(categories) and not common[2],
            f"{fields.name} must have distinct categories, and no flag",
        )
        shares = tuple(fields.items("shares", float))
        is_sound = len(shares) in (0, len(categories)) and all(0 <= s <= 1 for s in shares)
        require(is_sound, f"{fields.name} must have a share from 0 to 1 for each category, or none")
        had_numbers, *forms = (
            fields.get(k, bool) for k in ("had_numbers", "is_embedded", "is_code")
        )
        column = columns.CategoryColumn(*common, categories, had_numbers, shares, *forms)
        require(column.width or not shares, f"{fields.name} cannot be embedded and have shares")
        require(not column.is_code or column.codes, f"{fields.name} must have numbers for codes")
        return column
    if kind == "date":
        zone, cycles = fields.get("zone", str, None), tuple(fields.items("cycles", str))
        if zone not in (None, columns.AS_WRITTEN):
            columns.time_zone(zone)
        require(set(cycles) <= set(calendar.PERIODS), f"{fields.name} has an unknown cycle")
        return columns.DateColumn(*common, zone, cycles, fields.number("offset_fill"))
    require(kind in ("number", "duration"), f"{kind!r:.80} is not a kind of column")
    return (columns.NumberColumn if kind == "number" else columns.DurationColumn)(*common)


def _table(metadata: Fields, model: Mixture) -> Table:
    table = Table(tuple(map(_column, metadata.objects("columns"))), metadata.get("naming", str))
    require(table.naming in NAMINGS, f"'naming' must be one of {NAMINGS}")
    n_inputs = model.leader.architecture.layer_sizes[0]
    require(
        table.n_inputs == n_inputs,
        f"its columns give {table.n_inputs} inputs, but the network has {n_inputs}",
    )
    for ensemble in model.ensembles:
        lookups = first.lookups if (first := ensemble.architecture.embedded) else ()
        found = tuple(lookup for lookup in lookups if lookup.kind == "categories")
        require(found == table.lookups, "its lookups must match its embedded columns")
        one, places = ensemble.scaling, slice(table.n_dense, None)
        is_kept = np.isinf(one.width) & (one.offset == 0) & (one.scale == 1) & (one.knee >= 2**31)
        require(is_kept[places].all(), "an embedded column cannot be scaled")
    return table


def _importances(contents: Contents, table: Table) -> Floats | None:
    is_kept = "importances" in contents.arrays
    return contents.floats("importances", len(table.columns)) if is_kept else None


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


def _regressor(contents: Contents, model: Mixture) -> Fitted:
    n_outputs, is_vector = len(model.leader.y_scale), contents.metadata.get("is_vector", bool)
    for output in {one.architecture.output for one in model.ensembles}:
        require(output in ("identity", "exp"), f"a regressor cannot have the output {output!r}")
    require(n_outputs == 1 or not is_vector, f"'is_vector' cannot hold for {n_outputs} outputs")
    table, report = _table(contents.metadata, model), _report(contents)
    uncertainty = read_uncertainty(contents, model, table)
    targets = Targets(n_outputs, is_vector)
    return Fitted(model, targets, table, report, uncertainty, _importances(contents, table))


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


def _classifier(contents: Contents, model: Mixture) -> Fitted:
    classes, is_multilabel = _classes(contents), contents.metadata.get("is_multilabel", bool)
    n = len(classes)
    if is_multilabel:
        require(classes.tolist() == list(range(n)), "multilabel 'classes' must count from 0")
    needed = (n, "logistic") if is_multilabel else (1, "logistic") if n == 2 else (n, "softmax")
    for one in model.ensembles:
        found = one.architecture.layer_sizes[-1], one.architecture.output
        require(found == needed, f"{n} classes need the output layer {needed}, not {found}")
        require(_has_raw_outputs(one), "a classifier cannot scale its outputs")
    require(not np.ptp(model.shares, axis=1).any(), "a classifier's outputs must have equal shares")
    targets = Targets(needed[0], classes=classes, is_multilabel=is_multilabel)
    table = _table(contents.metadata, model)
    return Fitted(model, targets, table, _report(contents), None, _importances(contents, table))

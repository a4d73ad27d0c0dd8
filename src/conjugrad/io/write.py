"""From a fitted state to its saved form. docs/saving.md defines the format."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ..model.columns import Column
from ..model.fitted import Fitted, Report, Targets
from .contents import FORMAT, VERSION, Contents
from .values import encode


def write(kind: str, options: dict[str, Any], fitted: Fitted) -> Contents:
    model = fitted.model
    metadata = {
        "format": FORMAT,
        "version": VERSION,
        "kind": kind,
        "options": {name: _option(name, value) for name, value in options.items()},
        "layer_sizes": list(model.architecture.layer_sizes),
        "activations": list(model.architecture.activations),
    }
    arrays = {
        "weights": model.members,
        "x_offset": model.scaling.offset,
        "x_scale": model.scaling.scale,
        "x_knee": model.scaling.knee,
        "y_offset": model.y_offset,
        "y_scale": model.y_scale,
    }
    if fitted.table and fitted.report:
        metadata.update(columns=[*map(_column, fitted.table.columns)], naming=fitted.table.naming)
        _add_targets(fitted.targets, metadata, arrays)
        _add_report(fitted.report, metadata, arrays)
    if fitted.uncertainty:
        arrays.update(noise=fitted.uncertainty.noise, leverage_root=fitted.uncertainty.root)
    return Contents(metadata, arrays)


def _option(name: str, value: Any) -> Any:
    try:
        return encode(value)
    except ValueError as error:
        raise ValueError(
            f"Cannot save the option {name}: {error}. Give it a plain value with set_params."
        ) from None


def _column(column: Column) -> dict[str, Any]:
    fields = {key: list(v) if type(v) is tuple else v for key, v in asdict(column).items()}
    return {"kind": column.kind, **fields}


def _add_targets(targets: Targets, metadata: dict[str, Any], arrays: dict[str, Any]) -> None:
    if targets.classes is None:
        metadata["is_vector"] = targets.is_vector
        return
    metadata["is_multilabel"] = targets.is_multilabel
    if targets.classes.dtype.hasobject:
        # NumPy would pickle these.
        metadata["classes"] = [str(c) if isinstance(c, str) else c for c in targets.classes]
    else:
        arrays["classes"] = targets.classes


def _add_report(report: Report, metadata: dict[str, Any], arrays: dict[str, Any]) -> None:
    for name, value in vars(report).items():
        if isinstance(value, list):
            arrays[name] = np.array(value, float)
        elif value is not None:
            metadata[name] = report.status.name if name == "status" else encode(value)

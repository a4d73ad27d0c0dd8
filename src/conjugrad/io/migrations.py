"""Brings what earlier releases wrote up to today's format.

Version 0.1.0 wrote format 1 to files, but pickled its own objects under the names of private
modules. Those names are answered here with empty stand-ins, which are then read as format 1.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ..model.ensemble import Ensemble
from ..model.stages import Parameters
from .contents import FORMAT, Contents, Fields, require
from .read_networks import read_ensemble
from .write import write_ensemble


def _from_format_1(contents: Contents) -> Contents:
    old = contents.metadata
    activation, depth = old.get("activation", str), len(old.items("layer_sizes", int)) - 1
    activations = [activation] * (depth - 1) + [old.get("output", str)]
    added = {"activations": activations, "others": [], "lookups": []}
    new = Contents(old.values | added, contents.arrays)
    metadata, arrays, kind = new.metadata.values, new.arrays, old.get("kind", str)
    # Arrays of the wrong shape are refused later, and these follow them so as to stay as small.
    n_inputs, n_outputs = (np.size(arrays.get(name, 0)) for name in ("x_offset", "y_scale"))
    arrays.update(x_centre=np.zeros(n_inputs), x_width=np.full(n_inputs, np.inf))
    arrays["shares"] = np.ones((1, n_outputs))
    if kind == "Network":
        metadata["options"] = {"activation": activation, "init": old.get("init", str)}
    elif "columns" in old.values:
        metadata.update(_table_of_format_1(old))
    if kind == "MLPRegressor":
        _add_uncertainty_of_format_1(new)
    return new


def _add_uncertainty_of_format_1(new: Contents) -> None:
    """Its leverage came from the first network, with `leverage_root` as the last layer."""
    model = read_ensemble(Contents({}, new.arrays), new.metadata)
    root = new.floats("leverage_root", None, model.architecture.layer_sizes[-2] + 1)
    require(len(root), "'leverage_root' is empty")
    head = Parameters(root[:, :-1], root[:, -1])
    probe = model.architecture.with_head(model.members[0], head, "identity")
    described = write_ensemble(Ensemble.unscaled(*probe, model.scaling), "probe.", new.arrays)
    new.metadata.values.update(probe=described, multiplier=None, posteriors=[])
    power = np.full(len(model.y_scale), float(model.architecture.output == "exp"))
    new.arrays.update(noise_scale=model.y_scale, power=power)


def _table_of_format_1(old: Fields) -> dict[str, Any]:
    fields, names = old.objects("columns"), old.items("feature_names", str, or_none=True)
    own, unnamed = [f.get("name", str) for f in fields], [f"x{i}" for i in range(len(fields))]
    require(not names or len(names) == len(fields), "'feature_names' must name each column")
    # Given an Arrow table, 0.1.0 took a printout of each column's values for its name.
    if any(name.startswith("[\n") for name in own):
        own = unnamed
    columns = []
    for field, name in zip(fields, names or own, strict=True):
        kind = "number" if field.get("categories", list, None) is None else "category"
        # Whether a category too rare to be listed was a number is not on record.
        added = {"had_numbers": True, "shares": [], "is_embedded": False, "is_code": False}
        columns.append(field.values | {"kind": kind, "name": name} | added)
    return {
        "columns": columns,
        "naming": "text" if names else "none" if own == unnamed else "other",
    }


# From each version to the next.
MIGRATIONS: dict[int, Callable[[Contents], Contents]] = {1: _from_format_1}


def split_pickle(kind: str, state: dict[str, Any]) -> tuple[dict[str, Any], Contents | None]:
    """A pickle's ordinary attributes, and its model's saved form if it was fitted."""
    if "_saved" in state:
        return {key: state[key] for key in state if key != "_saved"}, Contents(*state["_saved"])
    if "_model" not in state:
        return state, None
    contents = _format_1_of_pickle(kind, state)
    fitted = ("_model", "_table", "_uncertainty", "_is_vector", "_is_multilabel", "classes_")
    rest = {key: state[key] for key in state if key not in fitted}
    if kind == "Network":
        rest["_activation"] = contents.metadata.get("activation", str)
    return rest, contents


def _format_1_of_pickle(kind: str, state: dict[str, Any]) -> Contents:
    (sizes, activation, output), weights, scaling, y_offset, y_scale = state["_model"]
    metadata = {"format": FORMAT, "version": 1, "kind": kind, "options": {}}
    metadata |= {"layer_sizes": list(sizes), "activation": activation, "output": output}
    arrays = dict(zip(("x_offset", "x_scale", "x_knee"), scaling, strict=True))
    arrays |= {"weights": weights, "y_offset": y_offset, "y_scale": y_scale}
    if kind == "Network":
        return Contents(metadata | {"init": state["init"]}, arrays)
    (columns,) = state["_table"]
    metadata["columns"] = [
        vars(c) | {"categories": c.categories and [*c.categories]} for c in columns
    ]
    names = state.get("feature_names_in_")
    metadata["feature_names"] = None if names is None else list(map(str, names))
    metadata |= {name: float(state[f"{name}_"]) for name in ("alpha", "loss")}
    metadata |= {name: state[f"{name}_"] for name in ("n_iter", "n_evals", "method", "message")}
    metadata["status"] = state["status_"].name
    for name in ("loss_curve", "validation_loss_curve"):
        if state[f"{name}_"] is not None:
            arrays[name] = np.array(state[f"{name}_"], float)
    if kind == "MLPRegressor":
        metadata["is_vector"] = state["_is_vector"]
        arrays |= {
            "noise": state["_uncertainty"].noise,
            "leverage_root": state["_uncertainty"].root,
        }
    else:
        metadata["is_multilabel"], classes = state["_is_multilabel"], state["classes_"]
        if classes.dtype.hasobject:
            metadata["classes"] = list(map(str, classes))
        else:
            arrays["classes"] = classes
    return Contents(metadata, arrays)


def _arguments(*arguments: Any) -> tuple[Any, ...]:
    return arguments


# None stands for the public class of the same name.
_FIRST_MODULES: dict[str, dict[str, Any]] = {
    "_model": {"Model": _arguments, "Architecture": _arguments, "Scaling": _arguments},
    "_table": {"Table": _arguments, "Column": SimpleNamespace},
    "_uncertainty": {"Uncertainty": SimpleNamespace},
    "_network": {"Network": None},
    "_status": {"Status": None},
    "estimators._regressor": {"MLPRegressor": None},
    "estimators._classifier": {"MLPClassifier": None},
}


class _FirstModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        package, _, module = self.__name__.partition(".")
        if name not in _FIRST_MODULES[module]:
            raise AttributeError(name)
        return _FIRST_MODULES[module][name] or getattr(import_module(package), name)


def answer_to_first_names(package: str) -> None:
    """Pickle imports the package before any of its modules, and then finds these in place."""
    for module in _FIRST_MODULES:
        sys.modules[f"{package}.{module}"] = _FirstModule(f"{package}.{module}")

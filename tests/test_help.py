"""`help()` is complete for every public name, and its examples are true."""

import doctest
import inspect
import pickle
import pickletools
import re

import matplotlib
import numpy as np
import pytest
from specimens import NAMES, specimen

import conjugrad as cg


def public_objects():
    found = {name: getattr(cg, name) for name in cg.__all__}
    found |= {f"plot.{name}": getattr(cg.plot, name) for name in cg.plot.__all__}
    for owner in (cg.Network, cg.MLPRegressor, cg.MLPClassifier):
        for name, method in inspect.getmembers(owner, inspect.isfunction):
            is_ours = method.__module__.startswith("conjugrad") and name != "set_params"
            if is_ours and not name.startswith("_"):
                found[f"{owner.__name__}.{name}"] = method
    return found


PUBLIC = public_objects()


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_is_complete_and_its_example_runs(name, tmp_path, monkeypatch):
    text = inspect.getdoc(PUBLIC[name])
    sections = dict(re.findall(r"^(\w+)\n-+\n(.*?)(?=^\w+\n-|\Z)", text, re.M | re.S))
    assert {"Returns", "Attributes"} & sections.keys()
    listed = re.findall(r"^\S[^:\n]*", sections.get("Parameters", ""), re.M)
    parameters = set() if name == "Status" else set(inspect.signature(PUBLIC[name]).parameters)
    assert parameters - {"self"} <= set(re.findall(r"\w+", " ".join(listed)))

    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    example = doctest.DocTestParser().get_doctest(text, {"cg": cg, "np": np}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried and not failed


def test_dir_lists_the_public_names():
    assert {"MLPRegressor", "MLPClassifier", "plot", "train"} <= set(dir(cg))


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_names_no_private_module(name):
    texts = (argument for _, argument, _ in pickletools.genops(pickle.dumps(specimen(name).model)))
    assert not [text for text in texts if str(text).startswith("conjugrad.")]

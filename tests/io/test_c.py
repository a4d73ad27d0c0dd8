"""Exported C, built by a real compiler."""

import ctypes
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from specimens import NAMES, SMALL, THIRDS, X, outputs, probe, specimen, y

import conjugrad as cg
from conjugrad.model.architecture import ACTIVATIONS, OUTPUTS

CC = shutil.which("cc")
FLAGS = "-std=c99 -Wall -Wextra -Werror -pedantic -Wshadow -Wconversion -Wmissing-prototypes -O2"
# A sanitizer that is preloaded for the core's sake has no business in the compiler.
ENV = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def build(tmp_path):
    if CC is None:
        pytest.skip("needs a C compiler")

    def build(*sources):
        (tmp_path / "model.c").write_text("".join(sources), "ascii")
        run(
            CC, *FLAGS.split(), "-shared", "-fPIC", "model.c", "-o", "model.so", "-lm", cwd=tmp_path
        )
        return ctypes.CDLL(str(tmp_path / "model.so"))

    return build


def check(function, coded, expected):
    # One value more than the function may write.
    found = np.full((len(coded), expected.shape[1] + 1), np.nan)
    for row, out in zip(np.ascontiguousarray(coded, float), found, strict=True):
        function(row.ctypes, out.ctypes)
    assert np.isnan(found[:, -1]).all()
    assert_allclose(found[:, :-1], expected, rtol=1e-12, atol=1e-12, equal_nan=False)


@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_predict(name, build):
    case = specimen(name)
    check(build(case.model.to_c()).model_predict, case.coded, case.expected)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_function_far_into_its_tails(activation, build):
    """Also shows that several models can share one translation unit."""
    probes = {output: probe(activation, output) for output in OUTPUTS}
    library = build(*(net.to_c(output) for output, (net, _) in probes.items()))
    for output, (net, inputs) in probes.items():
        check(library[f"{output}_predict"], inputs, net.predict(inputs))


def test_a_tiny_probability_is_kept(build):
    found = np.empty(2)
    build(specimen("certain").model.to_c()).model_predict(np.zeros(2).ctypes, found.ctypes)
    assert_allclose(found, [np.exp(-68), 1], rtol=1e-12)


def test_input_that_overflows_when_scaled(build):
    model, inputs = specimen("regressor").model, np.array([[1.7e308, -1.7e308]])
    check(build(model.to_c()).model_predict, inputs, outputs(model, inputs))


def test_literals_round_trip(build):
    values = np.array([0.1, 1 / 3, 5e-324, 1.7976931348623157e308, -1e22, 123456789.12345679])
    net = cg.Network([1, len(values)])
    net.weights = np.c_[np.zeros_like(values), values].ravel()
    found = np.empty_like(values)
    build(net.to_c()).model_predict(np.zeros(1).ctypes, found.ctypes)
    assert_array_equal(found, values)


def test_needs_only_math_and_three_buffers():
    source = specimen("ensemble").model.to_c()
    assert re.findall(r"^\s*#.*", source, re.M) == ["#include <math.h>"]
    assert set(re.findall(r"^static (\w+)", source, re.M)) == {"const", "void"}
    assert "double inputs[3], a[30], b[500];" in cg.Network([3, 500, 30, 400, 1]).to_c()


def test_header_states_the_coding():
    header = specimen("multiclass").model.to_c().split("*/")[0]
    assert re.findall(r"[xy]\[\d.*", header) == [
        'x[0]  1 if "colour" is "blue", else 0',
        'x[1]  1 if "colour" is "red", else 0',
        'x[2]  1 if "colour" is missing, else 0',
        'x[3]  "size"',
        'x[4]  "age"',
        'y[0]  the probability of "low"',
        'y[1]  the probability of "mid"',
        'y[2]  the probability of "top"',
    ]


def test_users_text_is_never_code(build):
    texts = [
        "*/ #error escaped /*",
        "*\\\n/\n#error spliced\r\n.",
        "*??/\n/ trigraph ??/",
        'nul\0 \x1a\x7f \u202e\u2028 é 雪 \U0001f600 {name} %s "\\',
    ]

    def fit(words):
        words = np.array(sorted(words), object)
        table = pd.DataFrame(dict.fromkeys(words, words[np.arange(len(y)) % 4]))
        return cg.MLPClassifier(**SMALL).fit(table, words[THIRDS]).to_c()

    source = fit(texts)
    build(source)
    header, code = source.split("*/", 1)
    assert code == fit("abcd").split("*/", 1)[1]
    assert re.fullmatch(r"[ -~\n]*", source)
    assert "??" not in header
    assert {json.loads(text) for text in re.findall(r'"(?:[^"\\]|\\.)*"', header)} == set(texts)


@pytest.mark.parametrize("name", ["", "2x", "a b", "a-b", "a\n", "é", "f(){};void g", None, b"a"])
def test_name_must_be_an_identifier(name):
    with pytest.raises(ValueError, match="C identifier"):
        specimen("network").model.to_c(name)


def test_any_identifier_is_a_name(build):
    case, names = specimen("binary"), ["int", "x", "exp", "NAN", "_a1"]
    library = build(*map(case.model.to_c, names))
    for name in names:
        check(library[f"{name}_predict"], case.coded, case.expected)


def test_refuses_a_model_without_sound_weights():
    with pytest.raises(NotFittedError):
        cg.MLPRegressor().to_c()
    net = cg.Network([1, 1])
    net.weights[0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        net.to_c()


@pytest.mark.parametrize(("language", "compiler"), [("c", "cc"), ("fortran", "gfortran")])
def test_callers_in_the_docs(language, compiler, tmp_path):
    page = Path(__file__).parents[2] / "docs" / "export.md"
    if not (CC and shutil.which(compiler) and page.exists()):
        pytest.skip(f"needs {compiler} and the docs")
    main = "main.c" if language == "c" else "main.f90"
    (tmp_path / main).write_text(re.search(f"```{language}\n(.*?)```", page.read_text(), re.S)[1])
    model = cg.MLPRegressor(**SMALL).fit(X * [100, 1e6] + [600, 2e6], y)
    (tmp_path / "reactor.c").write_text(model.to_c("reactor"))
    run(CC, "-std=c99", "-O2", "-c", "reactor.c", cwd=tmp_path)
    run(compiler, "-Wall", "-Werror", main, "reactor.o", "-o", "main", "-lm", cwd=tmp_path)
    printed = float(run(tmp_path / "main", cwd=tmp_path))
    assert printed == pytest.approx(model.predict([[620, 2.4e6]])[0], abs=1e-12)


def by_column(case, found):
    """Only a column's first exported value has the derivative that `jacobian` gives."""
    starts = re.findall(r'x\[(\d+)\]  (?:1 if )?("\w+")', case.model.to_c())
    firsts = {name: int(index) for index, name in reversed(starts)}
    return found[..., sorted(firsts.values())] if firsts else found


@pytest.mark.parametrize("name", NAMES)
def test_the_jacobian_agrees(name, build):
    case = specimen(name)
    library, expected = build(case.model.to_c(jacobian=True)), case.model.jacobian(case.X)
    check(library.model_predict, case.coded, case.expected)
    found = np.full((*expected.shape[:2], case.coded.shape[1]), np.nan)
    for row, out in zip(np.ascontiguousarray(case.coded, float), found, strict=True):
        library.model_jacobian(row.ctypes, out.ctypes)
    assert_allclose(by_column(case, found), expected, 1e-9, 1e-12 * np.abs(expected).max())


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_slope_far_into_its_tails(activation, build):
    probes = {output: probe(activation, output) for output in OUTPUTS}
    library = build(*(net.to_c(output, jacobian=True) for output, (net, _) in probes.items()))
    for output, (net, inputs) in probes.items():
        check(library[f"{output}_jacobian"], inputs, net.jacobian(inputs).reshape(-1, 4))

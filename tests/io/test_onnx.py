"""Exported ONNX, run by ONNX Runtime with its optimisations on."""

import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from specimens import NAMES, SMALL, X, outputs, probe, specimen, y

import conjugrad as cg
from conjugrad.model.architecture import ACTIVATIONS, OUTPUTS

TOLERANCES = {np.float64: 1e-12, np.float32: 2e-5}
each_precision = pytest.mark.parametrize("dtype", TOLERANCES)


def run(model, coded, dtype=np.float64):
    exported = model.to_onnx(dtype)
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        exported.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    (found,) = session.run(["Y"], {"X": coded.astype(dtype)})
    assert found.dtype == dtype
    return found


def check(model, coded, expected, dtype=np.float64):
    found, tolerance = run(model, coded, dtype), TOLERANCES[dtype]
    assert found.shape == expected.shape
    assert_allclose(found, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


@each_precision
@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_predict(name, dtype):
    case = specimen(name)
    # Rounding the inputs is the caller's loss; a large offset must add nothing to it.
    inputs = case.X.astype(dtype) if case.X is case.coded else case.X
    check(case.model, case.coded, outputs(case.model, inputs), dtype)


@each_precision
@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_function_far_into_its_tails(activation, output, dtype):
    net, inputs = probe(activation, output)
    check(net, inputs, net.predict(inputs), dtype)


def test_a_tiny_probability_is_kept():
    case = specimen("certain")
    assert_allclose(run(case.model, case.coded)[:, 0], np.exp(-68), rtol=1e-12)


def test_the_coding_of_times_is_stated():
    text = specimen("times").model.to_onnx().doc_string
    assert 'x[1]  "b", in seconds since 1970-01-01 00:00 UTC' in text
    assert 'x[2]  the seconds by which "America/New_York" is then ahead of UTC' in text
    assert 'x[3]  "c", in seconds' in text


def test_input_that_overflows_when_scaled():
    model, inputs = specimen("regressor").model, np.array([[1.7e308, -1.7e308]])
    check(model, inputs, outputs(model, inputs))


@pytest.mark.parametrize("hidden", [(), (1,), (3,)])
@pytest.mark.parametrize("unit", [1 + 1e-8, 0.37, 1e-60])
def test_single_constants_keep_their_digits(hidden, unit):
    """ONNX Runtime's optimiser treats a constant of one element as a float32."""
    inputs, targets = (unit * ((v - v.mean()) / v.std() + 1e-3) for v in (X[:, :1], y))
    model = cg.MLPRegressor(**SMALL | {"hidden_layer_sizes": hidden}).fit(inputs, targets)
    assert_allclose(run(model, inputs), outputs(model, inputs), rtol=0, atol=1e-13 * unit)


def test_interface():
    exported = specimen("binary").model.to_onnx()
    assert isinstance(exported, onnx.ModelProto)
    assert exported.ir_version == 7
    assert [(opset.domain, opset.version) for opset in exported.opset_import] == [("", 13)]
    for (value,), width in ((exported.graph.input, 5), (exported.graph.output, 2)):
        tensor = value.type.tensor_type
        assert tensor.elem_type == onnx.TensorProto.DOUBLE
        assert [dim.dim_param or dim.dim_value for dim in tensor.shape.dim] == ["rows", width]
    assert 'x[1]  1 if "colour" is "red"' in exported.doc_string
    assert 'y[1]  the probability of "True"' in exported.doc_string


@pytest.mark.parametrize("dtype", [np.float16, int, "half-baked", 32])
def test_refuses_other_dtypes(dtype):
    with pytest.raises(ValueError, match="float64 or float32"):
        specimen("network").model.to_onnx(dtype)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e60, 1), (1e-60, 1), (1, 1e60), (1, 1e-60)])
def test_refuses_scales_beyond_float32(x_unit, y_unit):
    model = cg.MLPRegressor(**SMALL).fit(X * x_unit, y * y_unit)
    with pytest.raises(ValueError, match="range of float32"):
        model.to_onnx("float32")


def test_refuses_an_unfitted_estimator():
    with pytest.raises(NotFittedError):
        cg.MLPClassifier().to_onnx()


def test_missing_extra_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "conjugrad.io.onnx", raising=False)
    with pytest.raises(ImportError, match=r'pip install "conjugrad\[onnx\]"'):
        specimen("network").model.to_onnx()

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import conjugrad as cg


@st.composite
def problems(draw):
    loss, output = draw(st.sampled_from(reference.PAIRS))
    sizes = draw(st.lists(st.integers(1, 35), min_size=2, max_size=5))
    sizes[-1] += output == "softmax"
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    net = cg.Network(sizes, draw(st.sampled_from(reference.ACTIVATIONS)), output, seed=rng)
    n_rows = draw(st.integers(1, 300))
    weights = rng.uniform(size=n_rows) * (rng.uniform(size=n_rows) < 0.8) + np.eye(1, n_rows)[0]
    options = {
        "loss": loss,
        "alpha": draw(st.sampled_from([0, 0.7])),
        "sample_weight": weights if draw(st.booleans()) else None,
    }
    y = reference.targets(rng, n_rows, sizes[-1], loss, output)
    return net, rng.normal(size=(n_rows, sizes[0])), y, options


def assert_matches_reference(net, X, y, **options):
    value, gradient = cg.Objective(net, X, y, **options)(net.weights)
    expected, slopes = reference.objective(net, net.weights, X, y, **options)
    assert value == pytest.approx(expected, rel=1e-11)
    assert_allclose(gradient, slopes, rtol=0, atol=1e-11 * (1 + abs(slopes).max()))


@given(problems())
def test_gradient_matches_numpy(isa, problem):
    net, X, y, options = problem
    assert_matches_reference(net, X, y, **options)


@given(problems())
def test_predict_and_jacobian_match_numpy(isa, problem):
    net, X, *_ = problem
    assert_allclose(net.predict(X), reference.predict(net, X), rtol=1e-11, atol=1e-12)
    assert_allclose(net.jacobian(X), reference.jacobian(net, X), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("activation", reference.ACTIVATIONS)
@pytest.mark.parametrize(("loss", "output"), reference.PAIRS)
def test_gradient_matches_finite_differences(activation, loss, output, rng):
    net = cg.Network([3, 5, 4, 3], activation, output, seed=1)
    y = reference.targets(rng, 21, 3, loss, output)
    objective = cg.Objective(net, rng.normal(size=(21, 3)), y, loss, 0.3, rng.uniform(size=21))
    w, step = net.weights, 1e-6 * rng.normal(size=net.weights.size)
    change = objective(w + step)[0] - objective(w - step)[0]
    assert change == pytest.approx(2 * objective(w)[1] @ step, rel=1e-6)


@pytest.mark.parametrize("sizes", [[131, 150, 140, 3], [1031, 1030, 2], [2, 1030, 1025, 5]])
def test_wide_layers(isa, sizes, rng):
    net, X = cg.Network(sizes, seed=0), rng.normal(size=(101, sizes[0]))
    assert_matches_reference(net, X, rng.normal(size=(101, sizes[-1])))
    assert_allclose(net.jacobian(X[:9]), reference.jacobian(net, X[:9]), atol=1e-12)


def test_many_blocks_and_chunks(rng):
    X, y = rng.normal(size=(70_001, 5)), rng.poisson(2, (70_001, 2))
    net = cg.Network([5, 9, 2], output="exp", seed=0)
    assert_matches_reference(net, X, y, loss="poisson", sample_weight=rng.integers(3, size=len(X)))


def test_weights_are_by_layer_then_neuron_with_the_bias_last():
    net = cg.Network([2, 2, 1], activation="identity")
    net.weights = [1, 2, 3, 4, 5, 6, 10, 100, 1000]
    assert net.predict([[1, 1]]).tolist() == [[10 * 6 + 100 * 15 + 1000]]


def test_the_papers_start_is_uniform_and_seeded():
    weights = cg.Network([50, 50, 1], init="uniform", seed=3).weights
    assert -0.5 <= weights.min() < -0.49 < 0.49 < weights.max() <= 0.5
    assert_array_equal(weights, cg.Network([50, 50, 1], init="uniform", seed=3).weights)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"x" + X.tobytes(), offset=1).reshape(X.shape)


@pytest.mark.parametrize(
    "hold",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        unaligned,
        pd.DataFrame,
        sparse.csc_array,
        lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
        *(lambda X, kind=kind: X.astype(kind) for kind in ("f2", "f4", ">f8", "i1", "O")),
    ],
)
def test_data_as_users_hold_it(hold, rng):
    X, y = rng.integers(-3, 4, (2, 50, 3)).astype(float)
    net = cg.Network([3, 4, 3], seed=0)
    expected = cg.Objective(net, X, y)(net.weights)
    assert_array_equal(cg.Objective(net, hold(X), hold(y))(net.weights)[1], expected[1])
    assert_array_equal(net.predict(hold(X)), net.predict(X))


def test_class_numbers_stand_for_one_hot_rows(rng):
    X, labels = rng.normal(size=(30, 2)), rng.integers(3, size=30)
    net = cg.Network([2, 3], output="softmax", seed=0)
    values = [
        cg.Objective(net, X, y, "log_loss")(net.weights)[0] for y in (labels, np.eye(3)[labels])
    ]
    assert values[0] == values[1]


def test_pickles(wave):
    net = cg.Network([2, 4, 1], seed=0)
    objective = cg.Objective(net, *wave)
    value = objective(net.weights)[0]
    twin, twin_objective = pickle.loads(pickle.dumps((net, objective)))
    assert twin_objective(twin.weights)[0] == value


GOOD = {"X": np.ones((4, 2)), "y": np.ones(4)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.ones((4, 3))}, "3 columns"),
        ({"X": np.ones(4)}, "2-D"),
        ({"X": np.ones((0, 2)), "y": np.ones(0)}, "empty"),
        ({"X": [[1, 2], [3]]}, "rectangular"),
        ({"X": np.ones((4, 2), complex)}, "real"),
        ({"X": np.full((4, 2), "a")}, "real"),
        ({"X": [[1, 1], [1, 1], [1, np.nan], [1, 1]]}, "NaN at row 2, column 1"),
        ({"X": np.ma.masked_equal(np.eye(4, 2), 1)}, "masked"),
        ({"y": [1, 1, 1, np.inf]}, "y contains infinity at row 3"),
        ({"y": [1, 1, 1, np.nan], "sample_weight": [1, 1, 1, 0]}, "y contains NaN"),
        ({"y": np.ones(5)}, "4 rows, but y has 5"),
        ({"loss": "log_loss"}, "needs output"),
        ({"loss": "poisson"}, "needs output"),
        ({"loss": "mse"}, "loss must be one of"),
        ({"alpha": -1}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"n_threads": 0}, "n_threads"),
        ({"sample_weight": [1, 1, -1, 1]}, "negative"),
        ({"sample_weight": np.zeros(4)}, "all zero"),
        ({"sample_weight": np.ones(3)}, "sample_weight must have shape"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        cg.Objective(cg.Network([2, 1]), **{**GOOD, **change})


@pytest.mark.parametrize(
    ("output", "loss", "y", "message"),
    [
        ("exp", "poisson", [[1, -1]], "y >= 0"),
        ("logistic", "log_loss", [[0, 2]], "between 0 and 1"),
        ("softmax", "log_loss", [[1, 1]], "sum to 1"),
        ("softmax", "log_loss", [2], "class numbers"),
    ],
)
def test_targets_outside_the_loss_are_refused(output, loss, y, message):
    with pytest.raises(ValueError, match=message):
        cg.Objective(cg.Network([1, 2], output=output), [[0]], y, loss)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([3],), "layer_sizes"),
        (([3, 0, 1],), "layer sizes"),
        (([3, 2.5, 1],), "layer sizes"),
        (([3, 1], "gelu"), "activation"),
        (([3, 1], "tanh", "softmax"), "at least 2"),
        (([10**7, 10**7, 1],), "GB of memory"),
    ],
)
def test_bad_networks_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        cg.Network(*arguments)


def test_wrong_weights_and_inputs_are_refused():
    net = cg.Network([2, 1])
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        net.weights = np.ones(4)
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        cg.Objective(net, **GOOD)(np.ones(2))
    with pytest.raises(ValueError, match="NaN at row 1"):
        net.predict([[0, 0], [np.nan, 0]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_memory_is_one_packed_copy(dtype):
    X, y = np.ones((400_000, 20), dtype), np.ones(400_000, dtype)
    net = cg.Network([20, 100, 1], seed=0)
    tracemalloc.start()
    cg.Objective(net, X, y, n_threads=2)(net.weights)
    training = tracemalloc.get_traced_memory()[1]
    tracemalloc.reset_peak()
    net.predict(X, n_threads=2)
    predicting = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert training < 1.1 * 8 * (X.size + y.size)
    assert predicting < 8 * y.size + 3e6

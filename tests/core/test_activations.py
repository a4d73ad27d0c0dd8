import mpmath
import numpy as np
import pytest
from reference import ACTIVATIONS

import conjugrad as cg

EXACT = {
    "tanh": mpmath.tanh,
    "logistic": lambda z: 1 / (1 + mpmath.exp(-z)),
    "silu": lambda z: z / (1 + mpmath.exp(-z)),
    "softplus": lambda z: mpmath.log1p(mpmath.exp(z)),
    "exp": mpmath.exp,
}


def unit(name):
    net = cg.Network([1, 1, 1], *(("identity", "exp") if name == "exp" else (name, "identity")))
    net.weights = [1, 0, 1, 0]
    return net


@pytest.mark.parametrize("name", EXACT)
def test_within_a_few_ulp_over_the_whole_range(isa, name, rng):
    sizes = np.r_[np.geomspace(1e-300, 700, 300), rng.uniform(0, 3, 400), rng.uniform(0, 45, 300)]
    z = np.r_[sizes, -sizes]
    with mpmath.workprec(120):
        exact = np.array([float(EXACT[name](mpmath.mpf(value))) for value in z])
    assert (abs(unit(name).predict(z[:, None])[:, 0] - exact) / np.spacing(abs(exact))).max() <= 5


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("tanh", -1, 1),
        ("logistic", 0, 1),
        ("silu", 0, 1e308),
        ("softplus", 0, 1e308),
        ("exp", 0, np.inf),
    ],
)
def test_limits(isa, name, low, high):
    assert unit(name).predict([[-1e308], [1e308]]).ravel().tolist() == [low, high]


def test_exp_reaches_subnormals_and_the_largest_numbers(isa):
    z = np.array([-745.0, -730.0, -710.0, 709.7])
    np.testing.assert_allclose(unit("exp").predict(z[:, None])[:, 0], np.exp(z), 1e-15, 1e-323)


@pytest.mark.parametrize("name", [*ACTIVATIONS, "exp"])
def test_nan_stays_nan(isa, name):
    net = unit(name)
    net.weights[1] = np.nan
    assert np.isnan(net.predict([[1.0]])).all()


@pytest.mark.parametrize(
    ("output", "weights", "y", "expected"),
    [
        ("logistic", [5000, 0], [[0]], 5000),
        ("logistic", [100, 0], [[1]], np.exp(-100)),
        ("softmax", [3000, 0, -2000, 0], [[0, 1]], 5000),
        ("softmax", [60, 0, -40, 0], [[1, 0]], np.exp(-100)),
    ],
)
def test_log_loss_is_not_clipped(isa, output, weights, y, expected):
    net = cg.Network([1, len(y[0])], output=output)
    value, _ = cg.Objective(net, [[1.0]], y, loss="log_loss")(weights)
    assert value == pytest.approx(expected, rel=1e-14, abs=0)

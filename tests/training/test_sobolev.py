import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import ACTIVATIONS

import conjugrad as cg


@pytest.mark.parametrize("n_rows", [1, 203])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_objective_adds_the_known_derivatives(isa, rng, activation, n_rows):
    net, X = cg.Network([3, 7, 5, 2], activation, "exp", seed=0), rng.normal(size=(n_rows, 3))
    y, J = rng.poisson(2, (n_rows, 2)), rng.normal(size=(n_rows, 2, 3))
    J[rng.random(J.shape) < 0.3], J[..., 1] = np.nan, np.nan
    options = {"loss": "poisson", "alpha": 0.3, "sample_weight": rng.uniform(0.1, 1, n_rows)}

    def loss(weights):
        net.weights = weights
        squares = np.nansum((net.jacobian(X) - J) ** 2, axis=(1, 2))
        extra = np.average(squares, weights=options["sample_weight"]) / 2
        return cg.Objective(net, X, y, **options)(weights)[0] + extra

    start = net.weights.copy()
    value, gradient = cg.Objective(net, X, y, jacobian=J, **options)(start)
    assert value == pytest.approx(loss(start), rel=1e-12)
    for step in 1e-7 * rng.normal(size=(3, len(start))):
        assert gradient @ step == pytest.approx((loss(start + step) - loss(start - step)) / 2, 1e-5)


def test_gradients_make_thirty_points_go_further(rng):
    X, new = rng.uniform(-1, 1, (30, 3)), rng.uniform(-1, 1, (999, 3))
    slopes = np.array([2, -1, 0.5])
    y, J = np.sin(X @ slopes), np.cos(X @ slopes)[:, None] * slopes
    errors = []
    for jacobian in (None, J):
        cg.train(net := cg.Network([3, 12, 1], seed=0), X, y, jacobian=jacobian, max_evals=2000)
        errors.append(np.std(net.predict(new)[:, 0] - np.sin(new @ slopes)))
    assert errors[1] < errors[0] / 10


def test_unknown_derivatives_change_nothing(wave):
    nets = [cg.Network([2, 5, 1], seed=0) for _ in range(3)]
    unknown = [None, np.full((200, 2), np.nan), np.ma.masked_all((200, 1, 2))]
    for net, jacobian in zip(nets, unknown, strict=True):
        cg.train(net, *wave, jacobian=jacobian, max_iter=20)
        assert_array_equal(net.weights, nets[0].weights)


@pytest.mark.parametrize(
    ("jacobian", "cause"),
    [
        (np.ones((200, 3)), r"shape \(200, 1, 2\) or \(200, 2\)"),
        (np.full((200, 2), np.inf), "infinity at row 0"),
        ("steep", "real numbers"),
    ],
)
def test_a_bad_jacobian_is_named(wave, jacobian, cause):
    with pytest.raises(ValueError, match=cause):
        cg.train(cg.Network([2, 5, 1]), *wave, jacobian=jacobian)

"""The stage with a table, against a dense network on a basis that SciPy builds."""

import pickle

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.interpolate import BSpline

import conjugrad as cg
from conjugrad import _core
from conjugrad.data.packing import Encoding, JoinedRows, LocalRows
from conjugrad.model.architecture import Architecture
from conjugrad.model.ensemble import Ensemble
from conjugrad.model.losses import SquaredError
from conjugrad.model.scaling import Scaling
from conjugrad.model.stages import Lookup
from conjugrad.optimize.methods import Method
from conjugrad.optimize.stopping import Stopping
from conjugrad.training.problem import Problem
from conjugrad.training.trainer import Trainer

LOOKUPS = (
    Lookup(0, "ramps", (-1.0, -0.2, 0.1, 0.9, 1.5)),
    Lookup(1, "ramps", (-0.5, 0.5)),
    Lookup(1, "levels", (-2.0, 0.0, 0.3)),
    Lookup(2, "categories", range(7)),
)
N_ROWS = 17
# Each leaves another remainder to the kernels.
each_width = pytest.mark.parametrize("width", [1, 5, 8, 19, 32, 59])


def inputs(rng, n_rows):
    return np.c_[rng.normal(size=(n_rows, 2)), rng.integers(7, size=n_rows)]


def basis(X):
    """Linear B-splines are the hat functions."""
    parts = [X[:, :2]]
    for column, _, knots in LOOKUPS:
        inside = X[:, column].clip(knots[0], knots[-1])
        parts.append(BSpline.design_matrix(inside, [knots[0], *knots, knots[-1]], 1).toarray())
    return np.hstack(parts)


def twins(rng, width, n_outputs=2):
    """An architecture with a table, its weights, and the same function as a plain network."""
    architecture = Architecture.of([3, width, n_outputs], ["tanh", "identity"]).embedding(LOOKUPS)
    flat = 0.5 * rng.normal(size=architecture.n_weights)
    net = cg.Network([2 + N_ROWS, width, n_outputs])
    net.weights = as_dense(flat, width, N_ROWS, 2)
    return architecture, flat, net


def as_dense(flat, width, n_rows, n_dense):
    table, matrix, rest = np.split(flat, [n_rows * width, (n_rows + n_dense + 1) * width])
    matrix = matrix.reshape(width, -1)
    return np.append(np.c_[matrix[:, :-1], table.reshape(-1, width).T, matrix[:, -1]], rest)


@each_width
@pytest.mark.parametrize("n_rows", [1, 7, 301])
def test_outputs_and_gradient(isa, rng, width, n_rows):
    (architecture, flat, net), X = twins(rng, width), inputs(rng, n_rows)
    y, weights = rng.normal(size=(n_rows, 2)), rng.uniform(0.5, 2, n_rows)
    expected = reference.predict(net, basis(X))
    found = Ensemble.unscaled(architecture, flat).compute("outputs", X, 1)
    assert_allclose(found, expected, atol=1e-13)
    rows = LocalRows(Encoding(architecture, SquaredError("identity", 2)), X, y, weights)
    assert_allclose(rows.outputs(flat), expected, atol=1e-13)
    value, gradient = Problem.with_alpha(rows).compile(1)(flat)
    true_value, true_gradient = cg.Objective(net, basis(X), y, sample_weight=weights)(net.weights)
    assert value == pytest.approx(true_value, rel=1e-13)
    assert_allclose(as_dense(gradient, width, N_ROWS, 2), true_gradient, atol=1e-13)


@each_width
def test_sparse_rows(isa, rng, width):
    X, y = sparse.random_array((203, 40), density=0.05, rng=rng).tocsr(), rng.normal(size=(203, 1))
    architecture = Architecture.of([40, width, 1], ["tanh", "identity"]).embedding((), True)
    flat, net = rng.normal(size=architecture.n_weights), cg.Network([40, width, 1])
    net.weights = as_dense(flat, width, 40, 0)
    assert_array_equal(architecture.made_dense(flat)[1], net.weights)
    assert_array_equal(architecture.taken_from(*architecture.made_dense(flat[None]))[0], flat)
    scaling = Scaling.affine(0.3 * (np.arange(40) == 5), np.arange(1.0, 41))
    rows = LocalRows(Encoding(architecture, SquaredError("identity", 1), scaling), X, y, None)
    scaled = (X.toarray() - scaling.offset) / scaling.scale
    true_value, true_gradient = cg.Objective(net, scaled, y)(net.weights)
    value, gradient = Problem.with_alpha(pickle.loads(pickle.dumps(rows))).compile(2)(flat)
    assert value == pytest.approx(true_value, rel=1e-13)
    assert_allclose(as_dense(gradient, width, 40, 0), true_gradient, atol=1e-13)
    model = Ensemble.unscaled(*architecture.made_dense(flat), scaling)
    assert_allclose(model.compute("outputs", X, 1), reference.predict(net, scaled), atol=1e-13)


@pytest.mark.parametrize("n_outputs", [1, 2, 5, 11])
@pytest.mark.parametrize("n_rows", [1, 13])
def test_jacobian(isa, rng, n_outputs, n_rows):
    """Some rows lie on knots, where central differences give the mean of the two slopes."""
    (architecture, flat, net), X = twins(rng, 9, n_outputs), inputs(rng, n_rows)
    X[::3, :2] = 0.1, 0.5
    found = Ensemble.unscaled(architecture, flat).compute("jacobian", X, 1)
    for column, step in enumerate(1e-7 * np.eye(3)[:2]):
        above, below = (reference.predict(net, basis(X + s)) for s in (step, -step))
        assert_allclose(found[..., column], (above - below) / 2e-7, atol=1e-5)
    assert not found[..., 2].any()


def test_a_row_alone_has_the_bits_that_it_has_among_others(isa, rng):
    (architecture, flat, _), X = twins(rng, 19), inputs(rng, 20)
    model = Ensemble.unscaled(architecture, flat)
    alone = [model.compute("outputs", row[None], 1)[0] for row in X]
    assert_array_equal(alone, model.compute("outputs", X, 1))


def test_ramps_decay_by_their_rises_and_the_rest_by_their_rows(rng):
    (architecture, flat, _), X, y = twins(rng, 4), inputs(rng, 10), np.zeros((10, 2))
    rows = LocalRows(Encoding(architecture, SquaredError("identity", 2)), X, y, None)
    alphas = rng.uniform(1, 2, 2 + N_ROWS)
    decayed, bare = Problem(rows, [alphas, 0.0]).compile(1), Problem.with_alpha(rows).compile(1)

    def penalty(flat):
        table, dense = flat[: 4 * N_ROWS].reshape(-1, 4), flat[4 * N_ROWS :][:12].reshape(4, 3)
        rises = (np.diff(part, axis=0, prepend=part[:1]) for part in (table[:5], table[5:7]))
        return alphas @ np.square(np.vstack([dense.T[:2], *rises, table[7:]])).sum(axis=1) / 20

    assert decayed(flat)[0] - bare(flat)[0] == pytest.approx(penalty(flat))
    slopes = [(penalty(flat + step) - penalty(flat - step)) / 2 for step in np.eye(len(flat))]
    assert_allclose(decayed(flat)[1] - bare(flat)[1], slopes, atol=1e-12)


def test_joined_rows_sum_as_one_set_does(rng):
    (architecture, flat, _), X, y = twins(rng, 8), inputs(rng, 900), rng.normal(size=(900, 2))
    encoding = Encoding(architecture, SquaredError("identity", 2))
    parts = [
        LocalRows(encoding, X[own], y[own], None) for own in np.split(np.arange(900), [5, 600])
    ]
    whole = Problem.with_alpha(LocalRows(encoding, X, y, None), 2.0).compile(1)(flat)
    joined = [Problem.with_alpha(JoinedRows(encoding, parts), 2.0).compile(n)(flat) for n in (1, 2)]
    assert_allclose(np.append(*joined[0]), np.append(*whole), atol=1e-13)
    assert_array_equal(np.append(*joined[0]), np.append(*joined[1]))


@pytest.mark.parametrize("width", [3, 100])
def test_the_preconditioner_evens_out_rare_and_common_rows(rng, width):
    """The wider stage has its factor cut into blocks."""
    X = np.c_[rng.normal(size=500), (300 * rng.random(500) ** 4).astype(int)]
    y = np.sign(X[:, :1]) + rng.normal(size=300)[X[:, 1:].astype(int)]
    lookups = Lookup(0, "ramps", tuple(np.linspace(-2, 2, 60))), Lookup(1, "categories", range(301))
    architecture = Architecture.of([2, width, 1], ["tanh", "identity"]).embedding(lookups)
    rows = LocalRows(Encoding(architecture, SquaredError("identity", 1)), X, y, None)
    start, values = architecture.draw(rng), []
    for is_preconditioned in (True, False):
        trainer = Trainer(Method("auto"), is_preconditioned, Stopping(), 1, 0.0)
        trainer.start([Problem.with_alpha(rows, 0.01)], [start])
        trainer.advance(15)
        values.append(trainer.value)
    assert values[0] < values[1] / 4


def test_an_input_that_is_not_finite_reads_no_row_outside_the_table(rng):
    architecture, flat, _ = twins(rng, 8)
    predictor = _core.Predictor([Ensemble.unscaled(architecture, flat).compile()])
    X = np.array([[np.nan, np.inf, -np.inf], [0, 0, 1e300]])
    assert predictor.compute("outputs", X, 1) is None
    assert np.isfinite(predictor.compute("outputs", X[1:], 1)).all()

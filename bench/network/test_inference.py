"""Time what a trained network is used for: predictions and input Jacobians."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor

import conjugrad as cg
from bench.network.shapes import LARGE_BATCH, SHAPES, Shape
from bench.peers import LIBRARIES, Conjugrad, Jax

pytestmark = pytest.mark.benchmark(max_time=0.3, min_rounds=5)

JACOBIAN_BATCHES = (
    Shape((3, 20, 20, 1), 10000),
    Shape((8, 32, 32, 1), 10000),
    Shape((21, 64, 64, 7), 5000),
    Shape((4, 32, 32, 10), 5000, "softmax"),
)
JAX_MODES = {"JAX jacfwd": jax.jacfwd, "JAX jacrev": jax.jacrev}


def _batch_name(rows: int) -> str:
    return "one row" if rows == 1 else "batch"


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("shape", [s for s in SHAPES if s.rows >= LARGE_BATCH], ids=str)
def test_predict(timed: Callable, shape: Shape, library: str) -> None:
    problem = shape.problem()
    predicted = timed("Network.predict", shape, library, LIBRARIES[library](problem).predict)
    np.testing.assert_allclose(predicted, Conjugrad(problem).predict(), atol=1e-12)


@pytest.mark.parametrize("library", ["conjugrad", *JAX_MODES])
@pytest.mark.parametrize("shape", JACOBIAN_BATCHES, ids=str)
@pytest.mark.parametrize("one_row", [False, True], ids=["batch", "row"])
def test_jacobian(timed: Callable, one_row: bool, shape: Shape, library: str) -> None:
    problem = shape.problem()
    if one_row:
        shape, problem = replace(shape, rows=1), replace(problem, X=problem.X[:1], Y=problem.Y[:1])
    ours = partial(problem.network().jacobian, problem.X)
    call = Jax(problem).jacobian_call(JAX_MODES[library]) if library in JAX_MODES else ours
    jacobian = timed(f"Network.jacobian, {_batch_name(shape.rows)}", shape, library, call)
    np.testing.assert_allclose(jacobian, ours(), atol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("library", ["conjugrad", "scikit-learn"])
@pytest.mark.parametrize(("hidden", "activation"), [((32, 32), "tanh"), ((100,), "relu")], ids=str)
@pytest.mark.parametrize("rows", [1, 1_000_000])
def test_estimator_predict(
    timed: Callable, rows: int, hidden: tuple[int, ...], activation: str, library: str
) -> None:
    """Ours scales its inputs and outputs in this time; scikit-learn's is spared a scaler."""
    shape = Shape((8, *hidden, 1), rows)
    kind = cg.MLPRegressor if library == "conjugrad" else MLPRegressor
    model = kind(hidden_layer_sizes=hidden, activation=activation, max_iter=5, random_state=0)
    train = replace(shape, rows=500).problem()
    model.fit(train.X, train.Y[:, 0])
    task = f"MLPRegressor.predict, {_batch_name(rows)}"
    assert timed(task, shape, library, partial(model.predict, shape.problem().X)).shape == (rows,)

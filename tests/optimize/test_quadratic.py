import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import conjugrad as cg

N = 8


@pytest.fixture
def system(rng):
    root = rng.normal(size=(N, N))
    return root @ root.T + np.eye(N), rng.normal(size=N)


def off_diagonal(gram):
    sizes = np.sqrt(np.diag(gram))
    return abs(gram / np.outer(sizes, sizes) - np.eye(len(gram))).max()


@pytest.mark.parametrize(
    "method",
    [None, "fletcher-reeves", "polak-ribiere", "hestenes-stiefel", "shanno", "hager-zhang"],
)
def test_conjugate_steps_and_orthogonal_gradients_end_in_n_steps(system, method):
    Q, b = system
    points = [np.zeros(N)]
    options = {"max_iter": N, "callback": points.append}
    if method is None:
        result = cg.minimize_quadratic(Q, b, **options)
    else:
        fun = lambda x: (x @ Q @ x / 2 - b @ x, Q @ x - b)  # noqa: E731
        result = cg.minimize(fun, points[0], jac=True, method=method, eta=1e-9, **options)
    steps, gradients = np.diff(points, axis=0), np.array(points[:-1]) @ Q - b
    assert off_diagonal(steps @ Q @ steps.T) < 1e-6
    assert off_diagonal(gradients @ gradients.T) < 1e-6
    assert_allclose(result.x, np.linalg.solve(Q, b), atol=1e-8)


@pytest.mark.parametrize("hold", [np.ndarray.tolist, sparse.csr_array, aslinearoperator])
@pytest.mark.parametrize("size", [1, 1e-150, 1e150])
def test_any_kind_of_matrix_in_any_units(system, hold, size):
    Q, b = system
    result = cg.minimize_quadratic(hold(size * Q), size * b, np.ones(N))
    assert result.status == cg.Status.CONVERGED
    assert_allclose(result.x, np.linalg.solve(Q, b), atol=1e-10)
    assert result.fun == pytest.approx(-size * b @ result.x / 2)


def test_given_directions(system):
    Q, b = system
    conjugate = np.linalg.inv(np.linalg.cholesky(Q))
    result = cg.minimize_quadratic(Q, b, directions=conjugate)
    assert (result.success, result.nit) == (True, N)
    assert_allclose(result.x, np.linalg.solve(Q, b))
    assert cg.minimize_quadratic(Q, b, directions=np.eye(N)).status == cg.Status.STALLED


def test_an_indefinite_matrix_is_reported():
    result = cg.minimize_quadratic(np.diag([1, -1]), [1, 2])
    assert (result.status, result.success) == (cg.Status.UNBOUNDED, False)


def test_budget(system):
    result = cg.minimize_quadratic(*system, np.ones(N), max_evals=3)
    assert (result.status, result.nfev) == (cg.Status.MAX_EVALS, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[2, 1], [0, 2]], [1, 1]), "symmetric"),
        ((np.eye(3), [1, 1]), "shape"),
        (([[1, 0], [0, np.nan]], [1, 1]), "NaN"),
        ((np.eye(2), [1, 1], [0]), "x0"),
        ((np.eye(2), [1, 1], None, [[0, 0]]), "zero vector"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        cg.minimize_quadratic(*arguments)

"""Problems with 1e4 to 1e6 variables. Each has one stationary point, and its value is known."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from .problem import Function, Problem, Vector

# These starts are not remote, so the gap at the start is a fair scale for the gap at the end.
_GAP_SHARE = 1e-8


def _problem(name: str, fun: Function, x0: Vector, solution: Vector) -> Problem:
    minimum = fun(solution)[0]
    return Problem(f"{name} n={x0.size}", fun, x0, minimum, _GAP_SHARE * (fun(x0)[0] - minimum))


def _tilted(name: str, convex: Function, solution: Vector) -> Problem:
    """Add the linear term that puts a strictly convex function's minimum at `solution`."""
    tilt = convex(solution)[1]

    def fun(x: Vector) -> tuple[float, Vector]:
        value, gradient = convex(x)
        gradient -= tilt
        return value - tilt @ x, gradient

    return _problem(name, fun, np.zeros(solution.size), solution)


def _scattered(block: list[float], size: int) -> Vector:
    """Identical blocks would move in step, leaving a problem of only one block's dimension."""
    return np.resize(block, size) + np.random.default_rng(0).uniform(-0.2, 0.2, size)


def rosenbrock(size: int) -> Problem:
    def fun(x: Vector) -> tuple[float, Vector]:
        a = x[::2]
        valley, offset = x[1::2] - a * a, a - 1
        gradient = np.empty(size)
        gradient[::2] = 2 * offset - 400 * a * valley
        gradient[1::2] = 200 * valley
        return 100 * (valley @ valley) + offset @ offset, gradient

    return _problem("extended Rosenbrock", fun, _scattered([-1.2, 1], size), np.ones(size))


def powell_singular(size: int) -> Problem:
    def fun(x: Vector) -> tuple[float, Vector]:
        a, b, c, d = x.reshape(-1, 4).T
        p, q, r, s = a + 10 * b, c - d, b - 2 * c, a - d
        r3, s3 = r * r * r, s * s * s
        gradient = [2 * p + 40 * s3, 20 * p + 4 * r3, 10 * q - 8 * r3, -10 * q - 40 * s3]
        return p @ p + 5 * (q @ q) + r @ r3 + 10 * (s @ s3), np.column_stack(gradient).ravel()

    return _problem("extended Powell", fun, _scattered([3, -1, 0, 1], size), np.zeros(size))


def quadratic(size: int) -> Problem:
    """Condition number 1e4. It allocates nothing but its gradient."""
    curvatures = np.geomspace(1, 1e4, size)

    def fun(x: Vector) -> tuple[float, Vector]:
        gradient = curvatures * x
        return x @ gradient / 2, gradient

    return _problem("quadratic", fun, 1 / np.sqrt(curvatures), np.zeros(size))


def reaction_diffusion(side: int) -> Problem:
    """The energy of `-laplace(u) + exp(u) = source` on the unit square, zero on its edge."""
    second_difference = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
    laplacian = sparse.kronsum(second_difference, second_difference, format="csr")
    h = 1 / (side + 1)

    def energy(u: Vector) -> tuple[float, Vector]:
        diffusion, reaction = laplacian @ u, h * h * np.exp(u)
        return u @ diffusion / 2 + reaction.sum(), diffusion + reaction

    t = h * np.arange(1, side + 1)
    solution = np.outer(20 * t * (1 - t), np.sin(np.pi * t * t)).ravel()
    return _tilted("reaction-diffusion", energy, solution)


def logistic_regression(size: int) -> Problem:
    """Ridge-penalised, on sparse rows in which some features are far commoner than others."""
    rng = np.random.default_rng(0)
    rows, per_row = size // 2, 8
    columns = (size * rng.random(rows * per_row) ** 2).astype(int)
    entries = rng.standard_normal(columns.size), (np.arange(columns.size) // per_row, columns)
    features = sparse.csr_array(entries, shape=(rows, size))

    def loss(w: Vector) -> tuple[float, Vector]:
        scores = features @ w
        return np.logaddexp(0, scores).sum() + w @ w / 4, expit(scores) @ features + w / 2

    return _tilted("logistic regression", loss, rng.standard_normal(size) / 2)


def denoising(size: int) -> Problem:
    """Smoothed total variation of a piecewise constant signal, plus a quadratic fidelity term."""

    def cost(x: Vector) -> tuple[float, Vector]:
        jumps = np.diff(x)
        lengths = np.sqrt(jumps * jumps + 0.04)
        jumps /= lengths
        gradient = x.copy()
        gradient[1:] += jumps
        gradient[:-1] -= jumps
        return x @ x / 2 + lengths.sum(), gradient

    levels = np.random.default_rng(0).standard_normal(size // 50)
    return _tilted("denoising", cost, np.repeat(levels, 50))


def problems() -> list[Problem]:
    return [
        rosenbrock(10_000),
        powell_singular(10_000),
        quadratic(10_000),
        reaction_diffusion(150),
        logistic_regression(100_000),
        denoising(1_000_000),
    ]

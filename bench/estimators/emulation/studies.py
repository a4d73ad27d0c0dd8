"""Two uses of an emulator beyond one output's error: a whole field, and Bayesian optimisation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.stats import norm, qmc
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.estimators.emulation.functions import FUNCTIONS
from bench.estimators.emulation.measure import Record, timed

BRANIN_MINIMUM = 5 / (4 * np.pi)


def sklearn_mlp(seed: int) -> Any:
    """The field's peer: scikit-learn's default MLP, on standardised data."""
    model = make_pipeline(StandardScaler(), MLPRegressor(random_state=seed))
    return TransformedTargetRegressor(model, transformer=StandardScaler())


def _field(X: np.ndarray) -> np.ndarray:
    """A plume that moves and spreads above a wave, on a grid of 50 by 40 points."""
    u, v = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 1, 50), np.linspace(0, 1, 40)))
    east, north, spread, height, phase = X.T[:, :, None]
    distance = (u - 0.3 - 0.4 * east) ** 2 + (v - 0.3 - 0.4 * north) ** 2
    plume = (1 + height) * np.exp(-distance / (2 * (0.2 + 0.1 * spread) ** 2))
    return plume + 0.3 * np.sin(4 * u + 2 * v + 2 * phase)


def field(make: Callable[[int], Any], seed: int, threads: int) -> Record:
    """300 rows of 2,000 outputs. The error is over that of predicting each output's mean."""
    rng = np.random.default_rng(seed)
    X, new = qmc.LatinHypercube(5, seed=rng).random(300), rng.random((500, 5))
    model, Y, truth, record = make(seed), _field(X), _field(new), {}
    with timed(record, threads):
        model.fit(X, Y)
    error = np.sqrt(np.mean((model.predict(new) - truth) ** 2) / truth.var(axis=0).mean())
    return record | {"error": float(error)}


def _most_promising(model: Any, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Any:
    """Maximise the expected improvement: over points far and near the best, then by polishing."""

    def improvement(points: np.ndarray) -> np.ndarray:
        mean, std = model.predict(np.atleast_2d(points), return_std=True)
        score = (y.min() - mean) / np.maximum(std, 1e-12)
        return std * (score * norm.cdf(score) + norm.pdf(score))

    near = X[y.argmin()] + rng.normal(size=(1000, 2)) * 10 ** rng.uniform(-4, -1, (1000, 1))
    points = np.vstack([rng.random((2000, 2)), near.clip(0, 1)])
    values = improvement(points)
    unit = max(values.max(), 1e-100)
    return minimize(
        lambda point: -improvement(point)[0] / unit,
        points[values.argmax()],
        method="Nelder-Mead",
        bounds=[(0, 1)] * 2,
        options={"maxfev": 60},
    ).x


def optimisation(make: Callable[[int], Any], seed: int, threads: int) -> Record:
    """Minimise Branin's function from 10 points and 30 more. The error is the final regret."""
    branin, rng, record = FUNCTIONS["branin"], np.random.default_rng(seed), {}
    X = qmc.LatinHypercube(2, seed=rng).random(10)
    with timed(record, threads):
        for _ in range(30):
            y = branin(branin.inputs(X))
            X = np.vstack([X, _most_promising(make(seed).fit(X, y), X, y, rng)])
    return record | {"error": float(branin(branin.inputs(X)).min() - BRANIN_MINIMUM)}

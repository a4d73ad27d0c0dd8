"""A minimal estimator around a race, and dense NumPy references that share no code with it."""

import numpy as np
from scipy.special import expit

from conjugrad.model.ensemble import Ensemble
from conjugrad.model.uncertainty import Posterior
from conjugrad.selection.evidence import Race, View


def output_variance(network, covariance, inputs):
    ensemble = Ensemble.unscaled(network.architecture(), network.weights)
    return Posterior(ensemble, *covariance, np.ones(1)).variance(inputs)[:, 0]


FUNCTIONS = {
    "tanh": np.tanh,
    "sin": np.sin,
    "silu": lambda z: z / (1 + np.exp(-z)),
    "relu": lambda z: z * (z.real > 0),
}


def forward(sizes, activations, weights, inputs):
    units, first = inputs, 0
    for n_in, n_out, name in zip(sizes, sizes[1:], [*activations, None], strict=False):
        matrix = weights[first : first + n_out * (n_in + 1)].reshape(n_out, n_in + 1)
        units, first = units @ matrix[:, :-1].T + matrix[:, -1], first + matrix.size
        units = FUNCTIONS[name](units) if name else units
    return units[:, 0]


def jacobian(sizes, activations, weights, inputs, free=None):
    """By complex steps, which are exact to rounding."""
    columns = []
    for index in range(len(weights)) if free is None else np.flatnonzero(free):
        moved = weights.astype(complex)
        moved[index] += 1e-30j
        columns.append(forward(sizes, activations, moved, inputs).imag * 1e30)
    return np.transpose(columns)


def curvatures(outputs, binary):
    return expit(outputs) * expit(-outputs) if binary else np.ones(len(outputs))


class Model:
    def __init__(self, X, y, seed=0, iterations=1000, precisions=None, **options):
        self.offset, self.scale = X.mean(axis=0), np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
        self.mean, self.unit = (0, 1) if options.get("binary") else (y.mean(), y.std() or 1)
        self.view = View(self.scaled(X), (y - self.mean) / self.unit)
        self.race = Race([self.view], precisions, np.random.default_rng(seed), **options)
        self.race.advance(iterations)
        self.members = self.race.results()
        self.shares = np.array([member.share for member in self.members])

    def scaled(self, X):
        return (X - self.offset) / self.scale

    def _outputs(self, X):
        return np.array([forward(*member.network, self.scaled(X)) for member in self.members])

    def predict(self, X):
        return self.shares @ self._outputs(X) * self.unit + self.mean

    def deviation(self, X):
        outputs, inputs = self._outputs(X), self.scaled(X)
        own = [output_variance(m.network, m.posterior, inputs) + m.noise for m in self.members]
        return np.sqrt(self.shares @ (own + (outputs - self.shares @ outputs) ** 2)) * self.unit

    def error(self, X, y):
        return np.sqrt(np.mean((self.predict(X) - y) ** 2)) / y.std()

    def coverage(self, X, y):
        return np.mean(np.abs(self.predict(X) - y) <= 1.96 * self.deviation(X))

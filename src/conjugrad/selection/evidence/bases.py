"""Hidden layers of sines whose weighted sums are Gaussian processes.

A stationary kernel is the Fourier transform of a density over frequencies (Bochner's theorem). So
a sine and a cosine at each node of a quadrature rule, with the node's weight as their prior
variance, make a plain network with that kernel. Both kernels here are squared exponentials.

A basis's parameters are the log of its variance, then the log of one over each input's length.
"""

from typing import NamedTuple

import numpy as np

from . import constants as c


class Units(NamedTuple):
    """Hidden units, one to a row, and the prior on their outgoing weights."""

    matrix: np.ndarray  # incoming weights, the bias last
    variances: np.ndarray
    slopes: np.ndarray  # of the log variances, with respect to the basis's parameters


def _sines_and_cosines(frequencies: np.ndarray, variances: np.ndarray, slopes: np.ndarray) -> Units:
    phases = np.repeat([0, np.pi / 2], len(frequencies))
    matrix = np.column_stack([np.vstack([frequencies] * 2), phases])
    return Units(matrix, np.tile(variances, 2), np.vstack([slopes] * 2))


class JointBasis:
    """Random Fourier features (Rahimi and Recht 2007) of all the inputs together.

    Normal draws seldom reach the high frequencies that a precise fit needs. So only the directions
    are random: the radii are evenly spaced, and weighted by their chi density.
    """

    def __init__(self, n_inputs: int, length: float, rng: np.random.Generator) -> None:
        typical = np.sqrt(n_inputs)
        edges = max(typical - c.RADIUS_REACH, 0), typical + c.RADIUS_REACH
        radii = np.linspace(*edges, 2 * c.JOINT_FREQUENCIES + 1)[1::2]
        directions = rng.normal(size=(c.JOINT_FREQUENCIES, n_inputs))
        self.nodes = directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
        log_density = (n_inputs - 1) * np.log(radii) - radii**2 / 2
        self.shares = np.exp(log_density - np.logaddexp.reduce(log_density))
        # Distances between rows grow as the root of the number of inputs, so lengths must too.
        self.start = np.append(0.0, np.full(n_inputs, -np.log(length * typical)))
        self.centre = np.append(0.0, np.full(n_inputs, -np.log(c.USUAL_LENGTH * typical)))

    def confined(self, parameters: np.ndarray) -> np.ndarray:
        return parameters

    def units(self, parameters: np.ndarray) -> Units:
        """Lengths move the frequencies and not the variances, which the caller allows for."""
        slopes = np.zeros((len(self.nodes), len(parameters)))
        slopes[:, 0] = 1
        scales = np.exp(parameters)
        return _sines_and_cosines(self.nodes * scales[1:], self.shares * scales[0], slopes)


class AdditiveBasis:
    """A curve for each of some inputs, by the midpoint rule over that input's frequencies.

    An input of short length gets more units, so a narrow oscillation costs the others nothing.
    """

    def __init__(
        self, inputs: np.ndarray, columns: np.ndarray, length: float, waves: np.ndarray
    ) -> None:
        """`waves` has for each column a frequency that its curve must keep within reach, or 0."""
        self.axes = np.eye(inputs.shape[1])[columns]
        self.spans = np.ptp(inputs[:, columns], axis=0)
        variance, count = -np.log(len(columns)), len(columns)
        self.start = np.append(variance, np.log(np.maximum(waves, 1 / length)))
        self.centre = np.append(variance, np.full(count, -np.log(c.USUAL_LENGTH)))
        # A length under two spacings of an input's values could not be told from noise.
        levels = np.array([len(np.unique(inputs[:, column])) for column in columns])
        self.finest = levels / 2
        self.coarsest = waves * self.spans / c.WAVE_REACH

    def confined(self, parameters: np.ndarray) -> np.ndarray:
        """Nearby lengths that keep each wave, that the rows resolve, and that need few units."""
        counts = (np.exp(parameters[1:]) * self.spans).clip(self.coarsest, self.finest)
        counts *= min(1, c.MOST_LENGTHS / counts.sum())
        return np.append(parameters[0], np.log(counts / self.spans))

    def units(self, parameters: np.ndarray) -> Units:
        # The rule's kernel repeats, with a period that must clear the data. Nodes are frequencies
        # times the length.
        rates = np.exp(parameters[1:])
        spacings = 2 * np.pi / (c.PERIOD_IN_SPANS * self.spans * rates + c.KERNEL_REACH)
        counts = np.ceil(c.KERNEL_REACH / spacings).astype(int)
        owners = np.repeat(np.arange(len(counts)), counts)
        nodes = (np.concatenate([np.arange(count) for count in counts]) + 0.5) * spacings[owners]
        variances = np.exp(parameters[0] - nodes**2 / 2) * spacings[owners] * np.sqrt(2 / np.pi)
        slopes = np.zeros((len(nodes), len(parameters)))
        slopes[:, 0] = 1
        slopes[np.arange(len(nodes)), 1 + owners] = nodes**2 - 1
        return _sines_and_cosines(
            self.axes[owners] * (nodes * rates[owners])[:, None], variances, slopes
        )

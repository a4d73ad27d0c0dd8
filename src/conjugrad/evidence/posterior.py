"""The linearised Laplace posterior of a fit (MacKay 1992), in the space of its weights.

With G the Jacobian of the rows, scaled to unit prior variance and row precision, the weights'
covariance is I - R'R. The rows of R are the eigenvectors of G'G, each shrunk by how well the data
determine it. They depend on the rows only through that sum, so they can be saved.
"""

from typing import NamedTuple

import numpy as np

from . import constants as c
from .candidate import Fit, Network
from .problem import EPSILON, Problem


class Posterior(NamedTuple):
    deviations: np.ndarray  # of each weight's prior; zero for a weight that is taken as known
    reduction: np.ndarray  # R, with a column for each deviation that is not zero


def _jacobian(units: list, deltas: list, deviations: list[np.ndarray]) -> np.ndarray:
    """A column for each weight that has a deviation, and in units of it."""
    parts = []
    for unit, delta, deviation in zip(units, deltas, deviations, strict=True):
        outs, ins = np.nonzero(deviation)
        parts.append(delta.T[outs] * unit.T[ins] * deviation[outs, ins][:, None])
    return np.vstack(parts).T


def _thinned(fit: Fit, units: list, deltas: list, count: int) -> np.ndarray:
    """Prior variances of which at most `count` are not zero.

    Weights are sampled systematically, the influential ones more often, and each stands in for
    those passed over. That keeps the network's kernel in expectation.
    """
    if np.count_nonzero(fit.variances) <= count:
        return fit.variances
    squares = [((delta**2).T @ unit**2).ravel() for unit, delta in zip(units, deltas, strict=True)]
    influence = np.sqrt(np.concatenate(squares) * fit.variances)
    chances = np.minimum(influence * (count / influence.sum()), 1)
    chosen = np.diff(np.floor(np.cumsum(np.append(0.5, chances)))) > 0
    return np.divide(fit.variances, chances, out=np.zeros(len(chances)), where=chosen)


def laplace(problem: Problem, fit: Fit, room: int) -> tuple[Posterior, np.ndarray, np.ndarray]:
    """The posterior, with R within `room` numbers, and the leave-one-out outputs and variances.

    The variances are of the output alone, without the noise.
    """
    outputs, units, deltas = fit.network.linearise(problem.inputs)
    target, roots = problem.least_squares(outputs)
    count = max(room // len(outputs), int(np.sqrt(room)))
    deviations = np.sqrt(_thinned(fit, units, deltas, count))
    G = _jacobian(units, deltas, fit.network._replace(weights=deviations).matrices())
    G *= roots[:, None]
    in_rows = G.shape[0] <= G.shape[1]
    values, vectors = np.linalg.eigh(G @ G.T if in_rows else G.T @ G)
    values = np.maximum(values, 0)
    noise = max(fit.noise, c.ROUNDING_MARGIN * EPSILON * values[-1])
    kept = values > c.NEGLIGIBLE_EIGENVALUE * noise
    if in_rows:
        reduction = (vectors[:, kept] / np.sqrt(values[kept] + noise)).T @ G
        slack = vectors**2 @ (noise / (values + noise))  # one minus the leverage
    else:
        reduction = (vectors * np.sqrt(values / (values + noise))).T[kept]
        slack = np.maximum(1 - (G @ vectors) ** 2 @ (1 / (values + noise)), EPSILON)
    left_out = target - (target - outputs) / slack
    variances = noise * np.maximum(1 / slack - 1, 0) / roots**2
    return Posterior(deviations, np.ascontiguousarray(reduction)), left_out, variances


def output_variance(network: Network, posterior: Posterior, inputs: np.ndarray) -> np.ndarray:
    """The variance of the network's output at scaled inputs. A new observation adds the noise."""
    deviations = network._replace(weights=posterior.deviations).matrices()
    variances = np.empty(len(inputs))
    for first in range(0, len(inputs), c.CHUNK_ROWS):
        chunk = slice(first, first + c.CHUNK_ROWS)
        G = _jacobian(*network.linearise(inputs[chunk])[1:], deviations)
        explained = G @ posterior.reduction.T
        prior = np.einsum("ij,ij->i", G, G)
        remainder = prior - np.einsum("ij,ij->i", explained, explained)
        variances[chunk] = np.maximum(remainder, EPSILON * prior)
    return variances

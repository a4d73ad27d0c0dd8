"""The linearised Laplace posterior of a fit (MacKay 1992), in the space of its weights.

With G the Jacobian of the rows, scaled to unit prior variance and row precision, the weights'
covariance is I - R'R. The rows of R are the eigenvectors of G'G, each shrunk by how well the data
determine it. They depend on the rows only through that sum, so they can be saved.
"""

from typing import NamedTuple

import numpy as np

from ...model.tangent import weight_jacobian
from . import constants as c
from .candidate import Fit
from .problem import EPSILON, Problem


class Covariance(NamedTuple):
    deviations: np.ndarray  # of each weight's prior; zero for a weight that is taken as known
    reduction: np.ndarray  # R, with a column for each deviation that is not zero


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


def laplace(problem: Problem, fit: Fit, room: int) -> tuple[Covariance, np.ndarray, np.ndarray]:
    """The posterior, with R within `room` numbers, and the leave-one-out outputs and variances.

    The variances are of the output alone, without the noise.
    """
    outputs, units, deltas = fit.network.linearise(problem.inputs)
    target, roots = problem.least_squares(outputs)
    count = max(room // len(outputs), int(np.sqrt(room)))
    deviations = np.sqrt(_thinned(fit, units, deltas, count))
    G = weight_jacobian(units, deltas, deviations)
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
    return Covariance(deviations, np.ascontiguousarray(reduction)), left_out, variances

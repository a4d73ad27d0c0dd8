"""What a candidate is fitted to: a view of the rows, and a likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

EPSILON = float(np.finfo(float).eps)


class View(NamedTuple):
    """One scaling of the rows.

    `inputs` (rows, columns) and `target` are finite and about standardised. `log_jacobian` is the
    sum over the rows of log |d target / d y|, which makes the evidences of unlike views compare.
    """

    inputs: np.ndarray
    target: np.ndarray
    log_jacobian: float = 0.0


class Problem(NamedTuple):
    """A view with its likelihood: Gaussian, or if `binary` Bernoulli with the output as logit.

    `inputs` holds only those of the view's columns that the mask `columns` marks. `log_offset` is
    added to every evidence: the view's log Jacobian, and the log prior of that choice of columns.
    """

    view: int
    columns: np.ndarray
    inputs: np.ndarray
    target: np.ndarray
    log_offset: float
    precisions: np.ndarray
    binary: bool

    @classmethod
    def of(cls, index: int, view: View, precisions: np.ndarray | None, binary: bool) -> "Problem":
        inputs, target = (np.ascontiguousarray(part, float) for part in view[:2])
        precisions = np.ones(len(target)) if precisions is None else np.array(precisions, float)
        columns = np.ones(inputs.shape[1], bool)
        return cls(index, columns, inputs, target, view.log_jacobian, precisions, binary)

    def misfit(self, outputs: np.ndarray) -> float:
        """The weighted sum of squared errors, or twice that of log losses."""
        if self.binary:
            return 2 * float(self.precisions @ (np.logaddexp(0, outputs) - self.target * outputs))
        return float(self.precisions @ (self.target - outputs) ** 2)

    def log_likelihood(self, misfit: float, noise: float) -> float:
        if self.binary:
            return self.log_offset - misfit / 2
        spread = np.log(2 * np.pi * noise / self.precisions).sum()
        return float(self.log_offset - (misfit / noise + spread) / 2)

    def least_squares(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target and the roots of the row weights that match the likelihood near `outputs`."""
        if not self.binary:
            return self.target, np.sqrt(self.precisions)
        mean = expit(outputs)
        curvature = np.maximum(mean * (1 - mean), EPSILON)
        return outputs + (self.target - mean) / curvature, np.sqrt(self.precisions * curvature)

"""Sums of squared residuals, differentiated to rounding error by the complex step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .problem import LENIENCE, RELATIVE_GAP, Problem, Vector

# Residual functions map an (n, k) array, one point per column, to an (m, k) array. One call then
# carries all n complex steps.
Batch = NDArray[np.inexact]
Residuals = Callable[[Batch], Batch]

_STEP = 1e-40


def power(base: Batch, exponent: Batch | float) -> Batch:
    """A fractional power that is NaN for a negative base, as it is in real arithmetic."""
    return np.where(base.real < 0, np.nan, base**exponent)


class SumOfSquares:
    """The value and gradient of `sum(residuals(x) ** 2)`."""

    def __init__(self, residuals: Residuals, size: int) -> None:
        self._residuals = residuals
        self._steps = 1j * _STEP * np.eye(size)

    def linearize(self, x: Vector) -> tuple[Vector, NDArray[np.float64]]:
        """The residuals and their Jacobian."""
        stepped = self._residuals(x[:, None] + self._steps)
        return stepped[:, 0].real, stepped.imag / _STEP

    def value(self, x: Vector) -> float:
        """The value alone, in real arithmetic."""
        return float(np.sum(self._residuals(x[:, None]) ** 2))

    def __call__(self, x: Vector) -> tuple[float, Vector]:
        residuals, jacobian = self.linearize(x)
        value = float(residuals @ residuals)
        if value != value:
            # Complex overflow gives NaN where a user's real arithmetic would give infinity.
            value = self.value(x)
        return value, 2 * (residuals @ jacobian)

    def newton_decrease(self, x: Vector) -> float:
        """`g' |H|^-1 g / 2`: what a Newton step would gain, whatever the units of `x`.

        Taking the eigenvalues' magnitudes makes it vanish at saddle points as well as at minima.
        """
        residuals, jacobian = self.linearize(x)
        # Only the second-order term is differenced: J'J holds the ill-conditioning, and is exact.
        steps = np.diag(1e-6 * np.where(np.abs(x) > 1e-12, np.abs(x), 1.0))
        second_order = np.array(
            [
                residuals @ (self.linearize(x + h)[1] - self.linearize(x - h)[1]) / (2 * h.sum())
                for h in steps
            ]
        )
        hessian = jacobian.T @ jacobian + (second_order + second_order.T) / 2
        if not np.isfinite(hessian).all():
            return np.inf
        scale = np.sqrt(np.abs(np.diag(hessian)))
        scale[scale == 0] = 1.0
        curvatures, axes = np.linalg.eigh(hessian / scale / scale[:, None])
        slopes = (residuals @ jacobian / scale) @ axes
        return float(np.sum(slopes**2 / np.maximum(np.abs(curvatures), np.finfo(float).eps)))


@dataclass(frozen=True)
class SquaresProblem(Problem):
    """A small problem that may have local minima, saddle points and plateaus."""

    fun: SumOfSquares

    def value(self, x: Vector) -> float:
        return self.fun.value(x)

    def is_stationary(self, x: Vector, value: float) -> bool:
        return super().is_stationary(x, value) or (
            self.fun.newton_decrease(x) <= LENIENCE * RELATIVE_GAP * value < np.inf
        )

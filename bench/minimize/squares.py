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

    def newton_decrease(self, x: Vector, spacing: Vector | float = 0) -> float:
        """`g' |H|^-1 g / 2`: what a Newton step would gain, whatever the units of `x`.

        Taking the eigenvalues' magnitudes makes it vanish at saddle points as well as at minima.
        A variable that the step moves by under half its `spacing` is already the best number on
        offer, and is held.
        """
        residuals, jacobian = self._linearize_past_overflow(x)
        # Only the second-order term is differenced: J'J holds the ill-conditioning, and is exact.
        second_order = _differentiate(
            lambda at: residuals @ self._linearize_past_overflow(at)[1], x
        )
        hessian = jacobian.T @ jacobian + (second_order + second_order.T) / 2
        if not np.isfinite(hessian).all():
            return np.inf
        gradient = residuals @ jacobian
        step, decrease = _newton(hessian, gradient)
        free = ~(np.abs(step) < spacing / 2)
        return min(decrease, _newton(hessian[np.ix_(free, free)], gradient[free])[1])

    def _linearize_past_overflow(self, x: Vector) -> tuple[Vector, NDArray[np.float64]]:
        """1 / (1 + exp(1000)) is 0 in real arithmetic but NaN in complex, so it is differenced."""
        residuals, jacobian = self.linearize(x)
        if np.isfinite(jacobian).all():
            return residuals, jacobian
        real = _differentiate(lambda at: self._residuals(at[:, None])[:, 0], x).T
        return self._residuals(x[:, None])[:, 0], np.where(np.isfinite(jacobian), jacobian, real)


def _differentiate(fun: Callable[[Vector], Vector], x: Vector) -> NDArray[np.float64]:
    """Central differences, with a row for each variable."""
    steps = np.diag(1e-6 * np.where(np.abs(x) > 1e-12, np.abs(x), 1.0))
    return np.array([(fun(x + h) - fun(x - h)) / (2 * h.sum()) for h in steps])


def _newton(hessian: NDArray[np.float64], gradient: Vector) -> tuple[Vector, float]:
    """`|H|^-1 g` and `g' |H|^-1 g`."""
    scale = np.sqrt(np.abs(np.diag(hessian)))
    scale[scale == 0] = 1.0
    curvatures, axes = np.linalg.eigh(hessian / scale / scale[:, None])
    slopes = (gradient / scale) @ axes
    moves = slopes / np.maximum(np.abs(curvatures), np.finfo(float).eps)
    return axes @ moves / scale, float(moves @ slopes)


@dataclass(frozen=True)
class SquaresProblem(Problem):
    """A small problem that may have local minima, saddle points and plateaus."""

    fun: SumOfSquares

    def value(self, x: Vector) -> float:
        return self.fun.value(x)

    def is_stationary(self, x: Vector, value: float, spacing: Vector | float = 0) -> bool:
        return super().is_stationary(x, value) or (
            self.fun.newton_decrease(x, spacing) <= LENIENCE * RELATIVE_GAP * value < np.inf
        )

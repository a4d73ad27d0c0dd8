"""Residuals of the 35 functions in Moré, Garbow and Hillstrom (1981), in the paper's order.

"Testing unconstrained optimization software", ACM Transactions on Mathematical Software 7(1).
Rows of `x` are variables and columns are points; `i` and `t` are columns over the residuals.
"""

from functools import cache

import numpy as np
from numpy import cos, exp, sin, sqrt
from numpy.typing import NDArray

from . import mgh_data as data
from .squares import Batch, power

_LINEAR_RESIDUALS = 20


@cache
def _one_to(count: int) -> NDArray[np.float64]:
    return np.arange(1.0, count + 1)[:, None]


def _neighbours(x: Batch) -> tuple[Batch, Batch]:
    """The previous and the next variable, with zeros beyond both ends."""
    padded = np.zeros((len(x) + 2, x.shape[1]), x.dtype)
    padded[1:-1] = x
    return padded[:-2], padded[2:]


def rosenbrock(x: Batch) -> Batch:
    a, b = x[::2], x[1::2]
    return np.concatenate([10 * (b - a * a), 1 - a])


def freudenstein_roth(x: Batch) -> Batch:
    a, b = x
    return np.array([a - 13 + ((5 - b) * b - 2) * b, a - 29 + ((b + 1) * b - 14) * b])


def powell_badly_scaled(x: Batch) -> Batch:
    a, b = x
    return np.array([1e4 * a * b - 1, exp(-a) + exp(-b) - 1.0001])


def brown_badly_scaled(x: Batch) -> Batch:
    a, b = x
    return np.array([a - 1e6, b - 2e-6, a * b - 2])


def beale(x: Batch) -> Batch:
    return data.BEALE - x[0] * (1 - x[1] ** _one_to(3))


def jennrich_sampson(x: Batch) -> Batch:
    i = _one_to(10)
    return 2 + 2 * i - exp(i * x[0]) - exp(i * x[1])


def helical_valley(x: Batch) -> Batch:
    a, b, c = x
    theta = np.arctan(b / a) / (2 * np.pi) + 0.5 * (a.real < 0)
    return np.array([10 * (c - 10 * theta), 10 * (sqrt(a * a + b * b) - 1), c])


def bard(x: Batch) -> Batch:
    u = _one_to(15)
    v = 16 - u
    return data.BARD - x[0] - u / (v * x[1] + np.minimum(u, v) * x[2])


def gaussian(x: Batch) -> Batch:
    t = (8 - _one_to(15)) / 2
    return x[0] * exp(-x[1] * (t - x[2]) ** 2 / 2) - data.GAUSSIAN


def meyer(x: Batch) -> Batch:
    return x[0] * exp(x[1] / (45 + 5 * _one_to(16) + x[2])) - data.MEYER


def gulf(x: Batch) -> Batch:
    t = _one_to(99) / 100
    offset = 25 + (-50 * np.log(t)) ** (2 / 3) - x[1]
    # abs() would discard the complex step.
    return exp(-power(offset * np.sign(offset.real), x[2]) / x[0]) - t


def box_3d(x: Batch) -> Batch:
    t = _one_to(10) / 10
    return exp(-t * x[0]) - exp(-t * x[1]) - x[2] * (exp(-t) - exp(-10 * t))


def powell_singular(x: Batch) -> Batch:
    a, b, c, d = x[::4], x[1::4], x[2::4], x[3::4]
    return np.concatenate(
        [a + 10 * b, sqrt(5) * (c - d), (b - 2 * c) ** 2, sqrt(10) * (a - d) ** 2]
    )


def wood(x: Batch) -> Batch:
    a, b, c, d = x
    valleys = [10 * (b - a * a), 1 - a, sqrt(90) * (d - c * c), 1 - c]
    return np.array([*valleys, sqrt(10) * (b + d - 2), (b - d) / sqrt(10)])


def kowalik_osborne(x: Batch) -> Batch:
    u = data.KOWALIK_U
    return data.KOWALIK_Y - x[0] * u * (u + x[1]) / (u * (u + x[2]) + x[3])


def brown_dennis(x: Batch) -> Batch:
    t = _one_to(20) / 5
    return (x[0] + t * x[1] - exp(t)) ** 2 + (x[2] + x[3] * sin(t) - cos(t)) ** 2


def osborne_1(x: Batch) -> Batch:
    t = 10 * (_one_to(33) - 1)
    return data.OSBORNE_1 - x[0] - x[1] * exp(-t * x[3]) - x[2] * exp(-t * x[4])


def biggs_exp6(x: Batch) -> Batch:
    t = _one_to(13) / 10
    y = exp(-t) - 5 * exp(-10 * t) + 3 * exp(-4 * t)
    return x[2] * exp(-t * x[0]) - x[3] * exp(-t * x[1]) + x[5] * exp(-t * x[4]) - y


def osborne_2(x: Batch) -> Batch:
    t = (_one_to(65) - 1) / 10
    peaks = sum(x[k] * exp(-x[k + 4] * (t - x[k + 7]) ** 2) for k in (1, 2, 3))
    return data.OSBORNE_2 - x[0] * exp(-t * x[4]) - peaks


def watson(x: Batch) -> Batch:
    degrees = np.arange(len(x))
    powers = (_one_to(29) / 29) ** degrees
    derivative = (degrees[1:] * powers[:, :-1]) @ x[1:]
    return np.vstack([derivative - (powers @ x) ** 2 - 1, x[0], x[1] - x[0] ** 2 - 1])


def penalty_1(x: Batch) -> Batch:
    return np.vstack([sqrt(1e-5) * (x - 1), (x * x).sum(0) - 0.25])


def penalty_2(x: Batch) -> Batch:
    i = _one_to(len(x))
    grown, target = exp(x / 10), exp(i / 10)
    pairs = grown[1:] + grown[:-1] - target[1:] - target[:-1]
    singles = grown[1:] - exp(-0.1)
    norm = (i[::-1] * x * x).sum(0) - 1
    return np.vstack([x[0] - 0.2, sqrt(1e-5) * pairs, sqrt(1e-5) * singles, norm])


def variably_dimensioned(x: Batch) -> Batch:
    total = (_one_to(len(x)) * (x - 1)).sum(0)
    return np.vstack([x - 1, total, total * total])


def trigonometric(x: Batch) -> Batch:
    versine = 1 - cos(x)
    return versine.sum(0) + _one_to(len(x)) * versine - sin(x)


def brown_almost_linear(x: Batch) -> Batch:
    return np.vstack([x[:-1] + x.sum(0) - (len(x) + 1), x.prod(0) - 1])


def discrete_boundary_value(x: Batch) -> Batch:
    h = 1 / (len(x) + 1)
    before, after = _neighbours(x)
    return 2 * x - before - after + h * h * (x + h * _one_to(len(x)) + 1) ** 3 / 2


def discrete_integral_equation(x: Batch) -> Batch:
    h = 1 / (len(x) + 1)
    t = h * _one_to(len(x))
    kernel = np.minimum(t, t.T) * (1 - np.maximum(t, t.T))
    return x + h / 2 * kernel @ (x + t + 1) ** 3


def broyden_tridiagonal(x: Batch) -> Batch:
    before, after = _neighbours(x)
    return (3 - 2 * x) * x - before - 2 * after + 1


def broyden_banded(x: Batch) -> Batch:
    i = _one_to(len(x))
    offset = i.T - i
    band = (offset >= -5) & (offset <= 1) & (offset != 0)
    return x * (2 + 5 * x * x) + 1 - band @ (x * (1 + x))


def linear_full_rank(x: Batch) -> Batch:
    return np.eye(_LINEAR_RESIDUALS, len(x)) @ x - 2 / _LINEAR_RESIDUALS * x.sum(0) - 1


def linear_rank_1(x: Batch) -> Batch:
    return _one_to(_LINEAR_RESIDUALS) * (_one_to(len(x)) * x).sum(0) - 1


def linear_rank_1_with_zeros(x: Batch) -> Batch:
    rows = _one_to(_LINEAR_RESIDUALS) - 1
    rows[-1] = 0
    return rows * (_one_to(len(x)) * x)[1:-1].sum(0) - 1


def chebyquad(x: Batch) -> Batch:
    shifted = 2 * x - 1
    previous, polynomial = 1, shifted
    residuals = []
    for degree in range(1, len(x) + 1):
        integral = 0 if degree % 2 else -1 / (degree * degree - 1)
        residuals.append(polynomial.sum(0) / len(x) - integral)
        previous, polynomial = polynomial, 2 * shifted * polynomial - previous
    return np.array(residuals)

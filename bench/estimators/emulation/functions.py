"""Standard test functions of computer experiments, on their usual ranges.

Each takes one array for each input. Defaults are tuned on TUNING alone, so HELD_OUT shows what a
user can expect. Each half has a step, a steep front and a narrow oscillation in one input.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt


@dataclass(frozen=True)
class Function:
    formula: Callable[..., np.ndarray]
    ranges: list[tuple[float, float]]

    def inputs(self, unit: np.ndarray) -> np.ndarray:
        """Map points of the unit cube to the function's own ranges."""
        low, high = np.transpose(self.ranges)
        return low + unit * (high - low)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.formula(*X.T)


def borehole(rw, r, tu, hu, tl, hl, length, kw):
    ratio = log(r / rw)
    return (
        2 * pi * tu * (hu - hl) / (ratio * (1 + 2 * length * tu / (ratio * rw**2 * kw) + tu / tl))
    )


def otl_circuit(rb1, rb2, rf, rc1, rc2, beta):
    base, gain = 12 * rb2 / (rb1 + rb2), beta * (rc2 + 9)
    return ((base + 0.74) * gain + 11.35 * rf + 0.74 * rf * gain / rc1) / (gain + rf)


def robot_arm(*x):
    angles, lengths = np.cumsum(x[:4], axis=0), np.array(x[4:])
    return np.hypot((lengths * cos(angles)).sum(0), (lengths * sin(angles)).sum(0))


def ishigami(a, b, c):
    return sin(a) + 7 * sin(b) ** 2 + 0.1 * c**4 * sin(a)


def friedman(a, b, c, d, e):
    return 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def branin(a, b):
    valley = b - 5.1 * a**2 / (4 * pi**2) + 5 * a / pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * pi)) * cos(a) + 10


def step(a, b, c):
    return (a + 0.5 * b > 0.7) + 0.5 * sin(3 * b) + c**2


def front(a, b):
    return np.tanh(20 * (b - 0.5 - 0.2 * sin(4 * a))) + a


def gramacy_lee_6(a, b, c, d, _e, _f):
    return exp(sin((0.9 * (a + 0.48)) ** 10)) + b * c + d


def wing_weight(area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint):
    cosine = cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    size = area**0.758 * fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return 0.036 * shape * size + area * paint


def piston(mass, area, volume, spring, pressure, ambient, gas):
    force, work = pressure * area + 19.62 * mass - spring * volume / area, pressure * volume
    swept = area / (2 * spring) * (sqrt(force**2 + 4 * spring * work * ambient / gas) - force)
    return 2 * pi * sqrt(mass / (spring + area**2 * work * ambient / (gas * swept**2)))


def hartmann_6(*x):
    sharpness = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    offsets = np.transpose(x)[:, None] - 1e-4 * np.array(centres)
    return -exp(-(offsets**2 * sharpness).sum(2)) @ [1, 1.2, 3, 3.2]


def franke(a, b):
    a, b = 9 * a, 9 * b
    return (
        0.75 * exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def dette_pepelyshev(a, b, *rest):
    curved = 4 * (a - 2 + 8 * b - 8 * b**2) ** 2 + (3 - 4 * b) ** 2
    curved += 16 * sqrt(rest[0] + 1) * (2 * rest[0] - 1) ** 2
    return curved + np.arange(4, 9) @ log(1 + np.cumsum(rest, axis=0)[1:])


def park(a, b, c, d):
    return (sqrt(a**2 + (b + c**2) * d) - a) / 2 + (a + 3 * d) * exp(1 + sin(c))


def genz_step(a, b, c):
    return (a < 0.6) * (b < 0.75) * exp(a + 0.5 * b + 0.7 * c)


def circular_front(a, b):
    return np.arctan(30 * (np.hypot(a + 0.05, b + 0.05) - 0.7))


def gramacy_lee_wave(a, b, c, d, _e):
    return sin(10 * pi * a) / (2 * a) + (a - 1) ** 4 + b * c + d**2


UNIT = (0.0, 1.0)
# fmt: off
TUNING = {f.formula.__name__: f for f in [
    Function(borehole, [(0.05, 0.15), (100, 50000), (63070, 115600), (990, 1110), (63.1, 116),
                        (700, 820), (1120, 1680), (9855, 12045)]),
    Function(otl_circuit, [(50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)]),
    Function(robot_arm, [(0, 2 * pi)] * 4 + [UNIT] * 4),
    Function(ishigami, [(-pi, pi)] * 3),
    Function(friedman, [UNIT] * 5),
    Function(branin, [(-5, 10), (0, 15)]),
    Function(step, [UNIT] * 3),
    Function(front, [UNIT] * 2),
    Function(gramacy_lee_6, [UNIT] * 6),
]}
HELD_OUT = {f.formula.__name__: f for f in [
    Function(wing_weight, [(150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1),
                           (0.08, 0.18), (2.5, 6), (1700, 2500), (0.025, 0.08)]),
    Function(piston, [(30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (90000, 110000),
                      (290, 296), (340, 360)]),
    Function(hartmann_6, [UNIT] * 6),
    Function(franke, [UNIT] * 2),
    Function(dette_pepelyshev, [UNIT] * 8),
    Function(park, [UNIT] * 4),
    Function(genz_step, [UNIT] * 3),
    Function(circular_front, [UNIT] * 2),
    Function(gramacy_lee_wave, [(0.5, 2.5)] + [UNIT] * 4),
]}
# fmt: on
FUNCTIONS = TUNING | HELD_OUT

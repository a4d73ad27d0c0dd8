"""Checks a gradient against the function's own values where a run has ended."""

import numpy as np

from . import _core
from ._checks import Floats


def find_mismatch(
    solver: _core.Solver, x0: Floats, stalled: bool, epsilon: float
) -> dict[str, float] | None:
    """The two slopes along a direction in which they disagree, if one is found.

    It costs one evaluation when all is well. Without it, a wrong gradient that vanishes somewhere
    would pass for convergence.
    """
    point = solver.current
    x, gradient, value = point.copy_x(), point.copy_gradient(), point.value
    sizes = np.maximum(np.abs(x), np.abs(x - x0))
    sizes[sizes == 0] = sizes.max() or 1.0
    # Fixed, irregular signs and sizes: an error in any one component shows.
    directions = [sizes * np.cos(np.arange(1, x.size + 1) ** 2.0)]
    if stalled and gradient.any():
        downhill = -gradient / np.abs(gradient).max()
        directions.insert(0, downhill * sizes.max())
    for direction in directions:
        if slopes := _disagreement(solver, x, value, gradient, direction, epsilon):
            return slopes
    return None


def _disagreement(
    solver: _core.Solver,
    x: Floats,
    value: float,
    gradient: Floats,
    direction: Floats,
    epsilon: float,
) -> dict[str, float] | None:
    """Over a short step the secant lies between the slopes at its ends, even across a kink.

    Curvature's excess shrinks with the step and noise's grows. A wrong gradient's stays the same.
    """
    length = np.abs(direction).max()
    unit = direction / length
    claimed, excesses = float(gradient @ unit), []
    for step in length * max(1e-4, epsilon**0.3) / np.array([1, 6, 36]):
        trial = solver.probe(x + step * unit)
        if trial is None:
            return None
        with np.errstate(all="ignore"):
            measured, at_end = (trial.value - value) / step, trial.copy_gradient() @ unit
            excess = measured - np.clip(measured, min(claimed, at_end), max(claimed, at_end))
            allowed = abs(at_end - claimed) + 0.01 * abs(claimed) + 8 * epsilon * abs(value) / step
        if trial.value == value or not abs(excess) > allowed:
            return None
        excesses.append(excess)
        if not 0.7 < excess / excesses[0] < 1.4:
            return None
    norm = np.linalg.norm(unit)
    return {"claimed": claimed / norm, "measured": measured / norm}

"""Fresh starts for a run that is stuck above its goal."""

import math
import zlib

import numpy as np
from scipy.optimize import OptimizeResult

from ._checks import Floats
from ._data import Data
from ._descent import Descent
from ._model import Architecture
from ._status import Status

# A run is stuck when its loss falls slower than this power of the iterations, and the goal is
# then more than DISTANCE e-foldings of the iterations away.
STUCK_POWER = 0.05
DISTANCE = 100
FIRST_LOOK = 18

# The last part of each budget goes to the best start, in case the goal cannot be reached at all.
SEARCH_SHARE = 0.7

_DEAD_ENDS = (Status.CONVERGED, Status.ROUNDING_FLOOR)


def seek_goal(descent: Descent, data: Data) -> tuple[Status, OptimizeResult, int]:
    """Continues a started descent. Returns the status, the best point and the restarts made."""
    run, architecture = descent.run, data.recipe.loss.architecture
    rng = np.random.default_rng(zlib.crc32(run.solver.current.copy_x().tobytes()))
    best, restarts = None, 0
    while _is_stuck(descent):
        point = run.describe(run.solver.best)
        best = point if best is None or point.fun < best.fun else best
        descent.start(_lively_weights(architecture, *data.input_moments(), rng))
        restarts += 1
    has_ended = run.status is not None and run.status not in (*_DEAD_ENDS, Status.NON_FINITE_START)
    if best is not None and not run.solver.best.value <= best.fun and not has_ended:
        if run.can_evaluate:
            descent.start(best.x)
        else:
            run.status = Status(run.solver.exhausted())
    descent.advance()
    run.judge_floor()
    status, point = run.conclude()
    return status, point if best is None or point.fun <= best.fun else best, restarts


def _is_stuck(descent: Descent) -> bool:
    """Advances until the run is stuck with budget left to search, or until that cannot happen."""
    run = descent.run
    descent.advance(FIRST_LOOK)
    while run.spent() < SEARCH_SHARE and run.can_evaluate:
        if run.status is not None:
            return run.status in _DEAD_ENDS
        before, age = run.solver.current.value, descent.age
        if descent.advance(max(FIRST_LOOK, age // 3)) is None and run.spent() < SEARCH_SHARE:
            value = run.solver.current.value
            power = math.log(before / value) / math.log(descent.age / age)
            if power < min(STUCK_POWER, math.log(value / run.solver.f_goal) / DISTANCE):
                return run.can_evaluate
    return False


def _lively_weights(
    architecture: Architecture, mean: Floats, deviation: Floats, rng: np.random.Generator
) -> Floats:
    """Random weights that put each unit's bend inside the range of its inputs.

    Small weights leave all units nearly linear, and would lead back to the same plateau.
    """
    weights = rng.uniform(-1, 1, architecture.n_weights)
    for layer in architecture.matrices(weights):
        slopes, bias = layer[:, :-1], layer[:, -1]
        slopes *= 0.7 / deviation / np.linalg.norm(slopes, axis=1, keepdims=True)
        bias[:] = 0.4 * bias - (slopes * mean).sum(axis=1)
        mean = np.array(0.5 if architecture.activation == "logistic" else 0.0)
        deviation = np.array(0.5)
    layer *= 0.7
    return weights

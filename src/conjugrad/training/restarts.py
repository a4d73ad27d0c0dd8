"""Fresh starts for a run that is stuck above its goal."""

import math
import zlib

import numpy as np
from scipy.optimize import OptimizeResult

from .._util.checks import Floats
from ..model.architecture import Architecture
from ..optimize.status import Status
from .trainer import Trainer

# A run is stuck when its loss falls slower than this power of the iterations, and the goal is
# then more than DISTANCE e-foldings of the iterations away.
STUCK_POWER = 0.05
DISTANCE = 100
FIRST_LOOK = 18

# The last part of each budget goes to the best start, in case the goal cannot be reached at all.
SEARCH_SHARE = 0.7

_DEAD_ENDS = (Status.CONVERGED, Status.ROUNDING_FLOOR)


def seek_goal(trainer: Trainer) -> tuple[Status, OptimizeResult, int]:
    """Continues one started network. Returns the status, the best point and the restarts made."""
    (run,), ((rows, _),) = trainer.runs, trainer.problems
    rng = np.random.default_rng(zlib.crc32(trainer.weights.tobytes()))
    best, restarts = None, 0
    while _is_stuck(trainer):
        point = run.describe(run.solver.best)
        best = point if best is None or point.fun < best.fun else best
        trainer.restart([_spread_weights(rows.encoding.architecture, *rows.input_moments(), rng)])
        restarts += 1
    can_go_back = trainer.advance(0) in (None, *_DEAD_ENDS, Status.NON_FINITE_START)
    status = None
    if best is not None and not run.solver.best.value <= best.fun and can_go_back:
        status = run.exhausted()
        if status is None:
            trainer.restart([best.x])
    status = trainer.finish() if status is None else status
    point = run.answer(status)
    return status, point if best is None or point.fun <= best.fun else best, restarts


def _is_stuck(trainer: Trainer) -> bool:
    """Advances until the run is stuck with budget left to search, or until that cannot happen."""
    (descent,) = trainer.descents
    run, status = descent.run, trainer.advance(FIRST_LOOK)
    while trainer.spent() < SEARCH_SHARE and run.exhausted() is None:
        if status is not None:
            return status in _DEAD_ENDS
        before, age = run.value, descent.age
        status = trainer.advance(max(FIRST_LOOK, age // 3))
        if status is None and trainer.spent() < SEARCH_SHARE and descent.age > age > 0:
            power = math.log(before / run.value) / math.log(descent.age / age)
            if power < min(STUCK_POWER, math.log(run.value / run.solver.f_goal) / DISTANCE):
                return run.exhausted() is None
    return False


def _spread_weights(
    architecture: Architecture, mean: Floats, deviation: Floats, rng: np.random.Generator
) -> Floats:
    """Random weights that put each unit's bend inside the range of its inputs.

    The idea is Nguyen and Widrow's (1990). Small weights leave all units nearly linear, and would
    lead back to the same plateau.
    """
    flat = rng.uniform(-1, 1, architecture.n_weights)
    stages = zip(architecture.parameters(flat), architecture.activations, strict=True)
    for (weights, biases), activation in stages:
        weights *= 0.7 / deviation / np.linalg.norm(weights, axis=1, keepdims=True)
        biases[:] = 0.4 * biases - (weights * mean).sum(axis=1)
        mean, deviation = np.array(0.5 if activation == "logistic" else 0.0), np.array(0.5)
    flat[-architecture.stages[-1].size :] *= 0.7
    return flat

"""Why a run stopped, and what to do about it."""

from enum import IntEnum

import numpy as np
from scipy.optimize import OptimizeResult

from .._core import Stop
from .._util.checks import Floats


class Status(IntEnum):
    """Why a run stopped. The result's `message` says what to do next.

    Attributes
    ----------
    GOAL_REACHED, CONVERGED, ROUNDING_FLOOR
        Success: `f_goal` was met, the gradient is negligible, or rounding hides any further gain.
    STALLED, NON_FINITE_START, UNBOUNDED, DIVERGED, GRADIENT_MISMATCH
        Something is wrong with the function or the start.
    MAX_ITER, MAX_EVALS, MAX_TIME, CALLBACK
        The user's own limit ended the run.
    LEVELLED, EARLY_STOPPED
        An estimator's loss, or its validation loss, stopped falling.

    Examples
    --------
    >>> cg.minimize(lambda x: x[0] ** 2, [1.0], max_iter=0).status is cg.Status.MAX_ITER
    True
    """

    __module__ = "conjugrad"

    CONVERGED = Stop.CONVERGED
    GOAL_REACHED = Stop.GOAL_REACHED
    ROUNDING_FLOOR = Stop.ROUNDING_FLOOR
    MAX_ITER = Stop.MAX_ITER
    MAX_EVALS = Stop.MAX_EVALS
    MAX_TIME = Stop.MAX_TIME
    CALLBACK = 6
    NON_FINITE_START = Stop.NON_FINITE_START
    UNBOUNDED = Stop.UNBOUNDED
    GRADIENT_MISMATCH = 9
    STALLED = 10
    DIVERGED = Stop.DIVERGED
    # Only the estimators stop for these two reasons.
    LEVELLED = 12
    EARLY_STOPPED = 13


SUCCESSES = (Status.CONVERGED, Status.GOAL_REACHED, Status.ROUNDING_FLOOR)

MESSAGES = {
    Status.CONVERGED: "Converged: the gradient is negligible. Lower tol for more digits.",
    Status.GOAL_REACHED: "Reached the goal, f_goal. Lower it to go further.",
    Status.ROUNDING_FLOOR: (
        "Reached the rounding floor at a stationary point: the precision of the function allows "
        "no more progress. To go lower, try another start."
    ),
    Status.MAX_ITER: "Used all max_iter iterations. Raise max_iter, or start again from x.",
    Status.MAX_EVALS: "Used all max_evals evaluations. Raise max_evals, or start again from x.",
    Status.MAX_TIME: "Used all max_time seconds. Raise max_time, or start again from x.",
    Status.CALLBACK: "Stopped by the callback. Start again from x to go on.",
    Status.NON_FINITE_START: (
        "The value or the gradient is not finite (NaN or inf) at the start. Choose a starting "
        "point where both are finite, or scale the data."
    ),
    Status.UNBOUNDED: (
        "The function seems unbounded below: it kept falling as far as float64 can follow. "
        "Check its sign, or add a penalty."
    ),
    Status.GRADIENT_MISMATCH: (
        "The gradient disagrees with the function: along one direction it gives a slope of "
        "{claimed:.6g}, but the function's values give {measured:.6g}. Check the gradient's code, "
        "or pass jac=None."
    ),
    Status.STALLED: (
        "Stalled: no step lowers the value beyond rounding, though the gradient is not negligible "
        "or cannot be trusted. The function may have a kink, noise or the edge of its domain here, "
        "or be badly scaled. Smooth or rescale it, or try another method."
    ),
    Status.DIVERGED: "Diverged: the value grew without bound. Lower learning_rate or momentum.",
    Status.LEVELLED: "The loss has levelled off. Lower tol to train for longer.",
    Status.EARLY_STOPPED: (
        "The validation loss stopped falling, and its best weights were restored. Raise "
        "n_iter_no_change to wait longer."
    ),
}


def finish(
    point: OptimizeResult,
    status: Status,
    message: str,
    method: str,
    history: Floats,
    f_goal: float | None,
) -> OptimizeResult:
    """Completes a result. `history` has three rows: values, evaluations and seconds."""
    success = status in SUCCESSES
    if success and f_goal is not None and point.fun > f_goal:
        success, message = False, f"{message} The value there is above f_goal."
    point.update(
        success=success,
        status=status,
        message=message,
        method=method,
        history=history[0],
        history_nfev=history[1].astype(np.int64),
        history_time=history[2],
    )
    return point

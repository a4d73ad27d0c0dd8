"""Section 2 of the paper: the exact methods for a quadratic."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import norm
from scipy.optimize import OptimizeResult
from scipy.sparse.linalg import LinearOperator

from .._util import checks
from .._util.checks import EPSILON, Floats
from .audit import irregular
from .status import MESSAGES, SUCCESSES, Status, finish
from .stopping import Callback, Observer, Stopping

DEFAULT_TOL = 1e-12

_MESSAGES = {
    **MESSAGES,
    Status.UNBOUNDED: "Q is not positive definite: the function is unbounded below. Check Q.",
    Status.STALLED: (
        "Used every direction without reaching the minimum. Give n directions that are Q-conjugate."
    ),
}


def minimize_quadratic(
    Q: Any,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    directions: ArrayLike | None = None,
    *,
    f_goal: float | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    callback: Callback | None = None,
    verbose: bool = False,
) -> OptimizeResult:
    """Minimise ``x @ Q @ x / 2 - b @ x`` by conjugate gradients (algorithm 23).

    Parameters
    ----------
    Q : array, sparse matrix or LinearOperator
        Symmetric and positive definite.
    b : array of shape (n,)
    x0 : array, optional
        Zeros by default.
    directions : array of shape (k, n), optional
        One direction in each row, taken in turn (equations 8 and 9) in place of the gradients'.
    tol : float, optional
        Stop when the gradient's norm is this share of b's: 1e-12 by default.
    max_evals : int, optional
        Products with Q. With no budget at all, 100 n + 100.
    f_goal, max_iter, max_time, callback, verbose
        As for `train`.

    Returns
    -------
    scipy.optimize.OptimizeResult
        As from `minimize`. `nfev` counts the products with Q.

    Examples
    --------
    >>> cg.minimize_quadratic([[3, 1], [1, 2]], [1, 1]).x.round(6).tolist()
    [0.2, 0.4]
    """
    stopping = Stopping(f_goal, tol, max_iter, max_evals, max_time, callback, verbose)
    b = checks.finite("b", b)
    if b.ndim != 1 or b.size == 0:
        raise ValueError(f"b must be a vector that is not empty; got shape {b.shape}.")
    n = b.size
    x = np.zeros(n) if x0 is None else checks.finite("x0", x0)
    if x.shape != (n,):
        raise ValueError(f"x0 must have shape ({n},), like b; got {x.shape}.")
    if directions is not None:
        directions = checks.finite("directions", directions)
        if directions.ndim != 2 or directions.shape[1] != n:
            raise ValueError(f"directions must have shape (k, {n}); got {directions.shape}.")
        if not directions.any(axis=1).all():
            raise ValueError("directions must not include a zero vector.")
    with Observer(stopping) as observer:
        return _Quadratic(_operator(Q, n), b, x, stopping).solve(directions, observer)


def _operator(Q: Any, n: int) -> Callable[[Floats], Floats]:
    is_operator = isinstance(Q, LinearOperator)
    Q = Q if is_operator else checks.numeric("Q", Q).astype(np.float64, copy=False)
    if Q.shape != (n, n):
        raise ValueError(f"Q must have shape ({n}, {n}) to match b; got {Q.shape}.")
    if is_operator:
        return lambda v: checks.finite("The product with Q", Q @ v.copy())
    checks.require_finite("Q", Q.data if sparse.issparse(Q) else Q)
    # Two products test symmetry without forming the transpose.
    probe = irregular(n)
    if norm(Q @ probe - probe @ Q) > 1e-6 * norm(Q @ probe):
        raise ValueError("Q must be symmetric.")
    return Q.__matmul__


class _Quadratic:
    def __init__(
        self, times_Q: Callable[[Floats], Floats], b: Floats, x: Floats, stopping: Stopping
    ) -> None:
        self.times_Q, self.b, self.x, self.stopping = times_Q, b, x, stopping
        self.nit, self.nfev = 0, int(x.any())
        self.g = times_Q(x) - b if self.nfev else -b
        self.yardstick = norm(b) or norm(self.g)
        self.history = [(self.value(), self.nfev, perf_counter() - stopping.started)]

    def value(self) -> float:
        return 0.5 * float(self.x @ (self.g - self.b))

    def describe(self) -> OptimizeResult:
        return OptimizeResult(
            x=self.x.copy(),
            fun=self.history[-1][0],
            jac=self.g.copy(),
            nit=self.nit,
            nfev=self.nfev,
        )

    def stop(self) -> Status | None:
        limits, size = self.stopping, norm(self.g, check_finite=False)
        value, _, seconds = self.history[-1]
        tol = DEFAULT_TOL if limits.tol is None else limits.tol
        max_evals = limits.max_evals if limits.has_budget else 100 * self.b.size + 100
        tests = (
            (Status.GOAL_REACHED, limits.f_goal is not None and value <= limits.f_goal),
            (Status.CONVERGED, size <= tol * self.yardstick),
            (Status.ROUNDING_FLOOR, size <= EPSILON * self.yardstick),
            (Status.MAX_ITER, limits.max_iter is not None and self.nit >= limits.max_iter),
            (Status.MAX_EVALS, max_evals is not None and self.nfev >= max_evals),
            (Status.MAX_TIME, limits.max_time is not None and seconds >= limits.max_time),
        )
        return next((status for status, holds in tests if holds), None)

    def solve(self, directions: Floats | None, observer: Observer) -> OptimizeResult:
        d = -self.g  # 23b
        while (status := self.stop()) is None:
            if directions is not None:
                if self.nit == len(directions):
                    is_solved = norm(self.g) <= math.sqrt(EPSILON) * self.yardstick
                    status = Status.ROUNDING_FLOOR if is_solved else Status.STALLED
                    break
                d = directions[self.nit]
            d = d / norm(d)  # keeps d'Qd in range; the step and beta make up for it
            Qd = self.times_Q(d)
            self.nfev += 1
            curvature = d @ Qd
            if not curvature > 0:
                status = Status.UNBOUNDED
                break
            step = -(d @ self.g) / curvature  # 9, 23c
            self.x += step * d  # 8, 23d
            self.g += step * Qd  # 10, 23e
            d = (self.g @ Qd) / curvature * d - self.g  # 23f, 23g
            self.nit += 1
            self.history.append((self.value(), self.nfev, perf_counter() - self.stopping.started))
            observer.show(self.history[-1][0], self.nfev)
            if observer.stops(self.describe):
                status = self.stop()
                if status is None or status not in SUCCESSES:
                    status = Status.CALLBACK
                break
        method = "conjugate-gradients" if directions is None else "conjugate-directions"
        history = np.array(self.history).T
        return finish(
            self.describe(), status, _MESSAGES[status], method, history, self.stopping.f_goal
        )

"""The solver for any smooth function, with SciPy's conventions."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult, OptimizeWarning

from . import _checks, _core
from ._audit import find_mismatch
from ._differenced import DifferencedDescent
from ._functions import UserFunction
from ._methods import PAPERS, Method
from ._run import Run
from ._status import Status
from ._stopping import Callback, Stopping, as_result_callback

DEFAULT_TOL = 1e-8
DEFAULT_GRADIENTS = 50_000
# Up to here a dense update takes at most about a tenth of a millisecond.
DENSE_VARIABLES = 1000

_AT_REST = (Status.CONVERGED, Status.ROUNDING_FLOOR, Status.STALLED)


def minimize(
    fun: Callable[..., Any],
    x0: ArrayLike,
    args: Any = (),
    jac: Any = None,
    method: str = "auto",
    *,
    preconditioner: Any = "auto",
    f_goal: float | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    callback: Callback | None = None,
    verbose: bool = False,
    **options: Any,
) -> OptimizeResult:
    """Minimise a smooth function without constraints.

    Parameters
    ----------
    fun : callable
        ``fun(x, *args)`` returns the value or, with ``jac=True``, the value and the gradient.
    x0 : array of any shape
        Every x, gradient and result has this shape.
    jac : True, callable or None
        None takes finite differences, with steps fitted to the function's noise and curvature.
    preconditioner : callable, "auto" or None
        Returns an approximate inverse Hessian, symmetric and positive definite, times a vector.
        "auto" rescales variables that are in different units, except under the paper's methods.
    tol : float, optional
        The relative size at which the gradient is negligible: 1e-8, or 0 (off) with an `f_goal`.
    max_evals : int, optional
        Calls of `fun`. With no budget at all, enough for 50,000 gradients.
    method, f_goal, max_iter, max_time, callback, verbose, **options
        As for `train`.

    Returns
    -------
    scipy.optimize.OptimizeResult
        `success` is true only at a stationary point or the goal.
    """
    stopping = Stopping(f_goal, tol, max_iter, max_evals, max_time, callback, verbose)
    chosen = Method.checked(method, options)
    start = np.atleast_1d(_checks.finite("x0", x0))
    if start.size == 0:
        raise ValueError("x0 is empty.")
    user = UserFunction(fun, jac, args if isinstance(args, tuple) else (args,), start)
    descent = DifferencedDescent(user, start.ravel()) if user.is_differenced else None
    function = descent.function if descent else user.compile()
    run = Run(
        function, chosen, stopping, DEFAULT_TOL, DEFAULT_GRADIENTS * function.cost, start.shape
    )
    start = start.ravel()
    if function.cost > run.solver.max_evals:
        raise ValueError(
            f"max_evals={max_evals} is too small: one gradient by finite differences takes "
            f"{function.cost} evaluations. Raise it, or pass jac."
        )
    if method == "auto":
        is_small = start.size <= DENSE_VARIABLES and chosen.fits_dense(start.size)
        method = "self-scaled-bfgs" if is_small else "lbfgs"
    run.solver.first_move = 0.1 * float(scipy.linalg.norm(start)) or 1.0
    with run.observer:
        run.use(method, _compile_preconditioner(preconditioner, method, user))
        rescales = isinstance(preconditioner, str) and method not in PAPERS
        slopes = None
        if descent:
            descent.solve(run, rescales)
        else:
            run.start(start)
            if rescales:
                _advance_rescaled(run)
            run.advance()
            slopes = _audit_gradient(run, user, start)
        status, point = run.conclude()
        result = run.result(status, point, **slopes or {})
    result.njev = user.gradients
    return result


def _advance_rescaled(run: Run) -> None:
    """Scales the variables at the start, and again if it stalls after their sizes have changed."""
    scales = _variable_scales(run.solver.current)
    if scales is not None:
        run.use(run.name, _core.Diagonal(scales))
    for _ in range(10):
        if run.advance() != Status.ROUNDING_FLOOR or scales is None or not run.can_evaluate:
            return
        old, scales = scales, _variable_scales(run.solver.current)
        if scales is None or np.ptp(np.log(scales / old)) < np.log(1e6):
            return
        run.use(run.name, _core.Diagonal(scales))
        run.rebase()


def _variable_scales(point: _core.Point) -> _checks.Floats | None:
    """A diagonal preconditioner for variables in different units, if the start shows any.

    Units show as large variables with small gradients. Sizes alone prove nothing, so x is trusted
    only as far as a regression of log|gradient| on log|x| bears it out.
    """
    x, gradient = point.copy_x(), point.copy_gradient()
    known = (x != 0) & (gradient != 0) & np.isfinite(gradient)
    if not known.any():
        return None
    sizes = np.log(np.abs(x[known]))
    sizes -= sizes.mean()
    sizes *= np.clip(-(sizes @ np.log(np.abs(gradient[known]))) / (sizes @ sizes + 4), 0, 1)
    if np.ptp(sizes) < np.log(4):
        return None
    scales = np.ones(len(x))
    scales[known] = np.exp(2 * np.clip(sizes, -50, 50))
    return scales


def _compile_preconditioner(given: Any, method: str, user: UserFunction) -> _core.Preconditioner:
    if given is None or (isinstance(given, str) and given == "auto"):
        return _core.Preconditioner()
    if not callable(given):
        raise ValueError(f"preconditioner must be a callable or None; got {given!r:.80}.")
    if method == "backprop":
        raise ValueError("method='backprop' takes no preconditioner.")

    def apply(v: _checks.Floats) -> _checks.Floats:
        product = user.vector("The preconditioner's result", given(v.reshape(user.shape).copy()))
        if not np.isfinite(product).all() or v @ product < 0:
            raise ValueError("The preconditioner must be finite and positive definite.")
        return product

    return _core.PythonPreconditioner(apply, user.size)


def _audit_gradient(run: Run, user: UserFunction, start: _checks.Floats) -> dict[str, float] | None:
    """Corrects the status of a run at rest. Returns both slopes if the user's gradient is wrong."""
    run.judge_floor(user.epsilon)
    if run.status not in _AT_REST:
        return None
    slopes = find_mismatch(run.solver, start, run.status != Status.CONVERGED, user.epsilon)
    if slopes:
        run.status = Status.GRADIENT_MISMATCH
    return slopes


_SCIPY_NAMES = {
    "maxiter": "max_iter",
    "maxfun": "max_evals",
    "maxfev": "max_evals",
    "disp": "verbose",
    "c1": "mu",
    "c2": "eta",
    "maxcor": "memory",
    "maxls": "max_interpolate",
}
_UNUSED = ("eps", "finite_diff_rel_step", "norm", "xrtol", "iprint", "workers")


def scipy_method(
    fun: Callable[..., Any],
    x0: ArrayLike,
    args: Any = (),
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    **options: Any,
) -> OptimizeResult:
    """`minimize` as a `method` for `scipy.optimize.minimize`.

    `options` takes `minimize`'s keywords and SciPy's `maxiter`, `maxfun`, `maxfev`, `gtol`, `ftol`,
    `disp`, `return_all`, `c1`, `c2`, `maxcor` and `maxls`. The smaller of `gtol` and `ftol` sets
    `tol`, which is relative. A Hessian and SciPy's other options are ignored, with a warning.
    """
    if bounds is not None or constraints:
        raise ValueError(
            "conjugrad does not support bounds or constraints. Use SciPy's 'L-BFGS-B' or 'SLSQP', "
            "or change variables."
        )
    unused = {"hess": hess, "hessp": hessp} | {name: options.pop(name, None) for name in _UNUSED}
    if given := [name for name, value in unused.items() if value is not None]:
        warnings.warn(f"conjugrad does not use {', '.join(given)}.", OptimizeWarning, stacklevel=3)
    tolerances = [options.pop(name) for name in ("gtol", "ftol") if options.get(name) is not None]
    if tolerances:
        options["tol"] = min(tolerances)
    options = {_SCIPY_NAMES.get(k, k): value for k, value in options.items() if value is not None}
    if not options.pop("return_all", False):
        return minimize(fun, x0, args, jac, **options)

    path, callback = [np.array(x0, np.float64)], options.pop("callback", None)
    notify = callback and as_result_callback(callback)

    def record(intermediate_result: OptimizeResult) -> Any:
        path.append(intermediate_result.x.copy())
        return notify and notify(intermediate_result)

    result = minimize(fun, x0, args, jac, callback=record, **options)
    result.allvecs = path
    return result

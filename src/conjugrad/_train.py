"""Training a network in place."""

from typing import Any

from scipy.optimize import OptimizeResult

from ._descent import Descent, uses_kronecker
from ._growth import WarmUp, shares
from ._methods import PAPERS, Method
from ._network import Network
from ._objective import Objective
from ._restarts import seek_goal
from ._run import Run
from ._runtime import serial_blas
from ._stopping import Callback, Stopping

DEFAULT_TOL = 1e-6
DEFAULT_EVALS = 10_000


def train(
    net: Network,
    X: Any,
    y: Any,
    method: str = "auto",
    *,
    preconditioner: str | None = "auto",
    loss: str = "squared_error",
    alpha: float = 0.0,
    sample_weight: Any = None,
    n_threads: int | None = None,
    huber_delta: float = 1.0,
    f_goal: float | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    callback: Callback | None = None,
    verbose: bool = False,
    **options: Any,
) -> OptimizeResult:
    """Minimise a network's `Objective`, and leave the best weights seen in the network.

    Parameters
    ----------
    net, X, y, loss, alpha, sample_weight, n_threads, huber_delta
        As for `Objective`.
    method : str
        "auto", "lbfgs", "self-scaled-bfgs", "self-scaled-broyden", "hager-zhang", or one of the
        paper's: "fletcher-reeves", "polak-ribiere", "hestenes-stiefel", "shanno",
        "steepest-descent" and "backprop".
    preconditioner : {"auto", "kronecker", None}
        "auto" is "kronecker", except under the paper's methods.
    f_goal : float, optional
        Stop at this loss. "auto" then restarts from fresh weights when it is stuck above it.
    tol : float, optional
        The relative size at which the gradient is negligible: 1e-6, or 0 (off) with an `f_goal`.
    max_iter, max_evals, max_time : optional
        Budgets of iterations, passes over the data and seconds. With none, `max_evals` is 10,000.
    callback : callable, optional
        ``callback(x)`` or ``callback(intermediate_result)`` after each iteration. It stops the run
        by raising StopIteration or returning True.
    verbose : bool
        Show a progress bar.
    **options
        The method's own: `eta`, `mu`, `max_bracket`, `max_interpolate`, `restart_every`,
        `powell_restart`, `memory`, `memory_limit`, `learning_rate`, `momentum`,
        `classical_momentum`. One that the method does not use is refused.

    Returns
    -------
    scipy.optimize.OptimizeResult
        With `x`, `fun`, `jac`, `nit`, `nfev`, `success`, `status`, `message`, `method`,
        `preconditioner`, `restarts`, `history`, `history_nfev` and `history_time`.
    """
    stopping = Stopping(f_goal, tol, max_iter, max_evals, max_time, callback, verbose)
    chosen = Method.checked(method, options)
    kronecker = uses_kronecker(chosen, preconditioner)
    objective = Objective(net, X, y, loss, alpha, sample_weight, n_threads, huber_delta)
    data, architecture = objective._data, net._model.architecture
    needs_blas = kronecker or method not in PAPERS or architecture.layers.uses_blas()
    run = Run(objective._compile(), chosen, stopping, DEFAULT_TOL, DEFAULT_EVALS)
    with serial_blas(needs_blas), run.observer:
        descent = Descent(run, data, kronecker)
        descent.start(net.weights)
        if method == "auto" and any(shares(data, architecture.n_weights)):
            WarmUp(run, objective, kronecker).train()
        if method == "auto" and f_goal is not None and f_goal > 0:
            status, point, restarts = seek_goal(descent, data)
        else:
            descent.advance()
            run.judge_floor()
            (status, point), restarts = run.conclude(), 0
    result = run.result(status, point)
    result.update(preconditioner="kronecker" if kronecker else None, restarts=restarts)
    net.weights = result.x
    return result

"""conjugrad's side of a race to a given loss."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

import conjugrad as cg
from bench import cores
from bench.peers import Jax
from bench.problem import Problem
from bench.training.trace import Trace

THREADS = 2


@dataclass(frozen=True)
class Run:
    weights: np.ndarray
    seconds: float  # all of them, set-up included; infinite if the goal was missed
    evaluations: int
    method: str
    trace: Trace


def train(problem: Problem, **options: Any) -> Run:
    """Time `cg.train` from outside, and have JAX confirm that it reached any `f_goal`."""
    options |= problem.objective_options | {"tol": 0, "n_threads": THREADS}
    cores.settle()
    # The peers are warm when their clocks start. Nothing but warm code outlives this call.
    cg.train(problem.network(), problem.X, problem.Y, **options | {"max_evals": 3})
    start = time.perf_counter()
    net = problem.network()
    result = cg.train(net, problem.X, problem.Y, **options)
    seconds = time.perf_counter() - start

    times = np.asarray(result.history_time) + (seconds - result.history_time[-1])
    trace = Trace(times.tolist(), np.minimum.accumulate(result.history).tolist())
    loss, _ = Jax(problem).value_and_gradient(np.array(net.weights))
    reached = loss <= options.get("f_goal", math.inf) * (1 + 1e-9)
    return Run(net.weights, seconds if reached else math.inf, result.nfev, result.method, trace)

"""The small suites without a gradient: as they stand, shifted, and from tiny and huge starts."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.optimize

from ..report import geometric_mean, markdown_table
from .judge import BUDGET, Verdict, verdict
from .problem import Problem, Vector
from .solvers import Answer

PEER = "scipy-bfgs"
SOLVERS = (PEER, "scipy-lbfgsb", "auto")


class Variant(NamedTuple):
    factor: float  # multiplies the start
    shift: float  # moves the origin away, by this many times each variable's size at the start


VARIANTS = {
    "standard": Variant(1, 0),
    "shifted": Variant(1, 1e6),
    "tiny start": Variant(1e-12, 0),
    "huge start": Variant(1e4, 0),
}


class Outcome(NamedTuple):
    verdict: Verdict
    calls: int


class _OutOfCalls(Exception):
    """SciPy's BFGS has no limit on calls."""


def _minimize(solver: str, fun: Callable[[Vector], float], x0: Vector, calls: int) -> Answer:
    if solver == "auto":
        import conjugrad as cg

        result = cg.minimize(fun, x0, max_evals=calls)
    elif solver == PEER:
        result = scipy.optimize.minimize(fun, x0, method="BFGS", options={"maxiter": calls})
    else:
        options = {"maxiter": calls, "maxfun": calls}
        result = scipy.optimize.minimize(fun, x0, method="L-BFGS-B", options=options)
    return Answer(result.x, result.success, result.message, result.nit)


def judge(solver: str, problem: Problem, variant: Variant, budget: int = BUDGET) -> Outcome | None:
    """Allows the calls of `budget` forward gradients. None if the start's value is not finite."""
    origin = variant.shift * np.where(problem.x0 == 0, 1, np.abs(problem.x0))
    x0, limit = origin + variant.factor * problem.x0, budget * (problem.x0.size + 1)
    calls, lowest, best = 0, np.inf, x0

    def fun(x: Vector) -> float:
        nonlocal calls, lowest, best
        if calls == limit:
            raise _OutOfCalls
        calls += 1
        value = problem.value(x - origin)
        if value < lowest:
            lowest, best = value, x.copy()
        return value

    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not np.isfinite(problem.value(x0 - origin)):
            return None
        try:
            answer = _minimize(solver, fun, x0.copy(), limit)
        except _OutOfCalls:
            answer = Answer(best, success=False, status="out of calls", iterations=0)
        spacing = np.spacing(np.abs(answer.x))
        answer = answer._replace(x=answer.x - origin)
        return Outcome(verdict(problem, answer, problem.value(answer.x), spacing), calls)


def table(problems: list[Problem], budget: int) -> str:
    rows = []
    for name, variant in VARIANTS.items():
        results = {
            solver: [run for p in problems if (run := judge(solver, p, variant, budget))]
            for solver in SOLVERS
        }
        for solver, outcomes in results.items():
            counts = Counter(outcome.verdict for outcome in outcomes)
            pairs = list(zip(outcomes, results[PEER], strict=True))
            solved = [(a, b) for a, b in pairs if a.verdict == b.verdict == Verdict.SOLVED]
            ratios = [
                f"{geometric_mean(a.calls / b.calls for a, b in some):.2f}" if some else "-"
                for some in (pairs, solved)
            ]
            rows.append([name, solver, *(counts[kind] for kind in Verdict), *ratios])
    kinds = (kind.value for kind in Verdict)
    return markdown_table(
        ["runs", "solver", *kinds, f"calls over {PEER}", "where both solve"], rows
    )

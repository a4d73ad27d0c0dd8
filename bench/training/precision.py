"""Training to high precision: smooth noise-free functions, and the paper's parity problems."""

import argparse
import math
from statistics import median

import numpy as np

from bench import cores, datasets
from bench.datasets import Dataset
from bench.problem import Problem
from bench.report import duration, hardware_line, markdown_table
from bench.training import optimizers, ours
from bench.training.optimizers import LEVENBERG, LONG_MEMORY, REFERENCE
from conjugrad.parity import evaluations
from conjugrad.parity._experiment import BUDGET as PARITY_BUDGET
from conjugrad.parity._experiment import GOAL as PARITY_GOAL
from conjugrad.parity._paper import ARCHITECTURES, TABLES, best_cell

HIDDEN = (20, 20)
ROWS = 1920
EVALUATIONS = 5000
GOAL = 1e-8


def _rmse(problem: Problem, weights: np.ndarray, test: Dataset) -> float:
    net = problem.network()
    net.weights = weights
    return float(np.sqrt(np.mean((net.predict(test.X) - test.y) ** 2)))


def _equal_time(problem: Problem, test: Dataset) -> tuple[float, float, float]:
    """Return L-BFGS-B's time for its evaluations, its test RMSE in that time, and ours."""
    short = optimizers.run(REFERENCE, problem, max_evals=EVALUATIONS)
    seconds = short.trace.seconds[-1]
    long = optimizers.run(LONG_MEMORY, problem, max_time=seconds)
    theirs = min(_rmse(problem, run.best_weights, test) for run in (short, long))
    return seconds, theirs, _rmse(problem, ours.train(problem, max_time=seconds).weights, test)


def _equal_loss(problem: Problem, max_time: float) -> tuple[float, float]:
    """Return Levenberg-Marquardt's time to the goal, and ours."""
    trace = optimizers.run(LEVENBERG, problem, goal=GOAL, max_time=max_time).trace
    return trace.time_to(GOAL), ours.train(problem, f_goal=GOAL, max_time=max_time).seconds


def _smooth_rows(name: str, seeds: int, max_time: float) -> tuple[list[str], list[str]]:
    train, test = datasets.smooth(name, ROWS, seed=0), datasets.smooth(name, 10_000, seed=1)
    problems = [Problem.from_dataset(train, HIDDEN, 0.0, seed) for seed in range(seeds)]

    seconds, theirs, our = np.median([_equal_time(problem, test) for problem in problems], axis=0)
    errors = [name, duration(seconds), f"{theirs:.1e}", f"{our:.1e}", f"**{theirs / our:.1f}x**"]

    theirs, our = np.median([_equal_loss(problem, max_time) for problem in problems], axis=0)
    times = [duration(t) if t < math.inf else f"over {duration(max_time)}" for t in (theirs, our)]
    bound = "over " if theirs == math.inf else ""
    ratio = f"**{bound}{min(theirs, max_time) / our:.1f}x**" if our < math.inf else "missed"
    return errors, [name, *times, ratio]


def smooth(seeds: int, max_time: float) -> None:
    with cores.limited_to(ours.THREADS):
        errors, times = zip(
            *(_smooth_rows(n, seeds, max_time) for n in datasets.SMOOTH), strict=True
        )
    print(f"\nTanh layers {HIDDEN}, {ROWS:,} points, no penalty; medians of {seeds} seeds.")
    print(f"\n### Test RMSE in the time L-BFGS-B takes for {EVALUATIONS:,} evaluations\n")
    header = ["Function", "Time", "L-BFGS-B, better of memory 10 and 50", "conjugrad", "Lower by"]
    print(markdown_table(header, errors))
    print(f"\n### Time to a loss of {GOAL:.0e}\n")
    print(markdown_table(["Function", LEVENBERG, "conjugrad", "Speed-up"], times))


def parity(seeds: int) -> None:
    rows = []
    for sizes in ARCHITECTURES:
        best = min(best_cell(method, sizes) for method in TABLES)
        counts = evaluations(sizes, seeds, "auto")
        solved = f"{sum(map(math.isfinite, counts))} of {seeds}"
        figures = [f"{count:,.0f}" for count in (median(counts), max(counts), best)]
        rows.append(["-".join(map(str, sizes)), solved, *figures])
    print(f"\n### Parity: evaluations to a loss of {PARITY_GOAL:.0e}, within {PARITY_BUDGET:,}\n")
    print(markdown_table(["Network", "Solved", "Median", "Most", "Best of Table 7"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["smooth", "parity"])
    parser.add_argument("--seeds", type=int, default=3, help="starts for each smooth function")
    parser.add_argument("--parity-seeds", type=int, default=100)
    parser.add_argument("--max-time", type=float, default=20, help="seconds to reach the goal in")
    args = parser.parse_args()
    print(hardware_line("jax"))
    if args.only != "parity":
        smooth(args.seeds, args.max_time)
    if args.only != "smooth":
        parity(args.parity_seeds)


if __name__ == "__main__":
    main()

"""Burgers' equation at `solve`'s defaults, against its exact solution."""

import argparse
import time

import numpy as np
from scipy.special import softmax
from scipy.stats import qmc

import conjugrad as cg
from bench.report import duration, hardware_line, markdown_table

VISCOSITY = 0.01 / np.pi


def exact(points: np.ndarray) -> np.ndarray:
    """Cole and Hopf's integral, by the trapezoidal rule, which converges fast on a Gaussian."""
    z = np.linspace(-14, 14, 561)
    y = points[:, :1] - 2 * np.sqrt(VISCOSITY * points[:, 1:]) * z
    shares = softmax(-np.cos(np.pi * y) / (2 * np.pi * VISCOSITY) - z**2, axis=1)
    return -(shares * np.sin(np.pi * y)).sum(axis=1)


def _edge(rng: np.random.Generator) -> np.ndarray:
    points = rng.uniform([-1, 0], [1, 1], (512, 2))
    points[:256, 1], points[256:, 0] = 0, np.sign(points[256:, 0])
    return points


def solve(seed: int, threads: int, max_evals: int | None) -> tuple[cg.Network, float]:
    sobol, net = qmc.Sobol(2, seed=seed), cg.Network([2, 20, 20, 20, 1], seed=seed)
    law = cg.Residual(
        lambda x, u: u.d(1) + u[0] * u.d(0) - VISCOSITY * u.d(0, 0),
        lambda: qmc.scale(sobol.random(4096), [-1, 0], [1, 1]),
    )
    conditions = cg.Residual(lambda x, u: u[0] + np.sin(np.pi * x[:, 0]), _edge)
    start = time.perf_counter()
    cg.solve(net, [law, conditions], n_threads=threads, max_evals=max_evals)
    return net, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--max-evals", type=int)
    args, rows = parser.parse_args(), []
    grid = np.dstack(np.meshgrid(np.linspace(-1, 1, 256), np.linspace(0, 0.99, 100))).reshape(-1, 2)
    truth = exact(grid)
    for seed in range(args.seeds):
        net, seconds = solve(seed, args.threads, args.max_evals)
        error = np.linalg.norm(net.predict(grid)[:, 0] - truth) / np.linalg.norm(truth)
        rows.append([seed, f"{error:.1e}", duration(seconds)])
    print(hardware_line())
    print(markdown_table(["Seed", "Relative error", "Time"], rows))


if __name__ == "__main__":
    main()

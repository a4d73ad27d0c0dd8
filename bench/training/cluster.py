"""What a Dask cluster adds to an evaluation, and what a second worker gains.

The workers are one-thread processes on this machine, so no network's latency is in the figures.
"""

import argparse
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import conjugrad as cg
from bench.report import duration, hardware_line, markdown_table
from bench.training.scale import COLUMNS, USUAL, count, network, noisy, seconds_of

CHUNKS = 4
TINY_ROWS = 16 * CHUNKS
WORKERS = (1, 2)


@contextmanager
def _cluster(workers: int) -> Iterator[None]:
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            # The scheduler serves HTTP even with no dashboard, by default on a fixed port.
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster),
    ):
        yield


def _lazy_data(rows: int) -> tuple[da.Array, da.Array]:
    """Return arrays whose chunks the workers generate, so that the client sends no rows."""
    size = rows // CHUNKS
    parts = [dask.delayed(noisy)(size, seed) for seed in range(CHUNKS)]
    X = da.concatenate([da.from_delayed(part.X, (size, COLUMNS), float) for part in parts])
    y = da.concatenate([da.from_delayed(part.y, (size, 1), float) for part in parts])
    return X, y


def _evaluate(X: Any, y: Any, repeats: int) -> tuple[float, np.ndarray]:
    """Return an evaluation's median seconds, and the gradient."""
    net = network()
    evaluate = partial(cg.Objective(net, X, y, n_threads=1), net.weights)
    _, gradient = evaluate()
    return median(seconds_of(evaluate) for _ in range(repeats)), gradient


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=count, nargs="+", default=[600_000, 2_000_000])
    parser.add_argument("--repeats", type=int, default=9, help="ten times as many on tiny chunks")
    args = parser.parse_args()
    repeats = {TINY_ROWS: 10 * args.repeats} | dict.fromkeys(args.rows, args.repeats)

    local, gradients = {}, {}
    for rows, times in repeats.items():
        X, y = dask.compute(*_lazy_data(rows), scheduler="synchronous")
        local[rows], gradients[rows] = _evaluate(X, y, times)
    remote = {}
    for workers in WORKERS:
        with _cluster(workers):
            for rows, times in repeats.items():
                remote[rows, workers], gradient = _evaluate(*_lazy_data(rows), times)
                np.testing.assert_allclose(gradient, gradients[rows], rtol=1e-9, atol=1e-12)

    print(hardware_line("dask", "distributed"))
    print(f"Median time of an evaluation: hidden layers {USUAL}, {CHUNKS} chunks.")
    tiny = {workers: remote[TINY_ROWS, workers] for workers in WORKERS}
    table = [[n, duration(t), f"**{duration(t - local[TINY_ROWS])}**"] for n, t in tiny.items()]
    print(f"\n### Overhead, on {TINY_ROWS} rows\n")
    print(markdown_table(["Workers", "Evaluation", "Beyond one without Dask"], table))
    table = []
    for rows in args.rows:
        one, two = (remote[rows, workers] for workers in WORKERS)
        table.append(
            [f"{rows:,}", *map(duration, (local[rows], one, two)), f"**{one / two:.2f}x**"]
        )
    header = ["Rows", "One thread without Dask", "One worker", "Two workers", "Speed-up"]
    print(f"\n### Two workers against one\n\n{markdown_table(header, table)}")


if __name__ == "__main__":
    main()

"""Generated tables that are long, sparse or full of categories, each beside its usual peer."""

import argparse
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import root_mean_squared_error
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import conjugrad as cg
from bench.report import duration, hardware_line, markdown_table

Row = tuple[str, str, str, str]
TEST_ROWS = 20_000


def _fit(model: Any, X: Any, y: np.ndarray, repeats: int = 1) -> tuple[float, float]:
    """The median time of a fit on all but the last rows, and its RMSE on those."""
    train, times = (X[:-TEST_ROWS], y[:-TEST_ROWS]), []
    for _ in range(repeats):
        start = time.perf_counter()
        model.fit(*train)
        times.append(time.perf_counter() - start)
    error = root_mean_squared_error(y[-TEST_ROWS:], model.predict(X[-TEST_ROWS:]))
    return float(np.median(times)), error


def _row(case: str, model: str, seconds: float, error: float) -> Row:
    return case, model, duration(seconds), f"{error:.4f}"


def long(rng: np.random.Generator, threads: int) -> Iterator[Row]:
    from lightgbm import LGBMRegressor

    X = rng.uniform(size=(1_000_000 + TEST_ROWS, 20))
    a, b, c, d, e = X.T[:5]
    signals = {
        "Friedman's function": 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e,
        "thresholds": 4.0 * (a > 0.6) * (b < 0.7) + 3 * (c > 0.3) * d - 2 * (e > 0.85),
    }
    for name, signal in signals.items():
        case, y = f"1,000,000 x 20, {name}", signal + rng.normal(size=len(X))
        peer = _fit(LGBMRegressor(n_jobs=threads, verbose=-1), X, y, 3)
        yield _row(case, "LightGBM", *peer)
        for label, limit in (("`max_time` of 0.45 of that", 0.45 * peer[0]), ("default", None)):
            ours = cg.MLPRegressor(max_time=limit, random_state=0, n_threads=threads)
            yield _row(case, f"conjugrad, {label}", *_fit(ours, X, y, 3 if limit else 1))


def mostly_zeros(rng: np.random.Generator, threads: int) -> Iterator[Row]:
    X = sparse.random_array((5000 + TEST_ROWS, 10_000), density=0.003, rng=rng).tocsr()
    for share in (1.0, 0.1):
        signal = X @ (rng.normal(size=10_000) * (rng.random(10_000) < share))
        y = signal / signal.std() + 0.1 * rng.normal(size=len(signal))
        case = f"5,000 x 10,000 at 0.3%, {share:.0%} of the columns matter"
        yield _row(case, "scikit-learn's MLP", *_fit(MLPRegressor(random_state=0), X, y))
        ours = cg.MLPRegressor(random_state=0, n_threads=threads)
        tracemalloc.start()
        ours.fit(X[:-TEST_ROWS], y[:-TEST_ROWS])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield _row(case, f"conjugrad, in {peak / 1e6:.0f} MB", *_fit(ours, X, y, 3))


def categories(rng: np.random.Generator, threads: int) -> Iterator[Row]:
    from catboost import CatBoostRegressor

    codes = rng.integers(100_000, size=500_000 + TEST_ROWS)
    a, b, c, noise = rng.normal(size=(4, len(codes)))
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes], "a": a, "b": b, "c": c})
    y = rng.normal(size=100_000)[codes] + np.sin(2 * a) + b * c + 0.3 * noise
    case, quiet = "500,000 x 4, 100,000 categories", {"silent": True, "allow_writing_files": False}
    peer = CatBoostRegressor(cat_features=["shop"], thread_count=threads, **quiet)
    yield _row(case, "CatBoost", *_fit(peer, X, y))
    yield _row(case, "conjugrad", *_fit(cg.MLPRegressor(random_state=0, n_threads=threads), X, y))


PARTS = {"long": long, "sparse": mostly_zeros, "categories": categories}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(args.threads):
        rows = [
            r for name in args.parts for r in PARTS[name](np.random.default_rng(0), args.threads)
        ]
    print(hardware_line("scikit-learn"))
    print(markdown_table(["Data", "Model", "Fit time", "Test RMSE"], rows))


if __name__ == "__main__":
    main()

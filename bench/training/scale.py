"""Time and peak memory as the rows, the width and the depth grow. Needs Linux.

Every call is measured in a fresh process that has only imported the library and loaded the data.
"""

import argparse
import multiprocessing
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import rosen, rosen_der

import conjugrad as cg
from bench.datasets import Dataset
from bench.report import duration, hardware_line, markdown_table

COLUMNS = 20
NOISE = 0.5
USUAL = (32, 32)
LARGER = {"10x width": (320, 320), "10x depth": (32,) * 20}
INPUTS = ("float64", "float32", "memory-mapped")
ESTIMATORS = ("MLPRegressor", "MLPClassifier")
CALLS = (
    "Objective",
    "train",
    *(f"{name}.{method}" for name in ESTIMATORS for method in ("fit", "predict", "jacobian")),
)
TRAIN_EVALS = 3


def signal(X: np.ndarray, n_outputs: int) -> np.ndarray:
    """Sum waves in fixed random directions: about unit variance, and no network's exact form."""
    rng, waves = np.random.default_rng(12345), 12
    directions = rng.normal(size=(COLUMNS, waves)) * 1.5 / np.sqrt(COLUMNS)
    phases = rng.uniform(0, 2 * np.pi, waves)
    heights = rng.normal(size=(waves, n_outputs))
    return np.sin(X @ directions + phases) @ (heights * np.sqrt(2 / np.sum(heights**2, axis=0)))


def noisy(rows: int, seed: int) -> Dataset:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, COLUMNS))
    return Dataset(X, signal(X, 1) + NOISE * rng.standard_normal((rows, 1)))


def network(hidden: Sequence[int] = USUAL) -> cg.Network:
    return cg.Network([COLUMNS, *hidden, 1], seed=0)


def count(text: str) -> int:
    """Read a command-line count, which may be written as 1e6."""
    return int(float(text))


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _status() -> dict[str, int]:
    """Return this process's counters, with sizes in bytes."""
    fields = re.findall(r"^(\w+):\s+(\d+)( kB)?$", Path("/proc/self/status").read_text(), re.M)
    return {name: int(value) * (1024 if unit else 1) for name, value, unit in fields}


@dataclass(frozen=True)
class Case:
    folder: Path
    rows: int
    hidden: tuple[int, ...]
    fit_seconds: float

    def save(self) -> None:
        data = noisy(self.rows, seed=0)
        for name, array in (("X", data.X), ("y", data.y[:, 0]), ("labels", data.y[:, 0] > 0)):
            for dtype in ("float64", "float32"):
                np.save(self.folder / f"{name}_{dtype}.npy", array.astype(dtype, copy=False))

    def load(self, call: str, kind: str) -> list[np.ndarray]:
        dtype, mode = ("float64", "r") if kind == "memory-mapped" else (kind, None)
        names = ("X", "labels" if call.startswith("MLPClassifier") else "y")
        return [np.load(self.folder / f"{name}_{dtype}.npy", mmap_mode=mode) for name in names]

    def estimator(self, call: str) -> Any:
        """Return the estimator that a call needs, fitted on a few rows if it is to predict."""
        name, _, method = call.partition(".")
        if name not in ESTIMATORS:
            return None
        model = getattr(cg, name)(self.hidden, max_time=self.fit_seconds, random_state=0)
        if method != "fit":
            X, y = self.load(call, "memory-mapped")
            model.set_params(max_iter=1).fit(X[:500], y[:500])
        return model


def _bind(call: str, model: Any, net: cg.Network, X: np.ndarray, y: np.ndarray) -> Callable:
    if call == "Objective":
        return lambda: cg.Objective(net, X, y)(net.weights)
    if call == "train":
        return partial(cg.train, net, X, y, max_evals=TRAIN_EVALS)
    method = call.partition(".")[2]
    return partial(model.fit, X, y) if method == "fit" else partial(getattr(model, method), X)


def _measure(case: Case, call: str, kind: str, model: Any) -> tuple[float, int]:
    """Return a call's seconds, and its peak bytes beyond the caller's arrays and any result."""
    X, y = case.load(call, kind)
    # A mapped file is paged in first, so that its pages are in the baseline and not in the peak.
    X.sum(), y.sum()
    run = _bind(call, model, network(case.hidden), X, y)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before, start = _status(), time.perf_counter()
    result = run()
    times, after = [time.perf_counter() - start], _status()
    libraries = after["RssFile"] - before["RssFile"]
    peak = after["VmHWM"] - before["VmRSS"] - libraries - getattr(result, "nbytes", 0)
    del result
    while len(times) < 5 and sum(times) < 0.5:
        times.append(seconds_of(run))
    return median(times), max(peak, 0)


def _time_evaluation(case: Case) -> float:
    net = network(case.hidden)
    evaluate = partial(cg.Objective(net, *case.load("Objective", "float64")), net.weights)
    times: list[float] = []
    while len(times) < 3 or (len(times) < 25 and sum(times) < 1):
        times.append(seconds_of(evaluate))
    return median(times)


def _in_fresh_process(function: Callable, *args: Any) -> Any:
    # The server imports once and runs nothing, which saves a second for each measurement.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["conjugrad.estimators"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *args).result()


def _call_row(case: Case, call: str, kinds: Sequence[str]) -> list[str]:
    model, size = case.estimator(call), 8 * case.rows * (COLUMNS + 1)
    figures = [_in_fresh_process(_measure, case, call, kind, model) for kind in kinds]
    times = [duration(seconds) for seconds, _ in figures]
    return [call, *times, *(f"{peak / size:.2f}x ({peak / 1e6:,.0f} MB)" for _, peak in figures)]


def scale(sizes: Sequence[int], larger_rows: int, fit_seconds: float, folder: Path | None) -> None:
    print(
        f"{COLUMNS} columns. Objective is built and evaluated once, train makes {TRAIN_EVALS} "
        f"evaluations, and fit has max_time={fit_seconds:g}. Times are medians, but a call of over "
        "half a second is timed once. Memory is the peak beyond the caller's arrays and the "
        "result, over the float64 size of X and y."
    )
    plans = [(str(USUAL), USUAL, rows, INPUTS) for rows in sizes]
    plans += [(*item, larger_rows, INPUTS[:1]) for item in LARGER.items() if larger_rows]
    evaluations = []
    for label, hidden, rows, kinds in plans:
        with TemporaryDirectory(dir=folder) as name:
            case = Case(Path(name), rows, hidden, fit_seconds)
            case.save()
            seconds = _in_fresh_process(_time_evaluation, case)
            table = [_call_row(case, call, kinds) for call in CALLS]
        header = ["Call", *(f"{figure}, {kind}" for figure in ("Time", "Memory") for kind in kinds)]
        print(f"\n### {label}, {rows:,} rows\n\n{markdown_table(header, table)}", flush=True)
        counts = [f"{network(hidden).weights.size:,}", f"{rows:,}"]
        evaluations.append([label, *counts, duration(seconds), f"{1e9 * seconds / rows:,.0f} ns"])
    header = ["Hidden layers", "Weights", "Rows", "Per evaluation", "Per row"]
    print(f"\n### One evaluation of an Objective\n\n{markdown_table(header, evaluations)}")


def _difference(found: Any, expected: Any) -> float:
    # Reducing first spares a temporary as large as the result. np.max keeps a NaN.
    extremes = np.array([np.min(found, axis=0), np.max(found, axis=0)])
    return float(np.max(np.abs(extremes - expected)) / np.max(np.abs(expected)))


def _overflow_checks(repeats: int, period: int) -> Iterator[tuple[str, float]]:
    """Yield each check's name and its relative difference from the result on `period` rows."""
    rng, net, rows = np.random.default_rng(0), network((4,)), repeats * period
    # Overlapping windows on a repeating sequence: rows that differ, at one byte each.
    sequence = np.tile(rng.integers(-2, 3, period, np.int8), repeats + 1)
    X, y = sliding_window_view(sequence, COLUMNS)[:rows], sequence[COLUMNS : COLUMNS + rows]
    value, gradient = cg.Objective(net, X, y)(net.weights)
    expected = cg.Objective(net, X[:period], y[:period])(net.weights)
    yield "Objective's value, int8", _difference([value], expected[0])
    yield "Objective's gradient, int8", _difference([gradient], expected[1])
    outputs = net.predict(X).reshape(repeats, period, 1)
    yield "predict, int8", _difference(outputs, net.predict(X[:period]))
    del outputs

    # Only float64 reaches the core in one piece. Zeros that are never written take no memory.
    whole = np.zeros((rows, COLUMNS))
    whole[-period:] = X[:period]
    for method in (net.predict, net.jacobian):
        result = method(whole)
        first = _difference(result[:-period], method(whole[:1])[0])
        last = _difference(result[None, -period:], method(X[:period]))
        del result
        yield f"{method.__name__}, float64", float(np.max([first, last]))


def overflow(elements: int) -> None:
    period = 1009  # a prime, so that a wrapped index lands on another row
    # The last period lies wholly past the limit.
    repeats = elements // (COLUMNS * period) + 2
    checks = dict(_overflow_checks(repeats, period))
    failed = [name for name, difference in checks.items() if not difference < 1e-9]
    rows = [[name, f"{d:.1e}", "no" if name in failed else "yes"] for name, d in checks.items()]
    print(f"\n### X of {repeats * period * COLUMNS:,} elements against {period:,} rows\n")
    print(markdown_table(["Call", "Relative difference", "Agrees"], rows))
    if failed:
        sys.exit(f"Wrong results: {'; '.join(failed)}")


def _small_fit(index: int) -> None:
    # Sizes vary, so that a cache keyed on them would show as growth.
    rng = np.random.default_rng(index)
    hidden = rng.integers(2, 17, rng.integers(1, 3)).tolist()
    data = noisy(int(rng.integers(30, 1000)), index)
    X, y = data.X, data.y[:, 0]
    method = str(rng.choice(["auto", "lbfgs", "polak-ribiere", "shanno", "hager-zhang"]))
    match index % 4:
        case 0:
            cg.train(network(hidden), X, y, method, max_iter=5)
        case 1:
            cg.minimize(rosen, X[0], jac=rosen_der, method=method, max_iter=10)
        case 2:
            cg.MLPRegressor(hidden, max_iter=5, random_state=index).fit(X, y).predict(X)
        case 3:
            model = cg.MLPClassifier(hidden, max_iter=5, n_networks=int(rng.integers(1, 3)))
            model.set_params(random_state=index).fit(X, y > np.median(y)).predict(X)


def soak(fits: int) -> None:
    rows, times = [], []
    for done in range(1, fits + 1):
        times.append(seconds_of(partial(_small_fit, done)))
        if done % max(fits // 10, 1) == 0 or done == fits:
            time.sleep(0.1)  # lets the threads of the last ensemble finish exiting
            status = _status()
            memory = f"{status['VmRSS'] / 1e6:.1f} MB"
            rows.append([f"{done:,}", memory, status["Threads"], duration(median(times))])
            times.clear()
    print("\n### Small fits in one process: train, minimize and both estimators in turn\n")
    print(markdown_table(["Fits", "Resident memory", "Threads", "Median fit"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", type=count, nargs="*", default=[10**5, 10**6, 10**7])
    add("--larger-rows", type=count, default=10**5, help="for the wide and deep networks; 0: skip")
    add("--fit-seconds", type=float, default=4.0, help="the estimators' max_time")
    add("--folder", type=Path, help="for temporary files, of about 270 bytes a row")
    add(
        "--overflow",
        type=count,
        nargs="?",
        const=2**31,
        metavar="ELEMENTS",
        help="instead, check results on an X of over 2^31 elements, which takes 19 GB",
    )
    add(
        "--soak",
        type=count,
        nargs="?",
        const=10_000,
        metavar="FITS",
        help="instead, watch memory and threads over 10,000 small fits",
    )
    args = parser.parse_args()
    print(hardware_line("scikit-learn"))
    if args.soak:
        soak(args.soak)
    if args.overflow:
        overflow(args.overflow)
    if not (args.soak or args.overflow):
        scale(args.rows, args.larger_rows, args.fit_seconds, args.folder)


if __name__ == "__main__":
    main()

"""One fit of one model to one design, and what is recorded of it."""

import io
import time
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import norm, qmc
from threadpoolctl import threadpool_limits

from bench.estimators.emulation.functions import FUNCTIONS

Record = dict[str, Any]
TEST_ROWS = 2000
OVERSHOOT = 0.2  # how far past the edge an input goes, as a share of its range


class Case(NamedTuple):
    function: str
    rows: int
    noise: float  # its standard deviation, over the function's
    seed: int


class Sample(NamedTuple):
    X: np.ndarray
    truth: np.ndarray
    y: np.ndarray


def samples(case: Case) -> tuple[Sample, Sample, Sample]:
    """A Latin hypercube to fit, test points within it, and test points past its edge."""
    function = FUNCTIONS[case.function]
    width = len(function.ranges)
    rng = np.random.default_rng([zlib.crc32(case.function.encode()), case.rows, case.seed])
    design = qmc.LatinHypercube(width, seed=rng).random(case.rows)
    within, beyond = rng.random((2, TEST_ROWS, width))
    # One input of each point passes its upper end. Below the lower, some formulas are undefined.
    moved = rng.integers(width, size=TEST_ROWS)
    beyond[np.arange(TEST_ROWS), moved] = 1 + OVERSHOOT * rng.random(TEST_ROWS)
    deviation = case.noise * function(function.inputs(within)).std()

    def observe(unit: np.ndarray) -> Sample:
        X = function.inputs(unit)
        return Sample(X, function(X), function(X) + deviation * rng.normal(size=len(X)))

    return observe(design), observe(within), observe(beyond)


@contextmanager
def timed(record: Record, threads: int) -> Iterator[None]:
    # SMT prints a matrix's eigenvalues whenever it fails to factor one.
    with threadpool_limits(threads), warnings.catch_warnings(), redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")  # the peers warn whenever a length reaches its bound
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        record["fit_seconds"] = time.perf_counter() - wall
        record["cpu_seconds"] = time.process_time() - cpu
        record["threads"] = threads


def _interval(model: Any, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and half width of the 95% interval."""
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(X).T
        return (low + high) / 2, (high - low) / 2
    mean, std = model.predict(X, return_std=True)
    return mean, norm.ppf(0.975) * std


def measure(model: Any, case: Case, threads: int) -> Record:
    """Error is against the noiseless function, and coverage is of new noisy observations."""
    train, within, beyond = samples(case)
    record: Record = case._asdict()
    with timed(record, threads):
        model.fit(train.X, train.y)
    errors = model.predict(within.X) - within.truth
    record["error"] = float(np.sqrt(np.mean(errors**2)) / within.truth.std())
    for place, test in (("within", within), ("beyond", beyond)):
        centre, half_width = _interval(model, test.X)
        reach = np.abs(test.y - centre) / np.maximum(half_width, 1e-100)
        record[f"coverage_{place}"] = float(np.mean(reach <= 1))
        # The factor by which every interval could shrink and still cover 95%.
        record[f"width_{place}"] = float(1 / np.quantile(reach, 0.95))
    return record

"""Trains an estimator's networks side by side."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

from scipy.optimize import OptimizeResult

from .. import _core
from .._checks import Floats
from .._data import LocalData
from .._run import PAUSE_SECONDS
from .._runtime import serial_blas
from .._stopping import Stopping, as_result_callback
from ._fit import Member, MemberFit, Plan

Start = tuple[Floats, list[Floats]]  # weights, and each layer's decay


def train_members(
    plan: Plan, starts: Sequence[Start], is_warm: bool, stopping: Stopping, n_threads: int
) -> list[Member]:
    """Whole networks are the cheapest thing to run in parallel, so threads go to them first."""
    is_local = isinstance(plan.data, LocalData)
    available = n_threads or _core.default_threads()
    # A cluster is already busy with one network's rows.
    workers = min(available, len(starts)) if is_local else 1
    waves = math.ceil(len(starts) / workers)
    cancelled, one_at_a_time = threading.Event(), threading.Lock()
    notify = stopping.callback and as_result_callback(stopping.callback)

    def poll() -> None:
        if cancelled.is_set():
            raise CancelledError

    def train(index: int) -> Member:
        def callback(intermediate_result: OptimizeResult) -> Any:
            intermediate_result.network = index
            with one_at_a_time:
                return notify and notify(intermediate_result)

        poll()
        seconds = stopping.max_time and stopping.max_time * (index // workers + 1) / waves
        own = replace(stopping, max_time=seconds, callback=notify and callback)
        weights, alphas = starts[index]
        threads = available // workers if is_local else n_threads
        return MemberFit(plan, alphas, own, threads, poll).train(weights, is_warm)

    with serial_blas():
        if workers == 1:
            return [train(index) for index in range(len(starts))]
        with ThreadPoolExecutor(workers) as pool:
            try:
                futures = [pool.submit(train, index) for index in range(len(starts))]
                pending = set(futures)
                while pending:
                    # A signal that lands on another thread does not end this one's wait.
                    done, pending = wait(pending, PAUSE_SECONDS)
                    for future in done:
                        future.result()
                return [future.result() for future in futures]
            finally:
                cancelled.set()

"""The user's stopping rules, callback and progress bar."""

import inspect
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, Self

import numpy as np
from scipy.optimize import OptimizeResult

from . import _checks

Callback = Callable[..., Any]

# From 3.14, reading a signature evaluates its annotations, whose names may exist only for mypy.
if sys.version_info >= (3, 14):
    from annotationlib import Format

    _signature = partial(inspect.signature, annotation_format=Format.STRING)
else:
    _signature = inspect.signature


@dataclass(frozen=True)
class Stopping:
    f_goal: float | None = None
    tol: float | None = None
    max_iter: int | None = None
    max_evals: int | None = None
    max_time: float | None = None
    callback: Callback | None = None
    verbose: bool = False
    started: float = field(default_factory=perf_counter)

    def __post_init__(self) -> None:
        for name, least in (("max_iter", 0), ("max_evals", 1)):
            if getattr(self, name) is not None:
                _checks.integer(name, getattr(self, name), least)
        for name, low, ends in (
            ("f_goal", -math.inf, "[)"),
            ("tol", 0, "[)"),
            ("max_time", 0, "[]"),
        ):
            if getattr(self, name) is not None:
                _checks.number(name, getattr(self, name), low, ends=ends)
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be callable; got {self.callback!r}.")
        _checks.flag("verbose", self.verbose)

    @property
    def has_budget(self) -> bool:
        return any(limit is not None for limit in (self.max_iter, self.max_evals, self.max_time))


def as_result_callback(callback: Callback) -> Callback:
    """SciPy's rule: a parameter named intermediate_result gets the result, and any other gets x."""
    with suppress(ValueError):  # built-ins have no signature
        if set(_signature(callback).parameters) == {"intermediate_result"}:
            return lambda result: callback(intermediate_result=result)
    return lambda result: callback(result.x)


class Observer:
    def __init__(self, stopping: Stopping) -> None:
        self.stopping = stopping
        self.notify = None if stopping.callback is None else as_result_callback(stopping.callback)
        self.bar: Any = None

    def __enter__(self) -> Self:
        if self.stopping.verbose:
            from tqdm.auto import tqdm

            self.bar = tqdm(total=self.stopping.max_evals, unit=" evals")
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def show(self, value: float, evaluations: int) -> None:
        if self.bar is not None:
            self.bar.set_postfix_str(f"loss={value:.6g}", refresh=False)
            self.bar.update(evaluations - self.bar.n)

    def stops(self, describe: Callable[[], OptimizeResult]) -> bool:
        """Tells the callback of a new iterate, and returns whether it asks to stop."""
        if self.notify is None:
            return False
        try:
            answer = self.notify(describe())
        except StopIteration:
            return True
        return answer is True or answer is np.True_

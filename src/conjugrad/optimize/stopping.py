"""The user's stopping rules, callback and progress bar."""

import inspect
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from scipy.optimize import OptimizeResult

from .._util import checks
from .status import SUCCESSES, Status

Callback = Callable[..., Any]
UNLIMITED = 1 << 60


class Budget(NamedTuple):
    """Limits on work. The times are readings of `perf_counter`."""

    iterations: int
    evaluations: int
    started: float
    deadline: float

    def spent(self, iterations: int, evaluations: int) -> float:
        """The share used of whichever limit is nearest its end."""
        return max(
            iterations / max(self.iterations, 1),
            evaluations / self.evaluations,
            (perf_counter() - self.started) / max(self.deadline - self.started, 1e-9),
        )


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
                checks.integer(name, getattr(self, name), least)
        for name, low, ends in (
            ("f_goal", -math.inf, "[)"),
            ("tol", 0, "[)"),
            ("max_time", 0, "[]"),
        ):
            if getattr(self, name) is not None:
                checks.number(name, getattr(self, name), low, ends=ends)
        if self.callback is not None and not callable(self.callback):
            raise ValueError(f"callback must be callable; got {self.callback!r}.")
        checks.flag("verbose", self.verbose)

    @property
    def has_budget(self) -> bool:
        return any(limit is not None for limit in (self.max_iter, self.max_evals, self.max_time))

    def budget(self, default_evals: int = UNLIMITED) -> Budget:
        """`default_evals` applies if the user set no limit of any kind."""
        return Budget(
            int(min(UNLIMITED if self.max_iter is None else self.max_iter, UNLIMITED)),
            int(
                min(self.max_evals or (UNLIMITED if self.has_budget else default_evals), UNLIMITED)
            ),
            self.started,
            self.started + (math.inf if self.max_time is None else self.max_time),
        )

    def tolerance(self, default: float) -> float:
        """A run with a goal goes on to it, unless the user also gave a tolerance."""
        return self.tol if self.tol is not None else default if self.f_goal is None else 0


def as_result_callback(callback: Callback) -> Callback:
    """SciPy's rule: a parameter named intermediate_result gets the result, and any other gets x."""
    with suppress(ValueError):  # built-ins have no signature
        if set(_signature(callback).parameters) == {"intermediate_result"}:
            return lambda result: callback(intermediate_result=result)
    return lambda result: callback(result.x)


class Progress(Protocol):
    """Work that an observer can follow: one run, or several in step."""

    @property
    def iterations(self) -> int: ...
    @property
    def evaluations(self) -> int: ...
    @property
    def value(self) -> float: ...
    def step(self, iterations: int) -> Status | None: ...
    def describe(self) -> OptimizeResult: ...


class Observer:
    """Shows the progress bar and calls the callback."""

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

    def follow(self, work: Progress, iterations: int = UNLIMITED) -> Status | None:
        """Advances the work. Returns why it stopped, or None after all these iterations."""
        last = work.iterations + iterations
        while True:
            done = work.iterations
            status = work.step(last - done if self.notify is None else min(last - done, 1))
            if self.bar is not None:
                self.show(work.value, work.evaluations)
            has_moved = self.notify is not None and work.iterations > done
            if has_moved and self.stops(work.describe) and status not in SUCCESSES:
                return Status.CALLBACK
            if status is not None or work.iterations >= last:
                return status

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

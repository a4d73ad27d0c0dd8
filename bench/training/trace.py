"""The course of an optimizer's run, as loss against time."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Trace:
    """The lowest loss so far, and the seconds spent, after each evaluation."""

    seconds: list[float] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)

    def time_to(self, goal: float) -> float:
        """Return when the loss first reached `goal`; infinity if it never did."""
        times = (t for t, loss in zip(self.seconds, self.losses, strict=True) if loss <= goal)
        return next(times, math.inf)

    def loss_after(self, evaluations: int) -> float:
        return self.losses[:evaluations][-1]


class Finished(Exception):
    """Raised through an optimizer, so that all of them stop by the same rules."""


class Recorder:
    """Fills a `Trace`, and raises `Finished` at the goal or at the end of a budget."""

    def __init__(
        self, goal: float = -math.inf, max_time: float = math.inf, max_evals: float = math.inf
    ) -> None:
        self.trace = Trace()
        self.best_weights: np.ndarray | None = None
        self._goal, self._max_time, self._max_evals = goal, max_time, max_evals
        self.start()

    def start(self) -> None:
        """Set the clock to zero. A peer calls this once it is compiled and warm."""
        self._origin = time.perf_counter()

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = time.perf_counter()
        yield
        self._origin += time.perf_counter() - before

    def record(self, loss: float, weights: np.ndarray | None = None) -> None:
        seconds = time.perf_counter() - self._origin
        losses = self.trace.losses
        best = losses[-1] if losses else math.inf
        if loss < best:
            best = loss
            self.best_weights = None if weights is None else weights.copy()
        self.trace.seconds.append(seconds)
        losses.append(best)
        if best <= self._goal or seconds >= self._max_time or len(losses) >= self._max_evals:
            raise Finished

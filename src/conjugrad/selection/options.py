"""An estimator's options, checked."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from .._util import checks
from .._util.runtime import thread_option
from ..model.architecture import ACTIVATIONS
from ..optimize.methods import Method
from ..optimize.stopping import Stopping

MAX_NETWORKS = 1000


@dataclass(frozen=True)
class Options:
    """None stands for "auto", and a `validation_fraction` of 0 for no early stopping."""

    hidden: tuple[int, ...] | None
    activation: str | None
    n_networks: int | None
    alpha: float | None
    tol: float | None
    patience: float
    validation_fraction: float
    method: Method
    stopping: Stopping
    n_threads: int

    @classmethod
    def of(cls, estimator: Any) -> "Options":
        def unless_auto(name: str, check: Callable[[str, Any], Any]) -> Any:
            value = getattr(estimator, name)
            return None if isinstance(value, str) and value == "auto" else check(name, value)

        tol = None if estimator.tol is None else checks.number("tol", estimator.tol, 0)
        patience = estimator.n_iter_no_change
        fraction = checks.number("validation_fraction", estimator.validation_fraction, 0, 1, "()")
        limits = estimator.max_iter, None, estimator.max_time, estimator.callback, estimator.verbose
        return cls(
            unless_auto("hidden_layer_sizes", _widths),
            unless_auto("activation", partial(checks.choice, options=("auto", *ACTIVATIONS))),
            unless_auto("n_networks", _network_count),
            unless_auto("alpha", partial(checks.number, low=0)),
            tol,
            patience if patience == math.inf else checks.integer("n_iter_no_change", patience, 1),
            fraction * checks.flag("early_stopping", estimator.early_stopping),
            Method.checked(estimator.method, {}),
            Stopping(None, 0 if tol == 0 else None, *limits),
            thread_option(estimator.n_threads),
        )

    @property
    def is_linear(self) -> bool:
        return self.hidden == () or self.activation == "identity"

    def allows_evidence(self, n_outputs: int) -> bool:
        """It has its own method and its own kinds of network, or else gives one of one output."""
        if self.method.name != "auto" or self.is_linear or self.tol is not None:
            return False
        if self.hidden is None:
            return self.activation is None
        is_smooth = self.activation != "relu"
        return is_smooth and n_outputs == 1 and (self.n_networks or 1) == 1

    def quiet(self) -> "Options":
        """For a cluster's worker, which can reach neither the callback nor the screen."""
        return replace(self, stopping=replace(self.stopping, callback=None, verbose=False))

    def restarted(self) -> "Options":
        """On this machine's clock, and on one thread."""
        return replace(self, stopping=replace(self.stopping, started=perf_counter()), n_threads=1)


def _widths(name: str, sizes: Any) -> tuple[int, ...]:
    sizes = sizes if np.iterable(sizes) and not isinstance(sizes, str) else (sizes,)
    return tuple(checks.integer(f"each of {name}", size, 1) for size in sizes)


def _network_count(name: str, count: Any) -> int:
    return int(checks.number(name, checks.integer(name, count, 1), 1, MAX_NETWORKS, "[]"))


def random_generator(random_state: Any) -> np.random.Generator:
    # As in scikit-learn, None follows NumPy's global seed, and a RandomState is drawn from.
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = (random_state or np.random).randint(1 << 31)
    return checks.generator("random_state", random_state)

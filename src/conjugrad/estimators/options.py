"""An estimator's options, checked; and what to use in place of scikit-learn's other ones."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, ParamSpec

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


_STEP_SIZES = ("learning_rate", "learning_rate_init", "power_t", "momentum", "nesterovs_momentum")
_INSTEAD = {
    "solver": "Use method, which is best left at 'auto'.",
    "max_fun": "Use max_iter or max_time.",
    **dict.fromkeys(("batch_size", "shuffle"), "Leave it out: every step uses all the rows."),
    **dict.fromkeys(
        (*_STEP_SIZES, "beta_1", "beta_2", "epsilon"),
        "Leave it out: a line search chooses each step.",
    ),
}


def refuse_foreign(names: Iterable[str], error: type[Exception]) -> None:
    if foreign := [name for name in names if name in _INSTEAD]:
        advice = " ".join(f"{name}: {_INSTEAD[name]}" for name in foreign)
        raise error(f"conjugrad does not take these options of scikit-learn's MLP. {advice}")


Arguments = ParamSpec("Arguments")


def explains_foreign(init: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """scikit-learn reads the options from the signature, which therefore cannot take others."""

    @wraps(init)
    def checked(*arguments: Arguments.args, **options: Arguments.kwargs) -> None:
        refuse_foreign(options, TypeError)
        init(*arguments, **options)

    return checked

"""Section 4.4 of the paper, with the conventions that it leaves unstated."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from .. import _core
from .._util.checks import Floats
from ..fitting import train
from ..network import Network

GOAL = 1e-6
BUDGET = 50_000


def parity_data(bits: int) -> tuple[Floats, Floats]:
    """Every pattern of zeros and ones, with targets 0.1 for even parity and 0.9 for odd."""
    X = np.array(list(product((0.0, 1.0), repeat=bits)))
    return X, 0.1 + 0.8 * (X.sum(axis=1) % 2)


def train_parity(sizes: Sequence[int], seed: int, method: str, **options: Any) -> OptimizeResult:
    X, y = parity_data(sizes[0])
    # Table 1 fits a gradient that is summed over the patterns; the objective averages it.
    for rate in {"learning_rate", "momentum"} & options.keys():
        options[rate] *= len(X)
    net = Network(sizes, activation="logistic", output="logistic", init="uniform", seed=seed)
    return train(net, X, y, method, f_goal=GOAL, max_evals=BUDGET, **options)


def evaluations(sizes: Sequence[int], seeds: int, method: str, **options: Any) -> Floats:
    """The evaluations that each seed takes to reach the goal, infinite for a failure."""

    def count(seed: int) -> float:
        result = train_parity(sizes, seed, method, **options)
        return result.nfev if result.fun <= GOAL else np.inf

    with ThreadPoolExecutor(_core.default_threads()) as pool:
        return np.array(list(pool.map(count, range(seeds))))

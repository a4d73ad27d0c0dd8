"""The description of the options that both estimators have."""

import inspect
from typing import TypeVar

Estimator = TypeVar("Estimator")

_SHARED_OPTIONS = """
    hidden_layer_sizes : sequence of int or "auto"
        "auto" is two layers (three for 6 or more networks), wider for more rows and outputs.
    activation : {"auto", "tanh", "logistic", "relu", "silu", "softplus", "identity"}
        "auto" is "tanh" for layer sizes that you give. Otherwise it is "silu" in the regressor and
        "relu" in the classifier.
    alpha : float or "auto"
        Weight decay on the scaled problem, as in scikit-learn. "auto" chooses it on held-out rows.
    method : str
        As for `conjugrad.train`.
    n_networks : int or "auto"
        How many networks to average. "auto" is 1 for layer sizes that you give, and otherwise 1 to
        4: more for fewer rows.
    max_iter, max_time : optional
        Budgets for the whole fit, in iterations and seconds.
    tol : float, optional
        Stop when 20 iterations lower the loss by less than this share. 0 turns the test off.
    early_stopping : bool
        Hold out `validation_fraction` of the rows, stop after `n_iter_no_change` iterations without
        a gain on them, and restore the best weights.
    warm_start : bool
        Go on from the last fit's weights, scaling and decay.
    callback : callable, optional
        As for `conjugrad.train`. With several networks, x has one row for each.
    verbose : bool
        Show a progress bar.
    random_state : int, NumPy generator or None
    n_threads : int, optional
        It never changes a result."""


def documented(estimator: type[Estimator]) -> type[Estimator]:
    # Python strips a docstring's margin from 3.13 on, so neither text may count on having one.
    own, shared = inspect.cleandoc(estimator.__doc__ or ""), inspect.cleandoc(_SHARED_OPTIONS)
    estimator.__doc__ = own.replace("{shared options}", shared)
    return estimator

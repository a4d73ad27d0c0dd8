"""The description of the options and attributes that both estimators have."""

import inspect
from typing import TypeVar

Estimator = TypeVar("Estimator")

_SHARED_OPTIONS = """
    hidden_layer_sizes : sequence of int or "auto"
        "auto" is a mixture of unlike models, weighed by how well they predict.
    activation : {"auto", "tanh", "logistic", "relu", "silu", "softplus", "sin", "identity"}
        "auto" is "tanh" for layer sizes that you give.
    categorical_features : list of names, list of indices, boolean mask or None
        Columns to take as categories, beside those of text or of a categorical dtype.
    alpha : float or "auto"
        Weight decay on the scaled problem, as in scikit-learn. "auto" chooses it from the data.
    method : str
        As for `conjugrad.train`.
    n_networks : int or "auto"
        How many networks of each kind to average. "auto" is 1 for layer sizes that you give, and
        otherwise 1 or 2.
    max_iter, max_time : optional
        Budgets for the whole fit, in iterations and seconds. Time to spare is spent on further
        kinds of network.
    tol : float, optional
        Stop when 20 iterations lower the loss by less than this share. 0 turns the test off.
    early_stopping : bool
        Hold out `validation_fraction` of the rows, stop after `n_iter_no_change` iterations without
        a gain on them, and restore the best weights.
    validation_fraction : float
    n_iter_no_change : int or inf
    warm_start : bool
        With `alpha` or a budget, go on from the last fit's networks and decay.
    callback : callable, optional
        As for `conjugrad.train`. x holds the networks now in training.
    verbose : bool
        Show a progress bar.
    random_state : int, NumPy generator or None
    n_threads : int, optional
        It never changes a result."""

_SHARED_ATTRIBUTES = """
    coefs_, intercepts_ : list of arrays
        Each layer's weights and biases, which act on `network_inputs(X)`. Of a mixture, they are
        those of the largest part.
    feature_importances_ : array of shape (features,)
        How much the predictions change when a column is shuffled, as shares that sum to one.
    activation_, alpha_, method_
        What was used.
    status_, message_, n_iter_, n_evals_
        What was chosen, why the fit stopped, and what it took.
    loss_, loss_curve_, validation_loss_curve_
        The scaled training loss with its decay, at the end and at each iteration; and the
        validation loss at each iteration, or None.
    n_features_in_, feature_names_in_, n_outputs_
        As in scikit-learn."""


def documented(estimator: type[Estimator]) -> type[Estimator]:
    # Python strips a docstring's margin from 3.13 on, so neither text may count on having one.
    text = inspect.cleandoc(estimator.__doc__ or "")
    for name, shared in (("options", _SHARED_OPTIONS), ("attributes", _SHARED_ATTRIBUTES)):
        text = text.replace(f"{{shared {name}}}", inspect.cleandoc(shared))
    estimator.__doc__ = text
    return estimator

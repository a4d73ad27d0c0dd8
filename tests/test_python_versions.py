"""What newer Pythons do differently with docstrings and annotations."""

import inspect
import sys
from typing import TYPE_CHECKING

import numpy as np
import pytest

import conjugrad as cg

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult


@pytest.mark.parametrize("estimator", [cg.MLPRegressor, cg.MLPClassifier])
def test_every_shared_option_starts_at_the_docstrings_margin(estimator):
    text = inspect.getdoc(estimator)
    assert "\nParameters\n----------\nhidden_layer_sizes : " in text
    assert "\nn_threads : int, optional\n    It never" in text


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_a_callbacks_annotations_are_never_evaluated():
    def of_result(intermediate_result: OptimizeResult) -> None:
        seen.append(intermediate_result.x)

    def of_x(x: OptimizeResult | np.no_such_name) -> None:
        seen.append(x)

    for callback in (of_result, of_x):
        seen = []
        result = cg.minimize(lambda x: (x @ x, 2 * x), [1.0, 2.0], jac=True, callback=callback)
        assert np.array_equal(seen[-1], result.x)

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from conjugrad.equations.dual import _RULES, Dual

A, B = np.array([0.2, 0.5, 0.9]), np.array([0.7, 0.3, 0.6])


def check(function, a=A, b=B):
    found = function(Dual(a, {"a": 1.0}), Dual(b, {"b": 1.0}))
    assert_allclose(found.value, function(a.copy(), b), rtol=1e-14)
    for key, (da, db) in zip("ab", 1e-6 * np.eye(2), strict=True):
        expected = (function(a + da, b + db) - function(a - da, b - db)) / 2e-6
        assert_allclose(found.slopes.get(key, 0.0) + 0 * a, expected, atol=1e-7, rtol=1e-7)


@pytest.mark.parametrize("ufunc", _RULES, ids=lambda ufunc: ufunc.__name__)
def test_each_rule(ufunc):
    check(lambda a, b: ufunc(*(a, b)[: ufunc.nin]), A + (ufunc is np.arccosh))


def in_place(a, b):
    total = np.ones(3)
    total += a
    total *= b
    return total


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: 1 - a**3 * b + (-a) ** 2 + a**0 + 2**b + a**-1 + abs(a - b).real,
        lambda a, b: np.where(a > b, a * a, 3.0) + np.clip(a * b, 0.145, 0.5) + np.sign(a) * b,
        lambda a, b: np.sum([a, b * a], axis=0) + sum([a, b]) + np.zeros_like(a),
        lambda a, b: (np.array([[1, 2], [3, 4.0]]) @ np.stack([a, a * b]))[1],
        lambda a, b: (np.stack([a, b]) * a).sum(axis=0),
        lambda a, b: a ** np.arange(3),
        in_place,
    ],
)
def test_expressions(function):
    check(function)


def test_a_branch_that_is_not_taken_may_be_nan():
    with np.errstate(invalid="ignore"):
        check(lambda a, b: np.where(a > 0.3, np.sqrt(a - 0.3), b))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (np.mean, "np.mean"),
        (lambda a: a.sum(), "method sum"),
        (lambda a: np.roll(a, 1), "np.roll"),
        (lambda a: a[::-1], "indexing"),
        (np.add.accumulate, "add.accumulate"),
        (np.floor, "floor"),
        (special.gamma, "gamma"),
        (math.sin, "conversion"),
        (lambda a: np.interp(a, [0, 1], [0, 2]), "np.interp"),
    ],
)
def test_what_has_no_rule_is_refused(function, cause):
    with pytest.raises(TypeError, match=f"cannot be differentiated through.* {cause}"):
        function(Dual(A, {"a": 1.0}))

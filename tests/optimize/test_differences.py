"""`minimize` without a gradient."""

import numpy as np
import pytest
import scipy.optimize
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import rosen

import conjugrad as cg
from conjugrad import Status

CENTRE = np.array([3.0, -1.0])


def bowl(x):
    return (x[0] - 3) ** 2 + 2 * (x[1] + 1) ** 2


def solve(fun, x0, **options):
    """The result, with every point that `fun` was given in `probes`."""
    probes = []

    def recorded(x):
        probes.append(x.copy())
        with np.errstate(all="ignore"):
            return fun(x)

    result = cg.minimize(recorded, x0, **options)
    assert result.nfev == len(probes)
    result.probes = np.array(probes)
    return result


@pytest.mark.parametrize("x0", [[40, 0], [100, -5], [300, 1], [-50, 60], [30, 0, 20, -3]])
@pytest.mark.parametrize("method", ["auto", "lbfgs", "polak-ribiere"])
def test_a_steep_variable_does_not_hide_the_others(x0, method):
    result = solve(lambda x: (np.exp(x) - 2 * x).sum(), x0, method=method)
    assert result.success
    assert_allclose(result.x, np.log(2), rtol=1e-6)


@pytest.mark.parametrize("x0", [[300], [700], [300, 1], [500, 200]])
def test_an_exponential_is_crossed_in_few_calls(x0):
    seen = []
    result = solve(lambda x: (np.exp(x) - 2 * x).sum(), x0, callback=seen.append)
    assert result.success
    assert result.nfev < 500
    assert len(seen) == result.nit


def test_extending_the_path_keeps_the_budgets():
    fun = lambda x: (np.exp(x) - 2 * x).sum()  # noqa: E731
    for limit in range(3, 12):
        assert solve(fun, [300], max_iter=limit).nit == limit
    for budget in range(3, 60):
        result = solve(fun, [300], max_evals=budget)
        assert (result.status, result.nfev <= budget) == (Status.MAX_EVALS, True)


@pytest.mark.parametrize(
    "x0", [[1e-18, 1e-18], [1e-300, -1e-100], [5e-324, 1], [1e12, -1e12], [1e30, 1e-30], [1e100, 1]]
)
def test_tiny_and_huge_starts(x0):
    result = solve(bowl, x0)
    assert result.success
    assert_allclose(result.x, CENTRE, rtol=1e-6)


@pytest.mark.parametrize(("epoch", "width"), [(1.7e9, 0.5), (1.7e9, 0.01), (1.7e12, 500), (0, 0.5)])
@pytest.mark.parametrize("scatter", [0, 0.05])
def test_a_narrow_feature_far_from_the_origin(epoch, width, scatter, rng):
    times = epoch + width * np.linspace(-20, 20, 201)
    seen = 2 * np.tanh((times - epoch) / width) + scatter * rng.normal(size=201)
    fun = lambda p: ((p[1] * np.tanh((times - p[0]) / width) - seen) ** 2).sum()  # noqa: E731
    result = solve(fun, [epoch + 2 * width, 1])
    assert result.success
    assert abs(result.x[0] - epoch) / width < max(scatter, 1e-4)
    assert result.nfev < 400


@pytest.mark.parametrize("shift", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("fun", [rosen, lambda x: 2 - np.cos(x - 1).sum() / 2])
def test_shifted_variables(shift, fun):
    result = solve(lambda x: fun(x - shift), shift + np.array([-1.2, 1]))
    assert result.success
    assert_allclose(result.x - shift, 1, atol=1e-4)


@pytest.mark.parametrize("offset", [1e6, -1e9, 1e12])
def test_a_constant_added_to_the_value(offset):
    result = solve(lambda x: bowl(x) + offset, [0, 0])
    assert result.success
    assert bowl(result.x) < 1e-14 * abs(offset)


@pytest.mark.parametrize(
    "fun", [lambda x: bowl(x) + 1e20, lambda x: 5.0, lambda x: 1 - np.exp(-bowl(x - 50))]
)
def test_a_level_function_is_no_success_and_says_why(fun):
    result = solve(fun, [0, 0])
    assert result.status == Status.STALLED
    assert "plateau" in result.message


def test_an_ill_conditioned_fit_with_a_large_offset(rng):
    t = np.geomspace(0.01, 100, 40)
    seen = np.polyval([1e-4, -0.02, 1, 1e5], t) + 0.1 * rng.normal(size=40)
    fun = lambda p: ((np.polyval(p, t) - seen) ** 2).sum()  # noqa: E731
    result = solve(fun, np.ones(4))
    assert result.success
    assert result.fun == pytest.approx(fun(np.polyfit(t, seen, 3)))


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_not_taken_for_curvature(seed):
    rng = np.random.default_rng(seed)
    exact = lambda x: np.arange(1, 11) @ (x - 1) ** 2 + 1  # noqa: E731
    result = solve(lambda x: exact(x) * (1 + 1e-3 * rng.normal()), np.zeros(10))
    assert exact(result.x) < 1.1


def test_probes_stay_near_x():
    F = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 1], [1, 0, 0], [1, 0, 0]])
    result = solve(lambda x: np.log(np.exp(F @ x).sum()) - [1, 0.3, 0.5] @ x, np.zeros(3))
    assert result.success
    assert_allclose(F.T @ scipy.special.softmax(F @ result.x), [1, 0.3, 0.5], atol=1e-7)
    assert abs(result.probes).max() < 5


@pytest.mark.parametrize("unused", [0, 1e-20, 5, 1e6])
@pytest.mark.parametrize("offset", [0, 7])
def test_an_unused_variable_is_left_alone(unused, offset):
    result = solve(lambda x: bowl(x) + offset, [0, 0, unused])
    assert result.success
    assert_allclose(result.x, [*CENTRE, unused], rtol=1e-6, atol=1e-9)
    assert abs(result.probes[:, 2] - unused).max() <= 1.01 * max(1, unused / 10)


def test_a_variable_in_vast_units_is_not_taken_for_unused():
    result = solve(lambda x: bowl(x / [1, 1e12]), [0, 0])
    assert result.success
    assert_allclose(result.x / [1, 1e12], CENTRE, rtol=1e-5)


def test_rosenbrock_stops_when_it_is_done():
    result = solve(rosen, [-1.2, 1])
    assert result.success
    assert_allclose(result.x, 1, atol=1e-7)
    assert result.nfev <= 3 * scipy.optimize.minimize(rosen, [-1.2, 1], method="BFGS").nfev


@pytest.mark.parametrize("scatter", [0, 0.1])
@pytest.mark.parametrize("penalty", [0, 1e-3])
@pytest.mark.parametrize("start", [0, 1e-10, 30])
def test_a_single_precision_model_behind_a_python_float(scatter, penalty, start, rng):
    X = rng.normal(size=(100, 4)).astype(np.float32)
    y = (X @ [1, -2, 3, 0.5] + scatter * rng.normal(size=100)).astype(np.float32)
    fun = lambda w: float(((X @ w.astype(np.float32) - y) ** 2).mean()) + penalty * w @ w  # noqa: E731
    result = solve(fun, np.full(4, start))
    assert result.success
    best = np.linalg.solve(X.T @ X / 100 + penalty * np.eye(4), X.T @ y / 100)
    assert_allclose(result.x, best, atol=1e-3)


@pytest.mark.parametrize("level", [1e-10, 1e-6, 1e-3])
@pytest.mark.parametrize("offset", [0, 5])
@pytest.mark.parametrize("kind", ["random", "rounded"])
def test_noisy_values_are_minimised_as_far_as_they_allow(level, offset, kind, rng):
    def fun(x):
        exact = bowl(x) + offset
        return exact + level * rng.normal() if kind == "random" else level * round(exact / level)

    result = solve(fun, [0, 0])
    assert result.success
    assert bowl(result.x) < 30 * level
    assert result.nfev < 500


@pytest.mark.parametrize("x0", [[1e-12, 5], [1e3, 1e-100], [0.3, 0.6]])
def test_a_minimum_beside_the_edge_of_the_domain(x0):
    result = solve(lambda x: (1e6 * x - np.log(x)).sum(), x0)
    assert result.success
    assert_allclose(result.x, 1e-6, rtol=1e-5)


@pytest.mark.parametrize("outside", [np.nan, np.inf])
def test_a_start_on_the_edge_of_the_domain(outside):
    result = solve(lambda x: bowl(x) if x[0] >= 1 and x[1] <= 0 else outside, [1, 0])
    assert result.success
    assert_allclose(result.x, CENTRE, rtol=1e-6)


@pytest.mark.parametrize("edge", [0, 1])
def test_a_slope_into_the_edge_is_no_success(edge):
    result = solve(lambda x: bowl(x) if x[0] <= edge else np.nan, [-2, 0])
    assert result.status == Status.STALLED
    assert result.nfev < 2000


@pytest.mark.parametrize("offset", [0, 5])
def test_a_kinked_valley_is_no_false_success(offset):
    result = solve(lambda x: 10 * abs(x[0] - x[1]) + (x.sum() - 2) ** 2 + offset, [5, -7])
    assert not result.success or result.fun < offset + 1e-4


def test_a_start_on_a_maximum_is_left():
    result = solve(lambda x: np.cos(x).sum(), [0, 0])
    assert result.success
    assert result.fun == pytest.approx(-2)


@pytest.mark.parametrize("origin", [[1e6, 1e7], [1e9, 1e9]])
def test_a_valley_too_narrow_for_the_spacing_of_x_is_no_false_success(origin):
    def powell(x):
        a, b = x - origin
        return (1e4 * a * b - 1) ** 2 + (np.exp(-a) + np.exp(-b) - 1.0001) ** 2

    result = solve(powell, np.add(origin, [0, 1]))
    assert not result.success or result.fun < 1e-9


@pytest.mark.parametrize("jac", [None, scipy.optimize.rosen_der])
def test_a_slope_that_rounding_hides_in_a_valley_is_no_false_success(jac, rng):
    for x0 in 10 ** rng.uniform(8, 12, (20, 2)) * rng.choice([-1, 1], (20, 2)):
        result = solve(rosen, x0, jac=jac, max_evals=500)
        assert result.nfev <= 500
        assert not result.success or result.fun < 1e-9


def test_the_users_floating_point_errors_still_raise():
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        cg.minimize(lambda x: np.exp(x[0]), [1e3])


@pytest.mark.parametrize(
    "fun", [bowl, lambda x: bowl(x) + 1, lambda x: bowl(x) ** 2, lambda x: bowl(x) ** 3 + 100]
)
def test_a_start_at_the_minimum(fun):
    result = solve(fun, CENTRE)
    assert result.success
    assert_allclose(result.x, CENTRE)


@pytest.mark.parametrize("power", [2, 4])
def test_a_minimum_of_zero_at_the_origin(power):
    result = solve(lambda x: (x**power).sum(), [1, -2])
    assert result.success
    assert abs(result.x).max() < 1e-8


@pytest.mark.parametrize("size", [1e-200, 1e160])
def test_the_units_of_the_value_do_not_matter(size):
    result = solve(lambda x: size * (rosen(x) + 1), [-1.2, 1])
    assert result.success
    assert_allclose(result.x, 1, atol=1e-5)


@pytest.mark.parametrize("fun", [lambda x: -x.sum(), lambda x: -bowl(x), lambda x: -np.exp(x[0])])
def test_unbounded_descent(fun):
    assert solve(fun, [0, 0]).status == Status.UNBOUNDED


def test_a_budget_that_cuts_the_checks_short_is_kept_and_named():
    fun = lambda x: bowl(x) + 1  # noqa: E731
    for budget in range(5, solve(fun, [1e-18, 0]).nfev):
        result = solve(fun, [1e-18, 0], max_evals=budget)
        assert result.nfev <= budget
        assert result.status == Status.MAX_EVALS


def test_stopping_rules_and_options():
    fun = lambda x: rosen(x) + 1  # noqa: E731
    assert solve(fun, [-1.2, 1], tol=1e-2).nit < solve(fun, [-1.2, 1]).nit
    assert solve(fun, [-1.2, 1], tol=0).status == Status.ROUNDING_FLOOR
    assert solve(fun, [-1.2, 1], f_goal=1.5).status == Status.GOAL_REACHED
    assert solve(fun, [-1.2, 1], max_time=0).status == Status.MAX_TIME
    assert solve(fun, [-1.2, 1], callback=lambda x: True).nit == 1
    assert solve(lambda x: np.nan, [0, 0]).status == Status.NON_FINITE_START
    assert solve(bowl, [0, 0], preconditioner=lambda v: v / [2, 4]).success
    assert solve(bowl, [0, 0], method="backprop", learning_rate=0.1).success


@given(st.lists(st.floats(), min_size=1), st.floats(allow_nan=False, allow_infinity=False))
def test_any_values_keep_the_promises(values, start):
    answers = iter(values * 200)
    result = solve(lambda x: next(answers), [start, 1.0], max_evals=200)
    assert result.nfev <= 200
    assert np.isfinite(result.x).all()

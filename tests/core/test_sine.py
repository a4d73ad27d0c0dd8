import mpmath
import numpy as np

from conjugrad import _core


def test_sine_and_slope_are_within_a_few_ulp(isa, rng):
    near_zeros = np.pi / 2 * rng.integers(1, 600_000, 300)
    sizes = np.r_[np.geomspace(1e-300, 1e300, 300), np.geomspace(1, 2e6, 600), near_zeros]
    z = np.r_[sizes, -sizes, rng.uniform(-7, 7, 500)]
    for found, function in zip(_core.activate("sin", z), (mpmath.sin, mpmath.cos), strict=True):
        with mpmath.workprec(120):
            exact = np.array([float(function(mpmath.mpf(value))) for value in z])
        assert (abs(found - exact) / np.spacing(abs(exact))).max() <= 3


def test_what_is_not_finite_gives_nan(isa):
    for special in (np.nan, np.inf, -np.inf):
        values, slopes = _core.activate("sin", np.array([special, 0.0]))
        np.testing.assert_array_equal([values, slopes], [[np.nan, 0], [np.nan, 1]])


def test_a_huge_argument_leaves_its_neighbours_alone(isa, rng):
    z = rng.normal(size=100) * 10
    beside_huge = np.array(_core.activate("sin", np.r_[z, 1e18]))
    np.testing.assert_array_equal(beside_huge[:, :-1], _core.activate("sin", z))

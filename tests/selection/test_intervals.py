"""Nominal 95% intervals cover new rows, by `predict_interval` and by the standard deviation."""

import numpy as np
import pandas as pd
import pytest
from test_choosing import R, friedman


def coverages(model, X, y):
    (mean, std), ends = model.predict(X, return_std=True), model.predict_interval(X)
    return np.array(
        [np.mean(abs(y - mean) < 1.96 * std), np.mean((ends[..., 0] < y) & (y < ends[..., 1]))]
    )


def assert_calibrated(model, X, y):
    found = coverages(model, X, y)
    assert found.min() >= 0.9 and found.max() <= 0.99, found


def test_more_columns_than_rows(rng):
    X = rng.normal(size=(2100, 300))
    y = 3 * X[:, 0] + 2 * X[:, 1] + rng.normal(size=2100)
    assert_calibrated(R().fit(X[:100], y[:100]), X[100:], y[100:])


@pytest.mark.parametrize("sizes", [(), (20,)])
@pytest.mark.parametrize("n_rows", [400, 1500])
def test_noise_that_grows_with_the_price(rng, sizes, n_rows):
    X = rng.uniform(size=(n_rows + 5000, 4))
    price = 10 ** (5 + X[:, 0])
    y = price * (1 + 0.1 * rng.normal(size=len(X)))
    model = R(*sizes).fit(X[:n_rows], y[:n_rows])
    X, y = X[n_rows:], y[n_rows:]
    for fifth in (X[:, 0] < 0.2, X[:, 0] > 0.8):
        found = coverages(model, X[fifth], y[fifth])
        assert found.min() >= (0.9 if n_rows > 1000 else 0.85) and found.max() <= 0.995, found


@pytest.mark.parametrize("n_rows", [400, 2000])
def test_weights_that_are_precisions(rng, n_rows):
    x = rng.uniform(size=(n_rows + 4000, 1))
    sigma = 0.02 + x[:, 0] ** 2
    y = np.sin(5 * x[:, 0]) + sigma * rng.normal(size=len(x))
    model = R().fit(x[:n_rows], y[:n_rows], sample_weight=1 / sigma[:n_rows] ** 2)
    assert_calibrated(model, x[n_rows:], y[n_rows:])


@pytest.mark.parametrize("n_rows", [300, 1500])
def test_an_unknown_input_widens_it_by_what_that_explains(rng, n_rows):
    X = pd.DataFrame(rng.uniform(size=(n_rows + 1000, 6)), columns=list("abcdef"))
    X["kind"] = rng.choice(list("pqrstu"), len(X))
    y = friedman(X.iloc[:, :5].to_numpy()) + 3 * X["kind"].map("pqrstu".index).to_numpy(float)
    model, X, y = R().fit(X[:n_rows], y[:n_rows]), X[n_rows:], y[n_rows:]
    for change, explained in (
        ({"d": np.nan}, 10 / 12**0.5),
        ({"kind": "new"}, 3 * np.std(range(6))),
        (dict.fromkeys(X, np.nan), y.std()),
    ):
        std = model.predict(X.assign(**change), return_std=True)[1]
        assert 0.8 < np.median(std) / explained < 1.6
        assert coverages(model, X.assign(**change), y).min() > 0.88
    assert np.median(model.predict(X.assign(f=np.nan), return_std=True)[1]) < 0.1


def branin(X):
    a, b = 15 * X[:, 0] - 5, 15 * X[:, 1]
    return (b - 5.1 * a**2 / 4 / np.pi**2 + 5 * a / np.pi - 6) ** 2 + 9.602 * np.cos(a) + 10


@pytest.mark.parametrize("sizes", [(), (20, 20)])
@pytest.mark.parametrize(
    ("function", "n_inputs", "n_rows"), [(branin, 2, 60), (friedman, 5, 200), (friedman, 5, 1500)]
)
def test_exact_data_past_its_edge(rng, function, n_inputs, n_rows, sizes):
    X, far = rng.uniform(size=(n_rows, n_inputs)), rng.uniform(-0.25, 1.25, (3000, n_inputs))
    far = far[(abs(far - 0.5) > 0.5).any(axis=1)]
    assert coverages(R(*sizes).fit(X, function(X)), far, function(far)).min() >= 0.85


@pytest.mark.parametrize("sizes", [(), (20,)])
@pytest.mark.parametrize("n_rows", [50, 2000])
def test_a_line_far_out(sizes, n_rows):
    x = np.linspace(0, 10, n_rows)[:, None]
    model = R(*sizes).fit(x, 2 * x[:, 0] + 1)
    ((low, high),) = model.predict_interval([[50]])
    assert low <= 101 <= high or model.predict([[50]])[0] == pytest.approx(101, abs=1e-3)


@pytest.mark.parametrize("level", [0.5, 0.8, 0.99])
def test_skewed_noise_at_other_levels(rng, level):
    X = rng.uniform(size=(9000, 2))
    Y = np.c_[np.sin(3 * X[:, 0]), 100 * X[:, 1]] + rng.exponential(size=(9000, 2)) * [0.1, 30]
    ends = R().fit(X[:3000], Y[:3000]).predict_interval(X[3000:], level)
    for outside in (Y[3000:] < ends[..., 0], Y[3000:] > ends[..., 1]):
        assert outside.mean(axis=0) == pytest.approx((1 - level) / 2, abs=0.05)


@pytest.mark.parametrize("level", [0, 1, 95, "high"])
def test_a_bad_level_is_named(wave, level):
    with pytest.raises(ValueError, match="confidence_level"):
        R(3, max_iter=2).fit(*wave).predict_interval(wave[0], level)

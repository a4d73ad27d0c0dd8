"""Thresholds, codes, many categories and sparse rows, at the defaults."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV

import conjugrad as cg


def R(**options):
    return cg.MLPRegressor(**{"random_state": 0} | options)


def rmse(found, expected):
    return np.sqrt(np.mean((found - expected) ** 2))


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def rules(X):
    return 2 * (X[:, 0] > 0.3) * (X[:, 1] < 0.5) - 1.0 * (X[:, 2] > 1)


def test_sharp_rules_among_idle_columns_match_boosting(rng):
    X, new = rng.normal(size=(2, 3000, 12))
    y, new_y = (rules(rows) + 0.3 * rng.normal(size=3000) for rows in (X, new))
    model, trees = R().fit(X, y), HistGradientBoostingRegressor().fit(X, y)
    assert rmse(model.predict(new), new_y) < 1.05 * rmse(trees.predict(new), new_y)
    assert "ramps" in model.message_
    assert model.feature_importances_[:3].sum() > 0.98


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.3])
def test_a_smooth_problem_keeps_its_derivatives(rng, noise):
    X, new = rng.uniform(-1, 1, (2, 2500, 4))
    y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + noise * rng.normal(size=2500)
    model, inner = R().fit(X, y), 0.9 * new
    slopes = np.c_[3 * np.cos(3 * inner[:, 0]), inner[:, 2], inner[:, 1], 0 * inner[:, 3]]
    assert "ramps" not in model.message_
    assert rmse(model.jacobian(inner)[:, 0], slopes) < 0.02 + noise / 2


def coded(rng, n_codes, n_rows):
    effects, codes = rng.normal(size=n_codes), rng.integers(n_codes, size=n_rows)
    X = np.c_[codes, rng.normal(size=n_rows)]
    return X, effects[codes] + 0.5 * X[:, 1] + 0.3 * rng.normal(size=n_rows)


@pytest.mark.parametrize("n_codes", [50, 400])
def test_an_integer_column_that_is_a_code_is_found(rng, n_codes):
    X, y = coded(rng, n_codes, 6000)
    assert rmse(R().fit(X[:4000], y[:4000]).predict(X[4000:]), y[4000:]) < 0.34


def test_two_thousand_categories_do_as_well_as_ridge(rng):
    X, y = coded(rng, 2000, 14_000)
    table = pd.DataFrame({"shop": [f"s{code:g}" for code in X[:, 0]], "price": X[:, 1]})
    switches = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), X[:, 0].astype(int))))
    wide = sparse.hstack([switches, X[:, 1:]], format="csr")
    ridge = RidgeCV([0.03, 0.1, 0.3], cv=3).fit(wide[:10_000], y[:10_000])
    model = R().fit(table[:10_000], y[:10_000])
    assert model.score(table[10_000:], y[10_000:]) > ridge.score(wide[10_000:], y[10_000:]) - 0.01
    unseen = pd.DataFrame({"shop": ["new", "s0"], "price": 0.0})
    mean, std = model.predict(unseen, return_std=True)
    assert abs(mean[0]) < 0.15 and 0.8 < std[0] < 1.4 and std[1] < 0.6


def test_rare_categories_are_shrunk_toward_the_mean(rng):
    """Under equal variances, the best guess from one row is half of what that row shows."""
    codes = np.append(np.arange(1000), 1000 + np.arange(200).repeat(15))
    y = rng.normal(size=1200)[codes] + rng.normal(size=len(codes))
    found = R(categorical_features=[0]).fit(codes[:, None], y).predict(np.arange(1200)[:, None])
    assert 0.3 < np.polyfit(y[:1000], found[:1000], 1)[0] < 0.7
    assert np.polyfit(y[1000:].reshape(200, 15).mean(axis=1), found[1000:], 1)[0] > 0.85


def test_a_hundred_thousand_categories(rng):
    X, y = coded(rng, 100_000, 405_000)
    model = R(hidden_layer_sizes=(), categorical_features=[0]).fit(X[5000:], y[5000:])
    assert model.score(X[:5000], y[:5000]) > 0.87


def test_a_thousand_classes_of_three_rows(rng):
    labels = np.arange(4000) % 1000
    X = rng.normal(size=(1000, 30))[labels] + 0.5 * rng.normal(size=(4000, 30))
    model = cg.MLPClassifier(random_state=0).fit(X[:3000], labels[:3000])
    assert model.score(X[3000:], labels[3000:]) > 0.98


def test_every_way_to_name_a_categorical_column_gives_one_model(rng):
    X, y = coded(rng, 30, 300)
    X[::17, 0] = np.nan
    frame = pd.DataFrame(X, columns=["store", "price"])
    as_text = frame.assign(store=frame["store"].map("{:g}".format, na_action="ignore"))
    ways = [(X, [0]), (X, np.array([True, False])), (X.tolist(), (0,)), (sparse.csr_array(X), [0])]
    ways += [(frame, ["store"]), (as_text, ["store"]), (frame.astype({"store": "category"}), None)]
    found = [R(categorical_features=named).fit(given, y).predict(given) for given, named in ways]
    assert_array_equal(found, [found[0]] * len(found))


def test_a_new_code_is_not_taken_for_its_neighbour(rng):
    X, y = coded(rng, 40, 2000)
    model = R(categorical_features=[0]).fit(X * [2, 1], y)
    found = model.predict([[5, 0], [31.5, 0], [-7, 0], [1e9, 0], [np.nan, 0]])
    assert_array_equal(found, found[0])
    assert not model.jacobian(X[:5] * [2, 1])[..., 0].any()


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        (["shop"], "'shop', which is not among the columns"),
        ([2], "index 2, but X has 2 columns"),
        ([-1], "index -1"),
        ([True], "mask of 1, but X has 2"),
        ("store", "must be a list"),
        ([0.5], "must be a list"),
        (["store", 1], "must be a list"),
        (["price"], "'price' of X contains infinity"),
    ],
)
def test_bad_categorical_features(named, cause):
    frame = pd.DataFrame({"store": [1, 2, 1], "price": [1, np.inf, 2]})
    with pytest.raises(ValueError, match=cause):
        R(categorical_features=named).fit(frame, [1, 2, 3])
    with pytest.raises(ValueError, match="have no names"):
        R(categorical_features=["store"]).fit(np.eye(3), [1, 2, 3])


def test_a_named_network_with_embedded_categories_is_its_public_weights(rng):
    X, y = coded(rng, 60, 500)
    model = R(hidden_layer_sizes=(6,), categorical_features=[0]).fit(X, y)
    (first, second), biases = model.coefs_, model.intercepts_
    output = np.tanh(model.network_inputs(X) @ first + biases[0]) @ second + biases[1]
    assert_allclose(model.y_offset_ + model.y_scale_ * output[:, 0], model.predict(X))
    with pytest.raises(ValueError, match="read-only"):
        first[0] = 0


@pytest.mark.parametrize("options", [{"alpha": 0.1}, {"max_iter": 20}])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_warm_start_goes_on_from_a_table(rng, options, is_sparse):
    X, y = words(rng, 1200, 500) if is_sparse else coded(rng, 60, 500)
    options = {"max_iter": 3, "categorical_features": None if is_sparse else [0]} | options
    model = R(hidden_layer_sizes=(4,), warm_start=True, **options).fit(X, y)
    before = model.score(X, y)
    assert model.set_params(max_iter=1).fit(X, y).score(X, y) > before - 0.03


def words(rng, n_rows, n_columns):
    X = sparse.random_array((n_rows, n_columns), density=15 / n_columns, rng=rng).tocsr()
    return X, X @ rng.normal(size=n_columns) + 0.2 * rng.normal(size=n_rows)


def test_sparse_rows_stay_sparse(rng):
    X, y = words(rng, 4000, 6000)
    model, peak = peak_bytes(lambda: R().fit(X[:3000], y[:3000]))
    assert peak < 3000 * 6000 * 8 * 0.9
    ridge = RidgeCV([0.03, 0.1, 0.3], cv=3).fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > ridge.score(X[3000:], y[3000:]) - 0.02
    assert peak_bytes(lambda: model.predict(X))[1] < 10e6
    mean, std = model.predict(X[3000:], return_std=True)
    assert 0.9 < np.mean(np.abs(mean - y[3000:]) < 1.96 * std) < 0.99


def test_sparse_rows_in_any_form_give_one_model(rng):
    """One column is far from zero, as a year is, and another has gaps."""
    X, y = words(rng, 1500, 400)
    X = X.toarray()
    X[:, 0], X[::50, 1] = 2000 + rng.normal(size=1500), np.nan
    y = y + np.abs(X[:, 0] - 2000) * 3
    split = sparse.coo_array(X / 2)
    twice = sparse.coo_array((np.tile(split.data, 2), np.tile(split.coords, 2)), X.shape)
    models = [R().fit(given, y) for given in (X, sparse.csc_matrix(X), twice)]
    for model in models:
        assert_array_equal(model.predict(X), models[0].predict(X))
    assert_allclose(model.predict(sparse.csr_array(X)), model.predict(X), atol=1e-9)
    assert model.feature_importances_.argmax() == 0
    step = 1e-6 * np.eye(400)[7]
    slopes = (model.predict(X[1:9] + step) - model.predict(X[1:9] - step)) / 2e-6
    assert_allclose(model.jacobian(sparse.csr_array(X[1:9]))[:, 0, 7], slopes, atol=1e-4)


def test_sparse_classes_with_validation_rows(rng):
    X, y = words(rng, 4000, 300)
    model = cg.MLPClassifier(random_state=0)
    model.fit(X[:3000], y[:3000] > 0, X_val=X[3000:3500], y_val=y[3000:3500] > 0)
    assert model.score(X[3500:], y[3500:] > 0) > 0.85
    assert_allclose(np.exp(model.predict_log_proba(X[:9])), model.predict_proba(X[:9].toarray()))


def test_wide_rows_are_packed_once(rng):
    X = rng.normal(size=(30_000, 600))
    peak = peak_bytes(lambda: R(max_iter=12).fit(X, np.sin(X[:, 0])))[1]
    assert peak < 1.5 * X.nbytes


def test_probabilities_stay_calibrated(rng):
    X, new = rng.normal(size=(4000, 6)), rng.normal(size=(20_000, 6))
    chances, truth = (expit(1.5 * rules(rows) + rows[:, 3] - 1) for rows in (X, new))
    model = cg.MLPClassifier(random_state=0).fit(X, rng.random(4000) < chances)
    found = model.predict_proba(new)[:, 1]
    for tenth in np.split(np.argsort(found), 10):
        assert abs(found[tenth].mean() - truth[tenth].mean()) < 0.05


def test_time_to_spare_tries_more_kinds(rng):
    X, y = coded(rng, 20, 600)
    assert R(max_time=600).fit(X, y).n_iter_ > 1.5 * R().fit(X, y).n_iter_


def test_importances_are_the_columns_shares_of_the_variance(rng):
    a, b, idle = rng.normal(size=(3, 3000))
    shop, day = rng.integers(2, size=3000), pd.date_range("2020", periods=3000)
    frame = pd.DataFrame({"a": a, "shop": np.array(["n", "s"])[shop], "idle": idle, "day": day})
    frame["b"] = np.where(rng.random(3000) < 0.02, np.nan, b)
    y = 2 * a + 2 * shop + np.sqrt(2 * 49 / 10) * (day.day_of_week >= 5) + b
    model = R().fit(frame, y)
    assert_allclose(model.feature_importances_, np.array([4, 1, 0, 2, 1]) / 8, atol=0.06)
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(restored.feature_importances_, model.feature_importances_)
    assert not hasattr(R(), "feature_importances_")


@pytest.mark.parametrize("max_time", [1e-6, 0.02])
def test_the_shortest_time_still_leaves_a_useful_model(rng, max_time):
    X = rng.normal(size=(8000, 200))
    y = X[:, 0] + 0.3 * np.sin(X[:, 1])
    assert R(max_time=max_time).fit(X[1000:], y[1000:]).score(X[:1000], y[:1000]) > 0.9


def test_codes_too_long_for_a_float_stay_apart(rng):
    codes = 2**60 + rng.integers(30, size=(600, 1))
    model = R(categorical_features=[0]).fit(codes, codes[:, 0] % 7)
    assert model.score(codes, codes[:, 0] % 7) > 0.99
    assert f'1 if "x0" is "{2**60 + 1}"' in model.to_c()


def test_dropping_idle_lookups_leaves_the_intervals_right(rng):
    X, new = rng.normal(size=(2, 3000, 12))
    y, new_y = (rules(rows) + 0.3 * rng.normal(size=3000) for rows in (X, new))
    model = R().fit(X, y)
    assert len(model.coefs_[0][0]) < 12 * 192  # the finest ramps, had every column kept them
    low, high = model.predict_interval(new).T
    assert 0.93 < np.mean((low < new_y) & (new_y < high)) < 0.97


def test_early_stopping_can_choose_ramps(rng):
    X, y = coded(rng, 50, 3000)
    model = R().fit(X[:2000], y[:2000], X_val=X[2000:2500], y_val=y[2000:2500])
    assert rmse(model.predict(X[2500:]), y[2500:]) < 0.35

"""Data on which a careless choice of model is silently wrong. Scores are on new rows."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score

from conjugrad import MLPClassifier, MLPRegressor, Status
from conjugrad.selection import few_rows
from conjugrad.selection.evidence import Race

DIABETES = load_diabetes(return_X_y=True, scaled=False)
SEEN, NEW = ([part[rows] for part in DIABETES] for rows in (slice(300), slice(300, None)))


def R(*sizes, **options):
    return MLPRegressor(sizes or "auto", **{"random_state": 0, **options})


def C(*sizes, **options):
    return MLPClassifier(sizes or "auto", **{"random_state": 0, **options})


def error(model, X, y):
    """The root mean square, over y's deviation."""
    return np.sqrt(np.mean((model.predict(X) - y) ** 2, axis=0)) / y.std(axis=0)


def friedman(X):
    a, b, c, d, e = X.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def rare_class(rng, n_rows, one_in):
    X, y = rng.normal(size=(n_rows, 10)), np.arange(n_rows) % one_in == 0
    X[y, :2] += 1
    return X, y


@pytest.mark.parametrize(("n_rows", "one_in"), [(2000, 100), (2000, 1000), (20_000, 1000)])
def test_a_rare_class_is_ranked_as_by_logistic_regression(rng, n_rows, one_in):
    seen, (X, y) = rare_class(rng, n_rows, one_in), rare_class(rng, 4000, 2)
    ours, theirs = (m.fit(*seen).predict_proba(X)[:, 1] for m in (C(), LogisticRegression()))
    assert roc_auc_score(y, ours) > roc_auc_score(y, theirs) - 0.03


@pytest.mark.parametrize("kind", ["twice", "bootstrap", "jittered"])
def test_repeated_rows_are_not_memorised(rng, kind):
    rows = rng.integers(300, size=300) if kind == "bootstrap" else np.arange(600) % 300
    X, y = SEEN[0][rows], SEEN[1][rows]
    X = X + 1e-3 * X.std(axis=0) * rng.normal(size=X.shape) * (kind == "jittered")
    assert R().fit(X, y).score(*NEW) > (0.42 if kind == "bootstrap" else 0.48)


def test_an_oversampled_class_is_not_memorised(rng):
    (X, y), (X_new, y_new) = rare_class(rng, 1000, 25), rare_class(rng, 4000, 2)
    rows = np.repeat(np.arange(1000), np.where(y, 24, 1))
    ours, theirs = (
        m.fit(X[rows], y[rows]).predict_proba(X_new) for m in (C(), LogisticRegression())
    )
    assert roc_auc_score(y_new, ours[:, 1]) > roc_auc_score(y_new, theirs[:, 1]) - 0.03


def subjects(rng, count, jitter):
    X = rng.normal(size=(count, 8))
    y = X[:, 0] + X[:, 1] + rng.normal(size=count)
    rows = np.arange(10 * count) // 10
    return X[rows] + jitter * rng.normal(size=(len(rows), 8)), y[rows] + 0.1 * rng.normal(
        size=len(rows)
    )


@pytest.mark.parametrize(("jitter", "is_told"), [(0.01, False), (0.1, False), (0.4, True)])
def test_a_subjects_rows_stay_in_one_fold(rng, jitter, is_told):
    seen, (X, y) = subjects(rng, 250, jitter), subjects(rng, 500, jitter)
    model = R().fit(*seen, groups=[f"s{row // 10}" for row in range(2500)] if is_told else None)
    low, high = model.predict_interval(X).T
    assert model.score(X, y) > Ridge().fit(*seen).score(X, y) - 0.03
    assert np.mean((low < y) & (y < high)) > 0.88


@pytest.mark.parametrize("groups", [[1, 2], [1, None, 2], [1, 1, 1]])
def test_bad_groups_are_named(groups):
    with pytest.raises(ValueError, match="groups"):
        R().fit([[1], [2], [3]], [1, 2, 3], groups=groups)


def test_the_order_of_the_rows_is_nothing(rng):
    order = rng.permutation(300)
    shuffled = R().fit(SEEN[0][order], SEEN[1][order])
    assert_array_equal(shuffled.predict(NEW[0]), R().fit(*SEEN).predict(NEW[0]))


@pytest.mark.parametrize("sizes", [(), (20,)])
@pytest.mark.parametrize("budget", [10, 30, 60, 99, 100, 150, 400])
def test_no_budget_has_a_cliff(sizes, budget):
    model = R(*sizes, max_iter=budget).fit(*SEEN)
    assert model.score(*NEW) > 0.4
    assert len(model.loss_curve_) == model.n_iter_ <= budget


@pytest.mark.parametrize("sizes", [(), (20,)])
def test_warm_fits_do_not_creep_into_overfitting(sizes):
    model = R(*sizes, max_iter=20, warm_start=True)
    assert min(model.fit(*SEEN).score(*NEW) for _ in range(10)) > 0.4


def test_warm_fits_under_a_budget_make_progress(rng):
    X = rng.uniform(size=(3000, 5))
    model = R(max_iter=20, warm_start=True)
    errors = [
        error(model.fit(X[:2000], friedman(X[:2000])), X[2000:], friedman(X[2000:]))
        for _ in range(6)
    ]
    assert errors[-1] < errors[0] / 3


@pytest.mark.parametrize("sizes", [(), (20, 20)])
def test_a_warm_start_on_more_rows_chooses_again(rng, sizes):
    X = rng.uniform(-np.pi, np.pi, (2000, 3))
    y = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    warm = R(*sizes, warm_start=True).fit(X[:20], y[:20]).fit(X[:400], y[:400])
    fresh = R(*sizes).fit(X[:400], y[:400])
    assert error(warm, X[400:], y[400:]) <= 1.5 * error(fresh, X[400:], y[400:]) < 0.05


def test_warm_fits_of_one_iteration_keep_up(wave):
    model = R(20, alpha=0, max_iter=1, warm_start=True)
    for _ in range(300):
        model.fit(*wave)
    assert error(model, *wave) < 3 * error(R(20, alpha=0, max_iter=300).fit(*wave), *wave)


@pytest.mark.parametrize(("bits", "rule"), [(3, "and"), *product([3, 4, 5, 6], ["parity"])])
@pytest.mark.parametrize("copies", [1, 7])
def test_truth_tables_are_learned(bits, rule, copies):
    X = np.array(list(product([0, 1], repeat=bits)) * copies)
    y = X.all(axis=1) if rule == "and" else X.sum(axis=1) % 2
    assert C().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("shape", [(100, 3), (200, 5), (100, 100), (2000, 10)])
def test_pure_noise_gets_the_mean(rng, shape):
    model = R().fit(rng.normal(size=shape), rng.normal(size=shape[0]))
    assert model.score(rng.normal(size=(4000, shape[1])), rng.normal(size=4000)) > -0.05


def test_forresters_function_from_21_points():
    x, new = np.linspace(0, 1, 21)[:, None], np.linspace(0, 1, 500)[:, None]
    y, expected = ((6 * t[:, 0] - 2) ** 2 * np.sin(12 * t[:, 0] - 4) for t in (x, new))
    assert max(error(R(random_state=seed).fit(x, y), new, expected) for seed in range(20)) < 0.005


def test_a_checkerboard_from_150_points(rng):
    X = rng.uniform(size=(2150, 2))
    y = np.sin(6 * np.pi * X[:, 0]) * np.cos(4 * np.pi * X[:, 1])
    assert error(R().fit(X[:150], y[:150]), X[150:], y[150:]) < 0.05


@pytest.mark.parametrize(("n_rows", "seed"), [(200, 0), (500, 1), (500, 2), (3000, 3)])
def test_a_fast_wave(n_rows, seed):
    x = np.linspace(-1, 1, n_rows)[:, None]
    model = R(random_state=seed).fit(x, np.sin(40 * x[:, 0]))
    assert error(model, 0.99 * x, np.sin(39.6 * x[:, 0])) < 0.001


@pytest.mark.parametrize("size", [1e-16, 1])
def test_an_output_of_noise_does_not_spoil_another(rng, size):
    X, new = rng.uniform(size=(2, 300, 5))
    alone = error(R().fit(X, friedman(X)), new, friedman(new))
    together = R().fit(X, np.c_[friedman(X), size * rng.normal(size=300)]).predict(new)[:, 0]
    assert np.sqrt(np.mean((together - friedman(new)) ** 2)) / friedman(new).std() < 2 * alone


def test_one_true_output_among_twenty(rng):
    X, new = rng.normal(size=(2, 300, 5))
    found = R().fit(X, np.c_[X[:, 0], rng.normal(size=(300, 19))]).predict(new)
    assert r2_score(new[:, 0], found[:, 0]) > 0.999
    assert np.mean(found[:, 1:] ** 2) < 0.05


def field(X, n_outputs=200):
    t = np.linspace(0, 1, n_outputs)
    return np.sin(3 * t * (1 + X[:, :1]) + X[:, 1:2]) * np.exp(-t * X[:, 2:3])


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_field_is_fitted_through_a_few_components(rng, gaps):
    X, new = rng.uniform(size=(2, 200, 4))
    Y = np.c_[field(X), X[:, 3]]
    model = R().fit(X, np.where(rng.random(Y.shape) < gaps, np.nan, Y))
    assert error(model, new, np.c_[field(new), new[:, 3]]).max() < 0.05 + gaps / 10
    assert "components" in model.message_
    assert model.predict_interval(new).shape == (200, 201, 2)


@pytest.mark.parametrize("options", [{}, {"alpha": 1e-3}, {"loss": "huber"}, {"loss": "gamma"}])
@pytest.mark.parametrize("n_rows", [200, 1500])
def test_a_nan_among_several_outputs_is_an_unknown_cell(rng, options, n_rows):
    X = rng.uniform(-1, 1, (n_rows + 500, 2))
    Y = 3 + np.c_[np.sin(2 * X[:, 0]), X[:, 0] * X[:, 1]]
    seen = np.where(np.arange(n_rows)[:, None] % 3 == [0, 1], np.nan, Y[:n_rows])
    assert error(R(**options).fit(X[:n_rows], seen), X[n_rows:], Y[n_rows:]).max() < 0.03


def test_a_row_or_column_of_unknown_cells_is_refused():
    with pytest.raises(ValueError, match="row 1"):
        R().fit([[1], [2], [3]], [[1, 2], [np.nan, np.nan], [3, np.nan]])
    with pytest.raises(ValueError, match="Column 1 of y"):
        R().fit([[1], [2]], [[1, np.nan], [3, np.nan]])


def one_wild_target(rng, n_rows):
    X = rng.normal(size=(n_rows, 5))
    y = 3 * X[:, 0] + rng.normal(size=n_rows)
    y[0] += 300 * (n_rows == 1000)
    return X, y


def exponential(rng, n_rows):
    X = rng.normal(size=(n_rows, 5))
    return X, np.exp(0.7 * X[:, 0] + 0.7 * X[:, 1] + rng.normal(size=n_rows))


def faint_line(rng, n_rows):
    X = rng.normal(size=(n_rows, 5))
    return X, 0.176 * X[:, 0] + rng.normal(size=n_rows)


def skewed_line(rng, n_rows):
    X = rng.lognormal(sigma=1.5, size=(n_rows, 5))
    return X, X @ [1, 2, 0.5, 1, 1] + 0.3 * rng.normal(size=n_rows)


@pytest.mark.parametrize(
    ("make", "n_rows", "slack"),
    [
        (one_wild_target, 1000, 0.05),
        (exponential, 300, 0.05),
        (exponential, 1000, 0.05),
        (faint_line, 500, 0.02),
        (skewed_line, 500, 0.005),
        (skewed_line, 1000, 0.005),
    ],
)
def test_never_much_worse_than_ridge(make, n_rows, slack):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        seen, new = make(rng, n_rows), make(rng, 20_000)
        assert R(random_state=seed).fit(*seen).score(*new) > Ridge().fit(*seen).score(*new) - slack


@pytest.mark.parametrize(("n_rows", "every"), [(500, 7), (2000, 7), (2000, 2)])
def test_a_placeholder_does_not_erase_its_column(rng, n_rows, every):
    X = rng.normal(size=(n_rows + 2000, 3))
    y = 2 * X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.normal(size=len(X))
    X[::every, 0] = -999
    ours, theirs = (m.fit(X[:n_rows], y[:n_rows]) for m in (R(), HistGradientBoostingRegressor()))
    assert ours.score(X[n_rows:], y[n_rows:]) > theirs.score(X[n_rows:], y[n_rows:])


@pytest.mark.parametrize("n_rows", [500, 3000])
def test_a_rate_that_spans_decades(rng, n_rows):
    X = rng.uniform([300, 0.1], [900, 2], (n_rows + 1000, 2))
    y = 1e6 * X[:, 1] * np.exp(-9000 / X[:, 0])
    model = R().fit(X[:n_rows], y[:n_rows])
    assert_allclose(model.predict(X[n_rows:]), y[n_rows:], rtol=0.05)
    assert_allclose(model.jacobian(X[:99])[:, 0, 0], y[:99] * 9000 / X[:99, 0] ** 2, rtol=0.05)
    assert "y on a logarithmic scale" in model.message_


def test_columns_that_span_decades(rng):
    logs = rng.uniform([3.6, -6], [8, -1.3], (1300, 2))
    X = 10**logs
    y = (1.8 * np.log10((X[:, 1] / 3.7) ** 1.11 + 6.9 / X[:, 0])) ** -2
    raw, by_hand = (error(R().fit(Z[:300], y[:300]), Z[300:], y[300:]) for Z in (X, logs))
    assert raw < 3 * by_hand


def test_a_line_through_a_dense_cluster_stays_straight(rng):
    x = np.r_[rng.normal(0, 0.05, 400), rng.uniform(-1, 1, 60)][:, None]
    assert_allclose(R().fit(x, 2 * x[:, 0]).jacobian(np.linspace(-1, 1, 99)[:, None]), 2, atol=1e-3)


@pytest.mark.parametrize("sizes", [(), (20,)])
def test_patience_acts_from_the_first_iteration(sizes):
    model = R(*sizes, early_stopping=True, n_iter_no_change=3).fit(*SEEN)
    curve = model.validation_loss_curve_
    assert (model.status_, model.n_iter_) == (Status.EARLY_STOPPED, np.argmin(curve) + 4)


def test_the_message_says_what_was_chosen_and_why_it_stopped(rng):
    X = rng.normal(size=(2000, 3))
    assert "a linear model" in R().fit(X, X[:, 0]).message_
    assert "max_iter" in R(max_iter=5).fit(X, np.sin(X[:, 0])).message_
    assert "Nothing beat the mean" in R().fit(X, rng.normal(size=2000)).message_
    assert "Nothing" not in R().fit(*SEEN).message_


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_quantiles(rng, quantile):
    x = rng.uniform(0, 3, (8000, 1))
    spread = 0.02 * (1 + x[:, 0])
    y = np.sin(2 * x[:, 0]) + spread * rng.exponential(size=8000)
    options = (
        {"loss": "absolute_error"}
        if quantile == 0.5
        else {"loss": "quantile", "quantile": quantile}
    )
    found = R(**options).fit(x[:3000], y[:3000]).predict(x[3000:])
    truth = (np.sin(2 * x[:, 0]) - spread * np.log(1 - quantile))[3000:]
    assert np.mean(y[3000:] < found) == pytest.approx(quantile, abs=0.025)
    assert np.mean(np.abs(found - truth) / spread[3000:]) < 0.15


def test_gamma_finds_the_mean(rng):
    X = rng.uniform(-1, 1, (3000, 2))
    mean = np.exp(2 * X[:, 0] + np.sin(3 * X[:, 1]))
    model = R(loss="gamma").fit(X, mean * rng.gamma(4, 1 / 4, 3000))
    found, std = model.predict(X, return_std=True)
    assert np.mean(np.abs(found / mean - 1)) < 0.05
    assert np.median(std / found) == pytest.approx(0.5, abs=0.05)
    with pytest.raises(ValueError, match="y > 0"):
        model.fit(X, 0 * mean)


@pytest.mark.parametrize("quantile", [None, 0, 1, "half"])
def test_a_bad_quantile_is_named(wave, quantile):
    with pytest.raises(ValueError, match="quantile must be"):
        R(loss="quantile", quantile=quantile).fit(*wave)


@pytest.mark.parametrize(("sizes", "is_raced"), [((10,), True), ((250, 250), False)])
def test_a_named_network_is_raced_only_if_that_is_affordable(rng, monkeypatch, sizes, is_raced):
    races = []
    monkeypatch.setattr(few_rows, "Race", lambda *a, **k: races.append(Race(*a, **k)) or races[0])
    X = rng.uniform(size=(900, 3))
    R(*sizes, max_iter=10).fit(X, np.sin(3 * X[:, 0]))
    assert bool(races) == is_raced


@pytest.mark.parametrize("n_outputs", [3, 20])
def test_a_constant_output_does_the_others_no_harm(rng, n_outputs):
    X = rng.normal(size=(2500, 3))
    Y = np.sin(X @ rng.normal(size=(3, n_outputs)) / 2) + 0.05 * rng.normal(size=(2500, n_outputs))
    Y[:, 0] = 7
    found = R().fit(X[:1500], Y[:1500]).predict(X[1500:])
    assert r2_score(Y[1500:, 1:], found[:, 1:]) > 0.96
    assert np.abs(found[:, 0] - 7).max() < 1e-3

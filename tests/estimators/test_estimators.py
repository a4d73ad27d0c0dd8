import pickle
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris, make_moons
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import conjugrad as cg
from conjugrad import MLPClassifier, MLPRegressor, Status


@parametrize_with_checks([MLPRegressor(), MLPClassifier()])
def test_scikit_learns_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        # Long training amplifies the rounding that differs between weights and repeated rows.
        estimator = clone(estimator).set_params(max_iter=5)
    check(estimator)


def noisy(rng, n_rows):
    X = rng.normal(size=(n_rows, 4))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=n_rows)


def regressor(*sizes, **options):
    return MLPRegressor(sizes or (12,), **{"random_state": 0, **options})


@pytest.mark.parametrize(
    "change",
    [
        lambda X, y: (X, 1e-6 * y),
        lambda X, y: (X, 1e6 * y),
        lambda X, y: (X, y + 1e6),
        lambda X, y: (X * [5e4, 1e-4] + [1e5, 0], y),
        lambda X, y: (X * [1e200, 1e-200], y),
        lambda X, y: (np.c_[X, np.full(len(X), 0.1)], y),
    ],
)
def test_raw_units_need_no_care(wave, change):
    X, y = change(*wave)
    assert MLPRegressor(random_state=0).fit(X[:170], y[:170]).score(X[170:], y[170:]) > 0.999


def test_a_few_wild_inputs_do_not_wreck_the_scale(wave):
    X, y = wave
    X[:3, 1] = 1e9
    assert MLPRegressor(random_state=0).fit(X[:170], y[:170]).score(X[170:], y[170:]) > 0.99


def test_fine_detail_is_found():
    x = np.linspace(-1, 1, 500)[:, None]
    model = MLPRegressor(random_state=0).fit(x, np.sin(20 * x[:, 0]))
    assert model.score(0.99 * x, np.sin(19.8 * x)) > 0.9999


def test_noise_free_data_fits_to_high_precision(wave):
    X, y = wave
    model = MLPRegressor(random_state=0).fit(X[:170], y[:170])
    assert np.std(model.predict(X[170:]) - y[170:]) < 1e-3


@pytest.mark.parametrize("shape", [(60, 3), (400, 10), (100, 100)])
def test_pure_noise_gives_about_the_mean(rng, shape):
    model = MLPRegressor(random_state=0).fit(rng.normal(size=shape), 7 + rng.normal(size=shape[0]))
    assert np.sqrt(np.mean((model.predict(rng.normal(size=shape)) - 7) ** 2)) < 0.4


def test_a_constant_target(wave):
    assert_allclose(regressor().fit(wave[0], np.full(200, 3e-9)).predict(wave[0]), 3e-9, rtol=1e-6)


def test_no_hidden_tolerance(wave):
    X = wave[0]
    y = 2 * np.tanh(X @ [1.5, -0.7] + 0.2)
    model = regressor(3, alpha=0, tol=0).fit(X, y)
    assert np.std(model.predict(X) - y) < 1e-8
    assert model.status_ in (Status.ROUNDING_FLOOR, Status.MAX_EVALS, Status.STALLED)


def test_a_linear_model_matches_scikit_learns(rng):
    X, share = rng.uniform(size=(300, 3)), rng.uniform(size=300)
    counts = rng.poisson(np.exp(X @ [1, -1, 0.5]))
    options = {"hidden_layer_sizes": (), "alpha": 0, "tol": 0}
    for ours, theirs, y, method in [
        (MLPRegressor(**options), Ridge(1e-12), counts, "predict"),
        (
            MLPRegressor(loss="poisson", **options),
            PoissonRegressor(alpha=0, tol=1e-10),
            counts,
            "predict",
        ),
        (
            MLPClassifier(**options),
            LogisticRegression(C=1e12, tol=1e-10),
            counts.clip(0, 2),
            "predict_proba",
        ),
    ]:
        found, expected = (
            getattr(m.fit(X, y, sample_weight=share), method)(X) for m in (ours, theirs)
        )
        assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("n_networks", [1, 3])
def test_the_public_weights_reproduce_predict_and_the_loss(wave, n_networks):
    X = wave[0] * [100, 1] + [1e4, 0]
    y = np.sin(2 * wave[0][:, :1] + np.arange(20) / 3) + wave[0][:, 1:] ** 2
    model = regressor(7, activation="tanh", alpha=1, n_networks=n_networks, max_iter=30).fit(X, y)
    (W1, W2), (b1, b2) = model.coefs_, model.intercepts_
    each = np.tanh(model.network_inputs(X) @ W1 + b1[..., None, :]) @ W2 + b2[..., None, :]
    each = each.reshape(n_networks, 200, 20)
    assert_allclose(
        model.y_offset_ + model.y_scale_ * each.mean(axis=0), model.predict(X), atol=1e-12
    )
    squares = (
        ((each - (y - model.y_offset_) / model.y_scale_) ** 2).sum() + (W1**2).sum() + (W2**2).sum()
    )
    assert model.loss_ == pytest.approx(squares / (2 * 200 * n_networks))


def test_huber_shrugs_off_outliers(wave):
    X, y = wave
    spoilt = y + 1e3 * (np.arange(200) % 20 == 0)
    assert regressor(loss="huber").fit(X, spoilt).score(X, y) > 0.95


@pytest.mark.parametrize("options", [{}, {"n_networks": 3}, {"early_stopping": True}])
def test_intervals_cover_held_out_rows(rng, options):
    model = MLPRegressor(random_state=0, **options).fit(*noisy(rng, 1200))
    X, y = noisy(rng, 3000)
    mean, std = model.predict(X, return_std=True)
    assert 0.91 < np.mean(abs(mean - y) < 1.96 * std) < 0.98
    assert model.predict(10 * X, return_std=True)[1].mean() > 1.1 * std.mean()


def test_the_scale_of_the_weights_does_not_count_as_data(rng):
    X, y = noisy(rng, 300)
    share = rng.uniform(0.5, 1, 300)
    small, large = (regressor(max_iter=50).fit(X, y, k * share).predict(X) for k in (2**-20, 2**20))
    assert_allclose(small, large, atol=1e-6)


def test_early_stopping_restores_the_best_weights(rng):
    (X, y), (X_val, y_val) = noisy(rng, 150), noisy(rng, 100)
    model = regressor(40, alpha=0, n_iter_no_change=20).fit(X, y, X_val=X_val, y_val=y_val)
    curve = model.validation_loss_curve_
    assert (model.status_, np.argmin(curve)) == (Status.EARLY_STOPPED, len(curve) - 21)
    assert np.mean((model.predict(X_val) - y_val) ** 2) / 2 / model.y_scale_[
        0
    ] ** 2 == pytest.approx(min(curve))


def test_the_bar_the_callback_and_the_budgets_act(wave, capsys):
    seen = []
    model = regressor(verbose=True, early_stopping=True, max_iter=4, callback=seen.append).fit(
        *wave
    )
    assert (
        len(seen)
        == model.n_iter_
        == len(model.loss_curve_)
        == len(model.validation_loss_curve_)
        == 4
    )
    assert "evals" in capsys.readouterr().err
    assert regressor(callback=lambda x: True).fit(*wave).status_ == Status.CALLBACK
    assert regressor(max_time=1e-9, n_networks=3).fit(*wave).status_ == Status.MAX_TIME


def test_warm_start(wave):
    model = regressor(alpha=0.1, max_iter=5, warm_start=True).fit(*wave)
    first = model.loss_
    assert model.fit(*wave).loss_curve_[5] < first
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        model.set_params(hidden_layer_sizes=(5,)).fit(*wave)


@pytest.mark.parametrize("n_networks", [1, 4])
def test_a_failed_or_interrupted_refit_leaves_the_model(wave, rng, n_networks):
    model = regressor(n_networks=n_networks, max_iter=5).fit(*wave)
    before, threads = model.predict(wave[0]), threading.active_count()
    X, y = noisy(rng, 5000)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X, y * np.nan)
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(hidden_layer_sizes=(99, 99), tol=0, max_iter=None, max_time=60).fit(X, y)
    timer.join()
    assert_array_equal(model.predict(wave[0]), before)
    assert threading.active_count() == threads


def test_same_bits_for_any_threads_or_layout(rng):
    X, y = noisy(rng, 1500)
    expected = regressor(n_networks=3, n_threads=1, max_iter=45).fit(X, y).predict(X)
    for held in (X, np.asfortranarray(X), X[::-1].copy()[::-1], X.tolist(), sparse.csr_array(X)):
        model = regressor(n_networks=3, n_threads=2, max_iter=45).fit(held, y)
        assert_array_equal(pickle.loads(pickle.dumps(model)).predict(held), expected)


def test_huge_sparse_data_is_refused():
    X = sparse.eye_array(10, 10**9, format="csr")
    with pytest.raises(MemoryError, match="limit is 4,194,304"):
        MLPRegressor().fit(X, np.arange(10))


def test_grid_search_in_processes():
    pipeline = make_pipeline(MLPClassifier((5,), random_state=0))
    search = GridSearchCV(pipeline, {"mlpclassifier__alpha": ["auto", 1e5]}, cv=3, n_jobs=2)
    assert search.fit(*load_iris(return_X_y=True)).best_params_ == {"mlpclassifier__alpha": "auto"}


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-3.0, 8.0]])
def test_any_label_type(labels):
    X, y = make_moons(200, noise=0.1, random_state=0)
    model = MLPClassifier(random_state=0).fit(X, np.take(labels, y))
    assert model.classes_.tolist() == labels
    assert model.score(X, np.take(labels, y)) > 0.98


def test_multilabel(wave):
    X = wave[0]
    model = MLPClassifier((8,), random_state=0).fit(X, X > 0)
    assert model.score(X, X > 0) > 0.97
    assert model.predict_proba(X).shape == (200, 2)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_networks", [1, 2])
def test_log_probabilities_stay_finite(n_classes, n_networks):
    X, y = load_iris(return_X_y=True)
    model = MLPClassifier((), n_networks=n_networks, random_state=0).fit(
        X, y.clip(0, n_classes - 1)
    )
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X), atol=1e-14)
    assert -np.inf < model.predict_log_proba(1e4 * X).min() < -1000


def test_balanced_class_weights_equal_their_sample_weights(wave):
    X, y = wave[0], wave[1] > 1
    model = MLPClassifier((4,), alpha=1, max_iter=10, random_state=0)
    expected = clone(model).fit(X, y, 100 / np.bincount(y)[y.astype(int)]).predict_proba(X)
    found = model.set_params(class_weight="balanced").fit(X, y).predict_proba(X)
    assert_allclose(found, expected, atol=0.02)


def test_the_jacobian_is_in_the_users_units(wave):
    A = wave[0] * [1e3, 1e-2]
    model = MLPRegressor((), alpha=0).fit(A, np.c_[3 * A[:, 0] - 500 * A[:, 1] - 1e4, A[:, 1]])
    assert_allclose(model.jacobian(A), [[[3, -500], [0, 1]]] * 200, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_the_jacobian_matches_finite_differences(rng, n_classes):
    X = rng.standard_cauchy((300, 3)) * [1, 50, 0.1]
    y = np.tanh(X[:, 0]) + np.tanh(X[:, 1] / 50)
    options = {"hidden_layer_sizes": (6,), "n_networks": 2, "max_iter": 15, "random_state": 0}
    if n_classes:
        model = MLPClassifier(**options).fit(X, np.digitize(y, np.linspace(-1, 1, n_classes - 1)))
    else:
        model = MLPRegressor(**options).fit(X, np.c_[y, 100 * y**2])
    predict = model.predict_proba if n_classes else model.predict
    slopes = [(predict(X + step) - predict(X - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(model.jacobian(X), np.stack(slopes, axis=2), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": "high"},
        {"alpha": -1},
        {"activation": "gelu"},
        {"hidden_layer_sizes": (0,)},
        {"loss": "log_loss"},
        {"method": "adam"},
        {"n_networks": 0},
        {"n_threads": 0},
        {"tol": -1},
        {"max_iter": -1},
        {"validation_fraction": 1},
        {"early_stopping": "yes"},
        {"random_state": "a"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(wave, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        cg.MLPRegressor(**options).fit(*wave)


def test_too_little_data_is_named(wave):
    X, y = wave[0][:7], wave[1][:7]
    with pytest.raises(ValueError, match="early_stopping"):
        MLPRegressor(early_stopping=True).fit(X, y)
    with pytest.raises(ValueError, match="one class"):
        MLPClassifier().fit(X, np.zeros(7))

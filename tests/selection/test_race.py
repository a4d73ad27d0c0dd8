"""What a race promises its driver, and what it must learn."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from evidence_helpers import Model, forward
from sklearn.datasets import load_diabetes, make_moons
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

from conjugrad import _core
from conjugrad.selection.evidence import Race, View


@pytest.fixture(autouse=True, scope="module")
def serial_blas():
    with threadpool_limits(1, "blas"):
        yield


def friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:] @ [10, 5]


def standard(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


@pytest.mark.parametrize("architecture", [None, ((6,), "tanh")])
def test_threads_pauses_and_questions_change_no_bit(rng, architecture):
    X = rng.random((60, 5))
    views = [View(standard(inputs), standard(friedman(X))) for inputs in (X, np.sqrt(X))]
    whole, paused = (Race(views, None, np.random.default_rng(1), architecture) for _ in range(2))
    assert whole.advance(10_000)
    with ThreadPoolExecutor(3) as pool:
        while not paused.advance(3, pool.map):
            assert np.isfinite(paused.value) and np.isfinite(paused.weights).all()
        members = paused.results(pool.map)
    assert paused.iterations == whole.iterations
    for one, other in zip(whole.results(), members, strict=True):
        assert one.share == other.share
        np.testing.assert_array_equal(one.network.weights, other.network.weights)
        np.testing.assert_array_equal(one.posterior.reduction, other.posterior.reduction)


@pytest.mark.parametrize("iterations", [0, 1, 2, 5, 20, 99])
def test_no_budget_is_a_cliff(iterations):
    X, y = load_diabetes(return_X_y=True)
    model = Model(X[:300], y[:300], iterations=iterations)
    assert model.race.iterations <= iterations
    assert r2_score(y[300:], model.predict(X[300:])) > 0.45


def test_the_jacobian_of_a_view_decides_between_targets(rng):
    X = rng.normal(size=(80, 2))
    y = np.exp(X @ [0.7, 0.7] + 0.2 * rng.normal(size=80))
    views = [
        View(X, standard(y), -80 * np.log(y.std())),
        View(X, standard(np.log(y)), -np.log(y * np.log(y).std()).sum()),
    ]
    race = Race(views, None, rng)
    race.advance(1000)
    assert {member.view for member in race.results()} == {1}
    assert race.results()[0].name == "a linear model"


@pytest.mark.parametrize("iterations", [0, 1, 1000])
@pytest.mark.parametrize("hidden", [(), (20,), (7, 5)])
def test_a_named_network_is_all_that_comes_back(rng, hidden, iterations):
    X = rng.random((50, 5))
    model = Model(X, friedman(X), iterations=iterations, architecture=(hidden, "relu"))
    (member,) = model.members
    assert member.network[:2] == ((5, *hidden, 1), ("relu",) * len(hidden))
    assert np.isfinite(model.deviation(X)).all()


def test_a_warm_start_begins_where_the_last_fit_ended(wave):
    named = {"architecture": ((12,), "tanh")}
    first = Model(*wave, **named)
    warm = Model(*wave, iterations=1, start=[first.race.leader], **named)
    assert warm.error(*wave) < 2 * first.error(*wave) < 1e-3
    assert Model(*wave, start=[first.race.leader]).error(*wave) < 1e-4


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("rows", [1, 2, 3, 9])
@pytest.mark.parametrize("kind", ["plain", "constant target", "constant inputs", "wide"])
def test_degenerate_data_give_finite_answers(rng, kind, rows, binary):
    X = rng.normal(size=(rows, 30 if kind == "wide" else 2)) * (kind != "constant inputs")
    y = np.arange(rows) % 2 * float(kind != "constant target")
    model = Model(X, y, binary=binary)
    assert np.isfinite([model.predict(X + 1), model.deviation(X + 1)]).all()
    assert all(np.isfinite([m.left_out, m.left_out_variances]).all() for m in model.members)
    assert model.shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("function", "design", "bound"),
    [
        (lambda x: (6 * x - 2) ** 2 * np.sin(12 * x - 4), np.linspace(0, 1, 21)[:, None], 0.005),
        (lambda x: np.sin(40 * x), (100, 1), 0.001),
        (lambda a, b: np.sin(6 * np.pi * a) * np.cos(4 * np.pi * b), (150, 2), 0.05),
        (lambda a, b, c, d, _: np.sin(50 * a) + b * c + d, (150, 5), 0.01),
        (lambda a, b, c: 0.2 * np.sin(45 * a) + np.exp(3 * a) + 8 * b**2 + c, (100, 3), 0.001),
    ],
    ids=["forrester", "fast sine", "egg box", "narrow oscillation", "ripple on a trend"],
)
def test_exact_waves(function, design, bound, seed):
    rng = np.random.default_rng(seed)
    X = rng.random(design) if isinstance(design, tuple) else design
    new = rng.uniform(0.02, 0.98, (500, X.shape[1]))
    assert Model(X, function(*X.T), seed).error(new, function(*new.T)) < bound


@pytest.mark.parametrize("shape", [(50, 5), (50, 50), (200, 10)])
def test_pure_noise_is_left_alone(rng, shape):
    X, new = rng.normal(size=(2, *shape))
    y = rng.normal(size=len(X))
    assert np.mean((Model(X, y).predict(new) - y.mean()) ** 2) < 0.05


def test_a_faint_linear_signal_is_found_as_by_ridge(rng):
    X = rng.normal(size=(5500, 3))
    y = 0.176 * X[:, 0] + rng.normal(size=len(X))
    fits = Model(X[:500], y[:500]), RidgeCV(np.logspace(-2, 4, 20)).fit(X[:500], y[:500])
    ours, ridge = (r2_score(y[500:], fit.predict(X[500:])) for fit in fits)
    assert ours > ridge - 0.01


def test_two_columns_among_three_hundred(rng):
    X = rng.normal(size=(1100, 300))
    y = 3 * X[:, 0] + 2 * X[:, 1] + rng.normal(size=len(X))
    model = Model(X[:100], y[:100])
    assert r2_score(y[100:], model.predict(X[100:])) > 0.9
    assert 0.9 <= model.coverage(X[100:], y[100:]) <= 0.99


def test_a_line_is_extrapolated():
    x = np.linspace(0, 10, 30)
    assert Model(x[:, None], 2 * x + 1).predict(np.array([[50.0]])) == pytest.approx(101)


def test_precisions_discount_noisy_rows(rng):
    x, deviations = rng.uniform(-2, 2, (100, 1)), np.tile([0.01, 1.0], 50)
    y = np.sin(2 * x[:, 0]) + deviations * rng.normal(size=100)
    assert Model(x, y, precisions=deviations**-2).error(x, np.sin(2 * x[:, 0])) < 0.01


def test_intervals_hold_within_the_data_and_widen_past_them(rng):
    X, within, beyond = rng.random((150, 5)), rng.random((500, 5)), rng.uniform(-0.2, 1.2, (500, 5))
    model = Model(X, friedman(X) + 0.3 * rng.normal(size=150))
    assert 0.9 <= model.coverage(within, friedman(within) + 0.3 * rng.normal(size=500)) <= 0.99
    assert model.coverage(beyond, friedman(beyond) + 0.3 * rng.normal(size=500)) > 0.85


@pytest.mark.parametrize(("bits", "parity"), [(3, False), *((bits, True) for bits in range(2, 7))])
def test_truth_tables_whose_labels_are_certain(bits, parity):
    X = np.array(list(product([0.0, 1.0], repeat=bits)))
    y = X.sum(axis=1) % 2 if parity else X.prod(axis=1)
    model = Model(X, y, precisions=np.full(len(y), 100), binary=True)
    np.testing.assert_array_equal(model.predict(X) > 0, y)


def test_two_classes_with_a_curved_boundary():
    X, y = make_moons(1200, noise=0.2, random_state=0)
    logits = Model(X[:200], y[:200], binary=True).predict(X[200:])
    assert np.mean(np.logaddexp(0, logits) - y[200:] * logits) < 0.15


def test_members_run_on_the_cores_own_layers(wave):
    model = Model(*wave, iterations=40)
    for sizes, activations, weights in (member.network for member in model.members):
        layers = _core.Layers(sizes, [*activations, "identity"])
        ensemble = _core.Ensemble(layers, weights[None], None, np.zeros(1), np.ones(1))
        outputs = _core.Predictor([ensemble]).compute("outputs", model.view.inputs, 1)[:, 0]
        expected = forward(sizes, activations, weights, model.view.inputs)
        np.testing.assert_allclose(outputs, expected, atol=1e-8)

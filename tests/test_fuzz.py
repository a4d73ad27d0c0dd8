"""The public API on drawn options and awkward data: a sound answer or a ValueError, never worse."""

import pickle

import numpy as np
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.linear_model import RidgeCV

import conjugrad as cg
from conjugrad.optimize.methods import METHODS

sizes = st.sampled_from([1e-200, 1e-8, 1, 1, 1, 1e8, 1e200])


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    shape = draw(st.sampled_from([1, 2, 7, 9, 97, 700, 7000])), draw(st.sampled_from([1, 2, 9, 80]))
    X = draw(st.sampled_from([rng.standard_normal, rng.standard_cauchy, np.ones]))(shape)
    weights = draw(
        st.sampled_from([None, rng.integers(3, size=shape[0]), rng.random(shape[0]) ** 20])
    )
    return rng, X * draw(sizes), weights


@given(
    tables(),
    st.lists(st.sampled_from([1, 3, 8, 17]), max_size=3),
    st.sampled_from(reference.ACTIVATIONS),
    st.sampled_from(reference.PAIRS),
    st.sampled_from(METHODS),
    st.integers(1, 60),
    st.sampled_from([None, 1e-3]),
)
def test_train(table, hidden, activation, pair, method, budget, goal):
    (rng, X, weights), (loss, output) = table, pair
    net = cg.Network([X.shape[1], *hidden, 2], activation, output, seed=0)
    y = reference.targets(rng, len(X), 2, loss, output)
    options = {"loss": loss, "sample_weight": weights, "max_evals": budget, "f_goal": goal}
    try:
        result = cg.train(net, X, y, method, **options)
    except ValueError as error:
        assert "all zero" in str(error)
        return
    assert result.nfev <= budget
    assert np.isfinite(net.weights).all()
    assert result.status == cg.Status.NON_FINITE_START or result.fun <= result.history[0] * (
        1 + 1e-6
    )
    assert net.jacobian(X[:11]).shape == (len(X[:11]), 2, X.shape[1])


@given(
    tables(),
    st.sampled_from(["squared_error", "huber", "poisson", "absolute_error", "classes"]),
    sizes,
    st.fixed_dictionaries(
        {
            "hidden_layer_sizes": st.sampled_from(["auto", "auto", (), (1,), (9, 5)]),
            "activation": st.sampled_from(["auto"] * 6 + reference.ACTIVATIONS),
            "alpha": st.sampled_from(["auto", "auto", 0, 1e3]),
            "method": st.sampled_from(["auto", "auto", "shanno", "self-scaled-bfgs"]),
            "n_networks": st.sampled_from(["auto", "auto", 1, 2]),
            "early_stopping": st.sampled_from([False, False, True]),
            "max_iter": st.sampled_from([0, 1, 7, 45, 150, None]),
        }
    ),
)
def test_estimators(table, task, size, options):
    rng, X, weights = table
    X[rng.random(X.shape) < 0.01] = np.nan
    y = rng.poisson(1, len(X))
    if len(X) > 1000 and options["max_iter"] in (150, None):
        options["max_iter"] = 60
    if task == "classes":
        model = cg.MLPClassifier(random_state=0, **options)
    else:
        model, y = cg.MLPRegressor(loss=task, random_state=0, **options), size * y
    try:
        model.fit(X, y, weights)
    except ValueError as error:
        assert any(cause in str(error) for cause in ("all zero", "one class", "early_stopping"))
        return
    X = X[:11] if weights is None else X[weights.argmax()][None]
    answers = model.predict_proba(X) if task == "classes" else model.predict(X, return_std=True)
    assert np.isfinite(answers).all()
    assert model.n_iter_ <= (np.inf if options["max_iter"] is None else options["max_iter"])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@settings(max_examples=settings().max_examples // 2)
@given(
    st.integers(0, 999),
    st.sampled_from([40, 150, 700, 1500]),
    st.sampled_from([1, 3, 12]),
    st.sampled_from([0, 0.1, 1, 5]),
    st.sampled_from([1, 1, 3]),
    st.sampled_from([None, None, 3, 60, 130]),
)
def test_selection_is_never_much_worse_than_ridge(seed, n_rows, n_columns, noise, copies, budget):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows + 2000, n_columns))
    y = X @ rng.normal(size=n_columns) + rng.uniform() * np.sin(2 * X[:, 0])
    y += noise * rng.normal(size=len(X))
    rows, new = np.arange(n_rows).repeat(copies), (X[n_rows:], y[n_rows:])
    model = cg.MLPRegressor(max_iter=budget, random_state=0).fit(X[rows], y[rows])
    slack = 0.02 + 5 / n_rows
    assert (
        model.score(*new)
        > RidgeCV(np.geomspace(1e-3, 1e4)).fit(X[:n_rows], y[:n_rows]).score(*new) - slack
    )

import os
import signal
from unittest.mock import patch

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, worker_client
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import conjugrad as cg

CHUNKS = (700, 0, 1, 1299, 1000)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # Dask limits its workers' threads through this process's environment.
    with (
        patch.dict(os.environ),
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def data(rng):
    X = rng.normal(size=(3000, 3)) * [1, 10, 1]
    return X, np.sin(X[:, 0]) + X[:, 1] / 10 + 0.1 * rng.normal(size=3000)


def spread(X, y):
    return da.from_array(X, (CHUNKS, 2)), da.from_array(y, 800)


def test_without_a_client_the_error_says_so(data):
    with pytest.raises(ValueError, match="Client"):
        cg.Objective(cg.Network([3, 1]), *spread(*data))


def test_value_and_gradient_equal_one_machines(client, data, rng):
    X, y = data[0] / 10, rng.poisson(2, 3000)
    net = cg.Network([3, 7, 1], output="exp", seed=0)
    options = {"loss": "poisson", "alpha": 2, "sample_weight": rng.uniform(size=3000)}
    options["sample_weight"][:700] = 0
    value, gradient = cg.Objective(net, *spread(X, y), **options)(net.weights)
    expected = cg.Objective(net, X, y, **options)(net.weights)
    assert value == pytest.approx(expected[0], rel=1e-13)
    assert_allclose(gradient, expected[1], atol=1e-13)


def test_bad_data_on_a_worker_is_reported(client, data):
    data[0][2500, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        cg.Objective(cg.Network([3, 1]), *spread(*data))


def test_predict_is_lazy(client, data):
    net, X = cg.Network([3, 4, 2], seed=0), spread(*data)[0]
    lazy, expected = net.predict(X), net.predict(data[0])
    assert_array_equal(net.jacobian(X).compute(), net.jacobian(data[0]))
    net.weights[:] = 0
    assert isinstance(lazy, da.Array)
    assert_array_equal(lazy.compute(), expected)


def test_regressor(client, data):
    data[0][::50, 2] = np.nan
    X, y = spread(*data)
    model = cg.MLPRegressor((8,), early_stopping=True, max_iter=45, random_state=0).fit(X, y)
    mean, std = model.predict(X, return_std=True)
    assert_array_equal(mean.compute(), model.predict(data[0]))
    assert model.score(*data) > 0.98
    assert 0.08 < std.mean().compute() < 0.14


def test_classifier(client, data):
    labels = np.array(["a", "b", "c"])[np.digitize(data[1], [-0.5, 1])]
    X, y = spread(data[0], labels)
    model = cg.MLPClassifier((8,), class_weight="balanced", max_iter=30, random_state=0)
    model.fit(X, y, sample_weight=da.ones(3000, chunks=999))
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert np.mean(model.predict(X).compute() == labels) > 0.9


def fit_by_objective(X, y):
    net = cg.Network([3, 4, 1], seed=0)
    return cg.Objective(net, X, y)(net.weights)[1]


def fit_by_train(X, y):
    return cg.train(cg.Network([3, 4, 1], seed=0), X, y, max_iter=3).x


def fit_by_estimator(X, y):
    return cg.MLPRegressor((4,), alpha=0.1, max_iter=3, random_state=0).fit(X, y).coefs_[0]


def fit_after_seceding(X, y):
    with worker_client():
        return fit_by_train(X, y)


@pytest.mark.parametrize(
    "fit", [fit_by_objective, fit_by_train, fit_by_estimator, fit_after_seceding]
)
def test_fits_inside_tasks_that_fill_every_worker(client, data, fit):
    tasks = [
        client.submit(lambda: fit(*spread(*data)), workers=[worker], pure=False)
        for worker in client.nthreads()
    ]
    results = [task.result(timeout=100) for task in tasks]
    outside = fit_by_train if fit is fit_after_seceding else fit
    assert_array_equal(results, [outside(*spread(*data))] * 2)


def test_masked_and_sparse_chunks_are_read_as_numpy_reads_them(client, data):
    X, y = data
    hidden = np.ma.array(np.where(X > 1.5, 1e20, X), mask=X > 1.5)
    model = cg.MLPRegressor((8,), max_iter=45, random_state=0)
    for local, lazy in (
        (hidden, da.from_array(hidden, (CHUNKS, 2), asarray=False)),
        (X, da.from_array(X, (1000, 2)).map_blocks(sparse.csr_array)),
    ):
        expected = model.fit(local, y).score(local, y)
        assert model.fit(lazy, y).score(local, y) == pytest.approx(expected, abs=0.01)
        assert_array_equal(model.predict(lazy).compute(), model.predict(local))
    with pytest.raises(ValueError, match="NaN"):
        cg.Objective(cg.Network([3, 1]), da.from_array(hidden, 1000, asarray=False), y)


def test_text_labels_from_a_dask_frame(client, data):
    labels = np.where(data[1] > 0, "up", "down")
    frame = dd.from_pandas(pd.DataFrame(data[0]).assign(label=labels), npartitions=3)
    X, y = frame[[0, 1, 2]].to_dask_array(), frame.label.to_dask_array()
    model = cg.MLPClassifier((8,), max_iter=30, random_state=0).fit(X, y)
    assert np.mean(model.predict(X).compute() == labels) > 0.9


def test_a_dead_worker_changes_nothing(client, data):
    def fit(callback):
        net = cg.Network([3, 6, 1], seed=0)
        return cg.train(net, *spread(*data), max_iter=12, callback=callback).x

    def kill(intermediate_result):
        if intermediate_result.nit == 4:
            os.kill(victim, signal.SIGTERM)

    expected, victim = fit(None), min(client.run(os.getpid).values())
    assert_array_equal(fit(kill), expected)
    assert victim not in client.run(os.getpid).values()


def test_codes_and_ramps_on_a_cluster(client, rng):
    X = np.c_[rng.integers(100, size=3000), rng.normal(size=(3000, 2))]
    y = np.sin(X[:, 0] ** 2) + 2 * (X[:, 1] > 0.3) + 0.1 * rng.normal(size=3000)
    lazy, model = spread(X, y), cg.MLPRegressor(categorical_features=[0], random_state=0)
    assert model.fit(*lazy).score(X, y) > 0.98
    assert "ramps" in model.message_ and model.feature_importances_[2] < 0.01
    mean, std = model.predict(lazy[0], return_std=True)
    assert_allclose([mean.compute(), std.compute()], model.predict(X, return_std=True))
    assert_allclose(model.jacobian(lazy[0]).compute(), model.jacobian(X))


def test_wide_rows_of_zeros_on_a_cluster(client, rng):
    X = sparse.random_array((3000, 300), density=0.03, rng=rng).toarray()
    y = X @ rng.normal(size=300)
    lazy = da.from_array(X, (CHUNKS, 300)).map_blocks(sparse.csr_array)
    assert cg.MLPRegressor(max_iter=30, random_state=0).fit(lazy, y).score(X, y) > 0.99

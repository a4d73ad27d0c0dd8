import os
import signal

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, worker_client
from numpy.testing import assert_allclose, assert_array_equal

import conjugrad as cg

CHUNKS = (700, 0, 1, 1299, 1000)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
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

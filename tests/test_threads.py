import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import run_python
from threadpoolctl import threadpool_info, threadpool_limits

import conjugrad as cg
from conjugrad import _core

linux_only = pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")


@pytest.fixture
def data(rng):
    return rng.normal(size=(5003, 7)), rng.normal(size=(5003, 2))


def trained(data, n_threads, method="auto"):
    net = cg.Network([7, 33, 17, 2], seed=0)
    return cg.train(net, *data, method, max_iter=12, n_threads=n_threads).x


@pytest.mark.parametrize("method", ["auto", "polak-ribiere", "self-scaled-bfgs"])
def test_same_bits_for_any_thread_count(isa, data, method):
    for n_threads in (2, 5):
        assert_array_equal(trained(data, n_threads, method), trained(data, 1, method))


def test_python_threads_share_an_objective(data, rng):
    net = cg.Network([7, 20, 2], seed=0)
    objective, points = cg.Objective(net, *data), rng.normal(size=(40, net.weights.size))
    with ThreadPoolExecutor(4) as pool:
        together = [gradient for _, gradient in pool.map(objective, points)]
    assert_array_equal(together, [objective(point)[1] for point in points])


def test_concurrent_fits_agree_and_leave_blas_as_it_was(data):
    before = threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: trained(data, 2), range(6)))
    assert_array_equal(results, [trained(data, 1)] * 6)
    assert threadpool_info() == before


def blas_limits():
    return [info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"]


def test_overlapping_fits_each_hold_blas_and_each_get_it_back(data):
    """The first to start ends first, so neither can restore the other's limit for it."""
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def fit(entered, may_leave):
        def watch(x):
            entered.set()
            assert may_leave.wait(60)
            during.extend(blas_limits())

        during = []
        cg.train(cg.Network([7, 9, 2], seed=0), *data, max_iter=1, callback=watch)
        return during

    before = blas_limits()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        theirs = [pool.submit(blas_limits).result() for pool in (one, other)]
        first = one.submit(fit, first_in, second_in)
        assert first_in.wait(60)
        second = other.submit(fit, second_in, first_out)
        during = first.result()
        first_out.set()
        assert during == second.result() == [1] * len(before)
        assert [pool.submit(blas_limits).result() for pool in (one, other)] == theirs
    assert blas_limits() == before


def test_holding_blas_leaves_our_own_threads(data):
    seen = set()
    net = cg.Network([7, 9, 2], seed=0)
    cg.train(net, *data, max_iter=2, callback=lambda x: seen.add(_core.default_threads()))
    assert seen == {_core.default_threads()}


@pytest.mark.parametrize("n_networks", [1, 2])
def test_same_bits_where_workers_call_blas(isa, data, n_networks):
    def fit(n_threads):
        options = {"alpha": 1, "max_iter": 2, "random_state": 0, "n_threads": n_threads}
        model = cg.MLPRegressor((210, 210), n_networks=n_networks, **options)
        return model.fit(data[0][:1500], data[1][:1500]).predict(data[0], return_std=True)

    expected = fit(1)
    for n_threads in (2, 4):
        assert_array_equal(fit(n_threads), expected)


def test_threadpoolctl_limits_the_threads(capsys):
    with threadpool_limits(1):
        cg.show_config()
    report = capsys.readouterr().out
    assert "threads: 1\n" in report
    assert f"instruction set: {_core.instruction_set()}" in report


def test_environment_sets_threads_and_instruction_set():
    env = {**os.environ, "OMP_NUM_THREADS": "1", "CONJUGRAD_ISA": "scalar"}
    report = run_python("cg.show_config()", env)
    assert "threads: 1\n" in report
    assert "instruction set: scalar" in report


@linux_only
def test_affinity_limits_the_threads():
    code = """
        import os
        cg._core.default_threads()
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        cg.show_config()
    """
    assert "threads: 1\n" in run_python(code)


@linux_only
def test_a_forked_child_trains_to_the_same_weights():
    code = """
        import os, signal
        X = np.random.default_rng(0).normal(size=(4000, 5))
        def fit():
            return cg.train(cg.Network([5, 32, 1], seed=0), X, X[:, 0], max_iter=5, n_threads=2).x
        first = fit()
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(int((fit() != first).any()))
        print(os.wait()[1], (fit() == first).all())
    """
    assert run_python(code) == "0 True\n"


@linux_only
@pytest.mark.parametrize("restarts", ["FALSE", "TRUE"])
def test_a_forked_pool_fits_after_scikit_learn_has_been_imported(restarts):
    code = """
        import multiprocessing, time, sklearn
        X = np.random.default_rng(0).normal(size=(4000, 5))
        def fit(n_networks):
            # On a busy machine the core keeps to one thread for up to half a second.
            time.sleep(0.5)
            model = cg.MLPRegressor(
                (32,), alpha=1, n_networks=n_networks, max_iter=5, random_state=0, n_threads=4
            )
            return model.fit(X, X[:, 0]).predict(X)
        first = [fit(2), fit(1)]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            forked = pool.map_async(fit, [2, 1]).get(60)
        print(np.array_equal(forked, first), np.array_equal(fit(1), first[1]))
    """
    assert run_python(code, {**os.environ, "KMP_INIT_AT_FORK": restarts}) == "True True\n"


@linux_only
def test_a_child_forked_during_another_threads_fit_gets_blas_back():
    code = """
        import os, signal, threading, joblib
        from threadpoolctl import threadpool_info
        X = np.random.default_rng(0).normal(size=(4000, 5))
        def fit(**options):
            return cg.train(cg.Network([5, 32, 1], seed=0), X, X[:, 0], n_threads=2, **options).x
        first, before = fit(max_iter=5), threadpool_info()
        started, forked = threading.Event(), threading.Event()
        def until_forked(x):
            started.set()
            return forked.is_set()
        threading.Thread(target=fit, kwargs={"tol": 0, "callback": until_forked}).start()
        started.wait()
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(int(threadpool_info() != before or (fit(max_iter=5) != first).any()))
        forked.set()
        print(os.wait()[1])
    """
    assert run_python(code) == "0\n"


def test_ctrl_c_reaches_the_caller_and_leaves_the_network(data):
    net = cg.Network([7, 64, 64, 2], seed=0)
    before = net.weights.copy()
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        cg.train(net, *data, tol=0, max_time=30)
    assert_array_equal(net.weights, before)


def test_importing_leaves_scikit_learn_alone():
    assert run_python("import sys; print('sklearn' in sys.modules)") == "False\n"


def test_an_objective_survives_an_interrupted_pass(rng):
    net, X = cg.Network([4, 300, 300, 1], seed=0), rng.normal(size=(40_000, 4))
    objective = cg.Objective(net, X, np.ones(len(X)))
    expected = objective(net.weights)[0]
    threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        while True:
            objective(net.weights)
    assert objective(net.weights)[0] == expected

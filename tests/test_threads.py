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
    code = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); cg.show_config()"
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

"""NumPy's and SciPy's wheels have one BLAS limit for the process, so MKL's kind is mocked."""

import ctypes
import threading
import time
from types import SimpleNamespace

import pytest

import conjugrad as cg
from conjugrad import _core
from conjugrad._util import runtime
from conjugrad.training.descent import Descent


class MockMKL:
    internal_api = "mkl"

    def __init__(self):
        self.limits = {}
        setter = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(self.set_num_threads)
        self.dynlib = SimpleNamespace(MKL_Set_Num_Threads_Local=setter)

    @property
    def num_threads(self):
        return self.limits.get(threading.get_ident()) or 8

    def set_num_threads(self, count):
        previous = self.limits.get(threading.get_ident(), 0)
        self.limits[threading.get_ident()] = count
        return previous


@pytest.fixture
def mkl(monkeypatch):
    library = MockMKL()
    with monkeypatch.context() as patch:
        patch.setattr(runtime, "_blas", lambda: SimpleNamespace(lib_controllers=[library]))
        runtime._blas_by_scope.cache_clear()
        yield library
    # The core must not keep the address of the mock's setter.
    runtime._blas_by_scope.cache_clear()
    runtime._blas_by_scope()


@pytest.mark.parametrize("setting", [0, 3])
def test_the_caller_is_held_to_one_thread_and_gets_its_setting_back(mkl, wave, setting):
    mkl.set_num_threads(setting)
    during = set()
    net = cg.Network([2, 5, 1], seed=0)
    cg.train(net, *wave, max_iter=2, callback=lambda x: during.add(mkl.num_threads))
    assert during == {1}
    assert mkl.limits[threading.get_ident()] == setting


def test_an_ensembles_threads_are_each_held(mkl, wave, monkeypatch):
    def watched(*arguments):
        during[threading.get_ident()] = mkl.num_threads
        return advance(*arguments)

    during, advance = {}, Descent.step
    monkeypatch.setattr(Descent, "step", watched)
    cg.MLPRegressor((5,), n_networks=2, alpha=1, max_iter=3, n_threads=2).fit(*wave)
    assert threading.get_ident() not in during
    assert set(during.values()) == {1}


@pytest.mark.skipif(not _core.OPENMP, reason="needs OpenMP")
def test_openmps_workers_are_held(mkl, rng):
    X, deadline = rng.normal(size=(8000, 4)), time.monotonic() + 60
    # On a busy machine the caller may take every block of a pass itself.
    while len(mkl.limits) < 2 and time.monotonic() < deadline:
        cg.train(cg.Network([4, 64, 1], seed=0), X, X[:, 0], max_iter=2, n_threads=2)
    del mkl.limits[threading.get_ident()]
    assert set(mkl.limits.values()) == {1}

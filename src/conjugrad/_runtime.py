"""The thread policy, the instruction set, and the report of both."""

import os
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
import scipy
from threadpoolctl import OpenBLASController, ThreadpoolController

from . import _checks, _core

MAX_THREADS = 64


def thread_option(n_threads: Any) -> int:
    """The thread count asked for, or 0 for as many as are allowed when the work runs."""
    if n_threads is None or (isinstance(n_threads, Integral) and n_threads == -1):
        return 0
    return min(_checks.integer("n_threads", n_threads, 1), MAX_THREADS)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _set_blas_threads(counts: list[int]) -> None:
    # threadpoolctl ignores all but the thread that last set a limit, and ours take turns.
    OpenBLASController.clear_controlling_thread(force=True)
    for library, count in zip(_blas().lib_controllers, counts, strict=True):
        library.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


class _SerialBlas:
    """Holds BLAS to one thread: ours are already busy, and its sums depend on its own count.

    The setting belongs to the process, so the first to enter sets it and the last restores it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: list[int] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.holders:
                self.counts = [library.num_threads for library in _blas().lib_controllers]
                _set_blas_threads([1] * len(self.counts))
            self.holders.append(threading.get_ident())

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self._keep_all_but(self.holders.index(threading.get_ident()))

    def _keep_all_but(self, index: int) -> None:
        del self.holders[index]
        if not self.holders:
            _set_blas_threads(self.counts)

    def before_fork(self) -> None:
        self.lock.acquire()
        _core.release_threads()

    def in_child(self) -> None:
        for index in reversed(range(len(self.holders))):
            if self.holders[index] != threading.get_ident():
                self._keep_all_but(index)
        self.lock.release()


_SERIAL_BLAS = _SerialBlas()
_AS_IT_IS = nullcontext()


def serial_blas(needed: bool = True) -> AbstractContextManager[None]:
    return _SERIAL_BLAS if needed else _AS_IT_IS


def show_config() -> None:
    """Print the instruction set, threads and libraries in use."""
    from importlib.metadata import version

    blas = [f"{b['internal_api']} {b['version']} ({b.get('architecture')})" for b in _blas().info()]
    print(
        f"conjugrad {version('conjugrad')}",
        f"instruction set: {_core.instruction_set()}",
        f"  this processor runs: {', '.join(_core.instruction_sets())}",
        f"OpenMP: {'yes' if _core.OPENMP else 'no'}",
        f"threads: {_core.default_threads()}",
        f"BLAS: {', '.join(blas) or 'unknown'}",
        f"NumPy {np.__version__}, SciPy {scipy.__version__}",
        sep="\n",
    )


if name := os.environ.get("CONJUGRAD_ISA"):
    _core.use_instruction_set(_checks.choice("CONJUGRAD_ISA", name, _core.instruction_sets()))
if os.name == "posix":
    os.register_at_fork(
        before=_SERIAL_BLAS.before_fork,
        after_in_parent=_SERIAL_BLAS.lock.release,
        after_in_child=_SERIAL_BLAS.in_child,
    )

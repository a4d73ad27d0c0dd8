"""Runs whole networks on threads of their own, and lets Ctrl-C end them all."""

from collections.abc import Callable, Collection
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from .._util.runtime import serial_blas
from ..optimize.run import PAUSE_SECONDS

Result = TypeVar("Result")


class Pool:
    def __init__(self, n_workers: int) -> None:
        self.n_workers = n_workers
        self._executor: ThreadPoolExecutor | None = None
        self._is_closed = False

    def poll(self) -> None:
        """Signals reach only the main thread, so long tasks call this now and then."""
        if self._is_closed:
            raise CancelledError

    def map(self, task: Callable[..., Result], *columns: Collection[Any]) -> list[Result]:
        if self.n_workers == 1 or len(columns[0]) == 1:
            return list(map(task, *columns))

        def guarded(row: tuple[Any, ...]) -> Result:
            self.poll()
            # Some BLAS libraries keep a limit for each thread.
            with serial_blas():
                return task(*row)

        self._executor = self._executor or ThreadPoolExecutor(self.n_workers)
        futures = [self._executor.submit(guarded, row) for row in zip(*columns, strict=True)]
        # A signal that lands on another thread does not end this one's wait.
        while wait(futures, PAUSE_SECONDS).not_done:
            pass
        return [future.result() for future in futures]

    def close(self) -> None:
        self._is_closed = True
        if self._executor:
            self._executor.shutdown()

"""Give every library the same cores."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import jax.extend.backend
import torch
from threadpoolctl import threadpool_limits


def _pin(cores: set[int]) -> None:
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):  # the thread has just ended
            os.sched_setaffinity(int(thread), cores)
    # JAX has no thread switch. It sizes its pools from the affinity when its backend starts.
    jax.extend.backend.clear_backends()


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    """Run on so many cores, with as many threads in each pool. Create JAX arrays inside."""
    if not hasattr(os, "sched_setaffinity"):
        raise OSError("JAX can be held to a thread count only by CPU affinity, which needs Linux")
    allowed = os.sched_getaffinity(0)
    if len(allowed) < threads:
        raise OSError(f"this benchmark needs {threads} cores and may use {len(allowed)}")
    torch_threads = torch.get_num_threads()
    _pin(set(sorted(allowed)[:threads]))
    torch.set_num_threads(threads)
    try:
        with threadpool_limits(threads):
            yield
    finally:
        torch.set_num_threads(torch_threads)
        _pin(allowed)


def settle() -> None:
    """Wait for the last library's workers to stop spinning, or they would slow the next one."""
    for _ in range(25):
        before = time.process_time()
        time.sleep(0.02)
        if time.process_time() - before < 0.002:
            return

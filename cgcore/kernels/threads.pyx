"""Runs a job's blocks on OpenMP threads, and lets Ctrl-C in while it does."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport perf_counter
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY

cdef extern from * nogil:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define HAS_OPENMP 1
    static int allowed_threads(void) { return omp_get_max_threads(); }
    static int allowed_processors(void) { return omp_get_num_procs(); }
    static void pause_threads(void) { omp_pause_resource_all(omp_pause_soft); }
    #else
    #define HAS_OPENMP 0
    static int allowed_threads(void) { return 1; }
    static int allowed_processors(void) { return 1; }
    static void pause_threads(void) {}
    #endif
    """
    const bint HAS_OPENMP
    int allowed_threads()
    int allowed_processors()
    void pause_threads()

OPENMP = HAS_OPENMP

cdef double POLL_SECONDS = 0.03
cdef Py_ssize_t MAX_BLOCKS = 64


cpdef int default_threads() noexcept:
    """What OMP_NUM_THREADS, threadpoolctl and the CPU affinity allow at this moment."""
    cdef int threads = allowed_threads()
    return threads if threads == 1 else min(threads, allowed_processors())


def release_threads():
    """A child forked while OpenMP's pool lives would wait for ever on threads it lacks."""
    pause_threads()


cdef int allow_interrupt(double* polled) except -1 nogil:
    """For long work on one thread. `polled` is the caller's note of when it last asked."""
    if perf_counter() - polled[0] > POLL_SECONDS:
        with gil:
            PyErr_CheckSignals()
        polled[0] = perf_counter()
    return 0


cdef Py_ssize_t count_blocks(double work, Py_ssize_t most) noexcept nogil:
    """A power of two that never depends on the threads, so that no sum's order does."""
    cdef Py_ssize_t blocks = 1
    while 2 * blocks <= min(most, MAX_BLOCKS) and work >= 2 * blocks * MIN_BLOCK_WORK:
        blocks *= 2
    return blocks


# When other programs hold the cores, OpenMP's threads spin in each other's way, and a job of
# microseconds takes milliseconds. Results do not depend on the threads, so after such a job all
# run on one thread for a while: longer each time it recurs.
cdef double serial_until = 0, patience = 1


cdef void judge_threads(double began, double time_on_one) noexcept nogil:
    global serial_until, patience
    cdef double now = perf_counter(), lost = now - began - 1.5 * time_on_one
    if lost > 5e-4:
        serial_until, patience = now + min(patience * lost, 0.5), min(2 * patience, 32)
    else:
        patience = max(0.95 * patience, 1)


cdef class Job:
    """Work in independent blocks."""

    def __cinit__(self):
        self.n_threads = 1
        self.polled = perf_counter()

    cdef void run_block(self, Py_ssize_t block, int thread) noexcept nogil:
        pass

    cdef bint interrupted(self, int thread) noexcept nogil:
        """Long blocks ask this now and then, and return at once when it is true."""
        if thread == 0 and not self.abandoned and perf_counter() - self.polled > POLL_SECONDS:
            self.poll()
        return self.abandoned

    cdef void poll(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
            if self.on_poll is not None:
                self.on_poll()
        except BaseException as error:
            self.error = error
            self.abandoned = True
        self.polled = perf_counter()

    cdef void time_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef double began = perf_counter()
        self.run_block(block, thread)
        # Threads may race here, but any block's time will do.
        self.quickest = min(self.quickest, perf_counter() - began)

    cdef int run(self, Py_ssize_t blocks) except -1 nogil:
        cdef Py_ssize_t block
        cdef int threads = <int>min(self.n_threads, blocks)
        cdef double began = perf_counter() if threads > 1 else 0
        if threads > 1 and began >= serial_until:
            self.quickest = INFINITY
            for block in prange(blocks, num_threads=threads, schedule="dynamic"):
                self.time_block(block, threadid())
            judge_threads(began, blocks * self.quickest)
        else:
            for block in range(blocks):
                self.run_block(block, 0)
        return self.raise_error() if self.abandoned else 0

    cdef int raise_error(self) except -1 with gil:
        # Kept apart: a function with a Python variable takes the GIL on every call.
        error, self.error, self.abandoned = self.error, None, False
        raise error

cdef enum:
    # In multiply-adds: a smaller block takes less time than handing it to a thread.
    MIN_BLOCK_WORK = 100000

cpdef int default_threads() except -1
cdef int allow_interrupt(double* polled) except -1 nogil
cdef Py_ssize_t count_blocks(double work, Py_ssize_t most) noexcept nogil


cdef class Job:
    cdef int n_threads
    # Called at each poll, and may raise. Signals reach only Python's main thread; this, any.
    cdef object on_poll
    cdef double polled, quickest
    cdef object error
    cdef bint abandoned
    cdef void run_block(self, Py_ssize_t block, int thread) noexcept nogil
    cdef bint interrupted(self, int thread) noexcept nogil
    cdef void poll(self) noexcept with gil
    cdef void time_block(self, Py_ssize_t block, int thread) noexcept nogil
    cdef int run(self, Py_ssize_t blocks) except -1 nogil
    cdef int raise_error(self) except -1 with gil

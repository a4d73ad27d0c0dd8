cdef class Preconditioner:
    # Whether a step of one along the preconditioned gradient is about right.
    cdef bint is_newton_like
    cdef bint is_stale(self, long long iteration) noexcept nogil
    cdef int refresh(self, const double* x, double value, long long iteration) except -1 nogil
    cdef const double* apply(self, const double* v, double* room) except NULL nogil

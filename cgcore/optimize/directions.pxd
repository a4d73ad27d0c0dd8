from .preconditioners cimport Preconditioner


cdef struct Move:
    # The last accepted step, x += step * d.
    double step
    double slope_before, slope_after  # d'g
    const double* gradient_before


cdef class Direction:
    cdef Py_ssize_t n
    cdef Preconditioner preconditioner
    # The step to try first along the direction, or zero if the rule cannot tell.
    cdef double natural_step
    # Iterations between restarts, or zero for none.
    cdef public Py_ssize_t period
    cdef int update(self, const double* g, const Move* move, double* d) except -1 nogil
    cdef void forget(self) noexcept nogil
    cdef bint wants_fresh_curvature(self) noexcept nogil

cimport cython


cdef enum Verdict:
    KEEP_TRYING, ACCEPTED, FAILED


cdef struct Trial:
    double step
    double rise  # the value, less that at step zero
    double slope


@cython.final
cdef class LineSearch:
    cdef double eta, mu
    cdef int max_bracket, max_interpolate
    # After this many interpolations any uphill slope passes condition 40, as it must at a kink.
    cdef int strict_trials
    cdef readonly double step
    cdef double first_slope, noise, growth, retreat, last_width, older_width
    # `low` is the lowest trial that meets condition 41. Once bracketed, it slopes down to `high`.
    cdef Trial low, high
    cdef bint bracketed
    cdef int n_bracket, n_interpolate
    cpdef void begin(self, double slope, double step, double noise) noexcept nogil
    cpdef Verdict tell(self, double rise, double slope) noexcept nogil
    cdef bint is_flat_enough(self, Trial trial) noexcept nogil
    cdef bint decreases_enough(self, Trial trial) noexcept nogil
    cdef double extrapolate(self, Trial before) noexcept nogil
    cdef double back_off(self) noexcept nogil
    cdef double midpoint(self) noexcept nogil
    cdef double interpolate(self) noexcept nogil

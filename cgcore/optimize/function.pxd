cdef class Function:
    cdef readonly Py_ssize_t size
    # Work so far, in the user's unit: passes over the data, or calls of their function.
    cdef readonly long long evaluations
    # The most that one more `evaluate` may add to that.
    cdef readonly long long cost
    cdef int evaluate(self, const double* x, double* value, double* gradient) except -1 nogil

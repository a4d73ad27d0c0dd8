# All that the solver knows of a problem: the value and gradient at x.


cdef class Function:
    cdef readonly Py_ssize_t size
    # Work so far, in the user's unit: passes over the data, or calls of their function.
    cdef public long long evaluations
    # The most that one more `evaluate` may add to that.
    cdef readonly long long cost

    def __cinit__(self):
        self.cost = 1

    cdef int evaluate(self, const double* x, double* value, double* gradient) except -1 nogil:
        return 0

    def __call__(self, const double[::1] x):
        cdef double value
        gradient = np.empty(self.size)
        cdef double[::1] view = gradient
        with nogil:
            self.evaluate(&x[0], &value, &view[0])
        return value, gradient


@cython.final
cdef class PythonFunction(Function):
    """`call(x)` returns the value, a contiguous float64 gradient and the evaluations it took."""
    cdef object call

    def __init__(self, call, Py_ssize_t size, long long cost):
        self.call, self.size, self.cost = call, size, cost

    cdef int evaluate(self, const double* x, double* value, double* gradient) except -1 nogil:
        with gil:
            value[0], array, spent = self.call(array_copy(self.size, x))
            self.evaluations += spent
            return copy_from(array, gradient)

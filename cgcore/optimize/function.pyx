"""All that the solver knows of a problem: the value and gradient at x."""

import numpy as np

from ..kernels.buffer cimport array_copy, copy_from


cdef class Function:
    def __cinit__(self):
        self.cost = 1

    def charge(self, long long count):
        """Counts work that was done elsewhere on this function's behalf."""
        self.evaluations += count

    cdef int evaluate(self, const double* x, double* value, double* gradient) except -1 nogil:
        return 0

    def __call__(self, const double[::1] x):
        cdef double value
        gradient = np.empty(self.size)
        cdef double[::1] view = gradient
        with nogil:
            self.evaluate(&x[0], &value, &view[0])
        return value, gradient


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

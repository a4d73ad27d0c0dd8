"""Memory that Python owns and the core works in, and copies between the two."""

import numpy as np

from .vectors cimport copy, next_cache_line, padded


cdef class Buffer:
    """Zeros that start on a cache line and run on to a whole SIMD vector."""

    def __cinit__(self, Py_ssize_t size):
        self.owner = np.zeros(padded(size) + 7)
        cdef double[::1] view = self.owner
        self.data = next_cache_line(&view[0])
        self.start, self.size = self.data - &view[0], size

    def __reduce__(self):
        return Buffer, (self.size,), self.array()

    def __setstate__(self, values):
        copy_from(values, self.data)

    cdef object array(self):
        return self.owner[self.start:self.start + self.size]


cdef object array_copy(Py_ssize_t n, const double* x):
    """Python code gets its own array, which it may keep or overwrite."""
    array = np.empty(n)
    cdef double[::1] view = array
    copy(n, x, &view[0])
    return array


cdef int copy_from(const double[::1] array, double* out) except -1:
    copy(array.shape[0], &array[0], out)
    return 0

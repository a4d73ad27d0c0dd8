cimport cython

from ..kernels.buffer cimport Buffer


@cython.final
cdef class Cholesky:
    cdef Buffer factor
    cdef int size, row
    cdef readonly double log_determinant
    cdef bint decompose(self, const double* matrix, Py_ssize_t row, double shift) noexcept nogil
    cdef void divide(self, double* x) noexcept nogil
    cdef double* invert(self) noexcept nogil

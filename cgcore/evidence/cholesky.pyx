"""A Cholesky factor that works without the GIL, which SciPy's own wrappers keep."""

cimport cython
from libc.math cimport isfinite, log

from ..kernels.blas cimport factor_positive, invert_factored, solve_factored
from ..kernels.buffer cimport Buffer
from ..kernels.vectors cimport copy, padded

import numpy as np


@cython.final
cdef class Cholesky:
    """Factors a symmetric matrix plus a multiple of the identity, from its upper triangle."""

    def __cinit__(self, int size):
        self.size, self.row = size, padded(size)
        self.factor = Buffer(<Py_ssize_t>self.row * self.row)

    cdef bint decompose(self, const double* matrix, Py_ssize_t row, double shift) noexcept nogil:
        """False if rounding has left the sum indefinite."""
        cdef Py_ssize_t i
        cdef double* factor = self.factor.data
        for i in range(self.size):
            copy(self.size - i, matrix + i * row + i, factor + i * self.row + i)
            factor[i * self.row + i] += shift
        if not factor_positive(self.size, factor, self.row):
            return False
        self.log_determinant = 0
        for i in range(self.size):
            self.log_determinant += 2 * log(factor[i * self.row + i])
        return isfinite(self.log_determinant)

    cdef void divide(self, double* x) noexcept nogil:
        """x = the inverse times x."""
        solve_factored(self.size, self.factor.data, self.row, 1, x)

    cdef double* invert(self) noexcept nogil:
        """Overwrites the factor with the inverse's upper triangle."""
        invert_factored(self.size, self.factor.data, self.row)
        return self.factor.data

    def reset(self, const double[:, ::1] matrix, double shift):
        """Factor matrix + shift I, and return whether that worked."""
        cdef bint worked
        with nogil:
            worked = self.decompose(&matrix[0, 0], self.size, shift)
        return worked

    def solve(self, vectors):
        """The inverse times each row of `vectors`."""
        result = np.array(vectors, np.float64, order="C")
        cdef double[:, ::1] rows = result.reshape(-1, self.size)
        with nogil:
            solve_factored(self.size, self.factor.data, self.row, rows.shape[0], &rows[0, 0])
        return result

    def inverse(self):
        """The whole inverse. The factor stays usable."""
        result = np.empty((self.size, self.size))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(self.size):
                copy(self.size - i, self.factor.data + i * self.row + i, &out[i, i])
            invert_factored(self.size, &out[0, 0], self.size)
            for i in range(self.size):
                for j in range(i):
                    out[i, j] = out[j, i]
        return result

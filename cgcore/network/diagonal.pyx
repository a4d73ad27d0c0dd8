"""The curvature of unknowns that lie after a network's weights, such as an equation's constants."""

cimport cython

from ..kernels.vectors cimport padded, scale
from .stage cimport Curvature, Damping
from .workspace cimport Arena


@cython.final
cdef class DiagonalCurvature(Curvature):
    """Its sums are the diagonal of the Gauss-Newton matrix, which the caller writes."""
    cdef Py_ssize_t start, count, offset

    def __init__(self, Py_ssize_t start, Py_ssize_t count, Py_ssize_t offset):
        self.start, self.count, self.offset, self.size = start, count, offset, padded(count)

    cdef void average(self, double* sums, double total_weight) noexcept nogil:
        scale(self.count, 1 / total_weight, sums + self.offset, sums + self.offset)

    cdef int invert(self, double* means, Damping damping, double* polled) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.offset, self.offset + self.count):
            means[i] = 1 / (means[i] + damping.amount)
        return 0

    cdef int apply(self, const double* inverses, const double* v, double* out, Arena scratch,
                   double* polled) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.count):
            out[self.start + i] = inverses[self.offset + i] * v[self.start + i]
        return 0

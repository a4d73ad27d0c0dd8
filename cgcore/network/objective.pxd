from ..kernels.buffer cimport Buffer
from ..optimize.function cimport Function
from .curvature cimport FactorLayout
from .layers cimport Layers


cdef class RowSums:
    cdef readonly Layers layers
    cdef readonly FactorLayout layout
    cdef readonly double total_weight
    cdef Py_ssize_t size  # of the gradient
    cdef int sum_loss(self, const double* weights, double* out) except -1 nogil
    cdef int sum_factors(self, const double* weights, Py_ssize_t round, double* out) except -1 nogil


cdef class NetworkObjective(Function):
    cdef readonly RowSums sums
    cdef Buffer decay, summed
    cdef double constant
    cdef int estimate_curvature(self, const double* x, Py_ssize_t round,
                                double* means) except -1 nogil

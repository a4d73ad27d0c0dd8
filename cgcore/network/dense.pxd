from ..kernels.simd cimport Product
from .stage cimport Stage
from .workspace cimport Tile


cdef class Dense(Stage):
    cdef Py_ssize_t start

    cdef Product product(self, const double* weights, const Tile* t, const double* b,
                         const double* scale, double* out) noexcept nogil

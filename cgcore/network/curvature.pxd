cimport cython

from ..kernels.buffer cimport Buffer
from ..kernels.threads cimport Job
from .layers cimport Layers
from .losses cimport Loss
from .rows cimport Rows
from .workspace cimport Arena, CurvatureTile


@cython.final
cdef class FactorLayout:
    cdef readonly Layers layers
    cdef tuple curvatures
    cdef readonly Py_ssize_t count, size, widest
    cdef readonly Py_ssize_t n_unknowns, unknowns_offset
    cdef void average(self, double* sums) noexcept nogil


cdef CurvatureTile lay_out_curvature(Arena* arena, FactorLayout layout,
                                     Py_ssize_t cols) noexcept nogil


@cython.final
cdef class CurvaturePass(Job):
    cdef Layers layers
    cdef Loss loss
    cdef Rows rows
    cdef FactorLayout layout
    cdef Buffer scratch, partial
    cdef Py_ssize_t sample_rows, scratch_size, n_blocks, n_tiles, n_sampled, round
    cdef bint is_exact
    cdef const double* weights
    cdef int sum(self, const double* weights, Py_ssize_t n_tiles, Py_ssize_t round,
                 double* out) except -1 nogil
    cdef void take_census(self, double* out) noexcept nogil
    cdef void add_tile(self, Py_ssize_t tile, Arena arena, double* out) noexcept nogil

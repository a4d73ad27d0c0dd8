cimport cython

from ..kernels.simd cimport Activation
from .stage cimport Stage
from .workspace cimport Arena, Tile


@cython.final
cdef class Layers:
    cdef tuple arguments, stages
    cdef Stage first
    cdef readonly tuple blocks
    cdef Activation output
    cdef readonly Py_ssize_t depth, n_inputs, n_outputs, n_units, n_weights
    cdef readonly Py_ssize_t input_rows  # of a tile
    cdef readonly double row_work  # multiply-adds in one row's forward pass

    cpdef bint uses_blas(self) noexcept
    cdef Py_ssize_t tile_rows(self) noexcept
    cdef Tile lay_out(self, Arena* arena, Py_ssize_t cols) noexcept nogil
    cdef void forward(self, const double* weights, Tile* t, bint with_slopes) noexcept nogil
    cdef void activate_output(self, Tile* t) noexcept nogil
    cdef void through_output(self, Tile* t) noexcept nogil
    cdef void center_errors(self, Tile* t) noexcept nogil
    cdef void backward(self, const double* weights, Tile* t, double* gradient) noexcept nogil
    cdef void pull_to_inputs(self, const double* weights, Tile* t, double* out) noexcept nogil
    cdef void push_input(self, const double* weights, Py_ssize_t index, Tile* t) noexcept nogil

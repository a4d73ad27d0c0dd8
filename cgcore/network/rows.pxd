cimport cython

from ..kernels.buffer cimport Buffer
from .layers cimport Layers


cdef struct Matrix:
    # A caller's array, in any order.
    const double* data
    Py_ssize_t rows, cols, row_step, col_step


cdef struct PackedTile:
    Py_ssize_t count, cols  # data rows, without and with the padding
    double* inputs
    double* targets
    const double* weights  # zero for padding


@cython.final
cdef class ColumnMap:
    cdef const double[::1] centre, width, offset, scale, knee
    cdef void apply(self, Py_ssize_t column, Py_ssize_t count, double* x) noexcept nogil
    cdef void slopes(self, const Matrix* X, Py_ssize_t column, Py_ssize_t first, Py_ssize_t count,
                     double* out) noexcept nogil


cdef bint load_tile(const Matrix* X, Py_ssize_t first, Py_ssize_t count, Py_ssize_t cols,
                    ColumnMap scaling, double* out) noexcept nogil


@cython.final
cdef class PackedRows:
    cdef Layers layers
    cdef Buffer values, weights
    cdef bint weighted
    cdef Py_ssize_t n_inputs, n_columns
    cdef readonly Py_ssize_t n_rows, n_tiles, tile_rows
    cdef PackedTile tile(self, Py_ssize_t index) noexcept nogil
    cpdef double weight_of(self, Py_ssize_t tiles) noexcept nogil

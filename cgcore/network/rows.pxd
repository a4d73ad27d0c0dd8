cimport cython
from libc.stdint cimport int64_t

from ..kernels.buffer cimport Buffer
from .layers cimport Layers
from .workspace cimport Arena, Entries, Tile


cdef struct Matrix:
    # A caller's array, in any order.
    const double* data
    Py_ssize_t rows, cols, row_step, col_step


cdef struct PackedTile:
    Py_ssize_t count, cols  # data rows, without and with the padding
    double* inputs
    Entries entries
    double* targets
    const double* weights  # zero for padding


@cython.final
cdef class ColumnMap:
    cdef const double[::1] centre, width, offset, scale, knee
    cdef void apply(self, Py_ssize_t first, Py_ssize_t n_columns, Py_ssize_t count,
                    Py_ssize_t cols, double* x) noexcept nogil
    cdef void slopes(self, const Matrix* X, Py_ssize_t column, Py_ssize_t first, Py_ssize_t count,
                     double* out, double* bends) noexcept nogil


cdef bint load_tile(const Matrix* X, Py_ssize_t first, Py_ssize_t count, Py_ssize_t cols,
                    ColumnMap scaling, double* out) noexcept nogil


cdef class Rows:
    cdef bint weighted
    cdef readonly Py_ssize_t n_rows, n_tiles, n_entries
    cdef readonly Py_ssize_t tile_rows  # the most in any tile
    cdef PackedTile tile(self, Py_ssize_t index) noexcept nogil
    cpdef double weight_of(self, Py_ssize_t tiles) noexcept


@cython.final
cdef class PackedRows(Rows):
    cdef Layers layers
    cdef Buffer values, weights
    cdef const int64_t[::1] starts, entry_rows
    cdef const double[::1] entry_values
    cdef Py_ssize_t n_inputs, n_columns


cdef inline Tile open_tile(Layers layers, const PackedTile* rows, Arena* arena) noexcept nogil:
    cdef Tile t = layers.lay_out(arena, rows.cols)
    t.count, t.inputs, t.entries = rows.count, rows.inputs, rows.entries
    return t


cdef inline double row_work(Layers layers, Rows rows) noexcept:
    """In multiply-adds, of one row's forward pass."""
    return layers.row_work + 2.0 * layers.first.n_out * rows.n_entries / rows.n_rows

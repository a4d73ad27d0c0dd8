cimport cython
from libc.stdint cimport int64_t

from ..kernels.simd cimport Lookups
from .dense cimport Dense
from .workspace cimport Tile


@cython.final
cdef class Embedding(Dense):
    # For each lookup: the input that it reads, and flags. Lookup c has the table's rows, and the
    # knots, from first_rows[c] to first_rows[c + 1]. Any later rows are those of sparse inputs.
    cdef const int64_t[::1] sources, first_rows, interpolates, is_chain
    cdef const double[::1] knots
    cdef Py_ssize_t n_lookups, n_rows

    cdef Lookups lookups(self, const Tile* t) noexcept nogil
    cdef double slope(self, const double* table, const Tile* t, Py_ssize_t c, Py_ssize_t r,
                      const double* along, Py_ssize_t n_along) noexcept nogil

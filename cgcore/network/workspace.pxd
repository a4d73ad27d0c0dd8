# The memory that one thread needs for one tile of rows.

from libc.stdint cimport int64_t


cdef struct Arena:
    # Hands out consecutive buffers. With a NULL start it only counts, so the code that lays out a
    # workspace also measures it.
    double* start
    Py_ssize_t used


cdef inline double* take(Arena* arena, Py_ssize_t size) noexcept nogil:
    arena.used += size
    return arena.start + arena.used - size if arena.start else NULL


cdef struct Entries:
    # Sparse inputs as compressed rows. `starts` is NULL if there are none.
    const int64_t* starts
    const int64_t* rows
    const double* values


cdef struct Tile:
    # Each array has one row per unit and `cols` columns, one per data row.
    Py_ssize_t cols
    Py_ssize_t count  # the columns whose results are wanted; the rest are padding
    Py_ssize_t biased  # the columns that get the biases; any others are derivatives
    const double* inputs
    Entries entries
    double* outputs  # of every stage in order
    double* slopes  # each unit's s'(net)
    double* deltas  # of the hidden units; may be `slopes`, which one backward pass then uses up
    double* scores  # the last stage's part of `outputs`, raw until the output function is applied
    double* score_slopes  # its part of `slopes`, or for softmax the log of the outputs
    double* errors  # its deltas
    double* error_sums  # one row, for softmax
    double* losses  # one row


cdef struct CurvatureTile:
    # What the curvature pass needs besides, with the same columns.
    double* root_weights  # one row: the square roots of the sample weights
    double* delta_squares  # a row for each parameter block: its squared deltas, summed
    double* row_scales  # one row
    double* scaled_inputs  # as many rows as the widest factor

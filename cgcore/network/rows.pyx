"""Rows of data into tiles, scaled on the way."""

from libc.math cimport asinh, copysign, fabs, hypot, isfinite, log1p

from ..kernels.buffer cimport array_copy
from ..kernels.simd cimport ASINH, kernels
from ..kernels.threads cimport MIN_BLOCK_WORK
from ..kernels.vectors cimport all_finite, ceil_div, copy, fill, padded


cdef class ColumnMap:
    """Scales each column in three steps, which `Scaling` in the Python package defines."""

    def __cinit__(self, centre, width, offset, scale, knee):
        self.centre, self.width = centre, width
        self.offset, self.scale, self.knee = offset, scale, knee

    cdef void apply(self, Py_ssize_t column, Py_ssize_t count, double* x) noexcept nogil:
        cdef double offset = self.offset[column], factor = 1 / self.scale[column]
        cdef double centre = self.centre[column], width = self.width[column]
        cdef double knee = self.knee[column]
        cdef Py_ssize_t r
        if isfinite(width):
            for r in range(count):
                x[r] = (x[r] - centre) * (1 / width)
            kernels.activate(ASINH, count, x, NULL)
        for r in range(count):
            x[r] = (x[r] - offset) * factor
        if isfinite(knee):
            for r in range(count):
                if fabs(x[r]) > knee:
                    x[r] = copysign(knee + log1p(min(fabs(x[r]) - knee, 1e308)), x[r])

    def scale_columns(self, double[:, ::1] columns):
        """In place. Each column is a row, whose length is a multiple of TILE_ALIGN."""
        for column in range(columns.shape[0]):
            self.apply(column, columns.shape[1], &columns[column, 0])

    cdef void slopes(self, const Matrix* X, Py_ssize_t column, Py_ssize_t first, Py_ssize_t count,
                     double* out) noexcept nogil:
        """dz/dx for `count` rows of one column."""
        cdef double u, slope = 1, scale = self.scale[column], width = self.width[column]
        cdef Py_ssize_t r
        for r in range(count):
            u = entry(X, first + r, column)
            if isfinite(width):
                u -= self.centre[column]
                slope, u = 1 / hypot(u, width), asinh(u / width)
            u = fabs(u - self.offset[column]) / scale
            out[r] = slope / (scale * (1 + max(u - self.knee[column], 0)))


cdef Matrix describe(const double[:, :] X) noexcept:
    return Matrix(&X[0, 0], X.shape[0], X.shape[1], X.strides[0] // 8, X.strides[1] // 8)


cdef inline double entry(const Matrix* X, Py_ssize_t row, Py_ssize_t col) noexcept nogil:
    return X.data[row * X.row_step + col * X.col_step]


cdef bint load_tile(const Matrix* X, Py_ssize_t first, Py_ssize_t count, Py_ssize_t cols,
                    ColumnMap scaling, double* out) noexcept nogil:
    """Transposes `count` rows into a tile, and tells whether they are all finite."""
    cdef Py_ssize_t i, r
    cdef double total = 0
    if X.col_step == 1:
        kernels.transpose(count, X.cols, X.data + first * X.row_step, X.row_step, out, cols)
    else:
        for i in range(X.cols):
            for r in range(count):
                out[i * cols + r] = entry(X, first + r, i)
    if count < cols:
        # Padding repeats a real row, so it overflows only where the data does.
        for i in range(X.cols):
            fill(cols - count, out[i * cols], out + i * cols + count)
    kernels.add_row_sums(X.cols, cols, out, cols, &total, 0)
    cdef bint finite = isfinite(total) or all_finite(X.cols * cols, out)
    if scaling is not None:
        for i in range(X.cols):
            scaling.apply(i, cols, out + i * cols)
    return finite


cdef class PackedRows:
    """Inputs, targets and sample weights, laid out once for every later pass."""

    def __cinit__(self, Layers layers, Py_ssize_t n_rows, bint weighted):
        self.layers, self.n_rows, self.weighted = layers, n_rows, weighted
        self.n_inputs, self.n_columns = layers.n_inputs, layers.n_inputs + layers.n_outputs
        # Few rows are cut into an even number of equal tiles, so that two threads finish together.
        cdef Py_ssize_t tiles = ceil_div(n_rows, layers.tile_rows())
        if 3 * layers.row_work * n_rows >= 2 * MIN_BLOCK_WORK:
            tiles += tiles % 2
        self.tile_rows = padded(ceil_div(n_rows, tiles))
        self.n_tiles = ceil_div(n_rows, self.tile_rows)
        self.values = Buffer(self.n_columns * padded(n_rows))
        # Without weights, a tile of ones serves all: the last tile reads on into zeros.
        self.weights = Buffer(n_rows if weighted else 2 * self.tile_rows)
        if not weighted:
            fill(self.tile_rows, 1, self.weights.data)

    def __reduce__(self):
        # The tiles' size travels too, since the reader's instruction set may prefer another.
        state = self.tile_rows, self.n_tiles, self.values, self.weights
        return PackedRows, (self.layers, 1, self.weighted), (self.n_rows, *state)

    def __setstate__(self, state):
        self.n_rows, self.tile_rows, self.n_tiles, self.values, self.weights = state

    def store(self, Py_ssize_t first, X, Y, const double[::1] weights, ColumnMap scaling):
        """Packs rows from `first`, the start of a tile. False if X or Y is not all finite."""
        cdef Matrix x = describe(X), y = describe(Y)
        cdef Py_ssize_t k, row
        cdef bint finite = True
        with nogil:
            for k in range(first // self.tile_rows, ceil_div(first + x.rows, self.tile_rows)):
                row, tile = k * self.tile_rows - first, self.tile(k)
                finite &= load_tile(&x, row, tile.count, tile.cols, scaling, tile.inputs)
                finite &= load_tile(&y, row, tile.count, tile.cols, None, tile.targets)
        if self.weighted:
            copy(x.rows, &weights[0], self.weights.data + first)
        return finite

    def first_inputs(self):
        tile = self.tile(0)
        inputs = array_copy(self.n_inputs * tile.cols, tile.inputs)
        return inputs.reshape(self.n_inputs, -1)[:, :tile.count]

    cdef PackedTile tile(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t first = index * self.tile_rows
        cdef Py_ssize_t count = min(self.tile_rows, self.n_rows - first), cols = padded(count)
        cdef double* inputs = self.values.data + first * self.n_columns
        return PackedTile(count, cols, inputs, inputs + self.n_inputs * cols,
                          self.weights.data + (first if self.weighted else self.tile_rows - count))

    cpdef double weight_of(self, Py_ssize_t tiles) noexcept nogil:
        """The total sample weight of the first tiles."""
        cdef Py_ssize_t rows = min(self.n_rows, tiles * self.tile_rows)
        cdef double total = 0
        if not self.weighted:
            return rows
        kernels.add_row_sums(1, padded(rows), self.weights.data, 0, &total, 1)
        return total

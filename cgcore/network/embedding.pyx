"""The input stage for tables: a dense stage, plus rows looked up in a table of weights.

A numeric input picks the two rows whose knots lie around it and interpolates, which gives each unit
a piecewise-linear function of that input (Gorishniy, Rubachev and Babenko 2022). A category picks
its one row, and a sparse input scales its own. So a pass costs by the column or non-zero, and not
by the knot or category.

A tile's inputs are followed by their positions among the knots, which `locate` finds once.
"""

import numpy as np

from ..kernels.simd cimport kernels
from ..kernels.vectors cimport clear, fill
from .stage cimport deltas_of, outputs_of

from .dense import WeightMatrix
from .table_curvature import TableCurvature


class TableAndMatrix(WeightMatrix):
    """A table of (rows, units), which starts on a cache line, and then a WeightMatrix."""

    def __init__(self, name, n_rows, n_in, n_out):
        super().__init__(name, n_rows * n_out, n_in, n_out)
        self.n_rows, self.matrix_start = n_rows, self.start
        self.start, self.size = 0, self.start + self.size

    def set_decay(self, decay, alpha):
        """`alpha` is a number, or one for each dense input and then each row of the table."""
        alpha = np.broadcast_to(alpha, self.n_in + self.n_rows)
        table, matrix = decay[:self.matrix_start], decay[self.matrix_start:self.size]
        table.reshape(self.n_rows, -1)[:] = alpha[self.n_in:, None]
        matrix.reshape(-1, self.n_in + 1)[:, :self.n_in] = alpha[:self.n_in]

    def curvature(self, stage, index, offset, widest):
        return TableCurvature(stage, self.matrix_start, index, offset, widest)


cdef inline void bisect(const double* knots, Py_ssize_t n, Py_ssize_t count, const double* x,
                        double* positions) noexcept nogil:
    """From 0 to n - 1, among n increasing knots, for up to eight values. NaN gives 0.

    The searches advance together, so that each one's wait for its knot is hidden by the others.
    """
    cdef Py_ssize_t[8] low = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t r, half, left = n - 1
    cdef double above
    while left > 1:
        half = left >> 1
        for r in range(count):
            low[r] += half * (knots[low[r] + half] <= x[r])
        left -= half
    for r in range(count):
        above = (x[r] - knots[low[r]]) / (knots[low[r] + 1] - knots[low[r]])
        positions[r] = low[r] + (min(above, 1) if above > 0 else 0)


cdef class Embedding(Dense):
    """Each lookup is (its input, its kind, its knots). A sparse stage has no other inputs."""

    def __init__(self, name, n_inputs, n_dense, n_out, lookups, bint is_sparse):
        self.n_lookups = len(lookups)
        self.sources = np.array([lookup[0] for lookup in lookups], np.int64)
        self.interpolates = np.array([lookup[1] != "categories" for lookup in lookups], np.int64)
        self.is_chain = np.array([lookup[1] == "ramps" for lookup in lookups], np.int64)
        self.first_rows = np.cumsum([0, *[len(lookup[2]) for lookup in lookups]], dtype=np.int64)
        self.knots = np.concatenate([[], *[lookup[2] for lookup in lookups]])
        self.n_rows = n_inputs if is_sparse else self.first_rows[self.n_lookups]
        super().__init__(name, self.n_rows * n_out, n_dense, n_out)
        self.blocks = (TableAndMatrix(name, self.n_rows, n_dense, n_out),)
        self.n_loaded, self.n_positions = 0 if is_sparse else n_inputs, self.n_lookups
        # A product reuses what it loads. A lookup cannot, and costs about as much as four.
        self.row_work += 4 * n_out * self.n_lookups

    cdef void locate(self, Tile* t) noexcept nogil:
        cdef Py_ssize_t c, r, n
        cdef const double* x
        cdef const double* knots
        cdef double* positions
        for c in range(self.n_lookups):
            x, knots = t.inputs + self.sources[c] * t.cols, &self.knots[self.first_rows[c]]
            positions = <double*>t.inputs + (self.n_loaded + c) * t.cols
            n = self.first_rows[c + 1] - self.first_rows[c]
            if t.count == 1:
                bisect(knots, n, 1, x, positions)
            else:
                for r in range(0, t.count, 8):
                    bisect(knots, n, 8, x + r, positions + r)

    cdef Lookups lookups(self, const Tile* t) noexcept nogil:
        """The last knot's neighbour is whatever follows it among the weights, times zero."""
        cdef const int64_t* interpolates = NULL
        if self.n_lookups:
            interpolates = &self.interpolates[0]
        return Lookups(t.count, t.cols, self.n_out, self.n_lookups,
                       t.inputs + self.n_loaded * t.cols, &self.first_rows[0], interpolates,
                       t.entries.starts, t.entries.rows, t.entries.values)

    cdef void forward(self, const double* weights, Tile* t) noexcept nogil:
        cdef Lookups lookups = self.lookups(t)
        cdef Py_ssize_t j
        if self.n_in:
            Dense.forward(self, weights, t)
        else:
            for j in range(self.n_out):
                fill(t.cols, weights[self.start + j], outputs_of(self, t) + j * t.cols)
        kernels.gather(&lookups, weights, outputs_of(self, t))

    cdef void add_gradient(self, Tile* t, double* gradient) noexcept nogil:
        cdef Lookups lookups = self.lookups(t)
        Dense.add_gradient(self, t, gradient)
        kernels.scatter(&lookups, deltas_of(self, t), gradient)

    cdef void mend_decay(self, const double* decay, const double* weights,
                         double* gradient) noexcept nogil:
        """A chain's decay is on the rise of each ramp, the step from one row to the next."""
        cdef Py_ssize_t c, i, first, width = self.n_out
        cdef double pull
        for c in range(self.n_lookups):
            if self.is_chain[c]:
                first = self.first_rows[c] * width
                clear(width, gradient + first)
                for i in range(first + width, self.first_rows[c + 1] * width):
                    pull = decay[i] * (weights[i] - weights[i - width])
                    gradient[i] = pull
                    gradient[i - width] -= pull

    cdef double slope(self, const double* table, const Tile* t, Py_ssize_t c, Py_ssize_t r,
                      const double* along, Py_ssize_t n_along) noexcept nogil:
        """Lookup c's slope in data row r: of its first unit, or summed `along` a tile's column.

        At a knot it is the mean of the slopes on either side.
        """
        cdef Py_ssize_t first = self.first_rows[c], last = self.first_rows[c + 1] - 1, k, j
        cdef double x = t.inputs[self.sources[c] * t.cols + r], total = 0, rise, share
        cdef Py_ssize_t near = first + <Py_ssize_t>t.inputs[(self.n_loaded + c) * t.cols + r]
        cdef const double* row
        for k in range(max(near - 1, first), min(near + 1, last)):
            if self.knots[k] <= x <= self.knots[k + 1]:
                share = 1 if self.knots[k] < x < self.knots[k + 1] else 0.5
                row, rise = table + k * self.n_out, 0
                for j in range(n_along):
                    rise += (row[self.n_out + j] - row[j]) * (along[j * t.cols] if along else 1)
                total += share * rise / (self.knots[k + 1] - self.knots[k])
        return total

    cdef void pull_back(self, const double* weights, Tile* t, const double* slopes,
                        double* out) noexcept nogil:
        """As a first stage, it is given no slopes."""
        cdef Py_ssize_t c, r
        Dense.pull_back(self, weights, t, NULL, out)
        clear((self.n_loaded - self.n_in) * t.cols, out + self.n_in * t.cols)
        for c in range(self.n_lookups):
            for r in range(t.count if self.interpolates[c] else 0):
                out[self.sources[c] * t.cols + r] += self.slope(
                    weights, t, c, r, deltas_of(self, t) + r, self.n_out)

    cdef void push_input(self, const double* weights, Tile* t, Py_ssize_t index) noexcept nogil:
        cdef double* deltas = deltas_of(self, t)
        cdef Py_ssize_t c, j, r
        if index < self.n_in:
            Dense.push_input(self, weights, t, index)
        else:
            clear(self.n_out * t.cols, deltas)
        for c in range(self.n_lookups):
            if self.sources[c] == index and self.interpolates[c]:
                for j in range(self.n_out):
                    for r in range(t.count):
                        deltas[j * t.cols + r] += self.slope(weights + j, t, c, r, NULL, 1)

"""K-FAC for a stage with a table, at a cost that is linear in the table's size.

For one lookup, A is tridiagonal, since a data row meets only two neighbouring rows of the table.
So is the decay. In the eigenvectors of G, each unit thus has a tridiagonal system, solved as it is:
rows that are rare and rows that are common could share no one split of the damping.

Lookups are taken to be uncorrelated, but each can add a constant to every data row, as the bias
does. A term in the outer product of its mean keeps them from all doing so at once.
"""

cimport cython
from libc.math cimport isfinite

from ..kernels.blas cimport diagonalise
from ..kernels.products cimport multiply
from ..kernels.simd cimport Lookups, Product
from ..kernels.threads cimport allow_interrupt
from ..kernels.vectors cimport clear, copy, norm, padded, scale
from .embedding cimport Embedding
from .kfac cimport KroneckerFactors, end_of, square
from .stage cimport Damping
from .workspace cimport Arena, Tile, take

# Of G's mean eigenvalue, added to each: a sample shows the small ones poorly.
cdef double LEAST_EIGENVALUE = 0.03
# Of the damping. A row of the table meets few data rows, so all of it would swamp their curvature.
cdef double TABLE_DAMPING = 0.3


cdef struct Moments:
    # With b the weights that a data row gives to the table's rows, sums of:
    double* weight  # 1, a single value
    double* mean  # b[i]
    double* own  # b[i]^2
    double* shared  # b[i] b[i - 1]
    # What `invert` adds: the damped decay, in the same form, and G's spectrum.
    double* own_decay
    double* shared_decay
    double* values
    double* vectors  # a row for each, laid out as G is
    double* vectors_transposed


@cython.final
cdef class TableCurvature(KroneckerFactors):
    cdef Embedding table
    cdef Py_ssize_t moments_offset

    def __init__(self, Embedding stage, start, index, Py_ssize_t offset, widest):
        super().__init__(stage, start, index, offset, widest)
        cdef Arena counted = Arena(NULL, 0)
        self.table, self.moments_offset = stage, offset + self.size
        self.lay_out(&counted)
        self.size += counted.used
        self.scratch_size = max(self.scratch_size, (3 * stage.n_rows + 2) * padded(stage.n_out))

    cdef Moments lay_out(self, Arena* arena) noexcept nogil:
        cdef Py_ssize_t n = padded(self.table.n_rows), squares = end_of(self.G) - self.G.offset
        cdef Moments m
        m.weight = take(arena, padded(1))
        m.mean = take(arena, n)
        m.own = take(arena, n)
        m.shared = take(arena, n + padded(1))
        m.own_decay = take(arena, n)
        m.shared_decay = take(arena, n)
        m.values = take(arena, padded(self.G.n))
        m.vectors = take(arena, squares)
        m.vectors_transposed = take(arena, squares)
        return m

    cdef Moments moments(self, const double* sums) noexcept nogil:
        cdef Arena arena = Arena(<double*>sums, self.moments_offset)
        return self.lay_out(&arena)

    cdef void add_census(self, const Tile* t, const double* weights, double* sums) noexcept nogil:
        cdef Moments m = self.moments(sums)
        cdef Lookups p = self.table.lookups(t)
        cdef Py_ssize_t c, r, e, i
        cdef double above, below
        for c in range(p.n_columns):
            for r in range(p.count):
                i = <Py_ssize_t>p.positions[c * p.cols + r]
                above = p.positions[c * p.cols + r] - i
                i, below = i + p.first_rows[c], 1 - above
                m.mean[i] += weights[r] * below
                m.own[i] += weights[r] * below * below
                if above:
                    m.mean[i + 1] += weights[r] * above
                    m.own[i + 1] += weights[r] * above * above
                    m.shared[i + 1] += weights[r] * above * below
        for r in range(p.count):
            m.weight[0] += weights[r]
            if p.starts:
                for e in range(p.starts[r], p.starts[r + 1]):
                    m.mean[p.rows[e]] += weights[r] * p.values[e]
                    m.own[p.rows[e]] += weights[r] * p.values[e] * p.values[e]

    cdef void average(self, double* sums, double total_weight) noexcept nogil:
        cdef Moments m = self.moments(sums)
        KroneckerFactors.average(self, sums, total_weight)
        scale(m.own_decay - m.mean, 1 / m.weight[0], m.mean, m.mean)

    cdef int invert(self, double* means, Damping damping, double* polled) except -1 nogil:
        cdef Moments m = self.moments(means)
        cdef Py_ssize_t c, i, first, width = self.G.n
        cdef double decay
        self.decompose(means, m)
        for i in range(self.table.n_rows):
            m.own_decay[i] = damping.decay[i * width] * damping.decay_scale
            m.shared_decay[i] = 0
        for c in range(self.table.n_lookups):
            if self.table.is_chain[c]:
                first = self.table.first_rows[c]
                m.own_decay[first] = 0
                for i in range(first + 1, self.table.first_rows[c + 1]):
                    decay = m.own_decay[i]
                    m.own_decay[i - 1] += decay
                    m.shared_decay[i] = -decay
        for i in range(self.table.n_rows):
            m.own_decay[i] += TABLE_DAMPING * damping.amount
            m.own_decay[i] *= 1 + 1e-10  # keeps a chain positive under rounding
        return KroneckerFactors.invert(self, means, damping, polled)

    cdef void decompose(self, const double* means, Moments m) noexcept nogil:
        """A block of G that has overflowed becomes the identity."""
        cdef Py_ssize_t b, i, j
        cdef double mean = 0
        copy(end_of(self.G) - self.G.offset, means + self.G.offset, m.vectors)
        for b in range(self.G.count):
            s = square(self.G, b)
            vectors = m.vectors + s.offset - self.G.offset
            transposed = m.vectors_transposed + s.offset - self.G.offset
            if not (isfinite(norm(s.size * s.row, vectors))
                    and diagonalise(s.size, vectors, s.row, m.values + s.first, transposed)):
                clear(s.size * s.row, vectors)
                for i in range(s.size):
                    vectors[i * (s.row + 1)] = m.values[s.first + i] = 1
            clear(s.size * s.row, transposed)
            for i in range(s.size):
                for j in range(s.size):
                    transposed[j * s.row + i] = vectors[i * s.row + j]
        for j in range(self.G.n):
            mean += m.values[j] / self.G.n
        for j in range(self.G.n):
            m.values[j] = max(m.values[j], 0) + LEAST_EIGENVALUE * mean

    cdef void rotate(self, const double* squares, const double* rows, Py_ssize_t stride,
                     double* out) noexcept nogil:
        """out = the table's rows times a block-diagonal matrix. Its own rows are padded."""
        cdef Py_ssize_t b
        cdef Product p
        for b in range(self.G.count):
            s = square(self.G, b)
            p = Product(self.table.n_rows, s.size, s.row, rows + s.first, stride, 1,
                        squares + s.offset - self.G.offset, s.row, NULL, NULL, out + s.first,
                        padded(self.G.n))
            multiply(&p)

    cdef void solve(self, Moments m, Py_ssize_t first, Py_ssize_t end, double* x,
                    Arena scratch) noexcept nogil:
        """For one lookup's rows of x, in place: Thomas's algorithm, and Sherman and Morrison's.

        The inner loops run over the units, which share nothing.
        """
        cdef Py_ssize_t i, j, n = self.G.n, stride = padded(n), count = end - first
        cdef double* ratios = take(&scratch, count * stride)
        cdef double* u = take(&scratch, count * stride)  # the solution for the mean
        cdef double* mean_x = take(&scratch, stride)
        cdef double* mean_u = take(&scratch, stride)
        cdef const double* g = m.values
        cdef double own, own_decay, shared, shared_decay, mean, link, inverse, above, above_decay
        cdef Py_ssize_t at, before
        x += first * stride
        # The first row has no link to an earlier one, so it may stand in for it.
        clear(stride, ratios)
        clear(stride, u)
        for i in range(count):
            own, own_decay, mean = m.own[first + i], m.own_decay[first + i], m.mean[first + i]
            shared, shared_decay = m.shared[first + i], m.shared_decay[first + i]
            above, above_decay = m.shared[first + i + 1], 0
            if i + 1 < count:
                above_decay = m.shared_decay[first + i + 1]
            at, before = i * stride, max(i - 1, 0) * stride
            for j in range(n):
                link = g[j] * shared + shared_decay
                inverse = 1 / (g[j] * own + own_decay - link * ratios[before + j])
                ratios[at + j] = (g[j] * above + above_decay) * inverse
                x[at + j] = (x[at + j] - link * x[before + j]) * inverse
                u[at + j] = (mean - link * u[before + j]) * inverse
        clear(2 * stride, mean_x)
        for i in range(count - 1, -1, -1):
            at, mean = i * stride, m.mean[first + i]
            if i + 1 < count:
                for j in range(n):
                    x[at + j] -= ratios[at + j] * x[at + stride + j]
                    u[at + j] -= ratios[at + j] * u[at + stride + j]
            for j in range(n):
                mean_x[j] += mean * x[at + j]
                mean_u[j] += mean * u[at + j]
        for j in range(n):
            link = g[j] * max(self.table.n_lookups, 1)
            mean_x[j] *= link / (1 + link * mean_u[j])
        for i in range(count):
            for j in range(n):
                x[i * stride + j] -= mean_x[j] * u[i * stride + j]

    cdef int apply(self, const double* inverses, const double* v, double* out, Arena scratch,
                   double* polled) except -1 nogil:
        KroneckerFactors.apply(self, inverses, v, out, scratch, polled)
        cdef Moments m = self.moments(inverses)
        cdef Py_ssize_t c, i, n_rows = self.table.n_rows, width = self.G.n, stride = padded(width)
        cdef double* x = take(&scratch, n_rows * stride)
        self.rotate(m.vectors_transposed, v, width, x)
        for c in range(self.table.n_lookups):
            allow_interrupt(polled)
            self.solve(m, self.table.first_rows[c], self.table.first_rows[c + 1], x, scratch)
        if not self.table.n_lookups:
            self.solve(m, 0, n_rows, x, scratch)
        cdef double* padded_rows = take(&scratch, n_rows * stride)
        self.rotate(m.vectors, x, stride, padded_rows)
        for i in range(n_rows):
            copy(width, padded_rows + i * stride, out + i * width)
        return 0

# Gathers the Kronecker factors of the Gauss-Newton matrix from a sample of the rows: for each
# layer A, the sum of outer products of its inputs, and G, that of its deltas.
#
# A weighs each row by the norm of its deltas. Rows that a classifier has long since got right have
# no curvature, and would otherwise make up most of A.


cdef struct Factor:
    # One diagonal block of an A or a G, as a square matrix whose rows are padded(size) apart.
    Py_ssize_t layer, is_input, first, size, offset


@cython.final
cdef class FactorLayout:
    """Where each block lies in one flat vector, whose last entry is the sample's total weight.

    Cutting wide factors into blocks keeps their memory linear in the width.
    """
    cdef Factor[::1] table
    cdef Layers layers
    cdef list blocks
    cdef readonly Py_ssize_t size, widest

    def __cinit__(self, Layers layers, Py_ssize_t widest):
        cdef Py_ssize_t k, n, step, first, size
        self.layers, self.blocks = layers, []
        for k in range(layers.depth):
            for is_input in (True, False):
                n = layers.layer[k].n_in + 1 if is_input else layers.layer[k].n_out
                step = padded(ceil_div(n, ceil_div(n, widest)))
                for first in range(0, n, step):
                    size = min(step, n - first)
                    self.blocks.append((k, is_input, first, size, self.size))
                    self.size += size * padded(size)
                    self.widest = max(self.widest, size)
        self.table = np.array(self.blocks, "p,p,p,p,p")
        self.size += 1

    cdef void average(self, double* factors) noexcept nogil:
        """Turns sums into means. A's own total weight is its entry for the bias's constant one."""
        cdef Py_ssize_t b
        cdef Factor f
        cdef double total = 1
        for b in range(self.table.shape[0] - 1, -1, -1):
            f = self.table[b]
            if not f.is_input:
                total = factors[self.size - 1]
            elif f.first + f.size > self.layers.layer[f.layer].n_in:
                total = max(factors[f.offset + (f.size - 1) * (padded(f.size) + 1)], 1e-300)
            scale(f.size * padded(f.size), 1 / total, factors + f.offset, factors + f.offset)

    def means(self, sums):
        """Each block as (layer, whether of A, its rows in the whole, matrix)."""
        factors = sums.copy()
        cdef double[::1] view = factors
        self.average(&view[0])
        return [
            (layer, is_input, slice(first, first + size),
             factors[offset:offset + size * padded(size)].reshape(size, -1)[:, :size])
            for layer, is_input, first, size, offset in self.blocks
        ]


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    """SplitMix64's mixing step: random bits that depend on a counter, not on any thread."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


@cython.final
cdef class CurvaturePass(Job):
    cdef Layers layers
    cdef Loss loss
    cdef PackedRows rows
    cdef FactorLayout layout
    cdef Buffer scratch, partial
    cdef Py_ssize_t sample_rows, scratch_size, n_blocks, n_tiles, n_sampled, round
    cdef bint is_exact
    cdef const double* weights

    def __init__(self, Loss loss, PackedRows rows, FactorLayout layout, Py_ssize_t sample_rows,
                 int n_threads):
        self.layers, self.loss, self.rows, self.layout = loss.layers, loss, rows, layout
        self.sample_rows = sample_rows
        # Few rows can afford a pass for each output in place of one with random signs.
        self.is_exact = rows.n_rows * self.layers.n_outputs <= 512
        self.n_blocks = count_blocks(3 * self.layers.row_work() * min(sample_rows, rows.n_rows),
                                     min(rows.n_tiles, max(2, sample_rows // 512)))
        self.n_threads = min(n_threads, self.n_blocks)
        self.scratch_size = self.layers.scratch_size(rows.tile_rows,
                                                     2 + self.layers.depth + layout.widest)
        self.scratch = Buffer(self.n_threads * self.scratch_size)
        self.partial = Buffer(self.n_blocks * padded(layout.size))

    cdef int sum(self, const double* weights, Py_ssize_t n_tiles, Py_ssize_t round,
                 double* out) except -1 nogil:
        """Each round takes the next sample from the first `n_tiles` tiles."""
        self.weights, self.n_tiles, self.round = weights, n_tiles, round
        self.n_sampled = min(n_tiles, 2 * ceil_div(self.sample_rows, 2 * self.rows.tile_rows))
        self.run(self.n_blocks)
        add_in_order(self.n_blocks, self.layout.size, self.partial.data, padded(self.layout.size),
                     out)
        return 0

    cdef void run_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef double* out = self.partial.data + block * padded(self.layout.size)
        cdef Py_ssize_t i
        clear(self.layout.size, out)
        for i in range(self.n_sampled * block // self.n_blocks,
                       self.n_sampled * (block + 1) // self.n_blocks):
            if self.interrupted(thread):
                return
            self.add_tile((self.round * self.n_sampled + i) % self.n_tiles,
                          self.scratch.data + thread * self.scratch_size, out)

    cdef void add_tile(self, Py_ssize_t tile, double* scratch, double* out) noexcept nogil:
        cdef Tile t = self.layers.lay_out(scratch, self.rows.cols(tile))
        cdef const double* row_weights = self.rows.row_weights(tile)
        cdef double* roots = t.spare + t.cols
        cdef double* squares = roots + t.cols  # of each layer's deltas, row by row
        cdef Py_ssize_t r, j, probe, n_outputs = self.layers.n_outputs
        cdef uint64_t seed = scramble(scramble(self.round) + tile)
        cdef double sign
        t.inputs = self.rows.inputs(tile)
        self.layers.forward(self.weights, &t, True)
        clear(t.cols, roots)
        self.loss.differentiate(&t, self.rows.targets(tile), roots)
        for r in range(t.cols):
            roots[r] = sqrt(row_weights[r])
            out[self.layout.size - 1] += row_weights[r]
        clear(self.layers.depth * t.cols, squares)
        for probe in range(n_outputs if self.is_exact else 1):
            for j in range(n_outputs):
                for r in range(t.cols):
                    if self.is_exact:
                        sign = 1 if j == probe else 0
                    else:
                        sign = 1 - 2.0 * (scramble(seed + j * t.cols + r) & 1)
                    t.errors[j * t.cols + r] = sign * roots[r]
            self.loss.spread(&t, self.rows.targets(tile))
            self.layers.backward(self.weights, &t, NULL)
            self.add_deltas(&t, squares, out)
        # The deltas carry one root of the row's weight already.
        for j in range(self.layers.depth):
            for r in range(t.cols):
                squares[j * t.cols + r] = sqrt(roots[r] * sqrt(squares[j * t.cols + r]))
        self.add_inputs(&t, squares, out)

    cdef void add_inputs(self, Tile* t, const double* roots, double* out) noexcept nogil:
        cdef double* weighted = t.spare + (2 + self.layers.depth) * t.cols
        cdef Py_ssize_t b, i
        cdef Factor f
        for b in range(self.layout.table.shape[0]):
            f = self.layout.table[b]
            if f.is_input:
                for i in range(f.size):
                    copy(t.cols, roots + f.layer * t.cols, weighted + i * t.cols)
                    # The input past the last is the bias's constant one.
                    if f.first + i < self.layers.layer[f.layer].n_in:
                        multiply_each(t.cols,
                                      self.layers.inputs_of(t, f.layer) + (f.first + i) * t.cols,
                                      weighted + i * t.cols)
                add_outer(f.size, f.size, t.cols, weighted, weighted, out + f.offset,
                          padded(f.size))

    cdef void add_deltas(self, Tile* t, double* squares, double* out) noexcept nogil:
        cdef const double* deltas
        cdef Py_ssize_t b, j, r
        cdef Factor f
        for b in range(self.layout.table.shape[0]):
            f = self.layout.table[b]
            if not f.is_input:
                deltas = self.layers.deltas_of(t, f.layer) + f.first * t.cols
                add_outer(f.size, f.size, t.cols, deltas, deltas, out + f.offset, padded(f.size))
                for j in range(f.size):
                    for r in range(t.cols):
                        squares[f.layer * t.cols + r] += deltas[j * t.cols + r] ** 2

"""Gathers each parameter block's sums for the Gauss-Newton matrix from a sample of the rows."""

from libc.math cimport sqrt
from libc.stdint cimport uint64_t

from ..kernels.buffer cimport item
from ..kernels.threads cimport count_blocks
from ..kernels.vectors cimport add_in_order, ceil_div, clear, padded
from .rows cimport open_tile
from .stage cimport Curvature, Stage
from .workspace cimport take

from .diagonal import DiagonalCurvature


cdef class FactorLayout:
    """Where the blocks' sums lie in one flat vector, whose last entry is the sample's weight.

    `n_unknowns` further variables follow the network's weights.
    """

    def __cinit__(self, Layers layers, Py_ssize_t widest, Py_ssize_t n_unknowns=0):
        cdef Curvature curvature
        self.layers, self.curvatures = layers, ()
        for stage in layers.stages:
            for block in (<Stage>stage).blocks:
                curvature = block.curvature(stage, self.count, self.size, widest)
                self.curvatures += (curvature,)
                self.count += 1
                self.size += curvature.size
                self.widest = max(self.widest, curvature.widest)
        self.n_unknowns, self.unknowns_offset = n_unknowns, self.size
        if n_unknowns:
            curvature = DiagonalCurvature(layers.n_weights, n_unknowns, self.size)
            self.curvatures += (curvature,)
            self.count += 1
            self.size += curvature.size
        self.size += 1

    cdef void average(self, double* sums) noexcept nogil:
        cdef Py_ssize_t b
        for b in range(self.count):
            (<Curvature>item(self.curvatures, b)).average(sums, sums[self.size - 1])

    def means(self, sums):
        """What each block's `describe` makes of the means, in one list."""
        means = sums.copy()
        cdef double[::1] view = means
        self.average(&view[0])
        return [part for curvature in self.curvatures for part in curvature.describe(means)]


cdef CurvatureTile lay_out_curvature(Arena* arena, FactorLayout layout,
                                     Py_ssize_t cols) noexcept nogil:
    cdef CurvatureTile c
    c.root_weights = take(arena, cols)
    c.delta_squares = take(arena, layout.count * cols)
    c.row_scales = take(arena, cols)
    c.scaled_inputs = take(arena, layout.widest * cols)
    return c


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    """SplitMix64 (Steele, Lea and Flood 2014): random bits from a counter, on any thread."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef class CurvaturePass(Job):
    def __init__(self, Loss loss, Rows rows, FactorLayout layout, Py_ssize_t sample_rows,
                 int n_threads):
        cdef Arena counted = Arena(NULL, 0)
        self.layers, self.loss, self.rows, self.layout = loss.layers, loss, rows, layout
        self.sample_rows = sample_rows
        # Few rows can afford a pass for each output. Others get random signs (Hutchinson 1989).
        self.is_exact = rows.n_rows * self.layers.n_outputs <= 512
        self.n_blocks = count_blocks(3 * self.layers.row_work * min(sample_rows, rows.n_rows),
                                     min(rows.n_tiles, max(2, sample_rows // 512)))
        self.n_threads = min(n_threads, self.n_blocks)
        self.layers.lay_out(&counted, rows.tile_rows)
        lay_out_curvature(&counted, layout, rows.tile_rows)
        self.scratch_size = counted.used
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
        self.take_census(out)
        return 0

    cdef void take_census(self, double* out) noexcept nogil:
        cdef Py_ssize_t tile
        for tile in range(self.n_tiles):
            rows, arena = self.rows.tile(tile), Arena(NULL, 0)
            t = open_tile(self.layers, &rows, &arena)
            (<Curvature>item(self.layout.curvatures, 0)).add_census(&t, rows.weights, out)

    cdef void run_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef double* out = self.partial.data + block * padded(self.layout.size)
        cdef Py_ssize_t i
        clear(self.layout.size, out)
        for i in range(self.n_sampled * block // self.n_blocks,
                       self.n_sampled * (block + 1) // self.n_blocks):
            if self.interrupted(thread):
                return
            self.add_tile((self.round * self.n_sampled + i) % self.n_tiles,
                          Arena(self.scratch.data, thread * self.scratch_size), out)

    cdef void add_tile(self, Py_ssize_t tile, Arena arena, double* out) noexcept nogil:
        cdef Py_ssize_t b, r, j, probe, n_outputs = self.layers.n_outputs
        cdef uint64_t seed = scramble(scramble(self.round) + tile)
        cdef double sign
        rows = self.rows.tile(tile)
        t = open_tile(self.layers, &rows, &arena)
        c = lay_out_curvature(&arena, self.layout, rows.cols)
        clear(t.cols, t.losses)
        self.layers.forward(self.weights, &t, True)
        self.loss.differentiate(&t, rows.targets)
        for r in range(t.cols):
            c.root_weights[r] = sqrt(rows.weights[r])
            out[self.layout.size - 1] += rows.weights[r]
        clear(self.layout.count * t.cols, c.delta_squares)
        for probe in range(n_outputs if self.is_exact else 1):
            for j in range(n_outputs):
                for r in range(t.cols):
                    if self.is_exact:
                        sign = 1 if j == probe else 0
                    else:
                        sign = 1 - 2.0 * (scramble(seed + j * t.cols + r) & 1)
                    t.errors[j * t.cols + r] = sign * c.root_weights[r]
            self.loss.spread(&t, rows.targets)
            self.layers.backward(self.weights, &t, NULL)
            for b in range(self.layout.count):
                (<Curvature>item(self.layout.curvatures, b)).add_deltas(&t, &c, out)
        for b in range(self.layout.count):
            (<Curvature>item(self.layout.curvatures, b)).add_inputs(&t, &c, out)

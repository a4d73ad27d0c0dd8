# The sums in equations 29 and 32: the loss and its gradient over all rows, in one fused pass.

# In doubles: a large network gets fewer blocks, since each has a gradient of its own.
cdef Py_ssize_t MAX_PARTIAL_SUMS = 1 << 24


@cython.final
cdef class GradientPass(Job):
    """Sums over the first `n_tiles` tiles, block by block and then in order."""
    cdef Layers layers
    cdef Loss loss
    cdef PackedRows rows
    cdef Buffer scratch, partial
    cdef Py_ssize_t n_tiles, n_blocks, scratch_size, partial_size
    cdef bint in_place
    cdef const double* weights

    def __init__(self, Loss loss, PackedRows rows, int n_threads):
        self.layers, self.loss, self.rows = loss.layers, loss, rows
        self.use_tiles(rows.n_tiles)
        self.n_threads = min(n_threads, self.n_blocks)
        self.scratch_size = self.layers.scratch_size(rows.tile_rows, 2)
        self.scratch = Buffer(self.n_threads * self.scratch_size)
        self.partial_size = padded(self.layers.n_weights + 1)
        self.partial = Buffer(self.n_blocks * self.partial_size)
        self.in_place = not self.layers.uses_blas()

    cdef void use_tiles(self, Py_ssize_t n_tiles) noexcept:
        # Clearing and adding a block's gradient costs about as much as a few dozen rows.
        cdef Py_ssize_t rows = n_tiles * self.rows.tile_rows
        cdef Py_ssize_t most = min(rows // 512, MAX_PARTIAL_SUMS // self.layers.n_weights)
        self.n_tiles = n_tiles
        self.n_blocks = count_blocks(3 * self.layers.row_work() * rows, min(n_tiles, max(2, most)))

    cdef void run_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef double* gradient = self.partial.data + block * self.partial_size
        cdef const double* row_weights
        cdef double* losses
        cdef Py_ssize_t tile, j
        cdef Tile t
        clear(self.partial_size, gradient)
        for tile in range(self.n_tiles * block // self.n_blocks,
                          self.n_tiles * (block + 1) // self.n_blocks):
            if self.interrupted(thread):
                return
            t = self.layers.lay_out(self.scratch.data + thread * self.scratch_size,
                                    self.rows.cols(tile))
            t.inputs, row_weights = self.rows.inputs(tile), self.rows.row_weights(tile)
            if self.in_place:
                t.deltas = t.slopes
            losses = t.spare + t.cols
            clear(t.cols, losses)
            self.layers.forward(self.weights, &t, True)
            self.loss.differentiate(&t, self.rows.targets(tile), losses)
            gradient[self.layers.n_weights] += dot(t.cols, losses, row_weights)
            if self.rows.weighted or self.rows.count(tile) < t.cols:
                for j in range(self.layers.n_outputs):
                    multiply_each(t.cols, row_weights, t.errors + j * t.cols)
            self.layers.backward(self.weights, &t, gradient)

    cdef int sum(self, const double* weights, double* out) except -1 nogil:
        """Writes the gradient and then the loss."""
        self.weights = weights
        self.run(self.n_blocks)
        add_in_order(self.n_blocks, self.layers.n_weights + 1, self.partial.data, self.partial_size,
                     out)
        return 0

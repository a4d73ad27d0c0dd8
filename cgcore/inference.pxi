# Outputs and their derivatives for the caller's own array, averaged over an ensemble.

cdef enum Quantity:
    OUTPUTS, SCORES, JACOBIAN


@cython.final
cdef class Predictor:
    """Weights with their scaling. It keeps no scratch, so threads share it."""
    cdef Layers layers
    cdef const double[:, ::1] members
    cdef ColumnMap scaling
    cdef const double[::1] y_offset, y_scale

    def __cinit__(self, Layers layers, members, ColumnMap scaling, y_offset, y_scale):
        self.layers, self.members, self.scaling = layers, members, scaling
        self.y_offset, self.y_scale = y_offset, y_scale

    # Each fills `out` and tells whether X was all finite. Zero threads means the default.

    def outputs(self, X, out, int n_threads):
        return Inference.__new__(Inference).fill(self, OUTPUTS, X, out, n_threads)

    def scores(self, X, out, int n_threads):
        return Inference.__new__(Inference).fill(self, SCORES, X, out, n_threads)

    def jacobian(self, X, out, int n_threads):
        return Inference.__new__(Inference).fill(self, JACOBIAN, X, out, n_threads)


@cython.final
cdef class Inference(Job):
    """One call of a Predictor. The result is a flat array of zeros that members add to."""
    cdef Predictor model
    cdef Layers layers
    cdef Quantity quantity
    cdef Matrix X
    cdef double* out
    cdef double* scratch
    cdef Py_ssize_t tile_rows, n_tiles, n_blocks, scratch_size
    cdef bint finite

    def __dealloc__(self):
        PyMem_Free(self.scratch)

    cpdef bint fill(self, Predictor model, Quantity quantity, X, double[::1] out,
                    int n_threads) except -1:
        cdef Layers layers = model.layers
        self.model, self.layers, self.quantity = model, layers, quantity
        self.X, self.out, self.finite = describe(X), &out[0], True
        self.tile_rows = min(layers.tile_rows(), padded(self.X.rows))
        self.n_tiles = ceil_div(self.X.rows, self.tile_rows)
        self.n_blocks = count_blocks(
            layers.row_work() * self.X.rows * model.members.shape[0], self.n_tiles)
        if self.n_blocks > 1:
            self.n_threads = min(n_threads or default_threads(), self.n_blocks)
        self.scratch_size = layers.scratch_size(self.tile_rows, 1 + 3 * layers.n_inputs)
        # Not a Buffer: clearing one would take longer than a whole prediction for one row.
        self.scratch = <double*>PyMem_Malloc((self.n_threads * self.scratch_size + 7) * 8)
        if not self.scratch:
            raise MemoryError
        with nogil:
            self.run(self.n_blocks)
        return self.finite

    cdef void run_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef double* scratch = next_cache_line(self.scratch) + thread * self.scratch_size
        cdef Py_ssize_t tile, first, count, member
        cdef const double* weights
        cdef Tile t
        for tile in range(self.n_tiles * block // self.n_blocks,
                          self.n_tiles * (block + 1) // self.n_blocks):
            if self.interrupted(thread):
                return
            first = tile * self.tile_rows
            count = min(self.tile_rows, self.X.rows - first)
            t = self.layers.lay_out(scratch, padded(count))
            t.inputs = t.spare + t.cols
            if not load_tile(&self.X, first, count, t.cols, self.model.scaling, t.spare + t.cols):
                self.finite = False
            for member in range(self.model.members.shape[0]):
                weights = &self.model.members[member, 0]
                self.layers.forward(weights, &t, self.quantity == JACOBIAN)
                if self.quantity != SCORES and self.layers.output != IDENTITY:
                    self.layers.activate_output(&t)
                if self.quantity == JACOBIAN:
                    self.add_jacobian(weights, &t, first, count)
                else:
                    self.add_outputs(&t, first, count, member == self.model.members.shape[0] - 1)

    cdef void add_outputs(self, Tile* t, Py_ssize_t first, Py_ssize_t count,
                          bint is_last) noexcept nogil:
        cdef Py_ssize_t j, r, n = self.layers.n_outputs
        cdef const double* outputs = self.layers.scores(t)
        cdef double* out = self.out + first * n
        cdef double factor, offset
        for j in range(n):
            factor = self.model.y_scale[j] / self.model.members.shape[0] if is_last else 1
            offset = self.model.y_offset[j] if is_last else 0
            for r in range(count):
                out[r * n + j] = (out[r * n + j] + outputs[j * t.cols + r]) * factor + offset

    cdef void add_jacobian(self, const double* weights, Tile* t, Py_ssize_t first,
                           Py_ssize_t count) noexcept nogil:
        """One pass per input or one per output, whichever are fewer."""
        cdef Py_ssize_t i, j, r, n_in = self.layers.n_inputs, n_out = self.layers.n_outputs
        cdef double* at_inputs = t.spare + (1 + n_in) * t.cols
        cdef double* units = at_inputs + n_in * t.cols
        cdef double* out = self.out + first * n_out * n_in
        fill(n_in * t.cols, 1.0 / self.model.members.shape[0], units)
        if self.model.scaling is not None:
            for i in range(n_in):
                for r in range(count):
                    units[i * t.cols + r] *= self.model.scaling.slope(
                        i, entry(&self.X, first + r, i))
        if n_in < n_out:
            for i in range(n_in):
                self.layers.push_input(weights, i, t)
                self.layers.through_output(t)
                for j in range(n_out):
                    self.add_entry(count, j, t.errors + j * t.cols, units + i * t.cols, out + i)
            return
        for j in range(n_out):
            clear(n_out * t.cols, t.errors)
            fill(t.cols, 1, t.errors + j * t.cols)
            self.layers.through_output(t)
            self.layers.backward(weights, t, NULL)
            self.layers.pass_back(weights, 0, t, NULL, at_inputs)
            for i in range(n_in):
                self.add_entry(count, j, at_inputs + i * t.cols, units + i * t.cols, out + i)

    cdef inline void add_entry(self, Py_ssize_t count, Py_ssize_t output, const double* slopes,
                               const double* units, double* out) noexcept nogil:
        cdef Py_ssize_t r, size = self.layers.n_inputs * self.layers.n_outputs
        cdef double factor = self.model.y_scale[output]
        out += output * self.layers.n_inputs
        for r in range(count):
            out[r * size] += slopes[r] * units[r] * factor

# Outputs and their derivatives for the caller's own array, averaged over an ensemble.

cdef enum Quantity:
    # PAIR is 1 - p and p for one logistic output, each from the score so that neither loses digits.
    OUTPUTS, SCORES, PAIR, JACOBIAN

cdef dict QUANTITIES = {"outputs": OUTPUTS, "scores": SCORES, "pair": PAIR, "jacobian": JACOBIAN}
cdef object ndarray = np.ndarray, empty = np.empty, FLOAT64 = np.dtype(np.float64)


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

    def compute(self, str name, X, int n_threads):
        """None unless X is a finite, aligned float64 matrix of the right width.

        The buffers are read directly, since making a memoryview takes as long as a row does.
        Zero threads means the default.
        """
        cdef Quantity quantity = QUANTITIES[name]
        cdef Py_buffer given, result
        cdef Py_ssize_t n_in = self.layers.n_inputs, n_out = self.layers.n_outputs
        cdef Inference job
        if type(X) is not ndarray or (X.dtype is not FLOAT64 and X.dtype != FLOAT64):
            return None
        PyObject_GetBuffer(X, &given, PyBUF_STRIDES)
        try:
            if given.ndim != 2 or given.shape[0] == 0 or given.shape[1] != n_in:
                return None
            if (<uintptr_t>given.buf | given.strides[0] | given.strides[1]) % 8:
                return None
            rows = given.shape[0]
            n_out = 2 if quantity == PAIR else n_out
            out = empty((rows, n_out, n_in)) if quantity == JACOBIAN else empty((rows, n_out))
            job = Inference.__new__(Inference)
            job.X = Matrix(<const double*>given.buf, rows, n_in, given.strides[0] // 8,
                           given.strides[1] // 8)
            PyObject_GetBuffer(out, &result, PyBUF_WRITABLE)
            job.out = <double*>result.buf
            PyBuffer_Release(&result)
            return out if job.fill(self, quantity, n_threads) else None
        finally:
            PyBuffer_Release(&given)


@cython.final
cdef class Inference(Job):
    """One call of a Predictor. `width` is the number of results for each row."""
    cdef Predictor model
    cdef Layers layers
    cdef Quantity quantity
    cdef Matrix X
    cdef double* out
    cdef double* scratch
    cdef Py_ssize_t width, tile_rows, n_tiles, n_blocks, scratch_size
    cdef bint finite

    def __dealloc__(self):
        PyMem_Free(self.scratch)

    cdef bint fill(self, Predictor model, Quantity quantity, int n_threads) except -1:
        cdef Layers layers = model.layers
        self.model, self.layers, self.quantity, self.finite = model, layers, quantity, True
        self.width = layers.n_outputs * (layers.n_inputs if quantity == JACOBIAN else 1)
        self.width = 2 if quantity == PAIR else self.width
        self.tile_rows = min(layers.tile_rows(), padded(self.X.rows))
        if quantity == JACOBIAN:
            self.tile_rows = min(self.tile_rows, 24 * max(2048 // self.width, 1))
        self.n_tiles = ceil_div(self.X.rows, self.tile_rows)
        cdef double work = (layers.row_work() * padded(self.X.rows) * model.members.shape[0]
                            * (1 + layers.n_outputs if quantity == JACOBIAN else 1))
        self.n_blocks = count_blocks(work, self.n_tiles)
        if self.n_blocks > 1:
            self.n_threads = min(n_threads or default_threads(), self.n_blocks)
        self.scratch_size = layers.scratch_size(self.tile_rows,
                                                1 + 2 * layers.n_inputs + self.width)
        # Not a Buffer: clearing one would take longer than a whole prediction for one row.
        self.scratch = <double*>PyMem_Malloc((self.n_threads * self.scratch_size + 7) * 8)
        if not self.scratch:
            raise MemoryError
        if work < MIN_BLOCK_WORK:
            self.run(1)
        else:
            with nogil:
                self.run(self.n_blocks)
        return self.finite

    cdef void run_block(self, Py_ssize_t block, int thread) noexcept nogil:
        cdef double* scratch = next_cache_line(self.scratch) + thread * self.scratch_size
        cdef Py_ssize_t tile, first, count
        cdef double* results
        cdef Tile t
        for tile in range(self.n_tiles * block // self.n_blocks,
                          self.n_tiles * (block + 1) // self.n_blocks):
            if tile and self.interrupted(thread):
                return
            first = tile * self.tile_rows
            count = min(self.tile_rows, self.X.rows - first)
            t = self.layers.lay_out(scratch, padded(count))
            t.inputs = t.spare + t.cols
            if not load_tile(&self.X, first, count, t.cols, self.model.scaling, t.spare + t.cols):
                self.finite = False
            results = self.sum_members(&t, count)
            self.to_users_units(&t, first, count, results)
            kernels.transpose(self.width, count, results, t.cols, self.out + first * self.width,
                              self.width)

    cdef double* sum_members(self, Tile* t, Py_ssize_t count) noexcept nogil:
        cdef double* sums = t.spare + (1 + 2 * self.layers.n_inputs) * t.cols
        cdef Py_ssize_t member, size = self.width * t.cols
        cdef const double* weights
        for member in range(self.model.members.shape[0]):
            weights = &self.model.members[member, 0]
            self.layers.forward(weights, t, self.quantity == JACOBIAN)
            if self.quantity == PAIR:
                scale(t.cols, -1, self.layers.scores(t), t.errors)
                kernels.activate(LOGISTIC, t.cols, t.errors, NULL)
                accumulate(t.cols, t.errors, member > 0, sums)
            if self.quantity != SCORES and self.layers.output != IDENTITY:
                self.layers.activate_output(t)
            if self.quantity == JACOBIAN:
                self.add_jacobian(weights, t, count, member > 0, sums)
            elif self.quantity == PAIR:
                accumulate(t.cols, self.layers.scores(t), member > 0, sums + t.cols)
            elif self.model.members.shape[0] == 1:
                return self.layers.scores(t)
            else:
                accumulate(size, self.layers.scores(t), member > 0, sums)
        return sums

    cdef void add_jacobian(self, const double* weights, Tile* t, Py_ssize_t count, bint keep,
                           double* sums) noexcept nogil:
        """One pass per input or one per output, whichever are fewer."""
        cdef Py_ssize_t i, j, n_in = self.layers.n_inputs, n_out = self.layers.n_outputs
        cdef Py_ssize_t cols = t.cols, lane, group
        cdef double* slopes = t.spare + (1 + n_in) * cols
        cdef double* row
        if count == 1 and ceil_div(n_out, cols) <= n_in:
            # Padding has copied a lone row into every column, so each can follow its own output.
            for group in range(ceil_div(n_out, cols)):
                clear(n_out * cols, t.errors)
                for lane in range(min(cols, n_out - group * cols)):
                    t.errors[(group * cols + lane) * cols + lane] = 1
                self.layers.pull_to_inputs(weights, t, slopes)
                for lane in range(min(cols, n_out - group * cols)):
                    row = sums + (group * cols + lane) * n_in * cols
                    for i in range(n_in):
                        row[i * cols] = slopes[i * cols + lane] + (row[i * cols] if keep else 0)
        elif n_in < n_out:
            for i in range(n_in):
                self.layers.push_input(weights, i, t)
                for j in range(n_out):
                    accumulate(cols, t.errors + j * cols, keep, sums + (j * n_in + i) * cols)
        else:
            for j in range(n_out):
                clear(n_out * cols, t.errors)
                fill(cols, 1, t.errors + j * cols)
                self.layers.pull_to_inputs(weights, t, slopes if keep else sums + j * n_in * cols)
                if keep:
                    accumulate(n_in * cols, slopes, True, sums + j * n_in * cols)

    cdef void to_users_units(self, Tile* t, Py_ssize_t first, Py_ssize_t count,
                             double* results) noexcept nogil:
        cdef Py_ssize_t i, j, r, per_output = self.width // self.layers.n_outputs
        cdef double factor, offset
        cdef double* row
        if self.quantity == JACOBIAN and self.model.scaling is not None:
            for i in range(per_output):
                for r in range(count):
                    t.spare[r] = self.model.scaling.slope(i, entry(&self.X, first + r, i))
                for j in range(self.layers.n_outputs):
                    multiply_each(count, t.spare, results + (j * per_output + i) * t.cols)
        for j in range(self.layers.n_outputs):
            factor = self.model.y_scale[j] / self.model.members.shape[0]
            offset = 0 if self.quantity == JACOBIAN else self.model.y_offset[j]
            if factor != 1 or offset != 0:
                for i in range(per_output):
                    row = results + (j * per_output + i) * t.cols
                    for r in range(count):
                        row[r] = row[r] * factor + offset

# One tile of rows through the layers: forward (equation 34) and back (equations 37 and 39).

cdef Py_ssize_t TILE_ROWS = 144
cdef Py_ssize_t WIDE_TILE_ROWS = 384


cdef struct Layer:
    Py_ssize_t n_in, n_out
    Py_ssize_t first_weight  # of an (n_out, n_in + 1) matrix whose last column is the bias
    Py_ssize_t first_unit


cdef struct Tile:
    # Each array has one row per unit and `cols` columns, one per data row.
    Py_ssize_t cols
    const double* inputs
    double* outputs  # of every layer in turn; the last layer's start as raw scores
    double* slopes  # each unit's s'(net), or for softmax the log of its output
    double* deltas  # may be `slopes`, which one backward pass then uses up
    double* errors  # the last layer's deltas
    double* spare


@cython.final
cdef class Layers:
    """A network's shape. It holds no weights and never changes, so threads share it."""
    cdef tuple arguments
    cdef Layer[::1] table
    cdef Layer* layer
    cdef Activation activation, output
    cdef readonly Py_ssize_t depth, n_inputs, n_outputs, n_units, n_weights

    def __cinit__(self, sizes, activation, output):
        cdef Py_ssize_t k
        self.arguments = sizes, activation, output
        self.activation, self.output = ACTIVATION_CODES[activation], ACTIVATION_CODES[output]
        self.depth = len(sizes) - 1
        self.n_inputs, self.n_outputs = sizes[0], sizes[self.depth]
        self.table = np.zeros(self.depth, "p,p,p,p")
        self.layer = &self.table[0]
        for k in range(self.depth):
            self.layer[k] = Layer(sizes[k], sizes[k + 1], self.n_weights, self.n_units)
            self.n_weights += (sizes[k] + 1) * sizes[k + 1]
            self.n_units += sizes[k + 1]

    def __reduce__(self):
        return Layers, self.arguments

    cpdef bint uses_blas(self) noexcept:
        cdef Py_ssize_t k
        for k in range(self.depth):
            if is_wide(self.layer[k].n_in, self.layer[k].n_out):
                return True
        return False

    cdef Py_ssize_t tile_rows(self) noexcept:
        return WIDE_TILE_ROWS if self.uses_blas() else TILE_ROWS

    cdef inline double row_work(self) noexcept nogil:
        """Multiply-adds in one row's forward pass, counting an activation as twelve."""
        return self.n_weights + 12.0 * self.n_units

    cdef inline Py_ssize_t scratch_size(self, Py_ssize_t cols, Py_ssize_t n_spare) noexcept nogil:
        return (3 * self.n_units + self.n_outputs + n_spare) * cols

    cdef inline Tile lay_out(self, double* scratch, Py_ssize_t cols) noexcept nogil:
        cdef Py_ssize_t units = self.n_units * cols
        cdef double* errors = scratch + 3 * units
        return Tile(cols, NULL, scratch, scratch + units, scratch + 2 * units, errors,
                    errors + self.n_outputs * cols)

    cdef inline Py_ssize_t at(self, const Tile* t, Py_ssize_t k) noexcept nogil:
        return self.layer[k].first_unit * t.cols

    cdef inline const double* inputs_of(self, const Tile* t, Py_ssize_t k) noexcept nogil:
        return t.inputs if k == 0 else t.outputs + self.at(t, k - 1)

    cdef inline double* deltas_of(self, const Tile* t, Py_ssize_t k) noexcept nogil:
        return t.errors if k == self.depth - 1 else t.deltas + self.at(t, k)

    cdef inline double* scores(self, const Tile* t) noexcept nogil:
        return t.outputs + self.at(t, self.depth - 1)

    cdef inline double* score_slopes(self, const Tile* t) noexcept nogil:
        return t.slopes + self.at(t, self.depth - 1)

    cdef inline Product product(self, const double* weights, Py_ssize_t k, const Tile* t,
                                const double* b, double* out) noexcept nogil:
        """Layer k's weights, without the bias, times b."""
        cdef Layer* layer = self.layer + k
        return Product(layer.n_out, layer.n_in, t.cols, weights + layer.first_weight,
                       layer.n_in + 1, 1, b, t.cols, NULL, NULL, out, t.cols)

    cdef void forward(self, const double* weights, Tile* t, bint with_slopes) noexcept nogil:
        """Stops at the raw scores, from which a loss is computed without clipping."""
        cdef Py_ssize_t k
        cdef Product p
        for k in range(self.depth):
            p = self.product(weights, k, t, self.inputs_of(t, k), t.outputs + self.at(t, k))
            p.bias = p.w + p.depth
            multiply(&p)
            if k < self.depth - 1:
                kernels.activate(self.activation, p.rows * t.cols, p.out,
                                 t.slopes + self.at(t, k) if with_slopes else NULL)

    cdef void activate_output(self, Tile* t) noexcept nogil:
        if self.output == SOFTMAX:
            kernels.softmax(self.n_outputs, t.cols, self.scores(t), self.score_slopes(t))
        else:
            kernels.activate(self.output, self.n_outputs * t.cols, self.scores(t),
                             self.score_slopes(t))

    cdef void through_output(self, Tile* t) noexcept nogil:
        """Multiplies the errors by the output function's Jacobian, which is symmetric."""
        if self.output == SOFTMAX:
            multiply_each(self.n_outputs * t.cols, self.scores(t), t.errors)
            self.center_errors(t)
        elif self.output != IDENTITY:
            multiply_each(self.n_outputs * t.cols, self.score_slopes(t), t.errors)

    cdef void center_errors(self, Tile* t) noexcept nogil:
        """errors -= outputs * sum(errors), row by row. Uses the first spare unit."""
        cdef Py_ssize_t j, r, cols = t.cols
        cdef const double* p = self.scores(t)
        clear(cols, t.spare)
        for j in range(self.n_outputs):
            combine(cols, 1, t.spare, 1, t.errors + j * cols, t.spare)
        for j in range(self.n_outputs):
            for r in range(cols):
                t.errors[j * cols + r] -= p[j * cols + r] * t.spare[r]

    cdef void pass_back(self, const double* weights, Py_ssize_t k, Tile* t, const double* slopes,
                        double* out) noexcept nogil:
        """Equation 39: out = slopes * (layer k's weights)' (its deltas)."""
        cdef Product p = self.product(weights, k, t, self.deltas_of(t, k), out)
        p.rows, p.depth, p.w_row, p.w_col = p.depth, p.rows, p.w_col, p.w_row
        p.scale = slopes
        multiply(&p)

    cdef void backward(self, const double* weights, Tile* t, double* gradient) noexcept nogil:
        """Spreads the errors to every delta, adding equation 37 to the gradient if there is one."""
        cdef Py_ssize_t k, row
        cdef Layer* layer
        cdef double* out
        for k in range(self.depth - 1, -1, -1):
            if gradient:
                layer = self.layer + k
                out, row = gradient + layer.first_weight, layer.n_in + 1
                add_outer(layer.n_out, layer.n_in, t.cols, self.deltas_of(t, k),
                          self.inputs_of(t, k), out, row)
                kernels.add_row_sums(layer.n_out, t.cols, self.deltas_of(t, k), t.cols,
                                     out + layer.n_in, row)
            if k > 0:
                self.pass_back(weights, k, t, t.slopes + self.at(t, k - 1),
                               self.deltas_of(t, k - 1))

    cdef void pull_to_inputs(self, const double* weights, Tile* t, double* out) noexcept nogil:
        """out = the errors, read as weights on the outputs, times the network's Jacobian."""
        self.through_output(t)
        self.backward(weights, t, NULL)
        self.pass_back(weights, 0, t, NULL, out)

    cdef void push_input(self, const double* weights, Py_ssize_t index, Tile* t) noexcept nogil:
        """Leaves in the errors the outputs' derivatives with respect to one input."""
        cdef Py_ssize_t j, k
        cdef Product p
        cdef double* first = self.deltas_of(t, 0)
        for j in range(self.layer[0].n_out):
            fill(t.cols, weights[j * (self.n_inputs + 1) + index], first + j * t.cols)
        if self.depth > 1:
            multiply_each(self.layer[0].n_out * t.cols, t.slopes, first)
        for k in range(1, self.depth):
            p = self.product(weights, k, t, self.deltas_of(t, k - 1), self.deltas_of(t, k))
            if k < self.depth - 1:
                p.scale = t.slopes + self.at(t, k)
            multiply(&p)
        self.through_output(t)

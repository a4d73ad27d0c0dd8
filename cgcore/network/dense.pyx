"""The fully connected stage."""

from ..kernels.products cimport add_outer, is_wide, multiply
from ..kernels.simd cimport kernels
from ..kernels.vectors cimport fill
from .stage cimport deltas_of, inputs_of, outputs_of

from .kfac import KroneckerFactors
from .stage import Block


class WeightMatrix(Block):
    """An (n_out, n_in + 1) matrix whose last column is the bias."""

    def __init__(self, name, start, n_in, n_out):
        super().__init__(name, start, n_out * (n_in + 1))
        self.n_in = n_in

    def set_decay(self, decay, alpha):
        """`alpha` is a number, or one for each input. Biases are exempt."""
        decay[self.start:self.start + self.size].reshape(-1, self.n_in + 1)[:, :self.n_in] = alpha

    def curvature(self, stage, index, offset, widest):
        return KroneckerFactors(stage, self.start, index, offset, widest)


cdef class Dense(Stage):
    def __init__(self, name, Py_ssize_t start, Py_ssize_t n_in, Py_ssize_t n_out):
        self.start, self.n_in, self.n_out, self.n_loaded = start, n_in, n_out, n_in
        self.blocks = (WeightMatrix(name, start, n_in, n_out),)
        self.row_work = n_out * (n_in + 1)

    cdef bint uses_blas(self) noexcept:
        return is_wide(self.n_in, self.n_out)

    cdef Product product(self, const double* weights, const Tile* t, const double* b,
                         const double* scale, double* out) noexcept nogil:
        """out = scale * (the matrix without its bias) b."""
        return Product(self.n_out, self.n_in, t.cols, weights + self.start, self.n_in + 1, 1, b,
                       t.cols, NULL, scale, out, t.cols)

    cdef void forward(self, const double* weights, Tile* t) noexcept nogil:
        """Equation 34."""
        cdef Product p = self.product(weights, t, inputs_of(self, t), NULL, outputs_of(self, t))
        p.bias, p.cols = p.w + self.n_in, t.biased
        multiply(&p)
        if t.biased < t.cols:
            p.bias, p.cols, p.b, p.out = NULL, t.cols - t.biased, p.b + t.biased, p.out + t.biased
            multiply(&p)

    cdef void add_gradient(self, Tile* t, double* gradient) noexcept nogil:
        """Equation 37."""
        cdef const double* deltas = deltas_of(self, t)
        cdef double* out = gradient + self.start
        add_outer(self.n_out, self.n_in, t.cols, deltas, inputs_of(self, t), out, self.n_in + 1)
        kernels.add_row_sums(self.n_out, t.biased, deltas, t.cols, out + self.n_in, self.n_in + 1)

    cdef void pull_back(self, const double* weights, Tile* t, const double* slopes,
                        double* out) noexcept nogil:
        """Equation 39."""
        cdef Product p = self.product(weights, t, deltas_of(self, t), slopes, out)
        p.rows, p.depth, p.w_row, p.w_col = p.depth, p.rows, p.w_col, p.w_row
        multiply(&p)

    cdef void push_forward(self, const double* weights, Tile* t, const double* tangents,
                           const double* slopes) noexcept nogil:
        cdef Product p = self.product(weights, t, tangents, slopes, deltas_of(self, t))
        multiply(&p)

    cdef void push_input(self, const double* weights, Tile* t, Py_ssize_t index) noexcept nogil:
        cdef double* deltas = deltas_of(self, t)
        cdef Py_ssize_t j
        for j in range(self.n_out):
            fill(t.cols, weights[self.start + j * (self.n_in + 1) + index], deltas + j * t.cols)

"""A network linearised at every row at once."""

cimport cython

from ..kernels.buffer cimport Buffer
from ..kernels.simd cimport Activation, Product, kernels
from ..kernels.vectors cimport clear, combine, copy, fill, multiply_each, padded

import numpy as np

from ..kernels.simd import ACTIVATION_CODES


@cython.final
cdef class Tangent:
    """A network of one output on fixed rows, and its Jacobian J with respect to the weights.

    A layer's part of a row of J is the outer product of its deltas and its inputs, so only those
    are kept. Each is a tile of all the rows: a unit to a row, and `cols` columns.
    """

    def __cinit__(self, sizes, activations, inputs):
        """`activations` has a name for each hidden layer."""
        cdef Py_ssize_t k
        self.depth, self.rows, self.cols = len(sizes) - 1, len(inputs), padded(len(inputs))
        self.table = np.zeros(self.depth, "p,p,p,p,p")
        self.layer = &self.table[0]
        for k, name in enumerate([*activations, "identity"]):
            self.layer[k] = Layer(sizes[k] + 1, sizes[k + 1], self.n_weights, self.n_columns,
                                  ACTIVATION_CODES[name])
            self.n_weights += (sizes[k] + 1) * sizes[k + 1]
            self.n_columns += sizes[k] + 1
        self.units = Buffer((self.n_columns + 1) * self.cols)
        self.deltas = Buffer((self.n_columns + 1) * self.cols)
        self.scratch = Buffer((max(sizes) + 1) * self.cols)
        self.units.array().reshape(-1, self.cols)[:sizes[0], :self.rows] = inputs.T
        for k in range(self.depth):
            fill(self.cols, 1, self.outputs_of(k) - self.cols)

    cdef void apply_layer(self, Py_ssize_t k, const double* weights, const double* scale,
                          double* out) noexcept nogil:
        cdef Layer* layer = self.layer + k
        cdef Product p = Product(layer.n_out, layer.n_in, self.cols, weights + layer.first_weight,
                                 layer.n_in, 1, self.inputs_of(k), self.cols, NULL, scale, out,
                                 self.cols)
        kernels.multiply(&p)

    cdef const double* forward(self, const double* weights) noexcept nogil:
        """Returns the outputs, and leaves each unit's slope where its delta will go."""
        cdef Py_ssize_t k
        for k in range(self.depth):
            self.apply_layer(k, weights, NULL, self.outputs_of(k))
            kernels.activate(<Activation>self.layer[k].activation, self.layer[k].n_out * self.cols,
                             self.outputs_of(k), self.deltas_of(k))
        return self.outputs_of(self.depth - 1)

    cdef void backward(self, const double* weights, const double* factors) noexcept nogil:
        """Completes J after `forward`, with each of its rows multiplied by a factor."""
        cdef Py_ssize_t k
        cdef Layer* layer
        cdef Product p
        clear(self.cols, self.deltas_of(self.depth - 1))
        copy(self.rows, factors, self.deltas_of(self.depth - 1))
        for k in range(self.depth - 1, 0, -1):
            layer = self.layer + k
            p = Product(layer.n_in - 1, layer.n_out, self.cols, weights + layer.first_weight, 1,
                        layer.n_in, self.deltas_of(k), self.cols, NULL, self.deltas_of(k - 1),
                        self.deltas_of(k - 1), self.cols)
            kernels.multiply(&p)

    cdef void times(self, const double* direction, double* out) noexcept nogil:
        """out = J direction."""
        cdef Py_ssize_t j, k
        clear(self.rows, out)
        for k in range(self.depth):
            self.apply_layer(k, direction, self.deltas_of(k), self.scratch.data)
            for j in range(self.layer[k].n_out):
                combine(self.rows, 1, out, 1, self.scratch.data + j * self.cols, out)

    cdef void transposed_times(self, const double* x, double* out) noexcept nogil:
        """out = J' x."""
        cdef Py_ssize_t j, k
        cdef Layer* layer
        clear(self.n_weights, out)
        for k in range(self.depth):
            layer = self.layer + k
            copy(layer.n_out * self.cols, self.deltas_of(k), self.scratch.data)
            for j in range(layer.n_out):
                multiply_each(self.rows, x, self.scratch.data + j * self.cols)
            kernels.add_outer(layer.n_out, layer.n_in, self.cols, self.scratch.data,
                              self.inputs_of(k), self.cols, out + layer.first_weight, layer.n_in)

    cdef void write_rows(self, Py_ssize_t first, Py_ssize_t count, const double* deviations,
                         double* out) noexcept nogil:
        """out = some rows of J as columns, with each weight in units of its own deviation."""
        cdef Py_ssize_t i, j, k, r, weight = 0
        cdef const double* delta
        cdef const double* unit
        cdef double deviation
        for k in range(self.depth):
            for j in range(self.layer[k].n_out):
                delta = self.deltas_of(k) + j * self.cols + first
                for i in range(self.layer[k].n_in):
                    unit, deviation = self.inputs_of(k) + i * self.cols + first, deviations[weight]
                    for r in range(count):
                        out[r] = deviation * delta[r] * unit[r]
                    out += count
                    weight += 1


def activate(str name, scores):
    """An activation's values and slopes, elementwise."""
    cdef Activation kind = ACTIVATION_CODES[name]
    cdef Py_ssize_t size = scores.size
    both = np.empty((2, padded(size)))
    both[0, :size], both[0, size:] = scores.ravel(), 0
    cdef double[:, ::1] view = both
    with nogil:
        kernels.activate(kind, view.shape[1], &view[0, 0], &view[1, 0])
    return both[0, :size].reshape(scores.shape), both[1, :size].reshape(scores.shape)

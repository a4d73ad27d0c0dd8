# The Kronecker preconditioner: each layer's gradient M becomes inv(G) M inv(A).
#
# Damping is split between the two factors. That needs only Cholesky inverses, and it takes fewer
# evaluations than damping their product exactly, which needs eigenvectors.

TUNE = {"damping": 0.02, "interval": 25, "keep": 1.0, "ridge": 1e-10, "pi": 1.0}


@cython.final
cdef class Kronecker(Preconditioner):
    cdef NetworkObjective objective
    cdef Layers layers
    cdef Factor[::1] table
    cdef Buffer factors, inverses, data_factor, left, right
    cdef Py_ssize_t size, round, interval
    cdef long long next_refresh
    cdef public double damping, keep, ridge, pi

    def __init__(self, NetworkObjective objective, double whitening=1):
        cdef FactorLayout layout = objective.sums.layout
        cdef Py_ssize_t k, largest = 0
        self.objective, self.layers, self.table = objective, layout.layers, layout.table
        self.size, self.is_newton_like = layout.size, True
        self.factors, self.inverses = Buffer(self.size), Buffer(self.size)
        self.data_factor = Buffer(next(b[4] for b in layout.blocks if not b[1]))
        for k in range(self.layers.depth):
            largest = max(largest, self.layers.layer[k].n_out * padded(self.layers.layer[k].n_in + 1))
        self.left, self.right = Buffer(largest), Buffer(largest)
        self.damping, self.interval, self.keep, self.ridge, self.pi = TUNE.values()
        self.pi *= whitening

    cdef bint is_stale(self, long long iteration) noexcept nogil:
        return iteration >= self.next_refresh

    cdef int refresh(self, const double* x, double value, long long iteration) except -1 nogil:
        cdef double* factors = self.factors.data
        cdef Py_ssize_t k
        self.objective.evaluations += 1
        self.objective.sums.sum_factors(x, self.round, factors)
        scale(self.size, 1 / factors[self.size - 1], factors, factors)
        # The first layer's inputs never change, so every sample so far counts.
        self.round += 1
        cdef double share = self.keep / self.round + 1 - self.keep
        combine(self.data_factor.size, 1 - share, self.data_factor.data, share, factors,
                self.data_factor.data)
        copy(self.data_factor.size, self.data_factor.data, factors)
        for k in range(self.layers.depth):
            self.invert_layer(k, self.damping * fabs(value))
        self.next_refresh = iteration + min(max(iteration, 2), self.interval)
        return 0

    cdef double mean_diagonal(self, Py_ssize_t k, bint is_input) noexcept nogil:
        cdef Py_ssize_t b, i, count = 0
        cdef double total = 0
        cdef Factor f
        for b in range(self.table.shape[0]):
            f = self.table[b]
            if f.layer == k and f.is_input == is_input:
                count += f.size
                for i in range(f.size):
                    total += self.factors.data[f.offset + i * (padded(f.size) + 1)]
        return total / count

    cdef void invert_layer(self, Py_ssize_t k, double damping) noexcept nogil:
        cdef Layer layer = self.layers.layer[k]
        cdef const double* alphas = self.objective.decay.data + layer.first_weight
        cdef double share = 1 / self.objective.sums.total_weight, typical = INFINITY
        cdef Py_ssize_t b, i, row
        cdef Factor f
        cdef double* inverse
        for i in range(layer.n_in):
            typical = min(typical, alphas[i] * share)
        # G's damping times that of A's input i is the damping plus input i's weight decay.
        cdef double balance = max(self.mean_diagonal(k, False) / self.mean_diagonal(k, True), 1e-60)
        cdef double on_deltas = sqrt((damping + typical + 1e-60) * balance) / self.pi
        for b in range(self.table.shape[0]):
            f = self.table[b]
            if f.layer != k:
                continue
            inverse, row = self.inverses.data + f.offset, padded(f.size)
            scale(f.size * row, 1, self.factors.data + f.offset, inverse)
            for i in range(f.size):
                inverse[i * row + i] *= 1 + self.ridge
                inverse[i * row + i] += (
                    (damping + alphas[f.first + i] * share + 1e-60) / on_deltas if f.is_input
                    else on_deltas)
            if not (invert_positive(f.size, inverse, row) and isfinite(norm(f.size * row, inverse))):
                clear(f.size * row, inverse)
                for i in range(f.size):
                    inverse[i * row + i] = 1

    cdef const double* apply(self, const double* v, double* room) except NULL nogil:
        cdef Py_ssize_t b, j, columns, stride
        cdef Layer layer
        cdef Factor f
        cdef Product p
        # A layer's A blocks precede its G blocks in the table.
        for b in range(self.table.shape[0]):
            f = self.table[b]
            layer = self.layers.layer[f.layer]
            columns, stride = layer.n_in + 1, padded(layer.n_in + 1)
            if f.is_input:
                p = Product(layer.n_out, f.size, padded(f.size), v + layer.first_weight + f.first,
                            columns, 1, self.inverses.data + f.offset, padded(f.size), NULL, NULL,
                            self.left.data + f.first, stride)
                multiply(&p)
                continue
            p = Product(f.size, f.size, stride, self.inverses.data + f.offset, padded(f.size), 1,
                        self.left.data + f.first * stride, stride, NULL, NULL, self.right.data,
                        stride)
            multiply(&p)
            for j in range(f.size):
                copy(columns, self.right.data + j * stride,
                     room + layer.first_weight + (f.first + j) * columns)
        return room

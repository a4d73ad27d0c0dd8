# The Kronecker preconditioner: each layer's gradient M becomes inv(G) M inv(A).
#
# Damping is split between the two factors. That needs only Cholesky inverses, and it takes fewer
# evaluations than damping their product exactly, which needs eigenvectors.

# The residuals' own curvature, which Gauss-Newton leaves out, shrinks with the loss.
cdef double DAMPING_PER_LOSS = 0.02
cdef long long REFRESH_INTERVAL = 25
cdef double TINY = 1e-60


@cython.final
cdef class Kronecker(Preconditioner):
    """`input_damping` below one moves damping from A to G, which whitens the inputs harder."""
    cdef NetworkObjective objective
    cdef Layers layers
    cdef Factor[::1] table
    cdef Buffer factors, left, right
    cdef Py_ssize_t round
    cdef long long next_refresh
    cdef double input_damping, polled

    def __init__(self, NetworkObjective objective, double input_damping):
        cdef FactorLayout layout = objective.sums.layout
        cdef Py_ssize_t k, largest = 0
        self.objective, self.layers, self.table = objective, layout.layers, layout.table
        self.input_damping, self.is_newton_like = input_damping, True
        self.factors = Buffer(layout.size)
        for k in range(self.layers.depth):
            largest = max(largest,
                          self.layers.layer[k].n_out * padded(self.layers.layer[k].n_in + 1))
        self.left, self.right = Buffer(largest), Buffer(largest)

    cdef bint is_stale(self, long long iteration) noexcept nogil:
        return iteration >= self.next_refresh

    cdef int refresh(self, const double* x, double value, long long iteration) except -1 nogil:
        cdef double* factors = self.factors.data
        cdef Py_ssize_t k
        self.objective.evaluations += 1
        self.objective.sums.sum_factors(x, self.round, factors)
        self.objective.sums.layout.average(factors)
        for k in range(self.layers.depth):
            self.invert_layer(k, DAMPING_PER_LOSS * fabs(value) + TINY)
        self.round += 1
        # Curvature changes fastest at the start.
        self.next_refresh = iteration + min(max(iteration, 2), REFRESH_INTERVAL)
        return 0

    cdef inline double* diagonal(self, Factor f, Py_ssize_t i) noexcept nogil:
        return self.factors.data + f.offset + i * (padded(f.size) + 1)

    cdef double mean_diagonal(self, Py_ssize_t k, bint is_input, double cap) noexcept nogil:
        cdef Py_ssize_t b, i, count = 0
        cdef double total = 0
        cdef Factor f
        for b in range(self.table.shape[0]):
            f = self.table[b]
            if f.layer == k and f.is_input == is_input:
                count += f.size
                for i in range(f.size):
                    total += min(self.diagonal(f, i)[0], cap)
        return total / count

    cdef int invert_layer(self, Py_ssize_t k, double damping) except -1 nogil:
        cdef Py_ssize_t b, i
        cdef Factor f
        cdef const double* alphas = self.objective.decay.data + self.layers.layer[k].first_weight
        cdef double share = 1 / self.objective.sums.total_weight, least = INFINITY
        for i in range(self.layers.layer[k].n_in):
            least = min(least, alphas[i] * share)
        # G's damping times that of A's input i is the damping plus input i's weight decay.
        # The cap keeps one input in large units from raising the damping of all the others.
        cdef double balance = self.mean_diagonal(k, False, INFINITY) / max(
            self.mean_diagonal(k, True, 1), TINY)
        cdef double on_deltas = sqrt((damping + least) * max(balance, TINY)) / self.input_damping
        for b in range(self.table.shape[0]):
            f = self.table[b]
            if f.layer != k:
                continue
            for i in range(f.size):
                # A relative ridge keeps the block positive under rounding when damping vanishes.
                self.diagonal(f, i)[0] *= 1 + 1e-10
                self.diagonal(f, i)[0] += (
                    (damping + alphas[f.first + i] * share) / on_deltas if f.is_input
                    else on_deltas)
            self.invert_block(f)
            allow_interrupt(&self.polled)
        return 0

    cdef void invert_block(self, Factor f) noexcept nogil:
        """A block that has overflowed becomes the identity."""
        cdef double* block = self.factors.data + f.offset
        cdef Py_ssize_t i, row = padded(f.size)
        if not (invert_positive(f.size, block, row) and isfinite(norm(f.size * row, block))):
            clear(f.size * row, block)
            for i in range(f.size):
                self.diagonal(f, i)[0] = 1

    cdef const double* apply(self, const double* v, double* room) except NULL nogil:
        cdef Py_ssize_t b, j, columns, stride
        cdef Layer layer
        cdef Factor f
        cdef Product p
        # A layer's A blocks precede its G blocks in the table.
        for b in range(self.table.shape[0]):
            allow_interrupt(&self.polled)
            f = self.table[b]
            layer = self.layers.layer[f.layer]
            columns, stride = layer.n_in + 1, padded(layer.n_in + 1)
            if f.is_input:
                p = Product(layer.n_out, f.size, padded(f.size), v + layer.first_weight + f.first,
                            columns, 1, self.factors.data + f.offset, padded(f.size), NULL, NULL,
                            self.left.data + f.first, stride)
                multiply(&p)
                continue
            p = Product(f.size, f.size, stride, self.factors.data + f.offset, padded(f.size), 1,
                        self.left.data + f.first * stride, stride, NULL, NULL, self.right.data,
                        stride)
            multiply(&p)
            for j in range(f.size):
                copy(columns, self.right.data + j * stride,
                     room + layer.first_weight + (f.first + j) * columns)
        return room

"""Quasi-Newton directions.

They start from the preconditioner, and learn from each step s and its change y in the gradient.
"""

cimport cython
from cpython.time cimport perf_counter
from libc.math cimport pow, sqrt

from ..kernels.blas cimport add_symmetric, symmetric_times
from ..kernels.buffer cimport Buffer
from ..kernels.simd cimport Product, kernels
from ..kernels.threads cimport allow_interrupt
from ..kernels.vectors cimport clear, combine, copy, dot, padded, scale
from .directions cimport Direction, Move


@cython.final
cdef class LimitedMemory(Direction):
    """L-BFGS (Nocedal 1980). Keeping the products s_i'y_j makes its two loops four sweeps."""
    cdef Py_ssize_t memory, count, newest, stride
    cdef Buffer steps, changes, products, work, room
    cdef Buffer along, along_before, alphas, weights
    cdef double gamma

    def __init__(self, n, preconditioner, Py_ssize_t memory):
        self.memory, self.stride = memory, padded(self.n)
        self.steps, self.changes = Buffer(memory * self.stride), Buffer(memory * self.stride)
        self.products = Buffer(memory * memory)
        self.work, self.room = Buffer(self.n), Buffer(self.n)
        self.along, self.along_before = Buffer(memory), Buffer(memory)
        self.alphas, self.weights = Buffer(memory), Buffer(memory)
        self.forget()

    cdef void forget(self) noexcept nogil:
        self.count, self.newest, self.gamma, self.natural_step = 0, -1, 1, 0

    cdef inline Py_ssize_t slot(self, Py_ssize_t age) noexcept nogil:
        return self.newest - age if age <= self.newest else self.newest - age + self.memory

    cdef void project(self, Buffer pairs, const double* v, double* out) noexcept nogil:
        clear(self.count, out)
        kernels.add_outer(1, self.count, self.stride, v, pairs.data, self.stride, out, 0)

    cdef void mix(self, Buffer pairs, const double* weights, double* out) noexcept nogil:
        cdef Product p = Product(1, self.count, self.stride, weights, 0, 1, pairs.data, self.stride,
                                 NULL, NULL, out, 0)
        kernels.multiply(&p)

    cdef int learn(self, const double* g, const Move* move, const double* d) except -1 nogil:
        self.newest, self.count = (self.newest + 1) % self.memory, min(self.count + 1, self.memory)
        cdef double* y = self.changes.data + self.newest * self.stride
        cdef double* sy = self.products.data + self.newest * self.memory
        scale(self.n, move.step, d, self.steps.data + self.newest * self.stride)
        combine(self.n, 1, g, -1, move.gradient_before, y)
        copy(self.count, self.along.data, self.along_before.data)
        self.project(self.steps, g, self.along.data)
        combine(self.count, 1, self.along.data, -1, self.along_before.data, sy)
        sy[self.newest] = move.step * (move.slope_after - move.slope_before)
        cdef double gamma = sy[self.newest] / dot(
            self.n, y, self.preconditioner.apply(y, self.room.data))
        # Under a good preconditioner the true scale drifts slowly, and one step's view is noisy.
        if self.natural_step and self.preconditioner.is_newton_like:
            gamma = self.gamma * pow(gamma / self.gamma, 0.3)
        self.gamma = gamma
        self.natural_step = 1
        return 0

    cdef int update(self, const double* g, const Move* move, double* d) except -1 nogil:
        cdef Py_ssize_t age, other, i, j, m = self.memory
        cdef const double* sy = self.products.data  # s_i'y_j at [j, i], for j no older than i
        cdef double* alphas = self.alphas.data
        cdef double* weights = self.weights.data
        cdef double* work = self.work.data
        cdef double total
        if move:
            self.learn(g, move, d)
        else:
            self.project(self.steps, g, self.along.data)
        if self.count == 0:
            scale(self.n, -1, self.preconditioner.apply(g, self.room.data), d)
            return 0

        for age in range(self.count):
            i = self.slot(age)
            total = self.along.data[i]
            for other in range(age):
                j = self.slot(other)
                total -= alphas[j] * sy[j * m + i]
            alphas[i] = total / sy[i * m + i]
        self.mix(self.changes, alphas, work)
        combine(self.n, self.gamma, g, -self.gamma, work, work)
        cdef const double* r = self.preconditioner.apply(work, self.room.data)
        self.project(self.changes, r, weights)
        for age in range(self.count - 1, -1, -1):
            i = self.slot(age)
            total = weights[i]
            for other in range(age + 1, self.count):
                j = self.slot(other)
                total += weights[j] * sy[i * m + j]
            weights[i] = alphas[i] - total / sy[i * m + i]
        self.mix(self.steps, weights, d)
        combine(self.n, -1, d, -1, r, d)
        return 0


# Rank-one terms held back, so that the matrix is rewritten by one BLAS-3 call now and then.
cdef int PENDING_TERMS = 24


@cython.final
cdef class SelfScaled(Direction):
    """Self-scaled BFGS (Oren and Luenberger 1974) or Broyden (Al-Baali 1998).

    The inverse Hessian is dense: H = size * (matrix + left' right + right' left).
    """
    cdef Buffer matrix, left, right, coefficients, product, room
    cdef double size
    cdef int pending, stride
    cdef bint is_built, broyden

    def __init__(self, n, preconditioner, bint broyden):
        self.stride, self.broyden = padded(self.n), broyden
        self.matrix = Buffer(self.n * self.stride)
        self.left = Buffer(PENDING_TERMS * self.stride)
        self.right = Buffer(PENDING_TERMS * self.stride)
        self.coefficients = Buffer(PENDING_TERMS)
        self.product, self.room = Buffer(self.n), Buffer(self.n)

    cdef void forget(self) noexcept nogil:
        self.is_built, self.natural_step = False, 0

    cdef bint wants_fresh_curvature(self) noexcept nogil:
        return not self.is_built

    cdef int build(self) except -1 nogil:
        cdef Py_ssize_t i
        cdef double* basis = self.product.data
        cdef double polled = perf_counter()
        clear(self.n, basis)
        for i in range(self.n):
            allow_interrupt(&polled)
            basis[i] = 1
            copy(self.n, self.preconditioner.apply(basis, self.room.data),
                 self.matrix.data + i * self.stride)
            basis[i] = 0
        self.size, self.pending, self.is_built = 1, 0, True
        return 0

    cdef void add_pending(self, Buffer outer, Buffer inner, const double* v,
                          double* out) noexcept nogil:
        cdef Product p = Product(1, self.pending, self.stride, self.coefficients.data, 0, 1,
                                 outer.data, self.stride, NULL, NULL, self.room.data, 0)
        clear(self.pending, self.coefficients.data)
        kernels.add_outer(1, self.pending, self.stride, v, inner.data, self.stride,
                          self.coefficients.data, 0)
        kernels.multiply(&p)
        combine(self.n, 1, out, self.size, self.room.data, out)

    cdef void times(self, const double* v, double* out) noexcept nogil:
        symmetric_times(self.n, self.size, self.matrix.data, self.stride, v, out)
        if self.pending:
            self.add_pending(self.left, self.right, v, out)
            self.add_pending(self.right, self.left, v, out)

    cdef void add_term(self, const double* u, double a, double b, const double* v, const double* g,
                       double* Hg) noexcept nogil:
        """H += u w' + w u' for w = a u + b v, keeping Hg in step."""
        cdef double* left = self.left.data + self.pending * self.stride
        cdef double* right = self.right.data + self.pending * self.stride
        combine(self.n, a, u, b, v, right)
        combine(self.n, 1, Hg, dot(self.n, right, g), u, Hg)
        combine(self.n, 1, Hg, dot(self.n, u, g), right, Hg)
        scale(self.n, 1 / self.size, u, left)
        self.pending += 1
        # A small matrix is kept current, since held terms that nearly cancel would cost digits.
        if self.pending == PENDING_TERMS or self.n < 100:
            add_symmetric(self.n, self.pending, self.left.data, self.right.data, self.stride,
                          self.size, self.matrix.data)
            self.size, self.pending = 1, 0

    cdef int update(self, const double* g, const Move* move, double* d) except -1 nogil:
        cdef double* Hg = self.product.data
        if not self.is_built:
            self.build()
        self.times(g, Hg)
        if move:
            self.learn(g, move, d, Hg)
        scale(self.n, -1, Hg, d)
        return 0

    cdef void learn(self, const double* g, const Move* move, const double* d,
                    double* Hg) noexcept nogil:
        # The last direction was -H times the last gradient, so Hy needs no second product.
        cdef double* Hy = self.room.data
        combine(self.n, 1, Hg, 1, d, Hy)
        cdef double dy = move.slope_after - move.slope_before, sy = move.step * dy
        cdef double yHy = dot(self.n, g, Hy) - dot(self.n, move.gradient_before, Hy)
        if not yHy > 0:
            return
        cdef double b = -move.step * move.slope_before / dy, h = yHy / sy
        cdef double growth = max(1, b), phi = 1
        cdef double a = b * h - 1, low, theta, sigma, root
        if not self.natural_step:
            growth = 1 / h
        elif self.broyden and a > 1e-8:
            # Al-Baali's choice of the Broyden parameter and of the scaling that goes with it.
            low = min(1, h * (1 - sqrt(a / (1 + a))))
            theta = max((low - 1) / a, min(1 / low, (1 - b) / b))
            sigma = 1 + a * theta
            root = pow(sigma, 1.0 / (1 - self.n))
            growth = max(growth / root, 1 / sigma) if theta <= 0 else growth * max(1 / root, theta)
            phi = (1 - theta) / sigma
        self.size *= growth
        scale(self.n, growth, Hg, Hg)
        self.add_term(d, 0.5 * (growth * phi * yHy / dy + move.step) / dy, -growth * phi / dy, Hy,
                      g, Hg)
        if phi != 1:
            self.add_term(Hy, 0.5 * growth * (phi - 1) / yHy, 0, Hy, g, Hg)
        # Scaling only ever enlarges H, so the best step, b, tends to stay below one.
        self.natural_step = (min(1, pow(self.natural_step, 0.8) * pow(b, 0.2))
                             if self.natural_step else 1)

# What the solver records of its path, and the tests of when to stop, none of which has units.


@cython.final
cdef class Point:
    cdef Buffer position, scaled_gradient
    cdef double* x
    cdef double* g  # the gradient times `unit`, a power of two that keeps its squares in range
    cdef double unit
    cdef readonly double value

    def __cinit__(self, Py_ssize_t n):
        self.position, self.scaled_gradient = Buffer(n), Buffer(n)
        self.x, self.g = self.position.data, self.scaled_gradient.data

    def copy_x(self):
        return self.position.array().copy()

    def copy_gradient(self):
        return self.scaled_gradient.array() / self.unit


cdef Py_ssize_t HISTORY_CHUNK = 1024


@cython.final
cdef class History:
    """The value, evaluations and seconds at each iteration."""
    cdef list chunks
    cdef double* next
    cdef Py_ssize_t count
    cdef double started

    def __cinit__(self, double started):
        self.chunks, self.started = [], started

    cdef int add(self, double value, long long evaluations) except -1 nogil:
        if self.count % HISTORY_CHUNK == 0:
            with gil:
                self.chunks.append(Buffer(3 * HISTORY_CHUNK))
                self.next = (<Buffer>self.chunks[len(self.chunks) - 1]).data
        self.next[0], self.next[1], self.next[2] = value, evaluations, perf_counter() - self.started
        self.next += 3
        self.count += 1
        return 0

    def latest(self, Py_ssize_t count):
        cdef Py_ssize_t i
        return [(<Buffer>self.chunks[i // HISTORY_CHUNK]).data[3 * (i % HISTORY_CHUNK)]
                for i in range(self.count - count, self.count)]

    def columns(self):
        rows = np.concatenate([(<Buffer>chunk).array() for chunk in self.chunks])
        return rows.reshape(-1, 3)[:self.count].T.copy()


@cython.final
cdef class Convergence:
    cdef Py_ssize_t n
    cdef double first_value, first_gradient
    cdef readonly double first_size
    cdef double value, gradient, size, sensitivity
    cdef double lowest_value, lowest_gradient
    cdef long long observed, idle

    def __cinit__(self, Py_ssize_t n):
        self.n = n

    cdef void begin(self, Point start) noexcept nogil:
        self.first_value, self.first_size = start.value, norm(self.n, start.x)
        self.lowest_value = self.lowest_gradient = INFINITY
        self.observed = self.idle = 0

    cdef void observe(self, Point now, double gradient, double noise) noexcept nogil:
        if self.observed == 0:
            self.first_gradient = gradient
        self.observed += 1
        self.value, self.gradient, self.size = now.value, gradient, norm(self.n, now.x)
        # How much f can change when each variable moves by its own size.
        self.sensitivity = absolute_dot(self.n, now.g, now.x) / now.unit
        self.idle += 1
        if now.value < self.lowest_value - noise:
            self.lowest_value, self.lowest_gradient, self.idle = now.value, gradient, 0
        elif gradient < self.lowest_gradient:
            self.lowest_gradient, self.idle = gradient, 0

    cdef bint is_idle(self) noexcept nogil:
        """Steps on slopes alone can wander for ever once the gradient is noise too."""
        return self.idle > 10 + self.observed // 4

    cdef bint is_unbounded(self) noexcept nogil:
        cdef double reach = max(self.first_size, 1)
        return self.size > 1e100 * reach or self.value < -1e100 * (
            fabs(self.first_value) + self.first_gradient * reach)

    cdef bint holds(self, double tol) noexcept nogil:
        # A constant added to f must not loosen the test, nor must a very poor start.
        cdef double yardstick = min(fabs(self.value), self.first_value - self.value)
        # No move as long as x or x0 would change f, to first order, by tol times the yardstick.
        cdef double reach = max(self.size, self.first_size)
        if self.gradient == 0 or (reach > 0 and self.gradient * reach <= tol * yardstick):
            return True
        return self.gradient <= tol * self.first_gradient and self.is_zero(0.01 * tol)

    cpdef bint is_zero(self, double tol) noexcept nogil:
        """f cannot be told from zero when x is known to a relative precision of tol."""
        cdef double change = self.sensitivity
        if self.gradient <= 100 * tol * self.first_gradient:
            # A minimum at x = 0 has no size of its own, so it borrows a little of the start's.
            change += tol * self.gradient * self.first_size
        return fabs(self.value) <= tol * change

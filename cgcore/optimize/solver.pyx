"""The solver's loop, with its iterates and budgets. What one iteration does is in drivers.pyx.

The loop can pause between iterations, which is where Python runs callbacks and changes the problem.
"""

from cpython.time cimport perf_counter
from libc.math cimport INFINITY, isfinite

from ..kernels.buffer cimport Buffer, array_copy
from ..kernels.vectors cimport all_finite, copy, norm, scale


cdef class Point:
    """Python's view of an iterate, which the solver overwrites once it has no more use for it."""
    cdef Solver solver
    cdef const Iterate* iterate

    @property
    def value(self):
        return self.iterate.value

    def copy_x(self):
        return array_copy(self.solver.n, self.iterate.x)

    def copy_gradient(self):
        return array_copy(self.solver.n, self.iterate.g) / self.iterate.unit


cdef Point view(Solver solver, const Iterate* iterate):
    cdef Point point = Point.__new__(Point)
    point.solver, point.iterate = solver, iterate
    return point


cdef class Solver:
    """`start`, `reevaluate` and `advance` return why it has stopped, or RUNNING if it can go on."""

    def __cinit__(self, Function function, double started, *_options):
        self.function, self.n = function, function.size
        self.history, self.convergence = History(started), Convergence(self.n)
        self.buffers = [(Buffer(self.n), Buffer(self.n)) for _ in range(3)]
        for k, (x, g) in enumerate(self.buffers):
            self.pool[k] = Iterate((<Buffer>x).data, (<Buffer>g).data, 0, 1)
        self.now = self.lowest = &self.pool[0]

    @property
    def current(self):
        return view(self, self.now)

    @property
    def best(self):
        return view(self, self.lowest)

    def start(self, const double[::1] x):
        """Evaluates the function at x and forgets every earlier point."""
        copy(self.n, &x[0], self.now.x)
        self.unit = 1
        self.restart()
        with nogil:
            self.reason = self.begin()
        self.history.add(self.now.value, self.function.evaluations)
        return self.reason

    def reevaluate(self):
        """Carries on from the current point, on a function that has changed a little."""
        with nogil:
            self.reason = self.begin()
        return self.reason

    def advance(self, long long iterations, double seconds):
        """Runs until it stops, or pauses after so many iterations or seconds."""
        cdef long long last = self.iterations + iterations
        cdef double pause = perf_counter() + seconds
        with nogil:
            while self.reason == RUNNING and self.iterations < last and perf_counter() < pause:
                self.reason = MAX_ITER if self.iterations >= self.max_iter else self.check_budgets()
                if self.reason == RUNNING:
                    self.reason = self.iterate()
        return self.reason

    def exhausted(self):
        """The budget that one more evaluation would overrun, or RUNNING."""
        return self.check_budgets()

    def probe(self, const double[::1] x):
        """Evaluates any point, or returns None if the budgets forbid it."""
        cdef Iterate* point = self.spare()
        if self.check_budgets() != RUNNING:
            return None
        copy(self.n, &x[0], point.x)
        self.previous = NULL
        with nogil:
            self.evaluate(point)
        if point.value < self.lowest.value and isfinite(point.value + norm(self.n, point.g)):
            self.lowest = point
        return view(self, point)

    def jump(self, x):
        """Evaluates a point found elsewhere and, if it is the lowest, takes it as an iteration."""
        cdef Point point = self.probe(x)
        if point is None or point.iterate != self.lowest:
            return False
        self.restart()
        self.reason = self.accept(self.lowest)
        return True

    cdef Stop iterate(self) except? DIVERGED nogil:
        """Looks for the next point, and passes it to `accept`."""
        with gil:
            raise NotImplementedError

    cdef void restart(self) noexcept nogil:
        """Forgets what earlier steps have taught."""
        self.previous = NULL

    cdef Stop begin(self) except? DIVERGED nogil:
        """Evaluates the current point, and measures all progress from there."""
        self.lowest, self.previous = self.now, NULL
        self.evaluate(self.now)
        if not (isfinite(self.now.value) and all_finite(self.n, self.now.g)):
            return NON_FINITE_START
        self.convergence.begin(self.now)
        return self.check_termination(norm(self.n, self.now.g))

    cdef Stop accept(self, Iterate* point) except? DIVERGED nogil:
        self.now = point
        if point.value <= self.lowest.value:
            self.lowest = point
        self.iterations += 1
        self.history.add(point.value, self.function.evaluations)
        return self.check_termination(norm(self.n, point.g))

    cdef Stop check_termination(self, double gradient_norm) noexcept nogil:
        """Step 3 of section 4.1."""
        self.convergence.observe(self.now, gradient_norm / self.unit, self.noise)
        if self.now.value <= self.f_goal:
            return GOAL_REACHED
        if self.convergence.is_unbounded():
            return UNBOUNDED
        if self.tol > 0 and self.convergence.holds(self.tol):
            return CONVERGED
        return ROUNDING_FLOOR if gradient_norm == 0 else RUNNING

    cdef Iterate* spare(self) noexcept nogil:
        """An iterate that may be overwritten. It may be `previous`."""
        cdef Iterate* point = &self.pool[0]
        while point == self.now or point == self.lowest:
            point += 1
        return point

    cdef int evaluate(self, Iterate* point) except -1 nogil:
        cdef double began = perf_counter()
        self.function.evaluate(point.x, &point.value, point.g)
        self.seconds = perf_counter() - began
        point.unit = self.unit
        if self.unit != 1:
            scale(self.n, self.unit, point.g, point.g)
        return 0

    cdef Stop check_budgets(self) noexcept nogil:
        if self.function.evaluations + self.function.cost > self.max_evals:
            return MAX_EVALS
        if self.deadline < INFINITY and perf_counter() + self.seconds > self.deadline:
            return MAX_TIME
        return RUNNING

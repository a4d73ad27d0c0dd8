# The one solver loop (section 4.1). It can pause between iterations, which is where Python runs
# callbacks and changes the problem.

cpdef enum Stop:
    RUNNING = -1
    CONVERGED = 0
    GOAL_REACHED = 1
    ROUNDING_FLOOR = 2
    MAX_ITER = 3
    MAX_EVALS = 4
    MAX_TIME = 5
    NON_FINITE_START = 7
    UNBOUNDED = 8
    DIVERGED = 11

# Changes in value below this share of it may be rounding. A stalled search raises it once.
cdef double FINE_NOISE = 1e-13, COARSE_NOISE = 1e-6


@cython.final
cdef class Solver:
    cdef Function function
    cdef Direction rule
    cdef LineSearch search  # None for backpropagation
    cdef Py_ssize_t n
    cdef public double f_goal, tol, deadline, first_move
    cdef public long long max_iter, max_evals
    cdef readonly long long iterations
    cdef readonly Stop status
    cdef readonly Convergence convergence
    cdef readonly History history
    cdef readonly double noise, seconds

    # Three points take turns, so that none is copied. Pointers, since swaps happen without the GIL.
    cdef tuple points
    cdef void* pool[3]
    cdef int current_at, best_at
    cdef Buffer direction
    cdef Move move
    cdef bint has_move, is_fresh, saw_minus_infinity
    cdef double unit, expected_fall, noise_floor, typical_value
    cdef long long started_at, since_restart

    def __cinit__(self, Function function, double started):
        self.function, self.n = function, function.size
        self.points = (Point(self.n), Point(self.n), Point(self.n))
        for k in range(3):
            self.pool[k] = <void*>self.points[k]
        self.direction = Buffer(self.n)
        self.history = History(started)
        self.convergence = Convergence(self.n)

    @property
    def current(self):
        return self.points[self.current_at]

    @property
    def best(self):
        return self.points[self.best_at]

    def use(self, Direction rule, LineSearch search):
        self.rule, self.search = rule, search
        self.restart(True)

    def start(self, const double[::1] x):
        """Evaluates the function at x and forgets every earlier point."""
        self.current_at = self.best_at = 0
        copy(self.n, &x[0], (<Point>self.pool[0]).x)
        self.unit, self.started_at = 1, self.iterations
        self.restart(True)
        self.evaluate_current()
        self.record()

    def rebase(self):
        """Carries on, with the rule's memory, on a function that has changed a little."""
        if self.has_move:
            self.rule.turn((<Point>self.pool[self.current_at]).g, &self.move, self.direction.data)
            self.has_move = False
        self.evaluate_current()

    def probe(self, const double[::1] x):
        """Evaluates any point, or returns None if the budgets forbid it."""
        cdef int at = self.spare()
        cdef Point point = self.points[at]
        if self.exhausted() != RUNNING:
            return None
        copy(self.n, &x[0], point.x)
        self.has_move = False
        with nogil:
            self.evaluate(point)
        if point.value < self.best.value and isfinite(point.value + norm(self.n, point.g)):
            self.best_at = at
        return point

    def jump(self, const double[::1] x):
        """Evaluates a point found elsewhere and, if it is the lowest, takes it as an iteration."""
        if self.probe(x) is self.best:
            self.restart(True)
            self.accept(self.best_at)
            return True
        return False

    def advance(self, long long iterations, double seconds):
        """Runs until it stops, or pauses after so many iterations or seconds."""
        cdef long long last = self.iterations + iterations
        cdef double pause = perf_counter() + seconds
        with nogil:
            while self.status == RUNNING and self.iterations < last and perf_counter() < pause:
                self.iterate()
        return self.status

    cdef int evaluate_current(self) except -1:
        cdef Point point = self.points[self.current_at]
        self.best_at = self.current_at
        with nogil:
            self.evaluate(point)
        self.noise_floor, self.typical_value = 0, fabs(point.value)
        self.status = NON_FINITE_START
        if isfinite(point.value) and np.isfinite(point.scaled_gradient.array()).all():
            self.convergence.begin(point)
            self.review(point)
        return 0

    cdef int evaluate(self, Point point) except -1 nogil:
        cdef double began = perf_counter()
        self.function.evaluate(point.x, &point.value, point.g)
        self.seconds = perf_counter() - began
        point.unit = self.unit
        if self.unit != 1:
            scale(self.n, self.unit, point.g, point.g)
        return 0

    cpdef Stop exhausted(self) noexcept nogil:
        """The budget that one more evaluation would overrun, if any."""
        if self.function.evaluations + self.function.cost > self.max_evals:
            return MAX_EVALS
        if self.deadline < INFINITY and perf_counter() + self.seconds > self.deadline:
            return MAX_TIME
        return RUNNING

    cdef inline int spare(self) noexcept nogil:
        if self.current_at == self.best_at:
            return (self.current_at + 1) % 3
        return 3 - self.current_at - self.best_at

    cdef void restart(self, bint from_scratch) noexcept nogil:
        self.rule.forget()
        self.has_move, self.is_fresh, self.since_restart = False, from_scratch, 0

    cdef int iterate(self) except -1 nogil:
        self.status = MAX_ITER if self.iterations >= self.max_iter else self.exhausted()
        if self.status != RUNNING:
            return 0
        cdef double slope = self.choose_direction(<Point>self.pool[self.current_at])
        if self.search is None:
            return self.take_fixed_step(<Point>self.pool[self.current_at],
                                        <Point>self.pool[self.spare()])
        if not -INFINITY < slope < 0:
            return self.recover()
        return self.search_line(<Point>self.pool[self.current_at], slope)

    cdef double choose_direction(self, Point now) except? -1 nogil:
        """Steps 1 and 4 of section 4.1. Returns the slope along the new direction."""
        cdef double* d = self.direction.data
        cdef long long age = self.iterations - self.started_at
        if self.rule.period and self.since_restart >= self.rule.period:
            self.restart(False)
        if self.rule.wants_fresh_curvature():
            if self.is_fresh or self.rule.preconditioner.is_stale(age):
                self.rule.preconditioner.refresh(now.x, now.value, age)
        self.rule.turn(now.g, &self.move if self.has_move else NULL, d)
        cdef double slope = dot(self.n, now.g, d)
        if self.search is not None and not -INFINITY < slope < 0:
            self.restart(self.is_fresh)
            self.rule.turn(now.g, NULL, d)
            slope = dot(self.n, now.g, d)
        self.has_move = False
        return slope

    cdef double first_step(self, double slope) noexcept nogil:
        cdef double step
        if self.rule.natural_step:
            return self.rule.natural_step
        if not self.is_fresh:
            return self.expected_fall / -slope
        step = self.first_move / norm(self.n, self.direction.data)
        return min(step, 1 / self.unit) if self.rule.preconditioner.is_newton_like else step

    cdef int search_line(self, Point now, double slope) except -1 nogil:
        """Step 2 of section 4.1."""
        cdef Verdict verdict = KEEP_TRYING
        cdef double value, step, new_slope = NAN
        cdef int at
        self.noise = max(FINE_NOISE * fabs(now.value), self.noise_floor)
        self.search.begin(slope, self.first_step(slope), self.noise * self.unit)
        while verdict == KEEP_TRYING:
            at, step = self.spare(), self.search.step
            combine(self.n, 1, now.x, step, self.direction.data, (<Point>self.pool[at]).x)
            if memcmp(now.x, (<Point>self.pool[at]).x, self.n * sizeof(double)) == 0:
                # Too short a step to change x needs no evaluation, and no shorter one can help.
                verdict = FAILED if self.search.bracketed else self.search.tell(0, slope)
                continue
            self.status = self.exhausted()
            if self.status != RUNNING:
                return 0
            self.evaluate(<Point>self.pool[at])
            value = (<Point>self.pool[at]).value
            new_slope = dot(self.n, (<Point>self.pool[at]).g, self.direction.data)
            self.saw_minus_infinity |= value == -INFINITY
            verdict = self.search.tell((value - now.value) * self.unit, new_slope)
            if isfinite(value + new_slope) and value < (<Point>self.pool[self.best_at]).value:
                self.best_at = at
                if value <= self.f_goal:
                    verdict = ACCEPTED
        if verdict == FAILED:
            return self.recover()
        self.move, self.has_move = Move(step, slope, new_slope, now.g), True
        self.expected_fall = -step * slope
        return self.accept(at)

    cdef int take_fixed_step(self, Point now, Point trial) except -1 nogil:
        cdef int at = self.spare()
        combine(self.n, 1, now.x, 1, self.direction.data, trial.x)
        self.evaluate(trial)
        if not isfinite(trial.value + norm(self.n, trial.g)):
            self.status = DIVERGED
            return 0
        self.move.gradient_before, self.has_move = now.g, True
        return self.accept(at)

    cdef int recover(self) except -1 nogil:
        """After a failed search: restart, from the lowest point seen if that is a real gain."""
        cdef bint was_fresh = self.is_fresh
        cdef double gain = ((<Point>self.pool[self.current_at]).value
                            - (<Point>self.pool[self.best_at]).value)
        if gain > self.noise and (<Point>self.pool[self.best_at]).unit == self.unit:
            self.accept(self.best_at)
        elif was_fresh and self.noise_floor == 0 and self.typical_value > 0:
            self.noise_floor = COARSE_NOISE * self.typical_value
        elif was_fresh:
            self.status = UNBOUNDED if self.saw_minus_infinity else ROUNDING_FLOOR
        self.restart(True)
        return 0

    cdef int accept(self, int at) except -1 nogil:
        cdef double value = (<Point>self.pool[at]).value
        self.current_at, self.is_fresh = at, False
        if value <= (<Point>self.pool[self.best_at]).value:
            self.best_at = at
        self.iterations += 1
        self.since_restart += 1
        self.typical_value = 0.7 * self.typical_value + 0.3 * fabs(value)
        self.review(<Point>self.pool[at])
        return self.record()

    cdef int record(self) except -1 nogil:
        return self.history.add((<Point>self.pool[self.current_at]).value,
                                self.function.evaluations)

    cdef void review(self, Point now) noexcept nogil:
        """Step 3 of section 4.1."""
        cdef double size = norm(self.n, now.g)
        cdef int exponent
        if self.search is not None and not 1e-50 < size < 1e50:
            frexp(largest_magnitude(self.n, now.g) / self.unit, &exponent)
            now.unit = ldexp(1, min(max(-exponent, -1000), 1000))
            scale(self.n, now.unit / self.unit, now.g, now.g)
            self.unit, size = now.unit, norm(self.n, now.g)
            self.restart(True)
        self.convergence.observe(now, size / self.unit, self.noise)
        if now.value <= self.f_goal:
            self.status = GOAL_REACHED
        elif self.convergence.is_unbounded():
            self.status = UNBOUNDED if self.search is not None else DIVERGED
        elif self.tol > 0 and self.convergence.holds(self.tol):
            self.status = CONVERGED
        elif size == 0 or (self.search is not None and self.convergence.is_idle()):
            self.status = ROUNDING_FLOOR
        else:
            self.status = RUNNING

# Losses over a tile, from its raw scores.


cdef class Loss:
    cdef Layers layers

    def __init__(self, Layers layers):
        self.layers = layers

    cdef void differentiate(self, Tile* t, const double* targets, double* losses) noexcept nogil:
        """Sets the errors (equation 38), and adds each row's loss (equation 30) to `losses`."""

    cdef void spread(self, Tile* t, const double* targets) noexcept nogil:
        """After `differentiate`: multiplies the errors by a root of the Gauss-Newton matrix."""


@cython.final
cdef class SquaredError(Loss):
    cdef void differentiate(self, Tile* t, const double* targets, double* losses) noexcept nogil:
        cdef Py_ssize_t j, r, cols = t.cols
        cdef double* errors = t.errors
        if self.layers.output != IDENTITY:
            self.layers.activate_output(t)
        combine(self.layers.n_outputs * cols, 1, self.layers.scores(t), -1, targets, errors)
        for j in range(self.layers.n_outputs):
            for r in range(cols):
                losses[r] += 0.5 * errors[j * cols + r] * errors[j * cols + r]
        self.layers.through_output(t)

    cdef void spread(self, Tile* t, const double* targets) noexcept nogil:
        self.layers.through_output(t)


@cython.final
cdef class Huber(Loss):
    cdef double delta

    def __init__(self, Layers layers, double delta):
        self.layers, self.delta = layers, delta

    cdef void differentiate(self, Tile* t, const double* targets, double* losses) noexcept nogil:
        cdef Py_ssize_t j, r, cols = t.cols
        cdef double residual, clipped, delta = self.delta
        cdef const double* outputs = self.layers.scores(t)
        self.layers.activate_output(t)
        for j in range(self.layers.n_outputs):
            for r in range(cols):
                residual = outputs[j * cols + r] - targets[j * cols + r]
                clipped = min(max(residual, -delta), delta)
                losses[r] += clipped * (residual - 0.5 * clipped)
                t.errors[j * cols + r] = clipped
        self.layers.through_output(t)

    cdef void spread(self, Tile* t, const double* targets) noexcept nogil:
        # The true curvature is zero past delta; this is that of the parabola that bounds the loss.
        cdef Py_ssize_t i
        cdef const double* outputs = self.layers.scores(t)
        for i in range(self.layers.n_outputs * t.cols):
            t.errors[i] *= sqrt(self.delta / max(self.delta, fabs(outputs[i] - targets[i])))
        self.layers.through_output(t)


cdef class CanonicalLoss(Loss):
    """A likelihood whose curvature in the raw score is the output's mean or variance."""

    cdef void scale_by_root(self, Tile* t, const double* curvature) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.layers.n_outputs * t.cols):
            t.errors[i] *= sqrt(curvature[i])

    cdef void spread(self, Tile* t, const double* targets) noexcept nogil:
        self.scale_by_root(t, self.layers.score_slopes(t))


@cython.final
cdef class Poisson(CanonicalLoss):
    """Half the deviance, less the part that depends on the targets alone."""

    cdef void differentiate(self, Tile* t, const double* targets, double* losses) noexcept nogil:
        cdef Py_ssize_t i, j, r, cols = t.cols
        cdef const double* means = self.layers.scores(t)
        copy(self.layers.n_outputs * cols, means, t.errors)
        self.layers.activate_output(t)
        for j in range(self.layers.n_outputs):
            for r in range(cols):
                i = j * cols + r
                losses[r] += means[i] - targets[i] * t.errors[i]
                t.errors[i] = means[i] - targets[i]


@cython.final
cdef class LogisticLoss(CanonicalLoss):
    cdef void differentiate(self, Tile* t, const double* targets, double* losses) noexcept nogil:
        # By symmetry all is measured from the likelier label, so that nothing cancels.
        cdef Py_ssize_t i, j, r, cols = t.cols, count = self.layers.n_outputs * t.cols
        cdef const double* scores = self.layers.scores(t)
        cdef double* unlikely = self.layers.score_slopes(t)
        cdef double sign, miss
        for i in range(count):
            t.errors[i] = -fabs(scores[i])
        kernels.activate(SOFTPLUS, count, t.errors, unlikely)
        for j in range(self.layers.n_outputs):
            for r in range(cols):
                i = j * cols + r
                sign = copysign(1, scores[i])
                miss = 0.5 * (1 + sign) - targets[i]
                losses[r] += t.errors[i] + miss * scores[i]
                t.errors[i] = miss - sign * unlikely[i]
                unlikely[i] *= 1 - unlikely[i]


@cython.final
cdef class SoftmaxLoss(CanonicalLoss):
    """Each row's targets sum to one."""

    cdef void differentiate(self, Tile* t, const double* targets, double* losses) noexcept nogil:
        cdef Py_ssize_t j, r, cols = t.cols
        cdef const double* p = self.layers.scores(t)
        cdef const double* log_p = self.layers.score_slopes(t)
        self.layers.activate_output(t)
        for j in range(self.layers.n_outputs):
            for r in range(cols):
                losses[r] -= targets[j * cols + r] * log_p[j * cols + r]
        combine(self.layers.n_outputs * cols, 1, p, -1, targets, t.errors)

    cdef void spread(self, Tile* t, const double* targets) noexcept nogil:
        self.scale_by_root(t, self.layers.scores(t))
        self.layers.center_errors(t)

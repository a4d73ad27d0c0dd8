"""Losses over a tile, from its raw scores."""

from libc.math cimport copysign, fabs, isnan, sqrt

from ..kernels.simd cimport EXP, IDENTITY, SOFTPLUS, kernels
from ..kernels.vectors cimport combine, copy, scale


cdef class Loss:
    def __init__(self, Layers layers):
        self.layers = layers

    cdef void differentiate(self, Tile* t, const double* targets) noexcept nogil:
        """Sets the errors (equation 38), and adds each row's loss (equation 30) to the losses."""

    cdef void spread(self, Tile* t, const double* targets) noexcept nogil:
        """After `differentiate`: multiplies the errors by a root of the Gauss-Newton matrix."""


cdef class SquaredError(Loss):
    cdef void differentiate(self, Tile* t, const double* targets) noexcept nogil:
        cdef Py_ssize_t j, r, cols = t.cols
        cdef double* errors = t.errors
        if self.layers.output != IDENTITY:
            self.layers.activate_output(t)
        combine(self.layers.n_outputs * cols, 1, t.scores, -1, targets, errors)
        for j in range(self.layers.n_outputs):
            for r in range(cols):
                t.losses[r] += 0.5 * errors[j * cols + r] * errors[j * cols + r]
        self.layers.through_output(t)

    cdef void spread(self, Tile* t, const double* targets) noexcept nogil:
        self.layers.through_output(t)


cdef class Huber(Loss):
    """Huber's loss (1964) with a width and a precision for each output. A NaN target has no loss.

    An infinite width gives weighted squares. A `tilt` between -1 and 1 adds a slope, which makes
    it the pinball loss of the quantile (1 - tilt) / 2, with its corner rounded.
    """
    cdef const double[::1] widths, precisions
    cdef double tilt

    def __init__(self, Layers layers, widths, precisions, double tilt):
        self.layers, self.widths, self.precisions, self.tilt = layers, widths, precisions, tilt

    cdef void differentiate(self, Tile* t, const double* targets) noexcept nogil:
        cdef Py_ssize_t i, j, r, cols = t.cols
        cdef double residual, clipped, width, lean, precision
        self.layers.activate_output(t)
        for j in range(self.layers.n_outputs):
            width, lean = self.widths[j], self.tilt * self.widths[j] if self.tilt else 0
            for r in range(cols):
                i = j * cols + r
                residual, precision = t.scores[i] - targets[i], self.precisions[j]
                if isnan(targets[i]):
                    residual = precision = 0
                clipped = min(max(residual, -width), width)
                t.losses[r] += precision * (
                    clipped * (residual - 0.5 * clipped) + lean * (residual + 0.5 * lean))
                t.errors[i] = precision * (clipped + lean)
        self.layers.through_output(t)

    cdef void spread(self, Tile* t, const double* targets) noexcept nogil:
        # The true curvature is zero past the width; this is that of the parabola that bounds it.
        cdef Py_ssize_t i, j
        cdef double size, share
        for j in range(self.layers.n_outputs):
            for i in range(j * t.cols, (j + 1) * t.cols):
                size = fabs(t.scores[i] - targets[i])
                share = self.widths[j] / size if size > self.widths[j] else 1
                t.errors[i] *= 0 if isnan(targets[i]) else sqrt(self.precisions[j] * share)
        self.layers.through_output(t)


cdef class Gamma(Loss):
    """Half the deviance of a mean exp(score), less the part that depends on the targets alone.

    Its expected curvature in the score is one, so `spread` has nothing to do.
    """

    cdef void differentiate(self, Tile* t, const double* targets) noexcept nogil:
        cdef Py_ssize_t i, j, r, cols = t.cols
        cdef double ratio
        scale(self.layers.n_outputs * cols, -1, t.scores, t.errors)
        kernels.activate(EXP, self.layers.n_outputs * cols, t.errors, NULL)
        for j in range(self.layers.n_outputs):
            for r in range(cols):
                i = j * cols + r
                ratio = targets[i] * t.errors[i]
                t.losses[r] += 0 if isnan(targets[i]) else ratio + t.scores[i]
                t.errors[i] = 0 if isnan(targets[i]) else 1 - ratio


cdef class CanonicalLoss(Loss):
    """A likelihood whose curvature in the raw score is the output's mean or variance."""

    cdef void scale_by_root(self, Tile* t, const double* curvature) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.layers.n_outputs * t.cols):
            t.errors[i] *= sqrt(curvature[i])

    cdef void spread(self, Tile* t, const double* targets) noexcept nogil:
        self.scale_by_root(t, t.score_slopes)


cdef class Poisson(CanonicalLoss):
    """Half the deviance, less the part that depends on the targets alone."""

    cdef void differentiate(self, Tile* t, const double* targets) noexcept nogil:
        cdef Py_ssize_t i, j, r, cols = t.cols
        cdef const double* means = t.scores
        copy(self.layers.n_outputs * cols, means, t.errors)
        self.layers.activate_output(t)
        for j in range(self.layers.n_outputs):
            for r in range(cols):
                i = j * cols + r
                t.losses[r] += 0 if isnan(targets[i]) else means[i] - targets[i] * t.errors[i]
                t.errors[i] = 0 if isnan(targets[i]) else means[i] - targets[i]


cdef class LogisticLoss(CanonicalLoss):
    cdef void differentiate(self, Tile* t, const double* targets) noexcept nogil:
        # By symmetry all is measured from the likelier label, so that nothing cancels.
        cdef Py_ssize_t i, j, r, cols = t.cols, count = self.layers.n_outputs * t.cols
        cdef const double* scores = t.scores
        cdef double* unlikely = t.score_slopes
        cdef double sign, miss
        for i in range(count):
            t.errors[i] = -fabs(scores[i])
        kernels.activate(SOFTPLUS, count, t.errors, unlikely)
        for j in range(self.layers.n_outputs):
            for r in range(cols):
                i = j * cols + r
                sign = copysign(1, scores[i])
                miss = 0.5 * (1 + sign) - targets[i]
                t.losses[r] += t.errors[i] + miss * scores[i]
                t.errors[i] = miss - sign * unlikely[i]
                unlikely[i] *= 1 - unlikely[i]


cdef class SoftmaxLoss(CanonicalLoss):
    """Each row's targets sum to one."""

    cdef void differentiate(self, Tile* t, const double* targets) noexcept nogil:
        cdef Py_ssize_t j, r, cols = t.cols
        cdef const double* p = t.scores
        cdef const double* log_p = t.score_slopes
        self.layers.activate_output(t)
        for j in range(self.layers.n_outputs):
            for r in range(cols):
                t.losses[r] -= targets[j * cols + r] * log_p[j * cols + r]
        combine(self.layers.n_outputs * cols, 1, p, -1, targets, t.errors)

    cdef void spread(self, Tile* t, const double* targets) noexcept nogil:
        self.scale_by_root(t, t.scores)
        self.layers.center_errors(t)

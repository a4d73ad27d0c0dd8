"""A network as a list of stages, and one tile's way through them.

The backward pass is that of Rumelhart, Hinton and Williams (1986).
"""

from ..kernels.buffer cimport item
from ..kernels.simd cimport IDENTITY, SOFTMAX, TILE_ALIGN, kernels
from ..kernels.vectors cimport clear, combine, fill, multiply_each, padded
from .stage cimport deltas_of, outputs_of, slopes_of
from .workspace cimport Entries, take

from ..kernels.simd import ACTIVATION_CODES
from .dense import Dense
from .embedding import Embedding

cdef Py_ssize_t TILE_ROWS = 144
cdef Py_ssize_t WIDE_TILE_ROWS = 384
cdef double ACTIVATION_WORK = 12  # in multiply-adds


cdef inline void activate_lone_row(Stage stage, Tile* t) noexcept nogil:
    """Lays the row's units along the lanes, which would otherwise hold only padding."""
    cdef double* outputs = outputs_of(stage, t)
    cdef double* units = slopes_of(stage, t)
    cdef Py_ssize_t j, n = stage.n_out
    for j in range(padded(n)):
        units[j] = outputs[j * t.cols] if j < n else 0
    kernels.activate(stage.activation, padded(n), units, NULL)
    for j in range(n):
        fill(TILE_ALIGN, units[j], outputs + j * t.cols)


cdef class Layers:
    """A network's shape. It holds no weights and never changes, so threads share it.

    There is an activation for each layer. The last is the output function, and only that may be
    softmax. `embedding` makes the first an Embedding: it is (n_dense, lookups, is_sparse).
    """

    def __cinit__(self, sizes, activations, embedding=None):
        cdef Stage stage
        self.arguments = sizes, activations, embedding
        self.depth, self.n_inputs, self.n_outputs = len(sizes) - 1, sizes[0], sizes[len(sizes) - 1]
        if len(activations) != self.depth or "softmax" in activations[:self.depth - 1]:
            raise ValueError("Each layer needs one activation, and only the last may be softmax.")
        self.stages = self.blocks = ()
        for k, activation in enumerate(activations):
            if k == 0 and embedding:
                stage = Embedding("layer 0", sizes[0], embedding[0], sizes[1], *embedding[1:])
            else:
                stage = Dense(f"layer {k}", self.n_weights, sizes[k], sizes[k + 1])
            stage.activation, stage.first_unit = ACTIVATION_CODES[activation], self.n_units
            self.stages += (stage,)
            self.blocks += stage.blocks
            self.n_weights += sum([block.size for block in stage.blocks])
            self.n_units += stage.n_out
            self.row_work += stage.row_work + ACTIVATION_WORK * stage.n_out
        stage.is_last, self.output = True, stage.activation
        self.first = self.stages[0]
        self.input_rows = self.first.n_loaded + self.first.n_positions

    def __reduce__(self):
        return Layers, self.arguments

    cpdef bint uses_blas(self) noexcept:
        for stage in self.stages:
            if (<Stage>stage).uses_blas():
                return True
        return False

    cdef Py_ssize_t tile_rows(self) noexcept:
        return WIDE_TILE_ROWS if self.uses_blas() else TILE_ROWS

    cdef Tile lay_out(self, Arena* arena, Py_ssize_t cols) noexcept nogil:
        """The caller supplies the inputs."""
        cdef Py_ssize_t hidden = (self.n_units - self.n_outputs) * cols
        cdef Py_ssize_t last = self.n_outputs * cols
        cdef Tile t
        t.cols, t.count, t.inputs, t.entries = cols, cols, NULL, Entries(NULL, NULL, NULL)
        t.biased = cols
        # The order matters: `outputs` runs on into `scores`, and `slopes` into `score_slopes`.
        t.outputs = take(arena, hidden)
        t.scores = take(arena, last)
        t.slopes = take(arena, hidden)
        t.score_slopes = take(arena, last)
        t.deltas = take(arena, hidden)
        t.errors = take(arena, last)
        t.error_sums = take(arena, cols)
        t.losses = take(arena, cols)
        return t

    cdef void forward(self, const double* weights, Tile* t, bint with_slopes) noexcept nogil:
        """Stops at the raw scores, from which a loss is computed without clipping."""
        cdef Py_ssize_t k
        for k in range(self.depth):
            stage = item(self.stages, k)
            (<Stage>stage).forward(weights, t)
            if k < self.depth - 1 and t.count == 1 and not with_slopes:
                activate_lone_row(<Stage>stage, t)
            elif k < self.depth - 1:
                kernels.activate((<Stage>stage).activation, (<Stage>stage).n_out * t.cols,
                                 outputs_of(<Stage>stage, t),
                                 slopes_of(<Stage>stage, t) if with_slopes else NULL)

    cdef void activate_output(self, Tile* t) noexcept nogil:
        if self.output == SOFTMAX:
            kernels.softmax(self.n_outputs, t.cols, t.scores, t.score_slopes)
        else:
            kernels.activate(self.output, self.n_outputs * t.cols, t.scores, t.score_slopes)

    cdef void through_output(self, Tile* t) noexcept nogil:
        """Multiplies the errors by the output function's Jacobian, which is symmetric."""
        if self.output == SOFTMAX:
            multiply_each(self.n_outputs * t.cols, t.scores, t.errors)
            self.center_errors(t)
        elif self.output != IDENTITY:
            multiply_each(self.n_outputs * t.cols, t.score_slopes, t.errors)

    cdef void center_errors(self, Tile* t) noexcept nogil:
        """errors -= outputs * sum(errors), row by row."""
        cdef Py_ssize_t j, r, cols = t.cols
        cdef const double* p = t.scores
        clear(cols, t.error_sums)
        for j in range(self.n_outputs):
            combine(cols, 1, t.error_sums, 1, t.errors + j * cols, t.error_sums)
        for j in range(self.n_outputs):
            for r in range(cols):
                t.errors[j * cols + r] -= p[j * cols + r] * t.error_sums[r]

    cdef void backward(self, const double* weights, Tile* t, double* gradient) noexcept nogil:
        """Spreads the errors to every delta, and adds to the gradient if there is one."""
        cdef Py_ssize_t k
        for k in range(self.depth - 1, -1, -1):
            stage = item(self.stages, k)
            if gradient:
                (<Stage>stage).add_gradient(t, gradient)
            if k > 0:
                before = item(self.stages, k - 1)
                (<Stage>stage).pull_back(weights, t, slopes_of(<Stage>before, t),
                                         deltas_of(<Stage>before, t))

    cdef void pull_to_inputs(self, const double* weights, Tile* t, double* out) noexcept nogil:
        """out = the errors, read as weights on the outputs, times the network's Jacobian."""
        self.through_output(t)
        self.backward(weights, t, NULL)
        self.first.pull_back(weights, t, NULL, out)

    cdef void push_input(self, const double* weights, Py_ssize_t index, Tile* t) noexcept nogil:
        """Leaves in the errors the outputs' derivatives with respect to one input."""
        cdef Py_ssize_t k
        stage = item(self.stages, 0)
        (<Stage>stage).push_input(weights, t, index)
        if self.depth > 1:
            multiply_each((<Stage>stage).n_out * t.cols, t.slopes, t.deltas)
        for k in range(1, self.depth):
            before, stage = stage, item(self.stages, k)
            (<Stage>stage).push_forward(weights, t, deltas_of(<Stage>before, t),
                                        slopes_of(<Stage>stage, t) if k < self.depth - 1 else NULL)
        self.through_output(t)

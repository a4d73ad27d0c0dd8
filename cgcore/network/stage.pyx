"""What a network is made of: stages, their blocks of parameters, and each block's curvature.

`weights`, `gradient`, `decay` and `sums` are always the whole network's flat vectors. None of
these objects changes once it is built, so threads share them.
"""


cdef class Stage:
    """Maps n_in rows of a tile to n_out net inputs, to which Layers applies the activation."""

    cdef bint uses_blas(self) noexcept:
        return False

    cdef void locate(self, Tile* t) noexcept nogil:
        """Adds to freshly loaded inputs whatever follows from them without the weights."""

    cdef void mend_decay(self, const double* decay, const double* weights,
                         double* gradient) noexcept nogil:
        """Corrects gradient = decay * weights, where its decay is not on single weights."""

    cdef void forward(self, const double* weights, Tile* t) noexcept nogil:
        """Writes the net inputs over its outputs."""

    cdef void add_gradient(self, Tile* t, double* gradient) noexcept nogil:
        """Adds its blocks' gradients, given its deltas."""

    cdef void pull_back(self, const double* weights, Tile* t, const double* slopes,
                        double* out) noexcept nogil:
        """out = slopes * (its Jacobian)' (its deltas). NULL slopes are ones."""

    cdef void push_forward(self, const double* weights, Tile* t, const double* tangents,
                           const double* slopes) noexcept nogil:
        """Its deltas = slopes * (its Jacobian) tangents. NULL slopes are ones."""

    cdef void push_input(self, const double* weights, Tile* t, Py_ssize_t index) noexcept nogil:
        """Its deltas = one column of its Jacobian. Only a first stage is asked."""


class Block:
    """Consecutive weights that share a kind of decay and a preconditioner."""

    def __init__(self, name, start, size):
        self.name, self.start, self.size = name, start, size

    def set_decay(self, decay, alpha):
        """Writes each of its weights' decay."""
        raise NotImplementedError

    def curvature(self, stage, index, offset, widest):
        """The Curvature of the network's index-th block, whose sums start at `offset`."""
        raise NotImplementedError


cdef class Curvature:
    """An approximation of one block's part of the Gauss-Newton matrix, from sums over rows."""

    def describe(self, means):
        """A list of its parts, for `FactorLayout.means`."""
        return []

    cdef void add_deltas(self, Tile* t, CurvatureTile* c, double* sums) noexcept nogil:
        """Called after each of a tile's backward passes."""

    cdef void add_inputs(self, Tile* t, CurvatureTile* c, double* sums) noexcept nogil:
        """Called once for each tile, after its last backward pass."""

    cdef void add_census(self, const Tile* t, const double* weights, double* sums) noexcept nogil:
        """Called for every tile's inputs, since a sample would miss those that are rare."""

    cdef void average(self, double* sums, double total_weight) noexcept nogil:
        """Makes the sums means, in place."""

    cdef int invert(self, double* means, Damping damping, double* polled) except -1 nogil:
        """Damps and inverts the means, in place. `polled` is for `allow_interrupt`."""
        return 0

    cdef int apply(self, const double* inverses, const double* v, double* out, Arena scratch,
                   double* polled) except -1 nogil:
        """Multiplies the block's part of v by the inverse."""
        return 0

from ..kernels.simd cimport Activation
from .workspace cimport Arena, CurvatureTile, Tile


cdef class Stage:
    cdef Py_ssize_t n_in, n_out
    cdef tuple blocks
    cdef double row_work  # multiply-adds in one row's forward pass
    # As a first stage: the rows of a tile that are loaded from X, and those that `locate` adds.
    cdef Py_ssize_t n_loaded, n_positions
    # Its place in a network, which Layers gives it.
    cdef Activation activation
    cdef Py_ssize_t first_unit
    cdef bint is_last

    cdef bint uses_blas(self) noexcept
    cdef void locate(self, Tile* t) noexcept nogil
    cdef void mend_decay(self, const double* decay, const double* weights,
                         double* gradient) noexcept nogil
    cdef void forward(self, const double* weights, Tile* t) noexcept nogil
    cdef void add_gradient(self, Tile* t, double* gradient) noexcept nogil
    cdef void pull_back(self, const double* weights, Tile* t, const double* slopes,
                        double* out) noexcept nogil
    cdef void push_forward(self, const double* weights, Tile* t, const double* tangents,
                           const double* slopes) noexcept nogil
    cdef void push_input(self, const double* weights, Tile* t, Py_ssize_t index) noexcept nogil


cdef inline const double* inputs_of(Stage stage, const Tile* t) noexcept nogil:
    if stage.first_unit == 0:
        return t.inputs
    return t.outputs + (stage.first_unit - stage.n_in) * t.cols


cdef inline double* outputs_of(Stage stage, const Tile* t) noexcept nogil:
    return t.outputs + stage.first_unit * t.cols


cdef inline double* slopes_of(Stage stage, const Tile* t) noexcept nogil:
    return t.slopes + stage.first_unit * t.cols


cdef inline double* deltas_of(Stage stage, const Tile* t) noexcept nogil:
    return t.errors if stage.is_last else t.deltas + stage.first_unit * t.cols


cdef struct Damping:
    double amount
    double on_inputs  # Kronecker's `input_damping`
    # The objective's own curvature is decay[i] * decay_scale for weight i.
    const double* decay
    double decay_scale


cdef class Curvature:
    cdef Py_ssize_t size  # of its sums
    cdef Py_ssize_t widest  # the rows that it needs in `scaled_inputs`
    cdef Py_ssize_t scratch_size  # for `apply`

    cdef void add_deltas(self, Tile* t, CurvatureTile* c, double* sums) noexcept nogil
    cdef void add_inputs(self, Tile* t, CurvatureTile* c, double* sums) noexcept nogil
    cdef void add_census(self, const Tile* t, const double* weights, double* sums) noexcept nogil
    cdef void average(self, double* sums, double total_weight) noexcept nogil
    cdef int invert(self, double* means, Damping damping, double* polled) except -1 nogil
    cdef int apply(self, const double* inverses, const double* v, double* out, Arena scratch,
                   double* polled) except -1 nogil

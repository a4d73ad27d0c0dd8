# The SIMD kernels of tiles/, and the choice among their instruction sets.

cdef extern from "tiles.h" nogil:
    const int TILE_ALIGN

    ctypedef enum Activation:
        IDENTITY, TANH, LOGISTIC, RELU, SILU, SOFTPLUS, EXP, SOFTMAX, SIN

    ctypedef struct Product:
        Py_ssize_t rows, depth, cols
        const double* w
        Py_ssize_t w_row, w_col
        const double* b
        Py_ssize_t b_row
        const double* bias
        const double* scale
        double* out
        Py_ssize_t out_row

    ctypedef struct Kernels:
        const char* name
        int lanes
        void multiply(const Product*) nogil
        void add_outer(Py_ssize_t m, Py_ssize_t n, Py_ssize_t cols, const double* a,
                       const double* b, Py_ssize_t stride, double* out, Py_ssize_t out_row) nogil
        void add_row_sums(Py_ssize_t m, Py_ssize_t cols, const double* a, Py_ssize_t stride,
                          double* out, Py_ssize_t out_row) nogil
        void transpose(Py_ssize_t m, Py_ssize_t n, const double* a, Py_ssize_t a_row, double* out,
                       Py_ssize_t out_row) nogil
        void activate(Activation kind, Py_ssize_t count, double* z, double* slope) nogil
        void softmax(Py_ssize_t m, Py_ssize_t cols, double* z, double* log_p) nogil

    const Kernels* supported_kernels(int index)

cdef const Kernels* kernels = supported_kernels(0)

ACTIVATION_CODES = {
    "identity": IDENTITY, "tanh": TANH, "logistic": LOGISTIC, "relu": RELU,
    "silu": SILU, "softplus": SOFTPLUS, "exp": EXP, "softmax": SOFTMAX, "sin": SIN,
}


def instruction_sets():
    """Those this processor can run, fastest first."""
    names = []
    while supported_kernels(len(names)):
        names.append(supported_kernels(len(names)).name.decode())
    return names


def instruction_set():
    return kernels.name.decode()


def use_instruction_set(name):
    global kernels
    kernels = supported_kernels(instruction_sets().index(name))

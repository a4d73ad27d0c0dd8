from ..kernels.buffer cimport Buffer
from .cholesky cimport Cholesky
from .tangent cimport Tangent


cdef class Ridge:
    cdef Tangent tangent
    cdef Cholesky cholesky
    cdef Buffer gram, variances
    cdef double shift
    cdef void set_variances(self, const double* by_column) noexcept nogil
    cdef bint factor(self, double shift) noexcept nogil
    cdef double trace(self) noexcept nogil
    cdef double log_determinant(self) noexcept nogil
    cdef void form_gram(self) noexcept nogil
    cdef void reweigh_gram(self) noexcept nogil
    cdef void solve(self, double* x, double* out) noexcept nogil
    cdef double count_determined(self, double* out) noexcept nogil

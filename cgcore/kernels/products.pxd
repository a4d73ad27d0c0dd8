# Row-major matrix products: our tiles for narrow layers, SciPy's BLAS for wide ones.

from .blas cimport gemm
from .simd cimport Product, kernels
from .vectors cimport fill, multiply_each


cdef inline bint is_wide(Py_ssize_t m, Py_ssize_t n) noexcept nogil:
    """BLAS repays its packing once a layer outgrows the cache, or sooner against narrow SIMD."""
    cdef Py_ssize_t side = min(m, n)
    return side >= 16 if kernels.lanes < 4 else (side >= 128 and m * n >= 1000 * 1000)


cdef inline void multiply(const Product* p) noexcept nogil:
    """A wide product's scale may not alias its output."""
    cdef Py_ssize_t i
    if not is_wide(p.rows, p.depth):
        kernels.multiply(p)
        return
    if p.bias:
        for i in range(p.rows):
            fill(p.cols, p.bias[i * p.w_row], p.out + i * p.out_row)
    gemm(p.w_col != 1, False, p.rows, p.cols, p.depth, p.w, max(p.w_row, p.w_col), p.b, p.b_row,
         p.bias != NULL, p.out, p.out_row)
    if p.scale:
        for i in range(p.rows):
            multiply_each(p.cols, p.scale + i * p.out_row, p.out + i * p.out_row)


cdef inline void add_outer(Py_ssize_t m, Py_ssize_t n, Py_ssize_t cols, const double* a,
                           const double* b, double* out, Py_ssize_t out_row) noexcept nogil:
    """out += a b', for tiles a and b."""
    if is_wide(m, n):
        gemm(False, True, m, n, cols, a, cols, b, cols, 1, out, out_row)
    else:
        kernels.add_outer(m, n, cols, a, b, cols, out, out_row)

# Operations on contiguous float64 vectors. All are inline, since many vectors are short.

from libc.math cimport fabs, isfinite, sqrt
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy, memset

from .simd cimport TILE_ALIGN


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return ceil_div(count, TILE_ALIGN) * TILE_ALIGN


cdef inline double* next_cache_line(double* p) noexcept nogil:
    return p + (64 - <uintptr_t>p % 64) % 64 // 8


cdef inline void clear(Py_ssize_t n, double* x) noexcept nogil:
    memset(x, 0, n * sizeof(double))


cdef inline void copy(Py_ssize_t n, const double* x, double* out) noexcept nogil:
    memcpy(out, x, n * sizeof(double))


cdef inline void fill(Py_ssize_t n, double value, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = value


cdef inline double dot(Py_ssize_t n, const double* x, const double* y) noexcept nogil:
    # Eight running sums let the compiler use SIMD without reordering any addition.
    cdef double[8] s = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t _, j, whole = n // 8
    for _ in range(whole):
        for j in range(8):
            s[j] += x[j] * y[j]
        x += 8
        y += 8
    cdef double total = ((s[0] + s[2]) + (s[4] + s[6])) + ((s[1] + s[3]) + (s[5] + s[7]))
    for j in range(n - 8 * whole):
        total += x[j] * y[j]
    return total


cdef inline double norm(Py_ssize_t n, const double* x) noexcept nogil:
    return sqrt(dot(n, x, x))


cdef inline double absolute_dot(Py_ssize_t n, const double* x, const double* y) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t i
    for i in range(n // 2):
        even += fabs(x[2 * i] * y[2 * i])
        odd += fabs(x[2 * i + 1] * y[2 * i + 1])
    return even + odd + (fabs(x[n - 1] * y[n - 1]) if n % 2 else 0)


cdef inline double largest_magnitude(Py_ssize_t n, const double* x) noexcept nogil:
    cdef double largest = 0
    cdef Py_ssize_t i
    for i in range(n):
        largest = max(largest, fabs(x[i]))
    return largest


cdef inline bint all_finite(Py_ssize_t n, const double* x) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if not isfinite(x[i]):
            return False
    return True


cdef inline void scale(Py_ssize_t n, double a, const double* x, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = a * x[i]


cdef inline void multiply_each(Py_ssize_t n, const double* x, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] *= x[i]


cdef inline void combine(Py_ssize_t n, double a, const double* x, double b, const double* y,
                         double* out) noexcept nogil:
    """out = a x + b y; out may be x or y."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = a * x[i] + b * y[i]


cdef inline void accumulate(Py_ssize_t n, const double* x, bint keep, double* out) noexcept nogil:
    if keep:
        combine(n, 1, out, 1, x, out)
    else:
        copy(n, x, out)


cdef inline void add_in_order(Py_ssize_t count, Py_ssize_t n, const double* vectors,
                              Py_ssize_t stride, double* out) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        accumulate(n, vectors + k * stride, k > 0, out)

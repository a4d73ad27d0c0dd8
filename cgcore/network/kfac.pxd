from ..kernels.vectors cimport padded
from .stage cimport Curvature, Stage


cdef struct Factor:
    # An A or a G of order n. Its diagonal blocks, of order `step` but for the last, follow one
    # another from `offset`, each with padded rows.
    Py_ssize_t n, step, count, offset


cdef struct Square:
    # One of those blocks: rows `first` to `first + size` of the factor, `row` apart.
    Py_ssize_t first, size, row, offset


cdef inline Square square(Factor f, Py_ssize_t b) noexcept nogil:
    cdef Py_ssize_t size = min(f.step, f.n - b * f.step)
    return Square(b * f.step, size, padded(size), f.offset + b * f.step * f.step)


cdef inline Py_ssize_t end_of(Factor f) noexcept nogil:
    cdef Square last = square(f, f.count - 1)
    return last.offset + last.size * last.row


cdef class KroneckerFactors(Curvature):
    cdef Stage stage
    cdef Py_ssize_t start, index
    cdef Factor A, G  # A's last input is the bias's constant one

from cpython.object cimport PyObject

cdef extern from "Python.h":
    # A borrowed item, which is how a loop without the GIL walks a tuple of objects.
    PyObject* item "PyTuple_GET_ITEM"(tuple items, Py_ssize_t index) noexcept nogil


cdef class Buffer:
    cdef object owner
    cdef double* data
    cdef Py_ssize_t start, size
    cdef object array(self)


cdef object array_copy(Py_ssize_t n, const double* x)
cdef int copy_from(const double[::1] array, double* out) except -1

from .layers cimport Layers
from .workspace cimport Tile


cdef class Loss:
    cdef Layers layers
    cdef void differentiate(self, Tile* t, const double* targets) noexcept nogil
    cdef void spread(self, Tile* t, const double* targets) noexcept nogil

"""The compiled core. One module, so that the parts inline; each part uses only those above it.

Nothing here checks its arguments: the Python package does that first.
"""

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.time cimport perf_counter
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, NAN, copysign, fabs, frexp, isfinite, ldexp, log1p, pow, sqrt
from libc.stdint cimport uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy, memset
from scipy.linalg cimport cython_blas, cython_lapack

import numpy as np

include "kernels.pxi"
include "vectors.pxi"
include "threads.pxi"
include "blas.pxi"
include "products.pxi"

include "function.pxi"
include "preconditioners.pxi"
include "line_search.pxi"
include "directions.pxi"
include "quasi_newton.pxi"
include "progress.pxi"
include "solver.pxi"

include "layers.pxi"
include "losses.pxi"
include "rows.pxi"
include "inference.pxi"
include "gradient.pxi"
include "curvature.pxi"
include "objective.pxi"
include "kronecker.pxi"

"""SIMD tiles, BLAS, buffers and threads. Built from cgcore/kernels/."""

"""CuPy's binding of cuBLAS, whose matrices are stored by columns."""

import ctypes
from functools import partial

import numpy as np
from stand_in_driver import work, work_now

from cupy.cuda import get_current_stream

CUBLAS_OP_N = 0


def create():
    return work("cublasCreate")


def destroy(handle):
    work("cublasDestroy")


def _multiply(dtype, handle, transa, transb, m, n, k, alpha, *operands):
    def stack(address, leading, stride, rows, columns):
        first = np.frombuffer((ctypes.c_char * dtype.itemsize).from_address(address), dtype)
        strides = [step * dtype.itemsize for step in (stride, 1, leading)]
        return np.lib.stride_tricks.as_strided(first, (count, rows, columns), strides)

    assert transa == transb == CUBLAS_OP_N
    work_now("cuBLAS", get_current_stream().ptr)
    a, b, beta, c, count = operands[:3], operands[3:6], operands[6], operands[7:10], operands[10]
    kept = stack(beta, 0, 0, 1, 1)
    product = stack(alpha, 0, 0, 1, 1) * (stack(*a, m, k) @ stack(*b, k, n))
    stack(*c, m, n)[...] = product + kept * stack(*c, m, n) if kept.any() else product


cgemmStridedBatched = partial(_multiply, np.dtype(np.complex64))
zgemmStridedBatched = partial(_multiply, np.dtype(np.complex128))

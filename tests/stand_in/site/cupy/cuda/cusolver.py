"""CuPy's binding of cuSOLVER, whose matrices are stored by columns."""

import ctypes

import numpy as np
from stand_in_driver import work, work_now

from cupy.cuda import get_current_stream

CUSOLVER_EIG_MODE_NOVECTOR = 0


def create():
    return work("cusolverCreate")


def destroy(handle):
    work("cusolverDestroy")


def _array(address, dtype, count):
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype)


def zheevd_bufferSize(handle, jobz, uplo, n, a, lda, w):
    return n


def zheevd(handle, jobz, uplo, n, a, lda, w, scratch, scratch_size, info):
    assert jobz == CUSOLVER_EIG_MODE_NOVECTOR and lda == n <= scratch_size
    work_now("cuSOLVER", get_current_stream().ptr)
    matrix = _array(a, complex, n * n).reshape(n, n).T
    _array(w, float, n)[:] = np.linalg.eigvalsh(matrix, "LU"[uplo])
    matrix[:], _array(info, np.int32, 1)[:] = np.nan, 0

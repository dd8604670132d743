"""Eigenvalues of Hermitian matrices on the GPU, through a cuSOLVER handle of our own."""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from simulator.backends.gpu_scope import destroy_with, gpu_scope
from simulator.errors import MachineError

# cuBLAS's number for the lower triangle, which cuSOLVER shares.
_LOWER = 0


class Cusolver:
    @gpu_scope()
    def __init__(self) -> None:
        try:
            # CuPy loads the library only now, and does not install it.
            self._library = library = cupy.cuda.cusolver
            self._handle = library.create()
        except (ImportError, OSError, RuntimeError) as error:
            raise MachineError(
                f"an entropy on the GPU needs cuSOLVER, which did not load: {error}. Run "
                "`pip install nvidia-cusolver-cu12` or, for CUDA 13, `pip install nvidia-cusolver`."
            ) from error
        destroy_with(self, library.destroy, self._handle)

    @gpu_scope()
    def eigenvalues(self, matrix: Any, empty: Callable[..., Any]) -> tuple[Any, Any]:
        """Use up a complex128 matrix. Returns device arrays of its eigenvalues and a status."""
        size, library = len(matrix), self._library
        values, status = empty((size,), np.float64), empty((1,), np.int32)
        mode = self._handle, library.CUSOLVER_EIG_MODE_NOVECTOR, _LOWER
        operands = *mode, size, matrix.data.ptr, size, values.data.ptr
        work = empty((library.zheevd_bufferSize(*operands),), np.complex128)
        library.zheevd(*operands, work.data.ptr, len(work), status.data.ptr)
        return values, status

"""Products of complex matrices on the GPU, through a cuBLAS handle of our own.

CuPy's `@` keeps a handle for each thread and destroys it as the thread ends, outside `gpu_scope`.
There cuBLAS would open a context on GPU 0.
"""

import math
from typing import Any

import cupy
import numpy as np

from simulator.backends.gpu_scope import destroy_with, gpu_scope
from simulator.errors import MachineError


class Cublas:
    @gpu_scope()
    def __init__(self) -> None:
        try:
            # CuPy loads the library only now, and does not install it.
            self._library = library = cupy.cuda.cublas
        except (ImportError, OSError, RuntimeError) as error:
            raise MachineError(
                f"a matrix on more than 4 qubits needs cuBLAS, which did not load: {error}. Run "
                "`pip install nvidia-cublas-cu12` or, for CUDA 13, `pip install nvidia-cublas`."
            ) from error
        self._handle = library.create()
        self._products = {"F": library.cgemmStridedBatched, "D": library.zgemmStridedBatched}
        destroy_with(self, library.destroy, self._handle)

    @gpu_scope()
    def multiply(self, left: Any, right: Any, out: Any, kept: int = 0) -> None:
        """Queue `out = left @ right + kept * out`, for CuPy's contiguous matrices or stacks."""
        (rows, inner), columns = left.shape[-2:], right.shape[-1]
        factors, untransposed = np.array([1, kept], out.dtype), self._library.CUBLAS_OP_N
        # cuBLAS goes by columns, so it sees the transposes, and they multiply in the other order.
        self._products[out.dtype.char](
            self._handle,
            *(untransposed, untransposed, columns, rows, inner),
            factors.ctypes.data,
            *_operand(right),
            *_operand(left),
            factors[1:].ctypes.data,
            *_operand(out),
            math.prod(out.shape[:-2]),
        )


def _operand(stack: Any) -> tuple[int, int, int]:
    """Return a stack's address, leading dimension and batch stride, in entries."""
    stride = stack.strides[0] // stack.dtype.itemsize if len(stack.shape) == 3 else 0
    return stack.data.ptr, stack.shape[-1], stride

"""The part of CuPy that the simulator uses. Its arrays only describe memory."""

import ctypes

import numpy as np

import cupy.cuda.cublas
import cupy.cuda.cusolver

__version__ = "stand-in"


class ndarray:
    def __init__(self, shape, dtype, memptr):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        self._view = np.ndarray(shape, dtype, (ctypes.c_char * size).from_address(memptr.ptr))
        self._memory = memptr.mem

    def __getattr__(self, name):
        if name not in ("shape", "dtype", "size", "nbytes", "strides", "flags"):
            raise AttributeError(f"the stand-in for a CuPy array has no {name}")
        return getattr(self._view, name)

    @property
    def data(self):
        return cupy.cuda.MemoryPointer(self._memory, self._view.ctypes.data - self._memory.ptr)

    def __len__(self):
        return len(self._view)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index):
        return self._viewing(self._view[index])

    def reshape(self, *shape):
        return self._viewing(self._view.reshape(*shape))

    def _viewing(self, view):
        assert view.size == 0 or np.may_share_memory(view, self._view), "CuPy would run a kernel"
        array = object.__new__(ndarray)
        array._view, array._memory = view, self._memory
        return array

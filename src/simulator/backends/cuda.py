"""Shards in a GPU's memory. CuPy describes the arrays; it compiles and runs no kernel."""

import math
from functools import cached_property, partial
from typing import Any

import cupy
import numpy as np
from numpy.typing import DTypeLike, NDArray

from simulator import _core, _cuda
from simulator.backends.base import Backend, Buffers, CopyStream, DeviceArray, PageStream, Selection
from simulator.backends.cublas import Cublas
from simulator.backends.cuda_pages import CudaPages
from simulator.backends.cusolver import Cusolver
from simulator.backends.gpu_scope import bind_gpu, gpu_scope
from simulator.backends.models import CUDA
from simulator.backends.readout import ReadoutKernels
from simulator.circuit.arrays import Matrix
from simulator.errors import MachineError, OutOfMemoryError

# Smaller arrays come from a pool, since the driver's allocator would cost more than their use.
_OWN_ALLOCATION_BYTES = 1 << 20

# Enough to keep the thread blocks' atomic additions from queueing for one address.
_REPLICAS, _AMPLITUDES_PER_REPLICA = 8, 1 << 20

# More would take longer to wake than the tables of a pass take to write.
_MOST_THREADS = 16


def _allocate(device: int, size: int) -> Any:
    """Allocate a block on this process's GPU, `device`, and return CuPy's pointer to it."""
    owner = _cuda.Allocation(size)
    memory = cupy.cuda.UnownedMemory(owner.address, size, owner, device)
    return cupy.cuda.MemoryPointer(memory, 0)


def _cupy(array: DeviceArray | NDArray[Any]) -> Any:
    """Cast an array to `Any`, to reach CuPy's untyped attributes."""
    return array


class _UrgentCopies:
    """The GPU's `CopyStream`, whose kernels run ahead of queued passes."""

    def __init__(self, item_bytes: int) -> None:
        self._item_bytes = item_bytes
        self._stream = _cuda.UrgentStream()

    def copy(self, target: Selection, source: Selection, count: int) -> None:
        _cuda.copy_amplitudes(target, source, count, self._item_bytes, self._stream.handle)

    def wait(self) -> None:
        self._stream.synchronize()


class CudaBackend(Backend):
    traits = CUDA
    device: int
    # cuSOLVER asks for a little over four.
    eigenvalue_copies = 5

    def __init__(
        self, precision: str, device: int = 0, tensor_cores: bool = True, threads: int = 1
    ) -> None:
        super().__init__(precision, min(threads, _MOST_THREADS))
        self.device = device
        bind_gpu(device)
        self._launcher = _cuda.Launcher(tensor_cores, self.threads)
        with gpu_scope():
            self._pool = cupy.cuda.MemoryPool(partial(_allocate, device))

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike | None = None) -> DeviceArray:
        dtype = np.dtype(self.dtype if dtype is None else dtype)
        size = math.prod(shape) * dtype.itemsize
        try:
            if size < _OWN_ALLOCATION_BYTES:
                # The pool keeps its blocks by the current device and stream.
                with gpu_scope():
                    pointer = self._pool.malloc(size)
            else:
                pointer = _allocate(self.device, size)
        except MemoryError as error:
            free = self.free_bytes()
            raise OutOfMemoryError(
                f"GPU {self.device} is out of memory: {size / 2**30:.2f} GiB more are needed, and "
                f"{free / 2**30:.2f} GiB are free. Use more GPUs, or single precision."
            ) from error
        array: DeviceArray = cupy.ndarray(shape, dtype, pointer)
        return array

    def pinned(self, size: int) -> NDArray[np.uint8]:
        try:
            return np.asarray(memoryview(_cuda.PinnedBlock(size)))
        except (MemoryError, RuntimeError) as error:
            raise OutOfMemoryError(
                f"the host could not pin {size / 2**30:.2f} GiB more of its memory for the GPU "
                f"({error}). Use more nodes, or single precision."
            ) from error

    def free_bytes(self) -> int:
        return _cuda.free_bytes()

    @staticmethod
    def address(array: DeviceArray) -> int:
        return int(_cupy(array).data.ptr)

    def write(self, target: DeviceArray, source: DeviceArray | NDArray[Any]) -> None:
        if (source.size, source.dtype) != (target.size, target.dtype):
            raise ValueError("an array can be written only over one of its size and type")
        if isinstance(source, np.ndarray):
            source = np.ascontiguousarray(source)
            _cuda.upload(self.address(target), source.ctypes.data, source.nbytes)
        else:
            _cuda.copy(self.address(target), self.address(source), source.nbytes)

    def read(self, source: DeviceArray, target: NDArray[Any]) -> None:
        if (source.size, source.dtype) != (target.size, target.dtype):
            raise ValueError("an array can be read only into one of its size and type")
        _cuda.download(target.ctypes.data, self.address(source), target.nbytes)

    def clear(self, array: DeviceArray) -> None:
        _cuda.clear(self.address(array), array.nbytes)

    def zero_where_any(self, shard: DeviceArray, mask: int) -> None:
        mask &= shard.shape[-1] - 1
        _cuda.zero_where_any(self.address(shard), shard.size, mask, self.dtype.itemsize, 0)

    def copy_amplitudes(self, target: Selection, source: Selection, count: int) -> None:
        _cuda.copy_amplitudes(target, source, count, self.dtype.itemsize, 0)

    def copy_stream(self) -> CopyStream:
        return _UrgentCopies(self.dtype.itemsize)

    def page_streams(self) -> tuple[PageStream, PageStream, PageStream]:
        return CudaPages(_cuda.UrgentStream()), CudaPages(), CudaPages(_cuda.UrgentStream())

    def matmul(
        self, left: DeviceArray, right: DeviceArray, out: DeviceArray | None = None
    ) -> DeviceArray:
        if out is None:
            out = self.empty((*left.shape[:-1], right.shape[-1]), left.dtype)
        self._cublas.multiply(left, right, out)
        return out

    def add_product(self, left: DeviceArray, right: DeviceArray, total: DeviceArray) -> None:
        self._cublas.multiply(left, right, total, kept=1)

    def eigenvalues(self, matrix: DeviceArray) -> NDArray[np.float64]:
        values, status = map(self.download, self._cusolver.eigenvalues(matrix, self.empty))
        if status[0]:
            raise MachineError(f"cuSOLVER found no eigenvalues, with the status {status[0]}.")
        return values

    def download(self, array: DeviceArray) -> NDArray[Any]:
        if not _cupy(array).flags.c_contiguous:
            raise ValueError("only a contiguous array can be downloaded")
        host = np.empty(array.shape, array.dtype)
        _cuda.download(host.ctypes.data, self.address(array), host.nbytes)
        return host

    def synchronize(self) -> None:
        _cuda.synchronize()

    @cached_property
    def _cublas(self) -> Cublas:
        """The cuBLAS handle. It is made on first use, since it takes time and memory."""
        return Cublas()

    @cached_property
    def _cusolver(self) -> Cusolver:
        return Cusolver()

    @cached_property
    def readout(self) -> ReadoutKernels:
        return _cuda.ReadoutKernels(self.dtype, self.address)

    @cached_property
    def sectors(self) -> _core.SectorKernels:
        return _cuda.SectorKernels(self.precision == "single")

    @cached_property
    def frames(self) -> _core.FrameKernels:
        return _cuda.FrameKernels(self.precision == "single")

    def _launch(self, tile_pass: _core.Pass, values: Matrix, buffers: Buffers) -> None:
        self._launcher.run(tile_pass, values, buffers)

    def _replicas(self, shard: DeviceArray) -> int:
        return min(1 + int(shard.shape[1]) // _AMPLITUDES_PER_REPLICA, _REPLICAS)

"""Shards in host memory."""

import ctypes
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simulator import _core
from simulator.backends.base import (
    Backend,
    Buffers,
    CopyStream,
    DeviceArray,
    Event,
    PageStream,
    Selection,
)
from simulator.backends.models import CPU
from simulator.backends.readout import ReadoutKernels
from simulator.circuit.arrays import Matrix
from simulator.errors import OutOfMemoryError

_CACHE_LINE = 64
# NumPy cannot add a product in place, so it makes so many rows of one at a time.
_PANEL_ROWS = 512

# Below this many amplitudes in all, a sum for each thread costs more than the threads save.
_THREADED_CROSS_MATRICES = 1 << 15


class _ImmediateCopies:
    """The CPU's `CopyStream`, on which a copy is done by the time it is queued."""

    def __init__(self, backend: "CpuBackend") -> None:
        self.copy = backend.copy_amplitudes

    def wait(self) -> None:
        pass


class _ImmediatePages:
    """The CPU's `PageStream`, which never has anything to wait for."""

    def copy(self, targets: Sequence[int], sources: Sequence[int], page_bytes: int) -> None:
        for target, source in zip(targets, sources, strict=True):
            if source:
                ctypes.memmove(target, source, page_bytes)
            else:
                ctypes.memset(target, 0, page_bytes)

    def mark(self) -> Event:
        return Event(None)

    def wait_for(self, event: Event) -> None:
        pass


class CpuBackend(Backend):
    traits = CPU

    def __init__(self, precision: str, threads: int, instruction_set: str | None = None) -> None:
        super().__init__(precision, threads)
        self.instruction_set = instruction_set or _core.instruction_sets()[0]

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike | None = None) -> DeviceArray:
        dtype = np.dtype(self.dtype if dtype is None else dtype)
        size = math.prod(shape) * dtype.itemsize
        try:
            memory = np.empty(size + _CACHE_LINE, np.uint8)
        except MemoryError as error:
            raise OutOfMemoryError(
                f"the host is out of memory: {size / 2**30:.2f} GiB more could not be allocated. "
                "Use more nodes, or single precision."
            ) from error
        array = np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)
        return cast(DeviceArray, array)

    def pinned(self, size: int) -> NDArray[np.uint8]:
        memory = self.empty((size,), np.uint8)
        # The system then counts it as used, as it does memory that is pinned for a GPU.
        self.clear(memory)
        return self.download(memory)

    def free_bytes(self) -> None:
        return None

    @staticmethod
    def address(array: DeviceArray) -> int:
        return int(np.asarray(array).ctypes.data)

    def write(self, target: DeviceArray, source: DeviceArray | NDArray[Any]) -> None:
        np.copyto(self.download(target), np.asarray(source).reshape(target.shape), casting="no")

    def read(self, source: DeviceArray, target: NDArray[Any]) -> None:
        np.copyto(target, self.download(source), casting="no")

    def clear(self, array: DeviceArray) -> None:
        self.download(array).fill(0)

    def zero_where_any(self, shard: DeviceArray, mask: int) -> None:
        mask &= shard.shape[-1] - 1
        _core.zero_where_any(
            self.address(shard), shard.size, mask, self.dtype.itemsize, self.threads
        )

    def copy_amplitudes(self, target: Selection, source: Selection, count: int) -> None:
        _core.copy_amplitudes(target, source, count, self.dtype.itemsize, self.threads)

    def copy_stream(self) -> CopyStream:
        return _ImmediateCopies(self)

    def page_streams(self) -> tuple[PageStream, PageStream, PageStream]:
        return _ImmediatePages(), _ImmediatePages(), _ImmediatePages()

    def matmul(
        self, left: DeviceArray, right: DeviceArray, out: DeviceArray | None = None
    ) -> DeviceArray:
        target = None if out is None else self.download(out)
        return cast(DeviceArray, np.matmul(self.download(left), self.download(right), out=target))

    def add_product(self, left: DeviceArray, right: DeviceArray, total: DeviceArray) -> None:
        first, second, sums = map(self.download, (left, right, total))
        for row in range(0, sums.shape[1], _PANEL_ROWS):
            sums[:, row : row + _PANEL_ROWS] += first[:, row : row + _PANEL_ROWS] @ second

    def download(self, array: DeviceArray) -> NDArray[Any]:
        return np.asarray(array)

    def synchronize(self) -> None:
        """Do nothing, since all work is done by the time it is queued."""

    @cached_property
    def readout(self) -> ReadoutKernels:
        return ReadoutKernels(self.dtype, self.address, self.threads, self.instruction_set)

    @cached_property
    def sectors(self) -> _core.SectorKernels:
        return _core.SectorKernels(self.precision == "single", self.threads, self.instruction_set)

    @cached_property
    def frames(self) -> _core.FrameKernels:
        return _core.FrameKernels(self.precision == "single", self.threads, self.instruction_set)

    def _launch(self, tile_pass: _core.Pass, values: Matrix, buffers: Buffers) -> None:
        _core.run_pass(tile_pass, values, buffers, self.threads, self.instruction_set)

    def _replicas(self, shard: DeviceArray) -> int:
        return self.threads if shard.size >= _THREADED_CROSS_MATRICES else 1

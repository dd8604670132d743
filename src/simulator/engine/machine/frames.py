"""The memory of a spilled state on one rank."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from simulator.backends.base import Backend, DeviceArray
from simulator.engine.machine.spill import Spill

# Host memory is pinned in blocks of this size, which threads take in turn.
_BLOCK_BYTES = 256 << 20


class Slots:
    """Arrays on the device that each take a shard, and the streams that fill and empty them.

    They hold nothing between one visit to a state's shards and the next, so states share them.
    """

    def __init__(self, backend: Backend, arrays: list[DeviceArray]) -> None:
        self.arrays = arrays
        self.up, self.kernels, self.down = backend.page_streams()


class Frames:
    """The memory of a state's pages, by the `addresses` of its frames, resident ones first."""

    def __init__(self, backend: Backend, spill: Spill) -> None:
        size, step = spill.page_bytes, max(1, _BLOCK_BYTES // spill.page_bytes)
        self.resident = backend.empty((spill.resident * size,), np.uint8)
        counts = [
            min(step, spill.pages - first) for first in range(spill.resident, spill.pages, step)
        ]
        with ThreadPoolExecutor(backend.threads) as threads:
            self.pinned = list(threads.map(backend.pinned, [count * size for count in counts]))
        blocks = [(backend.address(self.resident), self.resident.nbytes)]
        blocks += [(block.ctypes.data, block.nbytes) for block in self.pinned]
        self.addresses: NDArray[np.int64] = np.concatenate(
            [start + np.arange(0, length, size) for start, length in blocks]
        )

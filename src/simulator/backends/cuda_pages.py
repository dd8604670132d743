"""Pinned host memory, and the streams that copy pages between it and the GPU."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from simulator import _cuda
from simulator.backends.base import Event
from simulator.errors import OutOfMemoryError


def pinned_bytes(size: int) -> NDArray[np.uint8]:
    try:
        return np.asarray(memoryview(_cuda.PinnedBlock(size)))
    except (MemoryError, RuntimeError) as error:
        raise OutOfMemoryError(
            f"the host could not pin {size / 2**30:.2f} GiB more of its memory for the GPU "
            f"({error}). Use more nodes, or single precision."
        ) from error


class CudaPages:
    """The GPU's `PageStream`: a stream of its own, or else the default one."""

    def __init__(self, stream: _cuda.UrgentStream | None = None) -> None:
        self._stream, self._handle = stream, stream.handle if stream else 0

    def copy(self, targets: Sequence[int], sources: Sequence[int], page_bytes: int) -> None:
        _cuda.copy_pages(targets, sources, page_bytes, self._handle)

    def mark(self) -> Event:
        return Event(_cuda.Event(self._handle))

    def wait_for(self, event: Event) -> None:
        cast(_cuda.Event, event).hold(self._handle)

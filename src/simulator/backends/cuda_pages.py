"""The streams that copy pages between the GPU and pinned host memory."""

from collections.abc import Sequence
from typing import cast

from simulator import _cuda
from simulator.backends.base import Event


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

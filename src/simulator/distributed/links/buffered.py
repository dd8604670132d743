"""Trading parts of shards as messages, in place, by way of a few fixed buffers."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from simulator.backends.base import Backend, Selection
from simulator.distributed.links.base import Exchange
from simulator.distributed.links.driver import Driver
from simulator.errors import OutOfMemoryError

# Where the buffers are. The GPU's kernels pack straight into pinned memory, with no further copy.
BufferKind = Literal["host", "pinned", "device"]

# What one step moves. On the CPU it stays in cache between packing and sending; on the GPU it is
# enough to hide the launches and the waits.
STEP_BYTES: dict[BufferKind, int] = {"host": 2 << 20, "pinned": 16 << 20, "device": 32 << 20}
# Two for sending and two for receiving: one of each is in flight while the other is worked on.
BUFFERS = 4
# More partners at once would make the messages too small for a network.
_ROUNDS_PER_STEP = 8


class SendRecv(NamedTuple):
    """A message of `size` bytes to a partner, and one as long from it, by their addresses."""

    partner: int
    outgoing: int
    incoming: int
    size: int


class _Piece(NamedTuple):
    """A message, and the `length` amplitudes of the shard that it carries."""

    message: SendRecv
    part: Selection
    length: int


# The pieces that are in flight together.
_Step = list[_Piece]


class BufferedLink(ABC):
    """A link whose trades go in steps that are packed into buffers. A subclass sends those."""

    def __init__(self, backend: Backend, driver: Driver | None, memory: BufferKind) -> None:
        self._driver = driver
        self._memory = memory
        self._packing, self._unpacking = backend.copy_stream(), backend.copy_stream()
        self.step_bytes = STEP_BYTES[memory]

    def start(self, exchange: Exchange, partners: Sequence[int]) -> None:
        """Make the trades.

        While one step is in flight, the one before it is unpacked and the one after it is packed.
        """
        with _borrowed_buffers(self._memory, self._driver) as address:
            steps = self._steps(exchange, set(partners), address)
            previous, current = None, next(steps, None)
            self._pack(current)
            while current:
                following = next(steps, None)
                self._packing.wait()
                self._unpacking.wait()
                wait = self._send([piece.message for piece in current])
                self._unpack(previous)
                self._pack(following)
                wait()
                previous, current = current, following
            self._unpack(previous)
            self._unpacking.wait()

    def finish(self, partners: Sequence[int]) -> None:  # noqa: B027
        """Do nothing, since `start` has done all."""

    @abstractmethod
    def _send(self, messages: Sequence[SendRecv]) -> Callable[[], None]:
        """Start the messages, and return a function that waits for them."""

    def _steps(self, exchange: Exchange, partners: set[int], start: int) -> Iterator[_Step]:
        boxes = [start + number * STEP_BYTES[self._memory] for number in range(BUFFERS)]
        item_bytes = exchange.shard.dtype.itemsize
        # Rounds that go over another link count too, so that both partners cut the steps alike.
        rounds = exchange.rounds
        for begin in range(0, len(rounds), _ROUNDS_PER_STEP):
            ranks = rounds[begin : begin + _ROUNDS_PER_STEP]
            share = self.step_bytes // item_bytes >> (len(ranks) - 1).bit_length()
            own = [rank for rank in ranks if rank is not None and rank in partners]
            trades = [(rank, exchange.bound_for(rank), exchange.count_for(rank)) for rank in own]
            for first in range(0, max((count for *_, count in trades), default=0), share):
                step, offset = _Step(), 0
                for rank, part, count in trades:
                    if (length := min(share, count - first)) > 0:
                        size = length * item_bytes
                        message = SendRecv(rank, boxes[0] + offset, boxes[1] + offset, size)
                        step.append(_Piece(message, part.skipping(first), length))
                        offset += size
                yield step
                boxes = boxes[2:] + boxes[:2]

    def _pack(self, step: _Step | None) -> None:
        for message, part, length in step or ():
            self._packing.copy(Selection(message.outgoing), part, length)

    def _unpack(self, step: _Step | None) -> None:
        for message, part, length in step or ():
            self._unpacking.copy(part, Selection(message.incoming), length)


# The sets of buffers that no exchange is using. They last, so that MPI registers them only once.
_spare_buffers: dict[BufferKind, list[tuple[int, object]]] = {kind: [] for kind in STEP_BYTES}


@contextlib.contextmanager
def _borrowed_buffers(memory: BufferKind, driver: Driver | None) -> Iterator[int]:
    """Lend the address of a set of buffers. Threads that exchange at once each get their own."""
    try:
        buffers = _spare_buffers[memory].pop()
    except IndexError:
        buffers = _new_buffers(memory, driver)
    try:
        yield buffers[0]
    finally:
        _spare_buffers[memory].append(buffers)


def _new_buffers(memory: BufferKind, driver: Driver | None) -> tuple[int, object]:
    """Allocate a set of buffers, and return their address and their owner."""
    size = BUFFERS * STEP_BYTES[memory]
    try:
        if driver:
            return driver.allocate(size, pinned=memory == "pinned")
        array = np.empty(size, np.uint8)
    except MemoryError as error:
        raise OutOfMemoryError(
            f"out of memory: there is no room for {size >> 20} MiB of {memory} memory through "
            "which to exchange amplitudes. Free some, or use more nodes."
        ) from error
    return array.ctypes.data, array

"""Trading parts of shards through MPI, in place, by way of a few fixed buffers."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from simulator.backends.base import Backend, Selection
from simulator.distributed.mpi.binding import load_binding
from simulator.distributed.world import World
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
    """A swap of this rank's amplitudes `part` with as many of a partner's."""

    partner: int
    part: Selection


class _Step(NamedTuple):
    """`length` amplitudes of each trade, which lie side by side in a buffer."""

    trades: list[SendRecv]
    length: int
    outbox: int
    inbox: int


class MpiLink:
    """Exchanges amplitudes with any rank, in steps that are packed into buffers and sent."""

    def __init__(self, world: World, backend: Backend, memory: BufferKind) -> None:
        self._world = world
        self._binding = load_binding()
        self._memory = memory
        self._item_bytes = backend.dtype.itemsize
        self._packing, self._unpacking = backend.copy_stream(), backend.copy_stream()
        self.step_bytes = STEP_BYTES[memory]

    def trade(self, rounds: Sequence[SendRecv | None], count: int) -> None:
        """Trade `count` amplitudes with each partner, who lists this rank in the same round.

        A round that goes another way is None, so that both partners still cut the steps alike.
        While one step is in flight, the one before it is unpacked and the one after it is packed.
        """
        with _borrowed_buffers(self._memory) as address:
            self._run(self._steps(rounds, count, address))

    def _run(self, steps: Iterator[_Step]) -> None:
        previous, current = None, next(steps, None)
        self._pack(current)
        while current:
            following = next(steps, None)
            self._packing.wait()
            self._unpacking.wait()
            transfers = self._start(current)
            self._unpack(previous)
            self._pack(following)
            # A wait for a partner that is far behind sleeps here, and can be interrupted.
            self._world.handshake([trade.partner for trade in current.trades])
            for transfer in transfers:
                transfer.wait()
            previous, current = current, following
        self._unpack(previous)
        self._unpacking.wait()

    def _steps(self, rounds: Sequence[SendRecv | None], count: int, start: int) -> Iterator[_Step]:
        boxes = [start + number * STEP_BYTES[self._memory] for number in range(BUFFERS)]
        for begin in range(0, len(rounds), _ROUNDS_PER_STEP):
            group = rounds[begin : begin + _ROUNDS_PER_STEP]
            share = self.step_bytes // self._item_bytes >> (len(group) - 1).bit_length()
            members = [trade for trade in group if trade]
            for first in range(0, count if members else 0, share):
                pieces = [
                    SendRecv(partner, part._replace(first=first)) for partner, part in members
                ]
                yield _Step(pieces, min(share, count - first), *boxes[:2])
                boxes = boxes[2:] + boxes[:2]

    def _pack(self, step: _Step | None) -> None:
        if step:
            for (_, part), slot in zip(step.trades, self._slots(step), strict=True):
                self._packing.copy(Selection(step.outbox + slot), part, step.length)

    def _unpack(self, step: _Step | None) -> None:
        if step:
            for (_, part), slot in zip(step.trades, self._slots(step), strict=True):
                self._unpacking.copy(part, Selection(step.inbox + slot), step.length)

    def _start(self, step: _Step) -> list[Any]:
        comm, size = self._world.comm, step.length * self._item_bytes
        return [
            self._binding.start(comm, partner, step.outbox + slot, step.inbox + slot, size, size)
            for (partner, _), slot in zip(step.trades, self._slots(step), strict=True)
        ]

    def _slots(self, step: _Step) -> range:
        size = step.length * self._item_bytes
        return range(0, len(step.trades) * size, size)


# The sets of buffers that no exchange is using. They last, so that MPI registers them only once.
_spare_buffers: dict[BufferKind, list[tuple[int, object]]] = {kind: [] for kind in STEP_BYTES}


@contextlib.contextmanager
def _borrowed_buffers(memory: BufferKind) -> Iterator[int]:
    """Lend the address of a set of buffers. Threads that exchange at once each get their own."""
    try:
        buffers = _spare_buffers[memory].pop()
    except IndexError:
        buffers = _new_buffers(memory)
    try:
        yield buffers[0]
    finally:
        _spare_buffers[memory].append(buffers)


def _new_buffers(memory: BufferKind) -> tuple[int, object]:
    """Allocate a set of buffers, and return their address and their owner."""
    size = BUFFERS * STEP_BYTES[memory]
    try:
        if memory == "host":
            array = np.empty(size, np.uint8)
            return array.ctypes.data, array
        from simulator import _cuda

        owner = _cuda.Allocation(size, pinned=memory == "pinned")
    except MemoryError as error:
        raise OutOfMemoryError(
            f"out of memory: there is no room for {size >> 20} MiB of {memory} memory through "
            "which to exchange amplitudes. Free some, or use more nodes."
        ) from error
    return owner.address, owner

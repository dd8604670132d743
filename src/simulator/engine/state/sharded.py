"""A batch of states, each cut into one shard per working rank."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from simulator.backends.base import WHOLE, Bit, DeviceArray, Part
from simulator.engine.machine.machine import Machine
from simulator.errors import InputError

# Any standard gate fits in a shard of this many qubits, and so does any fused block.
MIN_LOCAL_BITS = 4


def rank_bits_for(qubits: int, ranks: int, widest: int = 0) -> int:
    """How many index bits select the rank. Ranks from 2 ** that upwards stand idle."""
    return max(0, min(ranks.bit_length() - 1, qubits - max(widest, MIN_LOCAL_BITS)))


@dataclass
class Work:
    """What has been done to a state. It is the same on every rank, idle ones included."""

    passes: int = 0
    exchanges: int = 0
    bytes_sent: int = 0

    def add_exchange(self, shard_bytes: int, traded_bits: int) -> None:
        self.exchanges += 1
        self.bytes_sent += shard_bytes - (shard_bytes >> traded_bits)


class ShardedState:
    """Qubit q is bit `positions[q]` of the index, whose bits from `local_bits` up are the rank.

    A new state is `blank`: it stands for |0...0> but its memory is unwritten, which lets the first
    gates run on the few qubits that they touch. Making one is collective.
    """

    def __init__(self, machine: Machine, qubits: int, batch: int = 1, widest: int = 0) -> None:
        self.machine = machine
        self.qubits = qubits
        self.batch = batch
        self.rank_bits = rank_bits_for(qubits, machine.world.size, widest)
        self.local_bits = qubits - self.rank_bits
        self.active = machine.world.rank < 1 << self.rank_bits
        self.work = Work()
        self.closed = False
        self._shard = machine.allocate(qubits, self.rank_bits, batch)
        self.positions = [Bit(qubit) for qubit in range(qubits)]
        self.blank = True

    @property
    def high_bits(self) -> int:
        """The index of this shard's first amplitude."""
        return self.machine.world.rank << self.local_bits

    @property
    def shard_bytes(self) -> int:
        return self.batch * self.machine.backend.dtype.itemsize << self.local_bits

    @property
    def shard(self) -> DeviceArray:
        """The amplitudes, on an active rank."""
        self.materialize()
        return self._shard

    def overwrite(self) -> DeviceArray:
        """The shard, for a caller that writes all of it. None on an idle rank."""
        self._require_open()
        if self.blank:
            self.machine.mark_written(self._shard)
        self.blank = False
        return self._shard

    def materialize(self) -> None:
        """Write out |0...0> if the state is still blank."""
        was_blank, shard = self.blank, self.overwrite()
        if was_blank and self.active:
            backend = self.machine.backend
            backend.clear(shard)
            if self.high_bits == 0:
                for row in shard:
                    backend.write(row[:1], np.ones(1, backend.dtype))

    def reset(self) -> None:
        """Go back to |0...0> in the same memory."""
        self.positions = [Bit(qubit) for qubit in range(self.qubits)]
        self.blank = True

    def empty_like(self) -> "ShardedState":
        """A blank state of the same shape and qubit map, whose work is counted with this one's."""
        twin = ShardedState(self.machine, self.qubits, self.batch, widest=self.local_bits)
        twin.positions, twin.work = list(self.positions), self.work
        return twin

    def assign(self, source: "ShardedState") -> None:
        """Become a copy of a state of the same shape."""
        source.materialize()
        self.positions = list(source.positions)
        shard = self.overwrite()
        if self.active:
            self.machine.backend.write(shard, source.shard)

    def copy(self) -> "ShardedState":
        twin = self.empty_like()
        twin.assign(self)
        return twin

    def close(self) -> None:
        """Free the memory. Does not communicate."""
        self._shard = None
        self.closed = True

    def send(self, swaps: Sequence[tuple[Bit, Bit]], within: Part = WHOLE) -> None:
        """Move the amplitudes for `exchange`, all at once or a part at a time."""
        self.materialize()
        if self.active:
            pairs = [(local, high - self.local_bits) for local, high in swaps]
            self.machine.transport.exchange(self._shard, pairs, within)

    def record_exchange(self, swaps: Sequence[tuple[Bit, Bit]]) -> None:
        """Bring the qubit map and the counts in line with amplitudes that `send` has moved."""
        moved = {a: b for pair in swaps for a, b in (pair, pair[::-1])}
        self.positions = [moved.get(bit, bit) for bit in self.positions]
        self.work.add_exchange(self.shard_bytes, len(swaps))

    def exchange(self, swaps: Sequence[tuple[Bit, Bit]]) -> None:
        """Trade the qubits of each pair of a local and a rank bit."""
        self.send(swaps)
        self.record_exchange(swaps)

    def localize(self, qubits: Iterable[int], *companions: "ShardedState") -> None:
        """Bring qubits inside the shard, in at most one exchange. Companions share the map."""
        wanted = {self.positions[qubit] for qubit in qubits}
        if len(wanted) > self.local_bits:
            raise InputError(
                f"an operation on {len(wanted)} qubits does not fit in shards of "
                f"{self.local_bits} qubits. Use at most {1 << self.qubits - len(wanted)} ranks."
            )
        spare = [Bit(bit) for bit in reversed(range(self.local_bits)) if bit not in wanted]
        incoming = sorted(bit for bit in wanted if bit >= self.local_bits)
        if incoming:
            for state in (self, *companions):
                state.exchange(list(zip(spare, incoming, strict=False)))

    def _require_open(self) -> None:
        if self.closed:
            raise InputError("this state has been closed or consumed, and its memory is freed.")

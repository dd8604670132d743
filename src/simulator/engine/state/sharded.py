"""A batch of states, each cut into one shard per working rank."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from simulator.backends.base import WHOLE, Bit, DeviceArray, Part
from simulator.backends.readout import Window
from simulator.engine.machine.machine import Machine
from simulator.engine.state.qubit_map import IDLE, QubitMap
from simulator.errors import InputError

# Any standard gate fits in a shard of this many qubits, and so does any fused block.
MIN_LOCAL_BITS = 4


def rank_bits_for(qubits: int, ranks: int, widest: int = 0) -> int:
    """How many index bits select the rank. Ranks from 2 ** that upwards stand idle."""
    return max(0, min(ranks.bit_length() - 1, qubits - max(widest, MIN_LOCAL_BITS)))


@dataclass
class Work:
    """Counts of what has been done to a state. They are the same on every rank, idle ones too."""

    passes: int = 0
    exchanges: int = 0
    bytes_sent: int = 0

    def add(self, other: "Work") -> None:
        self.passes += other.passes
        self.exchanges += other.exchanges
        self.bytes_sent += other.bytes_sent

    def add_exchange(self, shard_bytes: int, traded_bits: int) -> None:
        self.exchanges += 1
        self.bytes_sent += shard_bytes - (shard_bytes >> traded_bits)


class ShardedState:
    """States of `qubits` qubits, of which those in `held` have amplitudes and the rest are |0>.

    The index has `bits` bits, and those from `local_bits` up are the rank. The state owns the map
    from qubits to these bits. A new state is `blank`: it stands for |0...0> but its memory is
    unwritten, which lets the first gates run on the few qubits that they touch. Making one is
    collective.
    """

    def __init__(
        self,
        machine: Machine,
        qubits: int,
        batch: int = 1,
        widest: int = 0,
        held: Iterable[int] | None = None,
    ) -> None:
        self.machine = machine
        self.qubits = qubits
        self.batch = self._allocated_rows = batch
        self._qubit_map = QubitMap.in_order(range(qubits) if held is None else held)
        self.bits = len(self._qubit_map.held)
        self.rank_bits = rank_bits_for(self.bits, machine.world.size, widest)
        self.local_bits = self.bits - self.rank_bits
        self.active = machine.world.rank < 1 << self.rank_bits
        self.work = Work()
        self.closed = False
        self._memory = self._shard = machine.allocate(self.bits, self.rank_bits, batch)
        self.blank = True

    @property
    def qubit_map(self) -> QubitMap:
        return self._qubit_map

    @property
    def held(self) -> tuple[int, ...]:
        return self._qubit_map.held

    @property
    def high_bits(self) -> int:
        """The index of this shard's first amplitude."""
        return self.machine.world.rank << self.local_bits

    @property
    def shard_bytes(self) -> int:
        return self.batch * self.machine.backend.dtype.itemsize << self.local_bits

    @property
    def shard(self) -> DeviceArray:
        """The amplitudes of an active rank."""
        self.materialize()
        assert self._shard is not None
        return self._shard

    def overwrite(self, qubit_map: QubitMap | None = None) -> DeviceArray | None:
        """The shard, for a caller that writes all of it under this map. None on an idle rank."""
        self._require_open()
        if self.blank and self._memory is not None:
            self.machine.mark_written(self._memory)
        self.blank = False
        self.record_move(qubit_map or self._qubit_map)
        return self._shard

    def record_move(self, qubit_map: QubitMap) -> None:
        """Take on the map that goes with amplitudes which the caller has moved."""
        assert qubit_map.held == self.held
        self._qubit_map = qubit_map

    def materialize(self) -> None:
        """Write out |0...0> if the state is still blank."""
        self._require_open()
        if self.blank and (shard := self.overwrite()) is not None:
            backend = self.machine.backend
            backend.clear(shard)
            if self.high_bits == 0:
                whole = backend.readout.shard(shard, 0)
                backend.readout.write(whole, Window(0, 0, ()), np.ones((1, 1)))

    def reset(self) -> None:
        """Go back to |0...0> in the same memory."""
        self._qubit_map = QubitMap.in_order(self.held)
        self.blank = True

    def can_resize(self, batch: int) -> bool:
        """Peers know a split state's shards by their arrays, so those keep their size."""
        return batch <= self._allocated_rows and (batch == self.batch or not self.rank_bits)

    def resize(self, batch: int) -> bool:
        """Take on another number of rows, if that needs no other memory. New ones hold anything."""
        if not self.can_resize(batch):
            return False
        if batch != self.batch and self._memory is not None:
            self._shard = self._memory[:batch]
        self.batch = batch
        return True

    def row(self, number: int) -> "ShardedState":
        """One state of the batch in the same memory, for work that stays within the shard."""
        view = copy.copy(self)
        view.batch, view._shard = 1, self.shard[number : number + 1]
        return view

    def empty_like(self, batch: int | None = None) -> "ShardedState":
        """A blank state with the same shards and qubit map, whose work is added to this one's."""
        rows = batch or self.batch
        twin = ShardedState(self.machine, self.qubits, rows, self.local_bits, self.held)
        twin._qubit_map, twin.work = self._qubit_map, self.work
        return twin

    def assign(self, source: "ShardedState") -> None:
        """Become a copy of a state, or of one that holds fewer qubits in no larger shards.

        The qubits that it lacks go on top of its local bits, and then on top of its rank bits.
        """
        source.materialize()
        raised = self.local_bits - source.local_bits
        bits = {
            qubit: bit + raised * (bit >= source.local_bits)
            for qubit, bit in zip(source.held, source.qubit_map.positions, strict=True)
        }
        spare = iter(sorted(set(range(self.bits)).difference(bits.values())))
        positions = [bits[qubit] if qubit in bits else next(spare) for qubit in self.held]
        shard, backend = self.overwrite(self._qubit_map.moved_to(positions)), self.machine.backend
        if shard is None:
            return
        if (self.bits, self.batch) == (source.bits, source.batch):
            return backend.write(shard, source.shard)
        assert source.batch == 1
        backend.clear(shard)
        for row in shard if source.active else ():
            backend.write(row[: 1 << source.local_bits], source.shard[0])

    def move(self) -> "ShardedState":
        """Hand the memory to a new state, which leaves this one closed."""
        self._require_open()
        heir = copy.copy(self)
        self.close()
        return heir

    def close(self) -> None:
        """Free the memory. Does not communicate."""
        self._memory = self._shard = None
        self.closed = True

    def send(self, swaps: Sequence[tuple[Bit, Bit]], within: Part = WHOLE) -> None:
        """Move the amplitudes of an exchange, or a part of them, and leave the map as it is."""
        self.materialize()
        if self.active:
            pairs = [(local, high - self.local_bits) for local, high in swaps]
            self.machine.transport.exchange(self.shard, pairs, within)

    def exchange(self, swaps: Sequence[tuple[Bit, Bit]]) -> None:
        """Trade the qubits of each pair of a local and a rank bit."""
        self.send(swaps)
        self._qubit_map = self._qubit_map.swapped(swaps)
        self.work.add_exchange(self.shard_bytes, len(swaps))

    def localize(self, qubits: Iterable[int], *companions: "ShardedState") -> None:
        """Bring qubits inside the shard, in at most one exchange. Companions share the map."""
        wanted = set(self._qubit_map.bits(qubits))
        assert IDLE not in wanted
        if len(wanted) > self.local_bits:
            raise InputError(
                f"an operation on {len(wanted)} qubits does not fit in shards of "
                f"{self.local_bits} qubits. Use at most {1 << self.bits - len(wanted)} ranks."
            )
        spare = [Bit(bit) for bit in reversed(range(self.local_bits)) if bit not in wanted]
        incoming = sorted(bit for bit in wanted if bit >= self.local_bits)
        if incoming:
            for state in (self, *companions):
                state.exchange(list(zip(spare, incoming, strict=False)))

    def _require_open(self) -> None:
        if self.closed:
            raise InputError("this state has been closed or consumed, and its memory is freed.")

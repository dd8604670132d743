"""A batch of states, each cut into one shard per working rank, or several if its store is paged."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simulator.backends.base import WHOLE, Bit, DeviceArray, Part
from simulator.backends.readout import AmplitudeSlice, ReadoutKernels, Shard
from simulator.engine.machine.budget import MIN_LOCAL_BITS
from simulator.engine.machine.machine import Machine
from simulator.engine.machine.spill import Spill
from simulator.engine.state.actions import SwapLocal, Swaps, Visit
from simulator.engine.state.bookmark import NO_BOOKMARK
from simulator.engine.state.paged.store import PagedStore
from simulator.engine.state.qubit_map import IDLE, QubitMap
from simulator.engine.state.store import ResidentStore, ShardStore
from simulator.engine.state.work import Work
from simulator.errors import InputError


def rank_bits_for(qubits: int, ranks: int, widest: int = 0) -> int:
    """Count the index bits that select the rank. Ranks from 2 ** that upwards stand idle."""
    return max(0, min(ranks.bit_length() - 1, qubits - max(widest, MIN_LOCAL_BITS)))


class OpenShard(NamedTuple):
    """A shard on the device, and the index of its first amplitude."""

    array: DeviceArray
    high_bits: int
    readout: ReadoutKernels

    @property
    def operand(self) -> Shard:
        """This shard in the form that the readout kernels take."""
        return self.readout.shard(self.array, self.high_bits)


class ShardedState:
    """States of `qubits` qubits, of which those in `held` have amplitudes and the rest are |0>.

    The index has `bits` bits: `local_bits` within a shard, then `host_bits` that select one of a
    rank's shards, and then the rank. There are host bits only if `copies` such states do not fit on
    the device, and the machine lets them spill. The state owns the map from qubits to these bits,
    and its `store` owns the memory.

    A new state is `blank`: it stands for |0...0> but its memory is unwritten, which lets the first
    gates run on the few qubits that they touch. Making one is collective.
    """

    def __init__(
        self,
        machine: Machine,
        qubits: int,
        batch: int = 1,
        widest: int = 0,
        held: Iterable[int] | None = None,
        copies: int = 1,
    ) -> None:
        self.machine = machine
        self.qubits = qubits
        self._qubit_map = QubitMap.in_order(range(qubits) if held is None else held)
        self.bits = len(self._qubit_map.held)
        self.rank_bits = rank_bits_for(self.bits, machine.world.size, widest)
        self.store: ShardStore
        if spill := machine.choose_spill(self.bits, self.rank_bits, batch, widest, copies):
            self.store = PagedStore(machine, spill)
        else:
            self.store = ResidentStore(machine, self.bits, self.rank_bits, batch)
        self.host_bits = self.store.host_bits
        self.local_bits = self.bits - self.rank_bits - self.host_bits
        self.active = machine.world.rank < 1 << self.rank_bits
        self.work, self.bookmark = Work(), NO_BOOKMARK
        self.batch = batch
        self.blank, self.closed = True, False

    @property
    def spill(self) -> Spill | None:
        """The division of its pages between device and host, if its store is paged."""
        return self.store.spill if isinstance(self.store, PagedStore) else None

    @property
    def qubit_map(self) -> QubitMap:
        return self._qubit_map

    @property
    def held(self) -> tuple[int, ...]:
        return self._qubit_map.held

    @property
    def own_bits(self) -> int:
        """The index bits within a rank."""
        return self.bits - self.rank_bits

    @property
    def high_bits(self) -> int:
        """The index of this rank's first amplitude."""
        return self.machine.world.rank << self.own_bits

    @property
    def shard_bytes(self) -> int:
        """The bytes of all of a rank's shards."""
        return self.batch * self.machine.backend.dtype.itemsize << self.own_bits

    @property
    def shard(self) -> DeviceArray:
        """The amplitudes of an active rank, if its store is resident."""
        self.materialize()
        assert self.store.array is not None
        return self.store.array

    def shards(
        self, *, writes: bool = False, where: Callable[[int], object] | None = None
    ) -> Iterator[OpenShard]:
        """Yield this rank's shards, or those whose high bits are wanted. See `open_shards`."""
        return (shard for (shard,) in open_shards([self], writes, where))

    def overwrite(self, qubit_map: QubitMap | None = None) -> DeviceArray | None:
        """Note that the caller writes all amplitudes under this map. Returns `shard`, if any."""
        self._require_open()
        if self.blank:
            self.store.mark_written()
        self.blank = False
        self.record_move(qubit_map or self._qubit_map)
        return self.store.array

    def clear(self) -> None:
        """Set all amplitudes to zero."""
        self.overwrite()
        self.store.clear()

    def record_move(self, qubit_map: QubitMap) -> None:
        """Set the qubit map, after the caller has moved the amplitudes to match."""
        assert qubit_map.held == self.held
        self._qubit_map = qubit_map

    def materialize(self) -> None:
        """Write out |0...0> if the state is still blank."""
        self._require_open()
        if self.blank:
            self.clear()
            for shard in self.shards(writes=True, where=lambda high_bits: not high_bits):
                self.machine.backend.readout.write(
                    shard.operand, AmplitudeSlice(0, 0, ()), np.ones((1, 1))
                )

    def reset(self) -> None:
        """Go back to |0...0> in the same memory."""
        self._qubit_map = QubitMap.in_order(self.held)
        self.blank = True
        self.store.discard()

    def resize(self, batch: int) -> bool:
        """Change the number of rows, if the present memory allows. New rows are unwritten."""
        if batch != self.batch and self.store.resize(batch):
            self.batch = batch
        return batch == self.batch

    def empty_like(self, batch: int | None = None) -> "ShardedState":
        """Allocate a blank state with the same shards and qubit map, which shares its `work`."""
        twin = copy.copy(self)
        twin.batch, twin.blank, twin.closed = batch or self.batch, True, False
        twin.bookmark = NO_BOOKMARK
        twin.store = self.store.like(self.machine, twin.batch)
        return twin

    def should_spill_for(self, twins: int) -> bool:
        """Whether it must be paged to make room for `twins` more states like it. Collective."""
        if not twins or self.host_bits or not self.machine.may_spill:
            return False
        return not self.machine.fits(self.bits, self.rank_bits, self.batch, twins)

    def assign(self, source: "ShardedState") -> None:
        """Become a copy of a state, or of one that holds fewer qubits and no more on each rank.

        The qubits that it lacks go on top of its bits within a rank, and then of its rank bits. Any
        that only the source holds must be on top of its bits within a rank, and are taken as 0.
        """
        source.materialize()
        raised = self.own_bits - source.own_bits
        bits = {
            qubit: bit + raised * (bit >= source.own_bits)
            for qubit, bit in zip(source.held, source.qubit_map.positions, strict=True)
            if qubit in self._qubit_map
        }
        copied_bits = len(bits) - source.rank_bits
        spare = iter(sorted(set(range(self.bits)).difference(bits.values())))
        positions = [bits[qubit] if qubit in bits else next(spare) for qubit in self.held]
        self.overwrite(self._qubit_map.moved_to(positions))
        is_alike = (self.held, self.batch) == (source.held, source.batch)
        if is_alike and self.host_bits == source.host_bits == 0:
            return self.machine.backend.write(self.shard, source.shard) if self.active else None
        assert source.batch in (1, self.batch)
        self.clear()
        count = 1 << min(self.local_bits, copied_bits)
        end = self.high_bits + (source.active << copied_bits)
        for shard in self.shards(writes=True, where=lambda high_bits: high_bits < end):
            first = shard.high_bits - self.high_bits
            for place, target in enumerate(shard.array):
                source.store.copy_out(target[:count], place % source.batch, first)

    def move(self) -> "ShardedState":
        """Hand the memory to a new state, which leaves this one closed."""
        self._require_open()
        heir = copy.copy(self)
        heir.store = copy.copy(self.store)
        self.close()
        return heir

    def close(self) -> None:
        """Free the memory. Does not communicate."""
        self.store.free()
        self.closed = True

    def send(self, swaps: Swaps, within: Part = WHOLE) -> None:
        """Exchange local with rank bits in all or a part of each shard, leaving the map alone."""
        for shard in self.shards(writes=True):
            self.send_shard(shard, swaps, within)

    def send_shard(self, shard: OpenShard, swaps: Swaps, within: Part = WHOLE) -> None:
        """Exchange one shard, while the other ranks exchange theirs of the same number."""
        pairs = [(local, high - self.own_bits) for local, high in swaps]
        self.machine.transport.exchange(shard.array, pairs, within)

    def swap_local(self, shard: OpenShard, swaps: Swaps) -> None:
        """Trade pairs of local bits in a shard, and leave the map as it is."""
        if swaps:
            moved = QubitMap.in_order(range(self.local_bits)).swapped(swaps)
            self.machine.backend.readout.reflect(shard.operand, moved.to_index)

    def exchange(self, swaps: Swaps) -> None:
        """Trade the qubits of each pair of a local bit and a higher one."""
        self.materialize()
        if across := [pair for pair in swaps if pair[1] >= self.own_bits]:
            self.send(across)
            self.work.add_exchange(self.shard_bytes, len(across))
        for visit in self.store.visits_to_swap([pair for pair in swaps if pair not in across]):
            for (shard,) in visit_shards([self], visit):
                for action in visit.actions:
                    assert isinstance(action, SwapLocal)
                    self.swap_local(shard, action.swaps)
        self._qubit_map = self._qubit_map.swapped(swaps)

    def localize(self, qubits: Iterable[int], *companions: "ShardedState") -> None:
        """Bring qubits inside the shard, in at most one exchange. Companions share the map."""
        wanted = set(self._qubit_map.bits(qubits))
        assert IDLE not in wanted
        if len(wanted) > self.local_bits:
            remedy = f"Use at most {1 << self.bits - len(wanted)} ranks."
            raise InputError(
                f"an operation on {len(wanted)} qubits does not fit in shards of {self.local_bits} "
                f"qubits. {'Give it more GPU memory.' if self.host_bits else remedy}"
            )
        spare = [Bit(bit) for bit in reversed(range(self.local_bits)) if bit not in wanted]
        incoming = sorted(bit for bit in wanted if bit >= self.local_bits)
        if incoming:
            for state in (self, *companions):
                state.exchange(list(zip(spare, incoming, strict=False)))

    def _require_open(self) -> None:
        if self.closed:
            raise InputError("this state has been closed or consumed, and its memory is freed.")


def open_shards(
    states: Sequence[ShardedState],
    writes: bool | Sequence[bool] = False,
    where: Callable[[int], object] | None = None,
) -> Iterator[Sequence[OpenShard]]:
    """Yield the shards of some states that are alike, side by side. An idle rank has none.

    Shards stay on the device only until the next are drawn, and the last must be followed by one
    more draw. Meanwhile no other shards may be opened.

    Args:
        writes: Whether the caller changes the shards, for all states or for each.
        where: Tells from a shard's high bits whether it is wanted.
    """
    first = states[0]
    numbers: Sequence[int] = range(first.active << first.host_bits)
    if where:
        numbers = [n for n in numbers if where(first.high_bits | n << first.local_bits)]
    return visit_shards(states, Visit((), numbers), writes)


def visit_shards(
    states: Sequence[ShardedState], visit: Visit, writes: bool | Sequence[bool] = True
) -> Iterator[Sequence[OpenShard]]:
    """Yield the shards of a visit, as `open_shards` does. The caller runs its actions."""
    for state in states:
        state.materialize()
    first = states[0]
    readout, start = first.machine.backend.readout, first.high_bits
    for turn, arrays in enumerate(first.store.open(states, visit, writes)):
        high_bits = start | visit.shards[turn] << first.local_bits
        yield [OpenShard(array, high_bits, readout) for array in arrays]

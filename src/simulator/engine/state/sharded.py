"""A batch of states, each cut into one shard per working rank, or several if it is spilled."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simulator.backends.base import WHOLE, Bit, DeviceArray, Part
from simulator.backends.readout import AmplitudeSlice, ReadoutKernels, Shard
from simulator.engine.machine.budget import MIN_LOCAL_BITS
from simulator.engine.machine.machine import Machine
from simulator.engine.state.actions import Swaps
from simulator.engine.state.paged import paging
from simulator.engine.state.paged.page_table import PageTable, lifted
from simulator.engine.state.qubit_map import IDLE, QubitMap
from simulator.engine.state.work import Work
from simulator.errors import InputError


def rank_bits_for(qubits: int, ranks: int, widest: int = 0) -> int:
    """How many index bits select the rank. Ranks from 2 ** that upwards stand idle."""
    return max(0, min(ranks.bit_length() - 1, qubits - max(widest, MIN_LOCAL_BITS)))


class OpenShard(NamedTuple):
    """A shard on the device, and the index of its first amplitude."""

    array: DeviceArray
    high_bits: int
    readout: ReadoutKernels

    @property
    def operand(self) -> Shard:
        """The same as the readout kernels take it."""
        return self.readout.shard(self.array, self.high_bits)


class ShardedState:
    """States of `qubits` qubits, of which those in `held` have amplitudes and the rest are |0>.

    The index has `bits` bits: `local_bits` within a shard, then `host_bits` that select one of a
    rank's shards, and then the rank. There are host bits only if `copies` such states do not fit on
    the device, and the machine lets them spill. The state owns the map from qubits to these bits.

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
        self.spill = machine.choose_spill(self.bits, self.rank_bits, batch, widest, copies)
        self.host_bits = self.spill.host_bits if self.spill else 0
        self.local_bits = self.bits - self.rank_bits - self.host_bits
        self.active = machine.world.rank < 1 << self.rank_bits
        self.work = Work()
        self.batch = batch
        self.blank, self.closed = True, False
        self._memory: DeviceArray | None = None
        self._shard: DeviceArray | None = None
        self._paged: paging.PagedShards | None = None
        self._allocate(batch)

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
        """Those of all of a rank's shards."""
        return self.batch * self.machine.backend.dtype.itemsize << self.own_bits

    @property
    def shard(self) -> DeviceArray:
        """The amplitudes of an active rank, of a state that is not spilled."""
        self.materialize()
        assert self._shard is not None
        return self._shard

    def shards(
        self, *, writes: bool = False, where: Callable[[int], object] | None = None
    ) -> Iterator[OpenShard]:
        """Yield this rank's shards, or those whose high bits are wanted. See `open_shards`."""
        return (shard for (shard,) in open_shards([self], writes, where))

    def overwrite(self, qubit_map: QubitMap | None = None) -> DeviceArray | None:
        """Note that the caller writes all amplitudes under this map. Returns `shard`, if any."""
        self._require_open()
        if self.blank and self._memory is not None:
            self.machine.mark_written(self._memory)
        self.blank = False
        self.record_move(qubit_map or self._qubit_map)
        return self._shard

    def clear(self) -> None:
        """Set all amplitudes to zero."""
        if (shard := self.overwrite()) is not None:
            self.machine.backend.clear(shard)
        elif self._paged:
            self._paged.table.discard()

    def record_move(self, qubit_map: QubitMap) -> None:
        """Take on the map that goes with amplitudes which the caller has moved."""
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
        if self._paged:
            self._paged.table.discard()

    def can_resize(self, batch: int) -> bool:
        """Peers know a split state's shards by their arrays, so those keep their size."""
        return batch <= self._allocated_rows and (
            batch == self.batch or self.bits == self.local_bits
        )

    def resize(self, batch: int) -> bool:
        """Take on another number of rows, if that needs no other memory. New ones hold anything."""
        if not self.can_resize(batch):
            return False
        if batch != self.batch and self._memory is not None:
            self._shard = self._memory[:batch]
        self.batch = batch
        return True

    def empty_like(self, batch: int | None = None) -> "ShardedState":
        """A blank state with the same shards and qubit map, whose work is added to this one's."""
        twin = copy.copy(self)
        if self.spill:
            assert batch in (None, self.batch)
            twin.spill = self.machine.spill_like(self.spill)
        twin._allocate(batch or self.batch, twins=1)
        return twin

    def should_spill_for(self, twins: int) -> bool:
        """Whether so many states like this one fit beside it only if it is spilled. Collective."""
        if not twins or self.spill or not self.machine.may_spill:
            return False
        return not self.machine.fits(self.bits, self.rank_bits, self.batch, twins)

    def assign(self, source: "ShardedState") -> None:
        """Become a copy of a state, or of one that holds fewer qubits and no more on each rank.

        The qubits that it lacks go on top of its bits within a rank, and then of its rank bits.
        """
        source.materialize()
        raised = self.own_bits - source.own_bits
        bits = {
            qubit: bit + raised * (bit >= source.own_bits)
            for qubit, bit in zip(source.held, source.qubit_map.positions, strict=True)
        }
        spare = iter(sorted(set(range(self.bits)).difference(bits.values())))
        positions = [bits[qubit] if qubit in bits else next(spare) for qubit in self.held]
        self.overwrite(self._qubit_map.moved_to(positions))
        backend, shapes = self.machine.backend, [(s.bits, s.batch, s.spill) for s in (self, source)]
        if shapes[0] == shapes[1] and not self.spill:
            return backend.write(self.shard, source.shard) if self.active else None
        assert source.batch in (1, self.batch)
        self.clear()
        count = 1 << min(self.local_bits, source.own_bits)
        end = self.high_bits + (source.active << source.own_bits)
        for shard in self.shards(writes=True, where=lambda high_bits: high_bits < end):
            first = shard.high_bits - self.high_bits
            for place, target in enumerate(shard.array):
                row = place % source.batch
                if source._paged:
                    source._paged.copy_out(backend.address(target), row, first, count)
                else:
                    backend.write(target[:count], source.shard[row, first : first + count])

    def move(self) -> "ShardedState":
        """Hand the memory to a new state, which leaves this one closed."""
        self._require_open()
        heir = copy.copy(self)
        self.close()
        return heir

    def close(self) -> None:
        """Free the memory. Does not communicate."""
        self._memory = self._shard = self._paged = None
        self.closed = True

    def send(self, swaps: Swaps, within: Part = WHOLE) -> None:
        """Trade local with rank bits, or do a part of that, and leave the map as it is."""
        for shard in self.shards(writes=True):
            self.send_shard(shard, swaps, within)

    def send_shard(self, shard: OpenShard, swaps: Swaps, within: Part = WHOLE) -> None:
        """Do `send` for one shard, while the other ranks do it for theirs of the same number."""
        pairs = [(local, high - self.own_bits) for local, high in swaps]
        self.machine.transport.exchange(shard.array, pairs, within)

    def swap_local(self, shard: OpenShard, swaps: Swaps) -> None:
        """Trade pairs of local bits in a shard, and leave the map as it is."""
        if swaps:
            moved = QubitMap.in_order(range(self.local_bits)).swapped(swaps)
            self.machine.backend.readout.reflect(shard.operand, moved.to_index)

    def swap_pages(self, swaps: Swaps) -> None:
        """Trade bits above the pages of a spilled state, and leave the map as it is."""
        if self._paged:
            self._paged.table.swap(swaps)

    def exchange(self, swaps: Swaps) -> None:
        """Trade the qubits of each pair of a local bit and a higher one."""
        self.materialize()
        if across := [pair for pair in swaps if pair[1] >= self.own_bits]:
            self.send(across)
            self.work.add_exchange(self.shard_bytes, len(across))
        if self.spill:
            lifts, page_swaps = lifted(self.spill, [pair for pair in swaps if pair not in across])
            for between in (page_swaps, ()):
                for shard in self.shards(writes=True) if lifts else ():
                    self.swap_local(shard, lifts)
                self.swap_pages(between)
        self._qubit_map = self._qubit_map.swapped(swaps)

    def localize(self, qubits: Iterable[int], *companions: "ShardedState") -> None:
        """Bring qubits inside the shard, in at most one exchange. Companions share the map."""
        wanted = set(self._qubit_map.bits(qubits))
        assert IDLE not in wanted
        if len(wanted) > self.local_bits:
            remedy = f"Use at most {1 << self.bits - len(wanted)} ranks."
            raise InputError(
                f"an operation on {len(wanted)} qubits does not fit in shards of {self.local_bits} "
                f"qubits. {'Give it more GPU memory.' if self.spill else remedy}"
            )
        spare = [Bit(bit) for bit in reversed(range(self.local_bits)) if bit not in wanted]
        incoming = sorted(bit for bit in wanted if bit >= self.local_bits)
        if incoming:
            for state in (self, *companions):
                state.exchange(list(zip(spare, incoming, strict=False)))

    def _allocate(self, batch: int, twins: int = 0) -> None:
        self.batch = self._allocated_rows = batch
        self._memory = self._paged = None
        if not self.spill:
            self._memory = self.machine.allocate(self.bits, self.rank_bits, batch, twins)
        elif memory := self.machine.allocate_spilled(self.spill):
            self._paged = paging.PagedShards(PageTable(self.spill), *memory)
        self._shard = self._memory
        self.blank, self.closed = True, False

    def _require_open(self) -> None:
        if self.closed:
            raise InputError("this state has been closed or consumed, and its memory is freed.")


def open_shards(
    states: Sequence[ShardedState],
    writes: bool | Sequence[bool] = False,
    where: Callable[[int], object] | None = None,
    dead: int = 0,
) -> Iterator[Sequence[OpenShard]]:
    """Yield the shards of some states that are alike, side by side. An idle rank has none.

    Shards stay on the device only until the next are drawn, and the last must be followed by one
    more draw. Meanwhile no other shards may be opened.

    Args:
        writes: Whether the caller changes the shards, for all states or for each.
        where: Tells from a shard's high bits whether it is wanted.
        dead: Local bits whose qubits the caller leaves in |0>, with memory that it need not write.
    """
    for state in states:
        state.materialize()
    first = states[0]
    backend, start = first.machine.backend, first.high_bits
    if not first.spill:
        if first.active and (where is None or where(start)):
            yield [OpenShard(state.shard, start, backend.readout) for state in states]
        return
    written = [writes] * len(states) if isinstance(writes, bool) else writes
    # A state that is listed twice is opened once.
    uses = {
        state: paging.Use(state._paged, is_written, state.work)
        for is_written, state in sorted(zip(written, states, strict=True), key=lambda use: use[0])
        if state._paged
    }
    highs = [start | number << first.local_bits for number in range(1 << first.host_bits)]
    highs = [high for high in highs if uses and (where is None or where(high))]
    numbers = [high - start >> first.local_bits for high in highs]
    visit = paging.visit(backend, list(uses.values()), numbers, dead) if numbers else ()
    for arrays, high in zip(visit, highs, strict=True):
        opened = [OpenShard(array, high, backend.readout) for array in arrays]
        by_state = dict(zip(uses, opened, strict=True))
        yield [by_state[state] for state in states]

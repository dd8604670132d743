"""A vector in a sector, with a shard on each rank."""

import copy
import math
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from simulator import _core
from simulator.backends.base import DeviceArray
from simulator.backends.readout import AmplitudeSlice, Shard
from simulator.distributed.links.transport import partners_in_rounds
from simulator.engine.machine.machine import Machine
from simulator.engine.state.bookmark import NO_BOOKMARK
from simulator.engine.state.sector.layout import Block, Layout
from simulator.engine.state.work import Work
from simulator.errors import InputError

# A shard as the sector kernels take it: its address, its space, and the rank whose rows it has.
SectorShard = tuple[int, _core.Space, int]


def subject_of(layout: Layout, dtype: np.dtype[np.generic]) -> str:
    """Name a state for an error about its memory."""
    sector = layout.sector
    size = f"{sector.size:,} amplitudes in {dtype}"
    return f"a state of {len(sector.held)} qubits in the sector with {sector} ({size})"


class SectorShards:
    """One vector of `qubits` qubits, as its `layout` says. Making one is collective.

    A new one is `blank`: it stands for |0...0>, and its memory is unwritten. The memory beyond a
    rank's amplitudes is zero, so the dense kernels can work on whole shards.
    """

    batch = 1

    def __init__(self, machine: Machine, qubits: int, layout: Layout) -> None:
        self.machine, self.qubits = machine, qubits
        self.work, self.bookmark = Work(), NO_BOOKMARK
        self.lay_out(layout)

    def lay_out(self, layout: Layout) -> None:
        """Free its memory, and become a blank state of another layout."""
        machine, self.layout, self.blank = self.machine, layout, True
        self._array: DeviceArray | None = None
        subject = subject_of(layout, machine.backend.dtype)
        self._array = machine.allocate_on_each_rank(*layout.chunks, subject)
        if (end := sum(block.size for block in self.blocks)) < self.array.size:
            machine.backend.clear(self.array.reshape(-1)[end:])

    @property
    def held(self) -> tuple[int, ...]:
        return self.layout.sector.held

    @property
    def closed(self) -> bool:
        return self._array is None

    @property
    def array(self) -> DeviceArray:
        if self._array is None:
            raise InputError("this state has been closed or consumed, and its memory is freed.")
        return self._array

    @property
    def blocks(self) -> list[Block]:
        return self.layout.space(self.machine.world.rank)[1]

    @property
    def shard(self) -> SectorShard:
        rank = self.machine.world.rank
        return self.machine.backend.address(self.array), self.layout.space(rank)[0], rank

    @property
    def chunks(self) -> Shard:
        """Its shard as the dense kernels take it, with a row for each chunk."""
        return self.machine.backend.readout.shard(self.array, 0)

    def mark_written(self) -> None:
        """Note that the caller writes all amplitudes."""
        self.blank = False
        self.machine.mark_written(self.array)

    def clear(self) -> None:
        self.mark_written()
        self.machine.backend.clear(self.array)

    def empty_like(self, layout: Layout | None = None) -> "SectorShards":
        """Allocate a blank state that shares its `work`, by default with the same layout."""
        twin = SectorShards(self.machine, self.qubits, layout or self.layout)
        twin.work = self.work
        return twin

    def seen_as(self, layout: Layout) -> "SectorShards":
        """Return a view of it under a layout with the same shards."""
        view = copy.copy(self)
        view.layout = layout
        return view

    def move(self) -> "SectorShards":
        """Hand the memory to a new state, which leaves this one closed."""
        heir = self.seen_as(self.layout)
        self.close()
        return heir

    def close(self) -> None:
        """Free the memory. Does not communicate."""
        self._array = None

    def assign(self, source: "SectorShards") -> None:
        """Become a copy of a state with the same shards."""
        self.mark_written()
        self.layout = source.layout
        self.machine.backend.write(self.array, source.array)

    def visits(self, *, only_own: bool = False) -> Iterator[SectorShard]:
        """Yield this rank's shard, and then a copy of each other rank's. Collective."""
        yield self.shard
        world, backend = self.machine.world, self.machine.backend
        if only_own or world.size == 1:
            return
        self.work.exchanges += 1
        self.work.bytes_sent += (world.size - 1) * self.array.nbytes
        with closing(self.empty_like()) as guest:
            for partner in partners_in_rounds(world.rank, world.size):
                if partner is not None:
                    backend.write(guest.array, self.array)
                    self.machine.transport.swap_with(partner, guest.array)
                    yield *guest.shard[:2], partner

    def squared_norm(self) -> float:
        own = self.machine.backend.readout.squared_norms(self.chunks)
        return float(self.machine.world.sum(own).sum())

    def inner(self, ket: "SectorShards") -> complex:
        """Return the overlap with a state of the same layout."""
        own = self.machine.backend.readout.inner(self.chunks, ket.chunks)
        return complex(self.machine.world.sum(own).sum())

    def combine(self, own: float, factor: float, source: "SectorShards") -> float:
        """Become `own` times itself plus `factor` times the source, and return the new norm."""
        norms = self.machine.backend.readout.combine(source.chunks, factor, self.chunks, own)
        return math.sqrt(self.machine.world.sum(norms).sum())

    def scale(self, source: "SectorShards", factor: complex, *, keep: bool) -> None:
        """Become a multiple of a state of the same layout, plus itself with `keep`."""
        whole, table = AmplitudeSlice(self.array.shape[1] - 1, 0, ()), np.array([[factor]], complex)
        self.machine.backend.readout.scale(source.chunks, self.chunks, whole, table, keep)

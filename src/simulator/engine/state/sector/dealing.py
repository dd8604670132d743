"""Dealing a sector's rows anew, in place.

Trading dealt wires with others maps the rows onto themselves in pairs. So every row changes places
with one of the same length, and any two ranks send each other equally much.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simulator.backends.base import DeviceArray
from simulator.backends.readout import map_bits
from simulator.engine.machine.machine import Machine
from simulator.engine.state.sector.layout import Layout
from simulator.engine.state.sector.shards import SectorShards

# The rows travel through a buffer with a part for each rank. Every round waits for all ranks, so it
# is large where there is room, unless it is to stay in a CPU's cache.
_MOST_GPU_BYTES, _MOST_CPU_BYTES, _LEAST_BUFFER_BYTES = 2 << 30, 16 << 20, 16 << 20

# For each row: its place in the shard, the place that it trades with, and its length.
_Runs = NDArray[np.int64]


class Dealer:
    """Deals the rows of some states with one layout, and keeps its buffer. Collective."""

    def __init__(self, states: Sequence[SectorShards]) -> None:
        self._states, self._machine = states, states[0].machine
        self._buffer: DeviceArray | None = None

    def deal(self, wires: int) -> None:
        """Make these the dealt wires."""
        first, world = self._states[0], self._machine.world
        layout = first.layout.dealt_by(wires)
        if layout != first.layout and not first.blank:
            runs = _trades(first, layout)
            totals = np.array([own[:, 2].sum() for own in runs])
            totals[world.rank] = 0
            longest, most = np.max(world.gather_all((totals.max(), totals.sum())), axis=0).tolist()
            for state in self._states:
                address = state.shard[0]
                self._machine.backend.sectors.copy_runs(address, address, runs[world.rank], "swap")
                if longest:
                    self._send(address, runs, totals, longest)
                first.work.exchanges += 1
                first.work.bytes_sent += most * self._machine.backend.dtype.itemsize
        for state in self._states:
            state.layout = layout

    def _send(self, shard: int, runs: list[_Runs], totals: NDArray[np.int64], longest: int) -> None:
        machine, backend = self._machine, self._machine.backend
        if self._buffer is None:
            self._buffer = _buffer_for(machine, self._states[0].array.size)
        part, buffer = self._buffer.shape[1], backend.address(self._buffer)
        for first in range(0, longest, part):
            partners = np.flatnonzero(totals > first).tolist()
            pieces = [_piece(runs[rank], first, part, rank * part) for rank in partners]
            own = np.concatenate([np.zeros((0, 3), np.int64), *pieces])
            backend.sectors.copy_runs(shard, buffer, own, "out")
            machine.transport.swap_parts(self._buffer, (totals - first).clip(0, part).tolist())
            backend.sectors.copy_runs(shard, buffer, own, "in")


def _trades(state: SectorShards, layout: Layout) -> list[_Runs]:
    """List the rows that trade places with those of each rank, in an order common to both."""
    _, space, rank = state.shard
    rows = np.concatenate([np.zeros(0, np.uint32), *(block.rows for block in state.blocks)])
    moved = [1 << layout.rows.index(wire) for wire in state.layout.rows]
    partners = map_bits(rows.astype(np.uint64), moved).astype(np.uint32)
    (_, places, lengths), (owners, others, _) = space.locate(rows), space.locate(partners)
    order = np.lexsort((np.minimum(rows, partners), owners))
    order = order[((owners != rank) | (rows < partners))[order]]
    runs = np.column_stack([places, others, lengths])[order]
    return np.split(runs, owners[order].searchsorted(np.arange(1, layout.ranks)))


def _piece(runs: _Runs, first: int, count: int, place: int) -> _Runs:
    """Return `count` of some runs' amplitudes from the `first` on, packed from a `place` on."""
    ends = runs[:, 2].cumsum()
    starts = ends - runs[:, 2]
    low, high = starts.clip(first, first + count), ends.clip(first, first + count)
    parts = np.column_stack([runs[:, 0] + low - starts, place + low - first, high - low])
    return np.compress(high > low, parts, axis=0)


def _buffer_for(machine: Machine, shard: int) -> DeviceArray:
    """Allocate a buffer for shards of so many amplitudes, which hardly send half to one rank."""
    ranks, item = machine.world.size, machine.backend.dtype.itemsize
    most = _MOST_GPU_BYTES if machine.backend.on_gpu else _MOST_CPU_BYTES
    bits = min((shard // 2).bit_length(), max(1, most // item // ranks).bit_length() - 1)
    while bits and (ranks * item << bits > _LEAST_BUFFER_BYTES or machine.limits.gpu_memory):
        if machine.fits_on_each_rank(bits, ranks, 1):
            break
        bits -= 1
    return machine.allocate_on_each_rank(ranks, bits, "a buffer for an exchange")

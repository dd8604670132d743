"""Copying a sector's amplitudes: to the host, to another sector, and to a dense state."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import PIECE, PIECE_BITS, Masks, map_bits
from simulator.circuit.masks import mask_of
from simulator.engine.state.sector.layout import OUTSIDE, Layout
from simulator.engine.state.sector.shards import SectorShards
from simulator.engine.state.sharded import ShardedState

_NO_WIRES = np.zeros(1, np.uint64)
# A table over qubits is read as a matrix whose rows span about so many of them.
_ROW_BITS = 12


def pick(state: SectorShards, states: Masks) -> NDArray[Any]:
    """Return the amplitudes of some basis states, which are masks of wires. Collective."""
    found = np.zeros(len(states), state.machine.backend.dtype)
    for first in range(0, len(states), PIECE):
        codes = state.layout.codes_of_states(states[first : first + PIECE], -1)
        found[first : first + PIECE] = _download(state, _NO_WIRES, codes)
    return found


def gather(state: SectorShards) -> NDArray[Any]:
    """Bring the amplitudes of all qubits to every rank, if they fit. Collective."""
    dtype, qubits = state.machine.backend.dtype, range(state.qubits)
    what = f"gathering a state of {state.qubits} qubits"
    state.machine.require_host(dtype.itemsize << state.qubits, what)
    table, bits = np.zeros(1 << state.qubits, dtype), min(state.qubits, PIECE_BITS)
    for first in range(0, len(table), 1 << bits):
        rows, columns = _index_codes(state.layout, qubits, first, bits)
        if (rows < OUTSIDE).any():
            table[first : first + (1 << bits)] = _download(state, rows, columns)
    return table


def write_dense(state: SectorShards, dense: ShardedState) -> None:
    """Set each row of a dense state, which holds at least the same qubits. Collective."""
    backend = dense.machine.backend
    dense.reset()
    dense.clear()
    for source in state.visits():
        for shard in dense.shards(writes=True):
            rows, columns = _index_codes(
                state.layout, dense.held, shard.high_bits, dense.local_bits
            )
            for row in shard.array:
                backend.sectors.gather(source, rows, columns, backend.address(row))


def refitted(state: SectorShards, layout: Layout) -> SectorShards:
    """Copy a state into a sector that contains its own, among at least its qubits. Collective."""
    old, target = state.layout.holding(layout.sector.held), state.empty_like(layout)
    if old == layout:
        target.assign(state)
        target.layout = layout
        return target
    target.clear()
    backend, on_columns = state.machine.backend, mask_of(layout.columns)
    for source in state.visits():
        for block in target.blocks:
            rows, columns = layout.states_of(block)
            codes = old.codes_of_states(rows, ~on_columns), old.codes_of_states(columns, on_columns)
            place = target.shard[0] + block.offset * backend.dtype.itemsize
            backend.sectors.gather(source, *codes, place)
    return target


def _download(state: SectorShards, rows: Masks, columns: Masks) -> NDArray[Any]:
    backend = state.machine.backend
    matrix = backend.empty((len(rows) * len(columns),))
    backend.clear(matrix)
    backend.sectors.gather(state.shard, rows, columns, backend.address(matrix))
    return state.machine.world.sum(backend.download(matrix))


def _index_codes(layout: Layout, qubits: Sequence[int], first: int, bits: int) -> Iterator[Masks]:
    """Yield the codes of the rows and of the columns of a stretch of a table over some qubits."""
    held, low = layout.sector.held, min(bits, max(_ROW_BITS, bits // 2))
    wires = [1 << held.index(qubit) if qubit in held else 0 for qubit in qubits]
    idle = np.uint64(mask_of(bit for bit, wire in enumerate(wires) if not wire))
    rows = np.arange(first, first + (1 << bits), 1 << low, dtype=np.uint64)
    columns = np.arange(1 << low, dtype=np.uint64)
    for indices, known in (rows, sum(wires[low:])), (columns, sum(wires[:low])):
        codes = layout.codes_of_states(map_bits(indices, wires), known)
        yield np.where(indices & idle, OUTSIDE, codes)

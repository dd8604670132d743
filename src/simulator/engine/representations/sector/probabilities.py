"""Marginals, small density matrices and samples. The first qubit is the lowest bit."""

from collections.abc import Sequence

import numpy as np

from simulator.backends.readout import PIECE, Masks, map_bits
from simulator.circuit.arrays import Matrix, Reals
from simulator.engine.representations.dense.sampling import require_norms
from simulator.engine.representations.sector.operators import placed, sum_terms, table_keys
from simulator.engine.representations.sector.ops import Listed
from simulator.engine.state.sector.shards import SectorShards

# Each entry of a density matrix takes a pass, so one of more qubits is read from a dense copy.
MOST_REDUCED_QUBITS = 4
# A thread sums at most this many amplitudes of a row.
_STRETCH = 256


def marginal(state: SectorShards, qubits: Sequence[int]) -> Reals:
    """Return the probability of each value of the qubits. Collective."""
    machine = state.machine
    machine.require_host(8 << len(qubits), f"listing the probabilities of {len(qubits)} qubits")
    table = np.zeros(1 << len(qubits))
    for number in range(len(state.blocks)):
        rows, columns = table_keys(state, qubits, number)
        order = columns.argsort(kind="stable")
        is_first = np.arange(len(order)) % _STRETCH == 0
        is_first[1:] |= np.diff(columns[order]) != 0
        (starts,) = is_first.nonzero()
        keys, step = columns[order[starts]], max(1, PIECE // len(starts))
        for first in range(0, len(rows), step):
            own = rows[first : first + step]
            sums = machine.backend.sectors.sum_probabilities(
                state.shard, number, first, len(own), order, np.append(starts, len(order))
            )
            np.add.at(table, (own[:, None] | keys).view(np.int64).ravel(), sums.ravel())
    for first in range(0, len(table), PIECE) if machine.world.size > 1 else ():
        table[first : first + PIECE] = machine.world.sum(table[first : first + PIECE])
    return table


def density_matrix(state: SectorShards, qubits: Sequence[int]) -> Matrix:
    """Return the state of a few qubits, with all others traced out. Collective."""
    wires = [1 << state.held.index(qubit) if qubit in state.held else 0 for qubit in qubits]
    indices = np.arange(1 << len(qubits), dtype=np.uint64)
    values = map_bits(indices, wires)
    possible = np.flatnonzero(np.bitwise_count(values) == np.bitwise_count(indices)).tolist()
    matrix = np.diag(marginal(state, qubits)).astype(np.complex128)
    for place, row in enumerate(possible):
        for column in possible[:place]:
            masks = [[values[row] ^ values[column], sum(wires), values[column], 0]]
            term = Listed(np.array(masks, np.uint64), np.ones((1, 1), np.complex128))
            entry = sum_terms(state, placed(term, state.layout, state.layout).terms, state)
            matrix[row, column], matrix[column, row] = entry, entry.conjugate()
    return matrix


def sample(state: SectorShards, shots: int, rng: np.random.Generator) -> Masks:
    """Draw basis states, as masks of wires. Any norm will do. Collective."""
    machine, world, chunks = state.machine, state.machine.world, state.chunks
    machine.require_host(8 * shots, f"keeping {shots} shots")
    outcomes = np.zeros(shots, np.uint64)
    seed = world.broadcast(int(rng.integers(1 << 64, dtype=np.uint64)))
    weights = np.zeros((world.size, chunks.rows))
    weights[world.rank] = machine.backend.readout.squared_norms(chunks)
    ends = world.sum(weights).cumsum()
    require_norms(ends[-1:])
    ends /= ends[-1]
    # All ranks draw each shot's chunk alike, and its owner draws within that.
    points, bits = np.random.default_rng(seed), state.layout.chunks[1]
    as_is, whole = [1 << bit for bit in range(bits)], np.ones((chunks.rows, 1))
    for first in range(0, shots, PIECE):
        piece = outcomes[first : first + PIECE]
        drawn = ends.searchsorted(points.random(len(piece)), "right") - world.rank * chunks.rows
        (own,) = np.nonzero((drawn >= 0) & (drawn < chunks.rows))
        if len(own):
            rows, stream = drawn[own].view(np.uint64), (seed, world.rank * shots + first)
            inside = machine.backend.readout.draw(chunks, whole, as_is, stream, rows)
            piece[own] = _states_at(state, (rows << np.uint64(bits) | inside).view(np.int64))
        piece[:] = world.sum(piece)
    return outcomes


def _states_at(state: SectorShards, places: np.ndarray) -> Masks:
    """Return the basis states at some places in this rank's shard."""
    states = np.empty(len(places), np.uint64)
    for block in state.blocks:
        own = np.flatnonzero((places >= block.offset) & (places < block.offset + block.size))
        rows, columns = state.layout.states_of(block)
        row, column = np.divmod(places[own] - block.offset, len(columns))
        states[own] = rows[row] | columns[column]
    return states

"""Evolving and reading a density matrix. A readout needs few of its entries, and picks those."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import PIECE, Masks, map_bits
from simulator.circuit.arrays import Angles, Matrix
from simulator.circuit.events import Initialize
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.plans.evolution import apply_evolution, times_of
from simulator.engine.plans.evolve import initialize, run_gates
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.density.doubling import column_evolution, column_side, doubled
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.slices import new_result, pick

_Reals = NDArray[np.float64]


class Density:
    """A batch of density matrices in a state of twice the qubits. Its methods are collective."""

    def __init__(self, state: ShardedState) -> None:
        self.state, self.offset = state, state.qubits // 2
        self.held = state.held[: state.bits // 2]

    def evolve(
        self, gates: GateSequence, angles: Angles | None = None, progress: Progress | None = None
    ) -> None:
        for stretch, own in (stretches := gates.stretches_with(angles)):
            if gate := stretch.evolution:
                self.apply_evolution(gate, times_of(gate, own))
            else:
                structure, is_last = doubled(stretch, self.offset), stretch is stretches[-1][0]
                values = structure.values(stretch.values(own))
                run_gates(self.state, structure, values, progress if is_last else None)

    def apply_evolution(self, gate: Gate, times: Angles) -> None:
        apply_evolution(self.state, gate, times)
        apply_evolution(self.state, column_evolution(gate, self.offset), times)

    def initialize(self, step: Initialize) -> None:
        initialize(self.state, step)
        initialize(self.state, column_side(step, self.offset))

    def trace(self) -> Matrix:
        return np.asarray(self._diagonal().sum(axis=1))

    def probabilities(self) -> _Reals:
        """The distribution of all held qubits, (batch, 2 ** n)."""
        return self._diagonal().real.clip(0)

    def marginal(self, qubits: Sequence[int]) -> _Reals:
        """The distribution of some qubits, of which the first is the lowest bit."""
        what = f"listing the probabilities of {len(qubits)} qubits"
        table = new_result(self.state, 1 << len(qubits), np.float64, what)
        columns = [1 << qubits.index(qubit) if qubit in qubits else 0 for qubit in self.held]
        np.add.at(table.T, map_bits(self._indices, columns), self.probabilities().T)
        return table

    def reduced(self, qubits: Sequence[int]) -> Matrix:
        """The matrix of some held qubits with all others traced out, (batch, 2 ** k, 2 ** k)."""
        size, what = 1 << len(qubits), f"a density matrix of {len(qubits)} qubits"
        table = new_result(self.state, size * size, np.complex128, what).reshape(-1, size, size)
        order = [*qubits, *(qubit for qubit in self.held if qubit not in qubits)]
        spread = map_bits(self._indices, [1 << self.held.index(qubit) for qubit in order])
        by_kept = spread.reshape(-1, size).T
        for rows in self._pieces(size):
            found = self._entries(by_kept[rows, None], by_kept)
            table[:, rows] = found.sum(axis=3)
        return table

    def term_values(self, paulis: PauliSum) -> _Reals:
        """tr(word rho) for each word, without its coefficient, (batch, terms)."""
        terms, x, z, y_counts = paulis.within(self.held)
        values, indices = np.zeros((self.state.batch, len(paulis))), self._indices
        by_mask = np.argsort(x, kind="stable")
        for piece in self._pieces(len(terms)):
            own = by_mask[piece]
            masks, owners = np.unique(x[own], return_inverse=True)
            found = self._entries(indices, indices ^ masks[:, None])[:, owners]
            signs = 1.0 - 2 * (np.bitwise_count(indices & z[own, None]) & 1)
            values[:, terms[own]] = ((found * signs).sum(axis=2) * 1j ** (y_counts[own] % 4)).real
        return values

    @property
    def _indices(self) -> Masks:
        return np.arange(1 << len(self.held), dtype=np.uint64)

    def _diagonal(self) -> Matrix:
        return self._entries(self._indices, self._indices)

    def _pieces(self, count: int) -> Iterator[slice]:
        """Cut some items, which each need as many entries as a diagonal has."""
        step = max(1, PIECE // (self.state.batch << len(self.held)))
        return (slice(first, first + step) for first in range(0, count, step))

    def _entries(self, rows: Masks, columns: Masks) -> Matrix:
        """The entries at indices over the held qubits, which are broadcast together."""
        state, wanted = self.state, rows | columns << np.uint64(len(self.held))
        found = pick(state, map_bits(wanted.ravel(), state.qubit_map.to_index))
        return found.astype(np.complex128, copy=False).reshape(state.batch, *wanted.shape)

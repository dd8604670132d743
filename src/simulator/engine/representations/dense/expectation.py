"""Expectation values of Pauli words and of their sums, inner products, and matrix elements."""

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.caches import cached
from simulator.circuit.arrays import Matrix
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.state.pauli_stages import stages
from simulator.engine.state.rearranging import align
from simulator.engine.state.sharded import ShardedState, open_shards

# The lowest index bits, which are in every tile so that it is read 128 bytes at a time.
_PINNED_BITS = {"double": 3, "single": 4}
_POWERS_OF_I = np.array([1, 1j, -1, -1j])
# The measured bytes of a Hamiltonian's plan: to begin with, and for each term.
_PLAN_BYTES, _TERM_BYTES = 4096, 500


def term_values(state: ShardedState, paulis: PauliSum) -> NDArray[np.float64]:
    """<state|word|state> for each word, without its coefficient, (batch, terms)."""
    readout = state.machine.backend.readout
    values = np.zeros((state.batch, len(paulis)))
    for terms, x, z, i_powers in stages(paulis, state):
        passes = state.machine.backend.plan_paulis(x, z, i_powers, state.local_bits, "values")
        state.work.passes += len(passes)
        for shard in state.shards():
            own, operand = np.empty((state.batch, len(terms))), shard.operand
            for words in passes:
                readout.sum_paulis(operand, operand, words, own)
            values[:, terms] += own
    return state.machine.world.sum(values)


def word_elements(bra: ShardedState, paulis: PauliSum, ket: ShardedState) -> Matrix:
    """<bra|word|ket> for each word, without its coefficient, (batch, terms)."""
    if bra is ket:
        return term_values(ket, paulis).astype(np.complex128)
    align(bra, ket.qubit_map)
    backend, values = ket.machine.backend, np.zeros((ket.batch, len(paulis)), np.complex128)
    for terms, x, z, i_powers in stages(paulis, ket, bra):
        passes = backend.plan_paulis(x, z, i_powers, ket.local_bits, "elements")
        ket.work.passes += len(passes)
        for left, right in open_shards([bra, ket]):
            own = np.empty((ket.batch, 2 * len(terms)))
            for words in passes:
                backend.readout.sum_paulis(left.operand, right.operand, words, own)
            values[:, terms] += own.view(np.complex128) * _POWERS_OF_I[i_powers % 4]
    return ket.machine.world.sum(values)


def energy(state: ShardedState, paulis: PauliSum) -> NDArray[np.float64]:
    """<state|sum|state> for each row, for a Hermitian sum that has no diagonal terms.

    It skips the pairs of amplitudes on which terms cancel. A shard has `PAIR_TILE_BITS` at least.
    """
    readout = state.machine.backend.readout
    values, pinned = np.zeros(state.batch), _PINNED_BITS[state.machine.backend.precision]
    for terms, x, z, i_powers in stages(paulis, state):
        words = x.tobytes(), z.tobytes(), i_powers.tobytes()
        plan = _plan(*words, paulis.coefficients[terms].real.tobytes(), state.local_bits, pinned)
        state.work.passes += len(plan)
        for shard in state.shards():
            values += readout.sum_energy(shard.operand, plan)
    return state.machine.world.sum(values)


@cached(
    size=lambda _, x, z, i_powers, *rest: _PLAN_BYTES + _TERM_BYTES * len(i_powers), oversized=2
)
def _plan(
    x: bytes, z: bytes, i_powers: bytes, coefficients: bytes, bits: int, pinned: int
) -> _core.HamiltonianPlan:
    masks = np.frombuffer(x, np.uint64), np.frombuffer(z, np.uint64)
    powers = np.frombuffer(i_powers, np.uint8)
    return _core.HamiltonianPlan(*masks, powers, np.frombuffer(coefficients), bits, pinned)


def inner(bra: ShardedState, ket: ShardedState) -> NDArray[np.complex128]:
    """<bra|ket> for each batch row. The bra takes on the ket's qubit map."""
    align(bra, ket.qubit_map)
    readout, own = ket.machine.backend.readout, np.zeros(ket.batch, np.complex128)
    for left, right in open_shards([bra, ket]):
        own += readout.inner(left.operand, right.operand)
    return ket.machine.world.sum(own)

"""Expectation values of Pauli words and of their sums, and inner products."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.backends.readout import AmplitudeSlice
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.state.pauli_stages import require_fit, stages
from simulator.engine.state.rearranging import align, require_same_shape
from simulator.engine.state.sharded import ShardedState, open_shards

# The lowest index bits, which are in every tile so that it is read 128 bytes at a time.
_PINNED_BITS = {"double": 3, "single": 4}
# A Hamiltonian has a plan for each of its stages and each qubit map that it meets.
_KEPT_PLANS = 32


def term_values(state: ShardedState, paulis: PauliSum) -> NDArray[np.float64]:
    """<state|word|state> for each word, without its coefficient, (batch, terms)."""
    require_fit(state, paulis)
    readout = state.machine.backend.readout
    values = np.zeros((state.batch, len(paulis)))
    for terms, x, z, i_powers in stages(paulis, state):
        passes = readout.plan_paulis(x, z, i_powers, state.local_bits, measuring=True)
        state.work.passes += len(passes)
        for shard in state.shards():
            own, operand = np.empty((state.batch, len(terms))), shard.operand
            for words in passes:
                readout.sum_paulis(operand, words, own)
            values[:, terms] += own
    return state.machine.world.sum(values)


def energy(state: ShardedState, paulis: PauliSum) -> NDArray[np.float64]:
    """<state|sum|state> for each row, for a Hermitian sum that has no diagonal terms.

    It skips the pairs of amplitudes on which terms cancel. A shard has `PAIR_TILE_BITS` at least.
    """
    require_fit(state, paulis)
    readout = state.machine.backend.readout
    values, pinned = np.zeros(state.batch), _PINNED_BITS[state.machine.backend.precision]
    for terms, x, z, i_powers in stages(paulis, state):
        arrays = (array.tobytes() for array in (x, z, i_powers, paulis.coefficients[terms].real))
        plan = _plan(*arrays, state.local_bits, pinned)
        state.work.passes += len(plan)
        for shard in state.shards():
            values += readout.sum_energy(shard.operand, plan)
    return state.machine.world.sum(values)


@lru_cache(_KEPT_PLANS)
def _plan(
    x: bytes, z: bytes, i_powers: bytes, coefficients: bytes, bits: int, pinned: int
) -> _core.HamiltonianPlan:
    masks = np.frombuffer(x, np.uint64), np.frombuffer(z, np.uint64)
    powers = np.frombuffer(i_powers, np.uint8)
    return _core.HamiltonianPlan(*masks, powers, np.frombuffer(coefficients), bits, pinned)


def inner(bra: ShardedState, ket: ShardedState) -> NDArray[np.complex128]:
    """<bra|ket> for each batch row. The bra takes on the ket's qubit map."""
    require_same_shape(bra, ket)
    align(bra, ket.qubit_map)
    readout, own = ket.machine.backend.readout, np.zeros(ket.batch, np.complex128)
    for left, right in open_shards([bra, ket]):
        everything = AmplitudeSlice((1 << ket.local_bits) - 1, right.high_bits, ())
        own += readout.sum_overlaps(left.operand, right.operand, everything)[:, 0]
    return ket.machine.world.sum(own)

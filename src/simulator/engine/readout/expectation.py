"""Expectation values of Pauli words, and inner products."""

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import Window
from simulator.circuit.paulis import PauliSum
from simulator.engine.state.pauli_stages import require_fit, stages
from simulator.engine.state.rearranging import align, require_same_shape
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.windows import open_shard


def term_values(state: ShardedState, paulis: PauliSum) -> NDArray[np.float64]:
    """<state|word|state> for each word, without its coefficient, (batch, terms)."""
    require_fit(state, paulis)
    readout, shard = open_shard(state)
    values = np.zeros((state.batch, len(paulis)))
    for terms, x, z, i_powers in stages(paulis, state):
        passes = readout.plan_paulis(x, z, i_powers, state.local_bits, measuring=True)
        state.work.passes += len(passes)
        if shard:
            own = np.empty((state.batch, len(terms)))
            for words in passes:
                readout.sum_paulis(shard, words, own)
            values[:, terms] = own
    return state.machine.world.sum(values)


def inner(bra: ShardedState, ket: ShardedState) -> NDArray[np.complex128]:
    """<bra|ket> for each batch row. The bra takes on the ket's qubit map."""
    require_same_shape(bra, ket)
    align(bra, ket.qubit_map)
    (readout, bra_shard), (_, ket_shard) = open_shard(bra), open_shard(ket)
    own = np.zeros(ket.batch, np.complex128)
    if bra_shard and ket_shard:
        everything = Window((1 << ket.local_bits) - 1, ket.high_bits, ())
        own = readout.sum_overlaps(bra_shard, ket_shard, everything)[:, 0]
    return ket.machine.world.sum(own)

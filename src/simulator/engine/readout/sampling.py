"""Shots in the computational basis."""

import numpy as np

from simulator.backends.readout import PIECE, Masks
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.windows import new_result, open_shard
from simulator.errors import InputError


def sample(state: ShardedState, shots: int, rng: np.random.Generator) -> Masks:
    """Draw basis states, (batch, shots), as masks over the held qubits. Any norm will do.

    All ranks work out the same random number for each shot, so exactly one finds it in its shard.
    """
    if shots < 0:
        raise InputError(f"the number of shots cannot be negative, but it is {shots}.")
    world = state.machine.world
    readout, shard = open_shard(state)
    outcomes = new_result(state, shots, np.uint64, f"keeping {shots} shots")
    if shots == 0:
        return outcomes
    seed = world.broadcast(int(rng.integers(1 << 64, dtype=np.uint64)))

    weights = np.zeros((state.batch, 1 << state.rank_bits))
    if shard:
        weights[:, world.rank] = readout.weigh(shard)
    weights = world.sum(weights)
    totals = weights.sum(axis=1, keepdims=True)
    if not 0 < totals.min() <= totals.max() < np.inf:
        raise InputError(
            "a state whose norm is zero or not finite cannot be sampled. Check the circuit's "
            "angles, matrices and initial state."
        )

    shares = weights / totals
    to_qubits = state.qubit_map.from_index
    step = max(1, PIECE // state.batch)
    for first in range(0, shots, step):
        piece = outcomes[:, first : first + step]
        stream = (seed, first * state.batch)
        own = readout.draw(shard, shares, to_qubits, stream, piece.shape[1]) if shard else piece
        piece[:] = world.sum(own)
    return outcomes

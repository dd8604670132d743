"""Shots in the computational basis."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import PIECE, Masks
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.windows import new_result, open_shard
from simulator.errors import InputError


def sample(state: ShardedState, shots: int, rng: np.random.Generator) -> Masks:
    """Draw basis states, (batch, shots), as masks over the held qubits. Any norm will do."""
    if shots < 0:
        raise InputError(f"the number of shots cannot be negative, but it is {shots}.")
    outcomes = new_result(state, shots, np.uint64, f"keeping {shots} shots")
    if shots:
        draw, step = _drawer(state, rng), max(1, PIECE // state.batch)
        for first in range(0, shots, step):
            piece = outcomes[:, first : first + step]
            draw(piece, first * state.batch, piece.shape[1])
    return outcomes


def sample_unevenly(
    state: ShardedState, shots: NDArray[np.int64], rng: np.random.Generator
) -> Masks:
    """Draw a number of basis states from each row of the batch, one row's after another's."""
    if (shots == shots[0]).all():
        return sample(state, int(shots[0]), rng).ravel()
    ends = np.cumsum(shots)
    outcomes, draw = np.zeros(ends[-1], np.uint64), _drawer(state, rng)
    for first in range(0, len(outcomes), PIECE):
        piece = outcomes[first : first + PIECE]
        own = np.diff(ends.clip(first, first + PIECE), prepend=first)
        draw(piece, first, np.repeat(np.arange(state.batch, dtype=np.uint64), own))
    return outcomes


def _drawer(
    state: ShardedState, rng: np.random.Generator
) -> Callable[[Masks, int, int | Masks], None]:
    """Weigh the shards, and return a function that fills zeros with shots from some number on.

    All ranks work out the same random number for each shot, so exactly one finds it in its shard.
    """
    world = state.machine.world
    readout, shard = open_shard(state)
    seed = world.broadcast(int(rng.integers(1 << 64, dtype=np.uint64)))
    weights = np.zeros((state.batch, 1 << state.rank_bits))
    if shard:
        weights[:, world.rank] = readout.weigh(shard)
    weights = world.sum(weights)
    totals = weights.sum(axis=1, keepdims=True)
    require_norms(totals)
    shares, to_qubits = weights / totals, state.qubit_map.from_index

    def draw(piece: Masks, first: int, shots: int | Masks) -> None:
        own = readout.draw(shard, shares, to_qubits, (seed, first), shots) if shard else piece
        piece[:] = world.sum(own)

    return draw


def require_norms(norms: NDArray[np.float64]) -> None:
    if not 0 < norms.min() <= norms.max() < np.inf:
        raise InputError(
            "a state whose norm is zero or not finite cannot be sampled. Check the circuit's "
            "angles, matrices and initial state."
        )

"""Shots in the computational basis."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import PIECE, Masks
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.slices import new_result
from simulator.errors import InputError

# Some outcomes, the number of their first shot, and the shots of each row or the row of each shot.
_Piece = tuple[Masks, int, int | Masks]


def sample(state: ShardedState, shots: int, rng: np.random.Generator) -> Masks:
    """Draw basis states, (batch, shots), as masks over the held qubits. Any norm will do."""
    if shots < 0:
        raise InputError(f"the number of shots cannot be negative, but it is {shots}.")
    outcomes = new_result(state, shots, np.uint64, f"keeping {shots} shots")
    step = max(1, PIECE // state.batch)

    def pieces() -> Iterator[_Piece]:
        for first in range(0, shots, step):
            piece = outcomes[:, first : first + step]
            yield piece, first * state.batch, piece.shape[1]

    if shots:
        _draw(state, rng, pieces)
    return outcomes


def sample_unevenly(
    state: ShardedState, shots: NDArray[np.int64], rng: np.random.Generator
) -> Masks:
    """Draw a number of basis states from each row of the batch, one row's after another's."""
    if (shots == shots[0]).all():
        return sample(state, int(shots[0]), rng).ravel()
    ends = np.cumsum(shots)
    outcomes = np.zeros(ends[-1], np.uint64)

    def pieces() -> Iterator[_Piece]:
        for first in range(0, len(outcomes), PIECE):
            own = np.diff(ends.clip(first, first + PIECE), prepend=first)
            rows = np.repeat(np.arange(state.batch, dtype=np.uint64), own)
            yield outcomes[first : first + PIECE], first, rows

    _draw(state, rng, pieces)
    return outcomes


def _draw(
    state: ShardedState, rng: np.random.Generator, pieces: Callable[[], Iterator[_Piece]]
) -> None:
    """Weigh the shards, and then fill pieces of zeros with shots.

    Every shard gets the same random number for each shot, so exactly one finds it in itself.
    """
    world, readout = state.machine.world, state.machine.backend.readout
    seed = world.broadcast(int(rng.integers(1 << 64, dtype=np.uint64)))
    weights = np.zeros((state.batch, 1 << state.bits - state.local_bits))
    for shard in state.shards():
        weights[:, shard.high_bits >> state.local_bits] = readout.squared_norms(shard.operand)
    weights = world.sum(weights)
    totals = weights.sum(axis=1, keepdims=True)
    require_norms(totals)
    shares, to_qubits = weights / totals, state.qubit_map.from_index
    for shard in state.shards():
        for piece, first, shots in pieces():
            piece |= readout.draw(shard.operand, shares, to_qubits, (seed, first), shots)
    for piece, _, _ in pieces() if world.size > 1 else ():
        piece[:] = world.sum(piece)


def require_norms(norms: NDArray[np.float64]) -> None:
    if not 0 < norms.min() <= norms.max() < np.inf:
        raise InputError(
            "a state whose norm is zero or not finite cannot be sampled. Check the circuit's "
            "angles, matrices and initial state."
        )

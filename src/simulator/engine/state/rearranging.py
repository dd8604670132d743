"""Exact, in-place moves of amplitudes that readouts need and one exchange cannot make."""

from collections.abc import Sequence

from simulator.backends.base import Bit
from simulator.circuit.masks import mask_of
from simulator.engine.state.qubit_map import QubitMap
from simulator.engine.state.sharded import ShardedState


def align(state: ShardedState, wanted: QubitMap) -> None:
    """Move the amplitudes until the state has this qubit map."""
    if not state.blank and state.qubit_map != wanted:
        _align_rank_bits(state, wanted)
        destinations = dict(zip(state.qubit_map.positions, wanted.positions, strict=True))
        for reflection in _two_reflections([destinations[Bit(b)] for b in range(state.local_bits)]):
            if reflection != sorted(reflection):
                _reflect(state, [1 << bit for bit in reflection])
    state.record_move(wanted)


def flip_rank_bits(state: ShardedState, mask: int, control: int | None = None) -> None:
    """Apply X to each host or rank bit in `mask`, only where a local bit `control` is 1.

    Unlike a gate, this leaves the qubit map as it is, and doing it twice restores every bit.
    """
    spare = [Bit(bit) for bit in reversed(range(state.local_bits)) if bit != control]
    targets = [Bit(bit) for bit in range(state.local_bits, state.bits) if mask >> bit & 1]
    for first in range(0, len(targets), len(spare)):
        swaps = list(zip(spare, targets[first:], strict=False))
        flipped = mask_of(local for local, _ in swaps)
        columns = [1 << bit | flipped * (bit == control) for bit in range(state.local_bits)]
        state.exchange(swaps)
        _reflect(state, columns, flipped * (control is None))
        state.exchange(swaps)


def _align_rank_bits(state: ShardedState, wanted: QubitMap) -> None:
    outside = [qubit for qubit in wanted.held if wanted[qubit] >= state.local_bits]
    while misplaced := [qubit for qubit in outside if state.qubit_map[qubit] != wanted[qubit]]:
        if inside := [qubit for qubit in misplaced if state.qubit_map[qubit] < state.local_bits]:
            state.exchange([(state.qubit_map[qubit], wanted[qubit]) for qubit in inside])
        else:
            state.localize(misplaced[: state.local_bits])


def _two_reflections(destinations: Sequence[int]) -> tuple[list[int], list[int]]:
    """Factor a permutation into two involutions, each of which can be made in place."""
    first, second = list(range(len(destinations))), list(range(len(destinations)))
    unvisited = set(first)
    while unvisited:
        cycle = [min(unvisited)]
        while destinations[cycle[-1]] != cycle[0]:
            cycle.append(destinations[cycle[-1]])
        unvisited.difference_update(cycle)
        for place, member in enumerate(cycle):
            first[member], second[member] = cycle[-place], cycle[(1 - place) % len(cycle)]
    return first, second


def _reflect(state: ShardedState, columns: Sequence[int], offset: int = 0) -> None:
    for shard in state.shards(writes=True):
        state.machine.backend.readout.reflect(shard.operand, columns, offset)

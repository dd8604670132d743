"""Moves qubits between ranks until each word of a Pauli sum has had its X mask inside the shard."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import Masks, map_bits
from simulator.circuit.masks import members
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.state.rearranging import flip_rank_bits
from simulator.engine.state.sharded import ShardedState
from simulator.errors import InputError


class Stage(NamedTuple):
    """Some of the sum's terms, whose words are now i^power X^x Z^z over index bits."""

    terms: NDArray[np.intp]
    x: Masks
    z: Masks
    i_powers: NDArray[np.uint8]


def stages(paulis: PauliSum, state: ShardedState, *companions: ShardedState) -> Iterator[Stage]:
    """Yield the sum's terms in groups that can be applied inside the shards.

    Each stage is valid until the next is drawn, and the last must be followed by one more draw.
    Companions have the state's qubit map, and are moved along with it. Terms that flip an idle
    qubit are left out, since they have no overlap with any state that holds these qubits.
    """
    if paulis.qubits > state.qubits:
        raise InputError(
            f"the observable acts on qubit {paulis.qubits - 1}, "
            f"but the state has qubits 0 to {state.qubits - 1}."
        )
    words = paulis.within(state.held)
    if state.bits == state.local_bits and len(words.terms):
        to_index = state.qubit_map.to_index
        yield Stage(
            words.terms, map_bits(words.x, to_index), map_bits(words.z, to_index), words.y_counts
        )
        return
    pending, limit = np.arange(len(words.terms)), np.uint64(1 << state.local_bits)
    while pending.size:
        to_index = state.qubit_map.to_index
        x, z = map_bits(words.x[pending], to_index), map_bits(words.z[pending], to_index)
        fan_out = None
        if x.min() >= limit:
            if wanted := _next_qubits(state, words.x[pending]):
                state.localize(wanted, *companions)
                continue
            fan_out = _FanOut.clearing(int(x[0]), state.local_bits)
            x, z = fan_out.conjugate(x, z, state.bits)
            fan_out.apply(state, *companions)
        inside = x < limit
        done = pending[inside]
        yield Stage(words.terms[done], x[inside], z[inside], words.y_counts[done])
        if fan_out:
            fan_out.apply(state, *companions)
        pending = pending[~inside]


def _next_qubits(state: ShardedState, masks: Masks) -> list[int]:
    """Choose the qubits to make local: those of as many masks as fit in a shard together.

    If every mask is wider than a shard, choose a qubit of the first, unless one is local already.
    """
    union = 0
    for mask in np.unique(masks).tolist():
        if (union | mask).bit_count() <= state.local_bits:
            union |= mask
    qubits = [state.held[place] for place in members(union or int(masks[0]))]
    if union:
        return qubits
    return [] if any(state.qubit_map[qubit] < state.local_bits for qubit in qubits) else qubits[:1]


class _FanOut(NamedTuple):
    """CNOTs from a local bit to rank bits, which take those out of a mask that has them all."""

    control: int
    targets: int

    @classmethod
    def clearing(cls, mask: int, local_bits: int) -> "_FanOut":
        return cls((mask & -mask).bit_length() - 1, mask >> local_bits << local_bits)

    def apply(self, *states: ShardedState) -> None:
        for state in states:
            flip_rank_bits(state, self.targets, self.control)

    def conjugate(self, x: Masks, z: Masks, width: int) -> tuple[Masks, Masks]:
        """Conjugate words: X spreads from the control to the targets, and Z the other way."""
        x_columns = [1 << bit | self.targets * (bit == self.control) for bit in range(width)]
        z_columns = [1 << bit | (self.targets >> bit & 1) << self.control for bit in range(width)]
        return map_bits(x, x_columns), map_bits(z, z_columns)

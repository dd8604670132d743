"""Marginals, norms and single amplitudes. The first qubit is the lowest bit."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import PIECE, Masks, map_bits
from simulator.circuit.masks import WORD_BITS, compressed
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.slices import (
    assemble,
    checked_qubits,
    new_result,
    pick,
)
from simulator.errors import InputError


def marginal(state: ShardedState, qubits: Iterable[int]) -> NDArray[np.float64]:
    """The probability of each value of the qubits, (batch, 2 ** k)."""
    listed = checked_qubits(state.qubits, qubits)
    what = f"listing the probabilities of {len(listed)} qubits"
    kernel = state.machine.backend.readout.sum_probabilities
    return assemble(state, listed, np.float64, what, kernel)


def squared_norms(state: ShardedState) -> NDArray[np.float64]:
    """That of each row of the batch."""
    weights = (
        state.machine.backend.readout.squared_norms(shard.operand) for shard in state.shards()
    )
    return state.machine.world.sum(sum(weights, np.zeros(state.batch)))


def amplitudes(state: ShardedState, indices: Iterable[int]) -> NDArray[Any]:
    """The amplitudes at logical indices, (batch, indices), in the state's precision."""
    wanted, possible = _over_held(state, checked_indices(state.qubits, indices))
    result = new_result(state, len(wanted), state.machine.backend.dtype, "listing amplitudes")
    step = max(1, PIECE // state.batch)
    for first in range(0, len(wanted), step):
        places = map_bits(wanted[first : first + step], state.qubit_map.to_index)
        result[:, first : first + step] = pick(state, places)
    result[:, ~possible] = 0
    return result


def checked_indices(qubits: int, indices: Iterable[int]) -> NDArray[Any]:
    """Basis indices as an array of uint64, or of Python's integers if they may not fit."""
    if isinstance(indices, np.ndarray) and indices.ndim == 1 and indices.dtype.kind in "iu":
        wanted = indices
    else:
        try:
            wanted = np.array([operator.index(index) for index in indices], object)
        except TypeError:
            raise InputError("amplitudes are asked for by a list of whole numbers.") from None
    for index in (wanted.min(initial=0), wanted.max(initial=0)):
        if not 0 <= int(index) < 1 << qubits:
            last = (1 << qubits) - 1 if qubits <= WORD_BITS else f"2^{qubits} - 1"
            shown = index if int(index).bit_length() <= 4 * WORD_BITS else "so high"
            raise InputError(
                f"there is no amplitude {shown}: a state of {qubits} qubits has indices "
                f"0 to {last}."
            )
    return wanted.astype(np.uint64 if qubits <= WORD_BITS else object, copy=False)


def _over_held(state: ShardedState, indices: NDArray[Any]) -> tuple[Masks, NDArray[np.bool_]]:
    """The bits of the held qubits in each index, and whether all its idle qubits are 0."""
    if state.bits == state.qubits:
        return indices, np.ones(len(indices), bool)
    return compressed(indices, state.held)

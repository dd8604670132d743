"""Marginals, single amplitudes and reduced density matrices. The first qubit is the lowest bit."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import PIECE, AmplitudeSlice, Masks, map_bits
from simulator.circuit.arrays import Matrix
from simulator.circuit.masks import WORD_BITS, compressed
from simulator.engine.state.sharded import OpenShard, ShardedState
from simulator.engine.state.slices import (
    assemble,
    blocks,
    checked_qubits,
    new_result,
    pick,
    settings_of,
)
from simulator.engine.state.transfer import gather
from simulator.errors import InputError

# A matrix product with so few rows and columns keeps a GPU less busy than one pass per diagonal.
_MOST_QUBITS_BY_DIAGONALS = 2


def marginal(state: ShardedState, qubits: Iterable[int]) -> NDArray[np.float64]:
    """The probability of each value of the qubits, (batch, 2 ** k)."""
    listed = checked_qubits(state, qubits)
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


def density_matrix(state: ShardedState, qubits: Iterable[int]) -> Matrix:
    """The state of some held qubits with all others traced out, (batch, 2 ** k, 2 ** k)."""
    listed = checked_qubits(state, qubits)
    size = 1 << len(listed)
    what = f"a density matrix of {len(listed)} qubits"
    result = new_result(state, size * size, np.complex128, what).reshape(-1, size, size)
    if len(listed) > state.local_bits:
        # The result is wider than a shard in both directions, so the state is small beside it.
        others = [qubit for qubit in state.held if qubit not in listed]
        rows = gather(state, listed + others).reshape(state.batch, -1, size).astype(np.complex128)
        return np.matmul(rows.swapaxes(1, 2), rows.conj(), out=result)

    state.localize(listed)
    bits = state.qubit_map.bits(listed)
    add_share = _add_diagonals if len(bits) <= _MOST_QUBITS_BY_DIAGONALS else _add_products
    for shard in state.shards():
        add_share(state, shard, bits, result)
    for piece in np.split(result.reshape(-1), range(PIECE, result.size, PIECE)):
        piece[:] = state.machine.world.sum(piece)
    return result


def _add_diagonals(
    state: ShardedState, shard: OpenShard, bits: Sequence[int], result: Matrix
) -> None:
    readout, own = state.machine.backend.readout, shard.operand
    window = AmplitudeSlice((1 << state.local_bits) - 1, shard.high_bits, bits)
    rows = np.arange(1 << len(bits))
    for number, flip in enumerate(settings_of(bits)):
        result[:, rows, rows ^ number] += readout.sum_overlaps(own, own, window, flip)


def _add_products(
    state: ShardedState, whole: OpenShard, bits: Sequence[int], result: Matrix
) -> None:
    backend, size = state.machine.backend, 1 << len(bits)
    readout, buffers = backend.readout, None
    step = max(1, PIECE // size)
    for rows, shard, window in blocks(state, whole, bits):
        if buffers is None:
            buffers = backend.empty((2, shard.rows, 1 << len(window.bits)), np.complex128)
        kets = buffers[0, : shard.rows].reshape(shard.rows, size, -1)
        bras = buffers[1, : shard.rows].reshape(shard.rows, -1, size)
        readout.pack(shard, window._replace(bits=[*window.bits[len(bits) :], *bits]), kets, "wide")
        readout.pack(shard, window, bras, "wide_conjugate")
        for first in range(0, size, step):
            lines = slice(first, first + step)
            result[rows, lines] += backend.download(backend.matmul(kets[:, lines], bras))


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

"""Operators applied outside the passes: wide matrices, Pauli sums, diagonals and sparse matrices.

The first listed qubit is the lowest bit of a matrix's index. A `target` is from the `source`'s
`empty_like`. It is overwritten unless `accumulate` is set, and leaves with the source's qubit map.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.backends.base import WHOLE, Part
from simulator.backends.readout import PIECE, Sparse, map_bits
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.state.pauli_stages import Stage, stages
from simulator.engine.state.rearranging import align, flip_rank_bits
from simulator.engine.state.sharded import OpenShard, ShardedState, open_shards
from simulator.engine.state.slices import amplitude_slices, blocks


def multiply_bits(
    state: ShardedState,
    whole: OpenShard,
    matrix: NDArray[Any],
    bits: Sequence[int],
    within: Part = WHOLE,
) -> None:
    """Multiply a part of a shard in place by a matrix on some local bits."""
    backend, size = state.machine.backend, 1 << len(bits)
    buffers = None
    for _, shard, amp_slice in blocks(state, whole, bits, *within):
        if buffers is None:
            buffers = backend.empty((2, shard.rows, 1 << len(amp_slice.bits)), backend.dtype)
            transposed = backend.upload(np.ascontiguousarray(matrix.T, backend.dtype))
        before, after = (buffers[side, : shard.rows].reshape(-1, size) for side in (0, 1))
        backend.readout.pack(shard, amp_slice, before)
        backend.matmul(before, transposed, after)
        backend.readout.unpack(shard, amp_slice, after)


def apply_paulis(
    source: ShardedState,
    target: ShardedState,
    paulis: PauliSum,
    weights: ArrayLike | None = None,
    *,
    accumulate: bool = False,
) -> None:
    """Apply a Pauli sum. `weights`, (batch or 1, terms), take the place of its coefficients."""
    assert source is not target
    table = np.atleast_2d(paulis.coefficients if weights is None else weights)
    _prepare(source, target, accumulate, clear=len(paulis.within(source.held).terms) == 0)
    readout = source.machine.backend.readout
    for stage in stages(paulis, source, target):
        (_, x, z, i_powers), real_weights = _with_real_weights(stage, table[:, stage.terms])
        passes = source.machine.backend.plan_paulis(x, z, i_powers, source.local_bits, "image")
        source.work.passes += len(passes)
        for old, new in open_shards([source, target], writes=(False, True)):
            for number, words in enumerate(passes):
                adds = accumulate or number > 0
                readout.apply_paulis(old.operand, new.operand, words, real_weights, adds)
        accumulate = True


def apply_diagonal(
    source: ShardedState,
    target: ShardedState,
    entries: ArrayLike,
    qubits: Sequence[int],
    *,
    accumulate: bool = False,
) -> None:
    """Apply a diagonal, (batch or 1, 2 ** k). This needs no exchange, and may work in place."""
    table = np.atleast_2d(entries)
    assert table.shape[1] == 1 << len(qubits)
    _prepare(source, target, accumulate)
    readout = source.machine.backend.readout
    for old, new in open_shards([source, target], writes=(False, True)):
        for piece, amp_slice in amplitude_slices(source, old, qubits):
            readout.scale(old.operand, new.operand, amp_slice, table[:, piece], accumulate)


def add_scaled(source: ShardedState, target: ShardedState, factor: ArrayLike) -> None:
    """Add `factor` times the source to the target, with one factor or one for each batch row."""
    apply_diagonal(source, target, np.reshape(factor, (-1, 1)), (), accumulate=True)


def combine(source: ShardedState, a: float, target: ShardedState, b: float) -> NDArray[np.float64]:
    """Set the target to `a` times the source plus `b` times itself. Returns its squared norms."""
    _prepare(source, target, accumulate=True)
    norms = np.zeros(target.batch)
    for old, new in open_shards([source, target], writes=(False, True)):
        norms += old.readout.combine(old.operand, a, new.operand, b)
    return target.machine.world.sum(norms)


def apply_sparse(
    source: ShardedState,
    target: ShardedState,
    csr: Any,
    qubits: Sequence[int],
    *,
    accumulate: bool = False,
) -> None:
    """Apply a SciPy sparse matrix, which may span more qubits than a shard holds.

    Then each rank needs columns that other ranks hold, and the source's shards go round to it.
    """
    assert source is not target and csr.shape == (1 << len(qubits),) * 2
    csr = csr.tocsr()
    _prepare(source, target, accumulate, clear=True)
    if len(qubits) <= source.local_bits:
        source.localize(qubits, target)
    bits = source.qubit_map.bits(qubits)
    readout, flipped = source.machine.backend.readout, 0
    for flips in _rank_flips(csr, bits, source.local_bits):
        flip_rank_bits(source, flips ^ flipped)
        flipped = flips
        for old, new in open_shards([source, target], writes=(False, True)):
            columns = readout.shard(old.array, old.high_bits ^ flips)
            for rows in _sparse_pieces(csr):
                readout.add_sparse(columns, new.operand, bits, rows)
    flip_rank_bits(source, flipped)


def _prepare(
    source: ShardedState, target: ShardedState, accumulate: bool, clear: bool = False
) -> None:
    """Give the target the source's map. With `clear`, one that is to be overwritten becomes 0."""
    source.materialize()
    if accumulate:
        align(target, source.qubit_map)
        return
    target.overwrite(source.qubit_map)
    if clear:
        target.clear()
    elif target is not source:
        target.store.discard()


def _with_real_weights(stage: Stage, weights: NDArray[Any]) -> tuple[Stage, NDArray[np.float64]]:
    """Make the weights real, by moving imaginary parts to copies of the terms times i."""
    if np.iscomplexobj(weights) and weights.imag.any():
        terms, x, z = np.tile(stage.terms, 2), np.tile(stage.x, 2), np.tile(stage.z, 2)
        stage = Stage(terms, x, z, np.concatenate([stage.i_powers, stage.i_powers + 1]))
        weights = np.hstack([weights.real, weights.imag])
    return stage, np.ascontiguousarray(weights.real, np.float64)


def _sparse_pieces(csr: Any) -> Iterator[Sparse]:
    """Cut a matrix into pieces of bounded rows and entries. A long row takes several."""
    start = 0
    while start < csr.nnz:
        first = int(csr.indptr.searchsorted(csr.indptr.dtype.type(start), "right")) - 1
        starts = csr.indptr[first : first + PIECE + 1]
        stop = min(start + PIECE, int(starts[-1]))
        starts = starts[: starts.searchsorted(starts.dtype.type(stop)) + 1]
        yield Sparse(
            first,
            starts.clip(start, stop).astype(np.int64) - start,
            np.ascontiguousarray(csr.indices[start:stop], np.int64),
            np.ascontiguousarray(csr.data[start:stop], np.complex128),
        )
        start = stop


def _rank_flips(csr: Any, bits: Sequence[int], local_bits: int) -> list[int]:
    """List the masks of rank bits in which some entry's row and column differ."""
    to_rank_bits = [1 << bit if bit >= local_bits else 0 for bit in bits]
    if not any(to_rank_bits):
        return [0]
    flips: set[int] = set()
    for first, starts, columns, _ in _sparse_pieces(csr):
        rows = np.repeat(np.arange(first, first + len(starts) - 1), np.diff(starts))
        flips.update(np.unique(map_bits((rows ^ columns).view(np.uint64), to_rank_bits)).tolist())
    return sorted(flips)

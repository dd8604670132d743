"""Copying amplitudes between rows, and to and from host arrays, where qubit q is index bit q."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.backends.readout import PIECE_BITS, AmplitudeSlice, Shard
from simulator.circuit.masks import mask_of
from simulator.engine.state.sharded import ShardedState, open_shards
from simulator.engine.state.slices import amplitude_slices, assemble, new_result
from simulator.errors import InputError


def gather(state: ShardedState, order: Iterable[int] | None = None) -> NDArray[Any]:
    """Bring the amplitudes to every rank, if they fit.

    `order` lists the qubits, lowest bit first. It gives the part in which any others are 0.
    """
    listed = list(range(state.qubits) if order is None else order)
    if state.host_bits:
        # Otherwise each of a rank's shards would have a part in every piece.
        lowest = [qubit for qubit in listed[:PIECE_BITS] if qubit in state.qubit_map]
        state.localize(lowest[: state.local_bits])
    left_out = mask_of(state.qubit_map.bits(set(state.held).difference(listed)))
    readout, dtype = state.machine.backend.readout, state.machine.backend.dtype

    def read(
        shard: Shard, amp_slice: AmplitudeSlice, out: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        return readout.read(shard, amp_slice._replace(free=amp_slice.free & ~left_out), out)

    what = f"gathering a state of {len(listed)} qubits"
    if state.machine.world.size > 1 or state.batch > 1 or state.host_bits:
        return assemble(state, listed, dtype, what, read, lambda high: not high & left_out)
    table = new_result(state, 1 << len(listed), dtype, what)
    for shard in state.shards():
        for piece, amp_slice in amplitude_slices(state, shard, listed):
            read(shard.operand, amp_slice, table[:, piece])
    return table


def scatter(state: ShardedState, array: ArrayLike, qubits: Iterable[int] | None = None) -> None:
    """Set the state to a vector, or to one per batch row. Qubits that are not listed are |0>."""
    listed = list(range(state.qubits) if qubits is None else qubits)
    table, size = np.atleast_2d(np.asarray(array)), 1 << len(listed)
    if table.dtype.kind not in "biufc":
        raise InputError(f"the amplitudes must be numbers, not {table.dtype}.")
    if table.shape not in ((1, size), (state.batch, size)):
        rows = f", or {state.batch} rows of that many" * (state.batch > 1)
        raise InputError(
            f"{len(listed)} qubits need {size} amplitudes{rows}, "
            f"but the array has the shape {np.shape(array)}."
        )
    # Where the qubits are in order, a rank's amplitudes are one stretch of the array.
    state.reset()
    if len(listed) < state.bits:
        state.clear()
    state.overwrite()
    readout, spanned = state.machine.backend.readout, mask_of(state.qubit_map.bits(listed))
    for shard in state.shards(writes=True, where=lambda high_bits: not high_bits & ~spanned):
        for piece, amp_slice in amplitude_slices(state, shard, listed, state.local_bits):
            own = amp_slice._replace(free=amp_slice.free & spanned)
            readout.write(shard.operand, own, table[:, piece])


def copy_rows(source: ShardedState, target: ShardedState, rows: NDArray[np.intp]) -> None:
    """Set each state of a batch to one of another, whose shards are alike."""
    if source.blank:
        return target.reset()
    if source.batch == target.batch == 1:
        return target.assign(source)
    target.overwrite(source.qubit_map)
    readout = source.machine.backend.readout
    for old, new in open_shards([source, target], writes=(False, True)):
        readout.copy_rows(old.operand, new.operand, rows, np.arange(len(rows)))


def rearrange_rows(state: ShardedState, rows: NDArray[np.intp]) -> bool:
    """Do `copy_rows` within a batch, unless it lacks room or would overwrite a source row."""
    moved = np.flatnonzero(rows != np.arange(len(rows)))
    is_free = not len(moved) or not np.isin(moved, rows, kind="table").any()
    largest = max(len(rows), state.batch)
    if not (is_free and state.resize(len(rows))):
        return False
    state.resize(largest)
    if len(moved) and not state.blank:
        readout = state.machine.backend.readout
        for shard in state.shards(writes=True):
            readout.copy_rows(shard.operand, shard.operand, rows[moved], moved)
    return state.resize(len(rows))

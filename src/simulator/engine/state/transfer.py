"""Between a sharded state and a host array in logical order, in which qubit q is index bit q."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.backends.readout import Shard, Window
from simulator.circuit.masks import mask_of
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.windows import assemble, checked_qubits, new_result, open_shard, windows
from simulator.errors import InputError


def gather(state: ShardedState, order: Iterable[int] | None = None) -> NDArray[Any]:
    """Bring the amplitudes to every rank, if they fit.

    `order` lists the qubits, lowest bit first. It gives the part in which any others are 0.
    """
    listed = list(range(state.qubits) if order is None else order)
    left_out = mask_of(state.qubit_map.bits(set(state.held).difference(listed)))

    def read(shard: Shard, window: Window) -> NDArray[Any]:
        own = window._replace(free=window.free & ~left_out)
        table = state.machine.backend.readout.read(shard, own)
        return np.zeros_like(table) if state.high_bits & left_out else table

    dtype, what = state.machine.backend.dtype, f"gathering a state of {len(listed)} qubits"
    if state.machine.world.size > 1 or state.batch > 1:
        return assemble(state, listed, dtype, what, read)
    table, (readout, shard) = new_result(state, 1 << len(listed), dtype, what), open_shard(state)
    for piece, window in windows(state, listed):
        assert shard and window
        readout.read(shard, window._replace(free=window.free & ~left_out), table[:, piece])
    return table


def scatter(state: ShardedState, array: ArrayLike, qubits: Iterable[int] | None = None) -> None:
    """Set the state to a vector, or to one per batch row. Qubits that are not listed are |0>."""
    listed = checked_qubits(state, range(state.qubits) if qubits is None else qubits)
    table = checked_table(state, array, len(listed), "amplitudes")
    # Where the qubits are in order, a rank's amplitudes are one stretch of the array.
    state.reset()
    memory = state.overwrite()
    readout, shard = open_shard(state)
    if memory is None or shard is None:
        return
    spanned = mask_of(state.qubit_map.bits(listed))
    if len(listed) < state.bits:
        state.machine.backend.clear(memory)
    if state.high_bits & ~spanned:
        return
    for piece, window in windows(state, listed, state.local_bits):
        if window:
            readout.write(shard, window._replace(free=window.free & spanned), table[:, piece])


def copy_rows(source: ShardedState, target: ShardedState, rows: NDArray[np.intp]) -> None:
    """Set each state of a batch to one of another, whose shards are alike."""
    if source.blank:
        return target.reset()
    if source.batch == target.batch == 1:
        return target.assign(source)
    target.overwrite(source.qubit_map)
    (readout, source_shard), (_, target_shard) = open_shard(source), open_shard(target)
    if source_shard and target_shard:
        readout.copy_rows(source_shard, target_shard, rows, np.arange(len(rows)))


def rearrange_rows(state: ShardedState, rows: NDArray[np.intp]) -> bool:
    """Do `copy_rows` within a batch, if its memory allows that and no source is in the way."""
    moved = np.flatnonzero(rows != np.arange(len(rows)))
    is_free = not len(moved) or not np.isin(moved, rows, kind="table").any()
    if not (is_free and state.can_resize(len(rows)) and state.resize(max(len(rows), state.batch))):
        return False
    if len(moved) and not state.blank:
        readout, shard = open_shard(state)
        if shard:
            readout.copy_rows(shard, shard, rows[moved], moved)
    return state.resize(len(rows))


def checked_table(state: ShardedState, array: ArrayLike, qubits: int, what: str) -> NDArray[Any]:
    """Numbers over some qubits, with one row for each batch row or one for all."""
    try:
        table = np.atleast_2d(np.asarray(array))
    except ValueError as error:
        raise InputError(f"the {what} do not form an array: {error}") from None
    if table.dtype.kind not in "biufc":
        raise InputError(f"the {what} must be numbers, not {table.dtype}.")
    if table.shape not in ((1, 1 << qubits), (state.batch, 1 << qubits)):
        rows = f", or {state.batch} rows of that many" * (state.batch > 1)
        raise InputError(
            f"{qubits} qubits need {1 << qubits} {what}{rows}, "
            f"but the array has the shape {np.shape(array)}."
        )
    return table

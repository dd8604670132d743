"""Between a sharded state and a host array in logical order, in which qubit q is index bit q."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.windows import assemble, checked_qubits, mask_of, open_shard, windows
from simulator.errors import InputError


def gather(state: ShardedState, order: Iterable[int] | None = None) -> NDArray[Any]:
    """All amplitudes on every rank, if they fit. `order` lists the qubits, lowest bit first."""
    readout, shard = open_shard(state)
    return assemble(
        state,
        list(range(state.qubits) if order is None else order),
        state.machine.backend.dtype,
        f"gathering a state of {state.qubits} qubits",
        lambda window: readout.read(shard, window),
    )


def scatter(state: ShardedState, array: ArrayLike, qubits: Iterable[int] | None = None) -> None:
    """Set the state to a vector, or to one per batch row. Qubits that are not listed are |0>."""
    listed = checked_qubits(state, range(state.qubits) if qubits is None else qubits)
    table = checked_table(state, array, len(listed), "amplitudes")
    # Where the qubit map is the identity, a rank's amplitudes are one stretch of the array.
    state.reset()
    memory = state.overwrite()
    readout, shard = open_shard(state)
    if not state.active:
        return
    spanned = mask_of(listed)
    if len(listed) < state.qubits:
        state.machine.backend.clear(memory)
    if state.high_bits & ~spanned:
        return
    for piece, window in windows(state, listed, state.local_bits):
        if window:
            readout.write(shard, window._replace(free=window.free & spanned), table[:, piece])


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

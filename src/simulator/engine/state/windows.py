"""How the amplitudes of a shard line up with tables that are indexed by qubits."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simulator.backends.readout import PIECE, PIECE_BITS, ReadoutKernels, Shard, Window
from simulator.circuit.masks import mask_of
from simulator.engine.state.qubit_map import IDLE
from simulator.engine.state.sharded import ShardedState
from simulator.errors import InputError


def open_shard(state: ShardedState) -> tuple[ReadoutKernels, Shard | None]:
    """The kernels, and the shard as they take it. An idle rank has none."""
    state.materialize()
    readout = state.machine.backend.readout
    return readout, readout.shard(state.shard, state.high_bits) if state.active else None


def checked_qubits(state: ShardedState, qubits: Iterable[int]) -> list[int]:
    try:
        listed = [operator.index(qubit) for qubit in qubits]
    except TypeError:
        raise InputError(f"qubits must be a list of whole numbers, not {qubits!r}.") from None
    seen: set[int] = set()
    for qubit in listed:
        if not 0 <= qubit < state.qubits:
            raise InputError(
                f"there is no qubit {qubit}: the state has qubits 0 to {state.qubits - 1}."
            )
        if qubit in seen:
            raise InputError(f"qubit {qubit} is listed twice. List each qubit once.")
        seen.add(qubit)
    return listed


def settings_of(bits: Sequence[int]) -> Iterator[int]:
    """Every mask within `bits`, counting with the first of them as the lowest."""
    for number in range(1 << len(bits)):
        yield sum((number >> place & 1) << bit for place, bit in enumerate(bits))


def windows(
    state: ShardedState, qubits: Sequence[int], most_bits: int = PIECE_BITS
) -> Iterator[tuple[slice, Window | None]]:
    """Cut a table over `qubits` into pieces, each with this rank's amplitudes of it, if any.

    Pieces in which an idle qubit is always 1 have no amplitudes on any rank, and are left out.
    """
    piece_bits = max(0, min(len(qubits), most_bits, PIECE_BITS - (state.batch - 1).bit_length()))
    bits = state.qubit_map.bits(qubits)
    places = [place for place in range(piece_bits, len(bits)) if bits[place] != IDLE]
    above = [bits[place] for place in places]
    fixed, local = mask_of(above), (1 << state.local_bits) - 1
    for first, setting in zip(settings_of(places), settings_of(above), strict=True):
        here = state.active and not (setting ^ state.high_bits) & fixed & ~local
        window = Window(local & ~fixed, state.high_bits | setting, bits[:piece_bits])
        yield slice(first, first + (1 << piece_bits)), window if here else None


def stretches(state: ShardedState, qubits: Sequence[int]) -> Iterator[tuple[slice, Window]]:
    """This rank's pieces of a table over `qubits`, cut so that no other rank has a part in them."""
    bits = state.qubit_map.bits(qubits)
    most = next((n for n, bit in enumerate(bits) if state.local_bits <= bit < IDLE), len(bits))
    return ((piece, window) for piece, window in windows(state, qubits, most) if window)


def blocks(
    state: ShardedState, bits: Sequence[int], fixed: int = 0, setting: int = 0
) -> Iterator[tuple[slice, Shard, Window]]:
    """Cut the shard, where its `fixed` bits are as in `setting`, into blocks that span `bits`.

    A block is some batch rows and a window, whose table has `bits` as its lowest. The first is the
    largest. It has at most PIECE amplitudes, unless `bits` alone span more.
    """
    readout, _ = open_shard(state)
    if (
        not state.active
        or (state.high_bits ^ setting) >> state.local_bits & fixed >> state.local_bits
    ):
        return
    taken = fixed | mask_of(bits)
    others = [bit for bit in range(state.local_bits) if not taken >> bit & 1]
    spanned = [*bits, *others[: max(0, PIECE_BITS - len(bits))]]
    # Few enough rows that a square matrix over `bits` for each of them is no larger either.
    step = max(1, PIECE >> max(len(spanned), 2 * len(bits)))
    for first in range(0, state.batch, step):
        rows = slice(first, min(first + step, state.batch))
        shard = readout.shard(state.shard[rows], state.high_bits)
        for rest in settings_of(others[len(spanned) - len(bits) :]):
            yield rows, shard, Window(mask_of(spanned), state.high_bits | setting | rest, spanned)


def new_result(state: ShardedState, columns: int, dtype: DTypeLike, what: str) -> NDArray[Any]:
    """A host array of zeros on every rank, or an `OutOfMemoryError` on every rank."""
    state.machine.require_host(state.batch * columns * np.dtype(dtype).itemsize, what)
    return np.zeros((state.batch, columns), dtype)


def assemble(
    state: ShardedState,
    qubits: Sequence[int],
    dtype: DTypeLike,
    what: str,
    share_of: Callable[[Shard, Window], NDArray[Any]],
) -> NDArray[Any]:
    """A table over `qubits`, as the sum over the ranks of their shares of each piece."""
    table = new_result(state, 1 << len(qubits), dtype, what)
    _, shard = open_shard(state)
    for piece, window in windows(state, qubits):
        own = share_of(shard, window) if shard and window else table[:, piece]
        table[:, piece] = state.machine.world.sum(own)
    return table

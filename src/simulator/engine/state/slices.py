"""How the amplitudes of a shard line up with tables that are indexed by qubits."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simulator.backends.readout import PIECE, PIECE_BITS, AmplitudeSlice, Masks, Shard
from simulator.circuit.masks import mask_of
from simulator.engine.state.qubit_map import IDLE
from simulator.engine.state.sharded import OpenShard, ShardedState
from simulator.errors import InputError


def checked_qubits(count: int, qubits: Iterable[int]) -> list[int]:
    try:
        listed = [operator.index(qubit) for qubit in qubits]
    except TypeError:
        raise InputError(f"qubits must be a list of whole numbers, not {qubits!r}.") from None
    seen: set[int] = set()
    for qubit in listed:
        if not 0 <= qubit < count:
            raise InputError(f"there is no qubit {qubit}: the state has qubits 0 to {count - 1}.")
        if qubit in seen:
            raise InputError(f"qubit {qubit} is listed twice. List each qubit once.")
        seen.add(qubit)
    return listed


def settings_of(bits: Sequence[int]) -> Iterator[int]:
    """Yield every mask within `bits`, counting with the first of them as the lowest."""
    for number in range(1 << len(bits)):
        yield sum((number >> place & 1) << bit for place, bit in enumerate(bits))


def amplitude_slices(
    state: ShardedState, shard: OpenShard, qubits: Sequence[int], most_bits: int = PIECE_BITS
) -> Iterator[tuple[slice, AmplitudeSlice]]:
    """Cut a table over `qubits` into pieces, and yield those that the shard has amplitudes of."""
    local = (1 << state.local_bits) - 1
    for piece, bits, fixed, setting in _pieces(state, qubits, most_bits):
        if not (setting ^ shard.high_bits) & fixed & ~local:
            yield piece, AmplitudeSlice(local & ~fixed, shard.high_bits | setting, bits)


def _pieces(
    state: ShardedState, qubits: Sequence[int], most_bits: int = PIECE_BITS
) -> Iterator[tuple[slice, Sequence[int], int, int]]:
    """Yield a table's pieces, each with the index bits that it spans, a mask and its value.

    Pieces in which an idle qubit is always 1 have no amplitudes, and are left out.
    """
    piece_bits = max(0, min(len(qubits), most_bits, PIECE_BITS - (state.batch - 1).bit_length()))
    bits = state.qubit_map.bits(qubits)
    places = [place for place in range(piece_bits, len(bits)) if bits[place] != IDLE]
    above = [bits[place] for place in places]
    for first, setting in zip(settings_of(places), settings_of(above), strict=True):
        yield slice(first, first + (1 << piece_bits)), bits[:piece_bits], mask_of(above), setting


def stretches(
    state: ShardedState, shard: OpenShard, qubits: Sequence[int]
) -> Iterator[tuple[slice, AmplitudeSlice]]:
    """Yield a shard's pieces of a table over `qubits`, cut so that no other shard shares one."""
    bits = state.qubit_map.bits(qubits)
    most = next((n for n, bit in enumerate(bits) if state.local_bits <= bit < IDLE), len(bits))
    return amplitude_slices(state, shard, qubits, most)


def blocks(
    state: ShardedState,
    shard: OpenShard,
    bits: Sequence[int],
    fixed: int = 0,
    setting: int = 0,
    *,
    most: int = PIECE_BITS,
) -> Iterator[tuple[slice, Shard, AmplitudeSlice]]:
    """Cut a shard, where its `fixed` bits are as in `setting`, into blocks that span `bits`.

    A block is a slice of some batch rows, whose table has `bits` as its lowest. The first is the
    largest. It has at most 2 ** `most` amplitudes, unless `bits` alone span more.
    """
    if (shard.high_bits ^ setting) >> state.local_bits & fixed >> state.local_bits:
        return
    taken = fixed | mask_of(bits)
    others = [bit for bit in range(state.local_bits) if not taken >> bit & 1]
    spanned = [*bits, *others[: max(0, most - len(bits))]]
    # Few enough rows that a square matrix over `bits` for each of them is no larger either.
    step = max(1, PIECE >> max(len(spanned), 2 * len(bits)))
    for first in range(0, len(shard.array), step):
        rows = slice(first, min(first + step, len(shard.array)))
        own = state.machine.backend.readout.shard(shard.array[rows], shard.high_bits)
        for rest in settings_of(others[len(spanned) - len(bits) :]):
            first_index = shard.high_bits | setting | rest
            yield rows, own, AmplitudeSlice(mask_of(spanned), first_index, spanned)


def pick(state: ShardedState, places: Masks) -> NDArray[Any]:
    """Return the amplitudes at some values of the index bits, (batch, places). Collective."""
    backend, shift = state.machine.backend, state.local_bits
    own = np.zeros((state.batch, len(places)), backend.dtype)
    for shard in state.shards(
        where=lambda high_bits: (places >> shift == high_bits >> shift).any()
    ):
        own += backend.readout.pick(shard.operand, places)
    return state.machine.world.sum(own)


def new_result(state: ShardedState, columns: int, dtype: DTypeLike, what: str) -> NDArray[Any]:
    """Allocate a host array of zeros, or raise `OutOfMemoryError` on every rank."""
    state.machine.require_host(state.batch * columns * np.dtype(dtype).itemsize, what)
    return np.zeros((state.batch, columns), dtype)


def assemble(
    state: ShardedState,
    qubits: Sequence[int],
    dtype: DTypeLike,
    what: str,
    share_of: Callable[[Shard, AmplitudeSlice], NDArray[Any]],
    where: Callable[[int], object] | None = None,
) -> NDArray[Any]:
    """Build a table over `qubits`, as the sum of the wanted shards' shares of each piece."""
    table = new_result(state, 1 << len(qubits), dtype, what)
    for shard in state.shards(where=where):
        for piece, amp_slice in amplitude_slices(state, shard, qubits):
            table[:, piece] += share_of(shard.operand, amp_slice)
    for piece, *_ in _pieces(state, qubits) if state.machine.world.size > 1 else ():
        table[:, piece] = state.machine.world.sum(table[:, piece])
    return table

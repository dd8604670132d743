"""Reduced density matrices, and their entropy. The first qubit is the lowest bit."""

from collections.abc import Iterable, Sequence

import numpy as np

from simulator.backends.base import DeviceArray
from simulator.backends.readout import PIECE, PIECE_BITS, AmplitudeSlice, Shard
from simulator.circuit.arrays import Matrix, Reals
from simulator.engine.state.sharded import OpenShard, ShardedState
from simulator.engine.state.slices import blocks, checked_qubits, new_result, settings_of
from simulator.engine.state.transfer import gather
from simulator.errors import InputError

# On the smaller side of a cut. Its density matrix then takes 4 GiB.
MAX_ENTROPY_QUBITS = 14
# A matrix product with so few rows and columns keeps a GPU less busy than one pass per diagonal.
_MOST_QUBITS_BY_DIAGONALS = 2
# Narrower matrices are summed as a stack of up to 2 ** 8, since one product would not fill a GPU.
_UNSTACKED_QUBITS, _MOST_STACK_BITS = 10, 8
# Each product reads and writes the sum, which goes unnoticed if it adds 2 ** this many columns.
_COLUMN_BITS = 10
# The least that is packed for one product, in bits.
_BLOCK_BITS = 22
_WIDE_BYTES = np.dtype(np.complex128).itemsize


def density_matrix(state: ShardedState, qubits: Iterable[int]) -> Matrix:
    """The state of some qubits with all others traced out, (batch, 2 ** k, 2 ** k)."""
    listed = checked_qubits(state.qubits, qubits)
    size, what = 1 << len(listed), f"a density matrix of {len(listed)} qubits"
    result = new_result(state, size * size, np.complex128, what).reshape(-1, size, size)
    places = [place for place, qubit in enumerate(listed) if qubit in state.qubit_map]
    if len(places) < len(listed):
        rows = np.array([*settings_of(places)])
        result[:, rows[:, None], rows] = density_matrix(state, [listed[n] for n in places])
        return result
    if len(listed) > state.local_bits:
        # The result is wider than a shard in both directions, so the state is small beside it.
        others = [qubit for qubit in state.held if qubit not in listed]
        rows = gather(state, listed + others).reshape(state.batch, -1, size).astype(np.complex128)
        return np.matmul(rows.swapaxes(1, 2), rows.conj(), out=result)

    if (stack := _summed_on_device(state, listed)) is not None:
        for lines in _pieces(size):
            result[0, lines] = _downloaded_sum(state, stack, lines)
        return result
    state.localize(listed)
    bits = state.qubit_map.bits(listed)
    add_share = _add_diagonals if len(bits) <= _MOST_QUBITS_BY_DIAGONALS else _add_products
    for shard in state.shards():
        add_share(state, shard, bits, result)
    for piece in np.split(result.reshape(-1), range(PIECE, result.size, PIECE)):
        piece[:] = state.machine.world.sum(piece)
    return result


def entropy(state: ShardedState, qubits: Sequence[int]) -> float:
    """The von Neumann entropy of some qubits of one state, scaled to norm 1, in bits."""
    inside = [qubit for qubit in qubits if qubit in state.qubit_map]
    side = min(inside, [qubit for qubit in state.held if qubit not in inside], key=len)
    if len(side) > MAX_ENTROPY_QUBITS:
        raise InputError(
            f"the smaller side of this cut has {len(side)} qubits in use, but the limit for an "
            f"entropy is {MAX_ENTROPY_QUBITS}. Cut nearer to one end."
        )
    # Either side has the same eigenvalues, and any order of its qubits.
    return entropy_of(_eigenvalues(state, sorted(side, key=state.qubit_map.__getitem__)))


def entropy_of(weights: Reals) -> float:
    """The entropy of a density matrix with these eigenvalues, scaled to the trace 1."""
    if not weights.sum() > 0:
        raise InputError("this state has the norm 0, so it has no entropy.")
    weights = weights[weights > 0] / weights.sum()
    return max(0.0, float(-weights @ np.log2(weights)))


def _eigenvalues(state: ShardedState, qubits: Sequence[int]) -> Reals:
    """Those of the density matrix of some held qubits. Rank 0 finds them for all."""
    machine, size, found = state.machine, 1 << len(qubits), np.zeros(0)
    backend, world = machine.backend, machine.world
    is_large = _UNSTACKED_QUBITS <= len(qubits) <= state.local_bits
    stack = _summed_on_device(state, qubits, 1 + backend.eigenvalue_copies) if is_large else None
    if stack is None:
        # LAPACK works on a copy.
        machine.require_host(2 * _WIDE_BYTES * size * size, f"the entropy of {len(qubits)} qubits")
        matrix = density_matrix(state, qubits)[0]
    else:
        for piece in _pieces(size) if world.size > 1 else ():
            backend.write(stack[0][piece], _downloaded_sum(state, stack, piece))
    with world.agreed():
        if world.rank == 0:
            found = np.linalg.eigvalsh(matrix) if stack is None else backend.eigenvalues(stack[0])
    return world.broadcast(found)


def _summed_on_device(
    state: ShardedState, qubits: Sequence[int], copies: int = 1
) -> DeviceArray | None:
    """Return a stack of matrices whose sum is this rank's share of one large state's.

    It is None if that would gain nothing, or unless rank 0 has room for `copies` of the stack.
    """
    machine, width = state.machine, len(qubits)
    is_large = state.local_bits > PIECE_BITS or width >= _UNSTACKED_QUBITS
    if state.batch > 1 or width <= _MOST_QUBITS_BY_DIAGONALS or not is_large:
        return None
    block_bits = min(state.local_bits, max(_BLOCK_BITS, width + _COLUMN_BITS))
    stack_bits = min(max(0, 2 * (_UNSTACKED_QUBITS - width)), _MOST_STACK_BITS)
    backend, size, count = machine.backend, 1 << width, 1 << stack_bits
    stack_bytes, block_bytes = _WIDE_BYTES * count * size * size, _WIDE_BYTES << block_bits
    if not machine.has_room(stack_bytes + 2 * block_bytes, copies * stack_bytes):
        return None
    state.localize(qubits)
    with machine.world.agreed():
        stack = backend.empty((count, size, size), np.complex128)
        buffers = backend.empty((2, 1, 1 << block_bits), np.complex128)
    backend.clear(stack)
    for whole in state.shards():
        for _, shard, block in blocks(state, whole, state.qubit_map.bits(qubits), most=block_bits):
            backend.add_product(*_factors(state, shard, block, buffers, width, stack_bits), stack)
    return stack


def _pieces(size: int) -> list[slice]:
    """Cut the rows of a square matrix into pieces that may travel."""
    step = max(1, PIECE // size)
    return [slice(first, first + step) for first in range(0, size, step)]


def _downloaded_sum(state: ShardedState, stack: DeviceArray, rows: slice) -> Matrix:
    """Add up some rows over the stacks of all ranks. A stack of several matrices is one piece."""
    own = state.machine.backend.download(stack if len(stack) > 1 else stack[0][rows])
    return state.machine.world.sum(own.sum(axis=0) if len(stack) > 1 else own)


def _factors(
    state: ShardedState,
    shard: Shard,
    block: AmplitudeSlice,
    buffers: DeviceArray,
    width: int,
    stack_bits: int = 0,
) -> tuple[DeviceArray, DeviceArray]:
    """Pack a block into two stacks, whose products sum over all but its lowest `width` bits."""
    bits, end = [*block.bits], len(block.bits) - stack_bits
    kets = buffers[0, : shard.rows].reshape(shard.rows << stack_bits, 1 << width, -1)
    bras = buffers[1, : shard.rows].reshape(shard.rows << stack_bits, -1, 1 << width)
    transposed = block._replace(bits=bits[width:end] + bits[:width] + bits[end:])
    state.machine.backend.readout.pack(shard, transposed, kets, "wide")
    state.machine.backend.readout.pack(shard, block, bras, "wide_conjugate")
    return kets, bras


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
    backend, buffers = state.machine.backend, None
    for rows, shard, block in blocks(state, whole, bits):
        if buffers is None:
            buffers = backend.empty((2, shard.rows, 1 << len(block.bits)), np.complex128)
        kets, bras = _factors(state, shard, block, buffers, len(bits))
        for lines in _pieces(1 << len(bits)):
            result[rows, lines] += backend.download(backend.matmul(kets[:, lines], bras))

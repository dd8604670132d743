"""Writing shards into one file, so that each of its pages has a single writer.

An NFS client rounds a write up to whole pages, which would undo another node's bytes in them. A
header shifts the amplitudes, so even a large shard ends inside a page. Bytes that fall in another
rank's page are handed to that rank.
"""

from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

from simulator.engine.state.qubit_map import IDLE
from simulator.engine.state.sharded import OpenShard, ShardedState
from simulator.engine.state.slices import stretches

# The largest page that Linux has on x86-64 and on Arm.
_PAGE_BYTES = 64 << 10


class Stray(NamedTuple):
    """Bytes at an offset of the file, in a page that rank `writer` writes."""

    writer: int
    offset: int
    data: bytes


def write_own_pages(state: ShardedState, file: BinaryIO, header_bytes: int) -> list[Stray]:
    """Write the shards, whose qubits must be the lowest, but for the strays that are returned."""
    return [stray for shard in state.shards() for stray in _write(state, shard, file, header_bytes)]


def _write(state: ShardedState, shard: OpenShard, file: BinaryIO, header_bytes: int) -> list[Stray]:
    strays = []
    for piece, stretch in stretches(state, shard, range(state.qubits)):
        amplitudes = state.machine.backend.readout.read(shard.operand, stretch)
        data, offset = amplitudes.data.cast("B"), header_bytes + piece.start * amplitudes.itemsize
        # Only what the header pushes over a page's end can have another writer than the rest.
        cut = max(len(data) - header_bytes, _PAGE_BYTES - offset % _PAGE_BYTES)
        for at, part in ((offset, data[:cut]), (offset + cut, data[cut:])):
            if (writer := _writer_at(state, at)) == state.machine.world.rank:
                file.seek(at)
                file.write(part)
            elif part:
                strays.append(Stray(writer, at, bytes(part)))
    return strays


def write_strays(strays: Iterable[Stray], rank: int, file: BinaryIO) -> None:
    """Write those of all ranks' strays that are in this rank's pages."""
    for writer, offset, data in strays:
        if writer == rank:
            file.seek(offset)
            file.write(data)


def _writer_at(state: ShardedState, offset: int) -> int:
    """Return the rank whose amplitudes would begin this offset's page, if there were no header.

    So rank 0 writes the header's page.
    """
    index = (offset - offset % _PAGE_BYTES) // state.machine.backend.dtype.itemsize
    bits = state.qubit_map.bits(range(state.qubits))
    place = sum((index >> qubit & 1) << bit for qubit, bit in enumerate(bits) if bit != IDLE)
    return place >> state.own_bits

"""Swapping amplitudes directly between the GPU memories of one node, over CUDA IPC."""

import itertools
import struct
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import cupy
import numpy as np

from simulator import _cuda
from simulator.backends.base import Backend, DeviceArray, Part, Selection
from simulator.distributed.world import World

# The driver packs smaller allocations together, and mapping one costs more than sending it.
SMALLEST_SHARD_BYTES = 2 << 20
# A swap of shorter runs than a cache line would fetch every line once for each partner.
_LINE_BYTES = 128

_HANDLE_BYTES = 64
_NOTE = struct.Struct(f"<{_HANDLE_BYTES}sQQQ")


class _Offer(NamedTuple):
    """An allocation, as its owner describes it. An address may be reused, but a serial never is."""

    handle: bytes
    serial: int
    address: int
    size: int

    def overlaps(self, other: "_Offer") -> bool:
        return (
            self.address < other.address + other.size and other.address < self.address + self.size
        )


class _Mapping:
    def __init__(self, offer: _Offer) -> None:
        self.offer = offer
        self.address: int = cupy.cuda.runtime.ipcOpenMemHandle(offer.handle)
        self.close = weakref.finalize(self, cupy.cuda.runtime.ipcCloseMemHandle, self.address)


class _Export:
    """One of this rank's shards, and the mappings of the same state's shards on its partners.

    It lives exactly as long as the shard. Ranks drop a state together, so they drop each other's
    mappings too, and its memory is freed without a word between them.
    """

    serials = itertools.count()

    def __init__(self, shard: DeviceArray, address: int) -> None:
        handle = cupy.cuda.runtime.ipcGetMemHandle(address)
        self.offer = _Offer(handle, next(self.serials), address, shard.nbytes)
        self.mappings: dict[tuple[World, int], _Mapping] = {}


# By the id of the shard.
_exports: dict[int, _Export] = {}


def _export(shard: DeviceArray, address: int) -> _Export:
    if id(shard) not in _exports:
        _exports[id(shard)] = _Export(shard, address)
        weakref.finalize(shard, _exports.pop, id(shard)).atexit = False
    return _exports[id(shard)]


def _mapped(export: _Export, owner: tuple[World, int], offer: _Offer) -> int:
    """The address at which this rank sees the offered shard."""
    known = export.mappings.get(owner)
    # A user's exit handler may run after the mappings have been closed.
    if known is None or not known.close.alive or known.offer.serial != offer.serial:
        # The owner has freed whatever lay at that address, though this rank may not yet have.
        for other in list(_exports.values()):
            old = other.mappings.get(owner)
            if old and (other is export or old.offer.overlaps(offer)):
                other.mappings.pop(owner).close()
        known = export.mappings[owner] = _Mapping(offer)
    return known.address


class PeerLink:
    """Exchanges amplitudes with ranks whose GPU memory this one can map.

    Every wait is on the host: a kernel that waited would lock out a rank on the same GPU.
    """

    def __init__(self, world: World, backend: Backend) -> None:
        self._world = world
        self._backend = backend
        self._stream = _cuda.UrgentStream()

    @staticmethod
    def suits(shard: DeviceArray) -> bool:
        return bool(shard.nbytes >= SMALLEST_SHARD_BYTES)

    def begin(
        self, shard: DeviceArray, group: dict[int, int], peers: Sequence[int], within: Part
    ) -> None:
        """Queue this rank's share of the swaps with its `peers`, once they are ready too.

        `group` maps each rank of the exchange to the value of the traded local bits that is bound
        for it.
        """
        rank, export = self._world.rank, _export(shard, self._backend.address(shard))
        notes = self._world.handshake(peers, _NOTE.pack(*export.offer))
        addresses = {rank: export.offer.address}
        for peer, note in zip(peers, notes, strict=True):
            addresses[peer] = _mapped(export, (self._world, peer), _Offer(*_NOTE.unpack(note)))

        traded = max(group.values())
        work = (shard.dtype.itemsize, self._stream.handle)
        if len(addresses) == len(group) and self._should_transpose(shard, traded, within):
            order = sorted(group, key=group.__getitem__)
            shards, count = [addresses[r] for r in order], shard.size >> within.mask.bit_count()
            _cuda.transpose_shards(shards, order.index(rank), traded, *within, count, *work)
            return
        mask = traded | within.mask
        count = shard.size >> mask.bit_count()
        for peer in peers:
            # Each of the two swaps half, which loads their link equally in both directions.
            first, end = (0, count // 2) if rank < peer else (count // 2, count)
            ours = Selection(addresses[rank], mask, group[peer] | within.value, first)
            theirs = Selection(addresses[peer], mask, group[rank] | within.value, first)
            _cuda.swap_amplitudes(ours, theirs, end - first, *work)

    def finish(self, peers: Sequence[int]) -> None:
        """Return when no rank is working on this rank's shard any more."""
        self._stream.synchronize()
        self._world.handshake(peers)

    def _should_transpose(self, shard: DeviceArray, traded: int, within: Part) -> bool:
        return bool(
            (traded & -traded) * shard.dtype.itemsize < _LINE_BYTES
            and traded.bit_count() <= _cuda.MAX_TRANSPOSED_BITS
            and shard.shape[-1] >> within.mask.bit_count() >> _cuda.TRANSPOSE_TILE_BITS
        )


def find_obstacles(world: World, backend: Backend) -> dict[int, str]:
    """Try IPC with every rank on this node. Returns those it fails with, and why. Collective."""
    others = [rank for rank in world.node_ranks if rank != world.rank]
    if backend.unmappable:
        return dict.fromkeys(others, backend.unmappable)
    offer: _Offer | str
    try:
        probe = backend.empty((SMALLEST_SHARD_BYTES // backend.dtype.itemsize,))
        backend.write(probe[:1], np.full(1, world.rank + 1, backend.dtype))
        backend.synchronize()
        offer = _Export(probe, backend.address(probe)).offer
    except (MemoryError, RuntimeError) as error:
        offer = str(error)
    offers = world.gather_all(offer)
    failures = {rank: why for rank in others if (why := _read_stamp(backend, offers[rank], rank))}
    # This also keeps every probe alive until all ranks have read it.
    reports = world.gather_all(failures)
    mirrored = {rank: why for rank, theirs in enumerate(reports) if (why := theirs.get(world.rank))}
    return mirrored | failures


def _read_stamp(backend: Backend, offer: _Offer | str, owner: int) -> str | None:
    if isinstance(offer, str):
        return offer
    try:
        mapping, stamp = _Mapping(offer), backend.empty((1,))
        backend.synchronize()
        stream = backend.copy_stream()
        stream.copy(Selection(backend.address(stamp)), Selection(mapping.address), 1)
        stream.wait()
        mapping.close()
    except (MemoryError, RuntimeError) as error:
        return str(error)
    return None if backend.download(stamp)[0] == owner + 1 else "mapped memory reads wrongly"

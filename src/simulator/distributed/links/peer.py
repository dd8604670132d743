"""Swapping amplitudes directly between the GPU memories of one node, over CUDA IPC."""

import math
import struct
from collections.abc import Callable, Sequence

from simulator.backends.base import DeviceArray
from simulator.backends.gpu_scope import gpu_scope
from simulator.distributed.links.base import AllToAll, Exchange
from simulator.distributed.links.driver import Driver
from simulator.distributed.waiting import wait_until
from simulator.distributed.world import World

# The driver packs smaller allocations together, and mapping one costs more than sending it.
SMALLEST_SHARD_BYTES = 2 << 20
# A swap of shorter runs than a cache line would fetch every line once for each partner.
_LINE_BYTES = 128
# An allocation's IPC handle, its address in its owner's process, and the shard's offset in it.
_OFFER = struct.Struct("<64sQQ")


class PeerLink:
    """Exchanges amplitudes with ranks whose GPU memory this one can map. A world has one.

    CUDA forbids freeing memory that another process has mapped. So this holds on to every shard
    that it has exported, until `unmap` has heard from the partners. The world's calls end with
    that, and between them a dropped state is freed at once.

    Every wait is on the host: a kernel that waited would lock out a rank on the same GPU.
    """

    def __init__(self, world: World, driver: Driver) -> None:
        self._world = world
        self._driver = driver
        # By an allocation's address: its handle, and an array that keeps it alive.
        self._exports: dict[int, tuple[bytes, DeviceArray]] = {}
        # By a partner and its allocation's address: the address in this process.
        self._mappings: dict[tuple[int, int], int] = {}
        self._partners: set[int] = set()
        # Exports that this rank is done with, each with a test of whether its partners are.
        self._retired: list[tuple[object, Callable[[], bool]]] = []
        world.calls.endings.append(self.unmap)

    def start(self, exchange: Exchange, partners: Sequence[int]) -> None:
        """Queue this rank's share of the swaps, once its partners are ready too."""
        rank, item_bytes = self._world.rank, exchange.shard.dtype.itemsize
        addresses = {rank: exchange.address} | self._map(exchange, partners)
        if isinstance(exchange, AllToAll) and self._should_transpose(exchange):
            group, count = exchange.group, exchange.count
            order = sorted(group, key=group.__getitem__)
            shards, place = [addresses[member] for member in order], order.index(rank)
            self._driver.transpose(
                shards, place, exchange.traded, exchange.within, count * len(group), item_bytes
            )
            return
        for partner in partners:
            count = exchange.count_for(partner)
            # Each of the two swaps half, which loads their link equally in both directions.
            first, end = (0, count // 2) if rank < partner else (count // 2, count)
            ours = exchange.bound_for(partner).skipping(first)
            theirs = exchange.bound_for(rank)._replace(address=addresses[partner]).skipping(first)
            self._driver.swap(ours, theirs, end - first, item_bytes)

    def finish(self, partners: Sequence[int]) -> None:
        self._driver.synchronize()
        self._world.handshake(partners)

    def unmap(self, patience: float = math.inf) -> None:
        """Close this rank's mappings, and let go of its shards when its partners have too.

        All ranks call this at the same point. If a partner takes more than `patience` seconds, the
        shards are kept until the next time.
        """
        if self._partners:
            with gpu_scope():
                self._driver.synchronize()
                while self._mappings:
                    self._driver.unmap(self._mappings.popitem()[1])
            self._retired.append((self._exports, self._world.notify(sorted(self._partners))))
            self._exports, self._partners = {}, set()
        if patience == math.inf:
            self._world.wait(self._drop_retired)
        else:
            wait_until(self._drop_retired, patience)

    def _drop_retired(self) -> bool:
        self._retired = [entry for entry in self._retired if not entry[1]()]
        return not self._retired

    def _map(self, exchange: Exchange, partners: Sequence[int]) -> dict[int, int]:
        """Offer the shard to the partners, and return the addresses of theirs."""
        own = self._driver.allocation_of(exchange.shard)
        if own not in self._exports:
            self._exports[own] = self._driver.export(own), exchange.shard
        self._partners.update(partners)
        offer = _OFFER.pack(self._exports[own][0], own, exchange.address - own)
        addresses = {}
        for partner, note in zip(partners, self._world.handshake(partners, offer), strict=True):
            handle, allocation, offset = _OFFER.unpack(note)
            if (partner, allocation) not in self._mappings:
                self._mappings[partner, allocation] = self._driver.map(handle)
            addresses[partner] = self._mappings[partner, allocation] + offset
        return addresses

    def _should_transpose(self, exchange: AllToAll) -> bool:
        """Whether one kernel trades for the whole group. All of its ranks must answer alike."""
        shard, traded = exchange.shard, exchange.traded
        part = shard.shape[-1] >> exchange.within.mask.bit_count()
        return bool(
            exchange.is_all_mapped
            and (traded & -traded) * shard.dtype.itemsize < _LINE_BYTES
            and traded.bit_count() <= self._driver.max_transposed_bits
            and part >> self._driver.transpose_tile_bits
        )

"""Whether a job fits, judged before anything is allocated."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from simulator import host_memory
from simulator.backends.choice import Gpu
from simulator.distributed import cgroups
from simulator.distributed.links.buffered import BUFFERS, STEP_BYTES
from simulator.distributed.world import World
from simulator.errors import OutOfMemoryError

# Any standard gate fits in a shard of this many qubits, and so does any fused block.
MIN_LOCAL_BITS = 4
# Memory is measured, and the ranks meet, only once this much has been asked for since the last
# time. A training loop makes thousands of tiny states.
UNMEASURED_BYTES = 16 << 20
# The most that plans, sampling, observables and files hold beside a shard.
_WORKSPACE_BYTES = 192 << 20
# A spilled state leaves each rank this much, and one part in so many of what is free.
_RESERVE_BYTES, _RESERVE_PARTS = 256 << 20, 64
# No index has more bits than this, so no larger shard need be considered.
_INDEX_BITS = 64
# More ranks than this are no advice to give.
_MOST_RANK_BITS = 20


def buffer_bytes(shard_bytes: int, ranks: int, on_gpu: bool) -> int:
    """Bound what a rank needs beside its shard, in the memory that holds the shard."""
    mpi_link = BUFFERS * STEP_BYTES["device" if on_gpu else "host"]
    return min(_WORKSPACE_BYTES, 2 * shard_bytes) + (mpi_link if ranks > 1 else 0)


class Pool(NamedTuple):
    """Memory that is drawn on by every rank which reports the same `key`.

    The system hands out host memory when it is first written, so `available` may still include
    some that is `promised` to this rank's shards.
    """

    key: Hashable
    name: str
    available: int
    promised: int = 0


class Supply(NamedTuple):
    """The bytes that some ranks have between them, beside a `reserve` that is left alone."""

    name: str
    available: int
    ranks: int
    reserve: int = 0

    @property
    def share(self) -> int:
        return self.available // self.ranks

    def __str__(self) -> str:
        sharers = f" for {self.ranks} ranks" if self.ranks > 1 else ""
        beside = f", beside a reserve of {size_text(self.reserve)}" * (self.reserve > 0)
        return f"{self.name} has {size_text(self.available)} free{sharers}{beside}"


class MemoryRequest(NamedTuple):
    """A batch of states on 2 ** `rank_bits` ranks."""

    qubits: int
    rank_bits: int
    batch: int
    dtype: np.dtype[Any]
    on_gpu: bool
    # How many such batches there are at once.
    copies: int = 1
    has_buffers: bool = True

    @property
    def shard_bytes(self) -> int:
        return self.batch * self.dtype.itemsize << self.qubits - self.rank_bits

    @property
    def peak_bytes(self) -> int:
        buffers = buffer_bytes(self.shard_bytes, 1 << self.rank_bits, self.on_gpu)
        return self.copies * self.shard_bytes + self.has_buffers * buffers

    @property
    def subject(self) -> str:
        count = self.batch * self.copies
        return f"{count} states of " * (count > 1) + f"{self.qubits} qubits in {self.dtype}"

    @property
    def place(self) -> str:
        return f" on each of {1 << self.rank_bits} ranks" if self.rank_bits else ""

    def under_cap(self) -> "MemoryRequest":
        """Return the request as a device cap counts it, which on the CPU is without buffers."""
        return self._replace(has_buffers=self.on_gpu)

    def describe(self) -> str:
        shard, peak = self.copies * self.shard_bytes, self.peak_bytes
        parts = f" (shard {size_text(shard)}, buffers {size_text(peak - shard)})"
        return f"{self.subject} need {size_text(peak)}{self.place}{parts * self.has_buffers}"

    def refusal_on_each(self, ranks: int, subject: str, supply: Supply) -> str:
        """Say that it does not fit on each of some ranks, of which any number can share it."""
        place = f" on each of {ranks} ranks" * (ranks > 1)
        text = f"{subject} needs {size_text(self.peak_bytes)}{place}, but {supply}."
        room = supply.share - buffer_bytes(supply.share // 4, 2, self.on_gpu)
        needed = -(-ranks * self.copies * self.shard_bytes // max(room, 1))
        if not ranks < needed <= 1 << _MOST_RANK_BITS or room <= 0:
            return text
        unit = "ranks on GPUs" if self.on_gpu else "ranks"
        fewer = ", or half as many with --precision single" * (self.dtype == np.complex128)
        return f"{text} Use about {needed:,} {unit} with {size_text(supply.share)} each{fewer}."

    def advise(self, share: int) -> str:
        """Say what would fit if every rank had `share` bytes."""
        sizes = range(self.rank_bits + 1, min(self.qubits, self.rank_bits + _INDEX_BITS))
        most = max((n for n in sizes if self._replace(qubits=n).peak_bytes <= share), default=0)
        if not most:
            return "Free some memory, or run fewer ranks there."
        advice = f"At most {most} qubits fit."
        bits = self.rank_bits + self.qubits - most
        if bits <= _MOST_RANK_BITS:
            unit = "ranks on GPUs" if self.on_gpu else "ranks"
            advice += f" Use {1 << bits} {unit} with {size_text(share)} each"
            if self.dtype == np.complex128:
                fewer = "the same ranks" if bits == self.rank_bits + 1 else 1 << bits - 1
                advice += f", or {fewer} with --precision single"
            advice += "."
        return advice


def host_pools(world: World, promised: int = 0) -> list[Pool]:
    """List the node's memory and every limit on this rank's use of it. Page cache is free.

    `promised` is what this rank has allocated but not yet written, which the kernel does not count.
    """
    node, host = world.nodes[world.rank], world.host
    pools = [Pool(("node", node), f"host {host}", host_memory.available_bytes(), promised)]
    for folder, left in cgroups.memory_left():
        name = f"the memory limit (cgroup) on {host}"
        pools.append(Pool(("cgroup", node, folder), name, left, promised))
    for name, left in host_memory.left_under_ulimits():
        pools.append(Pool((name, world.rank), f"rank {world.rank}'s {name}", left))
    return pools


def gpu_pools(world: World, gpu: Gpu, free: int) -> list[Pool]:
    """List the pools of a GPU that reports `free` bytes, net of all ranks' contexts."""
    if gpu.integrated:
        # Its memory is the host's, of which CUDA would count the page cache as used.
        return host_pools(world)
    return [Pool(gpu.uuid, f"GPU {gpu.device} on {world.host}", free)]


def tightest(claims: Iterable[Sequence[Pool]]) -> Supply:
    """Find the pool that has the least memory per rank, given the pools of each rank."""
    shared: dict[Hashable, list[Pool]] = {}
    for pools in claims:
        for pool in pools:
            shared.setdefault(pool.key, []).append(pool)
    supplies = []
    for views in shared.values():
        left = min(view.available for view in views) - sum(view.promised for view in views)
        supplies.append(Supply(views[0].name, max(0, left), len(views)))
    return min(supplies, key=lambda supply: supply.share)


def less_reserve(supply: Supply) -> Supply:
    """Take a reserve off a supply, which a spilled state would otherwise fill completely.

    The system can reclaim no pinned memory, and the driver needs tables for it on both sides.
    """
    reserve = supply.ranks * _RESERVE_BYTES + supply.available // _RESERVE_PARTS
    return supply._replace(available=max(0, supply.available - reserve), reserve=reserve)


def require_own_host(nbytes: int, what: str) -> None:
    """Raise `OutOfMemoryError` unless this process can have so much. Does not communicate."""
    supply = tightest([host_pools(World.alone())]) if nbytes > UNMEASURED_BYTES else None
    if supply and supply.share < nbytes:
        raise OutOfMemoryError(f"{what} needs {size_text(nbytes)} of host memory, but {supply}.")


def size_text(size: int) -> str:
    units = ("KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    power = max(1, (size.bit_length() - 1) // 10)
    if power > len(units):
        return f"2^{size.bit_length() - 1} bytes"
    return f"{size / 1024**power:.1f} {units[power - 1]}"

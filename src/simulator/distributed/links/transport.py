"""Exchanges of index bits or of runs of amplitudes, over the link that joins each pair of ranks."""

from collections.abc import Mapping, Sequence

from simulator.backends.base import WHOLE, Backend, DeviceArray, Part
from simulator.backends.gpu_scope import gpu_scope
from simulator.distributed.links import peer
from simulator.distributed.links.base import AllToAll, Exchange, Link, RunSwap
from simulator.distributed.links.choice import choose_links
from simulator.distributed.links.driver import Driver
from simulator.distributed.links.matrix import LINKS, LinkMatrix
from simulator.distributed.links.mpi import MpiLink
from simulator.distributed.links.nccl import Communicator, NcclLink
from simulator.distributed.world import World
from simulator.errors import MachineError
from simulator.stopwatch import Phase

TRANSPORTS = ("auto", *LINKS)
# The transports that move GPU memory.
GPU_ONLY = ("peer", "cuda-mpi", "nccl")


def exchange_group(rank: int, swaps: Sequence[tuple[int, int]]) -> dict[int, int]:
    """Map each rank that trades with `rank` to the value of the local bits that it is sent.

    They come in rounds, `rank` itself first, so that two partners list each other in one place.
    """
    group = {rank: sum((rank >> rank_bit & 1) << local_bit for local_bit, rank_bit in swaps)}
    for local_bit, rank_bit in swaps:
        group |= {other ^ 1 << rank_bit: value ^ 1 << local_bit for other, value in group.items()}
    return group


def partners_in_rounds(rank: int, size: int) -> list[int | None]:
    """List the partner of `rank` in each round of a round robin, in which every pair meets once.

    With an odd `size`, each rank sits out one round, which is None.
    """
    # An odd number of ranks pair up by their sum. The one left over meets any further rank.
    circle = size - 1 + size % 2
    if rank == circle:
        return list(range(circle))
    last = circle if circle < size else None
    return [last if turn == rank else (2 * turn - rank) % circle for turn in range(circle)]


class Transport:
    """Carries out exchanges. Making one is collective.

    `name` lists the links in use, joined by "+", or is "none" on a single rank.
    """

    @gpu_scope()
    def __init__(self, world: World, backend: Backend, wanted: str = "auto") -> None:
        if wanted in GPU_ONLY and not backend.on_gpu:
            raise MachineError(
                f"the {wanted} transport moves GPU memory, but the back end is {backend.name}. "
                "Use the auto transport, or a GPU back end."
            )
        self._world, self.wanted = world, wanted
        self._backend = backend
        self.matrix = LinkMatrix(world.nodes, "staged", "staged")
        self.links: dict[str, Link] = {}
        if world.size > 1:
            self._open_links(wanted)
        self.name = self.matrix.name or "none"
        self.caution = self.matrix.caution

    def exchange(
        self, shard: DeviceArray, swaps: Sequence[tuple[int, int]], within: Part = WHOLE
    ) -> None:
        """Trade each (local bit, rank bit) in all rows, and return when `within` has arrived.

        All working ranks call this. Only the first part, whose value is 0, waits for the default
        stream, so that a pass can run on the parts that have arrived while the others travel.
        """
        if swaps:
            self.all_to_all(shard, exchange_group(self._world.rank, swaps), within)

    @gpu_scope()
    def all_to_all(
        self, shard: DeviceArray, group: Mapping[int, int], within: Part = WHOLE
    ) -> None:
        """Exchange within a group such as `exchange_group` gives. Only its ranks call this."""
        if within.value == 0:
            self._backend.synchronize()
        address = self._backend.address(shard)
        self._carry_out(AllToAll(shard, address, group, within, self.matrix.is_all_mapped(group)))

    @gpu_scope()
    def swap_parts(self, buffer: DeviceArray, counts: Sequence[int]) -> None:
        """Trade the first `counts[r]` amplitudes of `buffer[r]` with rank r, in place. Collective.

        There they are the first of the row for this rank. The contiguous buffer has one shape on
        all ranks, and two ranks have the same count for each other. A rank's own is ignored.
        """
        rank, size = self._world.rank, self._world.size
        rows, stride = buffer.shape
        wanted = {other: int(count) for other, count in enumerate(counts) if other != rank}
        if not rows == len(counts) == size or not all(0 <= n <= stride for n in wanted.values()):
            raise ValueError(f"{size} ranks cannot swap {counts} of a buffer of {buffer.shape}")
        self._backend.synchronize()
        address = self._backend.address(buffer)
        self._carry_out(RunSwap(buffer, address, partners_in_rounds(rank, size), wanted, stride))

    @gpu_scope()
    def swap_with(self, partner: int, array: DeviceArray) -> None:
        """Trade a contiguous array for the partner's, of equal size. Only those two call this."""
        if partner == self._world.rank or not 0 <= partner < self._world.size:
            raise ValueError(f"rank {self._world.rank} cannot swap with rank {partner}")
        self._backend.synchronize()
        address = self._backend.address(array)
        self._carry_out(RunSwap(array, address, [partner], {partner: array.size}, stride=0))

    def unmap(self) -> None:
        """Let go of the shards that were exchanged, so that dropped ones are freed. Collective."""
        self._world.calls.run_endings()

    def _carry_out(self, exchange: Exchange) -> None:
        """Trade with each partner over the link to it, and return when all has arrived."""
        mappable = exchange.shard.nbytes >= peer.SMALLEST_SHARD_BYTES
        partners: dict[str, list[int]] = {name: [] for name in LINKS}
        for other in exchange.rounds:
            if other is not None and exchange.count_for(other):
                partners[self.matrix.link(self._world.rank, other, mappable)].append(other)
        used = [(self.links[name], ranks) for name, ranks in partners.items() if ranks]
        with Phase.EXCHANGE:
            for link, ranks in used:
                link.start(exchange, ranks)
            for link, ranks in used:
                link.finish(ranks)

    def _open_links(self, wanted: str) -> None:
        world, backend = self._world, self._backend
        if not backend.on_gpu:
            with world.agreed():
                self.links["staged"] = MpiLink(world, backend, None, "host")
            return
        with world.agreed():
            driver = Driver(backend)
        self.matrix = matrix = choose_links(world, backend, driver, wanted)
        names = {matrix.inside_nodes, matrix.between_nodes}
        with world.agreed():
            if matrix.maps:
                # Not on the stream that NCCL may have, where each would wait for the other.
                self.links["peer"] = world.cached(
                    peer.PeerLink, lambda: peer.PeerLink(world, Driver(backend))
                )
            if "cuda-mpi" in names:
                self.links["cuda-mpi"] = MpiLink(world, backend, driver, "device")
            if "nccl" in names:
                self.links["nccl"] = NcclLink(world, backend, Communicator.of(world, driver))
            if "staged" in names:
                self.links["staged"] = MpiLink(world, backend, driver, "pinned")

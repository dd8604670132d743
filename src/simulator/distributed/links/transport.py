"""The exchange of local index bits with rank bits, and the choice of how amplitudes travel."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from simulator.backends.base import WHOLE, Backend, DeviceArray, Part, Selection
from simulator.distributed.links.mpi import BufferKind, MpiLink, SendRecv
from simulator.distributed.mpi.cuda_aware import cuda_awareness
from simulator.distributed.world import World
from simulator.errors import MachineError

if TYPE_CHECKING:
    from simulator.distributed.links.peer import PeerLink

TRANSPORTS = ("auto", "peer", "cuda-mpi", "staged")


def exchange_group(rank: int, swaps: Sequence[tuple[int, int]]) -> dict[int, int]:
    """The ranks that trade with `rank`, each with the value of the local bits that it is sent.

    They come in rounds, `rank` itself first, so that two partners list each other in one place.
    """
    group = {rank: sum((rank >> rank_bit & 1) << local_bit for local_bit, rank_bit in swaps)}
    for local_bit, rank_bit in swaps:
        group |= {other ^ 1 << rank_bit: value ^ 1 << local_bit for other, value in group.items()}
    return group


class Transport:
    """Carries out exchanges, over the best link to each rank. Making one is collective.

    `name` is a transport, two joined by "+", or "none" on a single rank.
    """

    def __init__(self, world: World, backend: Backend, wanted: str = "auto") -> None:
        self._world = world
        self._backend = backend
        self._peers: set[int] = set()
        self._link: PeerLink | None = None
        self.name = "none"
        # For the user, if the transport that they asked for may not work.
        self.caution: str | None = None
        if wanted in ("peer", "cuda-mpi") and not backend.on_gpu:
            raise MachineError(
                f"the {wanted} transport moves GPU memory, but the back end is {backend.name}. "
                "Use the auto transport, or a GPU back end."
            )
        if world.size == 1:
            return
        memory = self._choose_memory(wanted)
        with world.agreed():
            self.mpi_link = MpiLink(world, backend, memory)
        self.name = "cuda-mpi" if memory == "device" else "staged"
        if backend.on_gpu and wanted in ("auto", "peer"):
            self._link_peers(required=wanted == "peer")

    def exchange(
        self, shard: DeviceArray, swaps: Sequence[tuple[int, int]], within: Part = WHOLE
    ) -> None:
        """Trade each (local bit, rank bit) in all rows, and return when `within` has arrived.

        All working ranks call this. Only the first part, whose value is 0, waits for the default
        stream, so that a pass can run on the parts that have arrived while the others travel.
        """
        if not swaps:
            return
        if within.value == 0:
            self._backend.synchronize()
        group = exchange_group(self._world.rank, swaps)
        partners = list(group)[1:]
        link = self._link if self._link and self._link.suits(shard) else None
        peers = [rank for rank in partners if link and rank in self._peers]
        if link and peers:
            link.begin(shard, group, peers, within)
        mask, address = max(group.values()) | within.mask, self._backend.address(shard)
        rounds = [
            None
            if rank in peers
            else SendRecv(rank, Selection(address, mask, group[rank] | within.value))
            for rank in partners
        ]
        if any(rounds):
            self.mpi_link.trade(rounds, shard.size >> mask.bit_count())
        if link and peers:
            link.finish(peers)

    def _choose_memory(self, wanted: str) -> BufferKind:
        if not self._backend.on_gpu:
            return "host"
        # Even with peer, MPI carries the shards that are too small to be worth mapping.
        if wanted in ("staged", "peer"):
            return "pinned"
        with self._world.agreed():
            own = cuda_awareness()
        answers = dict(self._world.gather_all((own.verdict, own.evidence)))
        if set(answers) == {"yes"}:
            return "device"
        if wanted == "auto":
            return "pinned"
        if "no" in answers:
            raise MachineError(
                "the cuda-mpi transport needs a CUDA-aware MPI, and this one would crash on GPU "
                f"memory: {answers['no']}. {own.remedy} Or use the auto transport."
            )
        self.caution = (
            f"this MPI is not known to be CUDA-aware: {answers['unknown']}. If the run crashes, "
            "use the auto transport."
        )
        return "device"

    def _link_peers(self, required: bool) -> None:
        from simulator.distributed.links.peer import PeerLink, find_obstacles

        world = self._world
        obstacles = find_obstacles(world, self._backend)
        self._peers = set(world.node_ranks) - {world.rank} - set(obstacles)
        with world.agreed():
            self._link = PeerLink(world, self._backend)
            unreachable = set(range(world.size)) - {world.rank} - self._peers
            if required and unreachable:
                rank = min(unreachable)
                raise MachineError(
                    f"the peer transport cannot link ranks {world.rank} and {rank}: "
                    f"{obstacles.get(rank, 'they are on different nodes')}. Use the auto "
                    "transport, which takes peer wherever it works."
                )
        counts = set(world.gather_all(len(self._peers)))
        if counts != {0}:
            self.name = "peer" if counts == {world.size - 1} else f"peer+{self.name}"

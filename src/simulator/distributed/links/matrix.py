"""Which link joins each pair of ranks."""

import collections
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

# Two ranks, the lower one first.
Pair = tuple[int, int]

# Every rank starts an exchange's links in this order, so that partners meet on the same one.
LINKS = ("peer", "cuda-mpi", "nccl", "staged")


def pair_of(one: int, other: int) -> Pair:
    return min(one, other), max(one, other)


@dataclass(frozen=True)
class LinkMatrix:
    """The name of the link between any two ranks. Every rank holds the same matrix.

    With `maps`, two ranks on a node use "peer" unless they have an obstacle.
    """

    nodes: Sequence[int]
    inside_nodes: str
    between_nodes: str
    maps: bool = False
    obstacles: Mapping[Pair, str] = field(default_factory=dict)
    # For the user, if these links may not work, or are slower than the machine's could be.
    caution: str | None = None

    def link(self, one: int, other: int, mappable: bool = True) -> str:
        """Name the link between two ranks. A shard is `mappable` if it is large enough for IPC."""
        if self.nodes[one] != self.nodes[other]:
            return self.between_nodes
        is_mapped = mappable and self.maps and pair_of(one, other) not in self.obstacles
        return "peer" if is_mapped else self.inside_nodes

    def is_all_mapped(self, group: Collection[int]) -> bool:
        """Whether every two of these ranks are joined by "peer"."""
        return (
            self.maps
            and len({self.nodes[rank] for rank in group}) == 1
            and not any(one in group and other in group for one, other in self.obstacles)
        )

    @property
    def name(self) -> str:
        """The links that join any pair, such as "peer+nccl"."""
        sizes = collections.Counter(self.nodes).values()
        neighbours = sum(size * (size - 1) // 2 for size in sizes)
        mapped = neighbours - len(self.obstacles) if self.maps else 0
        uses = collections.Counter(peer=mapped)
        uses[self.inside_nodes] += neighbours - mapped
        uses[self.between_nodes] += len(sizes) - 1
        return "+".join(link for link in LINKS if uses[link])

"""Dividing the ranks into groups, each of which runs its own share of a job's states."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

# Splitting a state of no more qubits than this over ranks makes it no faster.
_UNSPLIT_QUBITS = 18
# So much longer may groups take by their shares of the work alone, and still be faster than all
# ranks together: single ranks, groups that spare the network, and any others.
_SOLO_SLACK, _NODE_SLACK, _SLACK = 2.0, 4.0, 1.34


class Load(NamedTuple):
    """States that can run apart: the most `bits` of one, the cost of the largest, and of all."""

    bits: int
    largest: float
    total: float


def groups_for(
    load: Load, nodes: Sequence[int], fits: Callable[[int], bool]
) -> list[list[int]] | None:
    """Return the smallest groups that have room and enough to do, or None for one of all ranks.

    `nodes` has the node of each rank, and `fits` tells whether a state fits a group of some size.
    """
    by_node: dict[int, list[int]] = {}
    for rank, node in enumerate(nodes):
        by_node.setdefault(node, []).append(rank)
    for size in (1 << bits for bits in range(len(nodes).bit_length() - 1)):
        is_inside = size <= min(map(len, by_node.values()))
        pools = (
            by_node.values() if is_inside else [[rank for own in by_node.values() for rank in own]]
        )
        groups = [group for pool in pools for group in _cut(pool, size)]
        if size == 1:
            is_busy = (
                load.bits <= _UNSPLIT_QUBITS
                or load.largest * len(nodes) <= _SOLO_SLACK * load.total
            )
        else:
            # All ranks together would be a power of two of them.
            turns, working = (
                -(-load.total // (load.largest * len(groups))),
                1 << len(nodes).bit_length() - 1,
            )
            slack = _NODE_SLACK if is_inside and len(by_node) > 1 else _SLACK
            is_busy = turns * load.largest / size <= slack * load.total / working
        if is_busy and fits(size):
            return groups
    return None


def _cut(ranks: list[int], size: int) -> Iterator[list[int]]:
    return (ranks[first : first + size] for first in range(0, len(ranks) - size + 1, size))

"""Ordering operations so that few qubits are alive at once.

A qubit is alive from an operation on it to the next reset. The order is greedy: the next reset is
the one whose past brings the fewest more qubits to life.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from simulator.circuit.events import Apply, Collapse, Step
from simulator.engine.rewrite.reuse.nodes import Node, split_operands

# The next reset is chosen among so many, in the program's order.
_CANDIDATES = 1024
# `least_width` looks at its answer after so many gates.
_GATES_PER_CHECK = 64


def is_reset(node: Node) -> bool:
    return isinstance(node.item, Collapse) and node.item.reset


class Graph:
    """What each of some nodes has to follow. Those that commute with Z on a qubit pass there.

    A life is a stretch in which one qubit is alive. Sets of lives are masks.
    """

    def __init__(self, nodes: Sequence[Node], alive: Collection[int]) -> None:
        self._nodes, self._at_start = nodes, (1 << len(alive)) - 1
        self._before: list[list[int]] = []
        # For each node, the lives that it and its past need.
        self._lives: list[int] = []
        lives, count = {qubit: 1 << n for n, qubit in enumerate(alive)}, len(alive)
        mixing, since = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
        by_serial: dict[int | None, int] = {}
        for place, node in enumerate(nodes):
            before = [own for qubit in node.diagonal for own in mixing[qubit]]
            for qubit in node.mixed:
                before += since.pop(qubit, []) or mixing[qubit]
                mixing[qubit] = [place]
            if node.condition:
                before += (by_serial[s] for s in node.condition.read.serials if s in by_serial)
            mask = 0
            for qubit in node.mixed + node.diagonal:
                if qubit not in lives:
                    lives[qubit], count = 1 << count, count + 1
                mask |= lives[qubit]
            for qubit in node.diagonal:
                since[qubit].append(place)
            for own in before:
                mask |= self._lives[own]
            if isinstance(node.item, Collapse):
                by_serial[node.item.serial] = place
                if node.item.reset:
                    del lives[node.item.qubit]
            self._before.append(before)
            self._lives.append(mask)

    def past(self, roots: Iterable[int], done: Collection[int] = ()) -> list[int]:
        """Return some nodes and all that they follow, in order, but for those that are `done`."""
        found, stack = set[int](), [*roots]
        while stack:
            if (place := stack.pop()) not in found and place not in done:
                found.add(place)
                stack += self._before[place]
        return sorted(found)

    def with_free_nodes(self, places: Sequence[int]) -> list[int]:
        """Add all the nodes that can follow these without another life."""
        lives = self._at_start
        for place in places:
            lives |= self._lives[place]
        return [place for place, own in enumerate(self._lives) if not own & ~lives]

    def order(self, places: Sequence[int]) -> list[int]:
        """Order some nodes, among which is the past of each."""
        resets = dict.fromkeys(place for place in places if is_reset(self._nodes[place]))
        done, lives = dict[int, None](), self._at_start
        while resets:
            candidates = islice(resets, _CANDIDATES)
            best = min(candidates, key=lambda place: (self._lives[place] & ~lives).bit_count())
            for place in self.past([best], done):
                done[place] = resets.pop(place, None)
            lives |= self._lives[best]
        return [*done, *(place for place in places if place not in done)]


def least_width(steps: Sequence[Step], qubits: Collection[int]) -> int:
    """Return a quick bound below the qubits that any order of some steps has alive at once."""
    whole, mixing = {q: 1 << q for q in qubits}, {q: 1 << q for q in qubits}
    for step in steps:
        if not isinstance(step, Apply):
            break
        gates = step.operation.gates
        for first in range(0, len(gates), _GATES_PER_CHECK):
            for mixed, diagonal in map(split_operands, gates[first : first + _GATES_PER_CHECK]):
                mask = 0
                for qubit in mixed:
                    mask |= whole.get(qubit, 0)
                for qubit in diagonal:
                    mask |= mixing.get(qubit, 0)
                for qubit in mixed:
                    whole[qubit] = mixing[qubit] = mask
                for qubit in diagonal:
                    whole[qubit] = whole.get(qubit, 0) | mask
            if (least := min(map(int.bit_count, whole.values()))) >= len(qubits) - 1:
                return least
    return min(map(int.bit_count, whole.values()))

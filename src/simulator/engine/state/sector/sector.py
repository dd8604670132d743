"""A sector, and the smallest one that some moves of ones keep to.

Masks are over wires, which are places among the qubits that a state holds.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import Masks, map_bits
from simulator.circuit.masks import mask_of, members

# As in cpp/sector/strings.hpp.
MOST_SIDE_WIRES = 31
MOST_WIRES = 2 * MOST_SIDE_WIRES
# Each pass has tables for the strings of a set. One of those costs as much as so many amplitudes.
_STRING_COST = 64
# Up to this cost two sets are kept apart, even if one would be cheaper.
_SMALL_COST = 1 << 24


class Moves(NamedTuple):
    """Ways in which a basis state can change: each sets the wires `gained`, and clears `lost`."""

    gained: Masks
    lost: Masks

    @staticmethod
    def joined(parts: Iterable["Moves"]) -> "Moves":
        none = np.zeros(0, np.uint64)
        return Moves(*map(np.concatenate, zip((none, none), *parts, strict=True)))

    def relabelled(self, wires: Sequence[int]) -> "Moves":
        """Return them with each wire w at `wires[w]`."""
        return Moves(*(map_bits(masks, [1 << wire for wire in wires]) for masks in self))

    def change(self, wires: int) -> NDArray[np.int8]:
        """Return how many ones each move adds to some wires."""
        gained, lost = (np.bitwise_count(masks & np.uint64(wires)) for masks in self)
        return np.asarray(gained.view(np.int8) - lost.view(np.int8))


@dataclass(frozen=True)
class Sector:
    """The basis states of the `held` qubits that have so many ones in each of at most two `sets`.

    Of the wires in no set, those in `fixed_ones` are 1 and the others 0.
    """

    held: tuple[int, ...]
    sets: tuple[int, ...]
    counts: tuple[int, ...]
    fixed_ones: int

    @staticmethod
    def around(held: tuple[int, ...], state: int, sets: Sequence[int]) -> "Sector":
        """Return the sector with these sets that has a basis state."""
        counts = tuple((state & wires).bit_count() for wires in sets)
        return Sector(held, tuple(sets), counts, state & ~sum(sets))

    @staticmethod
    def reached(held: tuple[int, ...], state: int, moves: Moves) -> "Sector":
        """Return a small sector that moves, which keep the total of ones, never leave."""
        choices = dict.fromkeys(_conserved_sets(moves, rule) for rule in _PAIRINGS)
        varying = ([own for own in sets if state & own not in (0, own)] for sets in choices)
        sectors = (Sector.around(held, state, as_two(sets, state)) for sets in varying)
        return min(sectors, key=lambda sector: sector.size)

    @cached_property
    def size(self) -> int:
        """Its number of amplitudes."""
        return math.prod(map(math.comb, map(int.bit_count, self.sets), self.counts))

    @property
    def fixed(self) -> int:
        return (1 << len(self.held)) - 1 & ~sum(self.sets)

    @property
    def example(self) -> int:
        """One of its basis states."""
        pairs = zip(self.sets, self.counts, strict=True)
        return self.fixed_ones | sum(mask_of([*members(own)][:count]) for own, count in pairs)

    @property
    def moves(self) -> Moves:
        """Moves that lead from any of its basis states to every other."""
        hops = [(own & -own, 1 << wire) for own in self.sets for wire in members(own & own - 1)]
        return Moves(*np.array(hops, np.uint64).reshape(-1, 2).T.copy())

    def relabelled(self, wires: Sequence[int], held: tuple[int, ...]) -> "Sector":
        """Return it with each wire w at `wires[w]`, among these qubits."""
        *sets, ones = (mask_of(wires[w] for w in members(m)) for m in (*self.sets, self.fixed_ones))
        return Sector(held, tuple(sets), self.counts, ones)

    def holding(self, held: tuple[int, ...]) -> "Sector":
        """Return it among more qubits, which are 0."""
        return self.relabelled([*map(held.index, self.held)], held)

    def __str__(self) -> str:
        sizes = map(int.bit_count, self.sets)
        parts = [f"{count} of {size}" for count, size in zip(self.counts, sizes, strict=True)]
        return f"{' and '.join(parts)} qubits at 1" if parts else "one basis state"


def as_two(sets: Sequence[int], state: int) -> tuple[int, ...]:
    """Join disjoint sets into the two, or the one, whose sector around a state is cheapest."""

    def strings(wires: int) -> int:
        return math.comb(wires.bit_count(), (state & wires).bit_count())

    def cost(pair: tuple[int, int]) -> float:
        most = max(map(strings, pair))
        fits = max(map(int.bit_count, pair)) <= MOST_SIDE_WIRES
        return math.prod(map(strings, pair)) + _STRING_COST * most if fits else math.inf

    first, second = 0, 0
    for wires in sorted(sets, key=lambda wires: (-wires.bit_count(), wires)):
        choices = (first | wires, second), (first, second | wires)
        first, second = min(choices, key=cost) if second or not first else choices[1]
    if second and cost((first, second)) <= max(strings(first | second), _SMALL_COST):
        return tuple(sorted((first, second)))
    return (first | second,) if first else ()


def merged(sets: Iterable[int]) -> list[int]:
    """Join the sets that overlap."""
    disjoint: list[int] = []
    for wires in sets:
        overlapping = sum(own for own in disjoint if own & wires)
        disjoint = [own for own in disjoint if not own & wires] + [wires | overlapping]
    return disjoint


# A double excitation does not show which of its ones goes where. These pick the set that the lowest
# one goes to: for spins that come in blocks, and for spins that alternate.
_Pairing = Callable[[int, list[int]], int]
_EVEN_WIRES = 0x5555555555555555
_PAIRINGS: tuple[_Pairing, ...] = (
    lambda source, targets: targets[0],
    lambda source, targets: min(
        targets, key=lambda own: bool(own & _EVEN_WIRES) != bool(source & _EVEN_WIRES)
    ),
)


def _conserved_sets(moves: Moves, pairing: _Pairing) -> tuple[int, ...]:
    """Split the wires that some moves flip into sets that each keep their number of ones."""
    flips = moves.gained | moves.lost
    is_hop = np.bitwise_count(flips) == 2
    singles = (1 << wire for wire in members(int(np.bitwise_or.reduce(flips))))
    hops = merged(np.unique(flips[is_hop]).tolist())
    sets = sorted([*hops, *(own for own in singles if not own & sum(hops))], key=_lowest)
    moves = Moves(moves.gained[~is_hop], moves.lost[~is_hop])
    while len(moves.gained):
        changes = np.array([moves.change(own) for own in sets])
        involved = np.count_nonzero(changes, axis=0)
        if not (is_open := involved > 0).any():
            break
        plainest = changes[:, np.where(is_open, involved, len(sets) + 1).argmin()].tolist()
        sources = [own for own, change in zip(sets, plainest, strict=True) if change < 0]
        targets = [own for own, change in zip(sets, plainest, strict=True) if change > 0]
        sets = sorted(merged([*sets, sources[0] | pairing(sources[0], targets)]), key=_lowest)
        moves = Moves(moves.gained[is_open], moves.lost[is_open])
    return tuple(sets)


def _lowest(wires: int) -> int:
    return wires & -wires

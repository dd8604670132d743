"""The sectors in which two states, or a state and its image, have the same rows and columns."""

from dataclasses import replace

import numpy as np

from simulator.circuit.masks import members
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.representations.sector.operators import moves_of
from simulator.engine.state.sector.layout import Layout
from simulator.engine.state.sector.sector import MOST_WIRES, Moves, Sector, as_two, merged


def common_layouts(first: Layout, second: Layout) -> tuple[Layout, Layout] | None:
    """Return layouts with the same sets that contain two others, or None if that is too wide."""
    held = tuple(sorted({*first.sector.held, *second.sector.held}))
    if len(held) > MOST_WIRES:
        return None
    left, right = first.holding(held), second.holding(held)
    own, theirs = left.sector, right.sector
    differing = (own.fixed_ones ^ theirs.fixed_ones) & own.fixed & theirs.fixed
    sets = merged([*own.sets, *theirs.sets, *(1 << wire for wire in members(differing))])
    like = next((one for one in (right, left) if {*one.sector.sets} == {*sets}), None)
    like = like or _laid_out(
        Sector.around(held, theirs.example, as_two(sets, theirs.example)), right
    )
    return _around(like, own.example), _around(like, theirs.example)


def layouts_for_image(layout: Layout, paulis: PauliSum) -> tuple[Layout, Layout] | None:
    """Return a layout that contains a state, and one for its image, if a sector has all of that."""
    held = tuple(sorted({*layout.sector.held, *paulis.flipped}))
    if len(held) > MOST_WIRES or (moves := moves_of(paulis, held)) is None:
        return None
    layout, totals = layout.holding(held), moves.change((1 << len(held)) - 1)
    if (totals != totals[:1]).any():
        return None
    # All moves change each set alike if the differences between them change none.
    steps = moves
    if totals.any():
        gained, lost = moves.gained & ~moves.gained[0], moves.lost & ~moves.lost[0]
        undone = Moves(moves.lost[0] & ~moves.lost, moves.gained[0] & ~moves.gained)
        if (gained & undone.gained).any() or (lost & undone.lost).any():
            return None
        steps = Moves(gained | undone.gained, lost | undone.lost)
    state = layout.sector.example
    reached = Sector.reached(held, state, Moves.joined([layout.sector.moves, steps]))
    # An operator that adds or takes ones can also change wires that have all been alike.
    flipped = int(np.bitwise_or.reduce(moves.gained | moves.lost)) if totals.any() else 0
    loose = flipped & reached.fixed
    sets = as_two([*reached.sets, loose], state) if loose else reached.sets
    changes = [moves.change(wires) for wires in sets]
    if totals.any() and any((own != own[0]).any() for own in changes):
        sets, changes = (sum(sets),), [totals]
    if {*sets} != {*layout.sector.sets}:
        layout = _laid_out(Sector.around(held, state, sets), layout)
    by_set = {
        own: int(change[0]) for own, change in zip(sets, changes, strict=True) if totals.any()
    }
    pairs = zip(layout.sector.sets, layout.sector.counts, strict=True)
    counts = [(count + by_set.get(own, 0), own.bit_count()) for own, count in pairs]
    # Where no state has so many ones, the image is zero in any sector.
    possible = tuple(min(max(count, 0), size) for count, size in counts)
    return layout, replace(layout, sector=replace(layout.sector, counts=possible))


def _laid_out(sector: Sector, like: Layout) -> Layout:
    return Layout.of(sector, like.ranks, like.undealt)


def _around(like: Layout, state: int) -> Layout:
    return replace(like, sector=Sector.around(like.sector.held, state, like.sector.sets))

"""Advancing many cursors of one program together, so that their paths can share a batch.

A block is all that a cursor asks for until it has to read an outcome, or ends. Cursors whose blocks
differ only in their gates stay together, and those that come to the same place merge.
"""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.events import Apply, Cursor, Finish, Read, Step
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence

# A cursor is compared with this many others. Past that, their variables really do differ.
_MOST_COMPARED = 16
# Gates that only some rows run take a table in every row. With more variants, rows part ways.
_MOST_VARIANTS = 16


class BasicBlock(NamedTuple):
    """The joint steps of some cursors, which `Apply.only` counts from 0.

    Attributes:
        members: Their places among the cursors that were advanced.
        ends: For each of them, what it stopped at. These differ at most in `Finish.bits`.
        cursors: The distinct cursors that are left, and in `merged` each member's among them.
    """

    members: list[int]
    steps: list[Step]
    ends: list[Read | Finish]
    cursors: list[Cursor]
    merged: NDArray[np.intp]


class _Own(NamedTuple):
    """One cursor's block: the gates before each of its other steps, and those after the last."""

    member: int
    cursor: Cursor
    gaps: list[list[Apply]]
    others: list[Step]
    end: Read | Finish


def next_blocks(cursors: Sequence[Cursor]) -> list[BasicBlock]:
    """Advance each cursor, and sort them into those that can go on together."""
    kinds: dict[Hashable, list[_Own]] = {}
    for member, cursor in enumerate(cursors):
        own = _advanced(member, cursor)
        kinds.setdefault(_outline(own) if cursors[1:] else None, []).append(own)
    return [_joint(part) for alike in kinds.values() for part in _with_few_variants(alike)]


def _advanced(member: int, cursor: Cursor) -> _Own:
    gaps: list[list[Apply]] = [[]]
    others: list[Step] = []
    while not isinstance(event := cursor.advance(), Read | Finish):
        if not isinstance(event, Apply):
            others.append(event)
            gaps.append([])
        elif len(event.gates):
            gaps[-1].append(event)
    return _Own(member, cursor, gaps, others, event)


def _outline(own: _Own) -> Hashable:
    end = own.end
    if isinstance(end, Read):
        return *own.others, end.serials, *end.readout_errors.items()
    return *own.others, None, *end.measured.items(), None, *end.serials.items()


def _identity(apply: Apply) -> Hashable:
    return apply.gates.key, None if apply.angles is None else apply.angles.tobytes()


def _with_few_variants(alike: list[_Own]) -> list[list[_Own]]:
    if len(alike) <= _MOST_VARIANTS:
        return [alike]
    variants: dict[Hashable, list[_Own]] = {}
    for own in alike:
        variants.setdefault(tuple(tuple(map(_identity, gap)) for gap in own.gaps), []).append(own)
    listed = list(variants.values())
    return [
        [own for variant in listed[first : first + _MOST_VARIANTS] for own in variant]
        for first in range(0, len(listed), _MOST_VARIANTS)
    ]


def _joint(alike: Sequence[_Own]) -> BasicBlock:
    steps: list[Step] = []
    for place in range(len(alike[0].gaps)):
        steps += _joint_gates([own.gaps[place] for own in alike])
        steps += alike[0].others[place : place + 1]
    cursors: list[Cursor] = []
    merged = np.empty(len(alike), np.intp)
    for place, own in enumerate(alike):
        rivals = cursors[:_MOST_COMPARED] if isinstance(own.end, Read) else ()
        twins = (number for number, other in enumerate(rivals) if own.cursor.agrees_with(other))
        merged[place] = next(twins, len(cursors))
        cursors += [own.cursor] * int(merged[place] == len(cursors))
    return BasicBlock(
        [own.member for own in alike], steps, [own.end for own in alike], cursors, merged
    )


def _joint_gates(gaps: Sequence[list[Apply]]) -> list[Apply]:
    """Steps that give each cursor its own gates. What all begin or end with is run once."""
    if len(gaps) == 1:
        return gaps[0]
    owners: dict[Hashable, list[int]] = {}
    for owner, gap in enumerate(gaps):
        owners.setdefault(tuple(map(_identity, gap)), []).append(owner)
    # In an order that does not depend on the rows', so that plans are found again.
    groups = [tuple(owners[key]) for key in sorted(owners, key=repr)]
    variants = [gaps[group[0]] for group in groups]
    first, last = _common_ends([[*map(_identity, variant)] for variant in variants])
    middles = [variant[first : len(variant) - last] for variant in variants]
    before, after = variants[0][:first], variants[0][len(variants[0]) - last :]
    if all(len(middle) == 1 for middle in middles):
        singles = [middle[0] for middle in middles]
        head, tail = _common_gates(singles)
        size = len(singles[0].gates)
        before += _part(singles[0], 0, head)
        after = _part(singles[0], size - tail, size) + after
        middles = [_part(one, head, len(one.gates) - tail) for one in singles]
    own = zip(groups, middles, strict=True)
    masked = [Apply(one.gates, one.angles, group) for group, middle in own for one in middle]
    return [*before, *masked, *after]


def _common_ends(lists: Sequence[Sequence[object]]) -> tuple[int, int]:
    """How many items all the lists begin with, and how many of the rest they end with."""

    def shared(sequences: Sequence[Sequence[object]]) -> int:
        columns = zip(*sequences, strict=False)
        return sum(1 for _ in takewhile(lambda c: c.count(c[0]) == len(c), columns))

    first = shared(lists)
    return first, shared([items[first:][::-1] for items in lists])


def _common_gates(applies: Sequence[Apply]) -> tuple[int, int]:
    return _common_ends([_comparable(apply) for apply in applies])


def _comparable(apply: Apply) -> list[object]:
    """Each gate in a form that is equal only for gates that do the same."""
    angles = iter(() if apply.angles is None else apply.angles[0].tolist())

    def form(gate: Gate) -> object:
        if apply.gates.symbols and gate.params:
            numbers = (p if isinstance(p, float | int) else next(angles) for p in gate.params)
            return gate._replace(params=tuple(numbers))
        return gate if gate.table is None else (gate._replace(table=None), gate.table.tobytes())

    return [*map(form, apply.gates.gates)]


def _part(apply: Apply, start: int, stop: int) -> list[Apply]:
    if start == stop:
        return []
    gates, columns = _slice(apply.gates, start, stop)
    return [Apply(gates, None if apply.angles is None else apply.angles[:, columns])]


@lru_cache(maxsize=256)
def _slice(gates: GateSequence, start: int, stop: int) -> tuple[GateSequence, NDArray[np.intp]]:
    return gates.subsequence(range(start, stop))

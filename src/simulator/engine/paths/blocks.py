"""Advancing many cursors of one program together, so that their paths can share a batch.

A basic block is all that a cursor asks for until it has to read an outcome, or ends. Cursors whose
blocks differ only in their gates stay together, and those that come to the same place merge.
"""

from collections.abc import Hashable, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.caches import cached
from simulator.circuit.events import (
    Apply,
    Collapse,
    Cursor,
    Evolve,
    Finish,
    Initialize,
    Operate,
    Read,
    Snapshot,
    Step,
)
from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import bytes_of

# Gates that only some rows run take a table in every row. With more variants, rows part ways.
_MOST_VARIANTS = 16
_FIRST = np.zeros(1, np.intp)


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
    gaps: list[list[Operate]]
    others: list[Initialize | Collapse | Snapshot]
    end: Read | Finish


def next_blocks(cursors: Sequence[Cursor], most_variants: int = _MOST_VARIANTS) -> list[BasicBlock]:
    """Advance each cursor, and sort them into those that can go on together."""
    if len(cursors) == 1:
        steps = []
        while not isinstance(event := cursors[0].advance(), Read | Finish):
            steps += [event] * (not isinstance(event, Apply) or bool(event.operation.gates))
        return [BasicBlock([0], steps, [event], [*cursors], _FIRST)]
    kinds: dict[Hashable, list[_Own]] = {}
    for member, cursor in enumerate(cursors):
        own = _advanced(member, cursor)
        kinds.setdefault(_outline(own), []).append(own)
    return [
        _joint(part)
        for alike in kinds.values()
        for part in _with_few_variants(alike, most_variants)
    ]


def _advanced(member: int, cursor: Cursor) -> _Own:
    gaps: list[list[Operate]] = [[]]
    others: list[Initialize | Collapse | Snapshot] = []
    while not isinstance(event := cursor.advance(), Read | Finish):
        if not isinstance(event, Apply | Evolve):
            others.append(event)
            gaps.append([])
        elif len(event.operation):
            gaps[-1].append(event)
    return _Own(member, cursor, gaps, others, event)


def _outline(own: _Own) -> Hashable:
    end = own.end
    if isinstance(end, Read):
        return *own.others, end.serials, end.by_row, *end.readout_errors.items()
    return *own.others, None, *end.measured.items(), None, *end.serials.items()


def _identity(apply: Operate) -> Hashable:
    return apply.operation.key, None if apply.angles is None else apply.angles.tobytes()


def _with_few_variants(alike: list[_Own], most: int) -> list[list[_Own]]:
    if len(alike) <= most:
        return [alike]
    variants: dict[Hashable, list[_Own]] = {}
    for own in alike:
        variants.setdefault(tuple(tuple(map(_identity, gap)) for gap in own.gaps), []).append(own)
    listed = list(variants.values())
    return [
        [own for variant in listed[first : first + most] for own in variant]
        for first in range(0, len(listed), most)
    ]


def _joint(alike: Sequence[_Own]) -> BasicBlock:
    steps: list[Step] = []
    for place in range(len(alike[0].gaps)):
        steps += _joint_gates([own.gaps[place] for own in alike])
        steps += alike[0].others[place : place + 1]
    keys = [own.cursor.key if isinstance(own.end, Read) else None for own in alike]
    distinct = dict(zip(keys, (own.cursor for own in alike), strict=True))
    numbers = {key: number for number, key in enumerate(distinct)}
    cursors, merged = [*distinct.values()], np.array([numbers[key] for key in keys], np.intp)
    return BasicBlock(
        [own.member for own in alike], steps, [own.end for own in alike], cursors, merged
    )


def _joint_gates(gaps: Sequence[list[Operate]]) -> list[Operate]:
    """Make steps that give each cursor its own gates. What all begin or end with is run once."""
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
    singles = [own[0] for own in middles if len(own) == 1 and isinstance(own[0], Apply)]
    if len(singles) == len(middles):
        head, tail = _common_gates(singles)
        size = len(singles[0].operation)
        before += _part(singles[0], 0, head)
        after = _part(singles[0], size - tail, size) + after
        middles = [_part(one, head, len(one.operation) - tail) for one in singles]
    own = zip(groups, middles, strict=True)
    masked = [one._replace(only=group) for group, middle in own for one in middle]
    return [*before, *masked, *after]


def _common_ends(lists: Sequence[Sequence[object]]) -> tuple[int, int]:
    """Count the items that all the lists begin with, and those of the rest that they end with."""

    def shared(sequences: Sequence[Sequence[object]]) -> int:
        columns = zip(*sequences, strict=False)
        return sum(1 for _ in takewhile(lambda c: c.count(c[0]) == len(c), columns))

    first = shared(lists)
    return first, shared([items[first:][::-1] for items in lists])


def _common_gates(applies: Sequence[Apply]) -> tuple[int, int]:
    return _common_ends([_comparable(apply) for apply in applies])


def _comparable(apply: Apply) -> list[object]:
    """Put each gate in a form that is equal only for gates that do the same."""
    angles = iter(() if apply.angles is None else map(np.ndarray.tobytes, apply.angles.T))

    def form(gate: Gate) -> object:
        if apply.operation.symbols and gate.params:
            numbers = (next(angles) if isinstance(p, Symbol) else p for p in gate.params)
            return gate._replace(params=()), *numbers
        return gate if gate.table is None else (gate._replace(table=None), gate.table.tobytes())

    return [*map(form, apply.operation.gates)]


def _part(apply: Apply, start: int, stop: int) -> list[Operate]:
    if start == stop:
        return []
    gates, columns = _slice(apply.operation, start, stop)
    return [Apply(gates, None if apply.angles is None else apply.angles[:, columns])]


@cached(lambda _, gates, *span: 2 * bytes_of(gates))
def _slice(gates: GateSequence, start: int, stop: int) -> tuple[GateSequence, NDArray[np.intp]]:
    return gates.subsequence(range(start, stop))

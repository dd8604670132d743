"""A program as a list of single operations, for as far as all its paths have the same ones.

Feed-forward becomes a condition on each gate that it decides. Outcome s of the program has the
serial 2s here. A measured qubit is also reset, with its true outcome under 2s + 1, and flipped back
if that was 1. So it needs no amplitudes for as long as nothing else comes after that flip.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from simulator.circuit.arrays import Angles
from simulator.circuit.events import Apply, Collapse, Cursor, Evolve, Finish, Initialize, Read, Step
from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.patterns import gate_pattern
from simulator.circuit.gates.table import GATE_TYPES
from simulator.circuit.limits import MAX_QUBITS
from simulator.circuit.noise.model import ReadoutError
from simulator.circuit.operators.evolution import Evolution
from simulator.engine.paths.blocks import next_blocks
from simulator.errors import InputError

# Every answer to a `Read` is tried, for up to this many outcomes.
_MOST_OUTCOMES = 10
# Classical code that reads so often is left to run as the paths come to it.
_MOST_READS = 10_000


class Condition(NamedTuple):
    """Holds if the outcomes that `read` asks for are one of `answers`."""

    read: Read
    answers: frozenset[tuple[int, ...]]


class Node(NamedTuple):
    """One operation. It commutes with Z on the qubits `diagonal`, and `mixed` are its others."""

    item: Gate | Evolution | Initialize | Collapse
    mixed: tuple[int, ...]
    diagonal: tuple[int, ...] = ()
    angles: Angles | None = None
    condition: Condition | None = None
    # It is no channel, so moving a measurement past it would change the outcomes.
    is_barrier: bool = False

    @property
    def key(self) -> Hashable:
        """What is equal only for nodes that do the same."""
        item: Any = self.item
        if isinstance(item, Gate):
            constants = (None if isinstance(own, Symbol) else own for own in item.params)
            item = (
                item._replace(params=(), table=None),
                None if item.table is None else item.table.tobytes(),
                *constants,
            )
        condition = self.condition and (self.condition.read.serials, self.condition.answers)
        return item, condition, None if self.angles is None else self.angles.tobytes()


def collapse_node(step: Collapse) -> Node:
    return Node(step, (step.qubit,))


def doubled_read(read: Read) -> Read:
    return Read(tuple(2 * own for own in read.serials), doubled(read.readout_errors), read.by_row)


def doubled(errors: Mapping[int, ReadoutError]) -> dict[int, ReadoutError]:
    return {2 * serial: value for serial, value in errors.items()}


def unrolled(cursor: Cursor) -> tuple[list[Node], Read | Finish, Cursor]:
    """Use up a cursor. Return its nodes, and the end or the `Read` at which its paths part."""
    (block,) = next_blocks([cursor])
    nodes = [*nodes_of(block.steps)]
    for _ in range(_MOST_READS):
        read = block.ends[0]
        if isinstance(read, Finish) or read.by_row or len(read.serials) > _MOST_OUTCOMES:
            break
        answers = list(product((0, 1), repeat=len(read.serials)))
        cursors = [block.cursors[0].copy() for _ in answers]
        for own, answer in zip(cursors, answers, strict=True):
            own.answer(dict(zip(read.serials, answer, strict=True)), 0)
        try:
            joint, *others = next_blocks(cursors, most_variants=len(cursors))
        except InputError:
            # It is a fault only if some shot has those outcomes.
            break
        if others or joint.cursors[1:] or any(end != joint.ends[0] for end in joint.ends):
            break
        block = joint
        nodes += nodes_of(block.steps, doubled_read(read), answers)
    return nodes, block.ends[0], block.cursors[0]


def nodes_of(
    steps: Sequence[Step], read: Read | None = None, answers: Sequence[tuple[int, ...]] = ()
) -> Iterator[Node]:
    """Take steps apart. One that is `only` for some cursors is for their answers to `read`."""
    for step in steps:
        if isinstance(step, Apply | Evolve):
            condition = None
            if read and step.only is not None:
                condition = Condition(read, frozenset(answers[own] for own in step.only))
            yield from _operation_nodes(step, condition)
        elif isinstance(step, Initialize):
            yield Node(step, step.qubits, is_barrier=step.overwrites)
        elif isinstance(step, Collapse):
            serial = None if step.serial is None else 2 * step.serial
            yield collapse_node(replace(step, serial=serial))
            if serial is not None and not step.reset:
                was_one = Condition(Read((serial + 1,)), frozenset([(1,)]))
                yield collapse_node(Collapse(step.qubit, reset=True, serial=serial + 1))
                yield Node(Gate("x", (step.qubit,)), (step.qubit,), condition=was_one)


def _operation_nodes(step: Apply | Evolve, condition: Condition | None) -> Iterator[Node]:
    if isinstance(step, Evolve):
        own = step.operation
        controls = own.controls + own.open_controls
        yield Node(own, own.qubits, controls, step.angles, condition, not own.is_unitary)
        return
    first, is_barrier = 0, not step.operation.is_unitary
    for gate in step.operation.gates:
        angles = None
        if step.angles is not None and (count := sum(isinstance(p, Symbol) for p in gate.params)):
            angles = step.angles[:, first : (first := first + count)]
        if gate.operands:
            yield Node(gate, *split_operands(gate), angles, condition, is_barrier)


def split_operands(gate: Gate) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the qubits that a gate may mix, and those on which it commutes with Z."""
    count = _diagonal_operands(gate.name)
    return gate.qubits[count:], gate.qubits[:count] + gate.controls + gate.open_controls


@cache
def _diagonal_operands(name: str) -> int:
    """Count the first qubits of a kind of gate on which it commutes with Z at all angles."""
    if (kind := GATE_TYPES.get(name)) is None:
        return MAX_QUBITS if name == "diagonal" else 0
    pattern = gate_pattern(Gate(name, (), (Symbol(),) * kind.params))
    is_diagonal = not (pattern - np.diag(pattern.diagonal())).any()
    return kind.controls + kind.targets * is_diagonal

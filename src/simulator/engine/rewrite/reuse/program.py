"""A program whose qubits take turns in a few slots of the state.

Each qubit is measured as soon as its last gate is done, and reset for the next. That only moves
operations past others that they commute with, so it holds under any noise. Where paths part for
good, as in a loop, the program is rewritten a segment at a time as the shots come to it.
"""

from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from simulator.caches import Cache
from simulator.circuit.events import (
    Apply,
    Collapse,
    Cursor,
    Event,
    Evolve,
    Finish,
    Initialize,
    Read,
    Step,
)
from simulator.circuit.gates.gate import Gate, moved
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.programs import DynamicProgram, Program
from simulator.engine.readout.sampled import Measurements, RecordedSamples, Samples
from simulator.engine.rewrite.reuse.nodes import (
    Condition,
    Node,
    collapse_node,
    doubled,
    doubled_read,
    nodes_of,
    unrolled,
)
from simulator.engine.rewrite.reuse.ordering import Graph, is_reset

# An estimate for the caches, of a gate as a node and in a sequence.
_NODE_BYTES = 1000


def reusing(program: Program, samples: Samples, alive: Sequence[int]) -> tuple[Program, Samples]:
    """Rewrite a program for one readout. The qubits `alive` at its start keep their own slots."""
    start = program.cursor
    # Other readouts take the place of the last measurements, which therefore have to wait.
    if isinstance(program, DynamicProgram) and isinstance(samples, Measurements):
        start = program.eager or start

    def cursor(parameters: NDArray[Any]) -> Cursor:
        inner, slots = start(parameters), _Slots(program.qubits, alive)
        first = _Segment(inner, samples, [], slots, frozenset())
        return _ReusingCursor(first, Cache(), inner.least_probability)

    narrow = DynamicProgram(
        program.qubits,
        frozenset(),
        may_touch_more=True,
        widest=max(program.widest, samples.widest),
        cursor=cursor,
        code=program.code,
        noise_width=program.noise_width,
        scratch=program.scratch,
    )
    if isinstance(samples, Measurements):
        return narrow, Measurements(None)
    return narrow, RecordedSamples(None, recorded=samples.qubits or ())


class _Slots:
    """The slot of each qubit that is alive, and those that are free, longest first."""

    def __init__(self, qubits: int, alive: Sequence[int]) -> None:
        self.of, self.free = {qubit: qubit for qubit in alive}, deque[int]()
        self._unused = [slot for slot in reversed(range(qubits)) if slot not in self.of]

    def copy(self) -> Self:
        twin = type(self)(0, ())
        twin.of, twin.free, twin._unused = self.of.copy(), self.free.copy(), self._unused.copy()
        return twin

    def reserve(self, nodes: Sequence[Node]) -> None:
        """Add all the slots that some nodes need at once, so that measurements can wait longest."""
        alive, most = set(self.of), len(self.of)
        for node in nodes:
            alive.update(node.mixed + node.diagonal)
            most = max(most, len(alive))
            alive.difference_update(node.mixed if is_reset(node) else ())
        for _ in range(most - len(self.of) - len(self.free)):
            self.free.append(self._unused.pop())

    def place(self, node: Node) -> Node:
        """Return a node as it acts on the slots."""
        for qubit in node.mixed + node.diagonal:
            if qubit not in self.of:
                self.of[qubit] = self.free.popleft()
        if isinstance(item := node.item, Gate):
            return node._replace(item=moved(item, self.of))
        if isinstance(item, Evolution):
            return node._replace(item=item.moved(self.of))
        if isinstance(item, Initialize):
            return node._replace(item=replace(item, qubits=tuple(self.of[q] for q in item.qubits)))
        slot = self.of[item.qubit]
        if item.reset:
            self.free.append(self.of.pop(item.qubit))
        return node._replace(item=replace(item, qubit=slot))


class _Instruction(NamedTuple):
    step: Step
    condition: Condition | None


class _Segment:
    """The rewritten steps up to the program's end, or up to a `Read` at which paths part.

    It begins with the nodes that an `earlier` one let wait. `collapsed` has the serials that
    have collapsed.
    """

    def __init__(
        self,
        cursor: Cursor,
        samples: Samples,
        earlier: Sequence[Node],
        slots: _Slots,
        collapsed: frozenset[int],
    ) -> None:
        own, end, self._cursor = unrolled(cursor)
        self._samples, self._slots, self._collapsed = samples, slots, collapsed
        nodes = [*earlier, *own]
        if isinstance(end, Finish):
            nodes, end = self._with_measurements(nodes, end)
        else:
            end = doubled_read(end)
        order = self._order(nodes, end)
        self._rest = [nodes[place] for place in sorted({*range(len(nodes))} - {*order})]
        slots.reserve([nodes[place] for place in order])
        placed = [slots.place(nodes[place]) for place in order]
        steps = [node.item for node in placed if isinstance(node.item, Collapse)]
        slot_of = {step.serial: step.qubit for step in steps}
        self._collapsed |= {serial for serial in slot_of if serial is not None}
        if isinstance(end, Finish):
            serials = {bit: end.serials[bit] for bit in end.measured}
            end = replace(end, measured={b: slot_of[s] for b, s in serials.items() if s in slot_of})
        else:
            # A later segment does not know their slots, so they cannot be left to its samples.
            placed = [*map(_at_once, placed)]
        self.instructions = [*_instructions(placed)]
        self.end, self.nbytes = end, _NODE_BYTES * len(nodes)

    @cached_property
    def key(self) -> Hashable:
        """What is equal for segments after whose `Read` the same would follow."""
        slots = frozenset(self._slots.of.items()), tuple(self._slots.free)
        return self._cursor.key, slots, *(node.key for node in self._rest)

    def following(self, outcomes: Mapping[int, int], row: int) -> "_Segment":
        cursor = self._cursor.copy()
        cursor.answer({serial // 2: bit for serial, bit in outcomes.items()}, row)
        return _Segment(cursor, self._samples, self._rest, self._slots.copy(), self._collapsed)

    def _with_measurements(self, nodes: list[Node], end: Finish) -> tuple[list[Node], Finish]:
        """Add the final measurements as collapses, keep what can affect a result, and reset all."""
        known = {*self._collapsed, *(n.item.serial for n in nodes if isinstance(n.item, Collapse))}
        bits, measured, samples = end.bits, dict(end.measured), self._samples
        serials = {bit: 2 * serial for bit, serial in end.serials.items()}
        if not isinstance(samples, Measurements):
            # Its outcomes become further bits, in the place of the program's own measurements.
            first = 2 + max(own or 0 for own in (0, *known, *serials.values()))
            measured = dict(enumerate(samples.qubits or (), len(bits)))
            bits, serials = bits + (0,) * len(measured), serials | {b: first + b for b in measured}
            nodes += nodes_of([Apply(samples.basis)] if samples.basis else [])
        final = {
            serials[bit]: qubit for bit, qubit in measured.items() if serials[bit] not in known
        }
        nodes += (collapse_node(Collapse(qubit, serial=serial)) for serial, qubit in final.items())
        if not any(node.is_barrier for node in nodes):
            roots = _results(nodes, {serials[bit] for bit in measured})
            nodes = [nodes[place] for place in Graph(nodes, self._slots.of).past(roots)]
        alive = dict.fromkeys(self._slots.of)
        for node in nodes:
            alive |= dict.fromkeys(node.mixed + node.diagonal)
            if is_reset(node):
                del alive[node.mixed[0]]
        nodes += (collapse_node(Collapse(qubit, reset=True)) for qubit in alive)
        return nodes, Finish(bits, measured, serials, doubled(end.readout_errors))

    def _order(self, nodes: Sequence[Node], end: Read | Finish) -> Sequence[int]:
        if any(node.is_barrier for node in nodes):
            return range(len(nodes))
        graph = Graph(nodes, self._slots.of)
        if isinstance(end, Finish):
            return graph.order(range(len(nodes)))
        roots = _results(nodes, {*end.serials})
        return graph.order(graph.with_free_nodes(graph.past(roots)))


def _at_once(node: Node) -> Node:
    if isinstance(node.item, Collapse):
        return node._replace(item=replace(node.item, is_needed=True))
    return node


def _results(nodes: Sequence[Node], serials: set[int]) -> list[int]:
    """List the places of the collapses that have these serials, or decide a result themselves."""
    return [
        place
        for place, node in enumerate(nodes)
        if isinstance(step := node.item, Collapse)
        and (step.decides_a_result or step.serial in serials)
    ]


def _instructions(nodes: Sequence[Node]) -> Iterator[_Instruction]:
    """Make steps of nodes, with one for each run of gates under one condition."""
    for (is_gate, _), group in groupby(nodes, lambda n: (type(n.item) is Gate, id(n.condition))):
        run = [*group]
        if is_gate:
            columns = [node.angles for node in run if node.angles is not None]
            rows = max(map(len, columns), default=0)
            tables = [np.broadcast_to(own, (rows, own.shape[1])) for own in columns]
            gates = GateSequence(cast(Gate, node.item) for node in run)
            yield _Instruction(
                Apply(gates, np.hstack(tables) if tables else None), run[0].condition
            )
        for item, _, _, angles, condition, _ in () if is_gate else run:
            step = Evolve(item, angles) if isinstance(item, Evolution) else cast(Step, item)
            yield _Instruction(step, condition)


@dataclass
class _ReusingCursor:
    """A place in the segment that comes from `origin`. `known` is the answer to the last `Read`."""

    segment: _Segment
    segments: Cache[Hashable, _Segment]
    least_probability: float
    place: int = 0
    known: Mapping[int, int] | None = None
    origin: Hashable = None

    @property
    def key(self) -> Hashable:
        is_last = self.place == len(self.segment.instructions)
        return self.segment.key if is_last else (self.origin, self.place)

    def advance(self) -> Event:
        while self.place < len(self.segment.instructions):
            step, condition = self.segment.instructions[self.place]
            answer = condition and tuple(map((self.known or {}).get, condition.read.serials))
            if condition and answer and None in answer:
                self.known = None
                return condition.read
            self.place += 1
            if condition is None or answer in condition.answers:
                return step
        return self.segment.end

    def answer(self, outcomes: Mapping[int, int], row: int) -> None:
        if self.place < len(self.segment.instructions):
            self.known = outcomes
            return
        key = self.segment.key, row, *outcomes.values()
        if (following := self.segments.get(key)) is None:
            following = self.segment.following(outcomes, row)
            self.segments.put(key, following, following.nbytes)
        self.segment, self.origin, self.place, self.known = following, key, 0, None

    def copy(self) -> Self:
        return replace(self)

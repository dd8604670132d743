"""What a job runs: a program, whose parameters each row of the job fills in."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Angles, Places
from simulator.circuit.events import Apply, Cursor, Event, Evolve, Finish, Initialize, Snapshot
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import bytes_of
from simulator.circuit.noise.channels import noise_width
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.predicated import Record

Operation = GateSequence | Evolution


def operations_of(items: Iterable[Gate | Evolution]) -> Iterator[Operation]:
    """Yield each evolution, and each run of gates between them as one sequence."""
    for kind, run in groupby(items, type):
        listed: list[Any] = [*run]
        yield from [GateSequence(listed)] if kind is Gate else listed


def step_of(operation: Operation, angles: Angles | None) -> Apply | Evolve:
    if isinstance(operation, Evolution):
        return Evolve(operation, angles)
    return Apply(operation, angles)


@dataclass(frozen=True, eq=False)
class StaticProgram:
    """A program of one basic block. Its parameters are the angles of all symbols, in order.

    The amplitudes in `prepared` are set first, each on qubits of its own. `snapshots` come last.
    `origin_of` finds what the caller wrote for the gate at some place, if it can, for a message.
    """

    qubits: int
    operations: tuple[Operation, ...]
    finish: Finish
    prepared: tuple[Initialize, ...] = ()
    snapshots: tuple[Snapshot, ...] = ()
    origin_of: Callable[[int], object] | None = field(default=None, compare=False)

    may_branch = may_touch_more = False
    outcomes = 0

    @cached_property
    def touched(self) -> frozenset[int]:
        return frozenset[int]().union(*(own.touched for own in (*self.operations, *self.prepared)))

    @cached_property
    def widest(self) -> int:
        return max((own.widest for own in self.operations), default=0)

    @cached_property
    def scratch(self) -> int:
        return max((own.scratch for own in self.operations), default=0)

    @cached_property
    def noise_width(self) -> int:
        return noise_width(channel for own in self.operations for channel in own.channels)

    @cached_property
    def gates(self) -> int:
        return sum(map(len, self.operations))

    @property
    def size(self) -> int:
        return self.gates

    @cached_property
    def entries(self) -> int:
        return sum(own.entries for own in self.operations)

    @cached_property
    def symbol_starts(self) -> list[int]:
        """The column of each operation's first symbol, and last the number of symbols."""
        return [0, *accumulate(len(own.symbols) for own in self.operations)]

    @cached_property
    def nbytes(self) -> int:
        """An estimate of its memory, for the caches that keep it."""
        return sum(
            own.hamiltonian.nbytes if isinstance(own, Evolution) else bytes_of(own)
            for own in self.operations
        ) + sum(step.amplitudes.nbytes for step in self.prepared)

    def code(self) -> object:
        return self.prepared, [own.key for own in self.operations], self.snapshots, self.finish

    def cursor(self, parameters: NDArray[Any]) -> Cursor:
        return Replay([*self.prepared, *self.steps(parameters), *self.snapshots, self.finish])

    def steps(self, angles: Angles) -> list[Apply | Evolve]:
        starts = self.symbol_starts
        spans = zip(self.operations, starts, starts[1:], strict=False)
        return [step_of(own, angles[:, first:end]) for own, first, end in spans]

    def tail(self, symbol: int) -> "StaticProgram":
        """Return all from the gate of a symbol on, which is what its derivative has to undo."""
        place = next(n for n, end in enumerate(self.symbol_starts[1:]) if symbol < end)
        first, *rest = self.operations[place:]
        if isinstance(first, GateSequence):
            first = first.tail(symbol - self.symbol_starts[place])
        return StaticProgram(self.qubits, (first, *rest), self.finish)

    def part(self, places: Sequence[int]) -> tuple["StaticProgram", Places]:
        """Return the program with only some gates and evolutions, and their symbols' columns."""
        wanted, first = np.array(places, np.intp), 0
        operations: list[Operation] = []
        columns = [np.zeros(0, np.intp)]
        for operation, start in zip(self.operations, self.symbol_starts, strict=False):
            own = wanted[(first <= wanted) & (wanted < first + len(operation))] - first
            first += len(operation)
            if len(own):
                kept, symbols = operation.subsequence(own.tolist())
                operations.append(kept)
                columns.append(start + symbols)
        return replace(self, operations=tuple(operations), origin_of=None), np.concatenate(columns)


@dataclass(frozen=True, eq=False)
class DynamicProgram:
    """A program with mid-circuit measurements, which is known only through its cursors.

    Attributes:
        touched: The qubits that its gates are known to act on.
        may_touch_more: Some of its gates compute their qubits.
        cursor: Gives a cursor at the start, for some rows of parameters.
        code: Gives something to hash that is equal for programs that do the same.
        noise_width: A bound on that of the channels that it may meet.
        scratch: How many more states its evolutions need while they run.
        forgetful: Gives a `Forgetful` cursor, unless `cursor` does.
        eager: Gives one that puts no measurement off past a `Read`, unless `cursor` does.
        record: Gives its steps for all outcomes at once. It needs one if it reads any.
        size, outcomes: About how many gates and measurements a path has.
    """

    qubits: int
    touched: frozenset[int]
    may_touch_more: bool
    widest: int
    cursor: Callable[[NDArray[Any]], Cursor]
    code: Callable[[], object]
    noise_width: int = 0
    scratch: int = 0
    forgetful: Callable[[NDArray[Any]], Cursor] | None = None
    eager: Callable[[NDArray[Any]], Cursor] | None = None
    record: Record | None = None
    size: int = 0
    outcomes: int = 0

    may_branch = True
    gates = entries = 0


Program = StaticProgram | DynamicProgram


@dataclass
class Replay:
    """A cursor over events that are known beforehand, none of them a `Read`."""

    events: Sequence[Event]
    place: int = 0
    least_probability: float = 0.0

    @property
    def key(self) -> Hashable:
        return self.place

    def advance(self) -> Event:
        self.place += 1
        return self.events[self.place - 1]

    def answer(self, outcomes: Mapping[int, int], row: int) -> None:
        raise AssertionError("there is no outcome to read")

    def copy(self) -> Self:
        return replace(self)

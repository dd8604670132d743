"""What a job runs: a program with its inputs bound, for one row of them or for many."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from simulator.circuit.arrays import Angles
from simulator.circuit.events import Apply, Cursor, Event, Finish, Initialize, Snapshot
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.noise.channels import noise_width


@dataclass(frozen=True, eq=False)
class StaticProgram:
    """One run of gates. Its rows differ only in `angles`, (rows, symbols), so they run together.

    The amplitudes in `prepared` are set first, each on qubits of its own. `snapshots` come last.
    """

    qubits: int
    gates: GateSequence
    angles: Angles
    finish: Finish
    prepared: tuple[Initialize, ...] = ()
    snapshots: tuple[Snapshot, ...] = ()

    @property
    def rows(self) -> int:
        return len(self.angles)

    @property
    def touched(self) -> frozenset[int]:
        return self.gates.touched.union(*(step.qubits for step in self.prepared))

    @property
    def widest(self) -> int:
        return self.gates.widest

    @property
    def scratch(self) -> int:
        return self.gates.scratch

    @property
    def noise_width(self) -> int:
        return noise_width(self.gates.channels)

    def cursor(self, row: int) -> Cursor:
        angles = self.angles[row : row + 1]
        return _Replay([*self.prepared, Apply(self.gates, angles), *self.snapshots, self.finish])


@dataclass(frozen=True, eq=False)
class DynamicProgram:
    """A program with mid-circuit measurements, whose rows run one at a time.

    Attributes:
        touched: The qubits that its gates are known to act on.
        may_touch_more: Some of its gates compute their qubits.
        cursor: Gives a cursor at the start of a row.
        code: Gives something to hash that is equal for programs that do the same.
        inputs: Something to hash for the values in all rows.
        noise_width: A bound on that of the channels that it may meet.
        scratch: How many more states its gates need while they run.
    """

    qubits: int
    rows: int
    touched: frozenset[int]
    may_touch_more: bool
    widest: int
    cursor: Callable[[int], Cursor]
    code: Callable[[], object]
    inputs: object
    noise_width: int = 0
    scratch: int = 0


Program = StaticProgram | DynamicProgram


class _Replay:
    """A cursor over events that are known beforehand, none of them a collapse."""

    least_probability = 0.0

    def __init__(self, events: Iterable[Event]) -> None:
        self._events = list(events)

    def advance(self) -> Event:
        return self._events.pop(0)

    def answer(self, outcomes: Mapping[int, int]) -> None:
        raise AssertionError("there is no outcome to read")

    def agrees_with(self, other: Self) -> bool:
        return len(self._events) == len(other._events)

    def copy(self) -> Self:
        return type(self)(self._events)

"""What a running program asks of the engine, one request at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

from simulator.circuit.arrays import Angles, Matrix
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.noise.model import ReadoutError


@dataclass(frozen=True)
class Apply:
    """Run gates. `angles` has one row, with a column for each of their symbols.

    Where several cursors advance together, `only` may list those that it is for.
    """

    gates: GateSequence
    angles: Angles | None = None
    only: tuple[int, ...] | None = None

    @property
    def touched(self) -> frozenset[int]:
        return self.gates.touched

    def part(self, places: Sequence[int]) -> "Apply":
        """The request for some of the gates."""
        gates, columns = self.gates.subsequence(places)
        angles = None if self.angles is None else self.angles[:, columns]
        return replace(self, gates=gates, angles=angles)


@dataclass(frozen=True, eq=False)
class Initialize:
    """Give some qubits these amplitudes. The first qubit is the lowest bit of their index.

    The qubits are |0> beforehand, unless they are all of the program's and it `overwrites` them.
    """

    qubits: tuple[int, ...]
    amplitudes: Matrix
    overwrites: bool = False

    @property
    def touched(self) -> frozenset[int]:
        return frozenset(self.qubits)


@dataclass(frozen=True)
class Collapse:
    """Measure a qubit now.

    Attributes:
        reset: The qubit is then put in |0>.
        postselect: The other outcome is dropped.
        serial: The number under which the outcome is kept, if it is.
        is_needed: A result depends on it, even if the program never reads it.
    """

    qubit: int
    reset: bool = False
    postselect: int | None = None
    serial: int | None = None
    is_needed: bool = False

    @property
    def touched(self) -> frozenset[int]:
        return frozenset([self.qubit])


@dataclass(frozen=True)
class Snapshot:
    """Read the state now, for the readouts of this `point`.

    A program of so many `qubits` may give a `key`, by which the results of its paths are sorted.
    """

    point: int
    qubits: int
    key: int = 0

    @property
    def touched(self) -> frozenset[int]:
        return frozenset(range(self.qubits))


Step = Apply | Initialize | Collapse | Snapshot


@dataclass(frozen=True)
class Read:
    """Tell the cursor the outcomes of some collapses. `readout_errors` has their readout errors."""

    serials: tuple[int, ...]
    readout_errors: Mapping[int, ReadoutError] = field(default_factory=dict)


@dataclass(frozen=True)
class Finish:
    """The end of a path.

    Attributes:
        bits: Every classical bit's value, the first register's bit 0 first. For an outcome it
            is 0, or 1 if the bit is the outcome's opposite.
        measured: The qubit of each bit that is an outcome, for sampling if it has not collapsed.
        serials: The `Collapse.serial` that each such bit has or would have.
        readout_errors: The readout errors, by serial.
        tail: Steps that were left out. They lead from the state that is sampled to the final one.
    """

    bits: tuple[int, ...]
    measured: Mapping[int, int]
    serials: Mapping[int, int] = field(default_factory=dict)
    readout_errors: Mapping[int, ReadoutError] = field(default_factory=dict)
    tail: tuple[Step, ...] = field(default=(), compare=False)


Event = Step | Read | Finish


class Cursor(Protocol):
    """A place in a program, with the values of its classical variables."""

    @property
    def least_probability(self) -> float:
        """The probability up to which a path is dropped when all paths are followed."""

    def advance(self) -> Event:
        """Run the classical code up to the next request."""

    def answer(self, outcomes: Mapping[int, int]) -> None:
        """Give the outcomes, by serial, that `advance` has just asked to `Read`."""

    def copy(self) -> Self:
        """An independent cursor at the same place."""

    def agrees_with(self, other: Self) -> bool:
        """Whether two cursors that wait for the same `Read` will do the same from here on."""

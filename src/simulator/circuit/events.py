"""What a running program asks of the engine, one request at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

from simulator.circuit.gate_table import Angles, Matrix
from simulator.circuit.sequence import GateSequence


@dataclass(frozen=True)
class Apply:
    """Run gates. `angles` has one row, with a column for each of their symbols."""

    gates: GateSequence
    angles: Angles | None = None

    @property
    def touched(self) -> frozenset[int]:
        return self.gates.touched

    def part(self, places: Sequence[int]) -> "Apply":
        """The request for some of the gates."""
        gates, columns = self.gates.subsequence(places)
        return Apply(gates, None if self.angles is None else self.angles[:, columns])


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
    """Measure a qubit now, and tell the cursor the outcome.

    Attributes:
        reset: The qubit is then put in |0>.
        postselect: The other outcome is dropped.
        serial: The cursor's number for the outcome, if it keeps that.
        is_awaited: The program cannot go on without the outcome.
    """

    qubit: int
    reset: bool = False
    postselect: int | None = None
    serial: int | None = field(default=None, compare=False)
    is_awaited: bool = field(default=False, compare=False)

    @property
    def touched(self) -> frozenset[int]:
        return frozenset([self.qubit])


Step = Apply | Initialize | Collapse


@dataclass(frozen=True)
class Finish:
    """The end of a path.

    Attributes:
        bits: Every classical bit's value, the first register's bit 0 first.
        measured: The qubit of each bit that a final measurement overwrites.
        serials: The `Collapse.serial` that such a measurement has or would have, by its bit.
        tail: Steps that were left out. They lead from the state that is sampled to the final one.
    """

    bits: tuple[int, ...]
    measured: Mapping[int, int]
    serials: Mapping[int, int] = field(default_factory=dict, compare=False)
    tail: tuple[Step, ...] = field(default=(), compare=False)


Event = Step | Finish


class Walker(Protocol):
    """What the engine needs in order to follow a program down its paths."""

    @property
    def least_probability(self) -> float:
        """The probability up to which a path is dropped when all paths are followed."""

    def advance(self) -> Event:
        """Run the classical code up to the next request."""

    def resolve(self, outcome: int) -> None:
        """Answer the `Collapse` that `advance` has just returned."""

    def copy(self) -> Self:
        """An independent cursor at the same place."""


class Cursor(Walker, Protocol):
    """A place in a program, with the values of its classical variables."""

    def postpone(self) -> None:
        """Pass the `Collapse` in hand with no answer. An awaited one needs `record` next."""

    def record(self, serial: int, outcome: int) -> None:
        """Answer a postponed `Collapse`."""

"""What a running program asks of the engine, one request at a time."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

import numpy as np

from simulator.circuit.arrays import Angles, Matrix
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.noise.model import ReadoutError
from simulator.circuit.operators.evolution import Evolution


class Apply(NamedTuple):
    """Run gates. `angles` has a column for each symbol, and a row for each row or one for all.

    Where several cursors advance together, `only` may list those that it is for.
    """

    operation: GateSequence
    angles: Angles | None = None
    only: tuple[int, ...] | None = None

    @property
    def touched(self) -> frozenset[int]:
        return self.operation.touched

    def part(self, places: Sequence[int]) -> "Apply":
        """Return the request for some of the gates."""
        gates, columns = self.operation.subsequence(places)
        return Apply(gates, None if self.angles is None else self.angles[:, columns], self.only)


class Evolve(NamedTuple):
    """Run an evolution. The other fields are those of `Apply`."""

    operation: Evolution
    angles: Angles | None = None
    only: tuple[int, ...] | None = None

    @property
    def touched(self) -> frozenset[int]:
        return self.operation.touched

    @property
    def times(self) -> Angles:
        """The time in each row, or one for all."""
        if not self.operation.symbols:
            return np.array([self.operation.time], float)
        assert self.angles is not None
        return self.angles[:, 0]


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

    @property
    def decides_a_result(self) -> bool:
        """Whether its outcome matters even if the program never reads it."""
        return self.is_needed or self.postselect is not None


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


Operate = Apply | Evolve
Step = Apply | Evolve | Initialize | Collapse | Snapshot


@dataclass(frozen=True)
class Read:
    """Tell the cursor the outcomes of some collapses, after their `readout_errors`.

    One that is `by_row` asks for no outcome, but for a row: the inputs decide how it goes on.
    """

    serials: tuple[int, ...]
    readout_errors: Mapping[int, ReadoutError] = field(default_factory=dict)
    by_row: bool = False


@dataclass(frozen=True)
class Finish:
    """The end of a path.

    Attributes:
        bits: Every classical bit's value, the first register's bit 0 first. For an outcome it
            is 0, or 1 if the bit is the outcome's opposite.
        measured: The qubit of each bit that is an outcome, for sampling if it has not collapsed.
        serials: The `Collapse.serial` that each such bit has or would have.
        readout_errors: Those of the outcomes, by serial.
        tail: Steps that were left out. They lead from the state that is sampled to the final one.
    """

    bits: tuple[int, ...]
    measured: Mapping[int, int]
    serials: Mapping[int, int] = field(default_factory=dict)
    readout_errors: Mapping[int, ReadoutError] = field(default_factory=dict)
    tail: tuple[Step, ...] = field(default=(), compare=False)

    def __setstate__(self, fields: dict[str, object]) -> None:
        # Results that version 0.1 pickled have another name for the readout errors.
        vars(self).update({"readout_errors": fields.pop("misreads", {})} | fields)


Event = Step | Read | Finish


class Cursor(Protocol):
    """A place in a program, with the values of its classical variables, for some rows at once."""

    @property
    def least_probability(self) -> float:
        """The probability up to which a path is dropped when all paths are followed."""

    @property
    def key(self) -> Hashable:
        """What is equal for cursors that wait at one `Read` and will do the same from there on."""

    def advance(self) -> Event:
        """Run the classical code up to the next request. A `Read` is repeated until answered."""

    def answer(self, outcomes: Mapping[int, int], row: int) -> None:
        """Answer the `Read` in hand with outcomes by serial, or if it is `by_row` with the row."""

    def copy(self) -> Self:
        """Return an independent cursor at the same place."""


class Forgotten(NamedTuple):
    """What a cursor has left after forgetting.

    Attributes:
        time: It is later in the program than a cursor with a lower one.
        serials: The outcomes that it may still need, each with its new serial.
    """

    time: tuple[int, ...]
    serials: Mapping[int, int]


class Forgetful(Cursor, Protocol):
    """A cursor for exact values, which keeps no classical value that its results do not need."""

    def forget(self) -> Forgotten:
        """Drop what will not be read after the `Read` in hand, which may get other serials."""


class ForgottenValueRead(Exception):
    """A cursor needs what it has dropped. A new copy of the first cursor will keep that."""

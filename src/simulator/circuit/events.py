"""What a running program asks of the engine, one request at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, Self

from simulator.circuit.gate_table import Angles
from simulator.circuit.sequence import GateSequence


@dataclass(frozen=True)
class Apply:
    """Run gates. `angles` has one row, with a column for each of their symbols."""

    gates: GateSequence
    angles: Angles | None = None


@dataclass(frozen=True)
class Collapse:
    """Measure a qubit now, and tell the cursor the outcome.

    With `reset` the qubit is then put in |0>. With `postselect` the other outcome is dropped.
    """

    qubit: int
    reset: bool = False
    postselect: int | None = None


@dataclass(frozen=True)
class Finish:
    """The end of a path.

    `bits` holds every classical bit's value, the first register's bit 0 first. `measured` maps the
    bits that final measurements overwrite to their qubits.
    """

    bits: tuple[int, ...]
    measured: Mapping[int, int]


Event = Apply | Collapse | Finish


class Cursor(Protocol):
    """A place in a program, with the values of its classical variables."""

    @property
    def least_probability(self) -> float:
        """The probability up to which a path is dropped when all paths are followed."""

    def advance(self) -> Event:
        """Run the classical code up to the next request."""

    def resolve(self, outcome: int) -> None:
        """Answer the `Collapse` that `advance` has just returned."""

    def copy(self) -> Self:
        """An independent cursor at the same place."""

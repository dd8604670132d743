"""A program with one course for all shots, in which outcomes only decide whether gates act."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from simulator.circuit.events import Finish, Step
from simulator.circuit.noise.model import ReadoutError

# The XOR of some of a shot's random bits, which a `Recorder` numbers. Bit 0 is the constant 1.
Parity = frozenset[int]
TRUE, FALSE = Parity([0]), Parity()

# A function of more bits than this is not tabulated.
MOST_TABULATED_BITS = 12


class NoFrame(Exception):
    """Says what prevents a Clifford frame, in words that follow "because".

    Attributes:
        gate: The place of the gate that does, among all the program's, if it is one.
    """

    def __init__(self, reason: str, gate: int | None = None) -> None:
        super().__init__(reason)
        self.gate = gate

    def at(self, origin: object) -> "NoFrame":
        """Add a place in the source, if there is one."""
        return NoFrame(f"{self} (see {origin})") if origin else self


class Recorder(ABC):
    """Takes the steps of such a program. Any method may raise `NoFrame`."""

    @abstractmethod
    def add(self, step: Step, condition: Parity = TRUE) -> None:
        """Take a step that happens in the shots in which the condition is 1."""

    @abstractmethod
    def outcome(self, serial: int, error: ReadoutError | None = None) -> Parity:
        """Return an outcome as it is read. Its error is drawn once."""

    @abstractmethod
    def product(self, left: Parity, right: Parity) -> Parity:
        """Return the AND of two bits."""

    def function(self, bits: Sequence[Parity], table: tuple[bool, ...]) -> Parity:
        """Return any function of some bits. The first is the highest bit of the table's index."""
        known: dict[tuple[bool, ...], Parity] = {}

        def of(own: tuple[bool, ...]) -> Parity:
            if len(set(own)) == 1:
                return TRUE if own[0] else FALSE
            if own not in known:
                off, on = own[: len(own) // 2], own[len(own) // 2 :]
                change = of(tuple(map(bool.__xor__, off, on)))
                known[own] = of(off) ^ self.product(bits[1 - len(own).bit_length()], change)
            return known[own]

        return of(table)


class Recorded(NamedTuple):
    """The end of such a program. The `computed` classical bits are functions of outcomes."""

    finish: Finish
    computed: Mapping[int, Parity] = {}


# Gives a recorder the steps of one row. With True, the program's own measurements are the result.
Record = Callable[[NDArray[Any], Recorder, bool], Recorded]

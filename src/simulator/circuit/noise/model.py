"""What a noise model tells the engine, whichever library it came from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from simulator.circuit.noise.channels import Channel
from simulator.circuit.source_errors import SourceError


class Placed(NamedTuple):
    """A channel on some of an instruction's operands, which are given by their places."""

    channel: Channel
    places: tuple[int, ...]


class ReadoutError(NamedTuple):
    """The probabilities that a 0 is read as 1, and that a 1 is read as 0."""

    of_zero: float
    of_one: float

    def then(self, later: "ReadoutError") -> "ReadoutError":
        """Return the error of a bit that takes this one, and then another."""
        return ReadoutError(
            self.of_zero * (1 - later.of_one) + (1 - self.of_zero) * later.of_zero,
            self.of_one * (1 - later.of_zero) + (1 - self.of_one) * later.of_one,
        )


class ErrorTooWide(SourceError):
    """A model's error for an instruction is on more qubits than that has."""


class NoiseModel(ABC):
    """Errors by instruction. Subclasses are dataclasses, whose fields go into the digest.

    Qubits have their physical numbers, if the circuit gives any.
    """

    # Whether it takes gates apart as Aer's users do: a defined gate that it does not name into its
    # body, and an open control into a closed one between two X gates. If so, `after_gate` also
    # gives the errors before a "measure" and after a "reset".
    follows_aer: ClassVar[bool]

    @abstractmethod
    def after_gate(self, label: str, qubits: tuple[int, ...]) -> Sequence[Placed]: ...

    @property
    def gate_names(self) -> frozenset[str]:
        """The names and labels of the gates that it has errors for, if it goes by those."""
        return frozenset()

    @property
    def basis_gates(self) -> Sequence[str] | None:
        """The gates that a circuit has to be transpiled to, if any."""
        return None

    @property
    @abstractmethod
    def width(self) -> int:
        """A bound on the `noise_width` of its channels, which is 0 only if it has none."""

    def during_delay(
        self, label: str, qubit: int, seconds: float, steps: float
    ) -> Sequence[Placed]:
        """Return the errors of a wait of so many `seconds` plus so many `steps` of dt."""
        return ()

    def readout_error(self, qubit: int) -> ReadoutError | None:
        return None

    def named_readout_error(self, name: str, qubit: int) -> ReadoutError | None:
        """Return that of a measurement of any name, such as IBM's "measure_2"."""
        return self.readout_error(qubit)

"""The `noise` argument, and the simplest model that it takes."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from simulator.caches import cached
from simulator.circuit.noise.channels import depolarizing, probability
from simulator.circuit.noise.model import NoiseModel, Placed, ReadoutError
from simulator.circuit.source_errors import SourceError
from simulator.errors import InputError
from simulator.frontends.files import json_of, read_text
from simulator.frontends.noise.aer_model import is_aer_model, read_model
from simulator.frontends.noise.calibration import is_calibration, read_calibration

_NOT_GATES = ("initialize", "set_statevector")


@dataclass(frozen=True)
class Noise:
    """Depolarizing noise after every gate, and readout error on every measurement.

    Attributes:
        one_qubit: The probability of an X, a Y or a Z, in equal shares, after a gate on one qubit.
        two_qubit: That of any Pauli word but the identity after a gate on two or more qubits.
        readout: The probability that a measurement gives the wrong bit.
    """

    one_qubit: float = 0.0
    two_qubit: float = 0.0
    readout: float = 0.0

    def __post_init__(self) -> None:
        try:
            for name, value in asdict(self).items():
                object.__setattr__(self, name, probability(value, f"the probability {name}"))
        except SourceError as error:
            raise InputError(f"{error}.") from None


@dataclass(frozen=True)
class _UniformModel(NoiseModel):
    noise: Noise
    follows_aer = False

    def after_gate(self, label: str, qubits: tuple[int, ...]) -> Sequence[Placed]:
        if label in _NOT_GATES:
            return ()
        return _depolarized(
            len(qubits), self.noise.two_qubit if qubits[1:] else self.noise.one_qubit
        )

    @property
    def width(self) -> int:
        return int(bool(self.noise.one_qubit or self.noise.two_qubit))

    def readout_error(self, qubit: int) -> ReadoutError | None:
        return ReadoutError(self.noise.readout, self.noise.readout) if self.noise.readout else None


@cached()
def _depolarized(qubits: int, chance: float) -> Sequence[Placed]:
    return [Placed(depolarizing(qubits, chance), tuple(range(qubits)))] if chance else []


def model_of(noise: Any) -> NoiseModel | None:
    """Read the `noise` argument."""
    if noise is None or isinstance(noise, NoiseModel):
        return noise
    if isinstance(noise, Noise):
        return _UniformModel(noise)
    if isinstance(noise, str | os.PathLike):
        return _read_file(os.fspath(noise))
    if is_calibration(noise):
        return read_calibration(noise)
    if not is_aer_model(noise):
        raise InputError(
            "noise must be a simulator.Noise, a NoiseModel of Qiskit Aer, an IBM chip's "
            f"properties(), or the path of the JSON of either, not a {type(noise).__name__}."
        )
    return read_model(noise)


def _read_file(file: str) -> NoiseModel:
    advice = (
        "Write Aer's model with json.dump(model.to_dict(serializable=True), file), or IBM's "
        "calibration with json.dump(backend.properties().to_dict(), file, default=str)"
    )
    given = json_of(read_text(file), file, advice)
    if is_calibration(given):
        return read_calibration(given, file)
    if not isinstance(given, dict) or "errors" not in given:
        raise InputError(
            f'{file} is JSON, but has neither the "errors" of a noise model nor the "qubits" and '
            f'"gates" of a calibration. {advice}.'
        )
    return read_model(given, file)

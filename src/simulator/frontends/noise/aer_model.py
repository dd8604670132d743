"""Qiskit Aer's noise models, from the object or its dictionary. Aer is not imported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from simulator.circuit.noise import channels
from simulator.circuit.noise.model import ErrorTooWide, NoiseModel, Placed, ReadoutError
from simulator.circuit.source_errors import SourceError, counted
from simulator.errors import InputError
from simulator.frontends.noise.aer_errors import (
    AerError,
    check_keys,
    distribution,
    listed,
    qubits_of,
    read_error,
)
from simulator.frontends.noise.relaxation import Relaxation

# Stands in a key for the errors that all qubits have, unless they have their own.
_ALL = ()
_Qubits = tuple[int, ...]
# Aer's models start with these gates, and add those that have errors.
_AERS_BASIS = ("id", "rz", "sx", "cx")
_ENTRY_KEYS = ("type", "id", "operations", "gate_qubits")
_KEYS_BY_TYPE = {
    "qerror": (*_ENTRY_KEYS, "instructions", "probabilities"),
    "plerror": (*_ENTRY_KEYS, "instructions", "rates"),
    "roerror": (*_ENTRY_KEYS, "probabilities"),
}


@dataclass
class AerModel(NoiseModel):
    """Errors by the label and the qubits of an instruction, in the order that they apply."""

    errors: dict[tuple[str, _Qubits], list[AerError]] = field(default_factory=dict)
    readout_errors: dict[_Qubits, ReadoutError] = field(default_factory=dict)
    relaxations: list[Relaxation] = field(default_factory=list)
    follows_aer = True

    def after_gate(self, label: str, qubits: _Qubits) -> Sequence[Placed]:
        errors = self.errors.get((label, qubits)) or self.errors.get((label, _ALL), [])
        if (widest := max((error.qubits for error in errors), default=0)) > len(qubits):
            raise ErrorTooWide(
                f"the noise model's error for {label} is on {widest} qubits, but the instruction "
                f"has {len(qubits)}"
            )
        return [placed for error in errors for placed in error.placed]

    @cached_property
    def gate_names(self) -> frozenset[str]:
        return frozenset(label for label, _ in self.errors) - {"measure", "reset"}

    @property
    def basis_gates(self) -> Sequence[str]:
        return sorted(self.gate_names.union(_AERS_BASIS))

    @cached_property
    def width(self) -> int:
        widths = (1 if e.is_pauli else e.qubits for own in self.errors.values() for e in own)
        return max(widths, default=len(self.relaxations[:1]))

    def during_delay(self, label: str, qubit: int, seconds: float, steps: float) -> list[Placed]:
        relaxed = [one for own in self.relaxations for one in own.during(qubit, seconds, steps)]
        return [*self.after_gate(label, (qubit,)), *relaxed]

    def readout_error(self, qubit: int) -> ReadoutError | None:
        error = self.readout_errors.get((qubit,)) or self.readout_errors.get(_ALL)
        return error if error and any(error) else None


def is_aer_model(given: Any) -> bool:
    is_object = hasattr(given, "to_dict") and hasattr(given, "noise_instructions")
    return is_object or isinstance(given, Mapping)


def read_model(given: Any, name: str = "the noise model") -> AerModel:
    """Read what `is_aer_model`. A fault is refused with its `name` and its place."""
    model, place = AerModel(), ""
    try:
        if hasattr(given, "to_dict"):
            model.relaxations = [*map(_relaxation, getattr(given, "_custom_noise_passes", ()))]
            given = given.to_dict()
        entries = listed(given, "errors")
        check_keys(given, ("errors",))
        for number, entry in enumerate(entries):
            place = f", errors[{number}]"
            labels = listed(entry, "operations")
            place += f" (for {', '.join(map(str, labels))})"
            _add(model, entry, labels)
    except SourceError as error:
        raise InputError(f"{name}{place}: {error}.") from None
    return model


def _add(model: AerModel, entry: Mapping[str, Any], labels: Sequence[Any]) -> None:
    local = listed(entry, "gate_qubits") if "gate_qubits" in entry else []
    places, kind = [*map(qubits_of, local)] or [_ALL], entry.get("type")
    if not isinstance(kind, str) or kind not in _KEYS_BY_TYPE:
        raise SourceError(f'"type" must be "qerror", "plerror" or "roerror", not {kind!r}')
    if kind == "roerror":
        _add_readout_error(model, listed(entry, "probabilities"), places)
        check_keys(entry, _KEYS_BY_TYPE[kind])
        if any(label != "measure" for label in labels):
            raise SourceError('a readout error\'s "operations" can only be ["measure"]')
        return
    error = read_error(entry)
    check_keys(entry, _KEYS_BY_TYPE[kind])
    if not labels:
        raise SourceError('"operations" must name the instructions that have this error')
    if not all(isinstance(label, str) for label in labels):
        raise SourceError('"operations" must be the names or labels of instructions')
    for qubits in places:
        if 0 < len(qubits) < error.qubits:
            raise SourceError(f"an error on {error.qubits} qubits does not fit {list(qubits)}")
        for label in labels:
            if label in ("measure", "reset", "delay") and max(error.qubits, len(qubits)) > 1:
                raise SourceError(f"each {label} is on one qubit, and so must its error be")
            model.errors.setdefault((label, qubits), []).append(error)


def _add_readout_error(model: AerModel, table: Sequence[Any], places: Sequence[_Qubits]) -> None:
    size = len(table)
    is_square = all(hasattr(row, "__len__") and len(row) == size for row in table)
    if not is_square or size < 2 or size.bit_count() != 1:
        raise SourceError('"probabilities" must be a square table, with a row for each outcome')
    rows, width = [*map(distribution, table)], size.bit_length() - 1
    for qubits in places:
        if len(qubits) not in (0, width):
            raise SourceError(f"this table is for {counted(width, 'qubit')}, not {list(qubits)}")
        if width > 1:
            raise SourceError(
                "a joint readout error on several qubits is not supported, and Aer ignores it. "
                "Give each qubit an error of its own"
            )
        up, down = rows[0][1], rows[1][0]
        of_zero, of_one = model.readout_errors.get(qubits, (0.0, 0.0))
        kept = 1 - up - down
        model.readout_errors[qubits] = ReadoutError(up + kept * of_zero, down + kept * of_one)


def _relaxation(noise_pass: Any) -> Relaxation:
    """Read the pass that `from_backend` adds for delays, which the model's dictionary omits."""
    name = type(noise_pass).__name__
    if name != "RelaxationNoisePass" or [op.__name__ for op in noise_pass._ops] != ["Delay"]:
        raise SourceError(f"its {name} is not supported. Run that pass on the circuit instead")
    t1, t2, excited = (
        tuple(map(float, own)) for own in (noise_pass._t1s, noise_pass._t2s, noise_pass._p1s)
    )
    for qubit, times in enumerate(zip(t1, t2, excited, strict=True)):
        channels.probability(times[2], f"the excited population of qubit {qubit}")
        if not 0 < times[1] <= 2 * times[0]:
            raise SourceError(f"qubit {qubit} must have 0 < T2 <= 2 T1, not {times[1]}, {times[0]}")
    return Relaxation(t1, t2, excited, noise_pass._dt)

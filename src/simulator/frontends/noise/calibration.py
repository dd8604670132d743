"""IBM's calibration of a chip: a `BackendProperties`, or its dictionary. Qiskit is not imported.

The noise is what Aer's `NoiseModel.from_backend` derives for the chip.
"""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from simulator.circuit.noise.channels import probability
from simulator.circuit.noise.model import ReadoutError
from simulator.circuit.source_errors import SourceError, abridged
from simulator.errors import InputError
from simulator.frontends.noise.aer_errors import listed, qubits_of
from simulator.frontends.noise.chip_model import Calibrations, ChipModel, is_named_measurement
from simulator.frontends.noise.relaxation import Relaxation

# By unit. IBM has written the micro sign, and others retype it as a mu.
_SECONDS = {
    "s": 1.0,
    "ms": 1e-3,
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), 1e-6),
    "ns": 1e-9,
    "ps": 1e-12,
}
# By name, entries that have a value and a unit.
_Facts = Mapping[Any, Mapping[str, Any]]


def is_calibration(given: Any) -> bool:
    if isinstance(given, Mapping):
        return "errors" not in given and any(key in given for key in ("qubits", "gates"))
    return all(hasattr(given, name) for name in ("to_dict", "gates", "qubit_property"))


def read_calibration(given: Any, name: str = "the calibration") -> ChipModel:
    """Read what `is_calibration`. A fault is refused with its place."""
    given, place = given if isinstance(given, Mapping) else given.to_dict(), ""
    if "n_qubits" in given and "qubits" not in given:
        raise InputError(
            f"{name} is a chip's configuration, which has no errors. Give its properties instead, "
            "as backend.properties().to_dict() has them."
        )
    times, readout_errors = [], dict[int, ReadoutError]()
    calibrations, named_errors = Calibrations(), dict[tuple[str, int], ReadoutError]()
    try:
        qubits, gates = listed(given, "qubits"), listed(given, "gates")
        for qubit, entries in enumerate(qubits):
            place = f", qubits[{qubit}]"
            times.append(_relaxation_times(facts := _facts(entries)))
            if any(error := _readout_error(facts)):
                readout_errors[qubit] = error
        for number, gate in enumerate(gates):
            place = f", gates[{number}]"
            key, facts = _instruction(gate, len(qubits)), _facts(listed(gate, "parameters"))
            if key in calibrations:
                raise SourceError(f"{key[0]} on {[*key[1]]} is listed twice. Keep one")
            calibrations[key] = _seconds(facts, "gate_length", 0.0), _chance(facts, "gate_error")
    except SourceError as error:
        raise InputError(f"{name}{place}: {error}.") from None
    operations = tuple(sorted({label for label, _ in calibrations}))
    for label, own in [key for key in calibrations if key[0] == "measure"]:
        # Newer chips repeat a qubit's readout error here, and it must not count twice.
        if chance := calibrations.pop((label, own))[1]:
            readout_errors.setdefault(own[0], ReadoutError(chance, chance))
    for label, own in [key for key in calibrations if is_named_measurement(key[0])]:
        _, chance = calibrations.pop((label, own))
        named_errors[label, own[0]] = ReadoutError(chance, chance)
    t1, t2 = (tuple(own[which] for own in times) for which in (0, 1))
    return ChipModel(
        {key: own for key, own in calibrations.items() if any(own)},
        Relaxation(t1, t2, (0.0,) * len(t1), None),
        readout_errors,
        operations,
        named_errors or None,
    )


def _facts(entries: Any) -> _Facts:
    if not isinstance(entries, list | tuple) or not all(
        isinstance(own, Mapping) and isinstance(own.get("name"), str) and "value" in own
        for own in entries
    ):
        raise SourceError('each property must be an object with a "name" and a "value", in a list')
    return {own["name"]: own for own in reversed(entries) if own["value"] is not None}


def _instruction(gate: Any, chip_qubits: int) -> tuple[str, tuple[int, ...]]:
    qubits = qubits_of(listed(gate, "qubits"))
    if not isinstance(label := gate.get("gate"), str):
        raise SourceError('"gate" must be the name of an instruction')
    if max(qubits) >= chip_qubits:
        raise SourceError(f'{label} is on qubit {max(qubits)}, but "qubits" lists {chip_qubits}')
    return label, qubits


def _relaxation_times(facts: _Facts) -> tuple[float, float]:
    """Return T1 and T2. A measured T2 may pass 2 T1, which no channel can."""
    t1, t2 = (_seconds(facts, name, math.inf) for name in ("T1", "T2"))
    if not (t1 and t2):
        raise SourceError("T1 and T2 must be more than 0. Leave out one that is not known")
    return t1, min(t2, 2 * t1)


def _readout_error(facts: _Facts) -> ReadoutError:
    names = "prob_meas1_prep0", "prob_meas0_prep1"
    if not all(name in facts for name in names):
        names = "readout_error", "readout_error"
    return ReadoutError(*(_chance(facts, name) for name in names))


def _seconds(facts: _Facts, name: str, default: float) -> float:
    if name not in facts:
        return default
    value, unit = facts[name]["value"], facts[name].get("unit")
    if not isinstance(unit, str) or unit not in _SECONDS:
        raise SourceError(f"the unit of {name} must be s, ms, us, ns or ps, not {unit!r}")
    if not isinstance(value, numbers.Real) or not 0 <= value < 1e300:  # type: ignore[operator]
        raise SourceError(f"{name} must be a number, 0 or more, not {abridged(repr(value))}")
    return float(value) * _SECONDS[unit]


def _chance(facts: _Facts, name: str) -> float:
    if name not in facts:
        return 0.0
    if unit := facts[name].get("unit"):
        raise SourceError(f"{name} must be a probability with no unit, not in {unit!r}")
    return probability(facts[name]["value"], name)

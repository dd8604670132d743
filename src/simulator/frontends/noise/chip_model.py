"""The noise of a chip, from its calibration, as in a Qiskit `Target`. It equals Aer's model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from simulator.circuit.noise.channels import depolarizing
from simulator.circuit.noise.model import NoiseModel, Placed, ReadoutError
from simulator.frontends.noise.relaxation import Relaxation

_Qubits = tuple[int, ...]
# The seconds and the error of each instruction, by its name and its qubits.
Calibrations = dict[tuple[str, _Qubits], tuple[float, float]]


@dataclass
class ChipModel(NoiseModel):
    """Each gate depolarizes, and then its qubits relax, so that it has its measured infidelity.

    Channels are made when they are asked for, since a circuit uses little of a wide chip.
    """

    calibrations: Calibrations
    relaxation: Relaxation
    readout_errors: dict[int, ReadoutError]
    operations: tuple[str, ...]
    # Those of other measurements than the plain one, by name and qubit.
    named_readout_errors: dict[tuple[str, int], ReadoutError] | None = None
    follows_aer = True

    def after_gate(self, label: str, qubits: _Qubits) -> Sequence[Placed]:
        seconds, error = self.calibrations.get((label, qubits), (0.0, 0.0))
        relaxed = [
            Placed(channel, (place,))
            for place, qubit in enumerate(qubits if seconds else ())
            for channel, _ in self.relaxation.during(qubit, seconds, 0)
        ]
        if not (chance := self._pauli_chance(qubits, seconds, error)):
            return relaxed
        return [Placed(depolarizing(len(qubits), chance), tuple(range(len(qubits)))), *relaxed]

    @property
    def gate_names(self) -> frozenset[str]:
        return frozenset(name for name, _ in self.calibrations) - {"reset"}

    @property
    def basis_gates(self) -> Sequence[str]:
        return self.operations

    @property
    def width(self) -> int:
        return int(bool(self.calibrations) or min(self.relaxation.t2, default=math.inf) < math.inf)

    def during_delay(self, label: str, qubit: int, seconds: float, steps: float) -> list[Placed]:
        return self.relaxation.during(qubit, seconds, steps)

    def readout_error(self, qubit: int) -> ReadoutError | None:
        return self.readout_errors.get(qubit)

    def named_readout_error(self, name: str, qubit: int) -> ReadoutError | None:
        if (error := (self.named_readout_errors or {}).get((name, qubit))) is None:
            return self.readout_error(qubit)
        return error if any(error) else None

    def _pauli_chance(self, qubits: _Qubits, seconds: float, error: float) -> float:
        """Return the chance of a Pauli error that makes up what relaxation leaves of `error`."""
        if not error:
            return 0.0
        size, t1, t2 = 1 << len(qubits), self.relaxation.t1, self.relaxation.t2
        process_fidelity = math.prod(
            (1 + math.exp(-seconds / t1[qubit]) + 2 * math.exp(-seconds / t2[qubit])) / 4
            for qubit in qubits
        )
        fidelity = (size * process_fidelity + 1) / (size + 1)
        if error <= 1 - fidelity:
            return 0.0
        strength = size * (min(error, size / (size + 1)) - 1 + fidelity) / (size * fidelity - 1)
        return float(min(1.0, strength * (1 - size**-2)))


def is_named_measurement(name: str) -> bool:
    """Whether it is one of IBM's further measurements, such as "measure_2"."""
    return name.startswith("measure_")


def chip_model(target: Any) -> ChipModel | None:
    """Read a `Target`. One without calibration has no model."""
    from qiskit.circuit import Gate, Measure

    calibrations: Calibrations = {}
    readout_errors: dict[int, ReadoutError] = {}
    named_errors: dict[tuple[str, int], ReadoutError] = {}
    for name, by_qubits in target.items():
        operation = target.operation_from_name(name)
        for qubits, found in by_qubits.items():
            if qubits is None or found is None:
                continue
            if name == "measure":
                if (both := _readout_error(found)) and any(both):
                    readout_errors[qubits[0]] = both
            elif is_named_measurement(name):
                if both := _readout_error(found):
                    named_errors[name, qubits[0]] = both
            elif not isinstance(operation, Measure):
                error = found.error if isinstance(operation, Gate) else None
                if found.duration or error:
                    calibrations[name, qubits] = found.duration or 0.0, error or 0.0
    facts = target.qubit_properties or [None] * (target.num_qubits or 0)
    t1, t2 = (tuple(getattr(own, time, None) or math.inf for own in facts) for time in ("t1", "t2"))
    t2 = tuple(min(dephasing, 2 * decay) for decay, dephasing in zip(t1, t2, strict=True))
    relaxation = Relaxation(t1, t2, (0.0,) * len(t1), target.dt)
    operations = tuple(sorted(target.operation_names))
    model = ChipModel(calibrations, relaxation, readout_errors, operations, named_errors or None)
    return model if model.width or readout_errors or named_errors else None


def _readout_error(found: Any) -> ReadoutError | None:
    up, down = (getattr(found, f"prob_meas{1 - b}_prep{b}", None) for b in (0, 1))
    if up is None or down is None:
        up = down = found.error
    return None if up is None else ReadoutError(up, down)

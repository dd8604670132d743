"""A tape's measurements as readouts for the engine, and the way back to PennyLane's results."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from pennylane.measurements import MeasurementProcess
from pennylane.tape import QuantumScript

from simulator.engine.job import JobResult
from simulator.engine.readout.base import Readout
from simulator.pennylane.measure.hamiltonians import hermitian_part
from simulator.pennylane.translate.tapes import BoundTape


class Measurer(ABC):
    """The measurements of all tapes that have the same ones, after the same kind of gates."""

    readouts: Sequence[Readout]

    def __init__(self, tape: QuantumScript, bound: BoundTape) -> None:
        self.shots, self._measurements = tape.shots, tape.measurements
        self._bound, self._wiring = bound, bound.compiled.wiring

    @abstractmethod
    def finish(self, result: JobResult, rng: np.random.Generator) -> Sequence[Any]:
        """Return the results by row, for each bin of shots in turn and each measurement."""

    def signature(self) -> object:
        """Return something to hash for all that the readouts do not show of the measurements."""
        return self.shots.shot_vector, [*map(self._signature, self._measurements)]

    def _signature(self, measurement: MeasurementProcess) -> object:
        kind, value, observable = type(measurement).__name__, measurement.mv, measurement.obs
        if value is not None:
            return kind, [
                *map(self._bound.tabulated, value if isinstance(value, list) else [value])
            ]
        if observable is None:
            options = (getattr(measurement, name, None) for name in ("log_base", "all_outcomes"))
            return kind, self._wiring.measured_bits(measurement), measurement.eigvals(), *options
        if not self.shots:
            return kind
        if observable.pauli_rep is not None:
            return kind, hermitian_part(observable, self._wiring).paulis
        return kind, [np.asarray(parameter) for parameter in observable.data]

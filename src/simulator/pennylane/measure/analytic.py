"""Measurements without shots.

Each is a function of a few quantities that are linear in the density matrix, which the engine
averages over the paths of a dynamic or a noisy circuit.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, cast

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.measurements import (
    DensityMatrixMP,
    ExpectationMP,
    MeasurementProcess,
    MutualInfoMP,
    ProbabilityMP,
    PurityMP,
    StateMP,
    VarianceMP,
    VnEntropyMP,
)
from pennylane.tape import QuantumScript

from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.operators.observables import Operator
from simulator.engine.job import JobResult
from simulator.engine.machine.budget import require_own_host
from simulator.engine.paths.records import PathRecords, bits_of, shares_of
from simulator.engine.readout.base import DifferentiableReadout, Readout
from simulator.engine.readout.exact import Amplitudes, DensityMatrix, Probabilities
from simulator.engine.readout.operators import Moments
from simulator.frontends.observables.from_pennylane import pauli_sum
from simulator.pennylane.measure.hamiltonians import expectations_of, hermitian_part
from simulator.pennylane.measure.measurer import Measurer
from simulator.pennylane.translate.operations import constant_gates
from simulator.pennylane.translate.tapes import BoundTape, outcome_sources
from simulator.pennylane.translate.wiring import Wire

Array = NDArray[Any]

# Up to this many terms, the square of a Pauli sum is cheaper than a second state.
_SQUARED_TERMS = 16


class _Source(NamedTuple):
    """The results of a readout, or one column of them."""

    readout: int
    column: int | slice = slice(None)


class _Reader(NamedTuple):
    """The readouts behind one measurement, and how its result is made from them.

    `finish` gets an array by row from each source, or if there are none each row's paths.
    """

    finish: Callable[..., Array]
    sources: Sequence[_Source] = ()


class AnalyticMeasurer(Measurer):
    """Measures a tape without shots.

    Readout 0 has all expectation values, so that they share passes.
    """

    def __init__(self, tape: QuantumScript, bound: BoundTape) -> None:
        super().__init__(tape, bound)
        self._operators: list[Operator] = []
        self._others: list[Readout] = []
        self._readers = [*map(self._reader, self._measurements)]
        self.readouts = [expectations_of(self._operators), *self._others]

    def finish(self, result: JobResult, rng: np.random.Generator) -> list[Array]:
        rows, kept = len(result.paths), [row for row, own in enumerate(result.paths) if own]
        found = self._read(result, kept) if kept else []
        if len(kept) == rows:
            return found
        # PennyLane's answer to a postselection that cannot succeed is NaN.
        shapes = [measurement.shape(None, len(self._wiring)) for measurement in self._measurements]
        padded = [np.full((rows, *shape), np.nan) for shape in shapes]
        for number, values in enumerate(found):
            padded[number] = padded[number].astype(values.dtype)
            padded[number][kept] = values
        return padded

    @cached_property
    def readout_ends(self) -> list[int]:
        """Where each readout's results end among those of all. They must be differentiable."""
        return [*accumulate(cast(DifferentiableReadout, one).size for one in self.readouts)]

    @cached_property
    def result_ranges(self) -> list[slice]:
        """Where each measurement's results are among those of all readouts."""
        sources, ends = (reader.sources[0] for reader in self._readers), self.readout_ends
        return [
            slice(column, column + 1) if isinstance(column, int) else slice(*ends[n - 1 : n + 1])
            for n, column in sources
        ]

    def _read(self, result: JobResult, rows: Sequence[int]) -> list[Array]:
        # A whole state is not copied.
        tables = [t if len(t) == len(rows) else t[rows] for t in result.values]
        return [
            finish(*(tables[readout][:, column] for readout, column in sources))
            if sources
            else np.array([finish(result.paths[row]) for row in rows])
            for finish, sources in self._readers
        ]

    def _expectation(self, operator: Operator) -> _Source:
        self._operators.append(operator)
        return _Source(0, len(self._operators) - 1)

    def _add(self, readout: Readout) -> _Source:
        self._others.append(readout)
        return _Source(len(self._others))

    def _reader(self, measurement: MeasurementProcess) -> _Reader:
        kind, wires = type(measurement), measurement.wires or self._wiring.order
        if measurement.mv is not None:
            return self._of_outcomes(measurement)
        if kind in (ExpectationMP, VarianceMP) and measurement.obs is not None:
            return self._of_observable(measurement)
        if kind in (ExpectationMP, VarianceMP, ProbabilityMP):
            return self._of_distribution(measurement)
        if kind is DensityMatrixMP:
            qubits = self._wiring.measured_bits(measurement)
            return _Reader(_unchanged, [self._add(DensityMatrix(qubits))])
        if kind is PurityMP:
            return self._of_subsystems([wires], lambda rho: np.sum(np.abs(rho) ** 2, axis=(1, 2)))
        if kind is VnEntropyMP:
            return self._of_subsystems([wires], lambda rho: _entropy(rho, measurement.log_base))
        if kind is MutualInfoMP:
            base = measurement.log_base
            return self._of_subsystems(
                [*measurement.raw_wires, wires],
                lambda a, b, both: _entropy(a, base) + _entropy(b, base) - _entropy(both, base),
            )
        return self._of_whole_state(measurement)

    def _of_observable(self, measurement: MeasurementProcess) -> _Reader:
        qubit_of, sentence = self._wiring.__getitem__, measurement.obs.pauli_rep
        operator = hermitian_part(measurement.obs, self._wiring)
        if isinstance(measurement, ExpectationMP) or not (operator.paulis or operator.matrices):
            return _Reader(_unchanged, [self._expectation(operator)])
        if sentence is not None and len(sentence) <= _SQUARED_TERMS:
            square = Operator(pauli_sum(sentence @ sentence, qubit_of).real)
            return _Reader(_variance, [self._expectation(operator), self._expectation(square)])
        return _Reader(lambda moments: _variance(*moments.T), [self._add(Moments(operator))])

    def _of_distribution(self, measurement: MeasurementProcess) -> _Reader:
        """Read probabilities, or statistics of eigenvalues that come without an observable."""
        gates = constant_gates(measurement.diagonalizing_gates(), self._wiring)
        qubits = self._wiring.measured_bits(measurement)

        def finish(probabilities: Array) -> Array:
            if isinstance(measurement, ProbabilityMP):
                return probabilities
            return _statistic(measurement, probabilities, np.asarray(measurement.eigvals(), float))

        basis = GateSequence(gates) if gates else None
        return _Reader(finish, [self._add(Probabilities(qubits, basis))])

    def _of_outcomes(self, measurement: MeasurementProcess) -> _Reader:
        """Read statistics of mid-circuit measurements."""
        bound, value = self._bound, measurement.mv

        def finish(paths: Sequence[PathRecords]) -> Array:
            shares, ends = shares_of(paths), bits_of(paths)
            chances = shares / shares.sum()
            if not isinstance(measurement, ProbabilityMP):
                values = np.array([bound.evaluate(value, bits) for bits in ends], float)
                return _statistic(measurement, chances, values)
            width = len(outcome_sources(value))
            require_own_host(8 << width, f"listing the probabilities of {width} outcomes")
            outcomes = np.array([bound.outcomes_of(value, bits) for bits in ends])
            return np.bincount(outcomes @ (1 << np.arange(width)[::-1]), chances, 1 << width)

        return _Reader(finish)

    def _of_subsystems(
        self, subsystems: Iterable[Sequence[Wire]], finish: Callable[..., Array]
    ) -> _Reader:
        """Read a function of the spectra of subsystems, to which idle wires add nothing."""
        compiled = self._bound.compiled
        active = compiled.touched.union(self._bound.prepared_qubits)
        sources = []
        for wires in subsystems:
            side = active.intersection(self._wiring.qubits(wires))
            # Both sides of a pure state have the same spectrum.
            if not (compiled.is_dynamic or compiled.noise_width) and 2 * len(side) > len(active):
                side = active - side
            sources.append(self._add(DensityMatrix(tuple(sorted(side)))))
        return _Reader(finish, sources)

    def _of_whole_state(self, measurement: MeasurementProcess) -> _Reader:
        """Read `qml.state`, or a measurement class of the user's own. Noise gives a matrix."""
        order, is_noisy = qml.wires.Wires(self._wiring.order), self._bound.compiled.noise_width
        process = measurement.process_density_matrix if is_noisy else measurement.process_state
        readout = DensityMatrix(self._wiring.index_bits(order)) if is_noisy else Amplitudes()
        if is_noisy and type(measurement) is StateMP:
            return _Reader(_unchanged, [self._add(readout)])

        def finish(states: Array) -> Array:
            results = [np.asarray(process(state, order)) for state in states]
            return results[0][None] if len(results) == 1 else np.stack(results)

        return _Reader(finish, [self._add(readout)])


def _unchanged(value: Array) -> Array:
    return value


def _variance(mean: Array, mean_square: Array) -> Array:
    return np.asarray(mean_square - mean**2)


def _statistic(measurement: MeasurementProcess, chances: Array, values: Array) -> Array:
    mean: Array = chances @ values
    return mean if isinstance(measurement, ExpectationMP) else _variance(mean, chances @ values**2)


def _entropy(matrices: Array, base: float | None) -> Array:
    spectrum = np.linalg.eigvalsh(matrices)
    nats = -np.sum(spectrum * np.log(np.where(spectrum > 0, spectrum, 1)), axis=-1)
    return np.asarray(nats / np.log(base or np.e))

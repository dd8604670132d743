"""Measurements with shots, computed on the host from the samples of each bin of shots."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.measurements import (
    ClassicalShadowMP,
    CountsMP,
    ExpectationMP,
    MeasurementProcess,
    ProbabilityMP,
    SampleMP,
    ShadowExpvalMP,
    VarianceMP,
)
from pennylane.tape import QuantumScript

from simulator.circuit.masks import WORD_BITS
from simulator.engine.job import JobResult
from simulator.engine.machine.budget import require_own_host
from simulator.engine.paths.records import bits_of, shares_of
from simulator.engine.readout.sampled import Shadow
from simulator.pennylane.measure.draws import Array, Column, Drawn, ObservableDraws, Values
from simulator.pennylane.measure.measurer import Measurer
from simulator.pennylane.translate.tapes import BoundTape, outcome_sources

# Gives a measurement's result for one row and one bin.
_Reader = Callable[[Drawn], Any]

_STATISTICS = (ExpectationMP, VarianceMP, SampleMP, CountsMP, ProbabilityMP)
# The host memory for an entry of a dictionary of counts, and for a probability with its tally.
_KEY_BYTES, _PROBABILITY_BYTES = 256, 16


class _Outcomes(NamedTuple):
    """Each shot's `width` bits: as a row, and if they fit as a number with the first on top."""

    width: int
    bits: Column
    number: Column


class SampledMeasurer(Measurer):
    def __init__(self, tape: QuantumScript, bound: BoundTape) -> None:
        super().__init__(tape, bound)
        self._draws = ObservableDraws(self._wiring)
        self._readers = [*map(self._reader, self._measurements)]
        self.readouts = self._draws.readouts()

    def finish(self, result: JobResult, rng: np.random.Generator) -> list[tuple[Any, ...]]:
        rows = range(len(result.paths))
        return list(zip(*(self._read(result, row, rng) for row in rows), strict=True))

    def _read(self, result: JobResult, row: int, rng: np.random.Generator) -> list[Any]:
        paths, total = result.paths[row], self.shots.total_shots
        bins: list[Any] = [slice(*bounds) for bounds in self.shots.bins()]
        compiled, owners, ends = self._bound.compiled, np.broadcast_to(np.intp(0), total), []
        if compiled.is_dynamic:
            ends = bits_of(paths)
            owners = np.repeat(np.arange(len(ends)), shares_of(paths))
        if compiled.is_dynamic or compiled.noise_width:
            # The samples arrive sorted by path, and postselection may have dropped some.
            order = rng.permutation(max(len(owners), total))
            bins = [order[own][order[own] < len(owners)] for own in bins]
        drawn = Drawn([draw[row] for draw in result.values], ends, owners)
        return [reader(part) for part in map(drawn.take, bins) for reader in self._readers]

    def _reader(self, measurement: MeasurementProcess) -> _Reader:
        if isinstance(measurement, ClassicalShadowMP | ShadowExpvalMP):
            return self._of_shadow(measurement)
        if measurement.mv is not None:
            return self._of_mid_circuit(measurement)
        kind, observable = type(measurement), measurement.obs
        if kind is ExpectationMP and observable is not None:
            return _of_values(measurement, Values(self._draws.estimates(observable)))
        if kind in (VarianceMP, SampleMP, CountsMP) and observable is not None:
            return _of_values(measurement, self._draws.values(observable, listed=kind is CountsMP))
        qubits = self._wiring.measured_bits(measurement)
        draw = self._draws.after(measurement.diagonalizing_gates(), qubits)
        outcomes = _Outcomes(
            len(qubits),
            lambda drawn: drawn.draws[draw].bits(qubits[::-1]),
            lambda drawn: drawn.draws[draw].basis_index(qubits),
        )
        if kind not in _STATISTICS:
            wires = measurement.wires or qml.wires.Wires(self._wiring.order)
            return lambda drawn: measurement.process_samples(
                outcomes.bits(drawn).astype(int), wires
            )
        if observable is None and (eigenvalues := measurement.eigvals()) is not None:
            values = Values(lambda drawn: eigenvalues[outcomes.number(drawn)], lambda: eigenvalues)
            return _of_values(measurement, values)
        return _of_outcomes(measurement, outcomes)

    def _of_mid_circuit(self, measurement: MeasurementProcess) -> _Reader:
        """Read statistics of mid-circuit measurements, which all shots of a path have in common."""
        bound, value = self._bound, measurement.mv

        def by_shot(of: Callable[[Any, Sequence[int]], Any], drawn: Drawn) -> Array:
            return np.asarray(np.array([of(value, bits) for bits in drawn.ends])[drawn.paths])

        if isinstance(value, list) or isinstance(measurement, ProbabilityMP):
            width = len(outcome_sources(value))

            def bits(drawn: Drawn) -> Array:
                return by_shot(bound.outcomes_of, drawn).reshape(-1, width).astype(np.int64)

            def index(drawn: Drawn) -> Array:
                return np.asarray(bits(drawn) @ (1 << np.arange(width)[::-1]))

            return _of_outcomes(measurement, _Outcomes(width, bits, index))
        values = Values(lambda drawn: by_shot(bound.evaluate, drawn), measurement.eigvals)
        if isinstance(measurement, SampleMP):
            return values.column
        return _of_values(measurement, values)

    def _of_shadow(self, measurement: MeasurementProcess) -> _Reader:
        qubits = self._wiring.qubits(measurement.wires)
        draw = self._draws.add(Shadow(qubits, measurement.seed))

        def read(drawn: Drawn) -> Any:
            shots = drawn.draws[draw]
            bits = shots.bits(qubits)
            shadow = np.stack([bits, bits if shots.bases is None else shots.bases])
            if isinstance(measurement, ClassicalShadowMP):
                return shadow
            estimator = qml.ClassicalShadow(*shadow, wire_map=measurement.wires.tolist())
            return estimator.expval(measurement.H, measurement.k)

        return read


def _counts(samples: Array, always: Iterable[Any]) -> dict[Any, np.int64]:
    seen = dict(zip(*np.unique(samples, return_counts=True), strict=True))
    return dict.fromkeys(always, np.int64(0)) | seen


def _of_values(measurement: MeasurementProcess, values: Values) -> _Reader:
    if isinstance(measurement, CountsMP):
        always = np.unique(values.spectrum()) if measurement.all_outcomes else ()
        return lambda drawn: _counts(values.column(drawn), always)
    if isinstance(measurement, SampleMP):
        return lambda drawn: values.column(drawn).astype(measurement.numeric_type)
    statistic = np.mean if isinstance(measurement, ExpectationMP) else np.var
    return lambda drawn: statistic(values.column(drawn)) if len(drawn.paths) else np.float64(np.nan)


def _of_outcomes(measurement: MeasurementProcess, outcomes: _Outcomes) -> _Reader:
    width = outcomes.width

    def probabilities(drawn: Drawn) -> Array:
        tally = np.bincount(outcomes.number(drawn).astype(np.intp), minlength=1 << width)
        return tally / (len(drawn.paths) or np.nan)

    def counts(drawn: Drawn) -> dict[str, np.int64]:
        if width >= WORD_BITS:
            rows, tallies = np.unique(outcomes.bits(drawn), axis=0, return_counts=True)
            return {"".join(map(str, row)): n for row, n in zip(rows, tallies, strict=True)}
        tally = _counts(
            outcomes.number(drawn), range(1 << width) if measurement.all_outcomes else ()
        )
        return {f"{index:0{width}b}": count for index, count in tally.items()}

    if isinstance(measurement, SampleMP):
        return lambda drawn: outcomes.bits(drawn).astype(measurement.numeric_type)
    if isinstance(measurement, ProbabilityMP):
        require_own_host(_PROBABILITY_BYTES << width, f"listing the probabilities of {width} wires")
        return probabilities
    if measurement.all_outcomes:
        require_own_host(_KEY_BYTES << width, f"listing all outcomes of {width} wires")
    return counts

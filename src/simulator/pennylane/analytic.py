"""Measurements without shots.

Each is a function of a few quantities that are linear in the density matrix, so the paths of a
dynamic circuit are combined by averaging those.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.exceptions import DeviceError
from pennylane.measurements import (
    DensityMatrixMP,
    ExpectationMP,
    MeasurementProcess,
    MutualInfoMP,
    ProbabilityMP,
    PurityMP,
    VarianceMP,
    VnEntropyMP,
)

from simulator.circuit.observables import PauliSum
from simulator.engine.paths.branching import Path
from simulator.engine.readout.expectation import inner, term_values
from simulator.engine.readout.probabilities import density_matrix, marginal
from simulator.engine.state.operators import add_scaled
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather
from simulator.pennylane.bases import eigenbasis, measured_bits, rotated
from simulator.pennylane.observables import Observable, Part, joined, pauli_sum
from simulator.pennylane.program import Script, outcome_sources
from simulator.pennylane.wiring import Wire

Array = NDArray[Any]

# Up to this many terms, the square of a Pauli sum is cheaper than a second state.
_SQUARED_TERMS = 16


@dataclass(frozen=True)
class _Reader:
    """`finish` gets the means of `paulis` and then of what `read` returns, by batch row."""

    finish: Callable[..., Array]
    read: Callable[[Path], list[Array]] = lambda path: []
    paulis: tuple[PauliSum, ...] = ()
    widest: int = 0
    needs_pure_state: bool = False


def _variance(mean: Array, mean_square: Array) -> Array:
    return np.asarray(mean_square - mean**2)


def _unchanged(value: Array) -> Array:
    return value


def _overlaps(state: ShardedState, parts: Sequence[Part]) -> list[Array]:
    if not parts:
        return []
    with closing(state.empty_like()) as image:
        overlaps = []
        for part in parts:
            part.write(state, image)
            overlaps.append(inner(state, image).real)
        return overlaps


def _moments(state: ShardedState, parts: Sequence[Part]) -> list[Array]:
    with closing(state.empty_like()) as image:
        parts[0].write(state, image)
        for part in parts[1:]:
            with closing(state.empty_like()) as summand:
                part.write(state, summand)
                add_scaled(summand, image, 1.0)
        return [inner(state, image).real, inner(image, image).real]


def _of_observable(measurement: MeasurementProcess, script: Script) -> _Reader:
    wiring, sentence = script.program.wiring, measurement.obs.pauli_rep
    observable = Observable.of(measurement.obs, wiring)
    if isinstance(measurement, ExpectationMP):
        return _Reader(
            lambda *means: np.sum(means, axis=0),
            lambda path: _overlaps(path.state, observable.others),
            (observable.paulis,),
            observable.widest,
        )
    if sentence is not None and len(sentence) <= _SQUARED_TERMS:
        square = pauli_sum(sentence @ sentence, wiring)
        return _Reader(_variance, paulis=(observable.paulis, square))
    if not observable.parts:
        return _Reader(_unchanged, paulis=(observable.paulis,))
    return _Reader(
        _variance, lambda path: _moments(path.state, observable.parts), widest=observable.widest
    )


def _of_distribution(measurement: MeasurementProcess, script: Script) -> _Reader:
    """Probabilities, and statistics of eigenvalues that are given without an observable."""
    basis = eigenbasis(measurement, script.program.wiring)
    qubits = measured_bits(measurement, script.program.wiring)

    def read(path: Path) -> list[Array]:
        with rotated(path.state, basis):
            return [marginal(path.state, qubits)]

    def finish(probabilities: Array) -> Array:
        if isinstance(measurement, ProbabilityMP):
            return probabilities
        values = np.asarray(measurement.eigvals(), float)
        mean: Array = probabilities @ values
        is_mean = isinstance(measurement, ExpectationMP)
        return mean if is_mean else _variance(mean, probabilities @ values**2)

    return _Reader(finish, read, widest=basis.widest)


def _of_outcomes(measurement: MeasurementProcess, script: Script) -> _Reader:
    """Statistics of mid-circuit measurements."""

    def indicator(path: Path) -> list[Array]:
        one_hot = np.zeros((1, 1 << len(outcome_sources(measurement.mv))))
        one_hot[0, script.index_of(measurement.mv, path.finish.bits)] = 1
        return [one_hot]

    def powers(path: Path) -> list[Array]:
        value = np.array([script.evaluate(measurement.mv, path.finish.bits)], float)
        return [value, value**2]

    if isinstance(measurement, ProbabilityMP):
        return _Reader(_unchanged, indicator)
    is_mean = isinstance(measurement, ExpectationMP)
    return _Reader((lambda mean, _: mean) if is_mean else _variance, powers)


def _of_subsystems(
    script: Script, subsystems: Iterable[Sequence[Wire]], finish: Callable[..., Array]
) -> _Reader:
    """A function of the spectra of reduced density matrices."""
    wiring = script.program.wiring

    def smaller_side(wires: Sequence[Wire]) -> tuple[int, ...]:
        """Both sides of a pure state have the same spectrum."""
        if script.program.is_dynamic or 2 * len(wires) <= len(wiring):
            return wiring.qubits(wires)
        return wiring.qubits(wire for wire in wiring.order if wire not in wires)

    sides = [smaller_side(wires) for wires in subsystems]
    return _Reader(
        finish,
        lambda path: [density_matrix(path.state, side) for side in sides],
        widest=max(map(len, sides)),
    )


def _entropy(matrices: Array, base: float | None) -> Array:
    spectrum = np.linalg.eigvalsh(matrices)
    nats = -np.sum(spectrum * np.log(np.where(spectrum > 0, spectrum, 1)), axis=-1)
    return np.asarray(nats / np.log(base or np.e))


def _of_whole_state(measurement: MeasurementProcess, script: Script) -> _Reader:
    """`qml.state`, and any measurement class of the user's own."""
    order = qml.wires.Wires(script.program.wiring.order)

    def finish(states: Array) -> Array:
        results = [np.asarray(measurement.process_state(state, order)) for state in states]
        return results[0][None] if len(results) == 1 else np.stack(results)

    return _Reader(finish, lambda path: [gather(path.state)], needs_pure_state=True)


def _reader(measurement: MeasurementProcess, script: Script) -> _Reader:
    kind, wires = type(measurement), measurement.wires or script.program.wiring.order
    if measurement.mv is not None:
        return _of_outcomes(measurement, script)
    if kind in (ExpectationMP, VarianceMP) and measurement.obs is not None:
        return _of_observable(measurement, script)
    if kind in (ExpectationMP, VarianceMP, ProbabilityMP):
        return _of_distribution(measurement, script)
    if kind is DensityMatrixMP:
        qubits = measured_bits(measurement, script.program.wiring)
        return _Reader(
            _unchanged, lambda path: [density_matrix(path.state, qubits)], widest=len(qubits)
        )
    if kind is PurityMP:
        return _of_subsystems(script, [wires], lambda rho: np.sum(np.abs(rho) ** 2, axis=(1, 2)))
    if kind is VnEntropyMP:
        return _of_subsystems(script, [wires], lambda rho: _entropy(rho, measurement.log_base))
    if kind is MutualInfoMP:
        base = measurement.log_base
        return _of_subsystems(
            script,
            [*measurement.raw_wires, wires],
            lambda a, b, both: _entropy(a, base) + _entropy(b, base) - _entropy(both, base),
        )
    return _of_whole_state(measurement, script)


class AnalyticReadout:
    def __init__(self, measurements: Sequence[MeasurementProcess], script: Script) -> None:
        self._measurements = measurements
        self._qubits = len(script.program.wiring)
        self._readers = [_reader(measurement, script) for measurement in measurements]
        self.widest = max((reader.widest for reader in self._readers), default=0)

    def measure(self, paths: Iterable[Path]) -> list[Array]:
        """Each measurement's result, with a batch axis."""
        means: list[list[Array]] = []
        total = 0.0
        for path in paths:
            values = self._read(path)
            if not total:
                means = values
            elif any(reader.needs_pure_state for reader in self._readers):
                raise DeviceError(
                    "the state was asked for, but mid-circuit measurements leave a mixture of "
                    "several. Use qml.density_matrix, or postselect the measurements."
                )
            else:
                share = path.probability / (total + path.probability)
                for known, new in zip(means, values, strict=True):
                    known[:] = [a + share * (b - a) for a, b in zip(known, new, strict=True)]
            total += path.probability
        if not total:
            return [self._undefined(measurement) for measurement in self._measurements]
        return [reader.finish(*mean) for reader, mean in zip(self._readers, means, strict=True)]

    def _read(self, path: Path) -> list[list[Array]]:
        """The Pauli terms of all measurements are read together, so that they share passes."""
        sums = [terms for reader in self._readers for terms in reader.paulis]
        table = np.zeros((path.state.batch, 0))
        if any(len(terms.x) for terms in sums):
            table = term_values(path.state, joined(sums))
        values, start = [], 0
        for reader in self._readers:
            means = []
            for terms in reader.paulis:
                means.append((table[:, start : start + len(terms.x)] @ terms.coefficients).real)
                start += len(terms.x)
            values.append(means + reader.read(path))
        return values

    def _undefined(self, measurement: MeasurementProcess) -> Array:
        """PennyLane's answer to a postselection that cannot succeed."""
        return np.full((1, *measurement.shape(None, self._qubits)), np.nan)

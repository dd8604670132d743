"""Measurements with shots, computed on the host from the samples of each bin of shots."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.exceptions import DeviceError
from pennylane.measurements import (
    ClassicalShadowMP,
    CountsMP,
    ExpectationMP,
    MeasurementProcess,
    ProbabilityMP,
    SampleMP,
    ShadowExpvalMP,
    Shots,
    VarianceMP,
)

from simulator.distributed.world import World
from simulator.engine.paths.branching import Path
from simulator.pennylane.bases import measured_bits
from simulator.pennylane.draws import Array, Column, Draws, Values
from simulator.pennylane.program import Script, outcome_sources
from simulator.pennylane.shadows import draw_shadow

# A measurement's result, from one row of every draw.
_Reader = Callable[[Sequence[Array]], Any]

_STATISTICS = (ExpectationMP, VarianceMP, SampleMP, CountsMP, ProbabilityMP)

# The most shots that NumPy can split between two outcomes.
_MAX_SHOTS = 1 << 62


def _bits(indices: Array, width: int) -> Array:
    return indices.astype(np.int64)[:, None] >> np.arange(width)[::-1] & 1


def _counts(samples: Array, always: Iterable[Any]) -> dict[Any, np.int64]:
    seen = dict(zip(*np.unique(samples, return_counts=True), strict=True))
    return dict.fromkeys(always, np.int64(0)) | seen


def _of_values(measurement: MeasurementProcess, values: Values) -> _Reader:
    if isinstance(measurement, CountsMP):
        always = np.unique(values.spectrum()) if measurement.all_outcomes else ()
        return lambda draws: _counts(values.column(draws), always)
    if isinstance(measurement, SampleMP):
        return lambda draws: values.column(draws).astype(measurement.numeric_type)
    statistic = np.mean if isinstance(measurement, ExpectationMP) else np.var
    return lambda draws: statistic(values.column(draws)) if len(draws[0]) else np.float64(np.nan)


def _of_indices(measurement: MeasurementProcess, column: Column, width: int) -> _Reader:
    def probabilities(draws: Sequence[Array]) -> Array:
        tally = np.bincount(column(draws).astype(np.intp), minlength=1 << width)
        return tally / (len(draws[0]) or np.nan)

    def counts(draws: Sequence[Array]) -> dict[str, np.int64]:
        tally = _counts(column(draws), range(1 << width) if measurement.all_outcomes else ())
        return {f"{index:0{width}b}": count for index, count in tally.items()}

    if isinstance(measurement, SampleMP):
        return lambda draws: _bits(column(draws), width).astype(measurement.numeric_type)
    return probabilities if isinstance(measurement, ProbabilityMP) else counts


class SampledReadout:
    def __init__(
        self,
        measurements: Sequence[MeasurementProcess],
        script: Script,
        world: World,
        rng: np.random.Generator,
    ) -> None:
        self._script, self._wiring = script, script.program.wiring
        self._world, self._rng = world, rng
        self._draws = Draws(self._wiring, rng)
        self._readers = [self._reader(measurement) for measurement in measurements]
        self.widest = self._draws.widest

    def measure(
        self, explore: Callable[[int], Iterable[Path]], shots: Shots, *, fill: bool
    ) -> list[list[Any]]:
        """For each bin in turn and each measurement, its results by row of the batch.

        With `fill`, more shots are taken in place of those that postselection rejects.
        """
        pieces: list[list[Array]] = []
        kept, tried, more = 0, 0, shots.total_shots
        while more > 0:
            for path in explore(more):
                pieces.append(self._draws.make(path))
                kept += path.shots or 0
            tried += more
            if fill and tried >= _MAX_SHOTS and kept < shots.total_shots:
                raise DeviceError(
                    "postselect_mode='fill-shots' cannot fill the shots: the postselected outcomes "
                    "have a probability of zero, or too near it."
                )
            # A tenth more than the rate so far suggests, so that one more round is usually enough.
            wanted = math.ceil(1.1 * (shots.total_shots - kept) * tried / (kept + 1))
            more = min(wanted, _MAX_SHOTS) if fill else 0
        pieces = pieces or [[np.zeros((1, 0), np.uint64)] * len(self._draws)]
        draws = [np.concatenate(column, axis=1) for column in zip(*pieces, strict=True)]
        rows = list(zip(*draws, strict=True))
        return [
            [reader([draw[chosen] for draw in row]) for row in rows]
            for chosen in self._bins(shots, kept)
            for reader in self._readers
        ]

    def _bins(self, shots: Shots, kept: int) -> list[Any]:
        """Which samples are in each bin. Those of a dynamic circuit arrive sorted by path."""
        if not self._script.program.is_dynamic:
            return [slice(*bounds) for bounds in shots.bins()]
        order = self._rng.permutation(max(kept, shots.total_shots))
        bins = (order[start:stop] for start, stop in shots.bins())
        return [chosen[chosen < kept] for chosen in bins]

    def _reader(self, measurement: MeasurementProcess) -> _Reader:
        if isinstance(measurement, ClassicalShadowMP | ShadowExpvalMP):
            return self._of_shadow(measurement)
        if measurement.mv is not None:
            return self._of_outcomes(measurement)
        kind, observable = type(measurement), measurement.obs
        if kind is ExpectationMP and observable is not None:
            return _of_values(measurement, Values(self._draws.estimator(observable)))
        if kind in (VarianceMP, SampleMP, CountsMP) and observable is not None:
            return _of_values(measurement, self._draws.values(observable, listed=kind is CountsMP))
        qubits = measured_bits(measurement, self._wiring)
        column = self._draws.indices(qubits, measurement.diagonalizing_gates())
        if kind not in _STATISTICS:
            wires = measurement.wires or qml.wires.Wires(self._wiring.order)
            return lambda draws: measurement.process_samples(
                _bits(column(draws), len(wires)), wires
            )
        if observable is None and (eigenvalues := measurement.eigvals()) is not None:
            values = Values(lambda draws: eigenvalues[column(draws)], lambda: eigenvalues)
            return _of_values(measurement, values)
        return _of_indices(measurement, column, len(qubits))

    def _of_outcomes(self, measurement: MeasurementProcess) -> _Reader:
        """Statistics of mid-circuit measurements, which are the same in all shots of a path."""
        script, value = self._script, measurement.mv

        def repeated(of: Callable[[Any, Sequence[int]], Any]) -> Column:
            return self._draws.add(
                lambda path: np.full((1, path.shots or 0), of(value, path.finish.bits))
            )

        if isinstance(value, list) or isinstance(measurement, ProbabilityMP):
            return _of_indices(measurement, repeated(script.index_of), len(outcome_sources(value)))
        values = Values(repeated(script.evaluate), measurement.eigvals)
        if isinstance(measurement, SampleMP):
            return values.column
        return _of_values(measurement, values)

    def _of_shadow(self, measurement: MeasurementProcess) -> _Reader:
        wires = measurement.wires
        # PennyLane gives an unseeded shadow a seed of its own choice, which differs between ranks.
        seed = self._rng.integers(1 << 30) if measurement.seed is None else measurement.seed
        recipes = np.random.RandomState(self._world.broadcast(seed))

        def draw(path: Path) -> Array:
            chosen = recipes.randint(0, 3, (path.shots or 0, len(wires)))
            return draw_shadow(path.state, self._wiring.qubits(wires), chosen, self._rng)

        column = self._draws.add(draw)

        def read(draws: Sequence[Array]) -> Any:
            shadow = column(draws).reshape(-1, 2, len(wires)).swapaxes(0, 1)
            if isinstance(measurement, ClassicalShadowMP):
                return shadow
            estimator = qml.ClassicalShadow(*shadow, wire_map=wires.tolist())
            return estimator.expval(measurement.H, measurement.k)

        return read

"""Handing tapes to the engine as jobs, and shaping their results as PennyLane expects."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from pennylane.devices import ExecutionConfig
from pennylane.exceptions import DeviceError
from pennylane.math import Interface
from pennylane.measurements import MeasurementProcess, SampleMP
from pennylane.tape import QuantumScript

from simulator.distributed.calls import Call, DifferentCalls
from simulator.engine.execute import Settings, execute
from simulator.engine.job import (
    Job,
    JobResult,
    MixedStateError,
    PostselectionError,
)
from simulator.engine.kept import KeptState
from simulator.engine.sampling import checked_trajectories
from simulator.engine.state.work import Work
from simulator.pennylane.jobs import TapeGroup, batch_size, tape_groups
from simulator.pennylane.plain_tapes import PlainGroup, plain_groups
from simulator.pennylane.translate.wiring import Wire

Group = TapeGroup | PlainGroup

# What PennyLane puts in place of a rejected sample where an array's shape is fixed.
_PADDING = np.iinfo(np.int32).min


@dataclass
class Client:
    """What a device's calls to the engine share. Its methods are collective."""

    settings: Settings
    wires: Sequence[Wire] | None
    rng: np.random.Generator
    trajectories: int | None = None
    work: Work = field(default_factory=Work)
    # Collects that of each run, for a tracker.
    representations: list[str] | None = None
    _kept: KeptState = field(default_factory=KeptState)

    @classmethod
    def open(
        cls, settings: Settings, wires: Sequence[Wire] | None, seed: Any, trajectories: Any
    ) -> Self:
        """Start the back end, and give all ranks the generator that rank 0's seed makes."""
        with settings.world.calls.call() as call:
            rng, trajectories = np.random.default_rng(seed), checked_trajectories(trajectories)
            call.begin(settings.digest)
            settings.open()
            return cls(settings, wires, settings.world.broadcast(rng), trajectories)

    @contextmanager
    def call(self) -> Iterator[Call]:
        """Make a call, and put the engine's errors in PennyLane's terms."""
        self.settings = self.settings.in_this_process()
        try:
            with self.settings.world.calls.call() as call:
                yield call
        except DifferentCalls as error:
            raise DeviceError(
                f"ranks 0 and {error.rank} were handed different circuits or parameters, but all "
                f"{self.settings.world.size} ranks simulate one circuit together. Give random "
                "weights and data the same seed on every rank, or pass mpi=False to let each run "
                "its own."
            ) from None
        except MixedStateError:
            raise DeviceError(
                "the state was asked for, but mid-circuit measurements leave a mixture of "
                "several. Use qml.density_matrix, or postselect the measurements."
            ) from None
        except PostselectionError as error:
            message = f"postselect_mode='fill-shots' cannot fill the shots: {error}"
            raise DeviceError(message) from None

    def run(
        self, call: Call, groups: Sequence[Group], jobs: Sequence[Job], keep_state: bool = False
    ) -> list[JobResult]:
        """Begin the call, and run a job for each group."""
        execution = execute(
            call,
            self.settings,
            jobs,
            self.rng,
            kept=self._kept,
            keep_state=keep_state,
            task=lambda: {"measurements": _signatures(groups)},
        )
        self.work.add(execution.usage.gates)
        self.work.add(execution.usage.readouts)
        if self.representations is not None:
            self.representations.append(execution.usage.representation)
        return execution.results

    def execute(self, tapes: Sequence[QuantumScript], config: ExecutionConfig) -> tuple[Any, ...]:
        is_traced = config.gradient_method == "adjoint" and config.interface != Interface.NUMPY
        keep_state = is_traced and any(tape.trainable_params for tape in tapes)
        fill = config.mcm_config.postselect_mode == "fill-shots"
        results = Results(tapes, config)
        with self.call() as call:
            plain = plain_groups(tapes, self.wires)
            others = tape_groups(tapes, self.wires, {row.tape for own in plain for row in own.rows})
            groups: list[Group] = [*plain, *others]
            jobs = [group.job() for group in plain]
            jobs += [group.job(self.trajectories, fill_shots=fill) for group in others]
            results.add(groups, self.run(call, groups, jobs, keep_state), self.rng)
        return results.shaped()


class Results:
    """The results of some tapes, which are put together from those of their groups."""

    def __init__(self, tapes: Sequence[QuantumScript], config: ExecutionConfig) -> None:
        self._tapes, self._config = tapes, config
        # The tapes that are known to have no broadcast.
        self._plain: set[int] = set()
        # Per tape, and per bin of shots and measurement, the results by row.
        self._tables: list[list[dict[int, Any]]] = [
            [{} for _ in range(len(tape.measurements) * max(tape.shots.num_copies, 1))]
            for tape in tapes
        ]

    def add(
        self, groups: Sequence[Group], found: Sequence[JobResult], rng: np.random.Generator
    ) -> None:
        for group, result in zip(groups, found, strict=True):
            if isinstance(group, PlainGroup):
                self._plain.update(row.tape for row in group.rows)
            for column, values in enumerate(group.measurer.finish(result, rng)):
                for row, value in zip(group.rows, values, strict=True):
                    self._tables[row.tape][column][row.row] = value

    def shaped(self) -> tuple[Any, ...]:
        tapes, tables = self._tapes, self._tables
        is_broadcast = (
            n not in self._plain and batch_size(t) is not None for n, t in enumerate(tapes)
        )
        return tuple(map(partial(_shaped, config=self._config), tapes, tables, is_broadcast))


def _signatures(groups: Sequence[Group]) -> list[object]:
    """Describe how the results of some groups are made from their readouts."""
    return [own.signature() for own in dict.fromkeys(group.measurer for group in groups)]


def _shaped(
    tape: QuantumScript, table: list[dict[int, Any]], is_broadcast: bool, config: ExecutionConfig
) -> Any:
    columns = iter(table)
    bins = []
    for shots in tape.shots or [None]:
        results = []
        for measurement in tape.measurements:
            by_row = sorted(next(columns).items())
            rows = [_conformed(result, measurement, shots, config) for _, result in by_row]
            results.append(_stacked(rows) if is_broadcast else rows[0])
        bins.append(results[0] if len(results) == 1 else tuple(results))
    return tuple(bins) if tape.shots.has_partitioned_shots else bins[0]


def _stacked(rows: list[Any]) -> Any:
    """Counts stay a list, and so do samples of which postselection left different numbers."""
    is_ragged = isinstance(rows[0], dict) or len({np.shape(row) for row in rows}) > 1
    return rows if is_ragged else np.stack(rows)


def _conformed(
    result: Any, measurement: MeasurementProcess, shots: int | None, config: ExecutionConfig
) -> Any:
    """Under `jax.jit`, a result must have exactly the type and shape that PennyLane declared."""
    if config.interface != Interface.JAX_JIT or isinstance(result, dict):
        return result
    result = np.asarray(result, measurement.numeric_type)
    if isinstance(measurement, SampleMP) and shots is not None:
        shape = measurement.shape(shots, result.shape[-1])
        padded = np.full(shape, _PADDING).astype(result.dtype)
        padded[: len(result)] = result.reshape(len(result), *shape[1:])
        return padded
    return result

"""Running batches on the ranks of a device, and shaping their results as PennyLane expects."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from pennylane.devices import ExecutionConfig
from pennylane.exceptions import DeviceError
from pennylane.math import Interface
from pennylane.measurements import MeasurementProcess, SampleMP
from pennylane.tape import QuantumScript

from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.paths.branching import Path, explore
from simulator.engine.state.sharded import ShardedState, Work
from simulator.pennylane.analytic import AnalyticReadout
from simulator.pennylane.batching import Batch, batch_size, batches, digest
from simulator.pennylane.program import ScriptCursor
from simulator.pennylane.sampled import SampledReadout
from simulator.pennylane.wiring import Wire

# JAX calls devices from a pool of threads, and the ranks' messages must keep one order.
_ONE_AT_A_TIME = threading.RLock()

# What PennyLane puts in place of a rejected sample where an array's shape is fixed.
_PADDING = np.iinfo(np.int32).min


@dataclass
class Runner:
    """What a device's calls share. Its methods are collective."""

    world: World
    backend: str
    precision: str
    transport: str
    wires: Sequence[Wire] | None
    rng: np.random.Generator
    work: Work = field(default_factory=Work)
    # The last final state of a run that may be differentiated, under its batch's `state_key`.
    _kept: dict[bytes, ShardedState] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kept": {}}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A model that holds a device can be copied, and the copy runs on the same ranks."""
        return replace(self, rng=deepcopy(self.rng, memo), work=Work(), _kept={})

    def machine(self) -> Machine:
        return Machine.open(self.world, self.backend, self.precision, self.transport)

    @contextmanager
    def session(self, tapes: Sequence[QuantumScript], *extras: Any) -> Iterator[list[Batch]]:
        """The tapes' batches, once it is known that all ranks have the same tapes and `extras`."""
        with _ONE_AT_A_TIME:
            with self.world.agreed():
                work = batches(tapes, self.wires)
            if self.world.size > 1:
                self._require_same(digest([batch.signature for batch in work], *extras))
            yield work

    def _require_same(self, signature: bytes) -> None:
        signatures = self.world.gather_all(signature)
        if odd := [rank for rank, other in enumerate(signatures) if other != signatures[0]]:
            raise DeviceError(
                f"ranks 0 and {odd[0]} were handed different circuits or parameters, but all "
                f"{self.world.size} ranks simulate one circuit together. Give random weights and "
                "data the same seed on every rank, or pass mpi=False to let each run its own. "
                "Under jax.jit, independent calls may also come in different orders: make them "
                "one broadcast call, or loop with jax.lax.map."
            )

    def new_state(self, batch: Batch, widest: int) -> ShardedState:
        self._kept.clear()
        program = batch.script.program
        state = ShardedState(
            self.machine(), len(program.wiring), len(batch.rows), max(widest, program.widest)
        )
        state.work = self.work
        return state

    def take_kept(self, batch: Batch, widest: int) -> ShardedState | None:
        """The state in which the batch ends, if the last run left it."""
        state = self._kept.pop(batch.state_key, None) if self._kept else None
        return state if state and state.local_bits >= widest else None

    def execute(self, tapes: Sequence[QuantumScript], config: ExecutionConfig) -> tuple[Any, ...]:
        # Per tape, and per bin of shots and measurement, the results by row.
        tables: list[list[dict[int, Any]]] = [
            [{} for _ in range(len(tape.measurements) * max(tape.shots.num_copies, 1))]
            for tape in tapes
        ]
        with self.session(tapes, "execute") as work:
            for batch in work:
                for place, results in enumerate(self._measure(batch, config)):
                    for row, result in zip(batch.rows, results, strict=True):
                        tables[row.tape][place][row.row] = result
        return tuple(_shaped(*pair, config) for pair in zip(tapes, tables, strict=True))

    def _measure(self, batch: Batch, config: ExecutionConfig) -> Sequence[Any]:
        tape, script = batch.tape, batch.script

        def paths(shots: int | None) -> Iterator[Path]:
            batch.prepare(state)
            cursor = ScriptCursor(script, batch.parameters)
            return explore(state, cursor, shots, self.rng, restart=batch.prepare)

        if tape.shots:
            sampled = SampledReadout(tape.measurements, script, self.world, self.rng)
            state = self.new_state(batch, sampled.widest)
            fill = config.mcm_config.postselect_mode == "fill-shots"
            return sampled.measure(paths, tape.shots, fill=fill)
        analytic = AnalyticReadout(tape.measurements, script)
        state = self.new_state(batch, analytic.widest)
        results = analytic.measure(paths(None))
        may_be_differentiated = config.gradient_method == "adjoint" and tape.trainable_params
        if may_be_differentiated and config.interface != Interface.NUMPY:
            self._kept[batch.state_key] = state
        return results


def _shaped(tape: QuantumScript, table: list[dict[int, Any]], config: ExecutionConfig) -> Any:
    is_broadcast = batch_size(tape) is not None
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

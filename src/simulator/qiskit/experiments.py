"""Running the circuits of `SimulatorBackend.run`, for their counts, memory and saved data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qiskit.result.models import ExperimentResult, ExperimentResultData

from simulator.api.request import requested
from simulator.api.result import Result, counts_by_number
from simulator.api.run import take_shots
from simulator.api.snapshots import average_snapshots
from simulator.api.stats import Stats
from simulator.circuit.circuit import has_measurements
from simulator.engine.readout.snapshots import Keep, Saved
from simulator.qiskit.batches import CircuitGroup, Task, batches_of
from simulator.qiskit.options import RunOptions
from simulator.qiskit.saves import Save, saves_of


class _Found(NamedTuple):
    """What one experiment gave. `saved` has a list for each save instruction."""

    data: dict[str, Any]
    saved: Sequence[Sequence[Saved]]
    stats: Stats


def run_experiments(tasks: Sequence[Task], options: RunOptions) -> list[Any]:
    """An `ExperimentResult` for each row of each task."""
    by_task: dict[int, list[Any]] = {}
    for batch in batches_of(tasks, with_saves=True):
        saves = saves_of(batch.saves, batch.circuit.qubits, options.method)
        found = _run(batch, saves, options, [tasks[number] for number in batch.spans])
        for number, span in batch.spans.items():
            circuit = tasks[number].circuit
            by_task[number] = [_experiment(circuit, one, saves, options) for one in found[span]]
    return [experiment for number in sorted(by_task) for experiment in by_task[number]]


def _run(
    batch: CircuitGroup, saves: list[Save], options: RunOptions, tasks: list[Task]
) -> list[_Found]:
    readouts, inputs = [save.snapshots for save in saves], batch.inputs()
    with requested("sample", batch.circuit, inputs, options.for_next_job()) as request:
        if request.is_noisy and saves and all(_is_plain_average(save) for save in saves):
            averages, stats = average_snapshots(request, readouts, options.trajectories)
            rows = None
        else:
            rows, stats = take_shots(request, options.shots, readouts)
    if rows is None:
        # These may have come from a density matrix, which has no shots, so those are taken apart.
        counted = [_Found({}, [], stats)] * len(inputs)
        if has_measurements(batch.circuit):
            (unsaved,) = batches_of(tasks)
            counted = _run(unsaved, [], options, tasks)
        return [
            _Found(own.data, saved, stats) for own, saved in zip(counted, averages, strict=True)
        ]
    if stats.paths > 1 and any(readout.keep is Keep.ALL for readout in readouts):
        return [_shot_by_shot(batch, row, saves, options) for row in inputs]
    return [
        _Found(_shots(batch, row.result, options), row.values, row.result.stats) for row in rows
    ]


def _is_plain_average(save: Save) -> bool:
    return save.snapshots.keep is Keep.MEAN and not save.is_conditional


def _shot_by_shot(
    batch: CircuitGroup, inputs: dict[str, Any], saves: list[Save], options: RunOptions
) -> _Found:
    """Make each shot a row, so that lists of saved data and the memory have one order."""
    shots, readouts = options.shots, [save.snapshots for save in saves]
    with requested("sample", batch.circuit, [inputs] * shots, options.for_next_job()) as request:
        rows, stats = take_shots(request, 1, readouts)
    by_save = zip(*(row.values for row in rows), strict=True)
    saved = [[s._replace(share=s.share / shots) for row in own for s in row] for own in by_save]
    data = {}
    if has_measurements(batch.circuit):
        data = _with_memory(np.concatenate([row.result.samples for row in rows]), options)
    return _Found(data, saved, replace(stats, shots=shots, paths=shots))


def _shots(batch: CircuitGroup, result: Result, options: RunOptions) -> dict[str, Any]:
    if not has_measurements(batch.circuit):
        return {}
    if options.memory:
        return _with_memory(result.samples, options)
    return {"counts": {hex(key): count for key, count in counts_by_number(result).items()}}


def _with_memory(samples: NDArray[np.uint8], options: RunOptions) -> dict[str, Any]:
    packed = np.packbits(samples, axis=1, bitorder="little")
    words = packed.view(f"V{packed.shape[1]}").ravel().tolist()
    names = {word: hex(int.from_bytes(word, "little")) for word in set(words)}
    memory = [names[word] for word in words]
    return {"counts": dict(Counter(memory))} | ({"memory": memory} if options.memory else {})


def _experiment(circuit: Any, found: _Found, saves: list[Save], options: RunOptions) -> Any:
    saved = zip(saves, found.saved, strict=True)
    data = {save.label: save.data(own, options.shots) for save, own in saved if own}
    header = {
        "name": circuit.name,
        "metadata": circuit.metadata,
        "n_qubits": circuit.num_qubits,
        "memory_slots": circuit.num_clbits,
        "qreg_sizes": [[register.name, register.size] for register in circuit.qregs],
        "creg_sizes": [[register.name, register.size] for register in circuit.cregs],
    }
    return ExperimentResult(
        shots=options.shots,
        success=True,
        data=ExperimentResultData(**found.data, **data),
        status="DONE",
        header=header,
        seed_simulator=found.stats.seed,
        metadata=dict(found.stats),
        time_taken=found.stats.seconds,
    )

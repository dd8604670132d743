"""Running the circuits of `SimulatorBackend.run`, for their counts, memory and saved data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qiskit.result.models import ExperimentResult, ExperimentResultData

from simulator.api.request import BoundCircuit, Query
from simulator.api.result import Result, counts_by_number
from simulator.api.run import Sweep, shots_query
from simulator.api.snapshots import snapshots_query
from simulator.api.stats import Stats
from simulator.engine.readout.snapshots import Keep, Saved
from simulator.qiskit.conversions import CircuitGroup, Task, Values, convert
from simulator.qiskit.options import RunOptions
from simulator.qiskit.saves import Save, Saves


class _Found(NamedTuple):
    """What one experiment gave. `saved` has a list for each point of its saves."""

    data: dict[str, Any]
    saved: Sequence[Sequence[Saved]]
    stats: Stats


def run_experiments(tasks: Sequence[Task], options: RunOptions) -> list[Any]:
    """Return an `ExperimentResult` for each row of each task."""
    groups = convert(tasks, options.is_noisy, with_saves=True)
    saves = [Saves(group.saves, group.circuit.qubits, options.method) for group in groups]
    by_task: dict[int, list[Any]] = {}
    for group, own, found in zip(groups, saves, _run(tasks, groups, saves, options), strict=True):
        for number, span in group.spans.items():
            circuit = tasks[number].circuit
            by_task[number] = [_experiment(circuit, one, own, options) for one in found[span]]
    return [experiment for number in sorted(by_task) for experiment in by_task[number]]


def _run(
    tasks: Sequence[Task],
    groups: Sequence[CircuitGroup],
    saves: Sequence[Saves],
    options: RunOptions,
) -> list[list[_Found]]:
    """Run all groups together, and then those again that need more for their saves."""
    with options.session("sample") as session:
        bound = [group.bind(session) for group in groups]
        answers = session.answer(
            [_query(*pair, options) for pair in zip(bound, saves, strict=True)]
        )
    found = []
    for group, own, answer in zip(groups, saves, answers, strict=True):
        rows, stats = answer
        if not isinstance(answer, Sweep):
            # These may have come from a density matrix, which has no shots, so those are run apart.
            counted = [_Found({}, [], stats)] * len(rows)
            if group.measures:
                members = [tasks[number] for number in group.spans]
                counted = _without_saves(members, options)
            found.append([_Found(c.data, row, stats) for c, row in zip(counted, rows, strict=True)])
        elif stats.paths > 1 and any(readout.keep is Keep.ALL for readout in own.readouts):
            found.append([_shot_by_shot(group, row, own, options) for row in group.rows])
        else:
            found.append([_Found(_shots(group, r, options), saved, r.stats) for r, saved in rows])
    return found


def _query(bound: BoundCircuit, saves: Saves, options: RunOptions) -> Query[Any]:
    readouts = saves.readouts
    if readouts and bound.is_noisy and all(map(_is_plain_average, saves.points)):
        return snapshots_query(bound, readouts, options.trajectories)
    return shots_query(bound, options.shots, readouts)


def _without_saves(tasks: Sequence[Task], options: RunOptions) -> list[_Found]:
    """Run tasks of one structure for their shots alone."""
    (group,) = convert(tasks, compiles=True)
    return _run(tasks, [group], [Saves(group.saves, 0, options.method)], options)[0]


def _is_plain_average(save: Save) -> bool:
    return save.snapshots.keep is Keep.MEAN and not save.is_conditional


def _shot_by_shot(group: CircuitGroup, values: Values, saves: Saves, options: RunOptions) -> _Found:
    """Make each shot a row, so that lists of saved data and the memory have one order."""
    shots, readouts = options.shots, saves.readouts
    with options.session("sample") as session:
        bound = group.bind(session, values[None].repeat(shots, axis=0))
        rows, stats = session.answer([shots_query(bound, 1, readouts)])[0]
    by_save = zip(*(row.values for row in rows), strict=True)
    saved = [[s._replace(share=s.share / shots) for row in own for s in row] for own in by_save]
    data = {}
    if group.measures:
        data = _with_memory(np.concatenate([row.result.samples for row in rows]), options)
    return _Found(data, saved, replace(stats, shots=shots, paths=shots))


def _shots(group: CircuitGroup, result: Result, options: RunOptions) -> dict[str, Any]:
    if not group.measures:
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


def _experiment(circuit: Any, found: _Found, saves: Saves, options: RunOptions) -> Any:
    data = saves.data(found.saved, options.shots)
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

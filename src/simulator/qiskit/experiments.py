"""The experiments of `SimulatorBackend.run`: their counts, memory and saved data."""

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
from simulator.qiskit.operator_saves import ResolvedTask
from simulator.qiskit.option_names import FRAME_METHODS
from simulator.qiskit.options import RunOptions
from simulator.qiskit.saves import Save, Saves
from simulator.qiskit.seeded_shots import has_cheap_distribution, seeded_shots_query


class _Found(NamedTuple):
    """What one experiment gave. `saved` has a list for each point of its saves."""

    data: dict[str, Any]
    saved: Sequence[Sequence[Saved]]
    stats: Stats


class Experiments:
    """The rows of a group of tasks: what to ask of the engine, and what to make of its answer."""

    def __init__(
        self, tasks: Sequence[ResolvedTask], group: CircuitGroup, options: RunOptions
    ) -> None:
        self._tasks, self._group, self._options = tasks, group, options
        self._saves = Saves(
            group.saves, group.circuit.qubits, options.method, options.zero_threshold
        )

    def query(self, bound: BoundCircuit) -> Query[Any]:
        readouts, options = self._saves.readouts, self._options
        if self._takes_averages(bound):
            return snapshots_query(bound, readouts, options.trajectories)
        return shots_query(bound, options.shots, readouts)

    def joinable_query(self, bound: BoundCircuit, seeds: Sequence[int] | None) -> Query[Any] | None:
        """Return a query in which each row's results depend on its seed alone, if there is one."""
        group, readouts, shots = self._group, self._saves.readouts, self._options.shots
        if not self._options.may_be_dense and (group.measures or bound.is_noisy):
            return None
        if group.measures:
            is_cheap = has_cheap_distribution(bound, shots) and not (readouts and bound.is_noisy)
            return seeded_shots_query(bound, shots, readouts, seeds) if is_cheap else None
        if bound.is_noisy:
            is_certain = self._takes_averages(bound) and has_cheap_distribution(bound, shots)
        else:
            is_certain = group.is_plain or not any(own.program.may_branch for own in bound.groups)
        return self.query(bound) if is_certain else None

    def results(self, answer: Any, seeds: Sequence[Sequence[int]]) -> dict[int, list[Any]]:
        """Return the `ExperimentResult`s by task. `seeds` has those of each task's rows."""
        found, tasks, saves, options = self._found(answer), self._tasks, self._saves, self._options
        return {
            number: [
                _experiment(tasks[number].written.circuit, one, known, seed, saves, options)
                for one, known, seed in zip(
                    found[span], tasks[number].known, seeds[number], strict=True
                )
            ]
            for number, span in self._group.spans.items()
        }

    def _takes_averages(self, bound: BoundCircuit) -> bool:
        points = self._saves.points
        return bool(points) and bound.is_noisy and all(map(_is_plain_average, points))

    def _found(self, answer: Any) -> list[_Found]:
        """Read an answer, and run again what needs more for its saves, which is never joined."""
        group, saves, (rows, stats) = self._group, self._saves, answer
        options = self._options.after(stats.seed)
        if not isinstance(answer, Sweep):
            # These may have come from a density matrix, which has no shots, so those are run apart.
            data = _without_saves(self._tasks[0].run, options) if group.measures else {}
            return [_Found(data, row, stats) for row in rows]
        if stats.paths > 1 and any(readout.keep is Keep.ALL for readout in saves.readouts):
            return [_shot_by_shot(group, row, saves, options) for row in group.rows]
        return [_Found(_shots(group, r, options), saved, r.stats) for r, saved in rows]


def _without_saves(task: Task, options: RunOptions) -> dict[str, Any]:
    """Run a task of one row for its shots alone."""
    with options.session("sample") as session:
        (group,) = convert([task], compiles=True)
        (sweep,) = session.answer([shots_query(group.bind(session), options.shots)])
    return _shots(group, sweep.rows[0].result, options)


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


def _experiment(
    circuit: Any, found: _Found, known: dict[str, Any], seed: int, saves: Saves, options: RunOptions
) -> Any:
    data, stats = saves.data(found.saved, options.shots) | known, found.stats
    metadata = vars(stats) | {"seed": seed, "device": "CPU" if stats.backend == "cpu" else "GPU"}
    if options.method in FRAME_METHODS and stats.representation == "frame":
        metadata["method"] = options.method
    return ExperimentResult(
        shots=options.shots,
        success=True,
        data=ExperimentResultData(**found.data, **data),
        status="DONE",
        header=_header(circuit),
        seed_simulator=seed,
        metadata=metadata,
        time_taken=stats.seconds,
    )


def failed_experiment(circuit: Any, error: Exception, seed: int, options: RunOptions) -> Any:
    return ExperimentResult(
        shots=options.shots,
        success=False,
        data=ExperimentResultData(),
        status=f"ERROR: {error}",
        header=_header(circuit),
        seed_simulator=seed,
        metadata={},
        time_taken=0.0,
    )


def _header(circuit: Any) -> dict[str, Any]:
    return {
        "name": circuit.name,
        "metadata": circuit.metadata,
        "n_qubits": circuit.num_qubits,
        "memory_slots": circuit.num_clbits,
        "qreg_sizes": [[register.name, register.size] for register in circuit.qregs],
        "creg_sizes": [[register.name, register.size] for register in circuit.cregs],
    }

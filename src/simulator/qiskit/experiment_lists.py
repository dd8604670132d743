"""Running a list of experiments, each with its own seed and its own failure.

Experiments are joined only where that cannot change what their seeds give. The others run alone,
just as they would to replay them. All ranks meet the same failures, and so make the same calls.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from simulator.api.request import BoundCircuit, Query
from simulator.api.seeds import seeds_from
from simulator.distributed.calls import DifferentCalls
from simulator.engine.job import Job
from simulator.errors import InputError, OutOfMemoryError
from simulator.qiskit.conversions import CircuitGroup, Task, convert
from simulator.qiskit.experiments import Experiments, failed_experiment
from simulator.qiskit.operator_saves import resolve_operator_saves
from simulator.qiskit.options import RunOptions
from simulator.qiskit.seeded_shots import MOST_QUBITS

# The probabilities that the experiments of one call to the engine may hold together.
_MOST_PROBABILITIES = 1 << 25


def run_experiments(tasks: Sequence[Task], options: RunOptions) -> list[Any]:
    """Return an `ExperimentResult` for each row of each task. If all fail, raise an error."""
    tasks = [task for task in tasks if len(task.values)]
    if (count := sum(len(task.values) for task in tasks)) == 1:
        return [options.by_method(partial(_alone, tasks[0], None))]
    seeds, results, errors = _agreed_seeds(options, count), list[Any](), list[Exception]()
    for turn in _turns(tasks):
        own_seeds = [[next(seeds) for _ in task.values] for task in turn]
        joined, conversions = dict[int, list[Any]](), dict[int, CircuitGroup]()
        with _ExperimentFault():
            joined, conversions = _joined(turn, own_seeds, options)
        for number, task in enumerate(turn):
            results += joined.get(number, ())
            for row, seed in enumerate(() if number in joined else own_seeds[number]):
                one = task._replace(values=task.values[row : row + 1])
                group = conversions[number].only_row(row) if number in conversions else None
                with _ExperimentFault() as fault:
                    seeded = options.with_seeds(seeds_from(seed))
                    results.append(seeded.by_method(partial(_alone, one, group)))
                if fault.error:
                    errors.append(fault.error)
                    results.append(failed_experiment(task.circuit, fault.error, seed, options))
    if errors and len(errors) == count:
        raise errors[0]
    return results


class _ExperimentFault:
    """Keeps an error that is a circuit's own. One of the machine or of the ranks ends the job."""

    error: Exception | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, InputError | OutOfMemoryError) and type(error) is not DifferentCalls:
            # Its frames would keep the memory that the next experiment needs.
            self.error = error.with_traceback(None)
        return self.error is not None


def _agreed_seeds(options: RunOptions, count: int) -> Iterator[int]:
    """Yield the call's own seed, and then independent ones that follow from it. Collective."""
    with options.session("sample") as session:
        session.task["numbers of circuits"] = count
        query = Query(
            BoundCircuit(0, (), 0, []), partial(Job, readouts=()), lambda run, _: run.seed
        )
        (first,) = session.answer([query])
    # This stream is not the one from which the first experiment takes any further seeds.
    rng = np.random.default_rng([first, 0, 4])
    return iter([first, *rng.integers(1 << 48, size=max(0, count - 1)).tolist()])


def _turns(tasks: Sequence[Task]) -> Iterator[list[Task]]:
    """Cut the experiments into lists whose distributions take little memory."""
    turn, room = list[Task](), _MOST_PROBABILITIES
    for task in tasks:
        values, size = task.values, 1 << min(task.circuit.num_clbits, MOST_QUBITS)
        while (fitting := room // size) < len(values):
            yield turn + [task._replace(values=values[:fitting])] * bool(fitting)
            turn, room, values = [], _MOST_PROBABILITIES, values[fitting:]
        turn.append(task._replace(values=values))
        room -= size * len(values)
    yield turn


def _joined(
    tasks: Sequence[Task], seeds: Sequence[Sequence[int]], options: RunOptions
) -> tuple[dict[int, list[Any]], dict[int, CircuitGroup]]:
    """Run the tasks that can be joined.

    Returns their results, and the conversions that other tasks have to themselves.
    """
    queries, conversions = dict[Experiments, Query[Any]](), {}
    with options.session("sample") as session:
        resolved = [resolve_operator_saves(task, options) for task in tasks]
        for group in convert([own.run for own in resolved], options.is_noisy, with_saves=True):
            own = Experiments(resolved, group, options)
            row_seeds = [seed for number in group.spans for seed in seeds[number]]
            if query := own.joinable_query(group.bind(session), row_seeds):
                queries[own] = query
            elif len(group.spans) == 1:
                conversions[min(group.spans)] = group
        answers = session.answer([*queries.values()])
    results: dict[int, list[Any]] = {}
    for own, answer in zip(queries, answers, strict=True):
        results |= own.results(answer, seeds)
    return results, conversions


def _alone(task: Task, group: CircuitGroup | None, options: RunOptions) -> Any:
    """Run a task of one row, which may have been converted."""
    with options.session("sample") as session:
        resolved = resolve_operator_saves(task, options)
        group = group or convert([resolved.run], options.is_noisy, with_saves=True)[0]
        own, bound = Experiments([resolved], group, options), group.bind(session)
        (answer,) = session.answer([own.joinable_query(bound, None) or own.query(bound)])
    return own.results(answer, [[answer[1].seed]])[0][0]

"""Expectation values and gradients for pairs of a row and an observable, in few jobs."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.api.estimate import expectations
from simulator.api.input_gradients import gradients_of, require_derivatives
from simulator.api.observable import operators_of
from simulator.api.request import requested
from simulator.api.stats import Stats, stats_of
from simulator.circuit.operators.observables import Operator
from simulator.engine.sampling import MAX_SHOTS, Exact
from simulator.qiskit.batches import CircuitGroup, Task, Values, batches_of
from simulator.qiskit.options import RunOptions

Places = NDArray[np.intp]

# A job of its own costs a row about as much as reading this many terms, and one for each gate.
_TERMS_PER_JOB = 100
# A job that missed its precision runs again with this many times the trajectories that it seems to
# need, since their variance is itself an estimate.
_SPARE_TRAJECTORIES = 1.2


class Pairs(NamedTuple):
    """The values wanted of a task: that of `observables[columns[n]]` in its row `rows[n]`.

    A `precision` above 0 is the largest standard error that they may have.
    """

    task: Task
    observables: Sequence[Any]
    rows: Places
    columns: Places
    precision: float = 0.0


@dataclass
class Found:
    """Results by pair. `gradients` has a column for each of the circuit's parameters."""

    values: Values
    errors: Values
    gradients: Values
    stats: Stats | None = None


def evaluate(wanted: Sequence[Pairs], options: RunOptions, gradient: bool = False) -> list[Found]:
    """A row or an observable that occurs several times is computed once."""
    results: dict[int, Found] = {}
    for batch in batches_of([pairs.task for pairs in wanted]):
        own = [wanted[number] for number in batch.spans]
        rows = _distinct_rows(batch, own)
        operators, columns = _distinct_operators(batch, own)
        parameters = own[0].task.values.shape[1] * gradient
        values, errors = np.zeros((2, len(rows)))
        found = Found(values, errors, np.zeros((len(rows), parameters)))
        precisions = np.repeat([p.precision or math.inf for p in own], [len(p.rows) for p in own])
        for part in _parts(batch, operators, rows, columns, gradient):
            listed, row = np.unique(rows[part], return_inverse=True)
            chosen, column = np.unique(columns[part], return_inverse=True)
            inputs, used = batch.inputs(batch.rows[listed]), [operators[n] for n in chosen]
            trajectories = None if parameters else options.trajectories
            run = partial(_job, batch, inputs, used, options, parameters)
            job = _precise(run, trajectories, used, (row, column), precisions[part])
            found.values[part], found.errors[part] = (
                job.values[row, column],
                job.errors[row, column],
            )
            found.gradients[part], found.stats = job.gradients[row, column], job.stats
        ends = np.cumsum([len(pairs.rows) for pairs in own]).tolist()
        for number, pairs, end in zip(batch.spans, own, ends, strict=True):
            span = slice(end - len(pairs.rows), end)
            results[number] = Found(values[span], errors[span], found.gradients[span], found.stats)
    return [results[number] for number in range(len(wanted))]


def _precise(
    run: Callable[[int | None], Found],
    trajectories: int | None,
    operators: Sequence[Operator],
    places: tuple[Places, Places],
    precisions: Values,
) -> Found:
    """Run a job with enough trajectories that the results in some places have their precisions."""
    if trajectories is None or np.isinf(precisions).all():
        return run(trajectories)
    # With this many, an error that is too rare to be drawn moves no value by its precision.
    norms = np.array([np.abs(one.paulis.coefficients).sum() for one in operators])
    needed = max(trajectories, 2, (2 * norms[places[1]] / precisions).max())
    while True:
        found = run(count := math.ceil(min(needed, MAX_SHOTS)))
        if (excess := (found.errors[places] / precisions).max()) <= 1:
            return found
        needed = count * _SPARE_TRAJECTORIES * excess**2


def _job(
    batch: CircuitGroup,
    inputs: list[dict[str, Any]],
    operators: Sequence[Operator],
    options: RunOptions,
    parameters: int,
    trajectories: int | None,
) -> Found:
    """All operators in all rows, with the derivatives by the first so many `parameters`."""
    with requested("estimate", batch.circuit, inputs, options.for_next_job()) as request:
        if parameters:
            require_derivatives(request, shots=0)
        execution, values, errors = expectations(
            request, operators, Exact(trajectories), bool(parameters)
        )
        gradients = np.zeros((*values.shape, parameters))
        if parameters:
            by_name = gradients_of(request, execution, (slice(None), slice(None)))
            for place, name in enumerate(batch.names[:parameters]):
                gradients[..., place] = by_name[name]
        return Found(values, errors, gradients, stats_of(batch.circuit, execution, 0))


def _distinct_rows(batch: CircuitGroup, wanted: Sequence[Pairs]) -> Places:
    """For each pair, the first of the batch's rows that is equal to its own."""
    firsts: dict[bytes, int] = {}
    places = np.array(
        [firsts.setdefault(r.tobytes(), n) for n, r in enumerate(batch.rows)], np.intp
    )
    spans = zip(batch.spans.values(), wanted, strict=True)
    return np.concatenate([places[span][pairs.rows] for span, pairs in spans])


def _distinct_operators(
    batch: CircuitGroup, wanted: Sequence[Pairs]
) -> tuple[list[Operator], Places]:
    by_id: dict[int, int] = {}
    by_terms: dict[Hashable, int] = {}
    operators: list[Operator] = []

    def place_of(observable: Any) -> int:
        if id(observable) not in by_id:
            (operator,) = operators_of([observable], batch.circuit.qubits, {})
            key = operator.paulis, operator.matrices
            by_id[id(observable)] = by_terms.setdefault(key, len(operators))
            if len(by_terms) > len(operators):
                operators.append(operator)
        return by_id[id(observable)]

    places = [np.array([*map(place_of, p.observables)], np.intp)[p.columns] for p in wanted]
    return operators, np.concatenate(places)


def _parts(
    batch: CircuitGroup,
    operators: Sequence[Operator],
    rows: Places,
    columns: Places,
    gradient: bool,
) -> list[Places]:
    """The pairs of each job. There is one, unless rows would read much that they do not need."""
    needs: dict[int, set[int]] = {}
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        needs.setdefault(row, set()).add(column)
    per_job = _TERMS_PER_JOB + batch.circuit.gate_count
    # Each observable of a gradient takes a walk back through the whole circuit.
    costs = [len(operator.paulis) + gradient * per_job for operator in operators]
    needed = sum(costs[column] for own in needs.values() for column in own)
    if len(needs) * sum(costs) - needed <= len(needs) * per_job:
        return [np.arange(len(rows))] * bool(len(rows))
    kinds: dict[frozenset[int], int] = {}
    kind_of = {row: kinds.setdefault(frozenset(own), len(kinds)) for row, own in needs.items()}
    of_pairs = np.array([kind_of[row] for row in rows.tolist()])
    return [np.flatnonzero(of_pairs == kind) for kind in range(len(kinds))]

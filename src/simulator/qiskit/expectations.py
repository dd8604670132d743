"""Expectation values and gradients for pairs of a row and an observable, in few jobs."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from simulator.api.estimate import expectations_query
from simulator.api.input_gradients import gradients_of, require_derivatives
from simulator.api.observable import operators_of
from simulator.api.request import BoundCircuit, Query, Request
from simulator.api.stats import Stats, stats_of
from simulator.circuit.arrays import Places
from simulator.circuit.operators.observables import Operator
from simulator.engine.execute import Execution
from simulator.engine.readout.operators import Expectations
from simulator.engine.sampling import MAX_SHOTS, Exact
from simulator.errors import InputError
from simulator.qiskit.conversions import CircuitGroup, Task, Values, convert
from simulator.qiskit.options import RunOptions

# A job of its own costs a row about as much as reading this many terms, and one for each gate.
_TERMS_PER_JOB = 100
# A job that missed its precision runs again with this many times the trajectories that it seems to
# need, since their variance is itself an estimate.
_SPARE_TRAJECTORIES = 1.2


class NoDerivative(InputError):
    """A gradient is wanted of a circuit that cannot be converted with its parameters unbound."""


class Pairs(NamedTuple):
    """The values wanted of a task: that of `observables[columns[n]]` in its row `rows[n]`.

    A `precision` above 0 is the largest standard error that they may have. Derivatives are
    wanted `by` the circuit's parameters at these places, and the others may be wrong.
    """

    task: Task
    observables: Sequence[Any]
    rows: Sequence[int]
    columns: Sequence[int]
    precision: float = 0.0
    by: Sequence[int] = ()


@dataclass
class Found:
    """Results by pair. `gradients` has a column for each of the circuit's parameters."""

    values: Values
    errors: Values
    gradients: Values
    stats: Stats | None = None


@dataclass
class _Part:
    """Pairs of one group that are read together: all of a readout's operators in some rows.

    Attributes:
        pairs: Their places among the group's pairs, whose results go into `found`.
        places: The row and the operator of each of them here.
        trajectories: How many a value may take if it cannot be exact.
        fixed: The inputs by which no pair of the group is differentiated.
    """

    group: CircuitGroup
    found: Found
    pairs: Places
    rows: Values
    readout: Expectations
    places: tuple[Places, Places]
    precisions: Values
    trajectories: int | None
    fixed: frozenset[str]

    def query(self, bound: BoundCircuit) -> Query[tuple[Execution, Values, Values]]:
        if gradient := bool(self.found.gradients.shape[1]):
            require_derivatives(cast(Request, bound), shots=0)
        sampling = Exact(self.trajectories, is_optional=bool(np.isfinite(self.precisions).all()))
        return expectations_query(bound, self.readout, sampling, gradient, self.fixed)

    def record(
        self, bound: BoundCircuit, execution: Execution, values: Values, errors: Values
    ) -> bool:
        """Keep the results, and tell whether they meet their precisions."""
        found, pairs, places = self.found, self.pairs, self.places
        found.values[pairs], found.errors[pairs] = values[places], errors[places]
        found.stats = stats_of(bound, execution, 0)
        if found.gradients.shape[1]:
            by_name = gradients_of(cast(Request, bound), execution, places)
            found.gradients[pairs] = np.transpose([by_name[name] for name in self.group.names])
        if not self.trajectories or (excess := (errors[places] / self.precisions).max()) <= 1:
            return True
        self.trajectories = _whole(self.trajectories * _SPARE_TRAJECTORIES * excess**2)
        return False


class _Operators:
    """The distinct observables of a call, each converted once, and the readouts made of them."""

    def __init__(self) -> None:
        self.operators: list[Operator] = []
        self._by_id: dict[tuple[int, int], int] = {}
        self._by_terms: dict[Hashable, int] = {}
        self._readouts: dict[tuple[int, ...], Expectations] = {}

    def place_of(self, observable: Any, qubits: int) -> int:
        if (identity := (id(observable), qubits)) not in self._by_id:
            (operator,) = operators_of([observable], qubits, {})
            key = operator.paulis, operator.matrices
            self._by_id[identity] = self._by_terms.setdefault(key, len(self.operators))
            if len(self._by_terms) > len(self.operators):
                self.operators.append(operator)
        return self._by_id[identity]

    def readout(self, places: tuple[int, ...]) -> Expectations:
        if places not in self._readouts:
            self._readouts[places] = Expectations.of([self.operators[n] for n in places])
        return self._readouts[places]


def evaluate(wanted: Sequence[Pairs], options: RunOptions, gradient: bool = False) -> list[Found]:
    """Compute the results of some pairs. A row or an observable that repeats is computed once."""
    known, parts, spans = _Operators(), list[_Part](), {}
    for group in convert([pairs.task for pairs in wanted], options.is_noisy or gradient):
        own = [wanted[number] for number in group.spans]
        if gradient and group.needs_values:
            raise NoDerivative(
                f"{own[0].task.circuit.name} has an instruction that Qiskit defines only once its "
                "parameters are bound, so there is no exact gradient by those. Leave them out of "
                "`parameters`, or take finite differences of the estimator's values."
            )
        ends = [0, *accumulate(len(pairs.rows) for pairs in own)]
        values, errors = np.zeros((2, ends[-1]))
        found = Found(values, errors, np.zeros((ends[-1], len(group.names) * gradient)))
        parts += _parts(group, own, found, known, options.trajectories)
        for number, span in zip(group.spans, pairwise(ends), strict=True):
            spans[number] = found, slice(*span)
    while parts:
        with options.session("estimate") as session:
            bound = [part.group.bind(session, part.rows) for part in parts]
            answers = zip(
                parts, bound, session.answer([*map(_Part.query, parts, bound)]), strict=True
            )
            parts = [part for part, circuit, answer in answers if not part.record(circuit, *answer)]
    return [
        Found(found.values[span], found.errors[span], found.gradients[span], found.stats)
        for found, span in map(spans.__getitem__, range(len(wanted)))
    ]


def _parts(
    group: CircuitGroup,
    wanted: Sequence[Pairs],
    found: Found,
    known: _Operators,
    trajectories: int | None,
) -> Iterator[_Part]:
    rows, columns, precisions = list[int](), list[int](), list[float]()
    firsts: dict[bytes, int] = {}
    first_equal = [firsts.setdefault(row.tobytes(), n) for n, row in enumerate(group.rows)]
    for span, pairs in zip(group.spans.values(), wanted, strict=True):
        qubits = pairs.task.circuit.num_qubits
        places = [known.place_of(own, qubits) for own in pairs.observables]
        rows += map(first_equal[span].__getitem__, pairs.rows)
        columns += map(places.__getitem__, pairs.columns)
        precisions += [pairs.precision or math.inf] * len(pairs.rows)
    gradient = bool(found.gradients.shape[1])
    varied = {group.names[place] for pairs in wanted for place in pairs.by}
    fixed = frozenset([*group.names, group.angles] if gradient else ()) - varied
    for part in _partition(group, known.operators, rows, columns, gradient):
        (listed, row), (chosen, column) = (_distinct(own, part) for own in (rows, columns))
        limits = np.array([precisions[pair] for pair in part])
        count = None if gradient else trajectories
        if count and np.isfinite(limits).any():
            # With this many, an error that is too rare to be drawn moves no value by its precision.
            norms = np.array([np.abs(known.operators[n].paulis.coefficients).sum() for n in chosen])
            count = _whole(max(count, 2, (2 * norms[column] / limits).max()))
        table, readout = group.rows[listed], known.readout((*chosen,))
        cells = row, column
        yield _Part(group, found, np.array(part), table, readout, cells, limits, count, fixed)


def _whole(trajectories: float) -> int:
    return math.ceil(min(trajectories, MAX_SHOTS))


def _distinct(numbers: list[int], chosen: Sequence[int]) -> tuple[list[int], Places]:
    """Return the distinct values of some of the numbers, and the place of each among those."""
    own = [numbers[place] for place in chosen]
    places = {number: place for place, number in enumerate(sorted(set(own)))}
    return [*places], np.array([places[number] for number in own])


def _partition(
    group: CircuitGroup,
    operators: Sequence[Operator],
    rows: list[int],
    columns: list[int],
    gradient: bool,
) -> Iterable[Sequence[int]]:
    """Return the pairs of each job: all, unless rows would read much that they do not need."""
    needs: dict[int, set[int]] = {}
    for row, column in zip(rows, columns, strict=True):
        needs.setdefault(row, set()).add(column)
    per_job = _TERMS_PER_JOB + group.circuit.gate_count
    # Each observable of a gradient takes a walk back through the whole circuit.
    costs = {column: len(operators[column].paulis) + gradient * per_job for column in set(columns)}
    needed = sum(costs[column] for own in needs.values() for column in own)
    if len(needs) * sum(costs.values()) - needed <= len(needs) * per_job:
        return [range(len(rows))] * bool(rows)
    kinds = {row: frozenset(own) for row, own in needs.items()}
    parts: dict[frozenset[int], list[int]] = {}
    for pair, row in enumerate(rows):
        parts.setdefault(kinds[row], []).append(pair)
    return parts.values()

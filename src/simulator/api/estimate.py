"""Expectation values and their gradients, for one set of inputs or many."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.api.input_gradients import Gradients, gradient_for, gradients_of, require_derivatives
from simulator.api.observable import is_list, operators_of
from simulator.api.request import (
    BoundCircuit,
    Inputs,
    Options,
    Query,
    Request,
    Start,
    requested,
    whole_shots,
)
from simulator.api.saving import Duration, PathLike, Saving
from simulator.api.stats import Stats, stats_of
from simulator.circuit.arrays import Reals
from simulator.circuit.interpreter.inputs import listed
from simulator.circuit.operators.observables import Operator
from simulator.circuit.programs import Program
from simulator.engine.execute import Execution
from simulator.engine.job import Job
from simulator.engine.readout.bases import Draws
from simulator.engine.readout.operators import Expectations
from simulator.engine.rows import RowTable
from simulator.engine.sampling import Sampling, Shots, averaging, checked_trajectories
from simulator.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """What `estimate` gives back.

    Attributes:
        values: An axis for the rows and one for the observables, each only if they were a list.
        errors: The standard errors of the values, which are zero if those are exact.
        gradients: By input, the derivatives: the shape of `values`, and then the input's own.
        stats: Where the job ran and what it cost.
    """

    values: NDArray[np.float64]
    errors: NDArray[np.float64]
    gradients: Gradients
    stats: Stats

    def __repr__(self) -> str:
        values = np.array2string(np.asarray(self.values), threshold=12, edgeitems=2, precision=6)
        names = f", with gradients by {listed(list(self.gradients))}" if self.gradients else ""
        return f"<simulator estimate {' '.join(values.split())}{names}>"


def estimate(
    circuit: Any,
    observables: Any,
    *,
    inputs: Inputs | Sequence[Inputs] | None = None,
    gradient: bool = False,
    shots: int | None = None,
    noise: Any = None,
    trajectories: int | None = None,
    seed: int | None = None,
    backend: str = "auto",
    precision: str | None = None,
    representation: str = "auto",
    transport: str = "auto",
    host_memory: bool = False,
    gpu_memory: str | int | None = None,
    comm: Any = None,
    initial_state: Start = None,
    consume: bool = False,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: Duration | None = None,
    time_limit: Duration | None = None,
) -> Estimate:
    """Compute expectation values before the final measurements, simulating only their light cones.

    Values are exact, and are averaged over the outcomes of any mid-circuit measurements. With
    noise that takes a density matrix, which is as large as a state of twice the qubits.

    Args:
        observables: An `Observable` or anything that makes one, or a list of them.
        inputs: A mapping of names to values, a list of such rows, or a DataFrame.
        gradient: Also compute the derivatives by all real inputs: with the adjoint method, or
            for trajectories with exact shift rules.
        shots: Estimate from this many shots for each row and basis instead.
        trajectories: Average over this many noisy runs of each row, instead of taking a density
            matrix. The other arguments are those of `run`.

    Returns:
        An object with `values`, `errors`, `gradients` and `stats`.
    """
    storage = host_memory, gpu_memory, representation
    saving = Saving(checkpoint, checkpoint_every, time_limit)
    options = Options(
        seed,
        backend,
        precision,
        transport,
        comm,
        initial_state,
        consume,
        progress,
        noise,
        *storage,
        saving,
    )
    with requested("estimate", circuit, inputs, options) as request:
        circuit, shots = request.circuit, 0 if shots is None else whole_shots(shots)
        operators = operators_of(observables, circuit.qubits, circuit.physical_qubits)
        if (trajectories := checked_trajectories(trajectories)) and shots:
            raise InputError("each shot follows a trajectory, so give shots or trajectories.")
        if gradient:
            require_derivatives(request, shots)
        if shots:
            execution, values, errors = _from_shots(request, operators, shots)
        else:
            execution, values, errors = expectations(
                request, operators, averaging(trajectories), gradient
            )
        axes = slice(None) if request.is_sweep else 0, slice(None) if is_list(observables) else 0
        gradients = gradients_of(request, execution, axes) if gradient else Gradients()
        return Estimate(values[axes], errors[axes], gradients, stats_of(request, execution, shots))


def expectations(
    request: Request, operators: Sequence[Operator], sampling: Sampling, gradient: bool = False
) -> tuple[Execution, Reals, Reals]:
    """Run a request for its values and their standard errors, each (rows, operators)."""
    query = expectations_query(request, Expectations.of(operators), sampling, gradient)
    return request.session.answer([query])[0]


def expectations_query(
    bound: BoundCircuit,
    readout: Expectations,
    sampling: Sampling,
    gradient: bool = False,
    fixed: Collection[str] = (),
) -> Query[tuple[Execution, Reals, Reals]]:
    """Ask for what `expectations` returns. No derivative by the `fixed` inputs will be read."""

    def job_of(program: Program, rows: RowTable) -> Job:
        wanted = gradient_for(bound, program, fixed) if gradient else None
        return Job(program, rows, [readout], sampling, gradient=wanted)

    def read(execution: Execution, _: int) -> tuple[Execution, Reals, Reals]:
        values, squared_errors = np.zeros((2, bound.row_count, readout.count))
        for group, found in zip(bound.groups, execution.results, strict=True):
            values[group.rows] = found.values[0]
            squared_errors[group.rows] = found.squared_errors.get(0, 0)
        return execution, values, np.sqrt(squared_errors)

    return Query(bound, job_of, read)


def _from_shots(
    request: Request, operators: Sequence[Operator], shots: int
) -> tuple[Execution, Reals, Reals]:
    if any(operator.matrices for operator in operators):
        raise InputError("with shots, observables must be sums of Pauli words. Leave shots out.")
    draws = Draws()
    estimators = [draws.estimator(operator.paulis) for operator in operators]
    readouts = draws.readouts()

    def job_of(program: Program, rows: RowTable) -> Job:
        return Job(program, rows, readouts, Shots(shots))

    (execution,) = request.session.answer([Query(request, job_of, lambda own, _: own, operators)])
    means, deviations = np.zeros((2, len(request.rows), len(operators)))
    for group, found in zip(request.groups, execution.results, strict=True):
        for row, *drawn in zip(group.rows, *found.values, strict=True):
            for column, estimator in enumerate(estimators):
                values = estimator(drawn)
                means[row, column], deviations[row, column] = values.mean(), values.std()
    return execution, means, deviations / np.sqrt(max(1, shots - 1))

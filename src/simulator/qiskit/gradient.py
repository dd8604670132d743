"""Gradients for qiskit-algorithms and qiskit-machine-learning, neither of which is imported."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.providers import Options

from simulator.api.observable import is_list
from simulator.errors import InputError
from simulator.qiskit.conversions import Task, Values
from simulator.qiskit.estimator import EstimatorV2
from simulator.qiskit.expectations import NoDerivative, Pairs, evaluate
from simulator.qiskit.job import FinishedJob
from simulator.qiskit.options import RunOptions


@dataclass(frozen=True)
class _GradientResult:
    """The fields of both libraries' `EstimatorGradientResult`."""

    gradients: list[Values]
    metadata: list[dict[str, Any]]
    precision: float
    options: Any


class AdjointGradient:
    """Exact gradients of expectation values, at about three times the cost of the values.

    Args:
        estimator: One of ours, whose device, precision and noise are used.
    """

    def __init__(self, estimator: EstimatorV2 | None = None) -> None:
        if not isinstance(estimator, EstimatorV2 | None):
            raise InputError("AdjointGradient takes an EstimatorV2 from simulator.qiskit, or none.")
        self._estimator = estimator or EstimatorV2()

    def run(
        self,
        circuits: Any,
        observables: Any,
        parameter_values: Sequence[Sequence[float]],
        parameters: Sequence[Sequence[Any] | None] | None = None,
        *,
        precision: Any = None,
    ) -> FinishedJob:
        """Differentiate each circuit's observable, by its `parameters` or by all that it has.

        The result's `gradients` has an array for each circuit. They meet any `precision`.
        """
        circuits = [circuits] if isinstance(circuits, QuantumCircuit) else list(circuits)
        observables = list(observables) if is_list(observables) else [observables]
        chosen = [None] * len(circuits) if parameters is None else parameters
        given = {
            "observables": observables,
            "parameter_values": parameter_values,
            "parameters": chosen,
        }
        for name, own in given.items():
            if len(own) != len(circuits):
                raise InputError(f"{name} has {len(own)} entries for {len(circuits)} circuits.")
        by = [c.parameters if own is None else own for c, own in zip(circuits, chosen, strict=True)]
        wanted = [*map(_pair, circuits, observables, parameter_values)]
        columns, options = [*map(_columns, circuits, by)], self._estimator._run_options()
        wanted = [pair._replace(by=own) for pair, own in zip(wanted, columns, strict=True)]

        def work(_: str) -> _GradientResult:
            try:
                gradients = _gradients(wanted, options)
            except NoDerivative:
                gradients = _gradients([*map(_with_the_rest_bound, wanted)], options)
            return _GradientResult(gradients, [{"parameters": own} for own in by], 0.0, Options())

        return FinishedJob(None, work)


def _gradients(wanted: Sequence[Pairs], options: RunOptions) -> list[Values]:
    found = options.by_method(partial(evaluate, wanted, gradient=True))
    return [one.gradients[0, list(pair.by)] for one, pair in zip(found, wanted, strict=True)]


def _with_the_rest_bound(pair: Pairs) -> Pairs:
    """Assign the parameters by which no derivative is wanted."""
    (circuit, values, _), kept = pair.task, sorted({*pair.by})
    rest = dict(zip(circuit.parameters, values[0].tolist(), strict=True))
    for place in kept:
        del rest[circuit.parameters[place]]
    task = Task(circuit.assign_parameters(rest), values[:, kept])
    return pair._replace(task=task, by=[*map(kept.index, pair.by)])


def _pair(circuit: Any, observable: Any, values: Sequence[float]) -> Pairs:
    row = np.array(values, float).reshape(1, -1)
    if row.size != circuit.num_parameters:
        raise InputError(f"{circuit.name} has {circuit.num_parameters} parameters, not {row.size}.")
    return Pairs(Task(circuit, row), [observable], [0], [0])


def _columns(circuit: Any, parameters: Sequence[Any]) -> list[int]:
    places = {parameter: place for place, parameter in enumerate(circuit.parameters)}
    if foreign := [parameter for parameter in parameters if parameter not in places]:
        raise InputError(f"{foreign[0]} is not a parameter of {circuit.name}.")
    return [places[parameter] for parameter in parameters]

"""Derivatives by a circuit's inputs, from those by its gates' angles."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.api.request import BoundCircuit, Request
from simulator.circuit.circuit import loaded_program
from simulator.circuit.interpreter.inputs import RowError, listed, name_of, vectors_of
from simulator.circuit.programs import Program
from simulator.engine.execute import Execution
from simulator.engine.job import Gradient
from simulator.errors import InputError


class Gradients(dict[str, NDArray[Any]]):
    """Derivatives by the names that the inputs were given under.

    A Qiskit `Parameter` or `ParameterVector` finds its own, and so does any element of a vector.
    """

    def __init__(self) -> None:
        super().__init__()
        self.by_any_name: dict[str, NDArray[Any]] = {}

    def __missing__(self, key: Any) -> NDArray[Any]:
        if name_of(key) in self.by_any_name:
            return self.by_any_name[name_of(key)]
        advice = f"There are some by {listed(list(self))}" if self else "Pass gradient=True"
        raise KeyError(f"there is no gradient by {name_of(key)}. {advice}.")


def require_derivatives(request: Request, shots: int) -> None:
    """Refuse what the adjoint method cannot differentiate, before anything runs."""
    if shots:
        raise InputError("gradients are exact, so they take no shots. Leave shots out.")
    for group in request.groups:
        if group.trace is None:
            raise InputError(
                "there is no gradient through a mid-circuit measurement or reset. Write the "
                "circuit with controlled gates, or take differences of values."
            )
        group.trace.require_derivatives()
        if not group.trace.gates.is_unitary:
            raise InputError("there is no gradient through a matrix that is not unitary.")


def gradient_for(bound: BoundCircuit, program: Program, fixed: Collection[str]) -> Gradient:
    """Ask for the derivatives of one of a circuit's programs, by all but the `fixed` inputs."""
    trace = next(group.trace for group in bound.groups if group.program is program)
    assert trace is not None
    return Gradient(wanted=trace.varying_symbols(fixed))


def gradients_of(request: Request, execution: Execution, axes: tuple[Any, Any]) -> Gradients:
    """The derivatives by each real input. `axes` indexes their rows and observables."""
    tables: dict[str, NDArray[Any]] = {}
    for group, found in zip(request.groups, execution.results, strict=True):
        assert group.trace is not None and found.gradients is not None
        try:
            by_input = group.trace.chain_rule(group.values, found.gradients)
        except RowError as error:
            raise RowError(group.rows[error.row], error.message) from None
        for name, table in by_input.items():
            if name not in tables:
                shape = (len(request.rows), len(table), *table.shape[2:])
                tables[name] = np.zeros(shape, table.dtype)
            tables[name][group.rows] = table.swapaxes(0, 1)
    for name, elements in vectors_of(loaded_program(request.circuit).bytecode).items():
        if name not in tables and (known := [tables[e] for e in elements if e in tables]):
            unused = np.zeros_like(known[0])
            tables[name] = np.stack([tables.get(e or "", unused) for e in elements], axis=2)
    gradients = Gradients()
    gradients.by_any_name = {name: table[axes] for name, table in tables.items()}
    given = map(name_of, request.rows[0] if request.rows else ())
    gradients.update((name, gradients[name]) for name in given if name in tables)
    return gradients

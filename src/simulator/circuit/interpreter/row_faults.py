"""Finding the row of a sweep that has a fault which showed only while it ran."""

from collections.abc import Iterable, Iterator

from simulator.circuit.events import Evolve
from simulator.circuit.interpreter.inputs import FaultWithInputs, RowError
from simulator.circuit.interpreter.loaded import BoundRows
from simulator.circuit.programs import StaticProgram
from simulator.errors import InputError


def with_row(error: InputError, groups: Iterable[BoundRows]) -> InputError:
    """Return an error from a run of these groups as a `RowError`, if one row has caused it."""
    for group in groups:
        for place in _faulty_places(error, group):
            return RowError(group.rows[place], str(error))
    return error


def _faulty_places(error: InputError, group: BoundRows) -> Iterator[int]:
    if isinstance(group.program, StaticProgram):
        # Its formulas were computed as it was bound, which leaves only its evolutions' times.
        for step in group.program.steps(group.parameters):
            if isinstance(step, Evolve) and step.operation.symbols:
                yield from _infeasible_places(error, step)
    elif isinstance(error, FaultWithInputs) and error.program == repr(group.program.code()):
        rows = group.parameters.tolist()
        yield from (place for place, values in enumerate(rows) if values == error.inputs)


def _infeasible_places(error: InputError, step: Evolve) -> Iterator[int]:
    for place, time in enumerate(step.times):
        try:
            step.operation.hamiltonian.require_feasible(time)
        except InputError as own:
            if own.args == error.args:
                yield place

"""A program as one basic block, with the formulas that lead from its inputs to its angles."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Angles, Places
from simulator.circuit.events import Finish, Initialize, Read, Snapshot
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.interpreter import derivatives
from simulator.circuit.interpreter.bytecode import Input
from simulator.circuit.interpreter.classical import Assignment, InputExpression, compute_rows
from simulator.circuit.interpreter.cursor import ProgramCursor
from simulator.circuit.interpreter.inputs import InputTable, RowError
from simulator.circuit.programs import Operation, StaticProgram, operations_of
from simulator.circuit.source_errors import SourceError, SourceLocation
from simulator.errors import InputError

_CONTINUOUS_KINDS = ("float", "angle", "complex", "duration")


@dataclass(frozen=True, eq=False)
class Trace:
    """What a program does if it never branches on a measurement.

    Values are numbered as `InputExpression`s are: the inputs' elements, and then the results of
    `formulas`. The trace holds for all inputs that give the `decisive` values as it found them.
    """

    program: StaticProgram
    inputs: tuple[Input, ...]
    formulas: Sequence[Assignment]
    decisive: frozenset[int]

    @staticmethod
    def of(
        cursor: ProgramCursor, from_zero: bool, origin_of: Callable[[int], SourceLocation | None]
    ) -> "Trace | None":
        """Follow a cursor to the end, or return None at a collapse whose outcome is open.

        If the program starts `from_zero`, a qubit that no gate has touched is known to be 0.
        Snapshots have to come last.
        """
        runs: list[Operation] = []
        prepared: list[Initialize] = []
        touched: set[int] = set()
        zeros: set[int | None] = set()
        snapshots: list[Snapshot] = []
        while not isinstance(request := cursor.request(), Finish):
            if isinstance(request, Snapshot):
                snapshots.append(request)
            elif snapshots:
                return None
            elif isinstance(request, Operation):
                runs.append(request)
                touched |= request.touched
            elif isinstance(request, Initialize):
                # Otherwise its qubits are untouched, since a reset would have ended the trace.
                if request.overwrites:
                    runs, prepared = [], []
                prepared.append(request)
                touched |= request.touched
            elif isinstance(request, Read):
                if request.readout_errors:
                    return None
                cursor.answer(dict.fromkeys(request.serials, 0), 0)
            elif from_zero and request.qubit not in touched:
                zeros.add(request.serial)
            else:
                return None
        measured = {b: q for b, q in request.measured.items() if request.serials[b] not in zeros}
        request = replace(request, measured=measured)
        if len(runs) != 1:
            items = chain[Any](
                *(run.gates if isinstance(run, GateSequence) else [run] for run in runs)
            )
            runs = [*operations_of(items)] or [GateSequence(())]
        bytecode, memory = cursor.interpreter.bytecode, cursor.interpreter.memory
        program = StaticProgram(
            bytecode.qubits, (*runs,), request, (*prepared,), (*snapshots,), origin_of
        )
        return Trace(program, bytecode.inputs, memory.formulas, frozenset(memory.decisive))

    @cached_property
    def gates(self) -> GateSequence:
        """All its gates, without the evolutions between them."""
        runs = [own for own in self.program.operations if isinstance(own, GateSequence)]
        return runs[0] if len(runs) == 1 else GateSequence(chain(*(run.gates for run in runs)))

    @cached_property
    def decisive_inputs(self) -> list[int]:
        """The elements of the inputs that had a say in which gates there are."""
        reached = set(self.decisive)
        for index, (_, operands, _) in self._numbered_formulas(reverse=True):
            if index in reached:
                reached.update(source for _, source in _sources(operands))
        return sorted(index for index in reached if index < self._elements)

    def values(self, table: InputTable) -> list[Any]:
        """Compute every numbered value: a column, or a plain number if there is one row."""
        values: list[Any] = table.row(0) if table.rows == 1 else list(table.columns)
        for function, operands, location in self.formulas:
            known = [values[o.index] if type(o) is InputExpression else o for o in operands]
            try:
                values.append(compute_rows(function, known))
            except SourceError as error:
                raise RowError(error.row, str(error.at(location))) from None
        return values

    def angles(self, values: Sequence[Any], rows: int) -> Angles:
        """Return the symbols' values, (rows, symbols)."""
        columns = np.array([values[index] for index in self._symbols], np.float64)
        return columns.reshape(len(self._symbols), rows).T

    def require_derivatives(self) -> None:
        """Refuse inputs whose values have gone into gates other than as angles."""
        for index in sorted(self.decisive & self._continuous):
            while index >= self._elements:
                _, operands, _ = self.formulas[index - self._elements]
                index = next(s for _, s in _sources(operands) if s in self._continuous)
            declared = next(one for one in reversed(self.inputs) if one.first <= index)
            raise InputError(
                f"{declared.location}: there is no gradient by the input {declared.name}, since it "
                "goes into something other than an angle, such as the power of a matrix or the "
                "probability of noise. Write that gate with rotations, or that input as a constant."
            )

    def varying_symbols(self, fixed: Collection[str] = ()) -> Places:
        """List the symbols that change smoothly with any but the `fixed` inputs."""
        varying = self._varying_with(fixed) if fixed else self._continuous
        return np.flatnonzero([index in varying for index in self._symbols])

    def chain_rule(self, values: Sequence[Any], by_symbol: Angles) -> dict[str, NDArray[Any]]:
        """Turn derivatives (results, rows, symbols) into (results, rows, *shape) by each input."""
        zero, sums = np.zeros(by_symbol.shape[:2]), dict[int, NDArray[Any]]()
        for column, index in enumerate(self._symbols):
            sums[index] = sums.get(index, zero) + by_symbol[..., column]
        for index, (function, operands, location) in self._numbered_formulas(reverse=True):
            if index not in sums or index not in self._continuous:
                continue
            outer = sums.pop(index)
            outer = outer if isinstance(np.ravel(values[index])[0], complex) else outer.real
            known = [values[o.index] if type(o) is InputExpression else o for o in operands]
            for place, source in _sources(operands):
                if source in self._continuous:
                    inner = derivatives.derivative(function, place, known)
                    if not (finite := np.isfinite(inner)).all():
                        message = f"{location}: an expression has no derivative at these inputs."
                        raise RowError(int(finite.argmin()), message)
                    sums[source] = sums.get(source, zero) + outer * inner
        return {
            declared.name: _by_input(
                declared, [sums.get(i, zero) for i in _elements(declared)], zero
            )
            for declared in self.inputs
            if declared.kind in _CONTINUOUS_KINDS
        }

    @cached_property
    def _elements(self) -> int:
        return sum(len(_elements(declared)) for declared in self.inputs)

    @cached_property
    def _symbols(self) -> list[int]:
        symbols = chain(*(own.symbols for own in self.program.operations))
        return [cast(InputExpression, symbol).index for symbol in symbols]

    @cached_property
    def _continuous(self) -> set[int]:
        """The values that change smoothly with some input."""
        return self._varying_with(fixed=())

    def _varying_with(self, fixed: Collection[str]) -> set[int]:
        free = (one for one in self.inputs if one.kind in _CONTINUOUS_KINDS)
        found = {index for one in free if one.name not in fixed for index in _elements(one)}
        for index, (function, operands, _) in self._numbered_formulas(reverse=False):
            depends = any(source in found for _, source in _sources(operands))
            if depends and derivatives.has_derivative(function):
                found.add(index)
        return found

    def _numbered_formulas(self, reverse: bool) -> list[tuple[int, Assignment]]:
        return list(enumerate(self.formulas, self._elements))[:: -1 if reverse else 1]


def _elements(declared: Input) -> range:
    return range(declared.first, declared.first + math.prod(declared.shape))


def _sources(operands: Sequence[Any]) -> Iterator[tuple[int, int]]:
    """The place and the number of each operand that depends on the inputs."""
    return ((place, o.index) for place, o in enumerate(operands) if type(o) is InputExpression)


def _by_input(declared: Input, elements: list[NDArray[Any]], zero: Angles) -> NDArray[Any]:
    stacked = np.moveaxis(np.array(elements), 0, -1).reshape(*zero.shape, *declared.shape)
    if declared.kind == "complex":
        return stacked.conj().astype(complex)
    steps_per_unit = 2.0 ** (declared.width or 0) / math.tau if declared.kind == "angle" else 1
    return np.asarray(stacked.real * steps_per_unit)

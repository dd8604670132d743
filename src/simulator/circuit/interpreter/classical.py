"""Classical variables, and the expressions that read them.

Every scalar, and every element of a register or array, has a numbered slot. An address is a slot
or nested tuples of slots, so slices, aliases and references are plain values. An expression is a
flat list of steps for a stack, which neither evaluating nor pickling has to recurse into.

Two kinds of value stand for what is not known yet. An `InputExpression` depends on the inputs; it
stays symbolic as far as a gate's angle, so new inputs need no new plan. A `Measured` bit is the
outcome of a measurement that has been put off; if it is only ever copied, the measurement is final.
Rows of inputs run together, with a column behind each expression, until their courses part.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.gates.gate import Symbol
from simulator.circuit.interpreter.derivatives import on_columns
from simulator.circuit.noise.model import ReadoutError
from simulator.circuit.source_errors import SourceError, SourceLocation, abridged

# A step is one of these and its payload.
PUSH = 0  # a constant
INPUT = 1  # `InputExpression` values
ARGUMENT = 2  # the number of a parameter of the gate being expanded
LOAD = 3  # a slot
CALL = 4  # a function, and how many values it takes from the stack
FETCH = 5  # none; turns an address into its contents
READ = 6  # none; turns `InputExpression` and `Measured` values into numbers

Code = tuple[tuple[int, Any], ...]

# In steps, for work that leaves an object behind. It makes the limit on steps bound memory too.
ALLOCATION_STEPS = 10


@dataclass(frozen=True, slots=True, eq=False)
class InputExpression(Symbol):
    """A value that depends on the inputs: entry `index` of them and of the formulas on them.

    One that is computed in a run, and needs no number, has the index -1 and a `value`.
    """

    index: int
    value: Any = None


class Assignment(NamedTuple):
    """The formula behind an `InputExpression`."""

    function: Callable[..., Any]
    operands: list[Any]
    location: SourceLocation


@dataclass(frozen=True, slots=True)
class Measured:
    qubit: int
    serial: int
    is_inverted: bool = False
    readout_error: ReadoutError | None = None
    label: str = "measure"


class NeedsInputs(Exception):
    """The program cannot go on without the values of its inputs."""


class NeedsRow(Exception):
    """The program cannot go on for several rows of inputs at once."""


class NeedsOutcome(Exception):
    """The program cannot go on without knowing some bits."""

    def __init__(self, bits: Sequence[Measured]) -> None:
        self.bits = bits


def compute(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    try:
        return function(*operands)
    except ZeroDivisionError:
        raise SourceError("division by zero") from None
    except OverflowError:
        raise SourceError("a number is too large") from None
    except ValueError:
        shown = ", ".join(map(abridged, operands))
        raise SourceError(f"the result is undefined for {shown}") from None


def compute_rows(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """Compute with numbers and columns of them. A fault's `row` is the first that has it."""
    rows = next((len(own) for own in operands if type(own) is np.ndarray), None)
    if rows is None:
        return compute(function, operands)
    if (column := on_columns(function, operands)) is not None:
        return column
    columns = (own.tolist() if type(own) is np.ndarray else repeat(own, rows) for own in operands)
    results: list[Any] = []
    try:
        for row in zip(*columns, strict=True):
            results.append(compute(function, row))
    except SourceError as error:
        error.row = len(results)
        raise
    return column_of(results)


def column_of(values: list[Any]) -> NDArray[Any]:
    return np.fromiter(values, float if all(type(value) is float for value in values) else object)


def _holds_inputs(values: tuple[Any, ...]) -> bool:
    first = values[0] if values else None
    return _holds_inputs(first) if type(first) is tuple else type(first) is InputExpression


class Memory:
    """The variables of a running program, the outcomes it was last told, and its inputs.

    Attributes:
        formulas: Those on the inputs. Once these are bound, more are added only while tracing.
        decisive: While tracing, the indices of the expressions whose values the program needed.
        input_uses: How often an expression has been computed with or needed.
        row: The one that columns stand for, once the rows have parted.
    """

    def __init__(self, slots: int, inputs: int) -> None:
        self.slots: list[Any] = [0] * slots
        self.outcomes: Mapping[int, int] = {}
        self.steps = 0
        self.location = SourceLocation("", 0)
        self.formulas: list[Assignment] = []
        self.decisive: set[int] = set()
        self.input_uses = 0
        self.row: int | None = None
        self._inputs = inputs
        self._values: list[Any] | None = None if inputs else []
        self._tracing = False

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.slots = self.slots.copy()
        if self._values is None:
            twin.formulas = self.formulas.copy()
        return twin

    def bind(self, inputs: Sequence[Any], tracing: bool = False) -> None:
        """Give the inputs their values or columns. Memory that is `tracing` must not be copied."""
        self._values, self._tracing, self.decisive = list(inputs), tracing, set()
        for function, operands, location in self.formulas:
            try:
                self._values.append(compute_rows(function, [*map(self.peek, operands)]))
            except SourceError as error:
                self.row = error.row
                raise error.at(location) from None

    def input_values(self) -> list[Any]:
        """Return each element of the inputs: a column, unless there is one row or it has parted."""
        return [self.peek(InputExpression(index)) for index in range(self._inputs)]

    def evaluate(self, code: Code, arguments: Sequence[Any] = ()) -> Any:
        self.steps += len(code)
        stack: list[Any] = []
        for kind, payload in code:
            if kind <= INPUT:
                stack.append(payload)
            elif kind == LOAD:
                stack.append(self.slots[payload])
            elif kind == CALL:
                function, count = payload
                stack[-count:] = (self.call(function, stack[-count:]),)
            elif kind == ARGUMENT:
                stack.append(arguments[payload])
            elif kind == FETCH:
                stack[-1] = self.fetch(self.force(stack[-1]))
            else:
                stack[-1] = self.read(stack[-1])
        return stack[0]

    def call(self, function: Callable[..., Any], operands: list[Any]) -> Any:
        if InputExpression not in map(type, operands):
            result = compute(function, operands)
            if type(result) is tuple:
                self.steps += len(result)
            return result
        if any(type(operand) is tuple and _holds_inputs(operand) for operand in operands):
            # One input picks among others, and the program's course depends on which.
            return self.call(function, [*map(self.force, operands)])
        self.steps += ALLOCATION_STEPS
        self.input_uses += 1
        if self._values is not None:
            value = self._computed(function, [*map(self.peek, operands)])
            if not self._tracing:
                return InputExpression(-1, value)
            self._values.append(value)
        self.formulas.append(Assignment(function, operands, self.location))
        return InputExpression(self._inputs + len(self.formulas) - 1)

    def force(self, value: Any) -> Any:
        """Return the number behind a value that the program's course depends on."""
        if type(value) is not InputExpression:
            return value
        if type(number := self.peek(value)) is np.ndarray:
            if len(set(map(repr, number.tolist()))) > 1:
                raise NeedsRow
            number = number.item(0)
        self.input_uses += 1
        if self._tracing:
            self.decisive.add(value.index)
        return number

    def peek(self, value: Any) -> Any:
        """Return the number or column behind a value. Raises `NeedsInputs` if it is unknown."""
        if type(value) is not InputExpression:
            return value
        if value.index < 0:
            known = value.value
        elif self._values is None:
            raise NeedsInputs
        else:
            known = self._values[value.index]
        return known if self.row is None or type(known) is not np.ndarray else known.item(self.row)

    def read(self, value: Any) -> Any:
        value = self.force(value)
        if type(value) is tuple:
            if unknown := [
                b for b in value if type(b) is Measured and b.serial not in self.outcomes
            ]:
                raise NeedsOutcome(unknown)
            return tuple(map(self.read, value))
        if type(value) is not Measured:
            return value
        if value.serial not in self.outcomes:
            raise NeedsOutcome([value])
        return self.outcomes[value.serial] ^ value.is_inverted

    def fetch(self, address: Any) -> Any:
        if type(address) is int:
            return self.slots[address]
        self.steps += len(address)
        return tuple(map(self.fetch, address))

    def store(self, address: Any, value: Any) -> None:
        if type(address) is int:
            self.slots[address] = value
            return
        value = self.force(value)
        if len(value) != len(address):
            raise SourceError(f"a value of size {len(value)} does not fit a size of {len(address)}")
        self.steps += len(address)
        for part, element in zip(address, value, strict=True):
            self.store(part, element)

    @staticmethod
    def _computed(function: Callable[..., Any], operands: list[Any]) -> Any:
        """Compute, but part the rows at a fault: the row that has it may never come this way."""
        try:
            return compute_rows(function, operands)
        except SourceError:
            if np.ndarray in map(type, operands):
                raise NeedsRow from None
            raise

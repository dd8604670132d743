"""Matching the values that a user gives to a program's inputs, for one row of them or many."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.circuit.interpreter.bytecode import Bytecode, Input
from simulator.circuit.interpreter.derivatives import Column
from simulator.circuit.source_errors import SourceError, counted
from simulator.errors import InputError

_MOST_NAMES_SHOWN = 20
_ELEMENT = re.compile(r"(.*)\[(\d+)\]", re.DOTALL)


class RowError(InputError):
    """A fault in one row of a sweep, counted from 0."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(row, message)
        self.row, self.message = row, message

    def __str__(self) -> str:
        return f"in row {self.row} of the inputs: {self.message}"


class FaultWithInputs(InputError):
    """A fault that a program met as it ran, with that program's digest and the inputs' values.

    Those identify the row however the engine has joined, batched or dealt out the rows.
    """

    def __init__(self, message: str, program: str, inputs: list[Any]) -> None:
        super().__init__(message, program, inputs)
        self.message, self.program, self.inputs = message, program, inputs

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class InputTable:
    """A column for each element of each input: of floats, or of objects for other types."""

    rows: int
    columns: list[Column]

    def row(self, number: int) -> list[Any]:
        return [column.item(number) for column in self.columns]

    def take(self, rows: Sequence[int]) -> "InputTable":
        if len(rows) == self.rows:
            return self
        return InputTable(len(rows), [column[rows] for column in self.columns])


def name_of(key: Any) -> str:
    """Return a key's name. The key may be a Qiskit `Parameter` or `ParameterVector`."""
    return str(getattr(key, "name", key))


def element_names(declared: Input) -> list[str]:
    """Name each element of an input, as in `w[0][1]`."""
    return [declared.name + "".join(f"[{i}]" for i in at) for at in np.ndindex(declared.shape)]


def vectors_of(bytecode: Bytecode) -> dict[str, list[str | None]]:
    """Map each vector `v` to its inputs `v[0]`, `v[1]` and so on, with None for those it lacks."""
    elements: dict[str, dict[int, str]] = {}
    for declared in bytecode.inputs:
        if match := _ELEMENT.fullmatch(declared.name):
            elements.setdefault(match[1], {})[int(match[2])] = declared.name
    return {
        name: [*map(found.get, range(max(max(found) + 1, bytecode.vector_sizes.get(name, 0))))]
        for name, found in elements.items()
    }


def input_table(bytecode: Bytecode, rows: Sequence[Mapping[Any, Any]]) -> InputTable:
    """Check and convert some rows of values. A fault raises `RowError`."""
    keys = list(rows[0])
    if any(list(row) != keys for row in rows):
        tables = [_single_row(bytecode, row, number) for number, row in enumerate(rows)]
        return InputTable(len(rows), [*map(np.concatenate, zip(*tables, strict=True))])
    given = zip(keys, zip(*(row.values() for row in rows), strict=True), strict=True)
    values = dict(_by_name(bytecode, given))
    _check_names(bytecode.inputs, values)
    columns = [column for one in bytecode.inputs for column in _columns(one, values[one.name])]
    return InputTable(len(rows), columns)


def _single_row(bytecode: Bytecode, row: Mapping[Any, Any], number: int) -> list[Column]:
    try:
        return input_table(bytecode, [row]).columns
    except RowError as error:
        raise RowError(number, error.message) from None


def _by_name(
    bytecode: Bytecode, given: Iterator[tuple[Any, Sequence[Any]]]
) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yield each name with its value in every row. A vector gives those of its elements."""
    names, vectors = {declared.name for declared in bytecode.inputs}, None
    for key, values in given:
        name = name_of(key)
        if name not in names and name in (vectors := vectors or vectors_of(bytecode)):
            rows = [_vector(name, vectors[name], value, row) for row, value in enumerate(values)]
            elements = zip(vectors[name], zip(*rows, strict=False), strict=False)
            yield from ((element, column) for element, column in elements if element)
        else:
            yield name, values


def _vector(name: str, elements: Sequence[str | None], value: Any, row: int) -> list[Any]:
    if isinstance(value, str):
        value = value.strip().strip("[]{}").split(",")
    array = value if isinstance(value, np.ndarray) else np.array(value, object)
    least = max(index for index, element in enumerate(elements) if element) + 1
    if not array.ndim or not least <= array.size <= len(elements):
        found = f"the shape {array.shape}" if array.ndim else f"one {type(value).__name__}"
        advice = " For several sets of values, give estimate or sample a list of mappings."
        raise RowError(
            row,
            f"the vector {name} takes {counted(len(elements), 'value')}, not {found}."
            + advice * (array.ndim > 1),
        )
    values: list[Any] = array.ravel().tolist()
    return values


def _check_names(inputs: Sequence[Input], values: Mapping[str, Any]) -> None:
    names = [declared.name for declared in inputs]
    if unknown := sorted(values.keys() - set(names)):
        known = f"Its inputs are {listed(names)}" if names else "It has no inputs"
        raise RowError(0, f"the circuit has no input named {listed(unknown)}. {known}.")
    if missing := [declared for declared in inputs if declared.name not in values]:
        first = missing[0]
        raise RowError(
            0,
            f"{first.location}: no value is given for {'inputs' if missing[1:] else 'input'} "
            f"{listed([declared.name for declared in missing])}. "
            f"Pass --input {first.name}=VALUE, or inputs={{{first.name!r}: value}}.",
        )


def _columns(declared: Input, values: Sequence[Any]) -> list[Column]:
    is_float = declared.kind == "float"
    if is_float and (table := _plain_floats(declared, values)) is not None:
        return list(table.T)
    table = np.empty((len(values), math.prod(declared.shape)), float if is_float else object)
    for row, value in enumerate(values):
        try:
            for element, number in enumerate(declared.parse(value)):
                table[row, element] = number
        except SourceError as error:
            message = f"{declared.location}: bad value for input {declared.name}: {error}."
            raise RowError(row, message) from None
    return list(table.T)


def _plain_floats(declared: Input, values: Sequence[Any]) -> Column | None:
    """Convert the values to (rows, elements), if all are finite numbers of the right shape."""
    try:
        table = np.array(values)
        if table.dtype.kind in "fiuU" and table.shape[1:] == declared.shape:
            table = table.astype(float).reshape(len(values), -1)
            return table if np.isfinite(table).all() else None
    except (TypeError, ValueError, RuntimeError):
        pass
    return None


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES_SHOWN
    return ", ".join(names[:_MOST_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")

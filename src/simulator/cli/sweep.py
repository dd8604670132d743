"""The file of `run --sweep`, which has a column for each input, and may have labels."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

from simulator.api.columns import InputColumns
from simulator.circuit.interpreter.bytecode import Bytecode
from simulator.circuit.interpreter.inputs import RowError, listed
from simulator.circuit.source_errors import abridged, counted
from simulator.cli.table_file import Table, read_table
from simulator.errors import InputError
from simulator.frontends.files import read_text

_DECIMAL_COMMA = re.compile(r"[+\-−]?\d*,\d+(e[+\-−]?\d+)?", re.I)
# Its mark is a decimal one in some countries, and separates thousands in others.
_GROUPED = re.compile(r"[+\-−]?[1-9]\d{0,2}[,.]\d{3}")
_BRACKETED = re.compile(r"\(\d[\d.,]*\)")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.I)


@dataclass(frozen=True)
class SweepFile:
    """The rows of inputs in a file, the line that each is on, and by column their labels."""

    name: str
    rows: list[dict[str, Any]]
    lines: list[int]
    labels: dict[str, list[str]]

    def located(self, error: RowError) -> InputError:
        """Return a fault in a row as one in its line."""
        return InputError(f"{self.name}:{self.lines[error.row]}: {error.message}")


def read_sweep(file: str, bytecode: Bytecode, constants: Mapping[str, str]) -> SweepFile:
    """Read the rows. Each also gets the `constants`, for which the file has no columns."""
    inputs = InputColumns(bytecode)
    table = read_table(read_text(file), file, inputs, constants)
    _check_columns(f"{file}:{table.header.line}", table.header.cells, inputs, constants)
    if not table.records:
        raise InputError(f"{file}: there is no row of values under the names of the inputs.")
    columns = _with_index_names(table, inputs)
    # Between blanks no cell can be empty, so a short row may lack any one.
    needed = columns if table.separator == " " else inputs.elements
    for line, cells in table.records:
        _check_record(f"{file}:{line}", cells, columns, needed)
    texts = {
        name: [cells[place] if place < len(cells) else "" for _, cells in table.records]
        for place, name in enumerate(columns)
        if name
    }
    values = {name: texts.pop(name) for name in columns if name in inputs.elements}
    lines = [record.line for record in table.records]
    values = _as_numbers(file, values, lines, table.separator)
    _refuse_totals(f"{file}:{lines[-1]}", values.values(), texts.values())
    swept = inputs.joined(values)
    rows = [
        dict(zip(swept, row, strict=True), **constants) for row in zip(*swept.values(), strict=True)
    ]
    return SweepFile(file, rows, lines, texts)


def _with_index_names(table: Table, inputs: InputColumns) -> list[str]:
    """Name the columns that come first and have values but no name, as an index has."""
    columns = [*table.header.cells]
    names = (f"index {number}".removesuffix(" 1") for number in count(1))
    free = (name for name in names if name not in columns and name not in inputs.elements)
    for place in takewhile(lambda own: not table.header.cells[own], range(len(columns))):
        if any(any(cells[place : place + 1]) for _, cells in table.records):
            columns[place] = next(free)
    return columns


def _check_columns(
    place: str, header: Sequence[str], inputs: InputColumns, constants: Collection[str]
) -> None:
    columns = [*filter(None, header)]
    if repeated := [name for name, times in Counter(columns).items() if times > 1]:
        raise InputError(f"{place}: there are two columns named {repeated[0]!r}. Keep one.")
    if fault := inputs.misspelling(columns):
        raise InputError(f"{place}: {fault}.")
    givers = {own: "--input" for name in constants for own in inputs.elements.get(name, ())}
    for column in columns:
        for element in inputs.elements.get(column, ()):
            if element in givers:
                raise InputError(
                    f"{place}: {element} is given by the column {column!r} and by "
                    f"{givers[element]}. Keep one."
                )
            givers[element] = f"the column {column!r}"
    if missing := inputs.missing([*columns, *constants]):
        others = [repr(abridged(name)) for name in columns if name not in inputs.elements]
        cause = f"the column {others[0]} is no input of the circuit, and " if others else ""
        raise InputError(
            f"{place}: {cause}there is no column for the input {listed(missing)}. Add one, or "
            f"pass --input {missing[0].partition('[')[0]}=VALUE for all rows."
        )


def _check_record(
    place: str, cells: Sequence[str], columns: Sequence[str], needed: Collection[str]
) -> None:
    for number, cell in enumerate(cells):
        if cell and not (number < len(columns) and columns[number]):
            raise InputError(
                f"{place}: column {number + 1} has the value {abridged(cell)!r}, but no name. The "
                f"header names {counted(sum(map(bool, columns)), 'column')}."
            )
    for number, column in enumerate(columns):
        if column and column in needed and not (number < len(cells) and cells[number]):
            raise InputError(f"{place}: there is no value in the column {column!r}.")


def _as_numbers(
    file: str, values: Mapping[str, list[str]], lines: Sequence[int], separator: str
) -> dict[str, list[str]]:
    """Give the cells decimal points and plain minus signs."""
    commas = [cell for own in values.values() for cell in own if _DECIMAL_COMMA.fullmatch(cell)]
    is_decimal = separator == ";" or not all(map(_GROUPED.fullmatch, commas))
    for line, *cells in zip(lines, *values.values(), strict=True):
        for cell in cells:
            if _BRACKETED.fullmatch(cell):
                raise InputError(
                    f"{file}:{line}: a spreadsheet may mean a negative number by {cell!r}. Write "
                    "it without brackets, and with a minus sign if it has one."
                )
            if commas and _GROUPED.fullmatch(cell) and ("." if is_decimal else ",") in cell:
                raise InputError(
                    f"{file}:{line}: the mark in {cell!r} may be a decimal one, or may separate "
                    "thousands. Use one decimal mark throughout, a point, and no other."
                )

    def plain(cell: str) -> str:
        cell = cell.replace("−", "-")
        return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell

    return {name: [*map(plain, cells)] for name, cells in values.items()}


def _refuse_totals(
    place: str, values: Iterable[Sequence[str]], labels: Iterable[Sequence[str]]
) -> None:
    """Refuse a last row that is labelled as the sum of the others, and has it in some column."""
    if any(_TOTAL.fullmatch(own[-1]) for own in labels) and any(map(_ends_in_its_sum, values)):
        raise InputError(
            f"{place}: this row has the totals of those above it. Delete it, or to run it, change "
            "its label."
        )


def _ends_in_its_sum(cells: Sequence[str]) -> bool:
    try:
        *numbers, last = map(float, cells)
    except ValueError:
        return False
    return bool(numbers) and math.isclose(sum(numbers), last, rel_tol=1e-3)

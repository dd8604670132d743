"""Reading the CSV file of `run --sweep`, which has a column for each input."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from simulator.circuit.interpreter.bytecode import Input
from simulator.circuit.interpreter.inputs import RowError, element_names, listed
from simulator.circuit.source_errors import counted
from simulator.errors import InputError
from simulator.frontends.files import read_text

_SEPARATORS = "\t;,"
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(e[+-]?\d+)?", re.I)
# Its mark is a decimal one in some countries, and separates thousands in others.
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")


@dataclass(frozen=True)
class SweepFile:
    """The rows of inputs in a file, and the line that each is on."""

    name: str
    rows: list[dict[str, Any]]
    lines: list[int]

    def located(self, error: RowError) -> InputError:
        """Return a fault in a row as one in its line."""
        return InputError(f"{self.name}:{self.lines[error.row]}: {error.message}")


class _Record(NamedTuple):
    line: int
    cells: list[str]


def read_sweep(file: str, inputs: Sequence[Input], constants: Mapping[str, str]) -> SweepFile:
    """Read the rows. Each also gets the `constants`, for which the file has no columns."""
    names = {name for one in inputs for name in (one.name, *element_names(one))}
    text = read_text(file).replace("\N{MINUS SIGN}", "-")
    separator, (header, *records) = _table(text, file, names)
    columns = [_normalized(cell, names) for cell in header.cells]
    _check_columns(f"{file}:{header.line}", columns, inputs, names, constants)
    if not records:
        raise InputError(f"{file}: there is no row of values under the names of the inputs.")
    for record in records:
        _check_record(f"{file}:{record.line}", record.cells, columns)
    _replace_decimal_commas(file, records, separator)
    swept = [one for one in inputs if one.name not in constants]
    rows = []
    for record in records:
        cells = dict(zip(columns, record.cells, strict=False))
        rows.append({**{one.name: _value(one, cells) for one in swept}, **constants})
    return SweepFile(file, rows, [record.line for record in records])


def _table(text: str, file: str, names: set[str]) -> tuple[str, list[_Record]]:
    """Find the separator, and read the records from the first line that names an input."""
    lines = io.StringIO(text, newline="").readlines()
    filled = [number for number, line in enumerate(lines) if line.strip(f"{_SEPARATORS} \r\n")]
    if not filled:
        raise InputError(f"{file}: the file is empty. Its first line should name the inputs.")
    starts = (n for n in filled if _names_inputs(lines[n], names))
    first = next(starts, filled[0])
    separator = _separator(lines[first])
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        records = [_Record(first + reader.line_num, [c.strip() for c in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{file}:{first + reader.line_num}: this is not CSV: {error}.") from None
    return separator, [record for record in records if any(record.cells)]


def _separator(header: str) -> str:
    """Find a header's separator. With one column, a comma can only be a decimal mark."""
    outside_brackets = re.sub(r"\[[^][]*\]", "", header)
    return next((mark for mark in _SEPARATORS if mark in outside_brackets), "\t")


def _names_inputs(line: str, names: set[str]) -> bool:
    return any(
        _normalized(cell.strip(' "\r\n'), names) in names for cell in line.split(_separator(line))
    )


def _normalized(column: str, names: set[str]) -> str:
    """Write a column's indices as in `w[0][1]`, and match its case to the one name that it fits."""
    column = re.sub(r"\[.*\]", lambda part: "".join(part[0].split()).replace(",", "]["), column)
    alike = [] if column in names else [name for name in names if name.lower() == column.lower()]
    return alike[0] if len(alike) == 1 else column


def _value(declared: Input, cells: Mapping[str, str]) -> str | list[str]:
    if declared.name in cells:
        return cells[declared.name]
    return [cells[name] for name in element_names(declared)]


def _check_columns(
    place: str,
    columns: Sequence[str],
    inputs: Sequence[Input],
    names: set[str],
    constants: Mapping[str, str],
) -> None:
    seen: set[str] = set()
    for column in filter(None, columns):
        if column not in names:
            own = listed([declared.name for declared in inputs])
            known = f"Its inputs are {own}" if inputs else "It has no inputs"
            raise InputError(f"{place}: the column {column!r} is no input of the circuit. {known}.")
        if column in seen:
            raise InputError(f"{place}: there are two columns named {column!r}. Keep one.")
        seen.add(column)
    for declared in inputs:
        name = declared.name
        elements = element_names(declared) if declared.shape else []
        ways = [name in constants, name in seen, not seen.isdisjoint(elements)]
        if sum(ways) > 1:
            other = "--input" if name in constants else "columns for its elements"
            raise InputError(f"{place}: {name} is given by a column and by {other}. Keep one.")
        missing = [e for e in elements if e not in seen] if ways[2] else [name] * (not any(ways))
        if missing:
            raise InputError(
                f"{place}: there is no column for the input {listed(missing)}. Add one, or pass "
                f"--input {name}=VALUE for all rows."
            )


def _check_record(place: str, cells: Sequence[str], columns: Sequence[str]) -> None:
    for number, cell in enumerate(cells):
        if cell and not (number < len(columns) and columns[number]):
            raise InputError(
                f"{place}: column {number + 1} has the value {cell!r}, but no name. The header "
                f"names {counted(sum(map(bool, columns)), 'column')}."
            )
    for number, column in enumerate(columns):
        if column and not (number < len(cells) and cells[number]):
            raise InputError(f"{place}: there is no value in the column {column!r}.")


def _replace_decimal_commas(file: str, records: Sequence[_Record], separator: str) -> None:
    commas = [cell for r in records for cell in r.cells if _DECIMAL_COMMA.fullmatch(cell)]
    if not commas:
        return
    is_decimal = separator == ";" or not all(map(_GROUPED.fullmatch, commas))
    for line, cells in records:
        for number, cell in enumerate(cells):
            if _GROUPED.fullmatch(cell) and ("." if is_decimal else ",") in cell:
                raise InputError(
                    f"{file}:{line}: the mark in {cell!r} may be a decimal one, or may separate "
                    "thousands. Use one decimal mark throughout, a point, and no other."
                )
            if _DECIMAL_COMMA.fullmatch(cell):
                cells[number] = cell.replace(",", ".")

"""Finding the header and the rows in a table of inputs, as pandas, R, NumPy and Excel save it."""

import contextlib
import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from simulator.api.columns import InputColumns
from simulator.errors import InputError

# In the order of preference. With one column, a comma can then only be a decimal mark.
_SEPARATORS = "\t;, "
# How a number, a formula or a list of them starts.
_VALUE = re.compile(r"[-+−\[{(.,\s]*(?:\d|(?:pi|tau|euler|true|false|π|τ|ℇ)\b|\w+\()", re.I)
_DECIMALS = re.compile(r"\d+(e[-+]?\d+)?", re.I)
_COMMENT = re.compile(r"\s*#(?:\s|$)")


class Record(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    """The header has the inputs' own names, and an empty cell over a column with no name."""

    header: Record
    records: list[Record]
    separator: str


class _Header(NamedTuple):
    """A line that names inputs. It leaves so many values `missing`."""

    place: int
    columns: list[str]
    separator: str
    is_comment: bool
    missing: int


def read_table(text: str, file: str, inputs: InputColumns, constants: Collection[str]) -> Table:
    """Read the table that is headed by the `inputs` that are no `constants`."""
    lines = io.StringIO(text, newline=None).readlines()
    if not text.strip(f"{_SEPARATORS}\n\r"):
        raise InputError(f"{file}: the file is empty. Its first line should name the inputs.")
    if (header := _find_header(lines, inputs, constants)) is None:
        raise InputError(_no_header(file, lines, inputs))
    named = Record(header.place + 1, columns := header.columns)
    for separator in _row_separators(header, inputs):
        with contextlib.suppress(InputError):
            records = [*_records(file, lines, header, separator, inputs)]
            if _has_row_names(records, lines, header, separator, inputs):
                return Table(named._replace(cells=["", *columns]), records, separator)
            if records and 1 < len(columns) == len(records[0].cells):
                return Table(named, records, separator)
    records = [*_records(file, lines, header, header.separator, inputs)]
    return Table(named, records, header.separator)


def _row_separators(header: _Header, inputs: InputColumns) -> Iterable[str]:
    """NumPy's header is whatever its caller typed, and a single name shows no separator."""
    is_one_number = not header.columns[1:] and len(inputs.elements[header.columns[0]]) == 1
    is_open = is_one_number or (header.is_comment and len(header.columns) > 1)
    return dict.fromkeys(header.separator + _SEPARATORS * is_open)


def _find_header(
    lines: Sequence[str], inputs: InputColumns, constants: Collection[str]
) -> _Header | None:
    """Find the last of the lines that name the most inputs, above the first row of values."""
    best = None
    for place, line in enumerate(lines):
        if best and not best.missing and _is_row(line, best, inputs):
            break
        for header in sorted(_headers(place, line, inputs, constants), key=lambda h: h.missing)[:1]:
            if best is None or header.missing <= best.missing:
                best = header
    return best


def _headers(
    place: int, line: str, inputs: InputColumns, constants: Collection[str]
) -> Iterator[_Header]:
    """Yield each way to read a line as the names of columns, of which some are inputs."""
    # A lone # is the name of a column of numbers.
    comment = re.match(r"\s*#++(?![\t;,])\s*", line)
    for separator in _SEPARATORS:
        cells = _cells(line[comment.end() :] if comment else line, separator)
        columns = [*map(inputs.normalized, cells)]
        if not inputs.elements.keys().isdisjoint(columns):
            missing = len(inputs.missing([*columns, *constants]))
            yield _Header(place, columns, separator, bool(comment), missing)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(_split([line], separator, strict=False), [])
    except csv.Error:
        return []


def _split(lines: Iterable[str], separator: str, strict: bool) -> Iterator[list[str]]:
    texts = (f"{line.strip()}\n" for line in lines) if separator == " " else lines
    for cells in csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=strict):
        yield [cell.strip() for cell in cells]


def _is_row(line: str, header: _Header, inputs: InputColumns) -> bool:
    """Tell whether a line has a value under each input, with or without a name of its own."""
    return any(
        _has_values(cells, header, inputs)
        or (len(cells) == len(header.columns) + 1 and _has_values(cells[1:], header, inputs))
        for cells in (_cells(line, separator) for separator in _row_separators(header, inputs))
    )


def _has_values(cells: Sequence[str], header: _Header, inputs: InputColumns) -> bool:
    places = (place for place, name in enumerate(header.columns) if name in inputs.elements)
    return all(place < len(cells) and _VALUE.match(cells[place]) for place in places)


def _records(
    file: str, lines: Sequence[str], header: _Header, separator: str, inputs: InputColumns
) -> Iterator[Record]:
    """Yield the rows, each with the line on which it starts."""
    # A label may start as a comment does.
    has_comments = header.is_comment or header.columns[0] in inputs.elements
    number = header.place + 1

    def remaining() -> Iterator[str]:
        nonlocal number
        for line in lines[number:]:
            number += 1
            yield "\n" if has_comments and number == start and _COMMENT.match(line) else line

    start = number + 1
    try:
        for cells in _split(remaining(), separator, strict=True):
            if any(cells):
                yield Record(start, cells)
            start = number + 1
    except csv.Error as error:
        raise InputError(f"{file}:{start}: this is not CSV: {error}.") from None


def _has_row_names(
    records: Sequence[Record],
    lines: Sequence[str],
    header: _Header,
    separator: str,
    inputs: InputColumns,
) -> bool:
    """Tell whether each row starts with a name for which the header has no field, as R writes it.

    If that cell could as well be a value, it is the last one that lacks a name.
    """
    width = len(header.columns) + 1
    if not records or any(len(cells) != width for _, cells in records):
        return False
    names = [cells[0] for _, cells in records]
    if len({*names}) < len(names) or not any(cells[-1] for _, cells in records):
        return False
    if not any(_has_values(cells[1:], header, inputs) for _, cells in records):
        return False
    # R quotes text, and never numbers.
    starts = (lines[line - 1].strip() for line, _ in records)
    if all(start.startswith('"') and start.count('"') < 2 * width for start in starts):
        return not any(re.fullmatch(r"[-+]?\d*[.,]\d+", name) for name in names)
    if names in ([*map(str, range(first, first + len(names)))] for first in (0, 1)):
        # The two cells may be the halves of a number with a decimal comma.
        return separator != "," or not all(_DECIMALS.fullmatch(own.cells[1]) for own in records)
    return header.columns[0] in inputs.elements and not any(map(_VALUE.match, names))


def _no_header(file: str, lines: Sequence[str], inputs: InputColumns) -> str:
    """Describe a file in which no line names an input. It may be any file, so little is quoted."""
    number, line = next((n, own) for n, own in enumerate(lines, 1) if own.strip(f"{_SEPARATORS}\n"))
    if fault := inputs.misspelling(re.findall(r'[^\s;,"#]+', line[:1000])):
        return f"{file}:{number}: {fault}."
    return (
        f"{file}: no line names an input of the circuit. {inputs.described()}. Put the names of "
        "the columns above the values, as numpy.savetxt does with header=."
    )

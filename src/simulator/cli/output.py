"""The file that `run --output` writes: CSV, JSON or NumPy's .npz, by its suffix."""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, repeat
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from simulator.api.result import Result
from simulator.cli.report import Report, RowReport
from simulator.engine.readout.outcomes import keys_of
from simulator.engine.state.statefile import create_draft, destination_of, put_in_place
from simulator.errors import InputError, MachineError

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.I | re.A)


def check(path: Path) -> None:
    """Refuse before the run what could not be written after it."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"cannot write {path}: its name must end in {', '.join(_WRITERS)}.")
    try:
        create_draft(destination_of(path)).unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}.") from None


def write(report: Report, path: Path) -> None:
    """Write the results. A file at `path` is replaced only once the new one is whole."""
    draft = None
    try:
        destination = destination_of(path)
        draft = create_draft(destination)
        with draft.open("r+b") as file:
            _WRITERS[path.suffix.lower()](report, file)
            file.flush()
            os.fsync(file.fileno())
        put_in_place(draft, destination)
    except OSError as error:
        raise MachineError(f"cannot write {path}: {error.strerror or error}.") from None
    finally:
        if draft:
            draft.unlink(missing_ok=True)


def _write_csv(report: Report, file: BinaryIO) -> None:
    """Write a line for each shot of a single run, or else for each row."""
    first, columns = report.rows[0], dict[str, Any]()
    if report.inputs is None and first.result and report.stats.shots:
        columns |= _shot_columns(first.result, report)
        columns |= {name: repeat(value) for name, value in _values(first).items()}
    else:
        lines = [_values(row) | _counts(row) for row in report.rows]
        columns |= {name: [*map(_cell, own)] for name, own in report.input_values.items()}
        columns |= {name: [line[name] for line in lines] for name in lines[0]}
        labels = report.label_columns(columns)
        columns = {name: [*map(_cell, own)] for name, own in labels.items()} | columns
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns or ["shot number"]))
    writer.writerows(zip(*columns.values(), strict=False))
    text.detach()


def _shot_columns(result: Result, report: Report) -> dict[str, Any]:
    """Give each register a column. The other names are none that a register can have."""
    samples, columns = result.samples, dict[str, Any]({"shot number": range(result.kept_shots)})
    ends = accumulate(size for _, size in report.registers)
    for (name, size), end in zip(report.registers, ends, strict=True):
        if size and end <= samples.shape[1]:
            columns[name] = _bit_strings(samples[:, end - size : end])
    checks = {"fired detectors": result.detectors, "flipped observables": result.observable_flips}
    return columns | {name: _bit_strings(own) for name, own in checks.items() if own.shape[1]}


def _bit_strings(bits: NDArray[Any]) -> Iterator[str]:
    """Write each row as in 0b0011, with bit 0 rightmost. Plain digits would be read as a number."""
    for first in range(0, len(bits), step := 1 + (1 << 22) // bits.shape[1]):
        digits = np.ascontiguousarray(bits[first : first + step, ::-1], np.uint8) + ord("0")
        yield from (
            f"0b{own.decode()}" for own in digits.view(f"S{bits.shape[1]}").ravel().tolist()
        )


def _values(row: RowReport) -> dict[str, float]:
    values = {f"<{text}>": value for text, value in row.expvals.items()}
    values |= {f"error of <{text}>": error for text, error in row.errors.items()}
    for bits, amplitude in row.amplitudes.items():
        values |= {f"Re |{bits}>": amplitude.real, f"Im |{bits}>": amplitude.imag}
    return values


def _counts(row: RowReport) -> dict[str, str]:
    has_shots = row.result and row.result.stats.shots
    return {"shot counts": json.dumps(row.counts)} if has_shots else {}


def _cell(value: object) -> object:
    """Keep a number as it is, and anything else as text that no spreadsheet will evaluate."""
    if isinstance(value, int | float) or _NEGATIVE_NUMBER.fullmatch(str(value)):
        return value
    return f"'{value}" if str(value).startswith(_FORMULA_MARKS) else str(value)


def _write_json(report: Report, file: BinaryIO) -> None:
    whole = report.as_json()
    for fields, row in zip(whole.get("rows", [whole]), report.rows, strict=True):
        fields["samples"] = _keys(row.result, report.registers) if row.result else []
    file.write(json.dumps(whole).encode() + b"\n")


def _keys(result: Result, registers: Sequence[tuple[str, int]]) -> list[str]:
    """Write each shot as a key of the counts."""
    samples = result.samples
    gaps = [end for end in accumulate(size for _, size in registers) if end < samples.shape[1]]
    return keys_of(samples, gaps)


def _write_npz(report: Report, file: BinaryIO) -> None:
    rows, first = report.rows, report.rows[0]
    by_row: dict[str, list[Any]] = {}
    names = {"observables": [*first.expvals], "basis_states": [*first.amplitudes]}
    for name in ("expvals", "errors", "amplitudes"):
        if getattr(first, name):
            key = "expval_errors" if name == "errors" else name
            by_row[key] = [[*getattr(row, name).values()] for row in rows]
    if first.result and report.stats.shots:
        for name in ("samples", *["detectors", "observable_flips"] * bool(first.checks)):
            by_row[name] = [getattr(row.result, name) for row in rows]
    arrays = {
        name: np.asarray(own[0] if report.inputs is None else own) for name, own in by_row.items()
    }
    arrays |= {name: np.array(own) for name, own in names.items() if own}
    for name, values in report.input_values.items():
        column = np.array(values)
        arrays[f"inputs/{name}"] = column.astype(str) if column.dtype == object else column
    if report.labels:
        # A label's name is the user's text, which could be no safe name for a file in the archive.
        arrays["label_names"] = np.array([*report.labels])
        arrays["labels"] = np.array([*report.labels.values()]).T
    np.savez(file, **arrays)  # type: ignore[arg-type]


_WRITERS: dict[str, Callable[[Report, BinaryIO], None]] = {
    ".csv": _write_csv,
    ".json": _write_json,
    ".npz": _write_npz,
}

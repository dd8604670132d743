"""The log of finished pieces that one process writes, and reading all such logs."""

import os
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from simulator.circuit.events import Finish
from simulator.circuit.noise.model import ReadoutError
from simulator.engine.checkpoints.folder import Folder, token
from simulator.engine.checkpoints.records import Damaged, packed, unpacked
from simulator.engine.job import JobResult, Method
from simulator.engine.paths.averaging import Average
from simulator.engine.paths.records import PathRecords
from simulator.engine.pieces import Piece, Portion
from simulator.engine.readout.base import SampledBits

# Commits take at most about one part in so many of the time.
_IDLE_FACTOR = 100
# The first is due after so long.
_FIRST_SECONDS = 0.5


class ResultLog:
    """Pieces wait in memory until they are committed. Nothing here is collective."""

    def __init__(self, folder: Folder, interval: float) -> None:
        self._folder, self._interval, self._name = folder, interval, f"results-{token()}"
        self._waiting: list[bytes] = []
        self._length: int | None = None
        self._due = time.monotonic() + min(interval, _FIRST_SECONDS)

    @property
    def is_due(self) -> bool:
        return bool(self._waiting) and time.monotonic() >= self._due

    def add(self, job: str, piece: Piece) -> None:
        self._waiting.append(packed(_described(job, piece)))

    def commit(self) -> None:
        """Write what waits. If that raises `OSError`, it waits on."""
        if not self._waiting:
            return
        started, index = time.monotonic(), f"{self._name}.index"
        self._due = started + self._interval
        if self._length is None:
            # A log is then never without its index, unless that has been lost.
            self._folder.write_index(index, {"length": 0})
            self._length = 0
        flags = os.O_WRONLY | os.O_CREAT
        with open(os.open(self._folder.path / f"{self._name}.log", flags, 0o666), "wb") as log:
            log.seek(self._length)
            log.writelines(self._waiting)
            log.flush()
            os.fsync(log.fileno())
            length = log.tell()
        self._folder.write_index(index, {"length": length})
        self._length, self._waiting = length, []
        self._due = started + min(self._interval, _IDLE_FACTOR * (time.monotonic() - started))


def read_logs(folder: Folder) -> Iterator[tuple[str, Piece]]:
    """Yield every committed piece with the name of its job."""
    for name in dict.fromkeys(f.partition(".")[0] for f in folder.files() if _is_log(f)):
        if length := folder.read_index(f"{name}.index")["length"]:
            with folder.reading(f"{name}.log"), (folder.path / f"{name}.log").open("rb") as log:
                if len(data := log.read(length)) < length:
                    raise Damaged("ends too early")
                records = [*unpacked(data)]
            yield from ((record["job"], _piece(record)) for record in records)


def _is_log(file: str) -> bool:
    return file.startswith("results") and not file.endswith(".draft")


def _described(job: str, piece: Piece) -> dict[str, Any]:
    portion, result = piece.portion, piece.result
    # The rows of a static program all have one list.
    lists = {id(own): own for own in result.paths}
    numbers = {key: number for number, key in enumerate(lists)}
    ends = {id(own.finish): own.finish for paths in lists.values() for own in paths}
    places = {key: place for place, key in enumerate(ends)}
    return {
        "job": job,
        **described_portion(portion),
        "columns": piece.columns,
        "has_state": piece.has_state,
        "method": result.method.name.lower(),
        "representation": result.representation,
        "sizes": [result.simulated_qubits, result.simulated_amplitudes, result.ranks_per_state],
        "values": [*map(_described_value, result.values)],
        "ends": [*map(_described_end, ends.values())],
        "paths": [
            [_described_paths(own, places[id(own.finish)]) for own in paths]
            for paths in lists.values()
        ],
        "paths_of_rows": np.array([numbers[id(own)] for own in result.paths]),
        "gradients": result.gradients,
        "squared_errors": [*result.squared_errors.items()],
        "averages": [*result.averages.items()],
    }


def _piece(record: dict[str, Any]) -> Piece:
    ends = [*map(_end, record["ends"])]
    lists = [[_paths(own, ends) for own in paths] for paths in record["paths"]]
    qubits, amplitudes, ranks = record["sizes"]
    result = JobResult(
        [*map(_value, record["values"])],
        [lists[number] for number in record["paths_of_rows"]],
        record["gradients"],
        squared_errors=dict(record["squared_errors"]),
        averages={number: Average(*own) for number, own in record["averages"]},
        method=Method[record["method"].upper()],
        representation=record["representation"],
        simulated_qubits=qubits,
        simulated_amplitudes=amplitudes,
        ranks_per_state=ranks,
    )
    return Piece(portion_of(record), result, record["columns"], record["has_state"])


def described_portion(portion: Portion) -> dict[str, Any]:
    return {
        "cones": [portion.partition, portion.cone, portion.cones],
        "rows": [portion.rows.start, portion.rows.stop],
        "shots": [portion.shots.start, portion.shots.stop, portion.all_shots],
    }


def portion_of(record: dict[str, Any]) -> Portion:
    (partition, cone, cones), (first, end, total) = record["cones"], record["shots"]
    return Portion(partition, cone, cones, range(*record["rows"]), range(first, end), total)


def _described_value(value: Any) -> Any:
    """Describe an array or each row's samples. A state is saved apart."""
    if not isinstance(value, list):
        return value if isinstance(value, np.ndarray) else None
    return [
        [[*map(hex, own.indices)] if own.indices.dtype == object else own.indices, own.qubits]
        for own in value
    ]


def _value(described: Any) -> Any:
    if not isinstance(described, list):
        return described
    return [
        SampledBits(
            np.array([int(n, 16) for n in own], object) if isinstance(own, list) else own,
            tuple(qubits),
        )
        for own, qubits in described
    ]


def _described_end(finish: Finish) -> dict[str, Any]:
    return {
        "bits": np.array(finish.bits, np.uint8),
        "measured": [*finish.measured.items()],
        "serials": [*finish.serials.items()],
        "readout_errors": [*finish.readout_errors.items()],
    }


def _end(record: dict[str, Any]) -> Finish:
    errors = {serial: ReadoutError(*own) for serial, own in record["readout_errors"]}
    bits = tuple(record["bits"].tolist())
    return Finish(bits, dict(record["measured"]), dict(record["serials"]), errors)


def _described_paths(paths: PathRecords, end: int) -> list[Any]:
    return [
        end,
        paths.packed,
        None if paths.are_shots else paths.shares,
        sorted(paths.after_sampling),
    ]


def _paths(record: list[Any], ends: Sequence[Finish]) -> PathRecords:
    end, bits, shares, after_sampling = record
    if shares is None:
        return PathRecords.of_shots(bits.view(np.uint64), len(ends[end].bits))
    return PathRecords(ends[end], bits, shares, frozenset(after_sampling))

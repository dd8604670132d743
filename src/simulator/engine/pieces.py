"""Pieces of a job's results: which of them are missing, and putting them together."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Places
from simulator.engine.job import Job, JobResult
from simulator.engine.machine.machine import Machine
from simulator.engine.paths.records import PathRecords
from simulator.engine.readout.base import SampledBits


class Portion(NamedTuple):
    """Some `rows` of one `cone`, with all their shots, or one row with some of them.

    Attributes:
        partition: Names the way in which the job was cut into so many `cones`.
        shots: By their numbers among `all_shots`. Exact values count as one.
    """

    partition: str
    cone: int
    cones: int
    rows: range
    shots: range
    all_shots: int

    @property
    def has_all_shots(self) -> bool:
        return len(self.shots) == self.all_shots

    def overlaps(self, other: "Portion") -> bool:
        """Tell whether it has some of another's work, or of the same rows cut in another way."""
        if not _meet(self.rows, other.rows):
            return False
        is_alike = self.partition == other.partition
        return not is_alike or (self.cone == other.cone and _meet(self.shots, other.shots))


class Piece(NamedTuple):
    """The result of a portion.

    Attributes:
        columns: The symbols of its gradients among the job's, if it has fewer.
        has_state: One of its values is the final state.
    """

    portion: Portion
    result: JobResult
    columns: Places | None = None
    has_state: bool = False


class Coverage:
    """What the pieces of earlier runs leave to be done for a job of so many rows.

    A row is whole once it has all the cones and shots of any one partition.
    """

    def __init__(self, rows: int, pieces: Sequence[Piece]) -> None:
        self._rows, self._pieces = rows, list[Piece]()
        # By partition, the shots of each cone and row.
        self._counts: dict[str, NDArray[np.int64]] = {}
        self._lacking: dict[str, NDArray[np.bool_]] = {}
        self._shares: dict[tuple[str, int, int], list[range]] = {}
        for piece in pieces:
            self._add(piece)
        self._owners = np.full(rows if pieces else 0, -1)
        for number, lacking in enumerate(self._lacking.values()):
            self._owners[(self._owners < 0) & ~lacking.any(axis=0)] = number

    @property
    def is_whole(self) -> bool:
        return bool(self._pieces) and bool((self._owners >= 0).all())

    def missing(self, portion: Portion) -> Iterator[Portion]:
        """Yield what is left of a portion."""
        if not self._pieces:
            yield portion
            return
        partition, cone, _, rows, shots, _ = portion
        span, counts = slice(rows.start, rows.stop), self._counts.get(partition)
        is_open = self._owners[span] < 0
        is_begun = np.zeros(len(rows), bool) if counts is None else counts[cone, span] > 0
        for own in _runs(is_open & ~is_begun, rows.start):
            yield portion._replace(rows=own)
        for row in (rows.start + np.flatnonzero(is_open & is_begun)).tolist():
            for own in _gaps(shots, self._shares.get((partition, cone, row), [shots])):
                yield portion._replace(rows=range(row, row + 1), shots=own)

    def usable(self, partition: str | None) -> Iterator[Piece]:
        """Yield the pieces of whole rows, and those that this partition will complete."""
        numbers = {name: number for number, name in enumerate(self._lacking)}
        for piece in self._pieces:
            name, rows = piece.portion.partition, piece.portion.rows
            owners = self._owners[rows.start : rows.stop]
            for own in _runs((owners == numbers[name]) | (owners < 0) & (name == partition), 0):
                if len(own) == len(rows):
                    yield piece
                else:
                    portion = piece.portion._replace(rows=rows[own.start : own.stop])
                    yield piece._replace(
                        portion=portion, result=piece.result.take(slice(own.start, own.stop))
                    )

    def _add(self, piece: Piece) -> None:
        """Count a piece, unless it repeats one. That is a run whose final state was never saved."""
        partition, cone, cones, rows, shots, all_shots = piece.portion
        if partition not in self._counts:
            self._counts[partition] = np.zeros((cones, self._rows), np.int64)
            self._lacking[partition] = np.ones((cones, self._rows), bool)
        counts = self._counts[partition][cone, rows.start : rows.stop]
        if (counts + len(shots) > all_shots).any():
            return
        counts += len(shots)
        self._lacking[partition][cone, rows.start : rows.stop] = counts < all_shots
        if not piece.portion.has_all_shots:
            self._shares.setdefault((partition, cone, rows.start), []).append(shots)
        self._pieces.append(piece)


def _meet(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def _runs(mask: NDArray[np.bool_], first: int) -> list[range]:
    edges = first + np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [range(*pair) for pair in edges.reshape(-1, 2).tolist()]


def _gaps(whole: range, taken: Iterable[range]) -> Iterator[range]:
    ends = sorted(
        min(max(end, whole.start), whole.stop) for own in taken for end in (own.start, own.stop)
    )
    gaps = [*pairwise([whole.start, *ends, whole.stop])][::2]
    return (range(first, end) for first, end in gaps if first < end)


def assemble(machine: Machine, job: Job, pieces: Iterable[Piece]) -> JobResult:
    """Put rows in order, join their shots, and add up the cones. Collective.

    The order is that of the portions, so it does not matter when or where each was run.
    """
    rows = len(job.rows)
    whole = JobResult([None] * len(job.readouts), [[]] * rows)
    ordered = sorted(
        pieces, key=lambda own: (own.portion.cone, own.portion.rows.start, own.portion.shots.start)
    )
    for (_, own), shares in groupby(ordered, lambda own: (own.portion.cone, own.portion.rows)):
        first, *others = shares
        part, span = (
            _joined([first.result, *(own.result for own in others)]),
            slice(own.start, own.stop),
        )
        whole.paths[span] = part.paths
        whole.include(part)
        for number, value in enumerate(part.values):
            whole.values[number] = _with_rows(machine, whole.values[number], value, span, rows)
        errors = {number: average.squared_error for number, average in part.averages.items()}
        for number, error in (part.squared_errors | errors).items():
            known = whole.squared_errors.get(number)
            whole.squared_errors[number] = _with_rows(machine, known, error, span, rows)
        if part.gradients is not None:
            if whole.gradients is None:
                whole.gradients = np.zeros((len(part.gradients), *job.rows.parameters.shape))
            columns = slice(None) if first.columns is None else first.columns
            whole.gradients[:, span, columns] += part.gradients
        if (by_amplitude := part.amplitude_gradients) is not None:
            if whole.amplitude_gradients is None:
                sums, _, size = by_amplitude.shape
                whole.amplitude_gradients = np.zeros((sums, rows, size), np.complex128)
            whole.amplitude_gradients[:, span] += by_amplitude
    return whole


def _joined(shares: Sequence[JobResult]) -> JobResult:
    """Join the results of one row's shares of its shots."""
    if len(shares) == 1:
        return shares[0]
    first, paths = shares[0], [paths for own in shares for paths in own.paths[0]]
    if paths and paths[0].are_shots:
        words = np.concatenate([own.packed for own in paths]).view(np.uint64)
        paths = [PathRecords.of_shots(words, len(paths[0].finish.bits))]
    whole = JobResult([*first.values], [paths])
    for number, value in enumerate(first.values):
        if isinstance(value, list):
            whole.values[number] = [SampledBits.joined([own.values[number][0] for own in shares])]
    for own in shares:
        whole.include(own)
        for number, more in own.averages.items():
            earlier = whole.averages.get(number)
            whole.averages[number] = more if earlier is None else earlier.merged(more)
            whole.values[number] = whole.averages[number].mean
    return whole


def _with_rows(machine: Machine, whole: Any, part: Any, span: slice, rows: int) -> Any:
    """Put some rows' results into those of one readout for all rows."""
    if part is None or (whole is None and span.stop - span.start == rows):
        return whole if part is None else part
    if isinstance(part, list):
        whole = whole or [None] * rows
        whole[span] = part
        return whole
    if whole is None:
        machine.require_host(rows * part[0].nbytes, f"keeping the results of {rows:,} rows")
        whole = np.zeros((rows, *part.shape[1:]), part.dtype)
    whole[span] += part
    return whole

"""What `run` prints, and the phrases that `plan` shares with it."""

import heapq
import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from simulator.api.result import Result
from simulator.api.stats import Stats
from simulator.circuit.circuit import Checks
from simulator.circuit.source_errors import counted
from simulator.cli.checks import CheckCounts
from simulator.cli.text import columns, duration, table
from simulator.engine.machine.budget import size_text
from simulator.engine.machine.machine import Machine

_SHOWN_OUTCOMES = 16
_BAR_CELLS = 30
_METHODS = {
    "statevector": "",
    "trajectories": ", with noise as trajectories",
    "density_matrix": ", with noise in a density matrix",
}
_SHOWN_OUTCOMES_PER_ROW = 3


def most_frequent(counts: dict[str, int], limit: int) -> list[tuple[str, int]]:
    return heapq.nlargest(limit, counts.items(), key=lambda item: item[1])


def circuit_text(qubits: int, simulated_qubits: int, gates: int) -> str:
    part = f" ({simulated_qubits:,} simulated)" if simulated_qubits < qubits else ""
    return f"{counted(qubits, 'qubit')}{part}, {counted(gates, 'gate')}"


def sector_text(representation: str, amplitudes: int, qubits: int) -> dict[str, str]:
    """Describe the largest state, if it is in a sector."""
    size = f"{counted(amplitudes, 'amplitude')} in place of 2^{qubits}"
    return {"sector": size} if representation == "sector" and amplitudes < 1 << qubits else {}


def ranks_text(ranks: int, active_ranks: int) -> str:
    idle = f" ({ranks - active_ranks:,} idle)" if active_ranks < ranks else ""
    return counted(ranks, "rank") + idle


def work_text(passes: int, exchanges: int, bytes_sent: int, method: str) -> str:
    traffic = f", {counted(exchanges, 'exchange')}, {size_text(bytes_sent)} sent per rank"
    return counted(passes, "pass") + (traffic if exchanges else "") + _METHODS[method]


def host_text(held: int, to_host: int, from_host: int) -> dict[str, str]:
    """Describe what each rank keeps in host memory and copies, if it keeps any."""
    copied = f"{size_text(to_host)} copied to it, {size_text(from_host)} from it"
    return {"host memory": f"{size_text(held)} per rank, {copied}"} if held else {}


class RowReport(NamedTuple):
    """What came of one row of inputs. Values are under the text that asked for them."""

    expvals: dict[str, float]
    amplitudes: dict[str, complex]
    result: Result | None
    # The standard errors of the expectation values, if those are averages over trajectories.
    errors: dict[str, float]
    checks: Checks | None = None

    @property
    def counts(self) -> dict[str, int]:
        return self.result.counts if self.result else {}

    def check_counts(self) -> CheckCounts | None:
        return CheckCounts.of(self.result, self.checks) if self.result and self.checks else None

    def as_json(self) -> dict[str, Any]:
        errors = {text: _finite(error) for text, error in self.errors.items()}
        pairs = {bits: [_finite(z.real), _finite(z.imag)] for bits, z in self.amplitudes.items()}
        checks = self.check_counts()
        return ({"expval_errors": errors} if errors else {}) | {
            "expvals": {text: _finite(value) for text, value in self.expvals.items()},
            "amplitudes": pairs,
            **(checks._asdict() if checks else {}),
            "counts": self.counts,
        }

    def values(self) -> dict[str, str]:
        values = {f"<{text}>": f"{value: .12g}" for text, value in self.expvals.items()}
        for text, error in self.errors.items():
            values[f"<{text}>"] = f"{self.expvals[text]: .6g} +/- {error:.2g}"
        for bits, z in self.amplitudes.items():
            values[f"|{bits}>"] = f"{z.real: .12g} {z.imag:+.12g}i"
        return values


@dataclass(frozen=True)
class Report:
    """The results of a run. In a sweep, `inputs` has those of each row, as they were written.

    Attributes:
        input_values: The same as numbers, by row for each element.
        labels: The sweep's other columns, as text.
    """

    rows: Sequence[RowReport]
    inputs: Sequence[Mapping[str, Any]] | None
    stats: Stats
    load_seconds: float
    registers: Sequence[tuple[str, int]]
    input_values: Mapping[str, Sequence[Any]]
    labels: Mapping[str, Sequence[str]]

    def label_columns(self, others: Collection[str]) -> dict[str, Sequence[str]]:
        """Return the labels under names that none of a table's `others` has."""
        taken, columns = {*others, *self.labels}, dict[str, Sequence[str]]()
        for label, texts in self.labels.items():
            name = label
            while label in others and name in taken:
                name = f"label {name}"
            taken.add(name)
            columns[name] = texts
        return columns

    def as_json(self) -> dict[str, Any]:
        times = {"load_seconds": self.load_seconds}
        if self.inputs is None:
            return {**self.stats, **times, **self.rows[0].as_json()}
        rows = [
            {"inputs": {name: _as_number(text) for name, text in inputs.items()}, **row.as_json()}
            for inputs, row in zip(self.inputs, self.rows, strict=True)
        ]
        for number, fields in enumerate(rows if self.labels else ()):
            rows[number] = {"labels": _row_of(self.labels, number), **fields}
        return {**self.stats, **times, "rows": rows}

    def as_text(self) -> str:
        """Return the results, which in a sweep are one table."""
        if self.inputs is None:
            row, shots = self.rows[0], self.stats.shots
            if checks := row.check_counts():
                sections = [table(own) for own in (checks.lines(shots), row.values()) if own]
            else:
                values = row.values()
                sections = [_bars(row.counts, shots), table(values) if values else ""]
        else:
            lines = [*map(_sweep_line, self.inputs, self.rows)]
            labels = self.label_columns(lines[0])
            sections = [columns([_row_of(labels, n) | line for n, line in enumerate(lines)])]
        return "\n\n".join(filter(None, sections))

    def summary(self, machine: Machine) -> str:
        """Return the facts of the run."""
        stats = self.stats
        ranks = ranks_text(stats.ranks, stats.active_ranks)
        if not machine.backend.on_gpu:
            ranks += f" of {counted(machine.backend.threads, 'thread')}"
        ranks += f", {size_text(stats.shard_bytes)} per shard"
        if 1 < stats.ranks_per_state <= stats.active_ranks // 2:
            ranks += f", in groups of {stats.ranks_per_state:,}"
        if stats.active_ranks > 1:
            ranks += f", {stats.transport} transport"
        work = work_text(stats.passes, stats.exchanges, stats.bytes_sent, stats.method)
        is_frame = stats.representation == "frame"
        held = stats.qubits if is_frame else stats.simulated_qubits
        if stats.paths > 1 and not is_frame:
            work = f"{counted(stats.paths, 'path')}, {work}"
        rows = "" if self.inputs is None else f" in each of {counted(len(self.rows), 'row')}"
        times = {
            "loading": stats.conversion_seconds,
            "setting up": stats.setup_seconds,
            "planning": stats.planning_seconds,
            "allocating": stats.allocation_seconds,
            "simulating": stats.pass_seconds,
            "exchanging": stats.exchange_seconds,
            "reading out": stats.readout_seconds,
            "in the checkpoint": stats.checkpoint_seconds,
        }
        backend = f"{stats.backend}, {stats.precision} precision: {machine.backend_reason}"
        least = stats.total_seconds / 100
        parts = ", ".join(f"{duration(s)} {what}" for what, s in times.items() if s >= least)
        return table(
            {
                "circuit": circuit_text(stats.qubits, held, stats.gates),
                **({"frame": f"k = {stats.simulated_qubits} active qubits"} if is_frame else {}),
                **sector_text(
                    stats.representation, stats.simulated_amplitudes, stats.simulated_qubits
                ),
                "shots": f"{stats.shots:,}{rows}, seed {stats.seed}",
                "back end": backend,
                "ran on": ranks,
                "work": work,
                **host_text(stats.host_bytes, stats.bytes_to_host, stats.bytes_from_host),
                "time": f"{duration(stats.total_seconds)}: {parts}",
            }
        )


def _row_of(labels: Mapping[str, Sequence[str]], row: int) -> dict[str, str]:
    return {name: texts[row] for name, texts in labels.items()}


def _finite(value: float) -> float | None:
    """Replace an infinity or a NaN, which JSON lacks, by None."""
    return value if math.isfinite(value) else None


def _as_number(given: str | list[str]) -> Any:
    """Convert an input's value to a number if it is a plain one, or else keep it as written."""
    if isinstance(given, list):
        return [*map(_as_number, given)]
    try:
        # Digits with a zero in front are the bits of a register.
        value = float(given) if not given.lstrip("+-").isdigit() else json.loads(given)
    except ValueError:
        return given
    return value if isinstance(value, int) or math.isfinite(value) else given


def _sweep_line(inputs: Mapping[str, Any], row: RowReport) -> dict[str, str]:
    line = {name: v if isinstance(v, str) else ",".join(v) for name, v in inputs.items()}
    line |= row.values()
    if shown := most_frequent(row.counts, _SHOWN_OUTCOMES_PER_ROW):
        more = ", ..." * (len(shown) < len(row.counts))
        line["most frequent"] = ", ".join(f"{key}: {count}" for key, count in shown) + more
    return line


def _bars(counts: dict[str, int], shots: int) -> str:
    shown = most_frequent(counts, _SHOWN_OUTCOMES)
    lines = []
    for key, count in shown:
        most = shown[0][1]
        bar = "█" * max(1, round(_BAR_CELLS * count / most))
        lines.append(f"{key}  {count:>{len(str(most))}}  {count / shots:6.1%}  {bar}")
    if hidden := len(counts) - len(shown):
        rest = shots - sum(count for _, count in shown)
        others = counted(hidden, "more outcome")
        lines.append(f"and {others} in {counted(rest, 'shot')}; --json lists all")
    return "\n".join(lines)

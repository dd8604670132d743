"""What `run` prints, and the phrases that `plan` shares with it."""

import heapq
from dataclasses import dataclass
from typing import Any

from simulator.api.result import Result, Stats
from simulator.backends.cpu import CpuBackend
from simulator.circuit.source_errors import counted
from simulator.cli.text import duration, table
from simulator.engine.machine.budget import size_text
from simulator.engine.machine.machine import Machine

_SHOWN_OUTCOMES = 16
_BAR_CELLS = 30


def most_frequent(counts: dict[str, int], limit: int) -> list[tuple[str, int]]:
    return heapq.nlargest(limit, counts.items(), key=lambda item: item[1])


def ranks_text(ranks: int, active_ranks: int) -> str:
    idle = f" ({ranks - active_ranks:,} idle)" if active_ranks < ranks else ""
    return counted(ranks, "rank") + idle


def work_text(passes: int, exchanges: int, bytes_sent: int) -> str:
    traffic = f", {counted(exchanges, 'exchange')}, {size_text(bytes_sent)} sent per rank"
    return counted(passes, "pass") + (traffic if exchanges else "")


@dataclass(frozen=True)
class Findings:
    result: Result
    expvals: dict[str, float]
    amplitudes: dict[str, complex]
    load_seconds: float
    setup_seconds: float

    def as_json(self) -> dict[str, Any]:
        return {
            **self.result.stats,
            "load_seconds": self.load_seconds,
            "setup_seconds": self.setup_seconds,
            "expvals": self.expvals,
            "amplitudes": {bits: [z.real, z.imag] for bits, z in self.amplitudes.items()},
            "counts": self.result.counts,
        }

    def as_text(self, machine: Machine) -> str:
        stats = self.result.stats
        values = {f"<{text}>": f"{value: .12g}" for text, value in self.expvals.items()}
        for bits, z in self.amplitudes.items():
            values[f"|{bits}>"] = f"{z.real: .12g} {z.imag:+.12g}i"
        sections = [
            _bars(self.result.counts, stats.shots),
            values and table(values),
            table(self._summary(stats, machine)),
        ]
        return "\n\n".join(section for section in sections if section)

    def _summary(self, stats: Stats, machine: Machine) -> dict[str, str]:
        ranks = ranks_text(stats.ranks, stats.active_ranks)
        if isinstance(machine.backend, CpuBackend):
            ranks += f" of {counted(machine.backend.threads, 'thread')}"
        ranks += f", {size_text(stats.shard_bytes)} per shard"
        if stats.active_ranks > 1:
            ranks += f", {stats.transport} transport"
        work = work_text(stats.passes, stats.exchanges, stats.bytes_sent)
        if stats.paths > 1:
            work = f"{counted(stats.paths, 'path')}, {work}"
        times = {
            "loading": self.load_seconds,
            "setting up": self.setup_seconds,
            "simulating": stats.seconds - stats.sampling_seconds,
            "sampling": stats.sampling_seconds,
        }
        return {
            "circuit": f"{counted(stats.qubits, 'qubit')}, {counted(stats.gates, 'gate')}",
            "shots": f"{stats.shots:,}, seed {stats.seed}",
            "back end": f"{stats.backend}, {stats.precision} precision: {machine.backend_reason}",
            "ran on": ranks,
            "work": work,
            "time": ", ".join(f"{duration(s)} {what}" for what, s in times.items() if s),
        }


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

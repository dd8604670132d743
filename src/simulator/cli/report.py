"""What `run` prints."""

import heapq
from dataclasses import dataclass
from typing import Any

from simulator.cli.text import counted, duration, table
from simulator.engine.budget import size_text
from simulator.engine.machine import Machine
from simulator.engine.result import Result, Stats

_SHOWN_OUTCOMES = 16
_BAR_CELLS = 30


def most_frequent(counts: dict[str, int], limit: int) -> list[tuple[str, int]]:
    return heapq.nlargest(limit, counts.items(), key=lambda item: item[1])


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
        ranks = [counted(stats.ranks, "rank")]
        work = [counted(stats.passes, "pass")]
        if stats.active_ranks < stats.ranks:
            ranks[0] += f" ({stats.ranks - stats.active_ranks} idle)"
        if threads := getattr(machine.backend, "threads", 0):
            ranks[0] += f" of {counted(threads, 'thread')}"
        ranks.append(f"{size_text(stats.shard_bytes)} per shard")
        if stats.active_ranks > 1:
            ranks.append(f"{stats.transport} transport")
            work.append(counted(stats.exchanges, "exchange"))
            work.append(f"{size_text(stats.bytes_sent)} sent per rank")
        if stats.paths > 1:
            work.insert(0, counted(stats.paths, "path"))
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
            "ran on": ", ".join(ranks),
            "work": ", ".join(work),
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

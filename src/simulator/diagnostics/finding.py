"""Probes, and what they find."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Status(StrEnum):
    OK = "ok"
    # Not there, and not needed for a run on the CPU: a laptop without a GPU has no fault.
    ABSENT = "absent"
    SKIPPED = "skipped"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    status: Status
    detail: str
    remedy: str = ""
    # The same facts for a program to read.
    data: Mapping[str, Any] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.status in (Status.OK, Status.WARNING)


@dataclass(frozen=True)
class Probe:
    name: str
    run: Callable[[], Finding]
    # For when `run` raises, crashes or hangs.
    remedy: str
    # The earlier probe without which this one would only repeat its failure.
    needs: str | None = None

"""What `run` reports of a Stim circuit's detectors and observables."""

import math
import re
from typing import NamedTuple

from simulator.api.checks import ones_by_bit
from simulator.api.result import Result, packed_checks
from simulator.circuit import limits
from simulator.circuit.circuit import Checks
from simulator.errors import InputError

_SHOWN_OBSERVABLES = 16
_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", re.A)


def parse_postselection(on_all: bool, listed: str | None) -> bool | list[int]:
    """Read --postselect and --postselect-on."""
    if listed is None:
        return on_all
    if on_all:
        raise InputError("--postselect takes all detectors, and --postselect-on some. Keep one.")
    indices: set[int] = set()
    for part in listed.split(","):
        match = _RANGE.fullmatch(part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if first > last:
            raise InputError(f"--postselect-on takes detectors as in 0,3,8-15, not {part!r}.")
        # No circuit has more detectors, so a longer range is refused all the same.
        indices.update(range(first, min(last, first + limits.MAX_VALUES) + 1))
    return sorted(indices)


class CheckCounts(NamedTuple):
    """How many shots were kept, had no detection, fired each detector, flipped each observable."""

    kept_shots: int
    quiet_shots: int
    detector_counts: list[int]
    observable_counts: list[int]

    @staticmethod
    def of(result: Result, checks: Checks) -> "CheckCounts":
        detectors, observables = packed_checks(result)
        return CheckCounts(
            result.kept_shots,
            result.kept_shots - int(detectors.any(axis=1).sum()),
            ones_by_bit(detectors, len(checks.detectors)),
            ones_by_bit(observables, len(checks.observables)),
        )

    def lines(self, shots: int) -> dict[str, str]:
        """Describe them as shares of the kept shots, out of so many that were taken."""
        kept, fired = self.kept_shots, self.detector_counts
        lines = {"kept": _share(kept, shots)} if kept < shots else {}
        if not kept:
            return lines
        if fired:
            mean, most = sum(fired) / len(fired) / kept, max(fired)
            worst = f", and D{fired.index(most)} in {_percent(most / kept)}" if most else ""
            lines["detectors"] = f"{len(fired):,}, firing in {_percent(mean)} on average{worst}"
            lines["no detection"] = _share(self.quiet_shots, kept)
        for index, flips in enumerate(self.observable_counts[:_SHOWN_OBSERVABLES]):
            lines[f"observable {index}"] = f"flipped in {_share(flips, kept)}"
        if (hidden := len(self.observable_counts) - _SHOWN_OBSERVABLES) > 0:
            lines["observables"] = f"{hidden:,} more; --json lists all"
        return lines


def _percent(share: float, digits: int = 4) -> str:
    return f"{100 * share:.{digits}g}%"


def _share(count: int, total: int) -> str:
    share = count / total
    error = math.sqrt(share * (1 - share) / total)
    spread = f" +/- {_percent(error, 2)}" if error else ""
    return f"{count:,} of {total:,} shots, {_percent(share)}{spread}"

"""Lengths of time, read as people type them."""

import math
import re
from datetime import timedelta
from numbers import Real

from simulator.errors import InputError

Duration = str | float | timedelta

_NUMBER = r"\d+\.?\d*|\.\d+"
_UNITS = {
    "d(?:ays?)?": 86400,
    "h(?:ours?|rs?)?": 3600,
    "m(?:in(?:ute)?s?)?": 60,
    "s(?:ec(?:ond)?s?)?": 1,
    "ms": 1e-3,
}
_WITH_UNITS = re.compile("".join(rf"(?:({_NUMBER})\s*{unit}\s*)?" for unit in _UNITS), re.A)
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", re.A)


def parse_duration(given: Duration, name: str) -> float:
    """Convert a number, or a text such as "3h50m" or "1-12:00:00", to seconds.

    `name` is for errors. A text with no unit is refused, since Slurm would mean minutes by it.
    """
    seconds, text = math.nan, given.strip().lower() if isinstance(given, str) else ""
    if isinstance(given, timedelta):
        seconds = given.total_seconds()
    elif isinstance(given, Real) and not isinstance(given, bool):
        seconds = float(given)
    elif text and (found := _WITH_UNITS.fullmatch(text) or _CLOCK.fullmatch(text)):
        parts = zip(found.groups(), _UNITS.values(), strict=False)
        seconds = sum(float(count or 0) * unit for count, unit in parts)
    if not seconds >= 0:
        raise InputError(
            f"{name} takes a time with its units, such as 90s, 3h50m or 03:50:00, not {given!r}."
        )
    return seconds

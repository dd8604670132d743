"""Durations, held exactly as a number of seconds plus a number of `dt`.

The length of `dt` is not known, other than that it is positive. A `stretch` or a `durationof` has
no length at all, which is `UNKNOWN`.
"""

import math
from fractions import Fraction
from typing import Any

from simulator.circuit.limits import MAX_INTEGER_BITS
from simulator.circuit.source_errors import SourceError

UNKNOWN = math.nan
# In seconds and in dt.
UNITS: dict[str, tuple[Fraction, int]] = {
    "s": (Fraction(1), 0),
    "ms": (Fraction(1, 10**3), 0),
    "us": (Fraction(1, 10**6), 0),
    "µs": (Fraction(1, 10**6), 0),
    "ns": (Fraction(1, 10**9), 0),
    "dt": (Fraction(0), 1),
}


class Duration(float):
    """A duration whose sums, multiples and ratios are exact.

    As a float it is its length in seconds, or NaN if it has a part in `dt`. So the functions and
    derivatives of real arithmetic serve for durations too.
    """

    seconds: Fraction
    dt: Fraction

    def __new__(cls, seconds: Fraction, dt: Fraction) -> "Duration":
        self = super().__new__(cls, UNKNOWN if dt else seconds)
        self.seconds, self.dt = _bounded(seconds), _bounded(dt)
        return self

    def __reduce__(self) -> tuple[type["Duration"], tuple[Fraction, Fraction]]:
        return Duration, (self.seconds, self.dt)

    def __repr__(self) -> str:
        return f"{self.seconds}s + {self.dt}dt"

    def __neg__(self) -> "Duration":
        return Duration(-self.seconds, -self.dt)

    def __add__(self, other: float) -> float:
        term = _exact(other)
        return UNKNOWN if term is None else Duration(self.seconds + term.seconds, self.dt + term.dt)

    def __sub__(self, other: float) -> float:
        return self + -other

    def __mul__(self, other: float) -> float:
        factor = _decimal(other)
        return UNKNOWN if factor is None else Duration(self.seconds * factor, self.dt * factor)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: float) -> float:
        if not isinstance(other, Duration):
            divisor = _decimal(other)
            if divisor is None:
                return UNKNOWN
            return Duration(self.seconds / divisor, self.dt / divisor)
        if self.seconds * other.dt != self.dt * other.seconds:
            return UNKNOWN
        return float(self.dt / other.dt if other.dt else self.seconds / other.seconds)


def duration(amount: float, unit: str) -> float:
    """Make the duration of `amount` times one of the `UNITS`."""
    seconds, dt = UNITS[unit]
    return Duration(seconds, Fraction(dt)) * amount


def compare(left: float, right: float) -> int:
    """Return the sign of `left - right`, which must be the same whatever the length of `dt`."""
    first, second = _exact(left), _exact(right)
    if first is None or second is None:
        raise SourceError("a stretch or a durationof has no length here, so it cannot be compared")
    seconds, dt = first.seconds - second.seconds, first.dt - second.dt
    if seconds * dt < 0:
        raise SourceError(
            "this comparison depends on the length of dt, which only a device has. "
            "Write both sides in dt, or both in seconds"
        )
    return (seconds + dt > 0) - (seconds + dt < 0)


def compare_or_unknown(left: float, right: float) -> float:
    """Compare as `compare` does, but give `UNKNOWN` where only a device could tell."""
    try:
        return compare(left, right)
    except SourceError:
        return UNKNOWN


def _exact(value: float) -> Duration | None:
    """Take a plain float as seconds. Return None if the length is unknown."""
    if isinstance(value, Duration):
        return value
    seconds = _decimal(value)
    return None if seconds is None else Duration(seconds, Fraction(0))


def _decimal(value: Any) -> Fraction | None:
    """Read a number as it is written, so that 0.1 is a tenth. Return None if it is not finite."""
    if isinstance(value, int):
        return Fraction(value)
    return Fraction(repr(float(value))) if math.isfinite(value) else None


def _bounded(value: Fraction) -> Fraction:
    """Round a fraction whose digits have grown without end, as `d *= 0.999` in a loop makes."""
    digits = max(value.numerator.bit_length(), value.denominator.bit_length())
    return Fraction(float(value)) if digits > MAX_INTEGER_BITS else value

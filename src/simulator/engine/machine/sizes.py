"""Sizes of memory, read as people type them."""

import re
from fractions import Fraction
from numbers import Real

from simulator.errors import InputError

_PREFIXES = "kmgtp"
_SIZE = re.compile(
    rf"(?P<number>(\d+\.?\d*|\.\d+)(e\+?\d\d?)?)\s*((?P<prefix>[{_PREFIXES}])(?P<binary>i)?)?"
    r"(?P<bytes>b|bytes?)?"
)
# Any other comma is a decimal one.
_THOUSANDS = re.compile(r"(?<=\d)(?<!^0)[,_](?=\d{3}(?!\d))")
# Whoever gives a smaller number with no unit does not mean bytes.
_LEAST_WITHOUT_UNIT = 1 << 20


def parse_size(size: str | float, name: str) -> int:
    """Convert a number, or a text such as "9GiB" or "80 GB", to bytes. `name` is for errors.

    GB is 10^9 bytes. GiB is 2^30, and so is G, as in Slurm.
    """
    text = str(size).strip() if isinstance(size, str | Real) else ""
    found = _SIZE.fullmatch(_THOUSANDS.sub("", text).replace(",", ".").lower())
    if not found:
        raise InputError(f"{name} takes a size such as 80GB or 9.5GiB, not {size!r}.")
    count = Fraction(found["number"])
    if found["prefix"]:
        base = 1000 if found["bytes"] and not found["binary"] else 1024
        count *= base ** (_PREFIXES.index(found["prefix"]) + 1)
    if count < 1:
        raise InputError(
            f"{name} is {size!r}, which is no memory at all. Give a size such as 80GB."
        )
    if not found["prefix"] and not found["bytes"] and count < _LEAST_WITHOUT_UNIT:
        raise InputError(f"{name} is {size!r}, with no unit. Add one, as in {text}GiB.")
    return int(count)

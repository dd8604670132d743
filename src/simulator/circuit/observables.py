"""Weighted sums of Pauli words."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.errors import InputError

_MASK_BITS = 64

_REAL = r"(?:\d++\.?+\d*+|\.\d++)(?:e[+-]?\d++)?+"
# OpenFermion writes real coefficients as (0.5+0j).
_NUMBER = rf"{_REAL}|\(\s*+[+-]?{_REAL}(?:[+-]0\.?0*+j)?\s*+\)"
_FACTOR = re.compile(r"([IXYZ])(?:_?(\d++)|\((\d++)\))|I(?:\(\))?(?![A-Z])", re.I | re.A)
_WORD = rf"(?:{_FACTOR.pattern})(?:\s*+[*@]?\s*+(?:{_FACTOR.pattern}))*+"
_TERM = re.compile(
    rf"""(?P<signs>[+\-\s]*+)
    (?:(?P<before>{_NUMBER})\s*+(?:\*\s*+(?=[IXYZ(\[]))?)?
    (?P<word>{_WORD}|\(\s*+{_WORD}\s*+\)|\[\s*+(?:{_WORD})?\s*+\])?
    (?:\s*+\*\s*+(?P<after>{_NUMBER}))?
    \s*+(?=[+-]|\Z)""",
    re.I | re.A | re.X,
)


class PauliSum:
    """Term t has X or Y on the qubits in the mask `x[t]`, and Z or Y on those in `z[t]`."""

    def __init__(self, x: Iterable[int], z: Iterable[int], coefficients: ArrayLike) -> None:
        self.x: NDArray[np.uint64] = np.fromiter(x, np.uint64)
        self.z: NDArray[np.uint64] = np.fromiter(z, np.uint64)
        given = np.asarray(coefficients)
        self.coefficients: NDArray[Any] = given.astype(np.result_type(given, np.float64))
        if not self.x.shape == self.z.shape == self.coefficients.shape:
            raise InputError("a Pauli sum needs one X mask, Z mask and coefficient for each term.")
        self.y_counts: NDArray[np.uint8] = np.bitwise_count(self.x & self.z)
        # How many qubits a state needs for it.
        self.qubits = int(np.bitwise_or.reduce(self.x | self.z)).bit_length()

    def __len__(self) -> int:
        return len(self.x)

    @classmethod
    def parse(cls, text: str) -> "PauliSum":
        """Read "0.5*Z0 Z1 - X2 + 3", also as PennyLane and OpenFermion print such a sum."""
        if not isinstance(text, str):
            raise InputError(f'a Pauli sum is text such as "0.5*Z0 Z1 + X2", not {type(text)}.')
        plain = " ".join(text.replace("\N{MINUS SIGN}", "-").split())
        terms: list[tuple[int, int, float]] = []
        start = 0
        while start < len(plain) or not terms:
            match = _TERM.match(plain, start)
            if not match or not (match["before"] or match["word"]):
                raise InputError(
                    f"cannot read the Pauli sum at {plain[start : start + 40]!r}. Give each "
                    'letter its qubit and each term a real factor, as in "0.5*Z0 Z1 - X2".'
                )
            terms.append((*_masks(match["word"] or ""), _coefficient(match)))
            start = match.end()
        return cls(*zip(*terms, strict=True))


def _coefficient(term: re.Match[str]) -> float:
    numbers = [number.replace(" ", "") for number in term.group("before", "after") if number]
    value = math.prod((complex(number).real for number in numbers), start=1.0)
    if not math.isfinite(value):
        raise InputError(f"the factor of {term[0].strip()[:40]!r} is too large for a double.")
    return -value if term["signs"].count("-") % 2 else value


def _masks(word: str) -> tuple[int, int]:
    x = z = 0
    for letter, plain, bracketed in _FACTOR.findall(word.upper()):
        if letter in ("", "I"):
            continue
        digits = (plain or bracketed).lstrip("0") or "0"
        if len(digits) > 2 or int(digits) >= _MASK_BITS:
            raise InputError(f"no state has a qubit {digits[:40]}: the highest is under 64.")
        bit = 1 << int(digits)
        if (x | z) & bit:
            raise InputError(
                f"qubit {digits} occurs twice in the Pauli word {word[:80]!r}. "
                "Is a + or - missing between two terms?"
            )
        x, z = x | bit * (letter != "Z"), z | bit * (letter != "X")
    return x, z

"""The detectors and observables of shots, and postselection on the detectors."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.circuit import Checks
from simulator.circuit.parities import Parities, Words
from simulator.circuit.source_errors import abridged, counted
from simulator.engine.machine.budget import require_own_host
from simulator.errors import InputError

Postselect: TypeAlias = bool | Sequence[int] | NDArray[np.integer] | None

# Of the rows that are unpacked at once to be counted, in bits.
_PIECE = 1 << 22


def postselected(checks: Checks | None, postselect: Any) -> Parities | None:
    """Read the `postselect` argument, and return the detectors that must not fire, if any."""
    is_flag = postselect is None or isinstance(postselect, bool | np.bool_)
    indices = [] if is_flag else _indices(postselect)
    if not (postselect if is_flag else indices):
        return None
    if checks is None or not len(checks.detectors):
        raise InputError(
            "postselection drops the shots in which a detector fired, but the circuit has no "
            "detectors. A Stim circuit declares them with DETECTOR."
        )
    count = len(checks.detectors)
    if wrong := [index for index in indices if not 0 <= index < count]:
        raise InputError(
            f"there is no detector {abridged(wrong[0])} to postselect on. The circuit has "
            f"{counted(count, 'detector')}, numbered from 0."
        )
    return checks.detectors if is_flag else checks.detectors.take(sorted(set(indices)))


def _indices(given: Any) -> list[int]:
    try:
        items = [given] if isinstance(given, str | bytes) else [*given]
    except TypeError:
        items = [None]
    if any(isinstance(item, bool | np.bool_) for item in items):
        raise InputError("postselect takes indices, not a mask. Pass numpy.flatnonzero(mask).")
    if not all(isinstance(item, int | np.integer) for item in items):
        raise InputError(
            f"postselect must be True or a list of detectors' indices, not {abridged(repr(given))}."
        )
    return [*map(int, items)]


def unpacked(parities: Parities, words: Words) -> NDArray[np.bool_]:
    """Return a row for each shot and a column for each parity, if the host has room."""
    bits = len(parities)
    require_own_host(len(words) * bits, f"listing {bits:,} parities of {len(words):,} shots")
    return parities.unpacked(words)


def ones_by_bit(words: Words, bits: int) -> list[int]:
    """Count the rows in which each bit is 1."""
    totals, step = np.zeros(bits, np.int64), max(1, _PIECE // max(bits, 1))
    for first in range(0, len(words), step):
        part = words[first : first + step].view(np.uint8)
        totals += np.unpackbits(part, 1, bits, "little").sum(axis=0, dtype=np.uint32)
    counts: list[int] = totals.tolist()
    return counts

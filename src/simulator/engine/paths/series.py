"""Many snapshots on one path, whose states are kept as rows and then read together."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from simulator.circuit.events import Apply, Snapshot
from simulator.circuit.gates.sequence import GateSequence
from simulator.engine.plans.recording import Recorded
from simulator.engine.representations.base import Evolvable
from simulator.engine.representations.sharded import ShardedRepresentation

# Fewer snapshots than this are read one by one.
LEAST_SNAPSHOTS = 8
# So are those of a larger shard, for which a copy costs more than the calls that it saves.
_MOST_AMPLITUDES = 1 << 14
# The bound on the amplitudes that are kept at once, and on the entries of the gates between them.
_MOST_KEPT = 1 << 19

# Is given snapshots of one point, and a state with a row for each.
OnRows = Callable[[list[Snapshot], Evolvable], None]


def series_from(
    steps: Sequence[Any], first: int, state: Evolvable, rows: int
) -> list[Apply | Snapshot]:
    """Return the gates and snapshots from a place on that make a series of at most so many rows."""
    amplitudes = state.size[0]
    rows = min(rows, _MOST_KEPT // amplitudes) if amplitudes <= _MOST_AMPLITUDES else 0
    count, end, entries = 0, first, 0
    for place in range(first, len(steps) if rows >= LEAST_SNAPSHOTS else 0):
        if type(step := steps[place]) is Snapshot:
            count, end = count + 1, place + 1
        elif (
            type(step) is Apply
            and step.only is None
            and (step.angles is None or len(step.angles) == 1)
        ):
            entries += step.operation.entries
        else:
            break
        if count == rows or entries > _MOST_KEPT:
            break
    return [*steps[first:end]] if count >= LEAST_SNAPSHOTS else []


class Series:
    """A pending step. It reads its snapshots only the first time, since a path may be replayed."""

    def __init__(self, steps: Sequence[Apply | Snapshot], on_rows: OnRows) -> None:
        self._steps: Sequence[Any] = steps
        self._on_rows, self._is_read = on_rows, False
        self._places: dict[GateSequence, list[int]] = {}
        for place, step in enumerate(steps):
            if type(step) is Apply:
                self._places.setdefault(step.operation, []).append(place)

    @property
    def touched(self) -> frozenset[int]:
        return frozenset[int]().union(*(gates.touched for gates in self._places))

    def __call__(self, state: Evolvable) -> None:
        steps = self._steps
        recorded: list[Any] = [step.point if type(step) is Snapshot else None for step in steps]
        for place, gates in self._encoded(state):
            recorded[place] = gates
        for places, rows in cast(ShardedRepresentation, state).record(recorded):
            if not self._is_read:
                self._on_rows([steps[place] for place in places], rows)
        self._is_read = True

    def _encoded(self, state: Evolvable) -> Iterator[tuple[int, Recorded]]:
        """Yield the gates by their places. The entries of equal sequences are computed at once."""
        for gates, places in self._places.items():
            encoded, angles = state.encode(gates), None
            if gates.symbols:
                angles = np.concatenate([self._steps[place].angles for place in places])
            values = encoded.values(angles)
            rows = values[:, None] if gates.symbols else [values] * len(places)
            yield from ((place, (encoded, row)) for place, row in zip(places, rows, strict=True))

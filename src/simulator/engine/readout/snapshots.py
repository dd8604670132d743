"""Readouts of the state in the middle of a program, and what is kept of their results."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.engine.paths.averaging import Average
from simulator.engine.readout.base import ExactReadout, Readout


class Keep(Enum):
    """What is kept for each key: the mean, the result of one random shot, or every path's."""

    MEAN = auto()
    ONE = auto()
    ALL = auto()


class Saved(NamedTuple):
    """A result, and the share of all shots behind it. A shot counts at each of its visits."""

    key: int
    share: float
    value: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Snapshots(Readout):
    """A `readout` at each `Snapshot` of this `point`. A row's result is a list of `Saved`."""

    point: int
    readout: ExactReadout
    keep: Keep = Keep.MEAN

    @property
    def supports(self) -> None:
        return None

    @property
    def held(self) -> frozenset[int]:
        return self.readout.held

    @property
    def widest(self) -> int:
        return self.readout.widest

    @property
    def scratch(self) -> int:
        return self.readout.scratch

    @property
    def most_paths(self) -> int:
        return self.readout.most_paths


class SnapshotLog:
    """One row's results for one readout, as they come in. Its paths' shares add up to `whole`."""

    def __init__(self, keep: Keep, whole: int, rng: np.random.Generator) -> None:
        self._keep, self._whole, self._rng = keep, whole, rng
        self._by_key: dict[int, Average] = {}
        self._all: list[Saved] = []

    def add(self, key: int, values: NDArray[Any], shares: NDArray[Any]) -> None:
        shares, earlier = shares / self._whole, self._by_key.get(key)
        if self._keep is Keep.ALL:
            self._all += map(Saved, [key] * len(shares), shares.tolist(), values)
        elif self._keep is Keep.MEAN:
            own = Average.of(values, shares, with_variance=False)
            self._by_key[key] = earlier.merged(own) if earlier else own
        else:
            # The bound lets the last visit win where all shots take one path round a loop.
            total = min(1.0, shares.sum() + (earlier.weight if earlier else 0))
            place = np.cumsum(shares).searchsorted(self._rng.random() * total, "right")
            if earlier and place == len(shares):
                self._by_key[key] = earlier._replace(weight=total)
            else:
                chosen = values[[min(int(place), len(shares) - 1)]] if len(values) > 1 else values
                self._by_key[key] = Average(total, chosen, None)

    def saved(self) -> list[Saved]:
        by_key = sorted(self._by_key.items())
        return self._all + [Saved(key, own.weight, own.mean[0]) for key, own in by_key]

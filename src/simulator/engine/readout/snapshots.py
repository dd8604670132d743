"""Readouts of the state in the middle of a program, and what is kept of their results."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.operators.paulis import PauliSum
from simulator.circuit.operators.support import Support
from simulator.engine.readout.base import ExactReadout, Readout
from simulator.engine.representations.base import Applied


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
    def observed(self) -> list[Support]:
        return []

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
    def needs_dense(self) -> str | None:
        return self.readout.needs_dense

    @property
    def applied(self) -> Sequence[Applied]:
        return self.readout.applied

    @property
    def summed(self) -> Sequence[PauliSum]:
        return self.readout.summed

    @property
    def most_paths(self) -> int:
        return self.readout.most_paths


class SnapshotLog:
    """One row's results for one readout, as they come in. Its paths' shares add up to `whole`."""

    def __init__(self, keep: Keep, whole: float, rng: np.random.Generator) -> None:
        self._keep, self._whole, self._rng = keep, whole, rng
        self._by_key: dict[int, Saved] = {}
        self._all: list[Saved] = []

    def add(self, key: int, values: NDArray[Any], shares: NDArray[Any]) -> None:
        shares, earlier = shares / self._whole, self._by_key.get(key)
        total = sum(shares.tolist(), earlier.share if earlier else 0)
        if self._keep is Keep.ALL:
            self._all += map(Saved, [key] * len(shares), shares.tolist(), values)
        elif len(values) == 1 and not earlier:
            self._by_key[key] = Saved(key, total, values[0])
        elif self._keep is Keep.MEAN:
            mean = np.tensordot(shares / total, values, 1)
            mean += earlier.share / total * earlier.value if earlier else 0
            self._by_key[key] = Saved(key, total, mean)
        else:
            # The bound lets the last visit win where all shots take one path round a loop.
            total = min(1.0, total)
            place = np.cumsum(shares).searchsorted(self._rng.random() * total, "right")
            if earlier and place == len(shares):
                self._by_key[key] = earlier._replace(share=total)
            else:
                self._by_key[key] = Saved(
                    key, total, values[min(int(place), len(shares) - 1)].copy()
                )

    def add_each(self, keys: list[int], values: NDArray[Any], share: NDArray[Any]) -> None:
        """Add a value under each key, for one path."""
        own = share.item() / self._whole
        for key, value in zip(keys, values, strict=True):
            if self._keep is Keep.ALL or key in self._by_key:
                self.add(key, value[None], share)
            else:
                self._by_key[key] = Saved(key, own, value)

    def saved(self) -> list[Saved]:
        return self._all + [self._by_key[key] for key in sorted(self._by_key)]

"""Estimating how many paths a program has, without following them all.

A `survey` follows one path through the classical code alone, and bounds their number. Outcomes may
be certain, though, so a `Census` runs a random few of the real paths and scales up their count
(Knuth, Math. Comp. 29, 121).
"""

import contextlib
import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simulator.circuit.events import Collapse, Cursor, Finish, Read, Step
from simulator.engine.paths.blocks import next_blocks
from simulator.engine.paths.branch_batch import BranchBatch
from simulator.engine.paths.executor import BranchExecutor
from simulator.engine.paths.merging import MergingExecutor
from simulator.engine.paths.postponing import due_at_end, due_before
from simulator.engine.paths.records import Ending
from simulator.errors import InputError

_MOST_SURVEYED_BLOCKS = 2000
# A census keeps so many paths of a batch, and after so many endings only one of several batches.
_SAMPLED_PATHS, _FULL_ENDINGS = 16, 64


class Survey(NamedTuple):
    """One path through a program.

    Attributes:
        steps: Those that would run, in order.
        forks: How many collapses and readout errors there are among them.
        live: The most outcomes at once that are known and have yet to be used.
        blocks: How many basic blocks it took, or infinity if it did not finish.
    """

    steps: list[Step]
    forks: int
    live: int
    blocks: float


def survey(cursor: Cursor, observed: frozenset[int] | None, flip: int = 0) -> Survey:
    """Follow fixed random outcomes, or with `flip` their opposites."""
    coin, blocks = random.Random(0), math.inf
    steps, loose, misread = list[Step](), list[Step](), set[int]()
    # By serial, the first and the last block that needs it.
    spans: dict[int, list[int]] = {}
    # An outcome that cannot happen may lead to a fault.
    with contextlib.suppress(InputError):
        for number in range(_MOST_SURVEYED_BLOCKS):
            (block,) = next_blocks([cursor])
            if isinstance(end := block.ends[0], Read):
                due, loose = due_before(end, [*loose, *block.steps])
            else:
                due, _ = due_at_end(end, [*loose, *block.steps], {*spans}, observed)
            steps += due
            for step in due:
                if isinstance(step, Collapse) and step.serial is not None:
                    spans[step.serial] = [number, _MOST_SURVEYED_BLOCKS if step.is_needed else -1]
            if isinstance(end, Finish):
                blocks = number + 1
                break
            for serial in end.serials:
                spans[serial][1] = max(spans[serial][1], number)
            misread.update(end.readout_errors)
            cursor.answer({serial: coin.getrandbits(1) ^ flip for serial in end.serials}, 0)
    changes = sorted(
        change
        for first, last in spans.values()
        if first <= last
        for change in ((first, 1), (last + 1, -1))
    )
    live = int(np.cumsum([0, *(change for _, change in changes)]).max())
    return Survey(steps, sum(isinstance(s, Collapse) for s in steps) + len(misread), live, blocks)


class TooManyPaths(Exception):
    """A census has passed its limit."""


class Census(BranchExecutor):
    """Follows a sample of all paths, in which each batch stands for `multiplicity` of its kind."""

    def count(self, cursor: Cursor, limit: float) -> float:
        """Estimate the number of paths of one row. It is infinite if it passes a limit."""
        self._rng, self._limit = np.random.default_rng(0), limit
        self._found, self._endings = 0.0, 0
        try:
            list(self.endings(cursor, np.ones(1)))
        except TooManyPaths:
            return math.inf
        return self._found

    def _most_paths(self, steps: Sequence[object]) -> int:
        return min(_SAMPLED_PATHS, self._history.capacity)

    def _cut(self, batch: BranchBatch, most: int) -> None:
        own = batch.with_paths(self._rng.choice(len(batch.paths), most, replace=False))
        own.multiplicity *= len(batch.paths) / most
        self._wait([own])

    def _wait(self, batches: Sequence[BranchBatch]) -> None:
        if batches[1:] and self._endings >= _FULL_ENDINGS:
            kept = batches[int(self._rng.integers(len(batches)))]
            kept.multiplicity, batches = kept.multiplicity * len(batches), [kept]
        if self._found + sum(own.multiplicity * len(own.paths) for own in batches) > self._limit:
            raise TooManyPaths
        super()._wait(batches)

    def _finish(self, batch: BranchBatch, finish: Finish) -> Ending | None:
        self._found += batch.multiplicity * len(batch.paths)
        self._endings += 1
        return None


class MergingCensus(Census, MergingExecutor):
    def _join(self, batch: BranchBatch, time: tuple[int, ...]) -> bool:
        return batch.multiplicity == 1 and super()._join(batch, time)

    def _most_paths(self, steps: Sequence[object]) -> int:
        return self._history.capacity

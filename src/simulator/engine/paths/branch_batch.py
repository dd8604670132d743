"""Paths that are in one basic block together, and the steps that they have yet to take."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Places
from simulator.circuit.events import Apply, Evolve, Finish, Forgotten, Read, Step
from simulator.engine.paths.blocks import BasicBlock
from simulator.engine.paths.pending import SKIP, Pending
from simulator.engine.paths.table import PathTable


@dataclass
class BranchBatch:
    """Paths in one basic block. Their states come from the batch at `depth` in the history.

    Attributes:
        settled: The qubits that are in a basis state.
        due: The steps to take before `end`, from `place` on. An executor may add its own kinds.
        loose: Collapses that can wait.
        has_shrunk: Kraus operators have left the states with norms below 1.
        collapsed, misread: The serials that have an outcome, and whose readout error is drawn.
        forgotten: What each of the block's cursors has left, if paths merge at its end.
        multiplicity: How many such batches it stands for, in a census.
    """

    paths: PathTable
    settled: frozenset[int]
    depth: int = 0
    pending: tuple[Pending, ...] = ()
    block: BasicBlock | None = None
    due: Sequence[Any] = ()
    place: int = 0
    end: Read | Finish | None = None
    loose: Sequence[Step] = ()
    has_shrunk: bool = False
    collapsed: set[int] = field(default_factory=set)
    misread: set[int] = field(default_factory=set)
    forgotten: Sequence[Forgotten] = ()
    multiplicity: float = 1

    def with_paths(self, places: Places, shares: NDArray[Any] | None = None) -> "BranchBatch":
        """Return an independent batch of some of the paths."""
        paths = self.paths.take(places, shares)
        return replace(self, paths=paths, collapsed=set(self.collapsed), misread=set(self.misread))

    def add(self, step: Pending, picks: Places | None = None) -> None:
        """Make a step pending. By default each path picks the variant of its row of the job."""
        self.pending += (step,)
        self.paths.picks.append(self.paths.owners if picks is None else picks)

    def picks_for(self, step: Apply | Evolve) -> Places:
        """Return each path's row of the job, or `SKIP` if the step is not for it."""
        if step.only is None:
            return self.paths.owners
        assert self.block
        chosen = np.zeros(len(self.block.members), bool)
        chosen[list(step.only)] = True
        return np.where(chosen[self.paths.members], self.paths.owners, SKIP)

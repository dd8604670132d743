"""Rows that are on one block of a program together, and the steps that they have yet to take."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.events import Apply, Collapse, Finish, Read, Step
from simulator.circuit.gates.gate import channel_gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.noise.channels import DEPHASING, RESET
from simulator.engine.paths.blocks import BasicBlock
from simulator.engine.paths.pending import Pending
from simulator.engine.paths.rows import Places, Rows
from simulator.engine.paths.trajectories import NoiseSegment, noise_segments, require_unitary
from simulator.engine.readout.probabilities import squared_norms
from simulator.engine.state.operators import apply_diagonal
from simulator.engine.state.sharded import ShardedState


class Wanted(NamedTuple):
    """What the receiver of the paths needs of them.

    Attributes:
        observed: The qubits that it reads besides the bits, or None if every collapse must happen.
        is_density: The rows are density matrices, so that noise does not part them.
        takes_flips: It only takes samples, which it can turn over itself.
    """

    observed: frozenset[int] | None = None
    is_density: bool = False
    takes_flips: bool = False


class NoisyStep(NamedTuple):
    apply: Apply
    segment: NoiseSegment


@dataclass
class BranchBatch:
    """Rows on one block of the program. Their states come from the batch at `depth` in the history.

    Attributes:
        due: The steps to take before `end`, from `place` on.
        loose: Collapses that can wait.
        settled: The qubits that are in a basis state.
        has_shrunk: Kraus operators have left the states with norms below 1.
        collapsed, misread: The serials that have an outcome, and whose readout error is drawn.
    """

    rows: Rows
    settled: frozenset[int]
    depth: int = 0
    pending: tuple[Pending, ...] = ()
    block: BasicBlock | None = None
    due: Sequence[Step | NoisyStep] = ()
    place: int = 0
    end: Read | Finish | None = None
    loose: Sequence[Step] = ()
    has_shrunk: bool = False
    collapsed: set[int] = field(default_factory=set)
    misread: set[int] = field(default_factory=set)

    def with_rows(self, rows: Rows) -> "BranchBatch":
        return replace(self, rows=rows, collapsed=set(self.collapsed), misread=set(self.misread))

    def add(self, step: Pending, picks: Places | None = None) -> None:
        self.pending += (step,)
        self.rows.picks.append(np.zeros(len(self.rows), np.intp) if picks is None else picks)

    def normalize(self) -> None:
        if self.has_shrunk:
            self.add(normalize)
            self.has_shrunk = False

    def takers(self, apply: Apply) -> NDArray[np.bool_]:
        """Which rows some gates are for."""
        assert self.block
        chosen = np.full(len(self.block.members), apply.only is None)
        chosen[list(apply.only or ())] = True
        return chosen[self.rows.members]


def normalize(state: ShardedState) -> None:
    apply_diagonal(state, state, squared_norms(state)[:, None] ** -0.5, ())


def prepared(
    steps: Sequence[Step], wanted: Wanted, held: Container[int], is_last: bool
) -> Iterator[Step | NoisyStep]:
    """Cut noisy gates into segments, or for a density matrix make collapses into channels.

    Each evolution becomes a step of its own.
    """
    steps = [part for step in steps for part in _around_evolutions(step, wanted)]
    for step in steps:
        if isinstance(step, Apply) and step.gates.channels and not wanted.is_density:
            ends = is_last and step is steps[-1] and step.only is None
            segments = noise_segments(step.gates, keeps_frame=ends and wanted.takes_flips)
            yield from (NoisyStep(step, segment) for segment in segments)
        elif isinstance(step, Collapse) and wanted.is_density and _is_unread(step, is_last):
            if step.qubit in held:
                yield Apply(_unread_collapse(step.qubit, step.reset))
        else:
            yield step


def _around_evolutions(step: Step, wanted: Wanted) -> Sequence[Step]:
    if not isinstance(step, Apply) or not step.gates.evolutions:
        return [step]
    if not wanted.is_density:
        require_unitary(step.gates)
    return [Apply(gates, own, step.only) for gates, own in step.gates.stretches_with(step.angles)]


def _is_unread(collapse: Collapse, is_last_block: bool) -> bool:
    is_kept = collapse.is_needed or (collapse.serial is not None and not is_last_block)
    return not is_kept and collapse.postselect is None


@lru_cache(maxsize=256)
def _unread_collapse(qubit: int, reset: bool) -> GateSequence:
    return GateSequence([channel_gate(RESET if reset else DEPHASING, [qubit])])

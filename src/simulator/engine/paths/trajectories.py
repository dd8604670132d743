"""The executor for pure states under noise, whose paths also part at each error."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from simulator.backends.readout import Masks, map_bits
from simulator.circuit.arrays import Angles, Matrix, Places, Reals
from simulator.circuit.events import Apply, Evolve, Finish
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.limits import MAX_KRAUS_QUBITS
from simulator.circuit.noise.channels import PauliMixture
from simulator.engine.paths.blocks import BasicBlock
from simulator.engine.paths.branch_batch import BranchBatch
from simulator.engine.paths.executor import BranchExecutor
from simulator.engine.paths.history import Move
from simulator.engine.paths.noise_segments import (
    DrawnErrors,
    NoiseSegment,
    noise_segments,
    require_unitary,
)
from simulator.engine.paths.pending import SKIP, Gates, Pending
from simulator.engine.representations.base import Evolvable

# The bound on the drawn errors that wait in host memory.
_MOST_ERRORS = 1 << 18
# States are normalised again below this squared norm, long before single precision would underflow.
_LEAST_NORM = 1e-6


class _NoisyStep(NamedTuple):
    """One segment of the gates that a step applies."""

    apply: Apply
    segment: NoiseSegment


class _Eigenvectors(NamedTuple):
    """The matrix of a wide mixed state, as one table for all rows."""

    gates: GateSequence

    def run(self, state: Evolvable) -> None:
        encoded = state.encode(self.gates)
        state.apply(encoded, encoded.values(None))


class _NoisyGates(Gates):
    """A segment, in the variants that some drawn errors make of it.

    Attributes:
        flips: Once it has run, the qubits of the segment that each row's frame still flips.
    """

    def __init__(self, step: _NoisyStep, drawn: DrawnErrors, owners: Places) -> None:
        """`owners` has the row of the job for each parent of the errors."""
        self.structure, self._step = step.segment.structure, step
        self._drawn, self._owners = drawn, owners[drawn.parents]
        self.flips: Masks | None = None

    def values(self, picks: Places, threads: int) -> Matrix:
        angles = self._step.apply.angles
        if angles is None or len(angles) == 1:
            values, self.flips = self._fill(angles, picks, threads)
            return values
        values, owners = (
            np.empty((len(picks), self.structure.entries), complex),
            self._owners[picks],
        )
        self.flips = np.empty(len(picks), np.uint64)
        for owner in np.unique(owners):
            own = np.flatnonzero(owners == owner)
            values[own], self.flips[own] = self._fill(angles[owner, None], picks[own], threads)
        return values

    def _fill(self, angles: Angles | None, picks: Places, threads: int) -> tuple[Matrix, Masks]:
        given = self._step.apply.operation.values(angles)
        return self._step.segment.values(given, self._drawn, picks, threads)


class TrajectoryExecutor(BranchExecutor):
    """Draws the errors of each segment of noisy gates before those run."""

    def _schedule(self, batch: BranchBatch, block: BasicBlock) -> Sequence[Any]:
        steps, due = super()._schedule(batch, block), list[Any]()
        require_unitary([step.operation for step in steps if isinstance(step, Apply | Evolve)])
        steps = [part for step in steps for part in _with_eigenvectors_apart(step)]
        for place, step in enumerate(steps, 1):
            if isinstance(step, Apply) and step.operation.channels:
                ends = isinstance(batch.end, Finish) and place == len(steps) and step.only is None
                segments = noise_segments(step.operation, ends and self._wanted.only_samples)
                due += [_NoisyStep(step, segment) for segment in segments]
            else:
                due.append(step)
        return due

    def _take(self, batch: BranchBatch, step: Any) -> bool:
        if isinstance(step, _Eigenvectors):
            batch.add(step.run)
            batch.settled -= step.gates.touched
        elif not isinstance(step, _NoisyStep):
            return super()._take(batch, step)
        elif self._draw_errors(batch, step):
            batch.settled -= step.apply.touched
        else:
            return False
        batch.place += 1
        return True

    def _draw_errors(self, batch: BranchBatch, step: _NoisyStep) -> bool:
        """Split the paths by their errors in a segment, which becomes pending."""
        shots, segment = batch.paths.shares, step.segment
        if (total := shots.sum(dtype=float)) > 1 and total * segment.mean_errors > _MOST_ERRORS:
            first = (
                shots * (np.arange(len(shots)) < len(shots) // 2) if shots[1:].size else shots // 2
            )
            halves = [(np.flatnonzero(own), own) for own in (first, shots - first)]
            self._wait([batch.with_paths(places, own[places]) for places, own in halves])
            return False
        if segment.neg_log_acceptance and batch.pending and not self._flush(batch):
            return False
        takers, paths, scales = batch.picks_for(step.apply) != SKIP, batch.paths, [1.0]
        if takers.any():
            norms, others = (
                partial(self._squared_norms, batch, step, scales),
                np.flatnonzero(~takers),
            )
            drawn = self._splitter.draw_errors(segment, paths.shares * takers, norms)
            self._history.bookmark.note(drawn.sites)
            self._history.bookmark.note(drawn.choices)
            parents = np.concatenate([drawn.parents, others])
            batch.paths = paths.take(parents, np.concatenate([drawn.shots, paths.shares[others]]))
            picks = np.concatenate([np.arange(len(drawn.shots)), np.full(len(others), SKIP)])
            batch.add(_NoisyGates(step, drawn, paths.owners), picks)
            batch.has_shrunk |= bool(segment.neg_log_acceptance)
            if min(scales) < _LEAST_NORM:
                batch.add(methodcaller("normalize"))
        return True

    def _squared_norms(
        self, batch: BranchBatch, step: _NoisyStep, scales: list[float], drawn: DrawnErrors
    ) -> Reals:
        """Find the share of its squared norm that each of some proposals would leave a state.

        The least norm that it starts from is added to `scales`.
        """
        starts, ends = self._history.bookmark.read(partial(self._try, batch, step, drawn))
        scales.append(starts.min())
        return np.asarray(ends / starts)

    def _try(self, batch: BranchBatch, step: _NoisyStep, drawn: DrawnErrors) -> list[Reals]:
        """Return the squared norms before and after some proposals, and take those back."""
        before, after = list[Reals](), list[Reals]()
        steps: list[Pending] = [partial(_note_norms, before)] * batch.has_shrunk
        steps += _NoisyGates(step, drawn, batch.paths.owners), partial(_note_norms, after)
        count = len(drawn.shots)
        parts = -(-count // self._most_paths(steps)) if count > 1 else 1
        for picks in np.array_split(np.arange(count), parts):
            sources = batch.paths.sources[drawn.parents[picks]]
            self._history.move(Move(sources, steps, [picks] * len(steps)), returns=True)
            self._history.rewind(batch.depth)
        return [np.concatenate(before or [np.ones(1)]), np.concatenate(after)]

    def _flips(self, batch: BranchBatch, last_steps: Sequence[Pending]) -> Masks | None:
        last = batch.due[-1] if batch.due else None
        noisy = [step for step in last_steps if isinstance(step, _NoisyGates)]
        if not isinstance(last, _NoisyStep) or last.apply.only is not None or not noisy:
            return None
        assert noisy[-1].flips is not None
        columns = [1 << self._places[qubit] for qubit in last.segment.qubits.tolist()]
        return map_bits(noisy[-1].flips, columns)


def _with_eigenvectors_apart(step: Any) -> list[Any]:
    """Take the matrix of each wide mixed state out of the gates that all rows run.

    Nearly every shot comes to it with other flips, and each would conjugate a table of its own.
    """
    channels = step.operation.channels if isinstance(step, Apply) and step.only is None else ()
    wide = [own for own in channels if type(own) is PauliMixture and own.qubits > MAX_KRAUS_QUBITS]
    if not wide:
        return [step]
    parts, start = list[Any](), 0
    for place, (flips, gate) in enumerate(pairwise(step.operation.gates), 1):
        if flips.channel in wide and gate.name == "matrix" and gate.qubits == flips.qubits:
            parts += step.part(range(start, place)), _Eigenvectors(step.part([place]).operation)
            start = place + 1
    rest = range(start, len(step.operation))
    return [*parts, step.part(rest)] if rest else parts


def _note_norms(found: list[Reals], state: Evolvable) -> None:
    found.append(state.norms())

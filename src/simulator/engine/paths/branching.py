"""Following a program down its paths, which part at measurements and at noise.

Paths advance together as the rows of a batch. Their steps stay pending until a probability has to
be read, and so join into few passes. Rows that outgrow a batch are cut into cohorts, and that tree
is walked depth first. A large state is the same walk with one row at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import Masks, map_bits
from simulator.circuit.events import Apply, Collapse, Cursor, Finish, Initialize, Read, Snapshot
from simulator.circuit.gate_table import Matrix
from simulator.circuit.legs import next_legs
from simulator.circuit.postponing import due_at_end, due_before
from simulator.engine.density.doubling import doubled
from simulator.engine.density.matrix import Density
from simulator.engine.paths import collapsing
from simulator.engine.paths.cohorts import Cohort, NoisyStep, Wanted, normalize, prepared
from simulator.engine.paths.history import History, Move
from simulator.engine.paths.pending import (
    SKIP,
    Evolving,
    Noisy,
    Pending,
    Tabulated,
    entries_per_row,
)
from simulator.engine.paths.records import Ending, PathRecords
from simulator.engine.paths.rows import Rows, distinct_rows
from simulator.engine.paths.trajectories import Trajectories, Window
from simulator.engine.plans.evolution import times_of
from simulator.engine.plans.evolve import initialize
from simulator.engine.plans.follower import Progress
from simulator.engine.readout.probabilities import marginal, squared_norms
from simulator.engine.state.sharded import ShardedState

# Outcomes are read from the joint distribution of this many qubits at a time.
_MOST_JOINT_QUBITS = 8
# The bounds on what waits in host memory: steps, their entries for a batch, and drawn errors.
_MOST_PENDING, _MOST_ENTRIES, _MOST_ERRORS = 32, 1 << 21, 1 << 18

# States are normalised again below this squared norm, long before single precision would underflow.
_LEAST_NORM = 1e-6


class IdleQubitsTouched(Exception):
    """A path has reached gates on qubits that the state does not hold."""

    def __init__(self, qubits: frozenset[int]) -> None:
        self.qubits = qubits


def require_held(state: ShardedState, qubits: frozenset[int]) -> None:
    if idle := qubits.difference(state.held):
        raise IdleQubitsTouched(idle)


class Walk:
    """A depth-first walk over the cohorts of one program. Collective.

    A method that returns False has put the cohort's rows among those that wait, in smaller cohorts.
    """

    def __init__(
        self,
        history: History,
        wanted: Wanted,
        rng: np.random.Generator,
        on_snapshot: Callable[[Snapshot, ShardedState, NDArray[Any]], None],
        progress: Progress | None = None,
    ) -> None:
        """`on_snapshot` is given normalised paths as the rows of a state, and their shares."""
        self._on_snapshot = on_snapshot
        self._history, self._wanted, self._rng, self._progress = history, wanted, rng, progress
        state = history.state
        self._offset = state.qubits // 2 if wanted.is_density else 0
        held = Density(state).held if wanted.is_density else state.held
        self._places = {qubit: place for place, qubit in enumerate(held)}
        self._waiting: list[Cohort] = []

    def endings(self, cursor: Cursor, shots: int | None) -> Iterator[Ending]:
        """Yield the paths that some shot takes, or with None all paths.

        Each is normalised, unless the receiver only takes samples. Shots that a postselection
        rejects are dropped.
        """
        self._history.rewind(0)
        self._splitter = collapsing.Splitter(self._rng, cursor.least_probability)
        self._whole = shots or 1
        settled = frozenset(self._places if self._history.state.blank else ())
        self._start_legs(Cohort(Rows.one(shots), settled), [cursor])
        while self._waiting:
            cohort = self._waiting.pop()
            self._history.rewind(cohort.depth)
            if not self._take_due_steps(cohort):
                continue
            if isinstance(cohort.end, Read):
                self._answer(cohort, cohort.end)
            elif cohort.end and (ending := self._finish(cohort, cohort.end)):
                yield ending

    def _wait(self, cohorts: Sequence[Cohort]) -> None:
        # The smallest share goes first, so at most log2(shots) points are ever waited at.
        self._waiting += sorted(cohorts, key=lambda cohort: -cohort.rows.shares.sum())

    def _start_legs(self, cohort: Cohort, cursors: Sequence[Cursor]) -> None:
        """Put rows on their next legs. Their `members` are places among the cursors."""
        legs, cohorts = next_legs(cursors), []
        for leg in legs:
            numbers = np.full(len(cursors), -1)
            numbers[leg.members] = range(len(leg.members))
            own, members = cohort, numbers[cohort.rows.members]
            if legs[1:]:
                own = cohort.with_rows(cohort.rows.take(np.flatnonzero(members >= 0)))
            own.rows.members, steps = members[members >= 0], [*own.loose, *leg.steps]
            if isinstance(end := leg.ends[0], Read):
                due, own.loose = due_before(end, steps)
            else:
                due, end = due_at_end(end, steps, own.collapsed, self._wanted.observed)
            own.leg, own.end, own.place = leg, end, 0
            for step in due:
                if isinstance(step, Apply | Initialize):
                    require_held(self._history.state, step.touched)
            own.due = [*prepared(due, self._wanted, self._places, is_last=isinstance(end, Finish))]
            cohorts.append(own)
        self._wait(cohorts)

    def _take_due_steps(self, cohort: Cohort) -> bool:
        while cohort.place < len(cohort.due):
            if len(cohort.pending) >= _MOST_PENDING and not self._flush(cohort):
                return False
            step = cohort.due[cohort.place]
            if isinstance(step, Collapse):
                if not self._collapse(cohort):
                    return False
                continue
            if isinstance(step, Snapshot):
                if not self._snapshot(cohort, step):
                    return False
                continue
            if isinstance(step, NoisyStep):
                if not self._draw_errors(cohort, *step):
                    return False
            else:
                self._add_step(cohort, step)
            cohort.settled -= (step.apply if isinstance(step, NoisyStep) else step).touched
            cohort.place += 1
        return True

    def _add_step(self, cohort: Cohort, step: Apply | Initialize) -> None:
        if isinstance(step, Initialize):
            return cohort.add(partial(_initialize, step, self._wanted.is_density))
        picks = None if step.only is None else np.where(cohort.takers(step), 0, SKIP)
        if gate := step.gates.evolution:
            time = times_of(gate, step.angles)
            return cohort.add(Evolving(gate, time, self._wanted.is_density), picks)
        gates = Tabulated(step.gates, step.gates.values(step.angles))
        if self._offset:
            layout = doubled(step.gates, self._offset)
            gates = Tabulated(layout, layout.values(gates.table))
        cohort.add(gates, picks)

    def _snapshot(self, cohort: Cohort, step: Snapshot) -> bool:
        cohort.normalize()
        if not self._flush(cohort):
            return False
        self._on_snapshot(step, self._history.state, cohort.rows.shares)
        cohort.place += 1
        return True

    def _flush(self, cohort: Cohort, is_last: bool = False) -> bool:
        """Carry out the pending steps, which gives each row a state of its own."""
        rows = cohort.rows
        if len(rows) > 1 and len(rows) > (most := self._most_rows(cohort.pending)):
            parts = np.array_split(np.arange(len(rows)), -(-len(rows) // most))
            self._wait([cohort.with_rows(rows.take(part)) for part in parts])
            return False
        rows = cohort.rows = rows.near_their_sources()
        self._history.move(
            Move(rows.sources, cohort.pending, rows.picks),
            returns=bool(self._waiting) and self._waiting[-1].depth == cohort.depth,
            progress=self._reporter(cohort, is_last),
        )
        cohort.depth, cohort.pending = self._history.depth, ()
        rows.sources, rows.picks = np.arange(len(rows)), []
        return True

    def _most_rows(self, steps: Sequence[Pending]) -> int:
        return max(1, min(self._history.capacity, _MOST_ENTRIES // max(1, entries_per_row(steps))))

    def _next_collapses(self, cohort: Cohort) -> tuple[list[Collapse], list[int]]:
        """The collapses that can be drawn together, and those of their qubits that are open."""
        run: list[Collapse] = []
        qubits: list[int] = []
        for place in range(cohort.place, len(cohort.due)):
            step = cohort.due[place]
            # A postselected outcome may be very rare, so it is judged by itself.
            if not isinstance(step, Collapse) or len(qubits) == _MOST_JOINT_QUBITS:
                break
            if run and (run[0].postselect, step.postselect) != (None, None):
                break
            run.append(step)
            is_open = step.qubit in self._places and step.qubit not in cohort.settled
            qubits += [step.qubit] * (is_open and step.qubit not in qubits)
        return run, qubits

    def _collapse(self, cohort: Cohort) -> bool:
        """Draw the outcomes of the next collapses. Their projections become pending."""
        run, qubits = self._next_collapses(cohort)
        if qubits and cohort.pending and not self._flush(cohort):
            return False
        norms, uncertain = (
            self._split(cohort, qubits) if qubits else (np.ones(len(cohort.rows)), [])
        )
        rows, before = cohort.rows, cohort.rows.settled
        for step in run:
            bit = 1 << self._places[step.qubit] if step.qubit in self._places else 0
            outcomes = rows.settled & bit != 0
            if step.postselect is not None:
                kept = np.flatnonzero(outcomes == step.postselect)
                rows, before = rows.take(kept), before[kept]
                norms, outcomes = norms[kept], outcomes[kept]
            if step.serial is not None:
                rows.flip(step.serial, outcomes)
                cohort.collapsed.add(step.serial)
            if step.reset:
                rows.settled = rows.settled & ~bit
        cohort.rows, cohort.place = rows, cohort.place + len(run)
        cohort.settled = cohort.settled.union(qubits)
        moved, projections = int(np.bitwise_or.reduce(before ^ rows.settled)), []
        for qubit in dict.fromkeys(step.qubit for step in run if step.qubit in self._places):
            place = self._places[qubit]
            if (is_reset := bool(moved >> place & 1)) or qubit in uncertain:
                found, left = before >> place & 1, rows.settled >> place & 1
                projections.append(collapsing.Projection(qubit, found, left, is_reset))
        if projections:
            gates = collapsing.projectors(projections, norms, self._offset)
            cohort.add(gates, np.arange(len(rows)))
        return bool(len(rows))

    def _split(self, cohort: Cohort, qubits: list[int]) -> tuple[NDArray[np.float64], list[int]]:
        """Settle some qubits. Return the rows' squared norms, and the qubits that were in doubt."""
        state, is_density = self._history.state, self._wanted.is_density
        weights = Density(state).marginal(qubits) if is_density else marginal(state, qubits)
        precision = state.machine.backend.precision
        weights = collapsing.without_rounding(weights[cohort.rows.sources], precision, is_density)
        rows, parents, columns = self._splitter.split(cohort.rows, weights)
        bits = [1 << self._places[qubit] for qubit in qubits]
        found = map_bits(columns.astype(np.uint64), bits).view(np.int64)
        rows.settled, cohort.rows = rows.settled & ~sum(bits) | found, rows
        sources, possible = np.nonzero(weights)
        varying = int(np.bitwise_or.reduce(possible ^ weights.argmax(axis=1)[sources]))
        return weights[parents, columns], [q for bit, q in enumerate(qubits) if varying >> bit & 1]

    def _draw_errors(self, cohort: Cohort, apply: Apply, window: Window) -> bool:
        """Split the rows by their errors in a window, which becomes pending."""
        shots = cohort.rows.shares
        if (total := int(shots.sum())) > 1 and total * window.mean_errors > _MOST_ERRORS:
            first = np.diff(np.minimum(np.cumsum(shots), total // 2), prepend=0)
            halves = [(np.flatnonzero(own), own) for own in (first, shots - first)]
            self._wait([cohort.with_rows(cohort.rows.take(n, own[n])) for n, own in halves])
            return False
        if window.excess and cohort.pending and not self._flush(cohort):
            return False
        given, takers, shots = (
            apply.gates.values(apply.angles),
            cohort.takers(apply),
            cohort.rows.shares,
        )
        if takers.any():
            scales = [1.0]
            weigh = partial(self._weigh, cohort, window, given, scales)
            drawn, others = window.draw(shots * takers, self._rng, weigh), np.flatnonzero(~takers)
            parents, shots = np.r_[drawn.parents, others], np.r_[drawn.shots, shots[others]]
            cohort.rows = cohort.rows.take(parents, shots)
            picks = np.r_[np.arange(len(drawn.shots)), np.full(len(others), SKIP)]
            cohort.add(Noisy(window, given, drawn), picks)
            cohort.has_shrunk |= bool(window.excess)
            if min(scales) < _LEAST_NORM:
                cohort.add(normalize)
        return True

    def _weigh(
        self,
        cohort: Cohort,
        window: Window,
        given: Matrix,
        scales: list[float],
        drawn: Trajectories,
    ) -> NDArray[np.float64]:
        """The share of its squared norm that each of some proposals would leave a state.

        The least norm that it starts from is added to `scales`.
        """
        before: list[NDArray[np.float64]] = []
        after: list[NDArray[np.float64]] = []
        steps: list[Pending] = [Noisy(window, given, drawn), partial(_note_norms, after)]
        steps[:0] = [partial(_note_norms, before)] * cohort.has_shrunk
        count = len(drawn.shots)
        batches = -(-count // self._most_rows(steps)) if count > 1 else 1
        for picks in np.array_split(np.arange(count), batches):
            sources = cohort.rows.sources[drawn.parents[picks]]
            self._history.move(Move(sources, steps, [picks] * len(steps)), returns=True)
            self._history.rewind(cohort.depth)
        starts = np.concatenate(before or [np.ones(1)])
        scales.append(starts.min())
        return np.asarray(np.concatenate(after) / starts)

    def _answer(self, cohort: Cohort, read: Read) -> None:
        """Make a cursor for each distinct answer, and start their legs."""
        assert cohort.leg
        for serial, error in read.misreads.items():
            if serial not in cohort.misread:
                cohort.rows = self._splitter.misread(cohort.rows, serial, error)
                cohort.misread.add(serial)
        rows = cohort.rows
        table = np.column_stack([cohort.leg.merged[rows.members], rows.read(read.serials)])
        firsts, rows.members = distinct_rows(table)
        cursors = []
        for number, *outcomes in table[firsts].tolist():
            cursors.append(cohort.leg.cursors[number].copy())
            cursors[-1].answer(dict(zip(read.serials, outcomes, strict=True)))
        self._start_legs(cohort, cursors)

    def _finish(self, cohort: Cohort, finish: Finish) -> Ending | None:
        noisy = [step for step in cohort.pending if isinstance(step, Noisy)]
        if not self._wanted.takes_flips:
            cohort.normalize()
        # A move even with nothing pending, since the receiver may change the state.
        if not self._flush(cohort, is_last=True):
            return None
        if report := self._reporter(cohort, is_last=True):
            report(1.0)
        assert cohort.leg
        rows, ends = cohort.rows, [end.bits for end in cohort.leg.ends if isinstance(end, Finish)]
        bits = np.array(ends, np.uint8)
        known = {bit: s for bit, s in finish.serials.items() if s in cohort.collapsed}
        if known or ends[1:]:
            bits = bits[rows.members]
            bits[:, list(known)] ^= rows.read(list(known.values()))
        misreads = {s: error for s, error in finish.misreads.items() if s not in cohort.misread}
        records = PathRecords(
            replace(finish, misreads=misreads, tail=()),
            np.packbits(bits, axis=1, bitorder="little"),
            rows.shares,
            frozenset[int]().union(*(step.touched for step in finish.tail)),
        )
        return Ending(self._history.state, records, finish.tail, self._flips(cohort, noisy))

    def _flips(self, cohort: Cohort, noisy: Sequence[Noisy]) -> Masks | None:
        last = cohort.due[-1] if cohort.due else None
        if not isinstance(last, NoisyStep) or last.apply.only is not None or not noisy:
            return None
        assert noisy[-1].flips is not None
        columns = [1 << self._places[qubit] for qubit in last.window.qubits.tolist()]
        return map_bits(noisy[-1].flips, columns)

    def _reporter(self, cohort: Cohort, is_last: bool) -> Progress | None:
        """Turn the progress of a cohort's last gates into the share of all paths that is done."""
        if (progress := self._progress) is None:
            return None
        share, *others = (c.rows.shares.sum() / self._whole for c in (cohort, *self._waiting))
        done = max(1 - share - sum(others), 0)
        return lambda fraction: progress(done + share * fraction * is_last)


def _initialize(step: Initialize, is_density: bool, state: ShardedState) -> None:
    if is_density:
        Density(state).initialize(step)
    else:
        initialize(state, step)


def _note_norms(found: list[NDArray[np.float64]], state: ShardedState) -> None:
    found.append(squared_norms(state))

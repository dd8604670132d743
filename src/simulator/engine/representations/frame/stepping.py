"""Running a frame's plan on dense states, which ranks can split and shots can share."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.circuit.arrays import Counts, Places, Reals, distinct_rows
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.operators.paulis import PauliSum
from simulator.circuit.parities import Words
from simulator.engine.machine.machine import Machine
from simulator.engine.representations.base import Projection
from simulator.engine.representations.dense.vector import StateVector
from simulator.engine.representations.frame.gates import (
    FrameStep,
    bits_at,
    gates_of,
    signs_at,
    steps_of,
)
from simulator.engine.representations.frame.shots import started_rows
from simulator.engine.representations.sharded import Shape
from simulator.engine.state.bookmark import Bookmark
from simulator.engine.state.work import Work

# Beyond these a batch keeps the device busy anyway.
_BATCH_AMPLITUDES, _BATCH_ROWS = 1 << 24, 1024


class _Segment(NamedTuple):
    """Rotations, and the measurements, products and checks up to the next one."""

    gates: GateSequence
    rotations: list[FrameStep]
    others: list[FrameStep]


class Stepped(NamedTuple):
    """What came of some shots.

    Attributes:
        shots: Their numbers.
        values: Of each observable that can be nonzero, for each shot.
    """

    shots: Places
    rows: Words
    is_kept: NDArray[np.bool_]
    values: Reals


class Stepper:
    """Takes shots. Its methods are collective.

    If all measurements come last, shots with the same rotations share one state.

    Attributes:
        observables: The steps that give values.
        shard_bytes, ranks: The most that a batch has taken.
    """

    def __init__(self, plan: _core.FramePlan, passes: _core.FramePasses | None = None) -> None:
        """With `passes` that leave the state, those run the rotations, on one rank."""
        self._plan, self._passes = plan, passes
        steps, self._qubits = steps_of(plan), max(1, plan.qubits)
        self.observables = [step for step in steps if step.kind == "observable"]
        self.shard_bytes, self.ranks = 0, 1
        first = next((n for n, own in enumerate(steps) if own.kind == "measurement"), len(steps))
        # These depend on no amplitude.
        self._prologue = [own for own in steps[:first] if own.kind in ("product", "check")]
        runs: list[tuple[list[FrameStep], list[FrameStep]]] = [([], [])]
        for place, step in enumerate(steps):
            if step.kind == "rotation":
                runs += [([], [])] * bool(runs[-1][1])
                runs[-1][0].append(step)
            elif place >= first and step.kind != "observable":
                runs[-1][1].append(step)
        self._segments = [
            _Segment(gates_of(other if passes else [*one, *other]), one, other)
            for one, other in runs
        ]
        self._is_shared = len(runs) == 1 and not (self.observables and runs[0][1])

    def take(
        self, shots: int, machine: Machine, rng: np.random.Generator, work: Work, bookmark: Bookmark
    ) -> Iterator[Stepped]:
        """Yield the shots a batch of states at a time, but for some that are rejected.

        The bookmark counts the steps of the first state, if that is alone in its batch.
        """
        seed, done = int(rng.integers(1 << 63)), 0
        bookmark.note(np.array([seed]))
        for rows in started_rows(self._plan, seed, shots):
            for places, counts in self._batches(rows, self._batch_size(machine)):
                with self._state(machine, len(counts), work) as state:
                    if self._passes:
                        self._rotate(state, seed, done + int(places[0]))
                    if len(counts) > 1:
                        bookmark.end()
                    with bookmark.on(state.storage):
                        found = self._run(state, rows[places], counts, rng)
                    yield Stepped(done + places, *found)
            done += len(rows)
        bookmark.end()

    def _batches(self, rows: Words, size: int) -> Iterator[tuple[Places, Counts]]:
        """Yield the shots of so many states, and how many of them share each."""
        is_kept = np.ones(len(rows), bool)
        _decide(self._prologue, rows, is_kept, np.zeros(len(rows), np.uint64))
        shots = np.flatnonzero(is_kept)
        owners = np.arange(len(shots))
        if self._is_shared and len(shots):
            signs = np.zeros(rows.shape[1], np.uint64)
            for step in self._segments[0].rotations:
                signs[step.bit // 64] |= np.uint64(1 << step.bit % 64)
            owners = distinct_rows((rows[shots] & signs).view(np.uint32).astype(np.int64))[1]
        shots, counts = shots[np.argsort(owners, kind="stable")], np.bincount(owners)
        ends = np.cumsum([0, *counts])
        for first in range(0, len(counts), size):
            own = counts[first : first + size]
            yield shots[ends[first] : ends[first + len(own)]], own

    def _rotate(self, state: StateVector, seed: int, shot: int) -> None:
        """Write the state that a shot has after all rotations."""
        storage, backend = state.storage, state.storage.machine.backend
        array = storage.overwrite()
        assert self._passes and array is not None
        backend.frames.run(self._passes, seed, shot, 1, backend.address(array))
        storage.work.passes += self._passes.count

    def _batch_size(self, machine: Machine) -> int:
        size = min(1 if self._passes else _BATCH_ROWS, _BATCH_AMPLITUDES >> self._qubits)
        if machine.limits.gpu_memory:
            size = min(size, machine.rows_under_cap(self._qubits, 1))
        entries = max(own.gates.entries for own in self._segments)
        return max(1, min(size, _BATCH_AMPLITUDES // (1 + entries)))

    @contextmanager
    def _state(self, machine: Machine, rows: int, work: Work) -> Iterator[StateVector]:
        widest = max(1, *(own.gates.widest for own in self._segments))
        shape = Shape(self._qubits, frozenset(range(self._qubits)), widest, rows, 1)
        storage, write = StateVector.open(machine, shape, None)
        with closing(storage):
            assert write
            write(storage)
            storage.work = work
            self.shard_bytes = max(self.shard_bytes, storage.shard_bytes)
            self.ranks = max(self.ranks, 1 << storage.rank_bits)
            yield StateVector(storage)

    def _run(
        self, state: StateVector, rows: Words, counts: Counts, rng: np.random.Generator
    ) -> tuple[Words, NDArray[np.bool_], Reals]:
        is_kept, firsts = np.ones(len(rows), bool), np.cumsum(counts) - counts
        bookmark = state.storage.bookmark
        for segment in self._segments:
            angles = np.array([step.angle for step in segment.rotations])
            angles = angles * signs_at(rows[firsts], segment.rotations)
            bookmark.note(np.frombuffer(segment.gates.key, np.uint8))
            bookmark.note(angles)
            state.run(segment.gates, None if self._passes else angles)
            if not (slots := [own.slot for own in segment.others if own.kind == "measurement"]):
                drawn = np.zeros(len(rows), np.uint64)
            else:
                # Drawn here, so that a resumed run leaves the generator as the first did.
                stream = np.random.default_rng(rng.integers(1 << 63))
                drawn = bookmark.read(partial(state.sample, counts, stream))
            _decide(segment.others, rows, is_kept, drawn)
            if not is_kept.any():
                break
            if slots and (self.observables or segment is not self._segments[-1]):
                found, zeros = drawn.astype(np.int64), np.zeros(len(rows), np.int64)
                resets = [Projection(slot, found >> slot & 1, zeros, True) for slot in slots]
                state.apply(*state.project(resets, np.ones(len(rows))))
                state.normalize()
        bookmark.end()
        if not (own := self.observables):
            return rows, is_kept, np.zeros((len(rows), 0))
        words = PauliSum([step.x for step in own], [step.z for step in own], np.ones(len(own)))
        values = state.word_expectations(words).repeat(counts, axis=0)
        return rows, is_kept, values * signs_at(rows, own)


def _decide(
    steps: Sequence[FrameStep], rows: Words, is_kept: NDArray[np.bool_], drawn: Words
) -> None:
    """Run steps on the rows' bits, in place. `drawn` has each shot's sample of the slots."""
    for step in steps:
        if step.kind == "check":
            is_kept &= ~bits_at(rows, [step.bit])[:, 0]
            continue
        if step.kind == "product":
            holds = bits_at(rows, [step.bit, step.bit + 1]).all(axis=1).astype(np.uint64)
        else:
            holds = drawn >> np.uint64(step.slot) & np.uint64(1)
        for word, flips in step.effect:
            rows[:, word] ^= holds * np.uint64(flips)

"""Steps that rows have yet to take, each in a variant that the row picks, and running them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import cast

import numpy as np

from simulator.backends.readout import Masks
from simulator.circuit.arrays import Angles, Matrix
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.structure import GateStructure, MaskedGates, joined
from simulator.engine.paths.rows import Places
from simulator.engine.paths.trajectories import NoiseSegment, Trajectories
from simulator.engine.plans.evolution import apply_evolution
from simulator.engine.plans.evolve import run_gates
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.density.matrix import Density
from simulator.engine.state.sharded import ShardedState

# Joining gates with others saves a pass, but they must then be planned afresh. That pays for a few
# gates, and for one more per the bytes that a pass covers while one is planned.
_ALWAYS_JOINED_GATES = 32
# Once joined, constant gates too take entries in every row: this many, or one per amplitude.
_ALWAYS_JOINED_ENTRIES = 64

SKIP = -1


class Gates(ABC):
    """Gates whose entries depend on the row's pick."""

    structure: GateStructure

    @abstractmethod
    def values(self, picks: Places, threads: int) -> Matrix:
        """A row of entries for each pick, or one for all."""


@dataclass
class Tabulated(Gates):
    """Gates with a row of `table` for each variant."""

    structure: GateStructure
    table: Matrix

    def values(self, picks: Places, threads: int) -> Matrix:
        return self.table if len(self.table) == 1 else self.table.take(picks, axis=0)


class Noisy(Gates):
    """A segment, in the variants that some trajectories make of it.

    Attributes:
        flips: Once it has run, the qubits of the segment that each row's frame still flips.
    """

    def __init__(self, segment: NoiseSegment, given: Matrix, drawn: Trajectories) -> None:
        self.structure, self.segment, self._given, self._drawn = (
            segment.structure,
            segment,
            given,
            drawn,
        )
        self.flips: Masks | None = None

    def values(self, picks: Places, threads: int) -> Matrix:
        values, self.flips = self.segment.values(self._given, self._drawn, picks, threads)
        return values


class _Skippable(Gates):
    def __init__(self, inner: Gates) -> None:
        self.structure = self._optional = _optional(inner.structure)
        self._inner = inner

    def values(self, picks: Places, threads: int) -> Matrix:
        own = self._inner.values(picks.clip(0), threads)
        return np.where(picks[:, None] == SKIP, self._optional.identity, own)


_optional = cast(Callable[[GateStructure], MaskedGates], lru_cache(maxsize=256)(MaskedGates))


@dataclass
class Evolving:
    """An evolution, which takes no time in the rows that skip it."""

    gate: Gate
    time: Angles
    is_density: bool

    def run(self, picks: Places, state: ShardedState) -> None:
        times = np.where(picks == SKIP, 0.0, self.time)
        if self.is_density:
            Density(state).apply_evolution(self.gate, times)
        else:
            apply_evolution(state, self.gate, times)


# Gates, an evolution, or something else to do to all rows alike.
Pending = Gates | Evolving | Callable[[ShardedState], None]
_Picked = tuple[Gates, Places]


def entries_per_row(steps: Sequence[Pending]) -> int:
    return sum(step.structure.entries for step in steps if isinstance(step, Gates))


def run_pending(
    state: ShardedState,
    steps: Sequence[Pending],
    picks: Sequence[Places],
    progress: Progress | None = None,
) -> None:
    """Take each row through the steps. Only the last gates report progress. Collective."""
    groups, threads = list(_grouped(state, steps, picks)), state.machine.backend.threads
    for group in groups:
        if not isinstance(group, list):
            group(state)
            continue
        tables = [gates.values(own, threads) for gates, own in group]
        values = tables[0]
        if tables[1:]:
            rows = max(map(len, tables))
            values = np.hstack([t if len(t) == rows else t.repeat(rows, axis=0) for t in tables])
        if len(structure := joined([gates.structure for gates, _ in group])):
            run_gates(state, structure, values, progress if group is groups[-1] else None)


def _grouped(
    state: ShardedState, steps: Sequence[Pending], picks: Sequence[Places]
) -> Iterator[list[_Picked] | Callable[[ShardedState], None]]:
    """Join the gates that are cheaper to run as one plan."""
    per_gate = state.machine.backend.traits.bytes_per_planned_gate
    most_gates = _ALWAYS_JOINED_GATES + state.shard_bytes // per_gate
    most_entries = max(_ALWAYS_JOINED_ENTRIES, 1 << state.local_bits)
    group: list[_Picked] = []
    for step, own in zip(steps, picks, strict=True):
        if isinstance(step, Evolving):
            step = partial(step.run, own)
        elif isinstance(step, Gates):
            if own.max() == SKIP:
                continue
            step = _Skippable(step) if own.min() == SKIP else step
            is_shared = isinstance(step, Tabulated) and len(step.table) == 1 < state.batch
            is_costly = is_shared and step.structure.entries > most_entries
            if len(step.structure) <= most_gates and not is_costly:
                group.append((step, own))
                continue
        yield from [group] * bool(group)
        yield [(step, own)] if isinstance(step, Gates) else step
        group = []
    yield from [group] * bool(group)

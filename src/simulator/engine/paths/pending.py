"""Steps that paths have yet to take, each in a variant that the path picks, and running them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from simulator.caches import cached
from simulator.circuit.arrays import Angles, Matrix, Places
from simulator.circuit.gates.structure import GateStructure, MaskedGates, bytes_of, joined
from simulator.circuit.operators.evolution import Evolution
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.base import EncodedGates, Evolvable

# Joining gates with others saves a pass, but they must then be planned afresh. That pays for a few
# gates, and for as many more as can be planned during a pass.
_ALWAYS_JOINED_GATES = 32
# Once joined, constant gates too take entries in every row: this many, or one per amplitude.
_ALWAYS_JOINED_ENTRIES = 64

SKIP = -1


class Gates(ABC):
    """Gates whose entries depend on the path's pick, unless they are the same for all."""

    structure: GateStructure
    is_shared = False

    @abstractmethod
    def values(self, picks: Places, threads: int) -> Matrix:
        """Return a row of entries for each pick, or one for all."""


class Parametrized(Gates):
    """Gates with a row of `angles` for each variant, or one for all."""

    def __init__(self, gates: EncodedGates, angles: Angles | None) -> None:
        self.structure, self._gates, self._angles = gates, gates, angles
        self.is_shared = angles is None or len(angles) == 1 or not angles.size

    def values(self, picks: Places, threads: int) -> Matrix:
        if self._angles is None or self.is_shared:
            return self._gates.values(self._angles)
        if len(picks) <= len(self._angles):
            return self._gates.values(self._angles[picks])
        return self._gates.values(self._angles).take(picks, axis=0)


@dataclass
class Tabulated(Gates):
    """Gates with a row of `table` for each variant."""

    structure: GateStructure
    table: Matrix

    def values(self, picks: Places, threads: int) -> Matrix:
        return self.table.take(picks, axis=0)


class _Skippable(Gates):
    def __init__(self, inner: Gates) -> None:
        self.structure = self._masked = _masked(inner.structure)
        self._inner = inner

    def values(self, picks: Places, threads: int) -> Matrix:
        own = self._inner.values(picks.clip(0), threads)
        return np.where(picks[:, None] == SKIP, self._masked.identity, own)


@cached(lambda _, inner: 2 * bytes_of(inner))
def _masked(inner: GateStructure) -> MaskedGates:
    return MaskedGates(inner)


@dataclass
class Evolving:
    """An evolution with a time for each variant, or one for all. Paths that skip it take none."""

    evolution: Evolution
    times: Angles

    def run(self, picks: Places, state: Evolvable) -> None:
        times = np.where(picks == SKIP, 0.0, self.times.take(picks, mode="clip"))
        state.evolve(self.evolution, times)


# Gates, an evolution, or something else to do to all rows alike.
Pending = Gates | Evolving | Callable[[Evolvable], None]
_Picked = tuple[Gates, Places]


def entries_of(steps: Sequence[Pending]) -> int:
    """Count the entries that some steps have in each row."""
    return sum(step.structure.entries for step in steps if isinstance(step, Gates))


def run_pending(
    state: Evolvable,
    steps: Sequence[Pending],
    picks: Sequence[Places],
    threads: int,
    progress: Progress | None = None,
) -> None:
    """Take each row through the steps. Only the last gates report progress. Collective."""
    groups = list(_grouped(state, steps, picks))
    for group in groups:
        if not isinstance(group, list):
            group(state)
            continue
        tables = [gates.values(own, threads) for gates, own in group]
        values, structure = tables[0], group[0][0].structure
        if tables[1:]:
            rows, structure = max(map(len, tables)), joined([own.structure for own, _ in group])
            values = np.hstack([t if len(t) == rows else t.repeat(rows, axis=0) for t in tables])
        if len(structure):
            state.apply(structure, values, progress if group is groups[-1] else None)


def _grouped(
    state: Evolvable, steps: Sequence[Pending], picks: Sequence[Places]
) -> Iterator[list[_Picked] | Callable[[Evolvable], None]]:
    """Join the gates that are cheaper to run as one plan."""
    amplitudes, planned_gates = state.size
    group: list[_Picked] = []
    for step, own in zip(steps, picks, strict=True):
        if isinstance(step, Evolving):
            step = partial(step.run, own)
        elif isinstance(step, Gates):
            if (skipping := np.count_nonzero(own == SKIP)) == len(own):
                continue
            step = _Skippable(step) if skipping else step
            is_wide = step.structure.entries > max(_ALWAYS_JOINED_ENTRIES, amplitudes)
            is_costly = is_wide and step.is_shared and len(own) > 1
            if len(step.structure) <= _ALWAYS_JOINED_GATES + planned_gates and not is_costly:
                group.append((step, own))
                continue
        yield from [group] * bool(group)
        yield [(step, own)] if isinstance(step, Gates) else step
        group = []
    yield from [group] * bool(group)

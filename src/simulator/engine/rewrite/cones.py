"""Cutting a job into parts that each simulate only what some of its readouts need."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.backends.models import Traits
from simulator.caches import cached
from simulator.circuit.arrays import Places
from simulator.circuit.gates.gate import Gate, channel_gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.masks import mask_of, members
from simulator.circuit.noise.channels import KrausChannel
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.operators.support import Support
from simulator.circuit.programs import Program, StaticProgram
from simulator.engine.job import Job
from simulator.engine.readout.base import MOST_PATHS, Readout
from simulator.engine.rewrite.light_cones import LightCones

# Allocating a state and reading it take about as long as this many gates.
_GATES_PER_RUN = 50
# Light cones are run together only if that adds at most this many qubits to the widest.
_MOST_ADDED_QUBITS = 8
# Dropping a smaller share of the gates, and no qubit, would not repay making another sequence.
_LEAST_DROPPED_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Cone:
    """A part of a job, which one state can run.

    Attributes:
        readouts: Parts of the job's readouts, by their places in it.
        held: The qubits of the state, which is cut into shards of at least `widest`.
        columns: The symbols of its program among those of the job's, if it has fewer.
    """

    program: Program
    readouts: dict[int, Readout]
    held: frozenset[int] = frozenset()
    widest: int = 0
    columns: Places | None = None

    @classmethod
    def whole(cls, job: Job) -> "Cone":
        """Return a job's program with all its readouts, before any qubits are chosen to be held."""
        return cls(job.program, dict(enumerate(job.readouts)))

    @cached_property
    def scratch(self) -> int:
        """How many more states its gates or its readouts need at once."""
        return max([self.program.scratch, *(own.scratch for own in self.readouts.values())])

    @cached_property
    def most_paths(self) -> int:
        """How many paths its readouts can read at once."""
        return min([MOST_PATHS, *(own.most_paths for own in self.readouts.values())])

    def parameters_in(self, table: NDArray[Any]) -> NDArray[Any]:
        """Return its program's parameters among those of the job's."""
        return table if self.columns is None else table[:, self.columns]

    def copies(self, job: Job) -> int:
        """Return the most states that a row holds at once. Gates are undone beside a co-state."""
        return 1 + max(bool(job.gradient) + self.program.scratch, self.scratch)


def light_cones(job: Job, traits: Traits, power: int, fits: Callable[[int], bool]) -> list[Cone]:
    """Cut a job whose state has `power` index bits for each qubit. `fits` judges such bits."""
    program, everything = job.program, dict(enumerate(job.readouts))
    # Below this many amplitudes, a gate's cost is that of handling it.
    floor = traits.bytes_per_planned_gate >> 2
    runs = job.sampling.count or getattr(job.sampling, "fallback", None) or 1
    rows = len(job.rows) * (runs if program.noise_width else 1)
    if not isinstance(program, StaticProgram) or rows << power * len(program.touched) <= floor:
        return [cone_of(job, program, everything)]
    supports = [readout.supports for readout in job.readouts]
    listed = [(n, k, one) for n, own in enumerate(supports) for k, one in enumerate(own or ())]
    touched = mask_of(program.touched)
    if (
        None in supports
        or not listed
        or any(not touched & ~(x | y | z) for *_, (x, y, z) in listed)
    ):
        return [cone_of(job, program, everything)]

    start = mask_of(job.initial.held) if job.initial else 0
    analysis = _analysis(program, tuple(support for *_, support in listed), start)
    # A gradient by the initial amplitudes, and a state that is used up, each need one state.
    is_whole = job.initial is not None and (job.initial.is_single_use or job.gradient is not None)
    costs = _Costs(1 << rows.bit_length() - 1, floor, power)
    groups = [[*range(len(listed))]] if is_whole else analysis.groups(costs, fits)
    cones: list[Cone] = []
    for group in groups:
        pruned, columns = analysis.program_for(group)
        chosen: dict[int, list[int]] = {}
        for number, support, _ in map(listed.__getitem__, group):
            chosen.setdefault(number, []).append(support)
        readouts = {number: job.readouts[number].part(own) for number, own in chosen.items()}
        if not cones:
            readouts |= {n: job.readouts[n] for n, own in enumerate(supports) if not own}
        cones.append(replace(cone_of(job, pruned, readouts), columns=columns))
    return cones


def cone_of(job: Job, program: Program, readouts: dict[int, Readout]) -> Cone:
    """Find the qubits and the least shard that a program and its readouts need."""
    held = program.touched.union(*(readout.held for readout in readouts.values()))
    widest = max([program.widest, *(readout.widest for readout in readouts.values())])
    if job.initial:
        if job.initial.is_single_use and program.may_touch_more:
            # It could not start again, should a gate turn out to touch more.
            held = frozenset(range(program.qubits))
        held, widest = job.initial.fitted(held, widest)
    return Cone(program, readouts, held or frozenset(range(min(program.qubits, 1))), widest)


class _Costs(NamedTuple):
    """A gate on n qubits costs `rows` << `power` * n, plus `floor`."""

    rows: int
    floor: int
    power: int


@dataclass
class _Analysis:
    """The light cones of some supports, and what has been made of them."""

    program: StaticProgram
    cones: LightCones
    # For each support, the qubits that a state needs for it.
    masks: list[int]
    gates_per_qubit: dict[int, float]
    _groups: dict[tuple[_Costs, int], list[list[int]]] = field(default_factory=dict)
    _parts: dict[tuple[int, ...], tuple[StaticProgram, Places]] = field(default_factory=dict)

    def groups(self, costs: _Costs, fits: Callable[[int], bool]) -> list[list[int]]:
        """Sort the supports into groups, which are each cheaper to run together than apart."""
        widest, union = self._widest_first[0].bit_count(), reduce(operator.or_, self._widest_first)
        widths = range(min(union.bit_count(), widest + _MOST_ADDED_QUBITS), widest, -1)
        most = next((width for width in widths if fits(costs.power * width)), widest)
        key = costs, most
        if key not in self._groups:
            self._groups[key] = self._merged(costs, most, union)
        return self._groups[key]

    def program_for(self, group: list[int]) -> tuple[StaticProgram, Places]:
        """Return the part of the program that a group needs, and the columns of its symbols."""
        if (key := tuple(group)) not in self._parts:
            program = self.program
            reached = reduce(operator.or_, (self.masks[support] for support in group))
            places: Sequence[int] = self.cones.gates(group)
            drops_few = len(places) > (1 - _LEAST_DROPPED_SHARE) * program.gates
            if drops_few and all(not mask_of(own.touched) & ~reached for own in program.operations):
                places = range(program.gates)
            part, columns = program.part(places)
            needed = tuple(step for step in program.prepared if reached >> step.qubits[0] & 1)
            self._parts[key] = replace(part, prepared=needed), columns
        return self._parts[key]

    @cached_property
    def _widest_first(self) -> list[int]:
        return sorted(set(self.masks), key=lambda mask: (-mask.bit_count(), mask))

    def _merged(self, costs: _Costs, most: int, union: int) -> list[list[int]]:
        def cost(mask: int) -> float:
            gates = sum(self.gates_per_qubit.get(qubit, 0) for qubit in members(mask))
            amplitudes = costs.rows << min(costs.power * mask.bit_count(), 512)
            return (_GATES_PER_RUN + gates) * (amplitudes + costs.floor)

        merged: list[int] = []
        group_of: dict[int, int] = {}
        for mask in self._widest_first:
            best, least = len(merged), cost(mask)
            for number, group in enumerate(merged):
                if not mask & ~group:
                    best = number
                    break
                is_allowed = (group | mask).bit_count() <= most
                if is_allowed and (added := cost(group | mask) - cost(group)) < least:
                    best, least = number, added
            merged[best : best + 1] = [reduce(operator.or_, merged[best : best + 1], mask)]
            group_of[mask] = best
        if union.bit_count() <= most and cost(union) <= sum(map(cost, merged)):
            return [list(range(len(self.masks)))]
        groups: list[list[int]] = [[] for _ in merged]
        for support, mask in enumerate(self.masks):
            groups[group_of[mask]].append(support)
        return groups


def _analysis_bytes(found: _Analysis, program: StaticProgram, *_: object) -> int:
    # The parts that are cut from the program later are guessed to be a few times its size.
    return 4 * program.nbytes + 300 * len(found.masks)


@cached(_analysis_bytes, oversized=1)
def _analysis(program: StaticProgram, supports: tuple[Support, ...], start: int) -> _Analysis:
    """Find the light cones. Each holds the qubits in `start`, and any prepared set it meets."""
    gates = _as_gates(program)
    cones = LightCones(gates, supports)
    # An operator that is not a Pauli word has both X and Z on the qubits that it must hold.
    masks = [m | s.x & s.z | start for m, s in zip(cones.qubits, supports, strict=True)]
    for qubits in (mask_of(step.qubits) for step in program.prepared):
        meets = (qubits & (m | x | y | z) for m, (x, y, z) in zip(masks, supports, strict=True))
        masks = [m | qubits if met else m for m, met in zip(masks, meets, strict=True)]
    shares = np.bincount(gates.operands) * (len(gates) / max(1, len(gates.operands)))
    return _Analysis(program, cones, masks, dict(enumerate(shares.tolist())))


def _as_gates(program: StaticProgram) -> GateSequence:
    """Join the operations, with a gate in the place of each evolution."""
    if len(program.operations) == 1 and isinstance(program.operations[0], GateSequence):
        return program.operations[0]
    parts = (
        own.gates if isinstance(own, GateSequence) else [_opaque(own)] for own in program.operations
    )
    return GateSequence(chain.from_iterable(parts))


def _opaque(evolution: Evolution) -> Gate:
    """Return a gate of which light cones know only its qubits, and whether it keeps the norm."""
    qubits, nothing = tuple(evolution.touched), np.zeros(1, complex)
    if evolution.is_unitary:
        return channel_gate(KrausChannel(len(qubits), nothing), qubits)
    return Gate("diagonal", qubits, table=nothing)

"""Cutting a job into parts that each simulate only what some of its readouts need."""

import operator
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.backends.models import Traits
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.masks import mask_of, members
from simulator.circuit.operators.support import Support
from simulator.circuit.programs import Program, StaticProgram
from simulator.engine.job import Job, Method
from simulator.engine.paths.trajectories import expected_work
from simulator.engine.readout.base import Readout
from simulator.engine.readout.sampled import Samples
from simulator.engine.rewrite.light_cones import LightCones

# Allocating a state and reading it take about as long as this many gates.
_GATES_PER_RUN = 50
# Light cones are run together only if that adds at most this many qubits to the widest.
_MOST_ADDED_QUBITS = 8
# Dropping a smaller share of the gates, and no qubit, would not repay making another sequence.
_LEAST_DROPPED_SHARE = 0.25
_KEPT_ANALYSES = 8
# An entry of a density matrix costs as much as this many amplitudes, since its blocks are wider.
_DENSITY_COST = 4
# A job that prefers exact values gets them up to this size, however few its trajectories.
_EXACT_AMPLITUDES = 1 << 10
# Making a trajectory's tables takes as long as running them on this many amplitudes.
_CPU_ROW_COST, _GPU_ROW_COST = 1 << 10, 1 << 16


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
    held: frozenset[int]
    widest: int
    columns: NDArray[np.intp] | None = None
    method: Method = Method.STATEVECTOR

    @property
    def is_density(self) -> bool:
        return self.method is Method.DENSITY_MATRIX

    @property
    def bits(self) -> int:
        """How many bits the index of its state has."""
        return len(self.held) << self.is_density

    @property
    def scratch(self) -> int:
        """How many more states its gates or its readouts need at once."""
        return max([self.program.scratch, *(own.scratch for own in self.readouts.values())])


def cones_of(job: Job, traits: Traits, fits: Callable[[int], bool]) -> list[Cone]:
    """The job's parts. `fits` tells whether a state of so many qubits could be allocated."""
    return [_with_method(job, cone, traits, fits) for cone in _light_cones(job, traits, fits)]


def _with_method(job: Job, cone: Cone, traits: Traits, fits: Callable[[int], bool]) -> Cone:
    """Choose between trajectories and a density matrix, where the job leaves a choice."""
    program, qubits = cone.program, len(cone.held)
    if not program.noise_width:
        return cone
    only_samples = all(isinstance(readout, Samples) for readout in cone.readouts.values())
    is_density = job.shots is None
    if job.shots and only_samples and not job.averages and isinstance(program, StaticProgram):
        row = (1 << qubits) + (_GPU_ROW_COST if traits.on_gpu else _CPU_ROW_COST)
        is_cheaper = _DENSITY_COST << 2 * qubits < row * int(
            expected_work(program.gates, job.shots)
        )
        is_density = is_cheaper and fits(2 * qubits)
    if job.shots and job.prefers_exact:
        is_small = 1 << qubits <= max(_EXACT_AMPLITUDES, _DENSITY_COST * job.shots)
        is_density = is_small and fits(2 * qubits)
    if not is_density:
        return replace(cone, method=Method.TRAJECTORIES)
    widest = max(
        program.widest, 2 * program.noise_width, *(r.widest for r in cone.readouts.values())
    )
    return replace(cone, method=Method.DENSITY_MATRIX, widest=widest)


def _light_cones(job: Job, traits: Traits, fits: Callable[[int], bool]) -> list[Cone]:
    program, everything = job.program, dict(enumerate(job.readouts))
    # Each qubit of a density matrix is two of its state.
    power = 2 if program.noise_width and job.shots is None else 1
    # Below this many amplitudes, a gate's cost is that of handling it.
    floor = traits.bytes_per_planned_gate >> 2
    rows = program.rows * ((job.shots or 1) if program.noise_width else 1)
    if not isinstance(program, StaticProgram) or rows << power * len(program.touched) <= floor:
        return [_cone(job, program, everything)]
    supports = [readout.supports for readout in job.readouts]
    listed = [(n, k, one) for n, own in enumerate(supports) for k, one in enumerate(own or ())]
    touched = mask_of(program.touched)
    if (
        None in supports
        or not listed
        or any(not touched & ~(x | y | z) for *_, (x, y, z) in listed)
    ):
        return [_cone(job, program, everything)]

    start = mask_of(job.initial.held) if job.initial else 0
    prepared = tuple(mask_of(step.qubits) for step in program.prepared)
    analysis = _analysis(program.gates, tuple(support for *_, support in listed), start, prepared)
    # A gradient by the initial amplitudes, and a state that is used up, each need one state.
    is_whole = job.initial is not None and (job.initial.is_single_use or job.gradient is not None)
    costs = _Costs(1 << rows.bit_length() - 1, floor, power)
    groups = [[*range(len(listed))]] if is_whole else analysis.groups(costs, fits)
    cones: list[Cone] = []
    for group in groups:
        gates, columns = analysis.gates_for(program.gates, group)
        chosen: dict[int, list[int]] = {}
        for number, support, _ in map(listed.__getitem__, group):
            chosen.setdefault(number, []).append(support)
        readouts = {number: job.readouts[number].part(own) for number, own in chosen.items()}
        if not cones:
            readouts |= {n: job.readouts[n] for n, own in enumerate(supports) if not own}
        reached = analysis.qubits_for(group)
        needed = tuple(step for step in program.prepared if reached >> step.qubits[0] & 1)
        pruned = replace(program, gates=gates, angles=program.angles[:, columns], prepared=needed)
        cones.append(replace(_cone(job, pruned, readouts), columns=columns))
    return cones


def _cone(job: Job, program: Program, readouts: dict[int, Readout]) -> Cone:
    held = program.touched.union(*(readout.held for readout in readouts.values()))
    widest = max([program.widest, *(readout.widest for readout in readouts.values())])
    if job.initial:
        if job.initial.is_single_use and not isinstance(program, StaticProgram):
            # It could not start again, should a gate turn out to touch more.
            held = frozenset(range(program.qubits)) if program.may_touch_more else held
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

    cones: LightCones
    # For each support, the qubits that a state needs for it.
    masks: list[int]
    gates_per_qubit: dict[int, float]
    _groups: dict[tuple[_Costs, int], list[list[int]]] = field(default_factory=dict)
    _gates: dict[tuple[int, ...], tuple[GateSequence | None, NDArray[np.intp]]] = field(
        default_factory=dict
    )

    def groups(self, costs: _Costs, fits: Callable[[int], bool]) -> list[list[int]]:
        """Sort the supports into groups, which are each cheaper to run together than apart."""
        widest, union = self._widest_first[0].bit_count(), reduce(operator.or_, self._widest_first)
        widths = range(min(union.bit_count(), widest + _MOST_ADDED_QUBITS), widest, -1)
        most = next((width for width in widths if fits(costs.power * width)), widest)
        key = costs, most
        if key not in self._groups:
            self._groups[key] = self._merged(costs, most, union)
        return self._groups[key]

    def qubits_for(self, group: list[int]) -> int:
        return reduce(operator.or_, (self.masks[support] for support in group))

    def gates_for(
        self, gates: GateSequence, group: list[int]
    ) -> tuple[GateSequence, NDArray[np.intp]]:
        """The gates that a group needs, and the columns of their symbols."""
        key = tuple(group)
        if key not in self._gates:
            places: Sequence[int] = self.cones.gates(group)
            drops_few = len(places) > (1 - _LEAST_DROPPED_SHARE) * len(gates)
            if drops_few and not mask_of(gates.touched) & ~self.qubits_for(group):
                places = range(len(gates))
            kept, columns = gates.subsequence(places)
            # The analysis is kept for as long as the whole sequence, so it must not refer to that.
            self._gates[key] = None if kept is gates else kept, columns
        pruned, columns = self._gates[key]
        return gates if pruned is None else pruned, columns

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


_analyses = weakref.WeakKeyDictionary[GateSequence, dict[object, _Analysis]]()


def _analysis(
    gates: GateSequence, supports: tuple[Support, ...], start: int, prepared: tuple[int, ...]
) -> _Analysis:
    """Find the light cones. Each holds the qubits in `start`, and any `prepared` set it meets."""
    known = _analyses.setdefault(gates, {})
    if (analysis := known.get((supports, start, prepared))) is None:
        cones = LightCones(gates, supports)
        # An operator that is not a Pauli word has both X and Z on the qubits that it must hold.
        masks = [m | s.x & s.z | start for m, s in zip(cones.qubits, supports, strict=True)]
        for qubits in prepared:
            meets = (qubits & (m | x | y | z) for m, (x, y, z) in zip(masks, supports, strict=True))
            masks = [m | qubits if met else m for m, met in zip(masks, meets, strict=True)]
        shares = np.bincount(gates.operands) * (len(gates) / max(1, len(gates.operands)))
        analysis = _Analysis(cones, masks, dict(enumerate(shares.tolist())))
        if len(known) >= _KEPT_ANALYSES:
            known.clear()
        known[supports, start, prepared] = analysis
    return analysis

"""Choosing how each cone of a job runs, by the price of each method that could serve it.

A price counts amplitudes times gates.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from simulator.backends.models import Traits
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.programs import StaticProgram
from simulator.engine.job import Job, Method
from simulator.engine.paths.executor import BranchExecutor
from simulator.engine.paths.merging import MergingExecutor
from simulator.engine.paths.noise_segments import expected_work
from simulator.engine.paths.trajectories import TrajectoryExecutor
from simulator.engine.readout.base import observed_by
from simulator.engine.readout.sampled import Samples
from simulator.engine.representations.base import Representation
from simulator.engine.representations.dense.vector import StateVector
from simulator.engine.representations.density.matrix import DensityMatrices
from simulator.engine.rewrite.cones import Cone, light_cones
from simulator.engine.sampling import Exact, Sampling, Shots, Trajectories

# An entry of a density matrix costs as much as this many amplitudes, since its blocks are wider.
_DENSITY_COST = 4
# An exact value is preferred to its fallback up to this size, however few the trajectories.
_EXACT_AMPLITUDES = 1 << 10
# Making a path's tables takes as long as running them on this many amplitudes.
_CPU_ROW_COST, _GPU_ROW_COST = 1 << 10, 1 << 16

_PARTS: dict[Method, tuple[type[Representation], type[BranchExecutor]]] = {
    Method.STATEVECTOR: (StateVector, BranchExecutor),
    Method.TRAJECTORIES: (StateVector, TrajectoryExecutor),
    Method.DENSITY_MATRIX: (DensityMatrices, MergingExecutor),
}


class Resources(NamedTuple):
    """What a choice may ask of the machine.

    Attributes:
        fits: Tells whether so many states, with so many index bits, could be allocated.
    """

    traits: Traits
    fits: Callable[[int, int], bool]


@dataclass(frozen=True, eq=False)
class Choice:
    """A cone, the way in which it runs, and the `reason` for that.

    Attributes:
        paths: About how many states each row takes, if ranks can share them out by its shots.
        by_shifts: Its gradient takes shift rules.
    """

    cone: Cone
    method: Method
    sampling: Sampling
    reason: str
    paths: int = 1
    by_shifts: bool = False

    @property
    def representation(self) -> type[Representation]:
        return _PARTS[self.method][0]

    @property
    def executor(self) -> type[BranchExecutor]:
        return _PARTS[self.method][1]

    @cached_property
    def bits(self) -> int:
        """How many bits the index of its state has."""
        return self.representation.index_bits(len(self.cone.held))

    @property
    def observed(self) -> frozenset[int] | None:
        return observed_by(self.cone.readouts.values(), self.sampling)

    @property
    def may_branch(self) -> bool:
        return self.cone.program.may_branch or self.method is Method.TRAJECTORIES

    def holding(self, qubits: frozenset[int]) -> "Choice":
        return replace(self, cone=replace(self.cone, held=self.cone.held | qubits))


def choices_for(job: Job, resources: Resources) -> list[Choice]:
    """Cut a job into cones, and choose for each."""
    # Each qubit of a density matrix is two of its state.
    power = 2 if job.program.noise_width and job.sampling == Exact() else 1
    copies = Cone(job.program, dict(enumerate(job.readouts))).copies(job)
    cones = light_cones(job, resources.traits, power, lambda bits: resources.fits(bits, copies))
    return [choose(job, cone, resources) for cone in cones]


def choose(job: Job, cone: Cone, resources: Resources) -> Choice:
    """Return the cheapest method that gives what the job's sampling asks for."""
    program, sampling, qubits = cone.program, job.sampling, len(cone.held)
    if not program.noise_width:
        exact = sampling if isinstance(sampling, Shots) else Exact()
        return Choice(cone, Method.STATEVECTOR, exact, "there is no noise")

    def fits() -> bool:
        return resources.fits(2 * qubits, cone.copies(job))

    if isinstance(sampling, Exact):
        if not (count := sampling.fallback):
            return _density(
                cone, sampling, "the values have to be exact", job.gradient and not fits()
            )
        if 1 << qubits <= max(_EXACT_AMPLITUDES, _DENSITY_COST * count) and fits():
            return _density(cone, Exact(), "it is small enough to be exact")
        return _trajectories(job, cone, Trajectories(count), "a density matrix is too large")
    only_samples = all(isinstance(readout, Samples) for readout in cone.readouts.values())
    if isinstance(sampling, Shots) and only_samples and isinstance(program, StaticProgram):
        row = (1 << qubits) + (_GPU_ROW_COST if resources.traits.on_gpu else _CPU_ROW_COST)
        gates = [own for own in program.operations if isinstance(own, GateSequence)]
        runs = int(expected_work(gates, sampling.count))
        if _DENSITY_COST << 2 * qubits < row * runs and fits():
            return _density(cone, sampling, f"it is cheaper than {runs:,} trajectories")
    return _trajectories(job, cone, sampling, "they are asked for, or cheaper")


def _density(cone: Cone, sampling: Sampling, reason: str, by_shifts: object = False) -> Choice:
    program, readouts = cone.program, cone.readouts.values()
    widest = max(program.widest, 2 * program.noise_width, *(own.widest for own in readouts))
    cone = replace(cone, widest=widest)
    return Choice(cone, Method.DENSITY_MATRIX, sampling, reason, by_shifts=bool(by_shifts))


def _trajectories(job: Job, cone: Cone, sampling: Shots | Trajectories, reason: str) -> Choice:
    return Choice(cone, Method.TRAJECTORIES, sampling, reason, sampling.count, bool(job.gradient))

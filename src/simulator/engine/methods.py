"""A chosen way to run a cone, and what whoever chooses may ask of the machine."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from simulator.backends.models import Traits
from simulator.engine.job import Job, Method, StateSummary
from simulator.engine.paths.census import Census, MergingCensus
from simulator.engine.paths.executor import BranchExecutor
from simulator.engine.paths.merging import MergingExecutor
from simulator.engine.paths.trajectories import TrajectoryExecutor
from simulator.engine.readout.base import observed_by
from simulator.engine.representations.dense.vector import StateVector
from simulator.engine.representations.density.matrix import DensityMatrices
from simulator.engine.representations.sharded import ShardedRepresentation
from simulator.engine.rewrite.cones import Cone
from simulator.engine.sampling import Sampling
from simulator.engine.state.sharded import rank_bits_for
from simulator.errors import SimulatorError

# A backward sweep costs as much as so many forward runs.
ADJOINT_RUNS = 3

Refusal = TypeVar("Refusal", bound=SimulatorError)


class _Device(NamedTuple):
    """The price of making a path's tables, and the price that is paid in a second.

    Gates that no measurement or noise keeps from fusing have the `fused_speed`. A CPU's speeds are
    those of so many `threads`, whatever it has, so that a seed takes the same method everywhere.
    """

    path_cost: int
    speed: float
    fused_speed: float
    threads: int


def device_of(traits: Traits) -> _Device:
    return _Device(1 << 16, 2e12, 6e12, 1) if traits.on_gpu else _Device(1 << 10, 2e9, 1.6e10, 2)


class _Parts(NamedTuple):
    representation: type[ShardedRepresentation]
    executor: type[BranchExecutor]
    census: type[Census]


_PARTS = {
    Method.STATEVECTOR: _Parts(StateVector, BranchExecutor, Census),
    Method.TRAJECTORIES: _Parts(StateVector, TrajectoryExecutor, Census),
    Method.DENSITY_MATRIX: _Parts(DensityMatrices, MergingExecutor, MergingCensus),
}


@dataclass(frozen=True, eq=False)
class Choice:
    """A cone, the way in which it runs, and the `reason` for that.

    Attributes:
        paths: The most states that a row takes, if ranks can share them out by its shots.
        shares: Into how many parts those shots are cut in any case, since they take long.
        seconds: A row's modelled time. A dense one is at least that long, on one rank.
        by_shifts: Its gradient takes shift rules.
        reuses: Its qubits take turns in the state, which is therefore not the circuit's.
        obstacle: Says why it is not in a sector, in words that follow "because".
        frame_obstacle: The same for a frame, if one was looked for.
    """

    cone: Cone
    method: Method
    sampling: Sampling
    reason: str
    paths: int = 1
    by_shifts: bool = False
    reuses: bool = False
    obstacle: Callable[[], str] | None = None
    frame_obstacle: str | None = None
    shares: int = 1
    seconds: float = 0.0

    @property
    def representation(self) -> type[ShardedRepresentation]:
        return _PARTS[self.method].representation

    @property
    def executor(self) -> type[BranchExecutor]:
        return _PARTS[self.method].executor

    @property
    def census(self) -> type[Census]:
        return _PARTS[self.method].census

    @cached_property
    def bits(self) -> int:
        """How many bits the index of its state has."""
        return self.representation.index_bits(len(self.cone.held))

    @property
    def simulated_qubits(self) -> int:
        return len(self.cone.held)

    @property
    def representation_name(self) -> str:
        """What `stats` calls its representation."""
        return "dense"

    @property
    def amplitudes(self) -> int:
        """How many amplitudes one of its states has."""
        return 1 << self.bits

    def ranks_per_state(self, ranks: int) -> int:
        """Return how many of so many ranks hold a part of one of its states."""
        return 1 << rank_bits_for(self.bits, ranks, self.cone.widest)

    def shard_amplitudes(self, ranks: int) -> int:
        """Return the most amplitudes of one of its states that any of so many ranks holds."""
        return self.amplitudes // self.ranks_per_state(ranks)

    def shards(self, job: Job, ranks: int) -> int:
        """Bound the shards that a rank holds at once."""
        return self.cone.copies(job)

    def summary(self, ranks: int) -> StateSummary:
        """Describe its states on a machine of so many ranks."""
        return StateSummary(
            method=self.method,
            representation=self.representation_name,
            simulated_qubits=self.simulated_qubits,
            simulated_amplitudes=self.amplitudes,
            ranks_per_state=self.ranks_per_state(ranks),
        )

    @property
    def observed(self) -> frozenset[int] | None:
        return observed_by(self.cone.readouts.values(), self.sampling)

    @property
    def may_branch(self) -> bool:
        return self.cone.program.may_branch or self.method is Method.TRAJECTORIES

    def explaining(self, error: Refusal) -> Refusal:
        """Return a refusal of its size, with what prevented a sector and a frame."""
        why = ""
        if self.obstacle:
            why += f" It has no sector of fixed particle numbers, because {self.obstacle()}."
        if self.frame_obstacle:
            why += f" It has no Clifford frame, because {self.frame_obstacle}."
        return type(error)(f"{error}{why}") if why else error

    def holding(self, qubits: frozenset[int]) -> "Choice":
        return replace(self, cone=replace(self.cone, held=self.cone.held | qubits))


class Resources(NamedTuple):
    """What a choice may ask of the machine.

    Attributes:
        fits: Tells whether so many states, with so many index bits, could be allocated.
        count_paths: Takes a census of a job's paths, up to a limit. With None, nothing will run.
        representation: The one that the caller asked for, of `REPRESENTATIONS`.
        has_room: Tells whether each of the `ranks` has room for so many amplitudes. Garbage, which
            is slow to collect, counts as room only if the second argument is true.
        may_spill: A dense state that does not fit may be kept in host memory.
        ample_amplitudes: So many are taken to fit without a question, where a guess will do.
        path_entropy: Follows one random path of a job, and gives the entropy of its outcomes.
        longest_step: The most seconds that a run should go on without a chance to save its state.
    """

    traits: Traits
    fits: Callable[[int, int], bool]
    count_paths: Callable[[Job, Choice, float], float] | None = None
    representation: str = "auto"
    has_room: Callable[[int, bool], bool] = lambda amplitudes, is_needed: True
    ranks: int = 1
    may_spill: bool = False
    ample_amplitudes: float = 0
    precision: str = "double"
    path_entropy: Callable[[Job, Choice], float] | None = None
    longest_step: float = math.inf

    def speed(self, fuses: bool) -> float:
        """Return the price that all ranks pay in a second."""
        device = device_of(self.traits)
        return self.ranks * (device.fused_speed if fuses else device.speed)

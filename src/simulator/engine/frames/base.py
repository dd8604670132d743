"""What all ways of running a job in a frame have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from simulator import _core
from simulator.circuit.predicated import NoFrame
from simulator.engine.job import Job, JobResult, Usage
from simulator.engine.machine.machine import Machine
from simulator.engine.methods import Choice, Refusal, Resources, device_of
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.frame.costs import model_of
from simulator.engine.shares import least_seconds, share_count
from simulator.engine.state.bookmark import Bookmark

# The search for an order goes through so many words in a second, and through at most so many.
_SEARCH_SPEED, _MOST_SEARCH_WORK = 5e8, 2**30
# It takes this share of the time that the job would otherwise take.
_SEARCH_SHARE = 0.002
# On a dense state, a rotation about a word of any weight costs as much as so many fused gates.
_ROTATION_GATES = 6
# Making a state and reading it cost as much as so many.
_STATE_GATES = 20
# The Python that starts a dense run, that writes each step as gates, and that sorts a shot.
_RUN_SECONDS, _STEP_SECONDS, _SHOT_SECONDS = 2e-3, 1e-4, 3e-7
# cpp/frame/basis.hpp has no more.
MOST_ACTIVE_QUBITS = 62


class Context(NamedTuple):
    """What a run of some `rows` has at hand, and which of their `shots` it takes.

    Attributes:
        row_seed: Is the same for all shares of a row's shots, as `rng` is not.
        bookmark: Starts counting the steps of a dense state.
        run_dense: Runs a job that the frame has rewritten.
    """

    rows: range
    shots: range
    machine: Machine
    resources: Resources
    rng: np.random.Generator
    row_seed: Sequence[int]
    usage: Usage
    bookmark: Callable[[], Bookmark]
    run_dense: Callable[[Job, Progress | None], JobResult]


@dataclass(frozen=True, eq=False, kw_only=True)
class FrameChoice(Choice, ABC):
    """A whole job in a frame.

    Attributes:
        qubits: The most that are active at once.
        fits: Whether the machine has room for it.
        ranks: Those that its `seconds` are for.
    """

    qubits: int
    fits: bool
    ranks: int = 1
    # Whether it runs one row at a time, and not all at once.
    takes_rows_apart: ClassVar[bool] = False

    @abstractmethod
    def run(self, job: Job, context: Context, progress: Progress | None) -> JobResult:
        """Run the context's rows and shots. Collective."""

    def require_room(self, job: Job, machine: Machine) -> None:
        """Raise `OutOfMemoryError` unless the results of all rows will fit. Collective."""

    @property
    def takes_all_ranks(self) -> bool:
        """Whether it shares out its work by itself, so that groups would gain nothing."""
        return not self.takes_rows_apart

    @property
    def bits(self) -> int:
        return self.qubits

    @property
    def simulated_qubits(self) -> int:
        return self.qubits

    @property
    def representation_name(self) -> str:
        return "frame"

    def explaining(self, error: Refusal) -> Refusal:
        if self.fits:
            return error
        return type(error)(f"a Clifford frame leaves {self.qubits} qubits active, and {error}")


def search_work(rival_seconds: float) -> int:
    """Return the effort for finding an order. It is a power of 4, so that plans can be kept."""
    work = min(_MOST_SEARCH_WORK, max(1, _SEARCH_SHARE * rival_seconds * _SEARCH_SPEED))
    return int(4 ** math.floor(math.log2(work) / 2))


def dense_seconds(plan: _core.FramePlan, states: float, resources: Resources) -> float:
    """Model a plan's steps as gates on so many dense states."""
    device = device_of(resources.traits)
    tables = len(plan) * device.path_cost / device.speed
    per_state = tables + _ROTATION_GATES * plan.cost / resources.speed(True)
    return _RUN_SECONDS + _STEP_SECONDS * len(plan) + states * per_state


class Stepping(NamedTuple):
    """A plan for a `Stepper`, with the passes for its rotations if it takes any."""

    plan: _core.FramePlan
    passes: _core.FramePasses | None
    seconds: float


def stepping(
    plan: _core.FramePlan, shots: int, resources: Resources, is_in_order: bool
) -> Stepping:
    """Model shots on dense states. If measurements come last, equal rotations share a state."""
    kinds = (1 - shots * math.expm1(-plan.rotation_errors)) * 2.0 ** min(plan.rotation_coins, 64)
    states, sorting = min(shots, kinds) if plan.measures_last else shots, shots * _SHOT_SECONDS
    reading = (
        (plan.readout_gates + _STATE_GATES) * 2.0 ** min(plan.qubits, 512) / resources.speed(True)
    )
    best = Stepping(plan, None, dense_seconds(plan, states, resources) + states * reading + sorting)
    is_whole = resources.ranks == 1 and 0 < plan.qubits <= MOST_ACTIVE_QUBITS
    if not (is_whole and is_in_order and plan.measures_last):
        return best
    passes = (model := model_of(resources.traits)).passes(plan, leaves_state=True)
    each = (
        model.seconds_per_shot(plan, passes) / device_of(resources.traits).threads
        + reading
        + _RUN_SECONDS
    )
    # No state can be saved between these passes.
    is_better = states * each + sorting < best.seconds and each <= resources.longest_step
    if is_better and resources.has_room(1 << plan.qubits, True):
        return Stepping(plan, passes, states * each + sorting)
    return best


def stepped_shares(plan: _core.FramePlan, shots: int, resources: Resources) -> int:
    """Return into how many shares to cut shots on dense states."""
    return share_count(
        shots,
        least_seconds(resources.traits.on_gpu),
        lambda own: stepping(plan, own, resources, False).seconds,
    )


def state_fits(plan: _core.FramePlan, resources: Resources, copies: int = 1) -> bool:
    return plan.qubits <= MOST_ACTIVE_QUBITS and resources.fits(max(1, plan.qubits), copies)


def require_slots(plan: _core.FramePlan) -> _core.FramePlan:
    """Return a plan, unless it has more active qubits than an index has bits."""
    if plan.qubits > MOST_ACTIVE_QUBITS:
        raise NoFrame(f"{plan.qubits:,} of its qubits would be active at once")
    return plan


def reason_for(qubits: int) -> str:
    return f"all but {qubits:,} of its qubits stay in a Clifford frame"

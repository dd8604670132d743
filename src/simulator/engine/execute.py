"""The engine's entrance, through which every front end runs its jobs."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from simulator.circuit.digest import digest
from simulator.distributed.calls import Call, Digest
from simulator.distributed.world import World
from simulator.engine.checkpoints.checkpoint import Checkpoint, Stopped
from simulator.engine.checkpoints.identity import identity_of
from simulator.engine.checkpoints.journal import Journal, SavingJournal
from simulator.engine.job import Job, JobResult, Usage, job_digest, require_representation
from simulator.engine.kept import KeptState
from simulator.engine.machine.limits import Limits
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.executor import Progress
from simulator.engine.readout.base import SampledReadout
from simulator.engine.rewrite.coalescing import coalesce
from simulator.engine.runner import Runner
from simulator.engine.running import run_jobs
from simulator.stopwatch import Phase, seconds_so_far

# A shot's basis index, and the copies of it that sampling and counting make.
_BYTES_PER_SHOT, _WORKING_BYTES_PER_SHOT = 8, 40
# A derivative, and the copies of it that a front end's chain rule makes.
_BYTES_PER_DERIVATIVE = 32


@dataclass(frozen=True)
class Settings:
    """Where jobs run. A `machine` is that of their initial state, whose back end they keep."""

    world: World
    backend: str = "auto"
    precision: str = "double"
    transport: str = "auto"
    machine: Machine | None = None
    limits: Limits = field(default_factory=Limits)
    representation: str = "auto"

    def digest(self) -> Digest:
        return {
            "back ends": repr(self.backend),
            "precisions": repr(self.precision),
            "transports": repr(self.transport),
            "limits on memory": repr(self.limits),
            "representations": repr(self.representation),
        }

    def in_this_process(self) -> "Settings":
        """Return the settings for this process alone if it is a fork of one of the ranks."""
        return replace(self, world=World.alone()) if self.world.is_inherited else self

    def open(self) -> Machine:
        """Start the back end and the transport, or find them started. Collective."""
        require_representation(self.representation)
        if self.machine and self.transport == "auto":
            return self.machine.limited(self.limits)
        backend = self.machine.backend if self.machine else self.backend
        return Machine.open(self.world, backend, self.precision, self.transport).limited(
            self.limits
        )


class Execution(NamedTuple):
    """The results of some jobs, and what they took. All ranks have the same."""

    results: list[JobResult]
    machine: Machine
    usage: Usage
    # The seed that the ranks agreed on, unless they were given a generator.
    seed: int
    # Those of the jobs as they were coalesced.
    journals: Sequence[Journal] = ()


def execute(
    call: Call,
    settings: Settings,
    jobs: Sequence[Job],
    seed: int | np.random.Generator | None = None,
    *,
    progress: Progress | None = None,
    kept: KeptState | None = None,
    keep_state: bool = False,
    checkpoint: Checkpoint | None = None,
    task: Callable[[], Mapping[str, object]] = dict,
) -> Execution:
    """Begin a call, and run jobs in it on all ranks. Jobs that are alike run as rows of one.

    Args:
        seed: Rank 0's is used. A generator must be in the same state on all ranks.
        progress: Is told this rank's share of the work that is done.
        kept: Where a gradient may find its final state.
        keep_state: Leave the last final state there, since a gradient may follow.
        checkpoint: Has what earlier runs of these jobs have done, and keeps what this one does.
        task: Whatever else the ranks and a checkpoint must agree on, by the words that errors use.
    """
    with Phase.PLANNING:
        coalesced = coalesce(jobs)
    initials = list(dict.fromkeys(job.initial for job in jobs if job.initial))
    own_seed = None if isinstance(seed, np.random.Generator) else seed
    with Phase.SETUP:
        call.begin(
            lambda: {
                **job_digest(coalesced.jobs),
                **{name: digest(part) for name, part in task().items()},
                **coalesced.digest(),
                **settings.digest(),
                "checkpoints": checkpoint is not None,
            },
            repr((own_seed, [initial.label for initial in initials])),
        )
        world, machine, usage = settings.world, settings.open(), Usage()
        started = time.perf_counter()
        agreed_seed = 0 if isinstance(seed, np.random.Generator) else world.agree_seed(seed)
        for initial in initials:
            initial.check(world)
        _require_room_for_shots(machine, coalesced.jobs)
        _require_room_for_gradients(machine, coalesced.jobs)
    journal = Journal()
    if checkpoint:
        with Phase.CHECKPOINT:
            name, agreed_seed = checkpoint.begin(
                machine, identity_of(jobs, task(), machine), own_seed
            )
        journal = SavingJournal(checkpoint, name)
    journals = [journal.part([*members]) for members in coalesced.members]
    rng = seed if isinstance(seed, np.random.Generator) else np.random.default_rng(agreed_seed)
    runner = Runner(machine, rng, usage, kept or KeptState(), keep_state, settings.representation)
    with stopping(checkpoint, world):
        results = run_jobs(runner, coalesced.jobs, journals, checkpoint, progress)
    note_times(usage, world, started)
    return Execution(coalesced.split(results), machine, usage, agreed_seed, journals)


@contextmanager
def stopping(checkpoint: Checkpoint | None, world: World) -> Iterator[None]:
    """Commit a block's work when it ends, and raise `Interrupted` if it stopped. Collective."""
    with suppress(Stopped):
        yield
        if checkpoint:
            checkpoint.finish(world)
        return
    assert checkpoint
    checkpoint.stop(world)


def note_times(usage: Usage, world: World, started: float) -> None:
    """Give all ranks the times of the slowest, and the host copies of the busiest. Collective."""
    times = time.perf_counter() - started, usage.sampling_seconds
    own = times, (usage.gates.bytes_to_host, usage.gates.bytes_from_host), seconds_so_far()
    times_of_all, copies, phases = zip(*world.gather_all(own), strict=True)
    usage.seconds, usage.sampling_seconds = max(times_of_all)
    usage.gates.bytes_to_host, usage.gates.bytes_from_host = max(copies)
    usage.phases = min(phases, key=lambda own: own.get(Phase.WAITING, 0))


def _require_room_for_gradients(machine: Machine, jobs: Sequence[Job]) -> None:
    numbers = 0
    for job in jobs:
        if job.gradient:
            amplitudes = 1 << len(job.initial.held) if job.initial else 0
            per_row = job.rows.parameters.shape[1] + 2 * amplitudes * job.gradient.by_amplitudes
            numbers += job.sums * len(job.rows) * per_row
    machine.require_host(numbers * _BYTES_PER_DERIVATIVE, f"keeping {numbers:,} derivatives")


def _require_room_for_shots(machine: Machine, jobs: Sequence[Job]) -> None:
    draws = [
        len(job.rows) * (job.sampling.count or 0)
        for job in jobs
        for readout in job.readouts
        if isinstance(readout, SampledReadout)
    ]
    working = max((job.sampling.count or 0 for job in jobs), default=0) * bool(draws)
    size = sum(draws) * _BYTES_PER_SHOT + working * _WORKING_BYTES_PER_SHOT
    machine.require_host(size, f"keeping {sum(draws):,} shots")

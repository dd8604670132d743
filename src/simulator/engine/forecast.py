"""What a job would cost, from its plans alone."""

from simulator.engine.sector_choice import SectorChoice, choices_for
from simulator.engine.sector_forecast import sector_needs
import math
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from simulator.backends.base import PRECISIONS
from simulator.backends.models import Traits
from simulator.engine.job import Job, require_representation
from simulator.engine.machine.budget import MemoryRequest, size_text
from simulator.engine.machine.spill import HINT, Room, Spill, best_spill, spill_or_refuse
from simulator.engine.methods import Choice, Resources
from simulator.engine.paths.executor import IdleQubitsTouched, Wanted
from simulator.engine.paths.history import Timeline
from simulator.engine.paths.splitting import OnePathSplitter
from simulator.engine.plans.counting import WorkCounter
from simulator.engine.plans.planning import (
    require_plannable,
)
from simulator.engine.plans.timing import Speeds
from simulator.engine.representations.counting import Counting
from simulator.engine.state.sharded import rank_bits_for
from simulator.errors import OutOfMemoryError

# No machine has more ranks than this.
_MOST_RANK_BITS = 24


@dataclass(frozen=True)
class Forecast:
    """The needs of a run. Bytes are those of one rank. With `branches`, the work is one path's."""

    qubits: int
    simulated_qubits: int
    simulated_amplitudes: int
    method: str
    representation: str
    reason: str
    backend: str
    precision: str
    ranks: int
    active_ranks: int
    ranks_per_state: int
    ranks_per_node: int
    shard_bytes: int
    peak_bytes: int
    branches: bool
    passes: int
    exchanges: int
    bytes_sent: int
    modelled_seconds: float | None
    modelled_exchange_seconds: float
    host_bytes: int
    bytes_to_host: int
    bytes_from_host: int


class Cluster(NamedTuple):
    """The ranks that a job is planned for.

    Attributes:
        ranks: By default the fewest on which the job fits.
        ranks_per_node: By default all of them.
        memory: The bytes that each rank has, if there is a limit.
        host_memory: Whether what does not fit in those may be kept in host memory.
    """

    ranks: int | None = None
    ranks_per_node: int | None = None
    memory: int | None = None
    speeds: Speeds = Speeds()
    host_memory: bool = False


def forecast(
    job: Job, cluster: Cluster, traits: Traits, precision: str, representation: str = "auto"
) -> Forecast:
    """Plan a job of one row and one readout, without a device, MPI or a state."""
    require_representation(representation)
    more = frozenset[int]()
    while True:
        ranks, choice, request, spill = _placed(
            job, more, cluster, traits, precision, representation
        )
        cone, per_node = choice.cone, min(ranks, cluster.ranks_per_node or ranks)
        stored = choice.representation.stored_among(cone.held, cone.program.qubits)
        counter = WorkCounter(stored, ranks, per_node, traits, precision, cone.widest, spill)
        size = (
            1 << request.qubits - request.rank_bits,
            request.shard_bytes / traits.bytes_per_planned_gate,
        )
        state = Counting(choice.representation, cone.program.qubits, cone.held, counter, size)
        try:
            _run_one_path(job, choice, state)
            break
        except IdleQubitsTouched as idle:
            more |= idle.qubits
    work, traffic = counter.work, counter.traffic
    copied = work.bytes_to_host + work.bytes_from_host
    seconds, exchange_seconds = traffic.seconds(
        request.shard_bytes, cluster.speeds.of(traits), copied
    )
    return Forecast(
        qubits=job.program.qubits,
        simulated_qubits=len(cone.held),
        simulated_amplitudes=choice.amplitudes,
        method=choice.method.name.lower(),
        representation=choice.representation_name,
        reason=choice.reason,
        backend=traits.name,
        precision=precision,
        ranks=ranks,
        active_ranks=1 << request.rank_bits,
        ranks_per_state=choice.ranks_per_state(ranks),
        ranks_per_node=per_node,
        shard_bytes=request.shard_bytes,
        peak_bytes=spill.device_bytes if spill else request.peak_bytes,
        branches=state.branches,
        **asdict(work),
        host_bytes=spill.host_bytes if spill else 0,
        modelled_seconds=seconds,
        modelled_exchange_seconds=exchange_seconds,
    )


def _run_one_path(job: Job, choice: Choice, state: Counting) -> None:
    """Take one shot, whose random outcomes let a loop that waits for either of them end."""
    splitter, wanted = OnePathSplitter(np.random.default_rng(0)), Wanted(choice.observed, True)
    executor = choice.executor(Timeline(state), splitter, wanted)
    parameters = choice.cone.parameters_in(job.rows.parameters)
    list(executor.endings(choice.cone.program.cursor(parameters), np.ones(1, np.int64)))


def _placed(
    job: Job,
    more: frozenset[int],
    cluster: Cluster,
    traits: Traits,
    precision: str,
    representation: str,
) -> tuple[int, Choice, MemoryRequest, Spill | None]:
    """Find the number of ranks, how they would run the job with `more` qubits, and its memory."""

    def request_for(bits: int, ranks: int, widest: int = 0) -> MemoryRequest:
        rank_bits = rank_bits_for(bits, ranks, widest)
        request = MemoryRequest(bits, rank_bits, 1, PRECISIONS[precision], traits.on_gpu)
        return request.under_cap() if cluster.host_memory else request

    def fits(ranks: int, bits: int, copies: int) -> bool:
        return request_for(bits, ranks)._replace(copies=copies).peak_bytes <= memory

    memory = cluster.memory or math.inf
    room = Room(cluster.memory or 0, f"a rank has {size_text(cluster.memory or 0)}")
    for ranks in [cluster.ranks] if cluster.ranks else (1 << n for n in range(_MOST_RANK_BITS + 1)):
        resources = Resources(traits, partial(fits, ranks), representation=representation)
        (choice,) = choices_for(job, resources)
        cone = (choice := choice.holding(more)).cone
        require_plannable(len(cone.held))
        request = request_for(choice.bits, ranks, cone.widest)
        if request.peak_bytes <= memory:
            return ranks, choice, request, None
        spill = best_spill(request, cone.widest, room)
        if cluster.host_memory and (spill or cluster.ranks):
            return ranks, choice, request, spill_or_refuse(request, cone.widest, room)
    advice = request.advise(room.device) if cluster.ranks else "Give each rank more memory."
    hint = f" {HINT}" if spill and traits.on_gpu else ""
    raise OutOfMemoryError(f"{request.describe()}, but {room.device_supply}. {advice}{hint}")

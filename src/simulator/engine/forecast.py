"""What a job would cost, from its plans alone."""

import contextlib
import math
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from simulator.backends.base import PRECISIONS
from simulator.backends.models import Traits
from simulator.engine.choice import choices_for
from simulator.engine.frames.base import FrameChoice
from simulator.engine.frames.sampling import ShotsInFrame
from simulator.engine.job import Job, require_representation
from simulator.engine.machine.budget import MemoryRequest, Supply, buffer_bytes, size_text
from simulator.engine.machine.spill import HINT, Room, Spill, best_spill, spill_or_refuse
from simulator.engine.methods import Choice, Resources
from simulator.engine.paths.executor import IdleQubitsTouched, Wanted
from simulator.engine.paths.history import Timeline
from simulator.engine.paths.splitting import OnePathSplitter
from simulator.engine.plans.counting import WorkCounter
from simulator.engine.plans.planning import require_plannable
from simulator.engine.plans.timing import Speeds, Traffic
from simulator.engine.representations.counting import Counting
from simulator.engine.representations.sector.counting import count_course
from simulator.engine.sector_search import SectorChoice
from simulator.engine.state.sector.layout import Layout
from simulator.engine.state.sector.shards import subject_of
from simulator.engine.state.sharded import rank_bits_for
from simulator.engine.state.work import Work
from simulator.errors import InputError, OutOfMemoryError

# No machine has more ranks than this.
_MOST_RANK_BITS = 24


@dataclass(frozen=True)
class Forecast:
    """The needs of a run. Bytes are those of one rank. With `branches`, the work is one path's.

    The obstacles are what prevented a sector and a frame, if one was looked for. In a frame, the
    work is one shot's, and the time that of all.
    """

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
    sector_obstacle: str | None = None
    frame_obstacle: str | None = None
    modelled_shots_per_second: float | None = None
    rows: int = 1
    groups: int = 1
    expected_trajectories: int | None = None
    modelled_seconds_per_state: float | None = None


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
    """Plan one state of a job of one readout, without a device, MPI or a state."""
    require_representation(representation)
    planning = Planning(job, cluster, traits, precision, representation)
    choice = planning.choice(cluster.ranks or 1)
    found = planning.of(choice)
    if cluster.ranks or found.ranks == 1:
        return found
    if isinstance(choice, FrameChoice) and representation == "auto":
        # A frame that needs a few ranks fewer may take far longer.
        with contextlib.suppress(InputError, OutOfMemoryError):
            dense = forecast(job, cluster, traits, precision, "dense")
            if _rank_seconds(dense) < _rank_seconds(found):
                return replace(dense, sector_obstacle=choice.obstacle and choice.obstacle())
    # With room for either representation, a run on that many ranks may take the other.
    other = planning.choice(found.ranks)
    if other.representation_name == choice.representation_name:
        return found
    return replace(planning, cluster=cluster._replace(ranks=found.ranks)).of(other)


def _rank_seconds(found: Forecast) -> float:
    is_whole = found.modelled_seconds and (
        found.representation == "frame" or not (found.branches or found.method == "trajectories")
    )
    return found.ranks * (found.modelled_seconds or 0) if is_whole else math.inf


class _Needs(NamedTuple):
    """What a choice takes on so many ranks."""

    ranks: int
    shard_bytes: int
    peak_bytes: int
    work: Work
    traffic: Traffic
    host_bytes: int = 0
    branches: bool = False


@dataclass
class Planning:
    """The choice for a job on some ranks, and the forecast of a choice."""

    job: Job
    cluster: Cluster
    traits: Traits
    precision: str
    representation: str

    def choice(self, ranks: int) -> Choice:
        def fits(bits: int, copies: int) -> bool:
            return self._request(bits, ranks)._replace(copies=copies).peak_bytes <= self._memory

        def has_room(amplitudes: int, is_needed: bool) -> bool:
            return self._peak(self._request(0, 1)._replace(batch=amplitudes), ranks) <= self._memory

        wanted, may_spill = self.representation, self.cluster.host_memory
        resources = Resources(
            self.traits, fits, None, wanted, has_room, ranks, may_spill, precision=self.precision
        )
        (choice,) = choices_for(self.job, resources)
        return choice

    def of(self, choice: Choice) -> Forecast:
        if isinstance(choice, SectorChoice):
            return self._in_sector(choice)
        try:
            found = (
                self._in_frame(choice) if isinstance(choice, FrameChoice) else self._dense(choice)
            )
        except OutOfMemoryError as error:
            raise choice.explaining(error) from None
        if isinstance(choice, FrameChoice):
            return found
        no_sector = choice.obstacle and choice.obstacle()
        return replace(found, sector_obstacle=no_sector, frame_obstacle=choice.frame_obstacle)

    def _dense(self, first: Choice) -> Forecast:
        traits, more = self.traits, frozenset[int]()
        while True:
            ranks, choice, request, spill = self._placed(first, more)
            cone, per_node = choice.cone, self._per_node(ranks)
            stored = choice.representation.stored_among(cone.held, cone.program.qubits)
            counter = WorkCounter(
                stored, ranks, per_node, traits, self.precision, cone.widest, spill
            )
            size = (
                1 << request.qubits - request.rank_bits,
                request.shard_bytes / traits.bytes_per_planned_gate,
            )
            state = Counting(choice.representation, cone.program.qubits, cone.held, counter, size)
            try:
                _run_one_path(self.job, choice, state)
                break
            except IdleQubitsTouched as idle:
                more |= idle.qubits
        peak, host = (spill.device_bytes, spill.host_bytes) if spill else (request.peak_bytes, 0)
        counts = counter.work, counter.traffic
        return self._forecast(
            choice, _Needs(ranks, request.shard_bytes, peak, *counts, host, state.branches)
        )

    def _in_frame(self, choice: FrameChoice) -> Forecast:
        ranks, shots = self.cluster.ranks or 1, choice.sampling.count or 1
        draw = choice.widest if isinstance(choice, ShotsInFrame) else None
        request, seconds = self._request(choice.bits, 1), choice.seconds
        if is_split := not (draw and draw.is_whole):
            while (request := self._request(choice.bits, ranks)).peak_bytes > self._memory:
                if self.cluster.ranks or ranks >> _MOST_RANK_BITS:
                    memory = self.cluster.memory or 0
                    supply = f"a rank has {size_text(memory)}. {request.advise(memory)}"
                    raise OutOfMemoryError(f"{request.describe()}, but {supply}")
                ranks *= 2
            seconds *= choice.ranks / (1 << request.rank_bits)
        work = Work(draw.passes.count if draw and draw.passes else 0)
        needs = _Needs(ranks, request.shard_bytes, request.peak_bytes, work, Traffic())
        return replace(
            self._forecast(choice, needs),
            active_ranks=1 << request.rank_bits if is_split else min(ranks, shots),
            modelled_seconds=seconds,
            modelled_shots_per_second=shots / seconds,
        )

    def _in_sector(self, choice: SectorChoice) -> Forecast:
        ranks, copies = self.cluster.ranks or 1, choice.cone.copies(self.job)
        while True:
            layout = choice.layout(ranks)
            request = self._sector_request(layout)._replace(copies=copies)
            if (peak := self._peak(request, ranks)) <= self._memory:
                break
            if self.cluster.ranks or layout.dealing.working_ranks < ranks:
                supply = Supply("a rank", self.cluster.memory or 0, 1)
                subject = subject_of(layout, request.dtype)
                raise OutOfMemoryError(request.refusal_on_each(ranks, subject, supply))
            least = choice.amplitudes * copies * request.dtype.itemsize / self._memory
            ranks = min(max(ranks + 1 + ranks // 64, math.ceil(least)), 1 << _MOST_RANK_BITS)
        size = request.shard_bytes
        counts = count_course(choice.largest, layout, self.traits, size, self._per_node(ranks))
        return self._forecast(choice, _Needs(ranks, size, peak, *counts))

    def _forecast(self, choice: Choice, needs: _Needs) -> Forecast:
        work, speeds = needs.work, self.cluster.speeds.of(self.traits)
        copied = work.bytes_to_host + work.bytes_from_host
        seconds, exchange_seconds = needs.traffic.seconds(needs.shard_bytes, speeds, copied)
        return Forecast(
            qubits=self.job.program.qubits,
            simulated_qubits=choice.simulated_qubits,
            simulated_amplitudes=choice.amplitudes,
            method=choice.method.name.lower(),
            representation=choice.representation_name,
            reason=choice.reason,
            backend=self.traits.name,
            precision=self.precision,
            ranks=needs.ranks,
            active_ranks=choice.ranks_per_state(needs.ranks),
            ranks_per_state=choice.ranks_per_state(needs.ranks),
            ranks_per_node=self._per_node(needs.ranks),
            shard_bytes=needs.shard_bytes,
            peak_bytes=needs.peak_bytes,
            branches=needs.branches,
            **asdict(work),
            host_bytes=needs.host_bytes,
            modelled_seconds=seconds,
            modelled_exchange_seconds=exchange_seconds,
        )

    def _placed(
        self, first: Choice, more: frozenset[int]
    ) -> tuple[int, Choice, MemoryRequest, Spill | None]:
        """Find the number of ranks, how they would run with `more` qubits, and the memory."""
        cluster, dense = self.cluster, replace(self, representation="dense")
        room = Room(cluster.memory or 0, f"a rank has {size_text(cluster.memory or 0)}")
        powers = (1 << n for n in range(_MOST_RANK_BITS + 1))
        for ranks in [cluster.ranks] if cluster.ranks else powers:
            is_first = ranks == (cluster.ranks or 1)
            choice = (first if is_first else dense.choice(ranks)).holding(more)
            cone = choice.cone
            try:
                require_plannable(len(cone.held))
            except InputError as error:
                raise first.explaining(error) from None
            request = self._request(choice.bits, ranks, cone.widest)
            if request.peak_bytes <= self._memory:
                return ranks, choice, request, None
            spill = best_spill(request, cone.widest, room)
            if cluster.host_memory and (spill or cluster.ranks):
                return ranks, choice, request, spill_or_refuse(request, cone.widest, room)
        advice = request.advise(room.device) if cluster.ranks else "Give each rank more memory."
        hint = f" {HINT}" if spill and self.traits.on_gpu else ""
        raise OutOfMemoryError(f"{request.describe()}, but {room.device_supply}. {advice}{hint}")

    @property
    def _memory(self) -> float:
        return self.cluster.memory or math.inf

    def _per_node(self, ranks: int) -> int:
        return min(ranks, self.cluster.ranks_per_node or ranks)

    def _request(self, bits: int, ranks: int, widest: int = 0) -> MemoryRequest:
        rank_bits = rank_bits_for(bits, ranks, widest)
        request = MemoryRequest(bits, rank_bits, 1, PRECISIONS[self.precision], self.traits.on_gpu)
        return request.under_cap() if self.cluster.host_memory else request

    def _peak(self, request: MemoryRequest, ranks: int) -> int:
        """Add the buffers of the links to a request that each of some ranks makes for itself."""
        return request.peak_bytes + request.has_buffers * buffer_bytes(0, ranks, request.on_gpu)

    def _sector_request(self, layout: Layout) -> MemoryRequest:
        chunks, bits = layout.chunks
        return self._request(bits, 1)._replace(batch=chunks)


def _run_one_path(job: Job, choice: Choice, state: Counting) -> None:
    """Take one shot, whose random outcomes let a loop that waits for either of them end."""
    splitter, wanted = OnePathSplitter(np.random.default_rng(0)), Wanted(choice.observed, True)
    executor = choice.executor(Timeline(state), splitter, wanted)
    parameters = choice.cone.parameters_in(job.rows.parameters[:1])
    list(executor.endings(choice.cone.program.cursor(parameters), np.ones(1, np.int64)))

"""Choosing a job's representation: a frame, a sector, or dense cones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from simulator.circuit.events import Apply
from simulator.circuit.predicated import NoFrame
from simulator.circuit.programs import StaticProgram
from simulator.engine.dense_choice import dense_choices, most_seconds, planned_seconds, seconds_of
from simulator.engine.frames.base import FrameChoice
from simulator.engine.frames.sampling import ShotsInFrame
from simulator.engine.frames.search import frame_choice
from simulator.engine.job import Job, Method, NoFrameError
from simulator.engine.methods import ADJOINT_RUNS, Choice, Resources
from simulator.engine.readout.exact import FinalState
from simulator.engine.sampling import Exact, Shots
from simulator.engine.sector_choice import sector_or, sector_seconds, spills
from simulator.engine.sector_search import SectorChoice
from simulator.errors import InputError, OutOfMemoryError

# What looking for a frame takes, for each row and for each gate. It is left out where it would add
# more than this share to the job.
_ROW_SECONDS, _GATE_SECONDS, _MOST_SHARE = 1.5e-3, 8e-6, 0.02
# The search has one thread, and a CPU's run may have so many times more than its model has.
_MORE_THREADS = 2
# Where so few gates are not Clifford, a frame is likely to pay, and it may add more.
_PROMISING_ROTATIONS, _PROMISING_SHARE = 1 / 15, 0.25
# A frame has to be this much faster, since both times are only modelled.
_MARGIN = 1.25
# With so many Clifford gates, a dense plan is so many times faster than their count says.
_LEAST_FUSION, _MOST_FUSION = 2, 100
# It takes so long to make, for each gate.
_PLANNING_SECONDS = 1e-5
# On more qubits, the search for their reuse takes longer than that for a frame.
_WIDE_QUBITS = 16
# No dense method repays that search against so few active qubits, or so many fewer than it holds.
_FEW_QUBITS = 6
# A census follows about so many paths.
_CENSUS_PATHS = 16
# A search is repeated, with more effort, if the other methods turn out so much slower.
_SECOND_TRY = 16


def choices_for(job: Job, resources: Resources) -> list[Choice]:
    """Choose one frame or sector for a job, or else a method for each of its cones. Collective."""
    if resources.representation == "frame":
        try:
            return [frame_choice(job, resources, math.inf)]
        except NoFrame as reason:
            raise NoFrameError(
                f"this cannot run in a Clifford frame, because {reason}. Leave the representation "
                "at auto."
            ) from None
    if resources.representation != "auto" or job.initial or not len(job.rows):
        return sector_or(job, resources, lambda: dense_choices(job, resources))
    search = _Search(job, resources)
    return search.improved(sector_or(job, resources, search.frame_or_dense))


class _Search:
    """Looks for a frame, but only where that costs another method little."""

    def __init__(self, job: Job, resources: Resources) -> None:
        self._job, self._resources = job, resources
        self._wants_state = any(isinstance(own, FinalState) for own in job.readouts)
        # Whoever asks for cuStateVec is to get it where it can serve.
        self._prefers_dense = resources.traits.name == "custatevec"
        self._gates = max(1, job.program.size)
        self._own_seconds = _ROW_SECONDS + _GATE_SECONDS * self._gates
        self._own_seconds *= 1 if resources.traits.on_gpu else _MORE_THREADS
        self._found: FrameChoice | NoFrame | None = None
        self._rival_seconds = 0.0

    def frame_or_dense(self) -> list[Choice]:
        """Choose for a job that takes no sector, as far as that needs no price of a dense run."""
        is_wide = len(self._job.program.touched) > _WIDE_QUBITS and not self._wants_state
        if is_wide and (frame := self._clearly_best_frame()):
            return [frame]
        try:
            return dense_choices(self._job, self._resources)
        except (InputError, OutOfMemoryError) as error:
            if isinstance(found := self._frame(math.inf), FrameChoice):
                return [found]
            if isinstance(error, InputError):
                raise
            raise OutOfMemoryError(f"{error} It has no Clifford frame, because {found}.") from None

    def _clearly_best_frame(self) -> FrameChoice | None:
        """Spare a wide job the search for reuse or the census of its paths, if a frame will win."""
        job, program = self._job, self._job.program
        qubits, takes_shots = len(program.touched), isinstance(job.sampling, Shots)
        # Light cones may leave little of the others.
        if isinstance(program, StaticProgram) and (
            not takes_shots or 0 < len(program.finish.measured) <= _WIDE_QUBITS
        ):
            return None
        bound = most_seconds(job, job.sampling.count or _CENSUS_PATHS, self._resources)
        if (fits := self._resources.fits(qubits, 1)) and self._prefers_dense:
            return None
        bound = math.inf if takes_shots and not fits else bound
        frame = self._frame(bound) if self._repays(bound) else None
        if not (isinstance(frame, FrameChoice) and frame.fits and frame.seconds < bound):
            return None
        if not isinstance(frame, ShotsInFrame):
            return frame if isinstance(frame.sampling, Exact) else None
        shots_differ = frame.widest.plan.draws >= 1 and program.noise_width
        most = max(_FEW_QUBITS, qubits - _FEW_QUBITS if shots_differ else 0)
        is_quick = frame.seconds < _PLANNING_SECONDS * self._gates
        return frame if is_quick or frame.qubits <= most else None

    def improved(self, chosen: list[Choice]) -> list[Choice]:
        """Return a frame in place of some choices, if that is faster or they do not fit."""
        resources, largest = self._resources, max(own.amplitudes for own in chosen)
        is_small = largest <= resources.ample_amplitudes
        if isinstance(chosen[0], FrameChoice) or (
            is_small
            and not self._repays(most_seconds(self._job, self._job.sampling.count, resources))
        ):
            return chosen
        fits, seconds = self._judged(chosen)
        if fits and (self._wants_state or self._prefers_dense or not self._repays(seconds)):
            return chosen
        frame = self._frame(seconds if fits else math.inf)
        if not isinstance(frame, FrameChoice):
            return [replace(own, frame_obstacle=str(frame)) for own in chosen]
        frame = replace(frame, obstacle=chosen[0].obstacle)
        if fits:
            return [frame] if frame.fits and self._is_faster(frame, chosen, seconds) else chosen
        # If neither fits, the smaller is the one to refuse, and to give advice for.
        is_smaller = frame.amplitudes < largest
        return [frame] if frame.fits or (is_smaller and not self._wants_state) else chosen

    def _is_faster(self, frame: FrameChoice, chosen: Sequence[Choice], seconds: float) -> bool:
        """Compare a frame with some choices that are priced at so many seconds.

        That price counts gates, but the planner may run many as few, as it does a ladder of CNOTs.
        """
        if not all(
            type(own) is Choice and not own.may_branch and own.method is Method.STATEVECTOR
            for own in chosen
        ):
            return _MARGIN * frame.seconds < seconds
        planning = (
            _PLANNING_SECONDS * sum(own.cone.program.gates for own in chosen) / len(self._job.rows)
        )
        if _LEAST_FUSION * frame.seconds >= seconds:
            return False
        if _MOST_FUSION * frame.seconds < seconds or _MARGIN * frame.seconds < planning:
            return True
        planned = sum(planned_seconds(own, self._resources) for own in chosen)
        return _MARGIN * frame.seconds < planned * (1 + ADJOINT_RUNS * bool(self._job.gradient))

    def _repays(self, seconds: float) -> bool:
        """Tell whether a search is worth its time, beside a row that takes so long."""
        if (share := self._own_seconds / max(seconds, 1e-9)) <= _MOST_SHARE:
            return True
        program = self._job.program
        if share > _PROMISING_SHARE or not isinstance(program, StaticProgram) or program.scratch:
            return False
        steps = cast(list[Apply], program.steps(self._job.rows.parameters[:1]))
        rotations = sum(own.operation.rotation_count(own.angles) for own in steps)
        return rotations < _PROMISING_ROTATIONS * self._gates

    def _judged(self, chosen: Sequence[Choice]) -> tuple[bool, float]:
        """Tell whether some choices fit, and model a row's seconds."""
        job, resources = self._job, self._resources
        if isinstance(sector := chosen[0], SectorChoice):
            size = sector.shard_amplitudes(resources.ranks) * sector.shards(job, resources.ranks)
            return resources.has_room(size, True), sector_seconds(sector, resources)

        def fits(own: Choice) -> bool:
            copies = own.cone.copies(job)
            is_small = copies * own.amplitudes <= resources.ample_amplitudes
            return is_small or spills(own, resources) or resources.fits(own.bits, copies)

        return all(map(fits, chosen)), sum(seconds_of(job, own, resources) for own in chosen)

    def _frame(self, rival_seconds: float) -> FrameChoice | NoFrame:
        if self._found is None or rival_seconds > _SECOND_TRY * self._rival_seconds:
            self._rival_seconds = rival_seconds
            try:
                self._found = frame_choice(self._job, self._resources, rival_seconds)
            except NoFrame as reason:
                self._found = reason
        return self._found

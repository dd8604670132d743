"""Choosing a job's representation: a frame, a sector, or dense cones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from simulator.circuit.events import Apply
from simulator.circuit.predicated import NoFrame
from simulator.circuit.programs import StaticProgram
from simulator.engine.frames.base import FrameChoice
from simulator.engine.frames.sampling import ShotsInFrame
from simulator.engine.frames.search import frame_choice
from simulator.engine.job import Job
from simulator.engine.methods import Choice, Resources, dense_choices, device_of, seconds_of
from simulator.engine.readout.exact import FinalState
from simulator.engine.sampling import Shots
from simulator.engine.sector_choice import sector_or, sector_seconds, spills
from simulator.engine.sector_search import SectorChoice
from simulator.errors import InputError

# What looking for a frame takes, for each row and for each gate. It is left out where it would add
# more than this share to the job.
_ROW_SECONDS, _GATE_SECONDS, _MOST_SHARE = 3e-4, 2e-6, 0.02
# Where so few gates are not Clifford, a frame is likely to pay, and it may add more.
_PROMISING_ROTATIONS, _PROMISING_SHARE = 0.1, 0.25
# A frame has to be this much faster, since both times are only modelled.
_MARGIN = 1.5
# On more qubits, the search for their reuse takes longer than that for a frame.
_WIDE_QUBITS = 16
# No dense method repays that search against so few active qubits, or so many fewer than it holds.
_FEW_QUBITS = 6


def choices_for(job: Job, resources: Resources) -> list[Choice]:
    """Choose one frame or sector for a job, or else a method for each of its cones. Collective."""
    if resources.representation == "frame":
        try:
            return [frame_choice(job, resources, math.inf)]
        except NoFrame as reason:
            raise InputError(
                f"this cannot run in a Clifford frame, because {reason}. Leave the representation "
                "at auto."
            ) from None
    if resources.representation != "auto" or job.initial or not len(job.rows):
        return sector_or(job, resources, lambda: dense_choices(job, resources))
    search = _Search(job, resources)
    return search.improved(sector_or(job, resources, search.frame_or_dense))


class _Search:
    """Looks for a frame at most once, and only where that costs another method little."""

    def __init__(self, job: Job, resources: Resources) -> None:
        self._job, self._resources = job, resources
        self._wants_state = any(isinstance(own, FinalState) for own in job.readouts)
        self._gates = max(1, job.program.size)
        self._own_seconds = _ROW_SECONDS + _GATE_SECONDS * self._gates
        self._found: FrameChoice | NoFrame | None = None

    def frame_or_dense(self) -> list[Choice]:
        """Choose for a job that takes no sector, as far as that needs no price of a dense run."""
        program, qubits = self._job.program, len(self._job.program.touched)
        is_wide = qubits > _WIDE_QUBITS and not (
            isinstance(program, StaticProgram)
            and len(program.finish.measured) <= _WIDE_QUBITS
            and program.finish.measured
        )
        if is_wide and isinstance(self._job.sampling, Shots) and not self._wants_state:
            bound = self._bound() if self._resources.fits(qubits, 1) else math.inf
            frame = self._frame(bound) if self._repays(bound) else None
            if isinstance(frame, ShotsInFrame) and frame.fits and frame.seconds < bound:
                shots_differ = frame.widest.plan.draws >= 1 and program.noise_width
                if frame.qubits <= _FEW_QUBITS or (
                    shots_differ and frame.qubits <= qubits - _FEW_QUBITS
                ):
                    return [frame]
        try:
            return dense_choices(self._job, self._resources)
        except InputError as error:
            if isinstance(frame := self._frame(math.inf), FrameChoice) and not self._wants_state:
                return [frame]
            raise error from None

    def improved(self, chosen: list[Choice]) -> list[Choice]:
        """Return a frame in place of some choices, if that is faster or they do not fit."""
        resources, largest = self._resources, max(own.amplitudes for own in chosen)
        is_small = largest <= resources.ample_amplitudes
        if isinstance(chosen[0], FrameChoice) or (is_small and not self._repays(self._bound())):
            return chosen
        fits, seconds = self._judged(chosen)
        # Whoever asks for cuStateVec is to get it where it can serve.
        is_settled = self._wants_state or resources.traits.name == "custatevec"
        if fits and (is_settled or not self._repays(seconds)):
            return chosen
        frame = self._frame(seconds if fits else math.inf)
        if not isinstance(frame, FrameChoice):
            return [replace(own, frame_obstacle=str(frame)) for own in chosen]
        if fits:
            return [frame] if frame.fits and _MARGIN * frame.seconds < seconds else chosen
        # If neither fits, the smaller is the one to refuse, and to give advice for.
        is_smaller = frame.amplitudes < max(own.amplitudes for own in chosen)
        return [frame] if frame.fits or (is_smaller and not self._wants_state) else chosen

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

    def _bound(self) -> float:
        """Bound a dense row's seconds from above, at no cost."""
        program, device = self._job.program, device_of(self._resources.traits)
        qubits, paths, fuses = (
            len(program.touched),
            1.0,
            not (program.may_branch or program.noise_width),
        )
        if not fuses:
            paths = self._job.sampling.count or 2.0 ** min(qubits, 64)
        return (
            self._gates
            * paths
            * (2.0 ** min(qubits, 512) + device.path_cost)
            / self._resources.speed(fuses)
        )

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
        if self._found is None:
            try:
                self._found = frame_choice(self._job, self._resources, rival_seconds)
            except NoFrame as reason:
                self._found = reason
        return self._found

"""Finding the cheapest way to run a job in a frame."""

from dataclasses import replace

from simulator.circuit.predicated import NoFrame
from simulator.engine.frames.averaging import propagated, stepped_in_frame
from simulator.engine.frames.base import FrameChoice
from simulator.engine.frames.rewriting import rotations_in_frame
from simulator.engine.frames.sampling import shots_in_frame
from simulator.engine.frames.saving import saved_in_frame
from simulator.engine.job import Job
from simulator.engine.methods import Resources
from simulator.engine.readout.as_words import as_words
from simulator.engine.readout.snapshots import Snapshots
from simulator.engine.sampling import Exact, Shots, Trajectories

# Carrying words back may prove hopeless, so it gets only this share of another method's time.
_PROPAGATION_SHARE = 0.002
# It is not tried against a method that takes less.
_QUICK_SECONDS = 0.05


def frame_choice(job: Job, resources: Resources, rival_seconds: float) -> FrameChoice:
    """Plan a job in a frame, with an effort that suits a row's time without one. Collective.

    Raises `NoFrame`.
    """
    return replace(_cheapest(job, resources, rival_seconds), ranks=resources.ranks)


def _cheapest(job: Job, resources: Resources, rival_seconds: float) -> FrameChoice:
    program, sampling = job.program, job.sampling
    if job.initial:
        raise NoFrame("it starts from a given state")
    if isinstance(sampling, Shots):
        return shots_in_frame(job, resources, rival_seconds)
    saves = [own for own in job.readouts if isinstance(own, Snapshots)]
    if saves and len(saves) == len(job.readouts):
        return saved_in_frame(
            job, saves, lambda plain: frame_choice(plain, resources, rival_seconds)
        )
    readouts = [*map(as_words, job.readouts)]
    best: FrameChoice | None = None
    obstacle = None
    try:
        if not (program.may_branch or program.noise_width):
            best = rotations_in_frame(job, readouts, resources)
            if best.fits and best.seconds > _QUICK_SECONDS and not job.gradient:
                own = stepped_in_frame(job, readouts, None, resources, rival_seconds)
                best = own if own.seconds < best.seconds else best
        elif count := sampling.count or _fallback(sampling, job):
            best = stepped_in_frame(job, readouts, count, resources, rival_seconds)
    except NoFrame as reason:
        obstacle = reason
    most_seconds = _PROPAGATION_SHARE * rival_seconds
    if best and best.fits:
        if isinstance(best.sampling, Trajectories):
            if program.noise_width and isinstance(sampling, Trajectories):
                return best
            # An exact value is worth as much time as the estimate in its place.
            most_seconds = min(most_seconds, best.seconds)
        elif best.seconds < _QUICK_SECONDS:
            return best
        else:
            most_seconds = min(most_seconds, _PROPAGATION_SHARE * best.seconds)
    try:
        exact = propagated(job, readouts, most_seconds)
    except NoFrame as reason:
        if best:
            return best
        raise obstacle or reason from None
    return best if best and best.fits and best.seconds < exact.seconds else exact


def _fallback(sampling: Exact | Trajectories, job: Job) -> int | None:
    if isinstance(sampling, Exact) and (job.program.noise_width or sampling.is_optional):
        return sampling.fallback
    return None

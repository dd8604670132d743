"""Values that a program saves at its very end, as those of its final state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

from simulator.circuit.predicated import NoFrame
from simulator.engine.frames.base import Context, FrameChoice
from simulator.engine.job import Job, JobResult
from simulator.engine.plans.executor import Progress
from simulator.engine.readout.snapshots import Keep, Saved, Snapshots
from simulator.engine.representations.frame.writing import SAVES_EARLY, FrameWriter


@dataclass(frozen=True, eq=False, kw_only=True)
class SavedInFrame(FrameChoice):
    """Gives the results of `inner`, which runs the job `plain`, as saved under a `key`."""

    inner: FrameChoice
    plain: Job
    key: int

    def run(self, job: Job, context: Context, progress: Progress | None) -> JobResult:
        result = self.inner.run(self.plain, context, progress)
        result.values = [[[Saved(self.key, 1.0, row)] for row in own] for own in result.values]
        return result


def saved_in_frame(
    job: Job, saves: Sequence[Snapshots], choose: Callable[[Job], FrameChoice]
) -> SavedInFrame:
    """Choose for a job whose readouts are all `saves`. Raises `NoFrame`."""
    writer = FrameWriter(job.program.qubits)
    writer.follow(job.program, job.rows.parameters[:1], False)
    last = writer.snapshot
    if not last or any(own.point != last.point or own.keep is not Keep.MEAN for own in saves):
        raise NoFrame(SAVES_EARLY)
    inner = choose(plain := replace(job, readouts=[own.readout for own in saves]))
    shared = {own.name: getattr(inner, own.name) for own in fields(FrameChoice)}
    shared |= {"shares": 1, "paths": 1}
    return SavedInFrame(**shared, inner=inner, plain=plain, key=last.key)

"""Averaging the snapshots of a circuit, when none of its shots are wanted."""

from collections.abc import Sequence

from simulator.api.request import Request
from simulator.api.stats import Stats, stats_of
from simulator.engine.job import Job
from simulator.engine.readout.snapshots import Saved, Snapshots
from simulator.engine.sampling import Exact


def average_snapshots(
    request: Request, readouts: Sequence[Snapshots], trajectories: int | None
) -> tuple[list[list[list[Saved]]], Stats]:
    """Return the results by row and readout. Noise too wide to be exact takes `trajectories`."""
    execution = request.execute(
        lambda program, rows: Job(program, rows, readouts, Exact(trajectories))
    )
    rows: list[list[list[Saved]]] = [[] for _ in request.rows]
    for group, found in zip(request.groups, execution.results, strict=True):
        for row, *saved in zip(group.rows, *found.values, strict=True):
            rows[row] = saved
    return rows, stats_of(request.circuit, execution, 0)

"""Averaging the snapshots of a circuit, when none of its shots are wanted."""

from collections.abc import Sequence

from simulator.api.request import Request
from simulator.api.stats import Stats, stats_of
from simulator.engine.job import exact_job
from simulator.engine.readout.snapshots import Saved, Snapshots


def average_snapshots(
    request: Request, readouts: Sequence[Snapshots], trajectories: int | None
) -> tuple[list[list[list[Saved]]], Stats]:
    """The results by row and readout. Noise that is too wide to be exact takes `trajectories`."""
    execution = request.execute(
        lambda program: exact_job(program, readouts, trajectories, prefers_exact=True)
    )
    rows: list[list[list[Saved]]] = [[] for _ in request.rows]
    for group, found in zip(request.groups, execution.results, strict=True):
        for row, *saved in zip(group.rows, *found.values, strict=True):
            rows[row] = saved
    return rows, stats_of(request.circuit, execution, 0)

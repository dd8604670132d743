"""Averaging the snapshots of a circuit, when none of its shots are wanted."""

from collections.abc import Sequence

from simulator.api.request import BoundCircuit, Query
from simulator.api.stats import Stats, stats_of
from simulator.engine.execute import Execution
from simulator.engine.job import Job
from simulator.engine.readout.snapshots import Saved, Snapshots
from simulator.engine.sampling import Exact


def snapshots_query(
    bound: BoundCircuit, readouts: Sequence[Snapshots], trajectories: int | None
) -> Query[tuple[list[list[list[Saved]]], Stats]]:
    """Ask for the results by row and readout. Noise too wide to be exact takes `trajectories`."""

    def read(execution: Execution, _: int) -> tuple[list[list[list[Saved]]], Stats]:
        rows: list[list[list[Saved]]] = [[] for _ in range(bound.row_count)]
        for group, found in zip(bound.groups, execution.results, strict=True):
            for row, *saved in zip(group.rows, *found.values, strict=True):
                rows[row] = saved
        return rows, stats_of(bound, execution, 0)

    sampling = Exact(trajectories)
    return Query(bound, lambda program, rows: Job(program, rows, readouts, sampling), read)

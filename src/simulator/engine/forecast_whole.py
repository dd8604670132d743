"""What all the rows and trajectories of some jobs would cost, on the groups that would run them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from simulator.backends.models import Traits
from simulator.engine.dense_choice import expected_trajectories
from simulator.engine.forecast import Cluster, Forecast, Planning, forecast
from simulator.engine.frames.base import FrameChoice
from simulator.engine.groups import groups_for
from simulator.engine.job import Job, Method
from simulator.engine.methods import Choice
from simulator.engine.schedule import load_of
from simulator.errors import OutOfMemoryError


def whole_forecast(
    jobs: Sequence[Job],
    cluster: Cluster,
    traits: Traits,
    precision: str,
    representation: str = "auto",
) -> Forecast:
    """Plan jobs of one readout each. Memory and work are those of the largest state."""
    found = [forecast(job, cluster, traits, precision, representation) for job in jobs]
    ranks, rows = max(own.ranks for own in found), sum(len(job.rows) for job in jobs)
    if rows == 1 and found[0].method != "trajectories" and not found[0].branches:
        return replace(found[0], modelled_seconds_per_state=found[0].modelled_seconds)
    per_node = min(ranks, cluster.ranks_per_node or ranks)
    plannings = [Planning(job, cluster, traits, precision, representation) for job in jobs]
    choices = [planning.choice(ranks) for planning in plannings]

    def on(size: int, may_spill: bool) -> list[Forecast]:
        group = cluster._replace(ranks=size, host_memory=cluster.host_memory and may_spill)
        return [
            replace(own, cluster=group).of(choice)
            for own, choice in zip(plannings, choices, strict=True)
        ]

    def fits(size: int) -> bool:
        with suppress(OutOfMemoryError):
            return bool(on(size, may_spill=False))
        return False

    load = load_of(jobs, [[choice] for choice in choices]) if ranks > 1 else None
    groups = load and groups_for(load, [rank // per_node for rank in range(ranks)], fits)
    size, count = (len(groups[0]), len(groups)) if groups else (ranks, 1)
    if groups or any(own.ranks < ranks for own in found):
        found = on(size, may_spill=not groups)
    paths = [*map(_states_per_row, jobs, choices)]
    runs = [len(job.rows) * own for job, own in zip(jobs, paths, strict=True)]
    # The groups take turns, of which the last may leave some without work.
    shares = [own * math.ceil(round(sum(runs)) / count) / round(sum(runs)) for own in runs]
    for place, choice in enumerate(choices):
        # A frame's time is that of a row on all ranks, and its shots are shared out evenly.
        if isinstance(choice, FrameChoice) and groups:
            shares[place] = runs[place] / count
    place = max(range(len(jobs)), key=lambda n: found[n].shard_bytes)
    largest, is_noisy = found[place], choices[place].method is Method.TRAJECTORIES
    shots = isinstance(choices[place], FrameChoice) and choices[place].sampling.count
    return replace(
        largest,
        ranks=ranks,
        ranks_per_node=per_node,
        active_ranks=largest.active_ranks * min(count, round(sum(runs)) * (shots or 1)),
        rows=rows,
        groups=count,
        expected_trajectories=(shots or round(paths[place])) if is_noisy else None,
        modelled_seconds_per_state=largest.modelled_seconds,
        modelled_seconds=largest.modelled_seconds
        and sum(
            share * (own.modelled_seconds or 0) for share, own in zip(shares, found, strict=True)
        ),
        modelled_exchange_seconds=sum(
            share * own.modelled_exchange_seconds for share, own in zip(shares, found, strict=True)
        ),
    )


def _states_per_row(job: Job, choice: Choice) -> float:
    """Count the states that a row's modelled time has to be multiplied by."""
    if isinstance(choice, FrameChoice) or choice.method is not Method.TRAJECTORIES:
        return 1.0
    return expected_trajectories(job, choice)

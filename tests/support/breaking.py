"""Stopping small jobs at chosen moments, as long ones are stopped."""

import contextlib
import itertools
import warnings
from unittest import mock

import simulator
from simulator.engine import schedule, shares
from simulator.engine.checkpoints.stopping import StopRequests
from simulator.engine.plans import planning


@contextlib.contextmanager
def small_pieces(passes=0.5, most_shares=4):
    """Cut gates, rows and shots as finely as those of a job that takes minutes."""
    section = planning._SectionSize(passes, 0, 40, 1 << 18)
    with (
        mock.patch.multiple(
            planning, _CPU_SECTION=section, _GPU_SECTION=section, _SPILLED_FACTOR=1
        ),
        mock.patch.multiple(
            shares,
            _CPU_SECONDS=1e-12,
            _GPU_SECONDS=1e-12,
            _MOST_ADDED=1e9,
            _MOST_SHARES=most_shares,
        ),
        mock.patch.multiple(schedule, _BATCH_ROWS=2, _LEAST_CPU_AMPLITUDES=1),
    ):
        planning.forget_plans()
        try:
            yield
        finally:
            planning.forget_plans()


def stopping_at(chance):
    """Let the time run out at the job's so-manyth chance to stop."""
    count = itertools.count(1)
    return mock.patch.object(StopRequests, "is_out_of_time", lambda *_: next(count) >= chance)


def until_done(call, chances):
    """Stop a call at each of some chances in turn, and then let it end. Count the stops too."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(starts again|without that save)")
        for stops, chance in enumerate(chances):
            with contextlib.suppress(simulator.Interrupted), stopping_at(chance):
                return call(), stops
        return call(), len(chances)

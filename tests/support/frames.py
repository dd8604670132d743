"""Making small jobs take each of a frame's ways to run, which only large ones would repay."""

import contextlib
import functools
import math
from unittest import mock

from simulator.engine.frames import averaging, base, rewriting, sampling, search
from simulator.engine.representations.frame import costs, shots, stepping

# For values, and for shots.
WAYS = {
    False: ("usual", "words", "one state"),
    True: ("usual", "small tiles", "dense steps", "one state"),
}


def _on_dense_states(planner, written, by_passes=False):
    plan = written.in_order if written.in_order.measures_last else written.narrowest
    if by_passes and plan.measures_last:
        return sampling.Draw(written, *base.stepping(plan, 1, planner.resources, True), False, True)
    return sampling.Draw(written, plan, None, 0.0, False, True)


def _patches(way, tiles):
    small = {"whole_bits": tiles, "tile_bits": tiles, "pinned_bits": 0} if tiles else {}
    models = {name: getattr(costs, name)._replace(**small) for name in ("_CPU", "_GPU")}
    if way == "small tiles":
        return [mock.patch.dict(vars(costs), models), *_patches("usual", tiles)]
    if way == "one state":
        return [
            mock.patch.dict(vars(costs), models),
            mock.patch.object(base, "_STEP_SECONDS", 1e6),
            mock.patch.object(search, "_QUICK_SECONDS", 1e5),
            mock.patch.object(
                sampling._Planner,
                "_cheapest",
                functools.partialmethod(_on_dense_states, by_passes=True),
            ),
        ]
    if way == "dense steps":
        return [mock.patch.object(sampling._Planner, "_cheapest", _on_dense_states)]
    if way == "words":
        return [mock.patch.dict(vars(base), _STEP_SECONDS=1e6, _RUN_SECONDS=1e6)]
    return [mock.patch.object(sampling, "_QUICK_SECONDS", math.inf)]


@contextlib.contextmanager
def running_by(way, tiles=2):
    """Give the set of the ways that frames have then taken. Small `tiles` have so many bits."""
    taken = set()

    def noting(owner, name, ways):
        original = getattr(owner, name)

        def noted(own, *arguments):
            taken.update(ways(own, *arguments))
            return original(own, *arguments)

        return mock.patch.object(owner, name, noted)

    with contextlib.ExitStack() as stack:
        for patch in (
            *_patches(way, tiles),
            noting(
                shots.ShotTaker,
                "take",
                lambda own, *_: ["followers" if own._passes.needs_state else "tiles"],
            ),
            noting(
                stepping.Stepper,
                "_run",
                lambda own, state, *_: (
                    ["dense steps"] + ["split frame"] * bool(state.storage.rank_bits)
                ),
            ),
            noting(stepping.Stepper, "_rotate", lambda *_: ["one state"]),
            noting(averaging.PropagatedInFrame, "run", lambda *_: ["words"]),
            noting(rewriting.RotationsInFrame, "run", lambda *_: ["rotations"]),
        ):
            stack.enter_context(patch)
        yield taken

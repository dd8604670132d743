"""Making small jobs take each of a frame's ways to run, which only large ones would repay."""

import contextlib
import math
from unittest import mock

from simulator.engine.frames import averaging, rewriting, sampling
from simulator.engine.representations.frame import costs, shots, stepping

# For values, and for shots.
WAYS = {False: ("usual", "words"), True: ("usual", "small tiles", "dense steps")}


def _on_dense_states(planner, written):
    plan = written.in_order if written.in_order.measures_last else written.narrowest
    return sampling.Draw(written, plan, None, 0.0, True)


def _patches(way):
    if way == "small tiles":
        small = {"whole_bits": 2, "tile_bits": 2, "pinned_bits": 0}
        models = {name: getattr(costs, name)._replace(**small) for name in ("_CPU", "_GPU")}
        return [mock.patch.dict(vars(costs), models)]
    if way == "dense steps":
        return [mock.patch.object(sampling._Planner, "_cheapest", _on_dense_states)]
    if way == "words":
        return [mock.patch.object(rewriting, "dense_seconds", lambda *_: math.inf)]
    return [mock.patch.object(sampling, "_QUICK_SECONDS", math.inf)]


@contextlib.contextmanager
def running_by(way):
    """Give the set of the ways that frames have then taken."""
    taken = set()

    def noting(owner, name, ways):
        original = getattr(owner, name)

        def noted(own, *arguments):
            taken.update(ways(own, *arguments))
            return original(own, *arguments)

        return mock.patch.object(owner, name, noted)

    with contextlib.ExitStack() as stack:
        for patch in (
            *_patches(way),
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
            noting(averaging.PropagatedInFrame, "run", lambda *_: ["words"]),
            noting(rewriting.RotationsInFrame, "run", lambda *_: ["rotations"]),
        ):
            stack.enter_context(patch)
        yield taken

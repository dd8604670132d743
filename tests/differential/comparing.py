"""Running a case, and comparing its answer with the oracle's."""

import contextlib
import importlib
import math
import warnings
from functools import partial
from unittest import mock

import numpy as np
import pytest

from simulator import _core
from simulator.backends.models import TRAITS
from simulator.distributed.world import World
from simulator.engine import dense_choice
from simulator.engine.machine.budget import buffer_bytes
from simulator.engine.paths import merging
from simulator.engine.plans.planning import Plan
from simulator.engine.runner import Runner
from simulator.engine.sector_run import SectorRun
from tests.differential import oracle
from tests.differential.asking import SHOTS
from tests.support import breaking, frames
from tests.support.rank_checks import shared_folder
from tests.support.sectors import sectors_at_any_size

_TOLERANCES = {"double": 1e-9, "single": 3e-4}
# That of the oracle's own differences.
_GRADIENT_TOLERANCE = 1e-7
# A right mean lies outside its bound with a chance of at most twice the exponential of minus this.
_SURPRISE = 24
# Small cases would never repay these methods, so their features make them free.
_PRICES = {
    "reuse": {"_REUSE_MARGIN": 0, "_LEAST_REUSED_PATHS": 0},
    "merging": {"_FREE_PATHS": 0, "_DENSITY_COST": 1e-9},
}


def _options(case, backend):
    options = {"backend": backend, "precision": case.precision}
    if "host memory" in case.features:
        ranks, item_bytes = World.of().size, 8 if case.precision == "single" else 16
        cap = int(0.6 * (item_bytes << case.state_bits) / ranks)
        cap += buffer_bytes(0, ranks, on_gpu=True) * TRAITS[backend].on_gpu
        options |= {"host_memory": True, "gpu_memory": f"{cap} bytes"}
    return options


def _bound(variance, width):
    """Bernstein's bound on the error of a mean of draws that lie within `width` of it."""
    return np.sqrt(2 * _SURPRISE * variance / SHOTS) + 2 * _SURPRISE * width / (3 * SHOTS)


def _expected(case):
    """The right answer, and how far from it another may be."""
    tolerance = _TOLERANCES[case.precision]
    if case.question == "gradient":
        return np.array([oracle.gradients(case, row) for row in case.rows]), max(
            10 * tolerance, _GRADIENT_TOLERANCE
        )
    if case.question == "counts":
        chances = np.array([oracle.distribution(case, row) for row in case.rows]).clip(0, 1)
        # No shot may have an impossible outcome.
        return chances, np.where(chances < 1e-14, 1e-14, _bound(chances * (1 - chances), 1))
    values = np.array([oracle.values(case, row) for row in case.rows])
    if case.question == "values":
        return values, tolerance
    norms = np.array([math.fsum(abs(factor) for factor, _ in terms) for terms in case.observables])
    return values, _bound(np.abs(norms**2 - values**2), 2 * norms)


def compare(case, backend):
    """Assert that the answer is right. Return how this rank's engine went about it."""
    front_end = importlib.import_module(f"tests.differential.by_{case.front_end}")
    prices = {k: v for feature in case.features for k, v in _PRICES.get(feature, {}).items()}
    seen, allocate, actions = set(), Runner._initial_state, Plan.__iter__

    def watched(runner, batch, *rest):
        state, write = allocate(runner, batch, *rest)
        seen.add(batch.choice.method.name.lower())
        ways = {
            "spilled": state.spill,
            "reused": batch.choice.reuses,
            "evolved": batch.choice.cone.program.scratch,
            "split": state.rank_bits,
            "pruned": batch.choice.cone.columns is not None,
        }
        seen.update(way for way, holds in ways.items() if holds)
        return state, write

    def in_sector(run, *arguments, result=SectorRun.result):
        seen.add("sector")
        return result(run, *arguments)

    def mix(parts, groups, weights, mixture=merging._mixture):
        seen.update(["merged"] * (len(set(groups)) < len(groups)))
        return mixture(parts, groups, weights)

    def follow(plan):
        for action in actions(plan):
            seen.update(["rotations"] * isinstance(action, _core.RotationPass))
            yield action

    with (
        mock.patch.object(Runner, "_initial_state", watched),
        mock.patch.object(SectorRun, "result", in_sector),
        sectors_at_any_size() if "sector" in case.features else contextlib.nullcontext(),
        mock.patch.object(Plan, "__iter__", follow),
        mock.patch.object(merging, "_mixture", mix),
        mock.patch.dict(vars(dense_choice), prices),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", ".*(stand idle|matches no gate)")
        options = _options(case, backend)
        answers = [front_end.answer(case, options)]
        if case.has_sector is not None:
            answers += _other_answers(case, front_end, options, {*seen})
        if case.has_frame is not None:
            answers += _answers_in_frames(case, front_end, options, seen)
        if case.front_end == "qasm":
            answers.append(_broken_answer(case, front_end, options, seen))
    expected, tolerance = _expected(case)
    for found in answers:
        _assert_near(case, found, expected, tolerance)
    return seen


def _broken_answer(case, front_end, options, seen):
    """Ask again with a checkpoint, and stop the job at a few seeded moments."""
    ways = ["auto"]
    if case.has_frame is not None and "no frame" not in seen:
        ways = frames.WAYS[case.question == "counts"]
        options = {**options, "representation": "frame"}
    rng = np.random.default_rng(case.seed)
    way = ways[rng.integers(len(ways))]
    with (
        shared_folder() as folder,
        breaking.small_pieces(),
        contextlib.nullcontext() if way == "auto" else frames.running_by(way),
    ):
        ask = partial(front_end.answer, case, {**options, "checkpoint": folder})
        found, stops = breaking.until_done(ask, rng.integers(1, 6, 3).tolist())
    seen.update(["resumed"] * bool(stops))
    return found


def _other_answers(case, front_end, options, seen):
    """Assert that a sector served just where it must, and ask again for the other kind of state."""
    if not case.has_sector:
        # A front end may run the rows apart, of which only the last has to leave the sector.
        assert len(case.rows) > 1 or "sector" not in seen, "it ran in a sector"
        with pytest.raises(Exception, match="cannot run in a sector"):
            front_end.answer(case, {**options, "representation": "sector"})
        return []
    # cuStateVec serves whoever asks for it, unless they ask for a sector too.
    if options["backend"] == "custatevec":
        return [front_end.answer(case, {**options, "representation": "sector"})]
    assert seen <= {"sector"}, f"it ran as {seen}, and not in a sector"
    return [front_end.answer(case, {**options, "representation": "dense"})]


def _answers_in_frames(case, front_end, options, seen):
    """Ask for a frame, in each way that suits the question. Assert that it serves where it must."""
    answers = []
    for way in frames.WAYS[case.question == "counts"]:
        try:
            with frames.running_by(way) as taken:
                answers.append(front_end.answer(case, {**options, "representation": "frame"}))
        except Exception as error:
            if "cannot run in a Clifford frame" not in str(error):
                raise
            # Values are those before the final measurements, which such a branch would decide.
            is_unclear = case.question != "counts" and "is a final one" in str(error)
            assert case.may_lack_frame or is_unclear or not case.has_frame, error
            seen.add("no frame")
            return []
        # A rank's group may have had no rows.
        taken = set().union(*World.of().gather_all(taken))
        assert taken and (case.has_frame or case.may_lack_frame), "it was not refused"
        seen.update(taken)
    return answers


def _assert_near(case, found, expected, tolerance):
    assert found.shape == expected.shape, f"the shape is {found.shape}, not {expected.shape}"
    wrong = ~(np.abs(found - expected) <= tolerance)
    assert not wrong.any(), f"{case.question}: {found[wrong][:4]}, not {expected[wrong][:4]}"

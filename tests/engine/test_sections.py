"""Long runs of gates are planned in sections, and long runs of shots in shares."""

import json
from itertools import pairwise
from unittest import mock

import numpy as np
import pytest

import simulator
from simulator import _core
from simulator.backends.models import CUDA
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.engine.plans.planning import Start, planned
from simulator.engine.shares import distinct_trajectories, share_count
from simulator.engine.state.qubit_map import QubitMap
from tests.checkpoints.jobs import hops, layers
from tests.support.breaking import small_pieces


def test_no_section_ends_inside_a_ladder():
    rng, gates, ends = np.random.default_rng(0), [], set()
    for _ in range(200):
        qubits = rng.permutation(20)[:12].tolist()
        ladder = [
            Gate("h", (qubits[0],)),
            *(Gate("cx", pair) for pair in pairwise(qubits)),
        ]
        gates += [*ladder, Gate("rz", (qubits[-1],), (0.1,)), *ladder[::-1]]
        ends |= {len(gates) - 1, len(gates), len(gates) + 1}
    start = Start(CUDA.tile_model("double", 20, False), QubitMap.in_order(range(20)), 20, 1, False)
    with small_pieces(passes=10), planned(GateSequence(gates), start) as plans:
        sections = [(plan.span.stop, {*map(type, plan)}) for plan in plans]
    assert len(sections) > 5
    assert all(end in ends and _core.RotationPass in kinds for end, kinds in sections[:-1])


@pytest.mark.parametrize(
    "text", [f"qubit[14] q; {layers(14, 30)}", f"qubit[14] q; {hops(14, 8, 1)}"]
)
def test_plan_counts_the_passes_of_all_sections(cli, backend_name, text):
    options = (
        "--json",
        "--backend",
        backend_name,
        "--representation",
        "sector" if "rxx" in text else "dense",
    )
    whole = json.loads(cli("plan", "-", *options, input=text.encode()).stdout)["passes"]
    with small_pieces(passes=2):
        plan, run = (
            json.loads(cli(own, "-", *options, input=text.encode()).stdout)
            for own in ("plan", "run")
        )
    assert plan["passes"] == run["passes"] > whole


def test_shots_are_cut_only_as_far_as_that_adds_little():
    assert share_count(1024, 1.0, lambda shots: shots / 10) == 64
    assert share_count(1024, 1.0, lambda shots: 1 + shots / 10) == 4
    assert share_count(10**6, 1.0, lambda shots: min(shots, 300)) == 1


def test_distinct_trajectories_are_those_that_shots_draw():
    drawn = np.random.default_rng(0).random((5000, 200)) < 0.004
    expected = len(np.unique(drawn, axis=0))
    assert distinct_trajectories(5000, 0.8, 200 * 0.004**2) == pytest.approx(expected, rel=0.06)


def test_shots_whose_outcomes_are_certain_are_not_cut(tmp_path):
    rounds = "".join(
        f"x q[{n % 9}]; c = measure q[{n % 9}]; if (c) x q[{n % 9}];" for n in range(30)
    )
    circuit = simulator.loads(f"qubit[10] q; bit c; {rounds} h q[9]; c = measure q[9];")
    with mock.patch("simulator.engine.shares._CPU_SECONDS", 1e-9):
        stats = simulator.sample(
            circuit, shots=64, representation="dense", checkpoint=tmp_path
        ).stats
    assert stats.paths == 1

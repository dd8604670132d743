"""What plans cost. Counts need no device, and do not depend on the machine."""

import random

import numpy as np
import pytest

import simulator
from benchmarks import make_speed
from simulator import _core
from simulator.backends.models import CPU, CUDA
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.engine.plans.counting import WorkCounter
from simulator.engine.plans.planning import Plan, Start
from simulator.engine.state.qubit_map import QubitMap
from tests.support.gate_soup import Soup

# Passes and blocks on one GPU at 30 qubits, from |0...0> and from a dense state.
PINNED = {
    "qft": [(5, 21), (4, 19)],
    "volume": [(31, 150), (30, 156)],
    "supremacy": [(13, 66), (11, 57)],
    "qaoa": [(14, 70), (10, 56)],
    "layers": [(18, 65), (16, 64)],
    "heisenberg": [(28, 167), (19, 158)],
    "adder": [(34, 25), (33, 23)],
}

# Shards sent by a greedy stager, for 33 qubits on 8 ranks and 36 on 64, and then by ours.
SHARDS_SENT = {
    "qft": [(0.88, 0.0), (0.98, 0.0)],
    "volume": [(6.12, 4.38), (9.84, 7.86)],
    "supremacy": [(2.50, 0.88), (2.95, 1.97)],
    "qaoa": [(1.75, 0.88), (2.95, 1.95)],
    "layers": [(3.50, 2.62), (4.92, 3.94)],
    "heisenberg": [(1.75, 0.88), (1.97, 0.98)],
    "adder": [(7.75, 6.00), (10.83, 9.84)],
}


def work_of(gates, qubits, ranks):
    counter = WorkCounter(range(qubits), ranks, None, CUDA, "double")
    counter.run(gates)
    return counter.work


def family(name, qubits):
    lines = getattr(make_speed, name)(qubits, random.Random(1))
    text = "\n".join(['OPENQASM 2.0; include "qelib1.inc";', f"qreg q[{qubits}];", *lines])
    return simulator.loads(text).start(None).advance().operation


def actions(gates, qubits, ranks=1, per_node=None, blank=False):
    local_bits = qubits - ranks.bit_length() + 1
    model = CUDA.tile_model("double", local_bits, False)
    start = Start(model, QubitMap.in_order(range(qubits)), local_bits, per_node or ranks, blank)
    return list(Plan(gates if isinstance(gates, GateSequence) else GateSequence(gates), start))


def only(kind, plan):
    return [action for action in plan if isinstance(action, kind)]


def step_kinds(plan):
    return [kind for tile_pass in only(_core.Pass, plan) for kind, _ in tile_pass.steps]


@pytest.mark.parametrize("name", PINNED)
def test_speed_circuits_keep_their_passes_and_blocks(name):
    plans = [actions(family(name, 30), 30, blank=blank) for blank in (True, False)]
    counts = [(len(only(_core.Pass, plan)), step_kinds(plan).count("block")) for plan in plans]
    assert counts == PINNED[name]


@pytest.mark.parametrize(("column", "qubits", "ranks"), [(0, 33, 8), (1, 36, 64)])
def test_speed_circuits_send_less_than_a_greedy_stager(column, qubits, ranks):
    greedy, pinned = np.array([row[column] for row in SHARDS_SENT.values()]).T
    works = [work_of(family(name, qubits), qubits, ranks) for name in SHARDS_SENT]
    sent = np.array([work.bytes_sent / (16 * 2**qubits / ranks) for work in works])
    assert sent == pytest.approx(pinned, abs=0.006)
    assert (sent <= greedy).all() and sent.sum() <= 0.85 * greedy.sum()


def test_no_more_crosses_between_nodes_than_if_each_were_one_rank():
    def between_nodes(ranks, per_node):
        plans = [actions(family(name, 34), 34, ranks, per_node, blank=True) for name in PINNED]
        exchanges = [exchange for plan in plans for exchange in only(_core.Exchange, plan)]
        return sum(1 - 0.5 ** sum(high >= 32 for _, high in each.swaps) for each in exchanges)

    assert between_nodes(16, 4) == between_nodes(4, 4) < between_nodes(16, 16)


def test_the_cpu_does_not_fuse_general_two_qubit_blocks_into_wider_ones():
    start = Start(CPU.tile_model("single", 24, False), QubitMap.in_order(range(24)), 24, 1, False)
    passes = only(_core.Pass, Plan(family("volume", 24), start))
    widths = [width for tile_pass in passes for _, width in tile_pass.steps]
    assert widths.count(2) > 0.95 * len(widths)


def test_controls_and_phases_on_rank_bits_send_nothing():
    gates = [Gate("cx", (19, 0)), Gate("rzz", (18, 19), (0.3,)), Gate("h", (1,), controls=(18, 19))]
    assert [type(action) for action in actions(gates, 20, ranks=4)] == [_core.Pass]


def test_swaps_move_no_amplitudes():
    assert actions([Gate("swap", (0, 19)), Gate("swap", (3, 18))], 20, ranks=4) == []


def test_a_run_of_toffolis_is_one_step_with_no_arithmetic():
    gates = [Gate("ccx", (i, i + 1, i + 2)) for i in range(10)]
    assert step_kinds(actions(gates, 30)) == ["permutation"]


def test_a_phase_spelled_with_cnots_needs_no_place_in_the_tile():
    def spelled(a, b):
        return [Gate("cx", (a, b)), Gate("rz", (b,), (0.1 * a + b,)), Gate("cx", (a, b))]

    gates = [gate for a in range(30) for b in range(a) for gate in spelled(a, b)]
    assert step_kinds(actions(gates, 30)) == ["phase"]


def test_qubits_that_wait_in_zero_make_the_early_passes_cheap():
    gates = family("heisenberg", 30)
    blank, dense = (
        sum(tile_pass.cost for tile_pass in only(_core.Pass, actions(gates, 30, blank=blank)))
        for blank in (True, False)
    )
    assert blank < 0.75 * dense


@pytest.mark.parametrize("seed", range(40))
def test_any_shape_of_job_gets_a_plan_that_ends_in_a_qubit_map(seed):
    rng = np.random.default_rng(seed)
    qubits = int(rng.integers(6, 22))
    local_bits, per_node = int(rng.integers(5, qubits)), 1 << int(rng.integers(4))
    model = [CPU, CUDA][seed % 2].tile_model("double", local_bits, False)
    start = Start(model, QubitMap.in_order(range(qubits)), local_bits, per_node, seed % 3 > 0)
    plan = Plan(Soup(seed, qubits, 100).gates, start)
    for exchange in only(_core.Exchange | _core.Split, plan):
        assert all(local < local_bits <= high for local, high in exchange.swaps)
    assert sorted(plan.exit_map().positions) == list(range(qubits))

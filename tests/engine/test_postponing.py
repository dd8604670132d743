"""Measurements and resets that nothing depends on take no paths of their own."""

import sys

import numpy as np
import pennylane as qml
import pytest
from qiskit.circuit.library import CXGate, RYGate, XGate
from qiskit.quantum_info import Operator, Statevector
from scipy.stats import chisquare

import simulator
from tests.support.rank_checks import checks_in

ENDINGS = [
    "c = measure q; reset q;",
    "for int i in [0:7] { c[i] = measure q[i]; reset q[i]; }",
    "c = measure q; barrier q; h q; cx q[0], q[1]; reset q[1];",
    "bit[8] d; c = measure q; reset q; d = measure q;",
    "qubit a; cx q[0], a; reset a; h a; s q; c = measure q;",
    "qubit a; h a; measure a; x a; c = measure q;",
]


def check_endings_that_change_no_bit_take_one_path(backend):
    for ending in ENDINGS:
        circuit = simulator.loads(f"qubit[8] q; bit[8] c; h q; {ending}")
        result = simulator.run(circuit, shots=5000, seed=0, backend=backend)
        assert (result.stats.paths, len(result.counts)) == (1, 256)
        assert not result.samples[:, 8:].any()
        with pytest.raises(simulator.InputError, match="no one final state"):
            _ = result.state


def check_a_certain_outcome_leaves_the_right_state(backend):
    text = "qubit[6] q; bit[2] c; h q[0]; cx q[0], q[5]; x q[1]; x q[4]; c[0] = measure q[1];"
    text += "reset q[4]; h q[1]; cx q[1], q[2]; cx q[1], q[2]; reset q[2]; c[1] = measure q[0];"
    result = simulator.run(simulator.loads(text), backend=backend)
    assert result.counts.keys() == {"01", "11"}
    assert result.state.amplitudes([0, 2, 33, 35]) == pytest.approx([0.5, -0.5, 0.5, -0.5])


@pytest.mark.parametrize("check", checks_in(sys.modules[__name__]))
def test_on_one_rank(check, backend_name):
    check(backend_name)


def test_on_several_ranks(check_on_ranks):
    check_on_ranks(2)


@pytest.mark.parametrize("shots", [1, 2])
def test_a_state_that_all_shots_share_agrees_with_their_outcome(shots):
    circuit = simulator.loads(
        "qubit[2] q; bit c; h q[0]; cx q[0], q[1]; c = measure q[0]; reset q[0];"
    )
    seen = set()
    for seed in range(20):
        result = simulator.run(circuit, shots=shots, seed=seed)
        if len(result.counts) == 1:
            seen.update(result.counts)
            assert result.state.amplitudes([2 * int(*result.counts)]) == pytest.approx([1])
    assert seen == {"0", "1"}


def test_values_need_only_the_collapses_that_reach_them():
    circuit = simulator.loads("qubit[9] q; ry(1) q; cx q[7], q[8]; reset q[0:7];")
    out = simulator.estimate(circuit, ["Z8", "Z0"])
    assert out.values == pytest.approx([np.cos(1) ** 2, 1])
    assert out.stats.paths == 2


def test_the_device_leaves_out_measurements_that_nothing_reads():
    @qml.qnode(qml.device("simulator.qubit", wires=10))
    def circuit():
        for wire in range(10):
            qml.RY(1, wire)
        outcomes = [qml.measure(wire, reset=True) for wire in range(9)]
        return qml.expval(qml.X(9)), qml.expval(outcomes[4]), qml.expval(qml.Z(0))

    with qml.Tracker(circuit.device) as tracker:
        assert circuit() == pytest.approx([np.sin(1), np.sin(0.5) ** 2, 1])
    assert tracker.totals["passes"] < 30


def random_program(rng):
    """Text, and the chance of each outcome from Qiskit's Statevector taken down every path."""
    text, paths = "qubit[4] q; bit[3] c;", [((0, 0, 0), Statevector.from_int(0, 16))]

    def collapsed(qubit, reset):
        for bits, state in paths:
            for found in (0, 1):
                kraus = np.outer(np.eye(2)[0 if reset else found], np.eye(2)[found])
                if np.linalg.norm((after := state.evolve(Operator(kraus), [qubit])).data) > 1e-9:
                    yield bits, found, after

    for kind in [*["ry"] * 4, *rng.choice(["ry", "cx", "measure", "reset", "if"], 9), "measure"]:
        (a, b), bit, angle = rng.permutation(4)[:2].tolist(), rng.integers(3), rng.uniform(1, 2)
        if kind == "measure":
            text += f"c[{bit}] = measure q[{a}];"
            paths = [((*c[:bit], f, *c[bit + 1 :]), s) for c, f, s in collapsed(a, False)]
        elif kind == "reset":
            text += f"reset q[{a}];"
            paths = [(c, s) for c, _, s in collapsed(a, True)]
        elif kind == "if":
            text += f"if (c[{bit}]) x q[{a}];"
            paths = [(c, s.evolve(XGate(), [a]) if c[bit] else s) for c, s in paths]
        else:
            text += f"ry({angle}) q[{a}];" if kind == "ry" else f"cx q[{a}], q[{b}];"
            gate = (RYGate(angle), [a]) if kind == "ry" else (CXGate(), [a, b])
            paths = [(c, s.evolve(*gate)) for c, s in paths]
    chances = {}
    for bits, state in paths:
        key = "".join(map(str, bits[::-1]))
        chances[key] = chances.get(key, 0) + np.linalg.norm(state.data) ** 2
    return text, chances


def test_random_programs_keep_their_distributions():
    rng, shots = np.random.default_rng(0), 20_000
    for seed in range(150):
        text, chances = random_program(rng)
        counts = simulator.sample(simulator.loads(text), shots=shots, seed=seed).counts
        assert counts.keys() <= chances.keys(), text
        if len(chances) > 1:
            expected = [shots * chance for chance in chances.values()]
            assert chisquare([counts.get(key, 0) for key in chances], expected).pvalue > 1e-5, text

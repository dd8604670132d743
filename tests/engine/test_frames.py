"""The kernels and plans of Clifford frames, on circuits with many active qubits."""

import math
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

import simulator
from simulator.distributed.world import World
from tests.differential import by_qasm, oracle
from tests.differential.cases import Channel, Cluster, Gate, If, Measure, Reset
from tests.support import frames
from tests.support.reading import all_alive

SHOTS = 20_000


def tangled(seed, qubits=5, bits=6):
    """A case whose measurements read amplitudes, with rotations that do not commute between."""
    rng, steps = np.random.default_rng(seed), []
    for bit in range(bits):
        for _ in range(8):
            first, second = rng.permutation(qubits)[:2].tolist()
            steps.append(Gate(rng.choice(["h", "s", "sx", "t"]), (first,)))
            steps.append(Gate(rng.choice(["cx", "cz", "iswap"]), (first, second)))
            steps.append(Gate(rng.choice(["rx", "ry", "rz"]), (second,), (rng.uniform(-1, 1),)))
        steps += [Channel("depolarizing", first, 0.05), Measure(second, bit)]
        inner = If(int(rng.integers(bit + 1)), 0, (Gate("y", (first,)),))
        steps += [If(bit, 1, (Gate("x", (first,)), inner)), *[Reset(second)] * (bit % 3 == 1)]
    cluster = Cluster([*range(qubits)], steps, [*range(bits)])
    shape = {"qubits": qubits, "bits": bits, "rows": np.zeros((1, 0))}
    return SimpleNamespace(
        clusters=[cluster], steps=steps, start=None, model=None, misread=None, **shape
    )


def echo(qubits, seed=0):
    """Rotations and their undoing, which an error too rare to happen keeps from cancelling."""
    rng, gates = np.random.default_rng(seed), []
    for layer in range(4):
        gates += [
            f"r{rng.choice([*'xyz'] if layer else ['y'])}({rng.uniform(0.3, 1.2)}) q[{q}];"
            for q in range(qubits)
        ]
        gates += [f"cx q[{a}], q[{b}];" for a, b in pairwise(rng.permutation(qubits))]
    noise = [f"#pragma braket noise depolarizing(1e-15) q[{q}]" for q in range(qubits)]
    undone = [f"inv @ {gate}" for gate in reversed(gates)]
    return simulator.loads("\n".join([f"qubit[{qubits}] q;", *gates, *noise, *undone, "x q[1];"]))


def assert_distribution(result, case):
    expected = result.stats.shots * oracle.distribution(case, ())
    found = np.bincount(result.samples @ (1 << np.arange(case.bits)), minlength=len(expected))
    # Chi squared, with 63 degrees of freedom, passes this with a chance of 1e-6.
    assert ((found - expected) ** 2 / expected).sum() < 132


@pytest.mark.parametrize("way", ["usual", "small tiles", "dense steps"])
@pytest.mark.parametrize("seed", range(3))
def test_shots_have_the_oracles_joint_distribution(backend_name, precision, way, seed):
    case = tangled(seed)
    options = {"backend": backend_name, "precision": precision, "representation": "frame"}
    with frames.running_by(way) as taken:
        result = simulator.sample(
            simulator.loads(by_qasm.text_of(case)), shots=SHOTS, seed=seed, **options
        )
    assert taken == {{"usual": "tiles", "small tiles": "followers"}.get(way, way)}
    assert_distribution(result, case)


@pytest.mark.parametrize("qubits", [11, 12, 16])
def test_an_echo_comes_back_through_every_tile(backend_name, precision, qubits):
    options = {"backend": backend_name, "precision": precision, "representation": "frame"}
    with frames.running_by("usual"):
        result = simulator.sample(echo(qubits), shots=19, seed=1, **options)
    assert result.stats.simulated_qubits == qubits
    assert result.counts == {f"{2:0{qubits}b}": 19}


@pytest.mark.parametrize("qubits", [9, 17])
def test_passes_leave_the_state_whose_values_a_dense_run_gives(backend_name, precision, qubits):
    circuit, options = (
        simulator.loads(all_alive(qubits)),
        {"backend": backend_name, "precision": precision},
    )
    words = [f"{letter}{q} Z{(q + 1) % qubits}" for q in range(qubits) for letter in "XYZ"]
    expected = simulator.estimate(circuit, words, representation="dense", **options).values
    with frames.running_by("one state", tiles=None) as taken:
        found = simulator.estimate(circuit, words, representation="frame", **options).values
    assert "one state" in taken and np.abs(expected).max() > 0.01
    assert found == pytest.approx(expected, abs={"double": 1e-12, "single": 1e-5}[precision])


def test_a_shot_does_not_depend_on_how_its_plan_is_cut(backend_name):
    circuit, samples = simulator.loads(by_qasm.text_of(tangled(5))), []
    for way, backend in (("usual", "cpu"), ("small tiles", backend_name)):
        with frames.running_by(way):
            options = {"backend": backend, "representation": "frame"}
            samples.append(simulator.sample(circuit, shots=500, seed=3, **options).samples)
    assert (samples[0] == samples[1]).all()


def test_thousands_of_unlikely_outcomes_underflow_no_amplitude(backend_name, precision):
    rounds = "ry(0.7) q[1]; cx q[1], q[0]; rx(0.3) q[1]; c[i] = measure q[1]; reset q[1];"
    text = f"qubit[2] q; bit[3000] c; ry(0.4) q[0]; for int i in [0:2999] {{ {rounds} }}"
    options = {"backend": backend_name, "precision": precision, "representation": "frame"}
    samples = simulator.sample(simulator.loads(text), shots=200, seed=1, **options).samples
    late = samples[:, 2000:].mean(axis=1)
    assert late.std() > 0 and abs(late.mean() - (1 - math.cos(0.7) * math.cos(0.3)) / 2) < 0.01


@pytest.mark.parametrize(
    ("gates", "active"),
    [
        ("rz(pi/2) q; sx q; rz(-3*pi/2) q; u(pi/2, 0, pi) q; p(1.5707963267949) q;", 0),
        ("h q; t q; cx q[0], q[1]; cx q[0], q[1]; t q; h q;", 0),
        ("h q; u(pi, 0.3, 0.3) q; crz(pi) q[0], q[1]; h q;", 0),
        ("h q; t q;", 0),
        ("t q; h q;", 0),
        ("h q; rz(pi/2 + 1e-9) q[0]; h q;", 1),
        ("h q; t q; h q;", 1),
        ("h q; ccz q[0], q[1], q[2]; h q;", 3),
    ],
)
def test_only_rotations_that_matter_take_an_active_qubit(gates, active):
    result = simulator.sample(
        simulator.loads(f"qubit[3] q; {gates}"), shots=9, representation="frame"
    )
    assert result.stats.simulated_qubits == active


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("coherent_d5_r5", 11),
        ("coherent_d7_r7", 22),
        ("coherent_d9_r9", 41),
        ("cultivation_d5", 10),
    ],
)
def test_the_search_finds_a_narrow_order_for_codes(cli, outside_circuits, name, most):
    pytest.importorskip("stim")
    text = cli("plan", outside_circuits / "stim" / f"{name}.stim", "--backend", "cuda").stdout
    assert int(text.partition("k = ")[2].split()[0]) <= most
    assert "shots a second" in text


def test_shots_are_dealt_and_a_large_frame_is_split(check_on_ranks):
    check_on_ranks(4, sharing=("chosen",))


def check_every_number_of_ranks_takes_the_same_shots(backend_name):
    from mpi4py import MPI

    circuit = simulator.loads(by_qasm.text_of(tangled(5)))
    options = {"shots": 1001, "seed": 3, "backend": backend_name, "representation": "frame"}
    with frames.running_by("usual"):
        dealt, alone = (
            simulator.sample(circuit, comm=own, **options) for own in (None, MPI.COMM_SELF)
        )
    assert (dealt.samples == alone.samples).all()
    assert (dealt.stats.active_ranks, dealt.stats.ranks_per_state) == (World.of().size, 1)


def check_a_frame_that_fits_no_rank_is_split(backend_name):
    qubits = 19 if backend_name == "cpu" else 27
    options = {"backend": backend_name, "representation": "frame", "gpu_memory": 15 << qubits}
    result = simulator.sample(echo(qubits), shots=3, **options)
    assert result.counts == {f"{2:0{qubits}b}": 3}
    assert result.stats.ranks_per_state == World.of().size and result.stats.exchanges


def check_a_split_frame_collapses_on_all_ranks(backend_name):
    case, options = tangled(1, qubits=7), {"backend": backend_name, "representation": "frame"}
    with frames.running_by("dense steps") as taken:
        result = simulator.sample(
            simulator.loads(by_qasm.text_of(case)), shots=4096, seed=1, **options
        )
    assert "split frame" in taken
    assert_distribution(result, case)

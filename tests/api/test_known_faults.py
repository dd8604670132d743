"""Faults that have been seen in other distributed simulators, against Qiskit's Statevector."""

import functools
import itertools

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, ParameterVector
from qiskit.circuit.library import C3SXGate, C3XGate, C4XGate, get_standard_gate_name_mapping
from qiskit.quantum_info import Statevector, random_statevector, random_unitary

import simulator
from tests.support.jobs_worker import TOLERANCES, Job, answer_jobs

# The smallest shard. With an array as the initial state, all qubits above it start out global.
LOCAL = 4
GATES = [
    *(gate for gate in get_standard_gate_name_mapping().values() if isinstance(gate, Gate)),
    *(kind() for kind in (C3XGate, C3SXGate, C4XGate)),
]
SEEDS = (0, 2**31, 2**63)


def with_angles(gate, rng):
    return gate.base_class(*rng.uniform(-7, 7, len(gate.params)))


def against_qiskit(circuit, dense=True, **options):
    size = 2**circuit.num_qubits
    start = random_statevector(size, seed=size) if dense else Statevector.from_int(0, size)
    options["initial_state"] = start.data if dense else None
    return Job(simulator.from_qiskit(circuit), start.evolve(circuit).data, options)


def random_circuit(qubits, count, seed):
    """Standard gates and matrices, some under further controls, with many X gates between them."""
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(qubits, global_phase=seed)
    fitting = [gate for gate in GATES if 0 < gate.num_qubits <= qubits]
    for _ in range(count):
        gate, order = with_angles(fitting[rng.integers(len(fitting))], rng), rng.permutation(qubits)
        if rng.random() < 0.1:
            gate = random_unitary(2**gate.num_qubits, seed=rng).to_instruction()
        elif rng.random() < 0.2 and gate.num_qubits + 2 <= min(qubits, 4):
            gate = gate.control(2, ctrl_state=int(rng.integers(4)), annotated=True)
        circuit.append(gate, order[: gate.num_qubits].tolist())
        if rng.random() < 0.3:
            circuit.x(int(order[0]))
    return circuit


def placed_gates(ranks):
    rng, spread = np.random.default_rng(ranks), ranks.bit_length() - 1
    for number, gate in enumerate(GATES):
        for is_global in itertools.product((False, True), repeat=gate.num_qubits):
            if gate.num_qubits - LOCAL <= sum(is_global) <= spread:
                free = rng.permutation(LOCAL).tolist(), (LOCAL + rng.permutation(spread)).tolist()
                circuit = QuantumCircuit(LOCAL + spread)
                circuit.append(with_angles(gate, rng), [free[side].pop() for side in is_global])
                yield (number, gate.name, is_global), against_qiskit(circuit)


def crowded_circuits(ranks):
    for qubits in range(1, 8):
        yield qubits, against_qiskit(random_circuit(qubits, 12, qubits), dense=qubits % 2)
    for target in (0, 6):
        circuit = QuantumCircuit(7)
        circuit.mcx([qubit for qubit in range(7) if qubit != target], target)
        yield ("mcx", target), against_qiskit(circuit)


def random_circuits(ranks):
    # The larger sizes give a shard several tiles.
    for seed, qubits in enumerate([5, 6, 7, 7, 8, 8, 9, 10, 12, 16], start=10 * ranks):
        circuit = random_circuit(qubits, 60, seed)
        yield seed, against_qiskit(circuit, dense=seed % 2)
        yield (seed, "single"), against_qiskit(circuit, dense=1 - seed % 2, precision="single")


def changing_angles(ranks):
    angles, circuit = ParameterVector("t", 4), QuantumCircuit(7)
    for qubit in range(7):
        circuit.rx(angles[0], qubit)
        circuit.cry(angles[1], qubit, (qubit + 3) % 7)
        circuit.u(angles[2], 0, 0, qubit)
        circuit.rxx(angles[3], qubit, (qubit + 1) % 7)
    free = simulator.from_qiskit(circuit)
    for values in ([0.0] * 4, [0.3, 1.1, -0.7, 2.0], [np.pi] * 4):
        expected = Statevector(circuit.assign_parameters(values)).data
        inputs = {angle.name: value for angle, value in zip(angles, values, strict=True)}
        yield str(values), Job(free, expected, {"inputs": inputs})


def coin_tosses(ranks):
    circuit = simulator.loads(
        "qubit[7] q; bit[7] a; bit[7] b; h q; a = measure q; x q; h q[6]; b = measure q;"
    )
    for seed, attempt in itertools.product((None, *SEEDS), (0, 1)):
        yield (seed, attempt), Job(circuit, "counts", {"shots": 5, "seed": seed})


def sparse_states(ranks):
    start = np.zeros(128, np.complex64)
    start[[77, 127]] = np.float32(0.9999995 * 0.6), np.float32(0.9999995 * 0.8)
    options = {"shots": 10**7, "seed": 1, "precision": "single", "initial_state": start}
    yield "counts", Job(simulator.loads("qubit[7] q; z q[6];"), "counts", options)


RANKS = {
    placed_gates: (1, 2, 4, 8),
    crowded_circuits: (3, 4, 6, 8),
    random_circuits: (1, 2, 4, 8),
    changing_angles: (1, 4),
    coin_tosses: (3, 4),
    sparse_states: (4,),
}


@pytest.fixture(scope="module")
def launch(on_ranks):
    """All families of jobs for a back end and a rank count share one launch."""

    @functools.cache
    def answers(backend_name, ranks):
        families = [family for family, counts in RANKS.items() if ranks in counts]
        jobs = {(family, name): job for family in families for name, job in family(ranks)}
        for job in jobs.values():
            job.options["backend"] = backend_name
        return jobs, answer_jobs(on_ranks, ranks, jobs)

    return answers


@pytest.fixture
def answers_to(launch, backend_name, ranks):
    jobs, answers = launch(backend_name, ranks)
    return lambda family: [(key[1], jobs[key], answers[key]) for key in jobs if key[0] is family]


def assert_all_right(answers):
    assert answers
    assert not {
        name: error
        for name, job, error in answers
        if not error < TOLERANCES[job.options.get("precision", "double")]
    }


@pytest.mark.parametrize("ranks", RANKS[placed_gates])
def test_every_gate_is_right_with_its_operands_local_or_global(answers_to):
    assert_all_right(answers_to(placed_gates))


@pytest.mark.parametrize("ranks", RANKS[crowded_circuits])
def test_any_rank_count_works_however_few_the_qubits(answers_to):
    assert_all_right(answers_to(crowded_circuits))


@pytest.mark.parametrize("ranks", RANKS[random_circuits])
def test_random_circuits_keep_each_x_on_its_side_of_a_control(answers_to):
    assert_all_right(answers_to(random_circuits))


@pytest.mark.parametrize("ranks", RANKS[changing_angles])
def test_a_plan_first_made_for_zero_angles_serves_others(answers_to):
    assert_all_right(answers_to(changing_angles))


@pytest.mark.parametrize("ranks", RANKS[coin_tosses])
def test_ranks_agree_on_outcomes_and_only_a_seed_repeats_them(answers_to):
    counts = {name: answer for name, _, answer in answers_to(coin_tosses)}
    assert all(counts[seed, 0] == counts[seed, 1] for seed in SEEDS)
    assert len({str(answer) for answer in counts.values()}) == len(SEEDS) + 2
    for key in itertools.chain(*counts.values()):
        later, earlier = (int(register, 2) for register in key.split())
        assert (later ^ earlier) & 0b111111 == 0b111111


@pytest.mark.parametrize("ranks", RANKS[sparse_states])
def test_empty_ranks_and_a_norm_under_one_lose_no_shot_and_invent_none(answers_to):
    ((_, _, counts),) = answers_to(sparse_states)
    assert counts.keys() == {f"{77:07b}", "1111111"}
    assert sum(counts.values()) == 10**7
    assert counts["1111111"] == pytest.approx(6.4e6, abs=8000)


def test_a_measurement_with_no_bit_does_not_stand_for_an_implied_one():
    circuit = simulator.loads("qubit[2] q; x q[1]; measure q[1]; x q[1];")
    assert simulator.sample(circuit, shots=9).counts == {"00": 9}

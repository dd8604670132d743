"""What the caches hold changes neither results, nor draws, nor the work that ranks must share."""

import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp, random_pauli_list

import simulator
from simulator import caches
from simulator.distributed.world import World
from simulator.engine.plans import planning
from simulator.qiskit import EstimatorV2
from tests.support import noise_oracle

FEED_FORWARD = """
include "stdgates.inc";
gate mix a, b { s a; h a; cx a, b; }
qubit[5] q; bit[5] c;
for int i in [0:3] {
  h q[0]; cx q[0], q[1]; pow(0.3) @ swap q[1], q[2];
  c[0] = measure q[0];
  if (c[0]) { ry(0.4) q[1]; }
  pow(0.7) @ mix q[1], q[2]; cx q[1], q[3]; cx q[2], q[4];
}
c = measure q;
"""


pytestmark = pytest.mark.usefixtures("empty_caches")


def noisy_feed_forward():
    noise = simulator.Noise(one_qubit=0.02, two_qubit=0.05, readout=0.01)
    result = simulator.sample(simulator.loads(FEED_FORWARD), shots=200, seed=1, noise=noise)
    return result.counts, result.stats.passes


def aer_noise():
    rng = np.random.default_rng(2)
    circuit, model = noise_oracle.random_circuit(rng, 5, 30), noise_oracle.random_model(rng, 5)
    options = {"noise": model, "trajectories": 50, "seed": 3}
    return simulator.estimate(simulator.from_qiskit(circuit), "Z0", **options).values.tolist()


def qiskit_energy():
    circuit = QuantumCircuit(12)
    for qubit in range(11):
        circuit.ry(0.3 + qubit, qubit)
        circuit.cx(qubit, qubit + 1)
    operator = SparsePauliOp(random_pauli_list(12, 150, seed=4, phase=False))
    return EstimatorV2().run([(circuit, operator)]).result()[0].data.evs.tolist()


def pennylane_batch():
    def tape(seed):
        weights = np.random.default_rng(seed).random((2, 3, 3))
        noise = [qml.AmplitudeDamping(0.2, wire) for wire in range(3)]
        layers = qml.StronglyEntanglingLayers(weights, range(3))
        return qml.tape.QuantumScript([layers, *noise], [qml.sample(wires=range(3))], shots=20)

    device = qml.device("simulator.qubit", wires=3, seed=5)
    with qml.Tracker(device) as tracker:
        samples = qml.execute([*map(tape, range(4))], device)
    return np.array(samples).tolist(), tracker.totals["passes"]


@pytest.mark.parametrize("call", [noisy_feed_forward, aer_noise, qiskit_energy, pennylane_batch])
def test_results_are_the_same_under_any_budget(call):
    cold, warm = call(), call()
    assert caches.used_bytes()
    assert warm == cold
    for budget in (8 * caches.ENTRY_BYTES, 0):
        caches.set_budget(budget)
        assert call() == cold
        assert caches.used_bytes() <= budget


def check_ranks_with_different_budgets_agree(backend_name):
    calls = noisy_feed_forward, aer_noise, pennylane_batch
    expected = [call() for call in calls]
    caches.set_budget(caches.BUDGET * World.of().rank)
    assert [call() for call in calls] == expected
    caches.set_budget(caches.BUDGET)


def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2, sharing=["chosen", "split"])


def test_a_plan_and_its_adjoints_stay_though_they_exceed_the_budget(monkeypatch):
    made, plan = [], planning.Plan
    monkeypatch.setattr(planning, "Plan", lambda *args: made.append(args) or plan(*args))
    body = "ry(t) q[0]; cx q[0], q[1]; rx(t) q[1];" * 1000
    circuit = simulator.loads(f'include "stdgates.inc"; input float t; qubit[2] q; {body}')
    caches.set_budget(200_000)
    for angle in (0.1, 0.2):
        simulator.estimate(circuit, "Z0 Z1", inputs={"t": angle}, gradient=True)
    assert [len(gates) * planning._GATE_BYTES > 200_000 for gates, *_ in made] == [True, True]

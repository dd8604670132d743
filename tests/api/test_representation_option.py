"""The option `representation` in every interface, and the facts of the states in `stats`."""

import json

import cirq
import pennylane as qml
import pytest
from qiskit import QuantumCircuit

import simulator
from simulator.cirq import Simulator
from simulator.engine import forecast, running
from simulator.engine.methods import Choice
from simulator.pennylane import SimulatorQubit
from simulator.qiskit import EstimatorV2, SamplerV2, SimulatorBackend

GHZ = "qubit[6] q; h q[0]; for int i in [1:5] { cx q[0], q[i]; }"
FACTS = ("representation", "simulated_amplitudes", "ranks_per_state")


def flipped(qubits=1):
    circuit = QuantumCircuit(qubits)
    circuit.x(range(qubits))
    circuit.measure_all()
    return circuit


CALLS = {
    "run": lambda **own: simulator.run(flipped(), **own),
    "sample": lambda **own: simulator.sample(flipped(), **own),
    "estimate": lambda **own: simulator.estimate(flipped(), "Z0", **own),
    "evolve": lambda **own: simulator.evolve("Z0", 1, **own),
    "ground_state": lambda **own: simulator.ground_state("Z0", **own),
    "pennylane": lambda **own: SimulatorQubit(1, **own).execute(
        qml.tape.QuantumScript([qml.X(0)], [qml.probs()])
    ),
    "backend": lambda **own: SimulatorBackend(**own).run(flipped()).result(),
    "sampler": lambda **own: SamplerV2(options={"run_options": own}).run([flipped()]).result(),
    "estimator": lambda **own: (
        EstimatorV2(options={"backend_options": own}).run([(QuantumCircuit(1), "Z")]).result()
    ),
    "cirq": lambda **own: Simulator(**own).run(cirq.Circuit(cirq.measure(cirq.q(0)))),
}


@pytest.fixture
def asked(monkeypatch):
    """The representations that reach the choice of methods."""
    seen, choices_for = [], running.choices_for

    def spy(job, resources):
        seen.append(resources.representation)
        return choices_for(job, resources)

    for module in (running, forecast):
        monkeypatch.setattr(module, "choices_for", spy)
    return seen


@pytest.mark.parametrize("name", CALLS)
def test_the_option_reaches_the_choice_of_methods(asked, name):
    CALLS[name]()
    CALLS[name](representation="dense")
    assert asked == ["auto", "dense"]


@pytest.mark.parametrize("name", CALLS)
def test_an_unknown_representation_is_refused_with_the_choices(name):
    with pytest.raises(simulator.InputError, match=r"'sparse'.*auto.*dense.*sector"):
        CALLS[name](representation="sparse")


@pytest.mark.parametrize("command", ["run", "plan"])
def test_the_commands_take_the_option_and_report_the_state(cli, asked, command):
    done = cli(command, "-", "--json", "--representation", "dense", input=GHZ.encode())
    assert [json.loads(done.stdout)[key] for key in FACTS] == ["dense", 64, 1]
    assert asked == ["dense"]


def test_a_density_matrix_counts_its_entries():
    stats = simulator.estimate(flipped(2), "Z0 Z1", noise=simulator.Noise(0.1)).stats
    assert stats.simulated_amplitudes == 4**stats.simulated_qubits


def test_one_sector_among_several_states_is_reported(monkeypatch):
    name = property(lambda choice: "sector" if choice.bits == 3 else "dense")
    monkeypatch.setattr(Choice, "representation_name", name)
    results = SimulatorBackend().run([flipped(3), flipped(2)]).result().results
    facts = [[own.metadata[key] for key in FACTS] for own in results]
    assert facts == [["sector", 8, 1], ["dense", 4, 1]]
    circuit = simulator.loads("""input int n; qubit[4] q; bit c; h q[0];
        for int i in [1:n] { cx q[i - 1], q[i]; ry(0.3) q[i]; cx q[i], q[0]; }
        c = measure q[0];""")
    first, *_ = simulator.sample(circuit, inputs=[{"n": 1}, {"n": 2}, {"n": 3}])
    assert [first.stats[key] for key in FACTS] == ["sector", 16, 1]

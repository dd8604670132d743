"""Asking a case through Qiskit's back end, primitives and gradient."""

from unittest import mock

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import AnnotatedOperation, Parameter, library
from qiskit.quantum_info import Kraus, SparsePauliOp
from qiskit.synthesis import MatrixExponential

from simulator.frontends.qiskit import evolution
from simulator.qiskit import AdjointGradient, EstimatorV2, SamplerV2, SimulatorBackend
from tests.differential import asking
from tests.differential.cases import Channel, Gate, Measure, MixedState, Reset
from tests.differential.oracle import kraus_operators

_KINDS = {name: gate.base_class for name, gate in library.get_standard_gate_name_mapping().items()}


def _evolution(terms, time):
    operator = SparsePauliOp.from_list([(word[::-1], factor) for factor, word in terms])
    gate = library.PauliEvolutionGate(operator, time, synthesis=MatrixExponential())
    # The gate's own methods give other evolutions, whereas an annotated one gets modifiers.
    return AnnotatedOperation(gate, []) if len(terms) == 3 else gate


def _append(circuit, step, inputs):
    if isinstance(step, Gate):
        angles = asking.angles_of(step, inputs)
        gate = _evolution(step.terms, *angles) if step.terms else _KINDS[step.name](*angles)
        # The plain inverse of iswap is a defined gate, whose body would take the model's errors.
        gate = gate.inverse(annotated=step.name == "iswap") if step.inverse else gate
        if step.controls:
            state = sum(on << bit for bit, on in enumerate(step.controls))
            gate = gate.control(len(step.controls), ctrl_state=state, annotated=True)
        circuit.append(gate, step.qubits)
    elif isinstance(step, Channel):
        circuit.append(Kraus(kraus_operators(step.name, step.chance)), [step.qubit])
    elif isinstance(step, MixedState):
        setting = QuantumCircuit(len(step.qubits))
        setting.set_density_matrix(step.matrix)
        circuit.compose(setting, step.qubits[::-1], inplace=True)
    elif isinstance(step, Measure):
        circuit.measure(step.qubit, step.bit)
    elif isinstance(step, Reset):
        circuit.reset(step.qubit)
    else:
        block = circuit.while_loop if step.repeats else circuit.if_test
        with block((circuit.clbits[step.bit], step.value)):
            for inner in step.steps:
                _append(circuit, inner, inputs)


def _circuit(case, inputs):
    circuit = QuantumCircuit(case.qubits, *[case.bits] * bool(case.bits))
    if case.start is not None and case.variant % 3:
        prepare = circuit.initialize if case.variant % 3 == 1 else circuit.prepare_state
        # Under a model, the gates that `prepare_state` is made of would take errors.
        (circuit.initialize if case.model else prepare)(case.start, case.clusters[0].qubits)
    elif case.start is not None:
        circuit.initialize(asking.whole_start(case))
    for step in case.steps:
        _append(circuit, step, inputs)
    return circuit


def _observable(case, terms):
    listed = [("".join(word.values()), [*word], factor) for factor, word in terms]
    return SparsePauliOp.from_sparse_list(listed, case.qubits)


# Clusters are so narrow that their evolutions would be matrices.
@mock.patch.multiple(evolution, MATRIX_QUBITS={}, EIGENBASIS_QUBITS=0)
def answer(case, options):
    settings = {name: options[name] for name in options.keys() - {"backend"}}
    settings |= {"device": "CPU" if options["backend"] == "cpu" else "GPU", "shots": asking.SHOTS}
    settings |= {"noise_model": asking.aer_model(case), "seed_simulator": case.seed}
    settings["method"] = "density_matrix" if case.question == "values" else "automatic"
    keywords = {"options": {"backend_options": settings}}
    observables = [_observable(case, terms) for terms in case.observables]
    rows = case.rows.tolist()
    # Circuits that are bound beforehand have their angles lifted again, and share a conversion.
    if case.question != "gradient" and (case.variant % 2 or not asking.has_inputs(case.steps)):
        pubs = [(_circuit(case, row), None) for row in rows]
    else:
        circuit = _circuit(case, [Parameter(f"a{number}") for number in range(len(rows[0]))])
        pubs = [(circuit, row) for row in rows]
    if case.question == "gradient":
        triples = [(circuit, own, row) for circuit, row in pubs for own in observables]
        found = AdjointGradient(EstimatorV2(**keywords)).run(*zip(*triples, strict=True)).result()
        return np.reshape(found.gradients, (len(rows), len(observables), -1))
    if case.question != "counts":
        # A sum whose terms cancel is no observable to Qiskit.
        shifted = [own + SparsePauliOp("I" * case.qubits) for own in observables]
        results = EstimatorV2(**keywords).run([(c, shifted, row) for c, row in pubs]).result()
        return np.array([result.data.evs for result in results]) - 1
    if pubs[0][1] is None and case.variant % 4 == 1:
        result = SimulatorBackend(**settings).run([c for c, _ in pubs], memory=True).result()
        shots = [
            np.array([*map(list, result.get_memory(n))])[:, ::-1] == "1" for n in range(len(pubs))
        ]
    else:
        results = SamplerV2(**keywords).run(pubs, shots=asking.SHOTS).result()
        shots = [result.data.c.to_bool_array(order="little") for result in results]
    return np.array([*map(asking.tally, shots)])

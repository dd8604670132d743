"""The sampler and the estimator, beside Qiskit's own and Aer's."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import Gate, Parameter, library
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparseObservable, SparsePauliOp, hellinger_fidelity
from qiskit_aer import AerSimulator, noise
from qiskit_aer import primitives as aer

import simulator
from simulator.qiskit import AdjointGradient, EstimatorV2, SamplerV2, SimulatorBackend

ANSATZ = library.efficient_su2(4, reps=1)
WORDS = ["XYZI", "ZZII", "IIXX"]


def values(*shape):
    return np.random.default_rng(len(shape)).normal(size=(*shape, ANSATZ.num_parameters))


def on(device):
    return {"backend_options": {"device": device}}


def test_pubs_broadcast_as_in_qiskit_and_share_one_job(device, jobs):
    pubs = [
        (ANSATZ, [[word] for word in WORDS], values(5)),
        (ANSATZ.copy(), WORDS, values(2, 3)),
        (ANSATZ, {"XXII": 0.5, "IIIZ": 2}, values()),
    ]
    found = EstimatorV2(options=on(device)).run(pubs).result()
    for ours, expected in zip(found, StatevectorEstimator().run(pubs).result(), strict=True):
        assert ours.data.evs.shape == ours.data.stds.shape == expected.data.evs.shape
        np.testing.assert_allclose(ours.data.evs, expected.data.evs, atol=1e-12)
        assert not ours.data.stds.any()
    assert jobs == [12]


def test_rows_with_large_observables_of_their_own_run_apart(jobs):
    rng, words = np.random.default_rng(1), [a + b for a in "IXYZ" for b in "IXYZ"]
    sums = [
        SparsePauliOp([a + b for a in words for b in words], rng.normal(size=256)) for _ in "ab"
    ]
    pub = ANSATZ, sums, values(2)
    ours, expected = (own.run([pub]).result()[0] for own in (EstimatorV2(), StatevectorEstimator()))
    np.testing.assert_allclose(ours.data.evs, expected.data.evs, atol=1e-11)
    assert jobs == [1, 1]


def test_projectors_and_empty_pubs():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    pubs = [(circuit, SparseObservable("0+")), (ANSATZ, "ZIII", values(0))]
    projector, empty = EstimatorV2().run(pubs).result()
    assert projector.data.evs == pytest.approx(1)
    assert empty.data.evs.shape == (0,)


def test_a_precision_adds_independent_errors_of_its_size():
    pub = QuantumCircuit(1), ["Z"] * 2000
    first, second = EstimatorV2(seed=1).run([pub, pub], precision=0.1).result()
    assert (first.data.evs - 1).std() == pytest.approx(0.1, rel=0.1)
    assert abs(np.corrcoef(first.data.evs, second.data.evs)[0, 1]) < 0.1
    assert (first.data.stds == 0.1).all()


def test_registers_have_the_bits_of_qiskits_sampler(device):
    first, second = ClassicalRegister(3, "a"), ClassicalRegister(11, "b")
    alias = ClassicalRegister(name="c", bits=[second[9], first[0]])
    circuit = QuantumCircuit(QuantumRegister(4), first, second, alias)
    circuit.compose(library.real_amplitudes(4, reps=0), inplace=True)
    circuit.measure(range(4), [first[0], first[2], second[9], second[1]])
    pub = circuit, np.random.default_rng(0).integers(2, size=(2, 3, 4)) * np.pi, 5
    (ours,), (expected,) = (
        own.run([pub]).result() for own in (SamplerV2(options=on(device)), StatevectorSampler())
    )
    assert dict(ours.data.items()) == dict(expected.data.items())


def test_a_generator_as_the_seed_advances_and_a_number_does_not():
    pub = ANSATZ.measure_all(inplace=False), values()
    for seed, repeats in ((3, True), (np.random.default_rng(3), False)):
        sampler = SamplerV2(seed=seed)
        first, second = (sampler.run([pub]).result()[0].data.meas for _ in range(2))
        assert (first == second) == repeats


def test_a_circuit_that_measures_nothing_leaves_its_bits_zero():
    circuit = QuantumCircuit(1, 2)
    circuit.x(0)
    assert SamplerV2().run([circuit], shots=3).result()[0].data.c.get_counts() == {"00": 3}
    with pytest.warns(UserWarning, match="no classical registers"):
        assert not len(SamplerV2().run([QuantumCircuit(1)]).result()[0].data)


def test_a_misspelt_option_is_refused():
    with pytest.raises(simulator.InputError, match="no option 'backend_option'"):
        SamplerV2(options={"backend_option": {}})


@pytest.fixture(scope="module")
def chip():
    chip = GenericBackendV2(27, coupling_map=[[n, n + 1] for n in range(26)], seed=4)
    # Errors large enough to tell, both above and below what relaxation accounts for.
    for name, factor in (("cx", 8), ("sx", 0.01), ("measure", 20)):
        for found in chip.target[name].values():
            found.error, found.duration = found.error * factor, found.duration * 10
    return chip


def test_the_usual_steps_for_a_chip_match_aer(chip, device):
    circuit = ANSATZ.copy()
    circuit.delay(30, 1, "us")
    circuit.reset(2)
    circuit = transpile(circuit, chip, seed_transpiler=1)
    pub = circuit, [SparsePauliOp(word).apply_layout(circuit.layout) for word in WORDS], values()
    exact = AerSimulator.from_backend(chip, method="density_matrix")
    (ours,) = EstimatorV2.from_backend(chip, options=on(device)).run([pub]).result()
    used = sorted({circuit.find_bit(q).index for one in circuit.data for q in one.qubits})
    expected = circuit.assign_parameters(values())
    for number, observable in enumerate(pub[1]):
        narrow = SparsePauliOp(observable.paulis.delete([*set(range(27)) - set(used)], qubit=True))
        expected.save_expectation_value(narrow, used, str(number))
    data = exact.run(expected).result().data()
    np.testing.assert_allclose(ours.data.evs, [data[key] for key in "012"], atol=1e-9)
    assert np.abs(EstimatorV2().run([pub]).result()[0].data.evs - ours.data.evs).max() > 0.01

    backend = SimulatorBackend.from_backend(chip, device=device)
    measured = transpile(ANSATZ.measure_all(inplace=False), backend, seed_transpiler=1)
    counts = [
        kind.from_backend(own, seed=1).run([(measured, values(), 30000)]).result()[0].data.meas
        for kind, own in ((SamplerV2, backend), (aer.SamplerV2, chip))
    ]
    assert hellinger_fidelity(*(own.get_counts() for own in counts)) > 0.999


def test_noise_on_many_qubits_takes_trajectories_and_reports_their_error():
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.pauli_error([("X", 0.02), ("I", 0.98)]), ["x"])
    circuit = QuantumCircuit(12)
    circuit.x(range(12))
    circuit.cx(range(11), range(1, 12))
    options = {"run_options": {"noise_model": model, "shots": 500, "representation": "dense"}}
    (found,) = EstimatorV2(seed=1, options=options).run([(circuit, "Z" + "I" * 11)]).result()
    assert found.metadata["simulator_metadata"]["method"] == "trajectories"
    assert 0.02 < found.data.stds < 0.05
    assert abs(found.data.evs - 0.96**12) < 4 * found.data.stds


def check_jobs_from_threads_keep_their_results(backend):
    estimator = EstimatorV2(options=on("CPU" if backend == "cpu" else "GPU"))
    pubs = [(ANSATZ, WORDS, row) for row in values(6)]
    with ThreadPoolExecutor(3) as pool:
        found = [*pool.map(lambda pub: estimator.run([pub]).result()[0].data.evs, pubs)]
    expected = [own.data.evs for own in StatevectorEstimator().run(pubs).result()]
    np.testing.assert_allclose(found, expected, atol=1e-12)


def check_all_ranks_get_the_same_random_numbers(backend):
    from mpi4py import MPI

    options = on("CPU" if backend == "cpu" else "GPU")
    shots = SamplerV2(options=options).run([(ANSATZ.measure_all(inplace=False), values(3))])
    noisy = EstimatorV2(options=options).run([(ANSATZ, WORDS, values())], precision=0.1)
    own = shots.result()[0].data.meas.array.tobytes(), noisy.result()[0].data.evs.tobytes()
    assert len(set(MPI.COMM_WORLD.allgather(own))) == 1


@pytest.mark.parametrize("backend_name", ["cpu", "cuda"], indirect=True)
def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)


def test_circuits_that_list_other_parameters_do_not_share_a_conversion():
    angle, pubs = Parameter("p"), []
    for unused in Parameter("a"), Parameter("z"):
        gate, body, circuit = Gate("g", 1, [angle, unused]), QuantumCircuit(1), QuantumCircuit(1)
        body.rx(angle, 0)
        gate.definition = body
        circuit.append(gate, [0])
        pubs.append((circuit, "Z", {angle: 1.0, unused: 0.0}))
    values = [result.data.evs for result in EstimatorV2().run(pubs).result()]
    np.testing.assert_allclose(values, np.cos(1))


def test_observables_that_differ_only_in_their_matrices_have_their_own_gradients():
    qml, sparse = pytest.importorskip("pennylane"), pytest.importorskip("scipy.sparse")
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("p"), 0)
    matrices = [sparse.csr_matrix(np.diag([factor, 0.0])) for factor in (2, 4)]
    observables = [qml.SparseHamiltonian(matrix, [0]) for matrix in matrices]
    found = AdjointGradient().run([circuit] * 2, observables, [[0.5]] * 2).result().gradients
    np.testing.assert_allclose(np.ravel(found), [-np.sin(0.5), -2 * np.sin(0.5)])

"""Confusion maps, state preparations, channels with keys, and Cirq's tolerance."""

import pickle
import warnings
from itertools import pairwise

import cirq
import numpy as np
import pytest
import sympy

import simulator
from simulator.cirq import Simulator

Q = cirq.LineQubit.range(24)
SHOTS = 20_000
ONE = np.array([[0.9, 0.1], [0.3, 0.7]])
TWO = np.random.default_rng(1).dirichlet([1] * 4, 4)
TURNS = [cirq.ry(angle)(qubit) for angle, qubit in zip((0.9, 2.0, 1.3), Q, strict=False)]
CONFUSED = cirq.measure(
    *Q[:3], key="m", invert_mask=(True, True), confusion_map={(2, 0): TWO, (1,): ONE}
)


def confused_shares():
    """The distribution of CONFUSED after TURNS, whose bits are inverted last."""
    true = np.abs(cirq.Circuit(TURNS).final_state_vector().reshape(2, 2, 2)) ** 2
    return np.einsum("abc,cazx,by->xyz", true, TWO.reshape((2,) * 4), ONE)[::-1, ::-1].ravel()


def shares(values, size):
    return np.bincount(values, minlength=size) / len(values)


def test_confusions_come_before_the_invert_mask(backend_name):
    circuit = cirq.Circuit(TURNS, CONFUSED)
    result = Simulator(seed=1, backend=backend_name).run(circuit, repetitions=SHOTS)
    np.testing.assert_allclose(shares(result.data["m"], 8), confused_shares(), atol=0.012)
    converted = pickle.loads(pickle.dumps(simulator.from_cirq(circuit)))
    own = simulator.run(converted, shots=SHOTS, seed=1, backend=backend_name)
    np.testing.assert_allclose(shares(own.samples @ [4, 2, 1], 8), confused_shares(), atol=0.012)
    assert own.counts["110"] == (own.samples == [0, 1, 1]).all(axis=1).sum()
    assert (converted.qubits, own.stats.paths) == (3, 1)


def test_conditions_read_the_confused_bits_and_the_qubits_keep_the_true_ones(backend_name):
    copies = [cirq.X(Q[3 + n]).with_classical_controls(sympy.IndexedBase("m")[n]) for n in range(3)]
    circuit = cirq.Circuit(TURNS, CONFUSED, copies)
    circuit += cirq.measure(*Q[3:6], key="copy"), cirq.measure(*Q[:3], key="true")
    data = Simulator(seed=1, backend=backend_name).run(circuit, repetitions=SHOTS).data
    assert (data["m"] == data["copy"]).all()
    np.testing.assert_allclose(shares(data["m"], 8), confused_shares(), atol=0.012)
    true = np.abs(cirq.Circuit(TURNS).final_state_vector()) ** 2
    np.testing.assert_allclose(shares(data["true"], 8), true, atol=0.012)


def test_expectation_values_average_over_confusions_exactly():
    flip = cirq.X(Q[3]).with_classical_controls(sympy.Eq(sympy.Symbol("m"), 5))
    circuit = cirq.Circuit(TURNS, CONFUSED, flip, cirq.Moment(cirq.I.on_each(Q[:3])))
    (found,) = Simulator().simulate_expectation_values(
        circuit, cirq.Z(Q[3]), initial_state=np.eye(16)[0]
    )
    assert found == pytest.approx(1 - 2 * confused_shares()[5], abs=1e-12)


@pytest.mark.parametrize("is_read", [False, True])
def test_overlapping_maps_each_see_the_true_bits(is_read):
    maps = {(0, 1): np.eye(4)[[1, 2, 3, 0]], (1, 2): np.eye(4)[[2, 0, 3, 1]], (0,): np.eye(2)[::-1]}
    circuit = cirq.Circuit(cirq.measure(*Q[:3], key="m", invert_mask=(0, 1), confusion_map=maps))
    circuit += [cirq.X(Q[0]).with_classical_controls("m")] * is_read
    for start in range(8):
        ours, cirqs = (
            own.simulate(circuit, initial_state=start) for own in (Simulator(), cirq.Simulator())
        )
        assert ours.measurements["m"].tolist() == cirqs.measurements["m"].tolist()
        np.testing.assert_allclose(ours.final_state_vector, cirqs.final_state_vector, atol=1e-12)


@pytest.mark.parametrize(
    ("maps", "words"),
    [
        ({(0, 1): ONE}, "one for 2 qubits is 4 by 4"),
        ({(0,): ONE.T}, "a row of probabilities"),
        ({(0,): [[2, -1], [0, 1]]}, "a row of probabilities"),
        ({(0, 0): TWO}, "names a qubit twice"),
    ],
)
def test_a_faulty_confusion_matrix_is_named(maps, words):
    with pytest.raises(simulator.InputError, match=f"of 'm' on .*{words}"):
        simulator.from_cirq(cirq.Circuit(cirq.measure(*Q[:2], key="m", confusion_map=maps)))


@pytest.mark.parametrize("places", [(3,), (4, 1), (6, 0, 3, 1, 4)])
def test_a_preparation_replaces_qubits_that_are_entangled_with_others(backend_name, places):
    state = cirq.testing.random_superposition(1 << len(places), random_state=1)
    before = cirq.testing.random_circuit(Q[:7], 6, 1, random_state=2)
    circuit = before + cirq.StatePreparationChannel(3 * state).on(*(Q[n] for n in places))
    circuit += cirq.testing.random_circuit(Q[:7], 2, 1, random_state=3)
    matrix = cirq.DensityMatrixSimulator(dtype=np.complex128).simulate(circuit).final_density_matrix
    sums = [cirq.X(a) * cirq.Z(b) + cirq.Y(b) for a, b in pairwise(Q[:7])]
    sums = [*map(cirq.PauliSum.wrap, sums)]
    ours = Simulator(seed=1, backend=backend_name)
    expected = [np.trace(own.matrix(Q[:7]) @ matrix) for own in sums]
    np.testing.assert_allclose(
        ours.simulate_expectation_values(circuit, sums), expected, atol=1e-12
    )
    data = ours.run(circuit + cirq.measure(*Q[:7], key="m"), repetitions=SHOTS).data
    np.testing.assert_allclose(shares(data["m"], 128), matrix.diagonal().real, atol=0.012)


def test_a_wide_preparation_keeps_the_phase_and_the_other_qubits():
    state = cirq.testing.random_superposition(1 << 16, random_state=1)
    circuit = cirq.Circuit(
        cirq.X(Q[0]), cirq.Y(Q[5]), cirq.StatePreparationChannel(state).on(*Q[1:17])
    )
    found = Simulator().simulate(circuit).final_state_vector
    np.testing.assert_allclose(found, np.kron([0, 1j], state), atol=1e-13)


def test_gates_that_a_wide_preparation_erases_make_no_paths():
    state = np.zeros(1 << 20)
    state[[5, 6]] = 1
    circuit = cirq.Circuit(
        cirq.H.on_each(Q[:20]), cirq.T.on_each(Q[:20]), map(cirq.CZ, Q[:19], Q[1:])
    )
    circuit += cirq.StatePreparationChannel(state).on(*Q[:20]), cirq.X(Q[19])
    (found,) = Simulator().simulate_expectation_values(circuit, cirq.Z(Q[18]) * cirq.Z(Q[19]))
    assert found == pytest.approx(1)


def test_a_channel_with_a_key_records_its_operator_and_controls_gates(backend_name):
    unitaries = [cirq.unitary(cirq.DensePauliString(word)) for word in ("II", "XI", "IX")]
    mixture = cirq.MixedUnitaryChannel(zip((0.5, 0.2, 0.3), unitaries, strict=True), key="which")
    decay = cirq.KrausChannel.from_channel(cirq.amplitude_damp(0.4), key="decay")
    circuit = cirq.Circuit(
        mixture.on(Q[1], Q[0]),
        cirq.X(Q[2]).with_classical_controls(sympy.Eq(sympy.Symbol("which"), 2)),
        cirq.measure(Q[2], Q[0], Q[1], key="m"),
        [cirq.H(Q[3]), decay.on(Q[3]), decay.on(Q[3])],
    )
    ours = Simulator(seed=1, backend=backend_name)
    records = ours.run(circuit, repetitions=SHOTS).records
    assert (records["which"].shape, records["decay"].shape) == ((SHOTS, 1, 1), (SHOTS, 2, 1))
    which = records["which"].ravel()
    np.testing.assert_allclose(shares(which, 3), [0.5, 0.2, 0.3], atol=0.012)
    assert (records["m"][:, 0] @ [4, 2, 1] == np.array([0, 1, 6])[which]).all()
    np.testing.assert_allclose(records["decay"].mean(axis=0).ravel(), [0.2, 0.12], atol=0.012)
    states = [np.array([1, 0.6**0.5]) / 1.6**0.5, [1, 0]]
    for result in ours.simulate_sweep(cirq.Circuit(cirq.H(Q[0]), decay(Q[0])), [{}] * 12):
        (index,) = result.measurements["decay"]
        np.testing.assert_allclose(result.final_state_vector, states[index], atol=1e-12)


def test_what_passes_cirqs_own_checks_runs_without_a_warning():
    off, flip = np.diag([1 + 4.9e-6, 1 - 4.9e-6]), cirq.unitary(cirq.X)
    damping = [own @ off for own in cirq.kraus(cirq.amplitude_damp(0.3))]
    single = [own.astype(np.complex64) for own in cirq.kraus(cirq.amplitude_damp(0.3))]
    gates = [
        (cirq.KrausChannel(damping, validate=True), -0.4),
        (cirq.KrausChannel(damping, "key", validate=True), -0.4),
        (cirq.KrausChannel(single, validate=True), -0.4),
        (cirq.MixedUnitaryChannel([(0.7, off), (0.3, flip @ off)], validate=True), -0.4),
        (cirq.MatrixGate(flip @ off), 1),
    ]
    with warnings.catch_warnings(action="error"):
        for gate, expected in gates:
            circuit = cirq.Circuit(cirq.X(Q[0]), gate(Q[0]), cirq.I(Q[0]))
            (found,) = Simulator().simulate_expectation_values(circuit, cirq.Z(Q[0]))
            assert found == pytest.approx(expected, abs=2e-5)


def test_operators_well_past_that_tolerance_are_refused():
    with pytest.raises(simulator.InputError, match="not trace-preserving"):
        simulator.from_cirq(cirq.Circuit(cirq.KrausChannel([np.diag([1, 0.9999])])(Q[0])))


def check_channels(backend):
    test_confusions_come_before_the_invert_mask(backend)
    test_conditions_read_the_confused_bits_and_the_qubits_keep_the_true_ones(backend)
    test_a_preparation_replaces_qubits_that_are_entangled_with_others(backend, (6, 0, 3, 1, 4))
    test_a_channel_with_a_key_records_its_operator_and_controls_gates(backend)


def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)

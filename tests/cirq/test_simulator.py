"""What `simulator.cirq.Simulator` returns, against `cirq.Simulator`."""

import copy
import pickle

import cirq
import numpy as np
import pytest
import sympy

import simulator
from simulator.cirq import Simulator

Q = cirq.GridQubit.rect(2, 2)
T = sympy.Symbol("t")
CIRCUIT = cirq.testing.random_circuit(Q, 8, 1, random_state=1) + cirq.Circuit(cirq.X(Q[1]) ** T)
ORACLE = cirq.Simulator(dtype=np.complex128)


def assert_same_records(circuit, backend, **keywords):
    found = Simulator(backend=backend, **keywords).run(circuit, repetitions=3).records
    expected = cirq.Simulator(**keywords).run(circuit, repetitions=3).records
    assert {k: v.tolist() for k, v in found.items()} == {k: v.tolist() for k, v in expected.items()}


def test_keys_invert_masks_and_repeated_keys(backend_name):
    circuit = cirq.Circuit(
        cirq.X(Q[0]),
        cirq.measure(Q[1], Q[0], Q[2], key="a", invert_mask=(True, True)),
        cirq.CX(Q[0], Q[2]),
        cirq.measure(Q[2], Q[1], Q[0], key="a", invert_mask=(False, True)),
        cirq.H(Q[3]),
        cirq.measure_single_paulistring(-cirq.X(Q[3]), key="x"),
        cirq.measure(Q[0]),
    )
    assert_same_records(circuit, backend_name)
    assert_same_records(circuit, backend_name, noise=cirq.bit_flip(1.0))


def test_classical_control_and_subcircuits(backend_name):
    a, b = sympy.symbols("a b")
    flip = cirq.FrozenCircuit(cirq.X(Q[0]), cirq.measure(Q[0], key="m"))
    half = cirq.FrozenCircuit(cirq.X(Q[3]) ** T, cirq.CX(Q[1], Q[2]))
    circuit = cirq.Circuit(
        cirq.measure(Q[0], Q[1], key="a", invert_mask=(True,)),
        cirq.measure(Q[1], key="b"),
        cirq.X(Q[1]).with_classical_controls(sympy.Eq(a, 2) & (b < 1)),
        cirq.measure(Q[1], key="b"),
        cirq.X(Q[2]).with_classical_controls(cirq.KeyCondition(cirq.MeasurementKey("b"), 0)),
        cirq.X(Q[3]).with_classical_controls("a", "b"),
        cirq.X(Q[0]).with_classical_controls(sympy.IndexedBase("a")[0]),
        cirq.CircuitOperation(flip, repetitions=3, use_repetition_ids=True),
        cirq.CircuitOperation(flip).with_qubits(Q[2]).with_measurement_key_mapping({"m": "n"}),
        cirq.CircuitOperation(half, repetitions=-5, param_resolver={T: 0.2}),
        cirq.measure(*Q, key="end"),
    )
    assert_same_records(circuit, backend_name)


def test_a_loop_repeats_until_its_condition_holds():
    body = cirq.FrozenCircuit(cirq.X(Q[1]), cirq.H(Q[0]), cirq.measure(Q[0], key="m"))
    loop = cirq.CircuitOperation(body, repeat_until=cirq.KeyCondition(cirq.MeasurementKey("m")))
    result = Simulator(seed=1).run(cirq.Circuit(loop, cirq.measure(Q[1], key="odd")), None, 3000)
    assert result.measurements["m"].all()
    assert result.measurements["odd"].mean() == pytest.approx(2 / 3, abs=0.04)


def test_the_samples_of_a_sweep_follow_the_state(backend_name):
    sweep, circuit = cirq.Linspace("t", 0, 1, 3), CIRCUIT + cirq.measure(*Q, key="m")
    results = Simulator(seed=1, backend=backend_name).run_sweep(circuit, sweep, 20000)
    for result, exact in zip(results, ORACLE.simulate_sweep(CIRCUIT, sweep), strict=True):
        shares = np.bincount(result.data["m"], minlength=16) / 20000
        np.testing.assert_allclose(shares, np.abs(exact.final_state_vector) ** 2, atol=0.015)


def test_a_seed_repeats_a_series_of_different_runs():
    circuit = cirq.Circuit(cirq.H(Q[0]), cirq.measure(Q[0]))
    series = [
        [own.run(circuit, None, 64) for _ in "ab"] for own in (Simulator(seed=1), Simulator(seed=1))
    ]
    assert series[0] == series[1]
    assert series[0][0] != series[0][1]


@pytest.mark.parametrize("start", [None, 11, cirq.testing.random_superposition(32, random_state=1)])
def test_states_and_values_follow_the_qubit_order(backend_name, start):
    order, ours = [Q[2], cirq.NamedQubit("idle"), Q[0], Q[3], Q[1]], Simulator(backend=backend_name)
    arguments = {"t": 0.3}, order, start
    expected = ORACLE.simulate(CIRCUIT, *arguments).final_state_vector
    np.testing.assert_allclose(
        ours.simulate(CIRCUIT, *arguments).state_vector(), expected, atol=1e-12
    )
    np.testing.assert_allclose(
        ours.simulate_into_1d_array(CIRCUIT, *arguments)[1], expected, atol=1e-12
    )
    sums = [cirq.X(Q[0]) * cirq.Y(Q[3]) + 0.5j * cirq.Z(Q[1]), cirq.Z(order[1]), cirq.I(Q[0])]
    values = [np.vdot(expected, cirq.PauliSum.wrap(own).matrix(order) @ expected) for own in sums]
    np.testing.assert_allclose(
        ours.simulate_expectation_values(CIRCUIT, sums, *arguments), values, atol=1e-12
    )


def test_amplitudes_of_a_circuit_with_more_qubits_than_a_state_could_have():
    order = [*cirq.LineQubit.range(70), *Q]
    found = Simulator().compute_amplitudes(CIRCUIT, [3, 9, 1 << 73], {"t": 0.3}, order)
    expected = ORACLE.compute_amplitudes(CIRCUIT, [3, 9], {"t": 0.3})
    np.testing.assert_allclose(found, [*expected, 0], atol=1e-12)


def test_simulate_gives_the_state_that_its_measurements_leave(backend_name):
    circuit = cirq.Circuit(cirq.H(Q[0]), cirq.CX(Q[0], Q[1]), cirq.measure(Q[0], key="m"))
    ours, seen = Simulator(seed=1, dtype=np.complex64, backend=backend_name), set()
    for result in ours.simulate_sweep(circuit, [{}] * 12):
        seen.add(bit := int(result.measurements["m"][0]))
        assert result.final_state_vector.dtype == np.complex64
        np.testing.assert_allclose(result.final_state_vector, np.eye(4)[3 * bit], atol=1e-6)
    assert seen == {0, 1}


def test_seeds_are_those_that_cirq_takes():
    expected = np.random.RandomState(5).randint(2**31 - 1)
    np.random.seed(5)
    for seed in (None, 5, np.int64(5), np.random.RandomState(5)):
        assert Simulator(seed=seed).get_seed() == expected
    seeds = [Simulator(seed=np.random.default_rng(seed)).get_seed() for seed in (1, 1, 2)]
    assert seeds[0] == seeds[1] != seeds[2]


def test_a_result_can_do_all_that_cirqs_can():
    ours, expected = (own.simulate(CIRCUIT, {"t": 0.3}) for own in (Simulator(), ORACLE))
    assert pickle.loads(pickle.dumps(ours)) == copy.deepcopy(ours) == ours
    np.testing.assert_allclose(
        ours.bloch_vector_of(Q[1]), expected.bloch_vector_of(Q[1]), atol=1e-6
    )
    state = ours.get_state_containing_qubit(Q[0])
    np.testing.assert_array_equal(state.target_tensor.ravel(), ours.final_state_vector)
    assert "output vector" in str(ours)


def test_values_after_each_moment(backend_name):
    sums, ours = [cirq.Z(Q[1]), cirq.X(Q[0]) + cirq.Y(Q[2])], Simulator(backend=backend_name)
    expected = [
        ORACLE.simulate_expectation_values(CIRCUIT[: index + 1], sums, {"t": 0.3}, Q)
        for index in range(len(CIRCUIT))
    ]
    found = ours.simulate_moment_expectation_values(CIRCUIT, sums, {"t": 0.3})
    np.testing.assert_allclose(found, expected, atol=1e-12)
    found = ours.simulate_moment_expectation_values(CIRCUIT, {5: sums[1], 2: sums[0]}, {"t": 0.3})
    np.testing.assert_allclose(found, [expected[2][:1], expected[5][1:]], atol=1e-12)


def test_terminal_measurements_need_permission_and_then_collapse():
    circuit = cirq.Circuit(cirq.H(Q[0]), cirq.measure(Q[0]))
    with pytest.raises(ValueError, match="terminal measurements"):
        Simulator().simulate_expectation_values(circuit, cirq.X(Q[0]))
    found = Simulator().simulate_expectation_values(
        circuit, cirq.X(Q[0]), permit_terminal_measurements=True
    )
    assert found == [0]


def test_wide_noise_averages_the_repetitions_of_qsims_options():
    line = cirq.LineQubit.range(12)
    circuit = cirq.Circuit(cirq.bit_flip(0.02).on_each(line), map(cirq.CX, line, line[1:]))
    circuit += cirq.bit_flip(0.02).on(extra := cirq.LineQubit(12)), cirq.CX(line[-1], extra)

    def value(*options, **keywords):
        own = Simulator(*options, seed=1, representation="dense", **keywords)
        return own.simulate_expectation_values(circuit, cirq.Z(extra))[0].real

    # A mean of n values of 1 or -1 is a multiple of 2 / n.
    for count, found in (
        (500, value({"r": 500, "f": 4})),
        (1024, value()),
        (1024, value({"r": 1})),
    ):
        assert found == pytest.approx(0.96**13, abs=0.13) and found != pytest.approx(0.96**13)
        assert found * count / 2 == pytest.approx(round(found * count / 2))
    assert abs(value(trajectories=1)) == pytest.approx(1)


def test_outcomes_can_be_added_up():
    qubits = cirq.LineQubit.range(2)
    circuit = cirq.Circuit(cirq.X.on_each(qubits), cirq.measure(*qubits, key="m"))
    assert sum(Simulator().run(circuit, repetitions=300).measurements["m"][:, 0]) == 300
    assert sum(Simulator().simulate(circuit).measurements["m"] * 200) == 400


def test_a_noise_model_sees_the_values_of_a_sweep():
    qubit, times = cirq.LineQubit(0), cirq.Points("t", [100, 1000])
    durations = {cirq.XPowGate: 0.0, cirq.MeasurementGate: 0.0}
    noise = cirq.devices.ThermalNoiseModel(
        {qubit}, durations, cool_rate_GHz=1e-3, require_physical_tag=False
    )
    own = Simulator(noise=noise, seed=1)
    circuit = cirq.Circuit(cirq.X(qubit), cirq.wait(qubit, nanos=sympy.Symbol("t")))
    values = np.ravel(own.simulate_expectation_values_sweep(circuit, cirq.Z(qubit), times))
    np.testing.assert_allclose(values, 1 - 2 * np.exp([-0.1, -1]), atol=1e-9)
    results = own.run_sweep(circuit + cirq.measure(qubit, key="m"), times, 4000)
    np.testing.assert_allclose(
        [r.measurements["m"].mean() for r in results], np.exp([-0.1, -1]), atol=0.04
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda own: own.run(CIRCUIT), "no measurements"),
        (lambda own: own.simulate(CIRCUIT), "symbol t has no value"),
        (lambda own: own.simulate(CIRCUIT, {"t": 1}, initial_state=16), "no basis state of 4"),
        (lambda own: own.compute_amplitudes(CIRCUIT, [-1], {"t": 1}), "no basis state of 4"),
        (
            lambda own: own.simulate_expectation_values(CIRCUIT, cirq.Z(cirq.q(1))),
            "not in the circ",
        ),
        (lambda own: own.simulate_moment_expectation_values(CIRCUIT, {99: []}, {}), "no moment 99"),
    ],
)
def test_bad_arguments_name_their_cause(call, words):
    with pytest.raises(simulator.InputError, match=words):
        call(Simulator())


def check_cirq_on_several_ranks(backend):
    test_classical_control_and_subcircuits(backend)
    test_the_samples_of_a_sweep_follow_the_state(backend)
    test_states_and_values_follow_the_qubit_order(backend, 11)
    test_simulate_gives_the_state_that_its_measurements_leave(backend)
    test_values_after_each_moment(backend)


def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)

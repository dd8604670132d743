"""Every instruction of Stim's does what Stim's samplers have it do."""

import numpy as np
import pytest
import stim

import simulator
from tests.stim.comparing import assert_agrees_with_stim, assert_rates, scrambling

GATES = stim.gate_data()
FIFTEEN = ", ".join(str(n / 150) for n in range(1, 16))
# On the qubits 0 to 2, after one record.
EXAMPLES = {
    **{n: f"{n} 0 2 0" for n, g in GATES.items() if g.is_unitary and g.is_single_qubit_gate},
    **{n: f"{n} 0 1 2 1" for n, g in GATES.items() if g.is_unitary and g.is_two_qubit_gate},
    **{n: f"{n} X0*Y1*Z2 !Y1 Z0*X0*Z0 X2*X2" for n in ("SPP", "SPP_DAG")},
    **{n: f"{n} 0 !1\n{n}(0.2) 1 1 !2" for n in ("M", "MX", "MY", "MR", "MRX", "MRY")},
    **{n: f"{n} 0 !1\n{n}(0.2) !1 !2 1 2" for n in ("MXX", "MYY", "MZZ")},
    **{n: f"{n} 0 2 0" for n in ("R", "RX", "RY")},
    **{n: f"{n}(0.2) 0 2 0" for n in ("X_ERROR", "Y_ERROR", "Z_ERROR", "DEPOLARIZE1", "I_ERROR")},
    "DEPOLARIZE2": "DEPOLARIZE2(0.4) 0 1 1 2",
    "DETECTOR": "X_ERROR(0.2) 0\nM 0 !0\nDETECTOR(1, 2) rec[-1] rec[-2]\nDETECTOR",
    "E": "E(0.3) X0 Y1 Z2\nE(0.2) X1 Z1 !X2*Y0",
    "ELSE_CORRELATED_ERROR": "ELSE_CORRELATED_ERROR(0.2) Z0\nE(0.3) X0\n"
    "ELSE_CORRELATED_ERROR(0.5) Y1 Z2\nELSE_CORRELATED_ERROR(0.5) X0",
    "HERALDED_ERASE": "HERALDED_ERASE(0.4) 0 !1 0",
    "HERALDED_PAULI_CHANNEL_1": "HERALDED_PAULI_CHANNEL_1(0.05, 0.1, 0.2, 0.3) 0 2",
    "II_ERROR": "II_ERROR(0.1, 0.2) 0 1",
    "MPAD": "MPAD 0 1\nMPAD(0.2) 0 1 1",
    "MPP": "MPP X0*Y1*Z2 !Z0*Z1\nMPP(0.2) X0*Y0*X1*Y1 Y2 Z1*X1*Z1*X1",
    "OBSERVABLE_INCLUDE": "M 0\nX_ERROR(0.2) 0\nM !0\nOBSERVABLE_INCLUDE(1) rec[-1] rec[-2]",
    "PAULI_CHANNEL_1": "PAULI_CHANNEL_1(0.1, 0.2, 0.3) 0 2",
    "PAULI_CHANNEL_2": f"PAULI_CHANNEL_2({FIFTEEN}) 2 0",
    "QUBIT_COORDS": "QUBIT_COORDS(1, 2) 0",
    "REPEAT": "REPEAT 2 {\nH 0\nREPEAT 2 {\nCX 0 1\nS 1\n}\nM 1\nCY rec[-2] 2\n}",
    "SHIFT_COORDS": "SHIFT_COORDS(1, 2)",
    "TICK": "TICK",
}
ENTANGLE, DISENTANGLE = "H 3 4 5\nCX 3 0 4 1 5 2", "CX 3 0 4 1 5 2\nH 3 4 5"


def test_every_instruction_has_an_example():
    assert set(EXAMPLES) == set(GATES)


@pytest.mark.parametrize("name", [name for name in EXAMPLES if GATES[name].is_unitary])
def test_a_gate_is_undone_by_the_inverse_of_its_tableau(name, representation):
    inverse = stim.Circuit(EXAMPLES[name]).to_tableau().inverse().to_circuit()
    text = f"{ENTANGLE}\n{EXAMPLES[name]}\n{inverse}\n{DISENTANGLE}\nM 0 1 2 3 4 5"
    result = simulator.sample(stim.Circuit(text), shots=64, seed=1, representation=representation)
    assert result.counts == {"000000": 64}


@pytest.mark.parametrize("name", [name for name in EXAMPLES if not GATES[name].is_unitary])
def test_an_instruction_agrees_with_stim(name, representation):
    start, rng = f"MPAD 1\n{ENTANGLE}\n{EXAMPLES[name]}", np.random.default_rng(0)
    assert_agrees_with_stim(f"{start}\n{DISENTANGLE}\nM 0 1 2 3 4 5", representation)
    for basis in "XYZ":
        text = f"MPAD 1\nR{basis} 0 1 2\n{EXAMPLES[name]}\nM{basis} 0 1 2"
        assert_agrees_with_stim(text, representation)
    text = f"MPAD 1\n{scrambling(rng, 3)}\n{EXAMPLES[name]}\n{scrambling(rng, 3)}\nM 0 1 2"
    assert_agrees_with_stim(text, representation)


@pytest.mark.parametrize(
    "feedback",
    [
        "CX rec[-1] 0 rec[-2] 1",
        "CY rec[-1] 0 1 2 rec[-1] 1 1 2",
        "CZ rec[-1] 0 1 rec[-2] rec[-1] rec[-2]",
        "XCZ 0 rec[-1]\nYCZ 1 rec[-2]",
        "CX sweep[0] 0\nCZ 1 sweep[3] sweep[1] rec[-1]\nYCZ 2 sweep[1]",
        "HERALDED_ERASE(0.3) 2\nCX rec[-1] 1\nMPAD(0.3) 1\nCZ rec[-1] 0\nMPAD 1\nCX rec[-1] 0",
    ],
)
def test_records_control_pauli_gates_as_they_were_read(feedback, representation):
    text = f"H 6\nM(0.2) !6 6\nM 6\nM(0.1) 7\n{ENTANGLE}\n{feedback}\n{DISENTANGLE}\nM 0 1 2 3 4 5"
    assert_agrees_with_stim(text, representation)


def test_a_chain_of_errors_goes_on_past_other_instructions(representation):
    text = """
        E(0.3) X0
        CX 0 1
        REPEAT 2 {
            ELSE_CORRELATED_ERROR(0.4) X2 Y1
            M 2
            X_ERROR(0.1) 3
        }
        ELSE_CORRELATED_ERROR(1) X3
        E(0.5) X4
        M 4
        ELSE_CORRELATED_ERROR(0.5) X4
        M 0 1 2 3 4
    """
    assert_agrees_with_stim(text, representation)


def test_a_chain_of_errors_can_be_wider_than_a_channel():
    first, second = (" ".join(f"X{n}" for n in range(start, start + 40)) for start in (0, 30))
    text = f"E(0.3) {first}\nELSE_CORRELATED_ERROR(0.4) {second}\nM 0 29 30 39 40 69"
    assert_agrees_with_stim(text, "frame")


def test_only_what_needs_an_ancilla_gets_one():
    plain = "M(0.1) 0\nMPP(0.1) X0*X1\nMPAD 1\nE(0.1) X0\nTICK\nELSE_CORRELATED_ERROR(0.1) X1"
    assert simulator.loads(plain).qubits == 2
    assert simulator.loads(f"{plain}\nHERALDED_ERASE(0.1) 0 1\nMPAD(0.1) 0").qubits == 3


@pytest.mark.parametrize("seed", range(12))
def test_a_random_circuit_agrees_with_stim(seed, representation):
    rng = np.random.default_rng(seed)
    lines = ["MPAD 0"]
    for name in rng.choice(sorted(EXAMPLES), 16):
        lines += EXAMPLES[name], scrambling(rng, 4, depth=1)
    assert_agrees_with_stim("\n".join([*lines, "M 0 1 2 3"]), representation, shots=2000)


def test_a_noise_model_adds_to_a_measurement_s_own_error_and_spares_ancillas(representation):
    circuit = simulator.loads("M(0.1) 0\nCX rec[-1] 1\nM 1\nM(0.3) 2\nMPAD(0.1) 0")
    noise, shots = simulator.Noise(readout=0.2), 20_000
    result = simulator.sample(
        circuit, shots=shots, seed=1, noise=noise, representation=representation
    )
    assert_rates(result.samples.mean(axis=0), [0.26, 0.356, 0.38, 0.1], shots)


def test_an_exact_value_counts_a_misread_control():
    circuit = simulator.loads("M(0.1) 0\nCX rec[-1] 1")
    assert simulator.estimate(circuit, "Z1").values == pytest.approx(0.8)

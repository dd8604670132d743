"""IBM's calibration of a chip as a noise model."""

import copy
import json
import math

import numpy as np
import pytest

import simulator
from simulator import InputError
from simulator.api.noise import model_of

DATE = "2024-05-01T10:00:00+00:00"


def facts(**values):
    pairs = {name: own if isinstance(own, tuple) else (own, "") for name, own in values.items()}
    return [{"date": DATE, "name": n, "unit": u, "value": v} for n, (v, u) in pairs.items()]


def gate(name, qubits, **values):
    return {"qubits": qubits, "gate": name, "parameters": facts(**values)}


COMMON = {"frequency": (5.0, "GHz"), "readout_error": 0.04}
CHIP = {
    "backend_name": "pair",
    "backend_version": "1.0.0",
    "last_update_date": DATE,
    "general": [],
    "qubits": [
        facts(T1=(20, "us"), T2=(15, "µs"), prob_meas1_prep0=0.01, prob_meas0_prep1=0.07, **COMMON),
        facts(T1=(0.005, "ms"), T2=(30000, "ns"), **COMMON),
    ],
    "gates": [
        gate("sx", [0], gate_error=0.02, gate_length=(35, "ns")),
        gate("sx", [1], gate_error=1e-6, gate_length=(0.2, "us")),
        gate("rz", [0], gate_error=0, gate_length=(0, "ns")),
        gate("x", [1], gate_error=0.03),
        gate("cx", [0, 1], gate_error=0.15, gate_length=(400, "ns")),
        gate("cx", [1, 0], gate_error=1, gate_length=(500, "ns")),
        gate("reset", [1], gate_length=(900, "ns")),
        gate("measure", [0], gate_error=0.04, gate_length=(1500, "ns")),
    ],
}


@pytest.fixture
def saved(tmp_path):
    def save(chip):
        (path := tmp_path / "props.json").write_text(json.dumps(chip, default=str))
        return path

    return save


@pytest.mark.parametrize("pair", [(0, 1), (1, 0)])
def test_the_noise_is_what_aer_derives(saved, pair):
    aer, qiskit = pytest.importorskip("qiskit_aer"), pytest.importorskip("qiskit")
    models = pytest.importorskip("qiskit_ibm_runtime.models")
    properties = models.BackendProperties.from_dict(copy.deepcopy(CHIP))
    circuit = qiskit.QuantumCircuit(2, 1)
    circuit.sx([0, 1])
    circuit.measure(0, 0)
    circuit.reset(1)
    circuit.x(1)
    circuit.cx(*pair)
    circuit.sx([0, 1])
    circuit.rz(0.4, 0)
    circuit.delay(3, 1, "us")
    # Unlike from_backend, this takes the entry for a measurement as an error of a gate.
    gates_only = models.BackendProperties.from_dict(
        copy.deepcopy(CHIP | {"gates": CHIP["gates"][:-1]})
    )
    theirs = aer.noise.NoiseModel.from_backend_properties(gates_only)
    words = [f"{a}0 {b}1" for a in "IXYZ" for b in "IXYZ"]
    expected = simulator.estimate(circuit, words, noise=theirs).values
    for given in (CHIP, properties, saved(properties.to_dict())):
        found = simulator.estimate(circuit, words, noise=given).values
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_delay_relaxes_in_the_units_of_the_file(saved):
    circuit = simulator.loads("qubit[2] q; y q; delay[5us] q; z q;")
    found = simulator.estimate(circuit, ["Z0", "Z1"], noise=CHIP | {"gates": []}).values
    np.testing.assert_allclose(found, [1 - 2 * math.exp(-5 / 20), 1 - 2 * math.exp(-1)])


@pytest.mark.parametrize(("start", "ones"), [("", [0.01, 0.04]), ("y q;", [0.93, 0.96])])
def test_the_command_line_takes_each_readout_error_once(cli, saved, start, ones):
    options = (
        "--noise",
        saved(CHIP | {"gates": CHIP["gates"][-1:]}),
        "--shots",
        100_000,
        "--seed",
        1,
        "--json",
    )
    done = cli("run", "-", *options, input=f"qubit[2] q; {start}".encode())
    counts = json.loads(done.stdout)["counts"]
    found = [sum(n for key, n in counts.items() if key[~qubit] == "1") for qubit in (0, 1)]
    np.testing.assert_allclose(np.array(found) / 100_000, ones, atol=0.003)


def test_a_further_measurement_s_error_is_a_readout_error():
    model = model_of(CHIP | {"gates": [gate("measure_2", [0], gate_error=0.2)]})
    found = [model.named_readout_error("measure_2", qubit) for qubit in (0, 1)]
    assert found == [(0.2, 0.2), (0.04, 0.04)] and not model.gate_names


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"qubits": [facts(T1=(20, ""))]}, r"props.json, qubits\[0\]: the unit of T1"),
        ({"qubits": [facts(T1=(-1, "us"))]}, "T1 must be a number, 0 or more"),
        ({"qubits": [facts(T2=(0, "us"))]}, "must be more than 0"),
        ({"qubits": [facts(readout_error=(3, "%"))]}, "no unit"),
        ({"qubits": [{"T1": 3}]}, "each property must be"),
        ({"gates": [gate("x", [2], gate_error=0.1)]}, r"gates\[0\]: x is on qubit 2"),
        ({"gates": [gate("x", [0], gate_error=1.5)]}, "gate_error"),
        ({"gates": [gate("x", [0])] * 2}, "listed twice"),
        ({"gates": None}, 'a list is needed under "gates"'),
    ],
)
def test_a_fault_is_refused_with_its_place(saved, change, message):
    with pytest.raises(InputError, match=message):
        simulator.sample(simulator.loads("qubit q;"), noise=saved(CHIP | change))


@pytest.mark.parametrize(
    ("given", "message"), [({"n_qubits": 2, "gates": []}, "configuration"), ("a.json", "neither")]
)
def test_other_json_is_told_apart(saved, given, message):
    with pytest.raises(InputError, match=message):
        simulator.sample(simulator.loads("qubit q;"), noise=saved(given))

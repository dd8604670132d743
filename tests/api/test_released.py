"""What a released version offered, which every later one must. Only add to this file.

The files in released/ were written by version 0.1.0: the states from `SAVED`, and the result from
50 shots of a Bell pair made by feed-forward, under readout errors.
"""

import inspect
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import simulator
from simulator.pennylane import SimulatorQubit

SAVED = "qubit[3] q; ry(0.6) q[0]; cx q[0], q[2]; s q[2]; x q[1];"
STATS = """qubits gates shots seed backend precision transport ranks active_ranks shard_bytes paths
passes exchanges bytes_sent seconds sampling_seconds"""
RUN_KEYS = f"{STATS} load_seconds setup_seconds expvals amplitudes counts"
PLAN_KEYS = """qubits gates backend precision ranks active_ranks ranks_per_node shard_bytes
peak_bytes branches passes exchanges bytes_sent"""
FLAGS = {
    "run": """--amplitude --backend --expval --initial-state --input --json --no-progress --plot
    --precision --progress --save-state --seed --shots --transport""",
    "plan": "--backend --input --json --precision --ranks --ranks-per-node",
    "doctor": "--json --require",
}
RUN_DEFAULTS = {
    "inputs": None,
    "shots": 1024,
    "seed": None,
    "backend": "auto",
    "precision": None,
    "transport": "auto",
    "comm": None,
    "initial_state": None,
    "consume": False,
}
DEVICE_DEFAULTS = {
    "wires": None,
    "c_dtype": np.complex128,
    "shots": None,
    "seed": "global",
    "backend": "auto",
    "transport": "auto",
    "comm": None,
    "mpi": None,
    "batch_obs": False,
    "mpi_buf_size": 0,
    "use_async": False,
}


@pytest.mark.parametrize(
    ("function", "leading", "defaults"),
    [
        (simulator.run, ["circuit"], RUN_DEFAULTS),
        (simulator.load, ["path"], {}),
        (simulator.loads, ["text"], {}),
        (simulator.from_qiskit, ["circuit"], {}),
        (simulator.State.amplitudes, ["self", "indices"], {}),
        (simulator.State.probabilities, ["self", "qubits"], {"qubits": None}),
        (simulator.State.expval, ["self", "observable"], {}),
        (simulator.State.save, ["self", "path"], {}),
        (SimulatorQubit, ["wires"], DEVICE_DEFAULTS),
    ],
)
def test_arguments_keep_their_names_and_defaults(function, leading, defaults):
    parameters = inspect.signature(function).parameters
    assert list(parameters)[: len(leading)] == leading
    optional = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
    assert optional.items() >= defaults.items()
    assert parameters.keys() <= {*leading, *optional}


def test_results_keep_their_attributes_and_types():
    circuit = simulator.loads("input float t; qubit[2] q; rx(t) q[1];")
    assert (circuit.qubits, circuit.inputs, circuit.gate_count) == (2, ("t",), 1)
    assert (circuit.registers, circuit.warnings, circuit.widest) == ((("meas", 2),), (), 1)
    with simulator.run(circuit, inputs={"t": np.pi}, shots=3) as result:
        state = result.state
        assert isinstance(result, simulator.Result) and isinstance(state, simulator.State)
        assert (result.counts, result.samples.tolist()) == ({"10": 3}, [[0, 1]] * 3)
        assert result.samples.dtype == np.uint8
        assert all(result.stats[key] == getattr(result.stats, key) for key in STATS.split())
        assert (state.qubits, type(state.expval("Z1"))) == (2, float)
        assert state.gather() == pytest.approx([0, 0, -1j, 0])
        assert state.amplitudes([2]) == pytest.approx([-1j])
        assert state.probabilities() == pytest.approx([0, 0, 1, 0])


def test_errors_keep_their_bases():
    for error, bases in {
        simulator.InputError: [simulator.SimulatorError, ValueError],
        simulator.MachineError: [simulator.SimulatorError, RuntimeError],
        simulator.OutOfMemoryError: [simulator.MachineError, MemoryError],
    }.items():
        assert all(issubclass(error, base) for base in bases)


@pytest.mark.parametrize("command", FLAGS)
def test_commands_keep_their_flags(cli, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "200")
    assert set(FLAGS[command].split()) <= set(cli(command, "--help").stdout.split())


@pytest.mark.parametrize(("command", "keys"), [("run", RUN_KEYS), ("plan", PLAN_KEYS)])
def test_json_keeps_its_keys(cli, command, keys):
    report = json.loads(cli(command, "-", "--json", input=SAVED.encode()).stdout)
    assert report.keys() >= set(keys.split())


def test_a_state_file_of_the_release_opens_and_is_written_alike(precision, tmp_path):
    file = Path(__file__).with_name("released") / f"state_{precision}.npy"
    state = simulator.run(
        simulator.loads("qubit[3] q;"), initial_state=file, precision=precision
    ).state
    assert state.gather() == pytest.approx([0, 0, np.cos(0.3), 0, 0, 0, 0, 1j * np.sin(0.3)])
    state.save(tmp_path / "again.npy")
    assert (tmp_path / "again.npy").read_bytes() == file.read_bytes()


def test_a_result_that_the_release_pickled_opens():
    result = pickle.loads((Path(__file__).with_name("released") / "result.pickle").read_bytes())
    ones = {"1 00": 1, "1 01": 1, "1 10": 4, "1 11": 23}
    assert result.counts == {"0 00": 17, "0 01": 2, "0 10": 2} | ones
    assert "".join(map(str, result.samples[:6].ravel())) == "011111111101111111"
    assert (result.stats.shots, result.stats.seed) == (50, 1)
    assert result.stats["representation"] == "dense"
    assert result.stats.simulated_amplitudes == 1 << result.stats.simulated_qubits

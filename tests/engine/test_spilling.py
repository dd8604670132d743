"""What a cap and host memory cost and refuse, and that every front end takes them."""

import json
import types
import weakref

import cirq
import numpy as np
import pennylane as qml
import psutil
import pytest
from qiskit import QuantumCircuit

import simulator
import simulator.cirq
from simulator import InputError, OutOfMemoryError
from simulator.api.state import storage_of
from simulator.backends.cpu import CpuBackend
from simulator.engine.machine.budget import MemoryRequest
from simulator.engine.machine.spill import HINT, Room, best_spill
from simulator.engine.plans.executor import PlanExecutor
from simulator.qiskit import SimulatorBackend

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
STATE_BYTES = 16 << 14
CAPPED = {"backend": "cpu", "representation": "dense", "gpu_memory": "80KiB"}
SPILLING = {**CAPPED, "host_memory": True}


def rings(qubits, count=3):
    layers = (
        f"ry(0.{n}) q; for int i in [0:{qubits - 1}] cx q[i], q[(i + {n}) % {qubits}];"
        for n in range(1, count + 1)
    )
    return f"qubit[{qubits}] q; {' '.join(layers)}"


DEEP = simulator.loads(rings(14))


def test_a_stage_copies_what_is_on_the_host_once_each_way_and_a_reader_only_up():
    with simulator.run(DEEP, shots=0, **SPILLING) as first:
        held, work = first.stats.host_bytes, storage_of(first.state).work
        assert held == STATE_BYTES - 16 * KIB, "all but two slots of 32 KiB holds pages"
        before = work.bytes_from_host, work.bytes_to_host
        first.state.probabilities([0, 13])
        assert (work.bytes_from_host - held, work.bytes_to_host) == before
        phases = simulator.loads("qubit[14] q; t q; cz q[0], q[13];")
        stats = simulator.run(phases, shots=0, initial_state=first.state, consume=True).stats
    assert (stats.bytes_from_host, stats.bytes_to_host, stats.exchanges) == (held, held, 0)


def test_qubits_that_are_still_zero_are_not_copied():
    stats = simulator.run(simulator.loads("qubit[14] q; h q;"), shots=0, **SPILLING).stats
    assert stats.bytes_to_host <= 1.125 * stats.host_bytes
    assert stats.bytes_from_host <= STATE_BYTES / 8
    only_phases = simulator.loads("qubit[14] q; h q[0:10]; cz q[0], q[11:13];")
    stats = simulator.run(only_phases, shots=0, **SPILLING).stats
    assert stats.simulated_qubits == 14
    assert (stats.bytes_from_host, stats.bytes_to_host) == (0, 16 * KIB)


def test_a_state_that_fits_is_not_spilled(backend_name):
    stats = simulator.run(DEEP, backend=backend_name, host_memory=True).stats
    assert (stats.host_bytes, stats.bytes_to_host, stats.bytes_from_host) == (0, 0, 0)


@pytest.mark.parametrize("host_memory", [False, True])
def test_rows_and_gradients_stay_under_the_cap(monkeypatch, host_memory):
    alive, peaks, allocate = weakref.WeakValueDictionary(), [], CpuBackend.empty

    def counted(self, shape, dtype=None):
        array = allocate(self, shape, dtype)
        if dtype in (None, np.uint8):
            alive[id(array)] = array
            peaks.append(sum(own.nbytes for own in alive.values()))
        return array

    def pinned(self, size):
        return np.zeros(size, np.uint8)

    monkeypatch.setattr(CpuBackend, "empty", counted)
    monkeypatch.setattr(CpuBackend, "pinned", pinned)
    qubits, angles = 13 if host_memory else 9, np.linspace(0, 1, 2 if host_memory else 20)
    circuit = simulator.loads(f"input float a; qubit[{qubits}] q; rx(a) q;")
    options = {"inputs": [{"a": a} for a in angles], "gradient": True, "host_memory": host_memory}
    found = simulator.estimate(
        circuit, " ".join(f"Z{q}" for q in range(qubits)), **options, **CAPPED
    )
    expected = -qubits * np.cos(angles) ** (qubits - 1) * np.sin(angles)
    np.testing.assert_allclose(found.gradients["a"], expected, atol=1e-12)
    assert 20 * KIB < max(peaks) <= 80 * KIB


def test_a_second_state_shares_the_slots_of_one_that_is_still_open():
    with simulator.run(DEEP, **SPILLING) as first, simulator.run(DEEP, **SPILLING) as second:
        assert second.stats.host_bytes == STATE_BYTES > first.stats.host_bytes
        assert np.array_equal(first.state, second.state)


def test_an_interrupted_run_leaves_its_memory_to_the_next(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as kept:
        patch.setattr(PlanExecutor, "run_pass", interrupt)
        simulator.run(DEEP, **SPILLING)
    assert kept.tb and simulator.run(DEEP, **SPILLING).stats.host_bytes == STATE_BYTES - 16 * KIB


@pytest.fixture
def small_host(monkeypatch):
    memory = types.SimpleNamespace(available=GIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)


def test_a_refusal_names_host_memory_only_if_that_would_help(small_host):
    with pytest.raises(OutOfMemoryError, match=r"cap of 80.0 KiB \(--gpu-memory\)") as refusal:
        simulator.run(DEEP, **CAPPED)
    assert str(refusal.value).endswith(HINT)
    circuit = simulator.loads("input float a; " + rings(12) + "rx(a) q[0];")
    with pytest.raises(OutOfMemoryError, match=HINT):
        simulator.estimate(circuit, "Z0", inputs={"a": 1}, gradient=True, **CAPPED)
    for cap in (None, "100MiB"):
        with pytest.raises(OutOfMemoryError) as refusal:
            simulator.run(
                simulator.loads(rings(27, 1)), backend="cpu", gpu_memory=cap, representation="dense"
            )
        assert "host-memory" not in str(refusal.value)


@pytest.mark.parametrize(
    ("cap", "message"),
    [
        ("100MiB", r"need 1.9 GiB of host memory beside 100.0 MiB on the device, but host .* has"),
        ("1MiB", r"even with host memory, 27 qubits .* need 4.0 MiB on the device, but the cap"),
    ],
)
def test_too_little_on_either_side_is_refused_before_any_is_taken(
    small_host, monkeypatch, cap, message
):
    monkeypatch.setattr(CpuBackend, "empty", None)
    circuit = simulator.loads(rings(27, 1))
    with pytest.raises(OutOfMemoryError, match=message):
        simulator.run(circuit, backend="cpu", host_memory=True, gpu_memory=cap)


def test_a_tight_host_gets_smaller_slots_and_so_fewer_pages():
    request = MemoryRequest(33, 0, 1, np.dtype(complex), on_gpu=True)
    roomy, tight = (best_spill(request, 0, Room(78 * GIB, "", host * GIB)) for host in (120, 56))
    assert tight.host_bytes <= 56 * GIB < roomy.host_bytes < 70 * GIB
    assert all(77 * GIB < spill.device_bytes <= 78 * GIB for spill in (roomy, tight))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host_memory": "64GiB"}, "host_memory must be True or False"),
        ({"gpu_memory": 9}, "gpu_memory is 9, with no unit"),
        ({"gpu_memory": "lots"}, "gpu_memory takes a size"),
    ],
)
def test_a_mistyped_limit_is_named(options, message):
    with pytest.raises(InputError, match=message):
        simulator.sample(DEEP, **options)
    with pytest.raises(InputError, match=message):
        qml.device("simulator.qubit", **options)


def test_qiskit_and_cirq_take_the_limits():
    ghz, line = QuantumCircuit(14), cirq.LineQubit.range(14)
    ghz.h(0)
    ghz.cx(range(13), range(1, 14))
    # These undo each other, but keep all qubits alive to the end.
    ghz.cx(range(13, 0, -1), range(12, -1, -1))
    ghz.cx(range(1, 14), range(13))
    backend = SimulatorBackend(device="CPU", host_memory=True, gpu_memory="80KiB")
    result = backend.run(ghz.measure_all(False)).result()
    assert set(result.get_counts()) == {"0" * 14, "1" * 14}
    assert result.results[0].metadata["host_bytes"]
    circuit = cirq.Circuit(cirq.H(line[0]), map(cirq.CNOT, line, line[1:]))
    found = simulator.cirq.Simulator(**SPILLING).compute_amplitudes(circuit, [0, 1, 2**14 - 1])
    np.testing.assert_allclose(found, [0.5**0.5, 0, 0.5**0.5])
    with pytest.raises(OutOfMemoryError):
        simulator.cirq.Simulator(**CAPPED).simulate(circuit)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_plan_counts_the_bytes_that_the_run_copies(cli, mpirun, backend_name, ranks):
    cap = 300 * KIB + (ranks > 1 and backend_name != "cpu") * 128 * MIB
    options = ["-", "--json", "--backend", backend_name, "--host-memory", f"--gpu-memory={cap}B"]
    text = rings(16)
    if ranks > 1:
        done = mpirun(ranks, "-m", "simulator", "run", *options, input=text)
    else:
        done = cli("run", *options, input=text.encode())
    assert done.returncode == 0, done.stderr
    ran = json.loads(done.stdout)
    plan = json.loads(cli("plan", *options, "--ranks", ranks, input=text.encode()).stdout)
    names = ["passes", "exchanges", "bytes_sent", "host_bytes", "bytes_to_host", "bytes_from_host"]
    assert {name: plan[name] for name in names} == {name: ran[name] for name in names}
    assert plan["bytes_from_host"] and plan["peak_bytes"] <= cap


def test_a_plan_with_host_memory_needs_the_size_of_the_gpu(cli):
    done = cli("plan", "-", "--host-memory", input=rings(14).encode())
    assert (done.returncode, "--gpu-memory SIZE" in done.stderr) == (2, True)

"""The local mode of qiskit-ibm-runtime, and noise models that move between back ends."""

import copy
import subprocess
import sys

import pytest
from mpi4py import MPI
from qiskit import QuantumCircuit, transpile
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import NoiseModel, pauli_error

from simulator.qiskit import SimulatorBackend

runtime = pytest.importorskip("qiskit_ibm_runtime")

IMPORTED_LATER = """
from qiskit import QuantumCircuit
from simulator.qiskit import SimulatorBackend
flip = {"type": "roerror", "operations": ["measure"], "probabilities": [[0, 1], [1, 0]]}
backend, circuit = SimulatorBackend(noise_model={"errors": [flip]}), QuantumCircuit(1)
circuit.measure_all()
from qiskit_ibm_runtime import SamplerV2
print(SamplerV2(mode=backend).run([circuit], shots=9).result()[0].data.meas.get_counts())
"""


def flipping():
    model = NoiseModel()
    model.add_all_qubit_quantum_error(pauli_error([("X", 0.3), ("I", 0.7)]), ["x"])
    model.add_all_qubit_quantum_error(pauli_error([("IX", 0.3), ("II", 0.7)]), ["cx"])
    return model


@pytest.fixture(params=["plain", "chip"])
def backend(request):
    if request.param == "plain":
        return SimulatorBackend(noise_model=flipping())
    return SimulatorBackend.from_backend(GenericBackendV2(2, seed=3), noise_model=flipping())


def test_the_runtimes_sampler_has_our_noise(backend):
    circuit = QuantumCircuit(1)
    circuit.x(0)
    circuit.measure_all()
    sampler = runtime.SamplerV2(mode=backend, options={"simulator": {"seed_simulator": 1}})
    counts = sampler.run([circuit], shots=4000).result()[0].data.meas.get_counts()
    assert counts["0"] / 4000 == pytest.approx(0.3, abs=0.04)


def test_the_runtimes_estimator_has_our_noise(backend):
    circuit = QuantumCircuit(2)
    # The runtime twirls, which rewrites gates on one qubit.
    circuit.cx(0, 1)
    options = {"simulator": {"seed_simulator": 1}, "resilience_level": 0}
    job = runtime.EstimatorV2(mode=backend, options=options).run(
        [(circuit, SparsePauliOp("IZ"))], precision=0.01
    )
    assert job.result()[0].data.evs == pytest.approx(0.4, abs=0.06)


def test_the_runtime_may_be_imported_after_the_back_end_is_made():
    done = subprocess.run([sys.executable, "-c", IMPORTED_LATER], capture_output=True, text=True)
    assert done.stdout.strip() == "{'1': 9}", done.stderr


def test_a_copy_has_its_own_options_and_the_same_communicator():
    comm = MPI.COMM_SELF.Dup()
    backend = SimulatorBackend(comm=comm, shots=5)
    twin = copy.deepcopy(backend)
    twin.set_options(shots=7)
    assert (backend.options.shots, twin.options.shots) == (5, 7) and twin.options.comm is comm
    comm.Free()


@pytest.mark.parametrize("form", ["chip", "dictionary"])
def test_any_model_narrows_another_back_ends_target(form):
    chip = SimulatorBackend.from_backend(GenericBackendV2(2, seed=3))
    model = chip.options.noise_model if form == "chip" else flipping().to_dict()
    circuit = QuantumCircuit(2)
    circuit.h(0), circuit.cz(0, 1)
    compiled = transpile(circuit, SimulatorBackend(noise_model=model), optimization_level=0)
    assert set(compiled.count_ops()) == {"rz", "sx", "cx"}

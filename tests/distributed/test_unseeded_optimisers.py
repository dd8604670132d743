"""An optimiser that draws other numbers on each rank must not hide the message that says so."""

import pytest

MESSAGE = "ranks 0 and 1 were given different inputs"

VQE = """
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import SparsePauliOp
from qiskit_algorithms import VQE, AlgorithmError
from qiskit_algorithms.optimizers import COBYLA
from qiskit_algorithms.utils import algorithm_globals
from simulator.qiskit import EstimatorV2

estimator = EstimatorV2(options={"backend_options": {"device": "CPU"}})
vqe = VQE(estimator, real_amplitudes(2, reps=1), COBYLA(maxiter=100))
hamiltonian = SparsePauliOp(["ZZ", "IZ"], [1, 0.5])
try:
    vqe.compute_minimum_eigenvalue(hamiltonian)
except AlgorithmError:
    algorithm_globals.random_seed = 1
    print(f"{vqe.compute_minimum_eigenvalue(hamiltonian).eigenvalue:.2f}")
"""

EVOLUTION = """
import scipy.optimize, simulator
circuit = simulator.loads("input float a; qubit q; ry(a) q;")
loss = lambda x: simulator.estimate(circuit, "Z0", inputs={"a": x[0]}, backend="cpu").values
scipy.optimize.differential_evolution(loss, [(0, 3)])
"""


def test_a_script_that_catches_the_librarys_error_is_told_of_a_seed_that_works(mpirun):
    pytest.importorskip("qiskit_algorithms")
    job = mpirun(2, "-c", VQE)
    assert (job.returncode, job.stdout.count("-1.50")) == (0, 2), job.stderr
    assert job.stderr.count(MESSAGE) == 1
    assert "set qiskit_algorithms.utils.algorithm_globals.random_seed" in job.stderr


def test_an_error_that_an_optimiser_has_wrapped_ends_the_traceback(mpirun):
    job = mpirun(2, "-c", EVOLUTION)
    assert job.returncode == 2
    after_the_wrapper = job.stderr.partition("\nRuntimeError: ")[2]
    assert f"The cause: {MESSAGE}" in after_the_wrapper

"""Standard errors match the spread over seeds, and an estimator's precision is met."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Kraus, SparsePauliOp

import simulator
from simulator.qiskit import EstimatorV2

CHAIN = """qubit[60] q; rx(1e-9) q; for int i in [0:58] cz q[i], q[i + 1];
#pragma braket noise bit_flip(0.3) q[10]
#pragma braket noise bit_flip(0.3) q[40]
"""
LEFT, RIGHT = (" ".join(f"Z{q}" for q in range(first, first + 20, 2)) for first in (0, 40))


@pytest.mark.parametrize("draws", ["shots", "trajectories"])
@pytest.mark.parametrize("sign", "+-")
def test_errors_add_in_squares_across_light_cones(draws, sign):
    # The first observable puts the two terms into different bases, and so into different cones.
    observables, circuit = ["X58 Z0", f"{LEFT} {sign} {RIGHT}"], simulator.loads(CHAIN)
    runs = [
        simulator.estimate(circuit, observables, seed=n, backend="cpu", **{draws: 500})
        for n in range(25)
    ]
    expected = (2 * 0.84 / 500) ** 0.5
    assert np.mean([run.errors[1] for run in runs]) == pytest.approx(expected, rel=0.05)
    assert np.std([run.values[1] for run in runs], ddof=1) == pytest.approx(expected, rel=0.4)


@pytest.mark.parametrize(("factor", "precision"), [(1, 0.01), (30, 0.2)])
def test_an_estimator_takes_the_trajectories_that_its_precision_needs(factor, precision):
    circuit = QuantumCircuit(17)
    circuit.append(Kraus([0.7**0.5 * np.eye(2), 0.3**0.5 * np.eye(2)[::-1]]), [0])
    circuit.cx(range(16), range(1, 17))
    pub = circuit, SparsePauliOp("Z" + "I" * 16, factor)
    options = {"backend_options": {"device": "CPU", "representation": "dense"}}
    results = [
        EstimatorV2(seed=n, options=options).run([pub], precision=precision).result()[0]
        for n in range(30)
    ]
    assert {own.metadata["simulator_metadata"]["method"] for own in results} == {"trajectories"}
    assert {float(own.data.stds) for own in results} == {precision}
    deviations = [own.data.evs - 0.4 * factor for own in results]
    assert np.sqrt(np.mean(np.square(deviations))) == pytest.approx(precision, rel=0.35)

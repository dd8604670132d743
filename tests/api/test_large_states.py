"""States whose indices do not fit in 32 bits, with most of their weight at the highest index."""

import cmath
import math

import numpy as np
import pytest

import simulator
from tests.support.backends import require_gpu_memory

ANGLE, PHASE = 3.0, 0.2


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("qubits", "precision", "tolerance"),
    [(31, "double", 1e-10), (32, "double", 1e-10), (33, "single", 1e-4)],
)
def test_every_reading_of_a_state_past_32_bits_is_right(qubits, precision, tolerance):
    require_gpu_memory(({"double": 16, "single": 8}[precision] << qubits >> 30) + 2)
    top = qubits - 1
    # The second circuit disentangles a dense state, and leaves each qubit in zero |0> + one |1>.
    circuit = simulator.loads(
        f"qubit[{qubits}] q; ry(1) q; for int i in [1:{top}] cz q[i - 1], q[i]; "
        f"for int i in [1:{top}] cx q[i - 1], q[i];"
    )
    rest = simulator.loads(
        f"qubit[{qubits}] q; for int i in [{top}:-1:1] cx q[i - 1], q[i]; "
        f"for int i in [1:{top}] cz q[i - 1], q[i]; ry({ANGLE - 1}) q; p({PHASE}) q;"
    )
    zero, one = math.cos(ANGLE / 2), math.sin(ANGLE / 2) * cmath.exp(1j * PHASE)
    last = 2**qubits - 1
    indices = [last, last - 1, last >> 1, last - 2**30, last - 3]
    expected = [one ** i.bit_count() * zero ** (qubits - i.bit_count()) for i in indices]

    first = simulator.run(circuit, shots=0, backend="cuda", precision=precision)
    with simulator.run(
        rest, shots=10**5, seed=1, initial_state=first.state, consume=True
    ) as result:
        state = result.state
        assert np.linalg.norm(state.amplitudes(indices) - expected) < tolerance
        assert state.probabilities([top])[1] == pytest.approx(abs(one) ** 2, abs=tolerance)
        value = math.cos(ANGLE) + math.sin(ANGLE) * math.cos(PHASE)
        assert state.expval(f"Z0 + X{top}") == pytest.approx(value, abs=tolerance)
    assert result.counts["1" * qubits] == pytest.approx(1e5 * abs(expected[0]) ** 2, abs=600)
    assert result.samples.mean(axis=0) == pytest.approx(abs(one) ** 2, abs=2e-3)

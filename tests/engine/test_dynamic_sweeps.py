"""The rows of a program with feed-forward advance together, and part where their inputs decide."""

import numpy as np
import pytest

import simulator
from simulator.errors import InputError

HEAD = "input float a; input int n; qubit[3] q; bit[3] c; ry(a) q[0]; c[0] = measure q[0];"
ROWS = [{"a": a, "n": n} for a, n in [(0.4, 1), (2.0, 2), (0.0, 0), (1.1, 2), (np.pi, 1)]]
# Each with the mean of Z on qubit 1 if qubit 0 was found in |0>, and in |1>.
BODIES = {
    "an angle": ("if (c[0]) rx(2 * a + n) q[1];", lambda a, n: (1, np.cos(2 * a + n))),
    "a condition": ("if (c[0] && a > 1) x q[1];", lambda a, n: (1, -1 if a > 1 else 1)),
    "a qubit": ("if (c[0]) x q[n];", lambda a, n: (1, -1 if n == 1 else 1)),
    "a loop": (
        "for int i in [1:n] { if (!c[0]) ry(a) q[1]; }",
        lambda a, n: (np.cos(n * a), 1),
    ),
    "a power": ("if (c[0]) pow(n) @ ry(0.3) q[1];", lambda a, n: (1, np.cos(0.3 * n))),
    "a stored angle": (
        "float b = a; if (c[0]) b = b / 2; ry(b) q[1];",
        lambda a, n: (np.cos(a), np.cos(a / 2)),
    ),
    "a fault that no path meets": (
        "if (c[0]) ry(1 / a) q[1];",
        lambda a, n: (1, np.cos(1 / a) if a else 0),
    ),
}


def assert_sweeps(name, backend):
    body, means = BODIES[name]
    chances = [(np.cos(row["a"] / 2) ** 2, np.sin(row["a"] / 2) ** 2) for row in ROWS]
    expected = [np.dot(own, means(**row)) for own, row in zip(chances, ROWS, strict=True)]
    circuit = simulator.loads(HEAD + body + "c[1] = measure q[1];")
    found = simulator.estimate(circuit, "Z1", inputs=ROWS, backend=backend)
    np.testing.assert_allclose(found.values, expected, atol=1e-12)
    results = simulator.sample(circuit, inputs=ROWS, shots=10_000, seed=1, backend=backend)
    sampled = [1 - 2 * result.samples[:, 1].mean() for result in results]
    np.testing.assert_allclose(sampled, expected, atol=0.05)


@pytest.mark.parametrize("name", BODIES)
def test_an_input_may_decide(backend_name, name):
    assert_sweeps(name, backend_name)


def check_rows_that_part(backend):
    assert_sweeps("a loop", backend)
    assert_sweeps("a qubit", backend)


def test_on_three_ranks(check_on_ranks):
    check_on_ranks(3)


def test_a_fault_that_one_row_meets_is_raised():
    circuit = simulator.loads(HEAD + "if (!c[0]) ry(1 / a) q[1];")
    with pytest.raises(InputError, match="division by zero"):
        simulator.estimate(circuit, "Z1", inputs=ROWS, backend="cpu")


def test_more_rows_take_no_more_passes():
    circuit = simulator.loads(HEAD + BODIES["an angle"][0])
    few, many = (
        simulator.estimate(circuit, "Z1", inputs=[{"a": 1 + n / 99, "n": n} for n in range(rows)])
        for rows in (2, 50)
    )
    assert many.stats.passes == few.stats.passes

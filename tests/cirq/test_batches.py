"""Batches of nearly equal Cirq circuits, which run as the rows of one job."""

import cirq
import duet
import numpy as np
import pytest
import sympy

from simulator.cirq import Simulator
from tests.support.job_rows import job_rows

Q = cirq.LineQubit.range(4)
T = sympy.Symbol("t")


def paulis(number):
    """Return a circuit with certain outcomes, whose Paulis are the digits of a number."""
    gates = [[cirq.I, cirq.X, cirq.Y, cirq.Z][number >> 2 * n & 3](q) for n, q in enumerate(Q)]
    ladder = map(cirq.CX, Q, Q[1:])
    return cirq.Circuit(gates, cirq.X(Q[1]) ** T, ladder, cirq.measure(*Q, key="m"))


def check_a_batch_is_one_job(backend):
    circuits, sweeps = [*map(paulis, range(0, 256, 17))], [cirq.Points("t", [0, 1, 3])] * 16
    with job_rows() as rows:
        found = Simulator(backend=backend).run_batch(circuits, sweeps, 5)
    assert found == [[*own] for own in cirq.Simulator().run_batch(circuits, sweeps, 5)]
    assert rows == [48]


def test_a_batch_is_one_job(backend_name):
    check_a_batch_is_one_job(backend_name)


def test_each_circuit_of_a_batch_has_its_own_repetitions():
    arguments = [*map(paulis, (1, 7, 9))], [{"t": 1}] * 3, [2, 0, 4]
    found = duet.run(Simulator().run_batch_async, *arguments)
    assert [own.measurements["m"].tolist() for (own,) in found] == [
        own.measurements["m"].tolist() for (own,) in cirq.Simulator().run_batch(*arguments)
    ]
    with pytest.raises(ValueError, match="must match"):
        Simulator().run_batch(arguments[0], arguments[1][:2])


def test_points_that_are_converted_one_by_one_keep_their_order(backend_name):
    circuit = cirq.Circuit(cirq.H.on_each(Q), cirq.TwoQubitDiagonalGate([0, T, 0, 1])(*Q[:2]))
    circuit += cirq.rx(T)(Q[0])
    arguments = circuit, [cirq.X(Q[0]) * cirq.Y(Q[1]), cirq.Z(Q[0])], cirq.Linspace("t", 0, 2, 9)
    found = Simulator(backend=backend_name).simulate_expectation_values_sweep(*arguments)
    expected = cirq.Simulator(dtype=np.complex128).simulate_expectation_values_sweep(*arguments)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)

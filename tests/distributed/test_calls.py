"""Collective calls are matched between ranks, whichever thread or process makes them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import simulator


def test_two_ranks_match_their_calls_or_say_how_they_differ(check_on_ranks):
    check_on_ranks(2, "tests.distributed.call_checks", sharing=["chosen"])


def test_threads_may_share_a_circuit_and_a_state(backend_name):
    circuit = simulator.loads("input float t; qubit[14] q; ry(t) q; cx q[0], q[13];")
    shared = simulator.run(circuit, inputs={"t": 1}, backend=backend_name).state

    def job(angle):
        out = simulator.estimate(
            circuit, "Z13", inputs={"t": angle}, gradient=True, backend=backend_name
        )
        return out.values, out.gradients["t"], shared.expval("X5")

    angles = np.linspace(0, 3, 40)
    with ThreadPoolExecutor(4) as pool:
        found = np.array(list(pool.map(job, angles)))
    expected = np.stack([np.cos(angles) ** 2, -np.sin(2 * angles), np.sin(1) + 0 * angles], axis=1)
    assert found == pytest.approx(expected)

"""Groups of ranks, and checkpoints in a folder that all ranks share."""

from unittest import mock

import numpy as np
import pytest

import simulator
from simulator.distributed.links.transport import Transport

from .states import TOLERANCE, room_for_half

QUBITS = 14
# The turns about Y add up, since all between them cancels.
TURNS = """ry(t) q; for int i in [0:12] cx q[i], q[i + 1]; s q[0];
for int i in [12:-1:0] cx q[i], q[i + 1]; sdg q[0];"""
PARITY = " ".join(f"Z{qubit}" for qubit in range(QUBITS))


def turning(times):
    return simulator.loads(f"input float t; qubit[{QUBITS}] q; {TURNS * times}")


def test_a_sweep_whose_state_fits_a_node_sends_no_amplitude_between_nodes(route, world):
    if world.size < 4 or min(map(world.nodes.count, world.nodes)) < 2:
        pytest.skip("this needs 4 ranks, and 2 on each node.")
    angles, carry_out, nodes = np.linspace(0, 0.5, 2 * world.size), Transport._carry_out, set()

    def watched(transport, exchange):
        nodes.update(world.nodes[rank] for rank in transport._world._members)
        carry_out(transport, exchange)

    with (
        room_for_half(
            route.backend, 1 << QUBITS, 16 if route.precision == "double" else 8
        ) as tight,
        mock.patch.object(Transport, "_carry_out", watched),
    ):
        found = simulator.estimate(
            turning(3),
            f"{PARITY} + {PARITY.replace('Z', 'X')}",
            inputs=[{"t": angle} for angle in angles],
            representation="dense",
            **tight,
            **route._asdict(),
        )
    assert found.values == pytest.approx(
        np.cos(3 * angles) ** QUBITS + np.sin(3 * angles) ** QUBITS,
        abs=10 * TOLERANCE[route.precision],
    )
    assert found.stats.ranks_per_state == 2
    assert nodes <= {world.nodes[world.rank]} and any(world.gather_all(nodes))


def test_a_job_that_is_stopped_again_and_again_ends_with_the_right_state(setup, shared_folder):
    start = simulator.loads(f"qubit[{QUBITS}] q; x q[0];")
    field = " + ".join(f"0.5*Y{qubit}" for qubit in range(QUBITS))
    options = {"initial_state": start, "checkpoint": shared_folder, **setup._asdict()}
    for _ in range(3):
        with pytest.raises(simulator.Interrupted):
            simulator.evolve(field, 0.2, time_limit=0, **options)
    for _ in range(2):
        with simulator.evolve(field, 0.2, **options) as out:
            expected = -(np.cos(0.2) ** QUBITS)
            assert out.state.expval(PARITY) == pytest.approx(
                expected, abs=10 * TOLERANCE[setup.precision]
            )
    assert out.stats.passes == 0

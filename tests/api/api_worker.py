"""The public interface on several ranks. A failed assertion on any of them ends the launch."""

import sys

import numpy as np
import pytest
from mpi4py import MPI

import simulator

backend, folder = sys.argv[1:]
world = MPI.COMM_WORLD


def same_everywhere(value):
    return all(np.array_equal(value, theirs) for theirs in world.allgather(value))


def run(circuit, **options):
    return simulator.run(circuit, backend=backend, **options)


layer = "ry(theta) q; for int i in [0:7] cx q[i], q[(i + 1) % 8]; rx(0.4) q;"
circuit = simulator.loads(f"input float theta; qubit[8] q; {layer * 3}")
inputs = {"theta": 0.7}

# Every rank, idle ones too, gets what one rank alone would.
shared, alone = run(circuit, inputs=inputs), run(circuit, inputs=inputs, comm=MPI.COMM_SELF)
assert (shared.stats.ranks, shared.stats.active_ranks, alone.stats.ranks) == (world.size, 4, 1)
assert shared.stats.shard_bytes == 16 * 64
assert shared.stats.bytes_sent > 0
assert same_everywhere(shared.samples)
assert same_everywhere(repr(shared.stats))
for read in (
    lambda state: state.gather(),
    lambda state: state.amplitudes([255, 0, 77]),
    lambda state: state.probabilities([7, 0]),
    lambda state: state.expval("X7 Y6 + 0.5*Z0"),
):
    assert np.linalg.norm(read(shared.state) - read(alone.state)) < 1e-10

# A run continues from an array, a file, a copy and a consumed state.
twice = run(circuit, inputs=inputs, initial_state=alone.state).state.gather()
shared.state.save(f"{folder}/psi.npy")
for start, consume in [
    (alone.state.gather(), False),
    (f"{folder}/psi.npy", False),
    (shared.state, False),
    (shared.state, True),
]:
    with run(circuit, inputs=inputs, initial_state=start, consume=consume) as result:
        assert np.linalg.norm(result.state.gather() - twice) < 1e-10

# Unseeded mid-circuit outcomes agree, on rank bits as on local ones.
forked = simulator.loads(
    "qubit[8] q; bit[8] a; bit[8] b; h q[0]; for int i in [0:6] cx q[i], q[i + 1];"
    "a = measure q; x q; reset q[7]; reset q[0]; b = measure q;"
)
result = run(forked)
assert result.counts.keys() == {"01111110 00000000", "00000000 11111111"}
assert same_everywhere(result.samples)

# Groups of ranks run circuits of their own.
group = world.Split(world.rank % 2)
state = run(circuit, inputs={"theta": world.rank % 2}, comm=group).state
expected = run(circuit, inputs={"theta": world.rank % 2}, comm=MPI.COMM_SELF).state
assert np.linalg.norm(state.gather() - expected.gather()) < 1e-10
with pytest.raises(simulator.InputError, match="another communicator"):
    run(circuit, inputs=inputs, initial_state=state, comm=world)

# One rank's mistake is raised on all.
odd_one = world.rank == 1
for job, message in [
    ({"circuit": circuit, "inputs": {"theta": 0.1 * odd_one}}, "different inputs"),
    ({"circuit": simulator.loads(f"qubit[8] q; h q[{int(odd_one)}];")}, "different circuits"),
    ({"circuit": forked, "shots": 5 + odd_one}, "different numbers of shots"),
    ({"circuit": forked, "shots": -1 if odd_one else 5}, "shots must be"),
]:
    with pytest.raises(simulator.InputError, match=message):
        run(**job)

"""The public interface on five ranks, of which one is idle."""

import functools

import numpy as np
import pytest
from mpi4py import MPI

import simulator
from tests.support.rank_checks import shared_folder

world = MPI.COMM_WORLD
layer = "ry(theta) q; for int i in [0:7] cx q[i], q[(i + 1) % 8]; rx(0.4) q;"
circuit = simulator.loads(f"input float theta; qubit[8] q; {layer * 3}")
inputs = {"theta": 0.7}
forked = simulator.loads(
    "qubit[8] q; bit[8] a; bit[8] b; h q[0]; for int i in [0:6] cx q[i], q[i + 1];"
    "a = measure q; x q; reset q[7]; reset q[0]; b = measure q;"
)


def same_everywhere(value):
    return all(np.array_equal(value, theirs) for theirs in world.allgather(value))


def check_every_rank_gets_what_one_rank_alone_would(backend):
    run = functools.partial(simulator.run, backend=backend)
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


def check_a_run_continues_from_an_array_a_file_a_copy_and_a_consumed_state(backend):
    run = functools.partial(simulator.run, backend=backend)
    shared, alone = run(circuit, inputs=inputs), run(circuit, inputs=inputs, comm=MPI.COMM_SELF)
    twice = run(circuit, inputs=inputs, initial_state=alone.state).state.gather()
    with shared_folder() as folder:
        shared.state.save(f"{folder}/psi.npy")
        for start, consume in [
            (alone.state.gather(), False),
            (f"{folder}/psi.npy", False),
            (shared.state, False),
            (shared.state, True),
        ]:
            with run(circuit, inputs=inputs, initial_state=start, consume=consume) as result:
                assert np.linalg.norm(result.state.gather() - twice) < 1e-10


def check_unseeded_outcomes_agree_on_rank_bits_as_on_local_ones(backend):
    result = simulator.run(forked, backend=backend)
    assert result.counts.keys() == {"01111110 00000000", "00000000 11111111"}
    assert same_everywhere(result.samples)


def check_groups_of_ranks_run_circuits_of_their_own(backend):
    run = functools.partial(simulator.run, backend=backend)
    group = world.Split(world.rank % 2)
    state = run(circuit, inputs={"theta": world.rank % 2}, comm=group).state
    expected = run(circuit, inputs={"theta": world.rank % 2}, comm=MPI.COMM_SELF).state
    assert np.linalg.norm(state.gather() - expected.gather()) < 1e-10
    with pytest.raises(simulator.InputError, match="another communicator"):
        run(circuit, inputs=inputs, initial_state=state, comm=world)


def check_one_ranks_mistake_is_raised_on_all(backend):
    odd_one = world.rank == 1
    for job, message in [
        ({"circuit": circuit, "inputs": {"theta": 0.1 * odd_one}}, "different inputs"),
        ({"circuit": simulator.loads(f"qubit[8] q; h q[{int(odd_one)}];")}, "different circuits"),
        ({"circuit": forked, "shots": 5 + odd_one}, "different numbers of shots"),
        ({"circuit": forked, "shots": -1 if odd_one else 5}, "shots must be"),
    ]:
        with pytest.raises(simulator.InputError, match=message):
            simulator.run(**job, backend=backend)

"""State files that all ranks write and read together."""

import errno
import os

import numpy as np
import pytest

import simulator
from simulator.engine.state import statefile
from simulator.engine.state.sharded import ShardedState

from . import reference
from .states import assert_close, assert_holds, scrambled


@pytest.mark.parametrize("local_bits", [0, 10])
def test_a_saved_state_is_one_ordinary_array(machine, rng, rank_bits, shared_folder, local_bits):
    state, states = scrambled(machine, rng, local_bits + rank_bits + 1)
    statefile.save(state, shared_folder / "state.npy")
    assert_holds(state, states)
    saved = np.load(shared_folder / "state.npy")
    assert saved.dtype == machine.backend.dtype
    assert_close(machine, saved, states[0])
    assert os.listdir(shared_folder) == ["state.npy"]


@pytest.mark.parametrize("local_bits", [0, 10])
def test_a_file_from_numpy_is_read_by_all(
    machine, world, rng, rank_bits, shared_folder, local_bits
):
    qubits, path = local_bits + rank_bits + 1, shared_folder / "state.npy"
    state, states = scrambled(machine, rng, qubits)[0], reference.random_states(rng, qubits)
    if world.rank == 0:
        np.save(path, states[0])
    world.barrier()
    statefile.load(state, path)
    assert_holds(state, states)


def test_a_file_that_lacks_the_last_ranks_share_is_refused_on_all(machine, world, shared_folder):
    state, path = ShardedState(machine, 10), shared_folder / "state.npy"
    statefile.save(state, path)
    if world.rank == 0:
        os.truncate(path, path.stat().st_size - 1)
    world.barrier()
    with pytest.raises(simulator.InputError, match="is truncated"):
        statefile.load(state, path)


def test_a_disk_that_fills_on_one_rank_leaves_the_old_file(
    machine, world, rng, rank_bits, shared_folder, monkeypatch
):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path, (old, states) = shared_folder / "state.npy", scrambled(machine, rng, 6 + rank_bits)
    statefile.save(old, path)
    if world.rank == (1 << rank_bits) - 1:
        monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(simulator.MachineError, match="No space left"):
        statefile.save(ShardedState(machine, old.qubits), path)
    world.barrier()
    assert_close(machine, np.load(path), states[0])
    assert os.listdir(shared_folder) == ["state.npy"]

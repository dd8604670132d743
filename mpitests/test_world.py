"""The few ways in which ranks talk, and how they agree on a failure."""

import threading

import numpy as np
import pytest

import simulator
from simulator.distributed import world as world_module
from simulator.engine.machine.machine import Machine
from simulator.engine.state.sharded import ShardedState


def test_a_sum_in_many_pieces_reaches_every_rank(world, monkeypatch):
    monkeypatch.setattr(world_module, "_PIECE_BYTES", 64)
    numbers = np.arange(30).reshape(5, 6).T * (1 + 2j)
    expected = numbers * sum(range(1, world.size + 1))
    assert np.array_equal(world.sum(numbers * (world.rank + 1)), expected)


def test_a_broadcast_in_many_pieces_comes_from_its_root(world, monkeypatch):
    monkeypatch.setattr(world_module, "_PIECE_BYTES", 64)
    last = world.size - 1
    assert world.broadcast([world.rank] * 200, last) == [last] * 200


def test_gathered_values_are_in_rank_order(world):
    assert world.gather_all("x" * world.rank) == ["x" * rank for rank in range(world.size)]


def test_an_error_on_the_last_rank_is_raised_on_all(world):
    with pytest.raises(simulator.InputError, match=f"rank {world.size - 1}"), world.agreed():
        if world.rank == world.size - 1:
            raise simulator.InputError(f"from rank {world.rank}")


def test_an_error_that_cannot_be_pickled_still_reaches_all(world):
    with pytest.raises(Exception, match="with a lock"), world.agreed():
        if world.rank == 0:
            raise KeyError("with a lock", threading.Lock())


def test_ranks_that_ask_for_different_precisions_are_all_refused(several_ranks, world):
    comm = world.comm.Dup()
    with pytest.raises(simulator.InputError, match="but rank 1 for"):
        Machine.open(world.of(comm), "cpu", "single" if world.rank else "double")
    comm.Free()


def test_a_state_that_cannot_fit_is_refused_on_all_ranks_with_what_would(machine, rank_bits):
    with pytest.raises(simulator.OutOfMemoryError, match=r"need .* free.* At most \d+ qubits fit"):
        ShardedState(machine, 44 + rank_bits)


def test_an_allocation_that_fails_on_one_rank_is_out_of_memory_on_all(
    machine, world, rank_bits, monkeypatch
):
    empty = machine.backend.empty
    if world.rank == (1 << rank_bits) - 1:
        monkeypatch.setattr(machine.backend, "empty", lambda shape: empty((1, 1 << 44)))
    with pytest.raises(simulator.OutOfMemoryError):
        ShardedState(machine, 22 + rank_bits)

"""Python threads that are inside the extensions at the same time."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from simulator import _core
from simulator.backends.readout import AmplitudeSlice
from tests.support.gate_soup import Soup, small_tiles

THREADS, BITS = 4, 16
COLUMNS = [1 << bit for bit in range(BITS)]


def in_threads(work):
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, range(THREADS)))


def basis_state(backend, index):
    amplitudes = np.zeros((1, 1 << BITS), backend.dtype)
    amplitudes[0, index] = 1
    array = backend.empty(amplitudes.shape)
    backend.write(array, amplitudes)
    return array


def test_threads_that_share_a_readout_each_get_their_own_sums(machine):
    readout = machine.backend.readout

    def work(index):
        array = basis_state(machine.backend, index)
        shard, window = readout.shard(array, 0), AmplitudeSlice((1 << BITS) - 1, 0, [0, 1])
        return {tuple(readout.sum_probabilities(shard, window)[0]) for _ in range(500)}

    assert in_threads(work) == [{tuple(row)} for row in np.eye(THREADS)]


def test_a_shard_can_be_drawn_from_after_another_was_weighed(machine):
    readout = machine.backend.readout
    arrays = [basis_state(machine.backend, index) for index in (1234, 54321)]
    first, second = (readout.shard(array, 0) for array in arrays)
    readout.squared_norms(first)
    readout.squared_norms(second)
    assert readout.draw(first, np.ones((1, 1)), COLUMNS, (7, 0), 3).tolist() == [[1234] * 3]


def test_threads_that_share_a_planner_get_each_pass_once():
    gates = Soup(2, BITS, 3000).gates

    def new_planner():
        return _core.Planner(
            *gates.arrays(),
            small_tiles(7, 14),
            positions=range(BITS),
            local_bits=BITS,
            near_bits=0,
            blank=False,
            adjoint=False,
        )

    def drain(planner):
        return [(action.progress, action.tile) for action in iter(planner.next, None)]

    shared = new_planner()
    shares = in_threads(lambda _: drain(shared))
    assert sorted(item for share in shares for item in share) == sorted(drain(new_planner()))

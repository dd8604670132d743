"""State files on a file system whose clients write whole pages, as NFS's do."""

import itertools
from pathlib import Path
from unittest import mock

import numpy as np

from mpitests import reference
from mpitests.states import logical_indices
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.state import statefile
from simulator.engine.state.sharded import ShardedState
from tests.support.rank_checks import shared_folder

PAGE = 64 << 10
# The qubits of a state, and those of them that are idle. The least share is 128 bytes.
SHAPES = [(6, []), (13, []), (14, []), (15, []), (16, [])]
SHAPES += [(16, [15]), (16, [14]), (16, [12]), (15, range(6, 13)), (18, range(4, 16))]
# The last one's shares are written in two pieces.
CASES = [*itertools.product(("double", "single"), SHAPES), ("single", (23, range(3, 15)))]


def saved_pages(state, path):
    """Save the state, and return the pages that this rank has written to."""
    pages, real_open = set(), Path.open

    def spying_open(*arguments):
        file = real_open(*arguments)
        real_write = file.write

        def write(data):
            first = file.tell()
            if count := real_write(data):
                pages.update(range(first // PAGE, (first + count - 1) // PAGE + 1))
            return count

        file.write = write
        return file

    with mock.patch.object(Path, "open", spying_open):
        statefile.save(state, path)
    return pages


def check_each_page_has_one_writer(backend):
    with shared_folder() as folder:
        assert_one_writer_for_each_page(backend, folder / "state.npy")


def assert_one_writer_for_each_page(backend, path):
    world, rng = World.of(), np.random.default_rng(0)
    for precision, (qubits, idle) in CASES:
        machine = Machine.open(world, backend, precision)
        held = [qubit for qubit in range(qubits) if qubit not in idle]
        amplitudes = reference.random_states(rng, len(held)).astype(machine.backend.dtype)
        state = ShardedState(machine, qubits, held=held)
        shard = state.overwrite(state.qubit_map.moved_to(rng.permutation(len(held)).tolist()))
        machine.backend.write(shard, np.ascontiguousarray(amplitudes[:, logical_indices(state)]))

        by_rank = world.gather_all(saved_pages(state, path))
        written = sorted(page for pages in by_rank for page in pages)
        assert written == sorted(set(written)), (precision, qubits, idle)

        indices = sum((np.arange(1 << len(held)) >> n & 1) << q for n, q in enumerate(held))
        assert set((128 + indices * amplitudes.itemsize) // PAGE) <= set(written)
        if world.rank == 0:
            saved = np.load(path)
            assert np.array_equal(saved[indices], amplitudes[0])
            assert (len(saved), np.count_nonzero(saved)) == (1 << qubits, len(indices))


def test_no_page_of_a_state_file_is_written_by_two_ranks(check_on_ranks):
    check_on_ranks(4)

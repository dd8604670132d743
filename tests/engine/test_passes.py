"""The planner and the tile kernels, on one rank and on several."""

import numpy as np
import pytest

from simulator import _core
from simulator.backends.cpu import CpuBackend
from simulator.backends.models import CPU, CUDA
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.plans import executor
from tests.support.gate_soup import (
    ShapedCpu,
    Soup,
    check_evolution,
    check_gradient,
    searched_gpu_tiles,
    small_tiles,
)

SEEDS = range(10)


def alone(backend):
    return Machine.open(World.alone(), backend)


@pytest.mark.parametrize("qubits", [1, 2, 3, 5, 9, 15])
def test_every_kind_of_gate_gives_the_plain_result(machine, qubits):
    for seed in range(5):
        check_evolution(machine, Soup(seed, qubits, 50))


@pytest.mark.parametrize(("qubits", "batch"), [(1, 3), (4, 19), (10, 5), (14, 2)])
def test_each_state_of_a_batch_has_its_own_angles(machine, qubits, batch):
    for seed in range(4):
        check_evolution(machine, Soup(seed, qubits, 30, batch))


@pytest.mark.parametrize(("qubits", "batch"), [(1, 2), (3, 1), (7, 9), (11, 1), (14, 2)])
def test_adjoint_gradient_matches_differences(machine, qubits, batch):
    for seed in range(4):
        check_gradient(machine, Soup(seed, qubits, 30, batch))


def test_state_of_no_qubits_takes_a_phase(machine):
    check_evolution(machine, Soup(1, 0, 3))


@pytest.mark.parametrize("quick_bits", [2, 7, 9, 20])
def test_any_search_effort_gives_the_same_state(quick_bits):
    machine = alone(ShapedCpu("double", small_tiles(7, quick_bits)))
    for seed in SEEDS:
        check_evolution(machine, Soup(seed, 11, 70, seed % 2))
        check_gradient(machine, Soup(seed, 10, 30, 1))


def test_circuit_longer_than_the_search_window_is_run_whole():
    machine = alone(ShapedCpu("double", small_tiles(6, 8)))
    for seed in range(3):
        check_evolution(machine, Soup(seed, 8, 1500))


@pytest.mark.parametrize("instruction_set", _core.instruction_sets())
def test_every_instruction_set_gives_the_same_state(instruction_set, precision):
    machine = alone(ShapedCpu(precision, small_tiles(7, 8), instruction_set=instruction_set))
    for seed in range(5):
        check_evolution(machine, Soup(seed, 11, 50, seed % 3))
        check_gradient(machine, Soup(seed, 9, 30, 2))


@pytest.mark.parametrize("instruction_set", _core.instruction_sets())
def test_every_instruction_set_runs_small_shards_op_by_op(instruction_set, precision):
    for seed, qubits in enumerate([6, 7, 8, 10, 12]):
        model = CPU.tile_model(precision, qubits, False)
        machine = alone(ShapedCpu(precision, model, instruction_set=instruction_set))
        check_evolution(machine, Soup(seed, qubits, 120, seed % 3))


@pytest.mark.parametrize("instruction_set", _core.instruction_sets())
def test_threads_that_outnumber_the_tiles_share_them(instruction_set, precision):
    for seed, threads in enumerate([32, 16, 32, 6, 16, 32]):
        machine = alone(CpuBackend(precision, threads, instruction_set))
        check_evolution(machine, Soup(seed, 14 + seed % 2, 100))
        check_gradient(machine, Soup(seed, 15, 25, 1))


def test_plans_shaped_for_the_gpu_run_on_the_cpu(precision):
    machine = alone(ShapedCpu(precision, CUDA.tile_model(precision, 15, False)))
    for seed in range(5):
        check_evolution(machine, Soup(seed, 15, 60))


@pytest.mark.parametrize("tensor_cores", [True, False])
def test_both_gpu_kernels_run_the_most_searched_plans(gpu, precision, tensor_cores):
    from simulator.backends.cuda import CudaBackend

    class Searching(CudaBackend):
        def model(self, local_bits, adjoint=False):
            return hardest

    hardest = searched_gpu_tiles(precision)
    machine = alone(Searching(precision, tensor_cores=tensor_cores))
    for seed in SEEDS:
        check_evolution(machine, Soup(seed, 16, 80, seed % 3))
        check_gradient(machine, Soup(seed, 14, 30, 1 + seed % 2))


def count_checked_exchanges():
    executor._LEAST_OVERLAPPED_BITS = executor._LOWEST_PART_BIT = 0
    world = World.of()
    exchanges = 0
    for seed in range(10):
        # The plans of a job on several nodes are valid on one.
        world.ranks_per_node = 1 << seed % 4
        backend = ShapedCpu("double", small_tiles(6, quick_bits=5 + seed % 3 * 3))
        backend.threads = 1
        machine = Machine.open(world, backend)
        if seed % 5 == 4:
            # As if ranks shared two GPUs, on which they take turns.
            machine.sharers, machine.has_shared_gpu = (
                list(range(world.size))[world.rank % 2 :: 2],
                True,
            )
        for qubits, length in ((8, 5), (9, 40), (13, 50)):
            exchanges += check_evolution(machine, Soup(seed, qubits, length, seed % 3)).exchanges
        check_gradient(machine, Soup(seed, 10, 30, 1 + seed % 2))

    # A wide gate whose controls are on rank bits that are still |0>, and are needed only after it.
    soup = Soup(0, 9, 0)
    wide = Gate("matrix", (0, 1, 2, 3, 4), table=np.fft.fft(np.eye(32), norm="ortho"))
    controlled = [wide._replace(controls=(8,)), wide._replace(open_controls=(7, 8))]
    layer = [Gate("h", (qubit,)) for qubit in range(9)]
    soup.gates = GateSequence([*layer[:6], *controlled, *layer])
    check_evolution(machine, soup)

    machine = Machine.open(world)
    if machine.backend.on_gpu:
        for seed in range(3):
            check_evolution(machine, Soup(seed, 19, 40))
    return exchanges


@pytest.mark.parametrize("ranks", [2, 8])
def test_stages_splits_and_overlaps_give_the_plain_result(on_ranks, ranks):
    assert all(on_ranks(ranks, count_checked_exchanges)), "no exchange was needed or tested"

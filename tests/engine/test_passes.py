"""The planner and the tile kernels, on one rank and on several."""

from pathlib import Path

import pytest

from simulator import _core
from simulator.backends.models import CPU, CUDA
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from tests.support.gate_soup import ShapedCpu, Soup, check_evolution, check_gradient, small_tiles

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

    hardest = CUDA.tile_model(precision, 16, False).with_quick_bits(10)
    machine = alone(Searching(precision, tensor_cores=tensor_cores))
    for seed in SEEDS:
        check_evolution(machine, Soup(seed, 16, 80, seed % 3))
        check_gradient(machine, Soup(seed, 14, 30, 1 + seed % 2))


@pytest.mark.parametrize("ranks", [2, 8])
def test_stages_splits_and_overlaps_give_the_plain_result(mpirun, ranks):
    done = mpirun(ranks, Path(__file__).with_name("passes_worker.py"), timeout=300)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 0, "no exchange was needed, so none was tested"

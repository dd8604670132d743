"""Runs under mpirun, and prints how many exchanges it checked."""

import numpy as np

from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.plans import executor
from tests.support.gate_soup import ShapedCpu, Soup, check_evolution, check_gradient, small_tiles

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
        machine.sharers, machine.has_shared_gpu = list(range(world.size))[world.rank % 2 :: 2], True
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
if world.rank == 0:
    print(exchanges)

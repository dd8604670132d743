"""Time each transport against a plain copy, and measure each rank's peak memory. Needs mpirun.

On ranks that share a GPU, the times show overhead. They say nothing of the links between GPUs.
"""

import argparse
import resource
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

import psutil

import simulator
from benchmarks.support.harness import show, timed
from simulator.distributed.links.transport import TRANSPORTS
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.state.sharded import ShardedState

MIB = 1 << 20
ALLOWANCE_MIB = 512


def milliseconds(machine: Machine, work: Callable[[], object], repeats: int) -> float:
    """The median time until all ranks have finished, after one run that sets up connections."""

    def call() -> None:
        work()
        machine.backend.synchronize()
        machine.world.barrier()

    return 1e3 * timed(call, repeats, machine.world.barrier).seconds


def time_copy(machine: Machine, qubits: int, repeats: int) -> float:
    """One process for each GPU copies what that GPU holds, so no time goes in taking turns."""
    world, backend = machine.world, machine.backend
    state = ShardedState(machine, qubits)
    state.materialize()
    copy = state.empty_like()
    copy.assign(state)
    devices = world.gather_all(machine.gpu.uuid if machine.gpu else world.rank)
    working = devices[: 1 << state.rank_bits]
    device = devices[world.rank]
    shards = working.count(device) if devices.index(device) == world.rank else 0

    def work() -> None:
        for _ in range(shards):
            backend.write(copy.shard, state.shard)

    return milliseconds(machine, work, repeats)


def time_exchanges(machine: Machine, qubits: int, repeats: int, copy: float) -> None:
    """Every rank bit is traded at once, which is the most that an exchange sends."""
    state = ShardedState(machine, qubits)
    high, bits = range(state.local_bits, qubits), range(state.local_bits)
    for name, local in (("highest", bits[::-1]), ("low", bits[4:]), ("lowest", bits)):
        swaps = list(zip(local, high, strict=False))
        spent = milliseconds(machine, lambda swaps=swaps: state.exchange(swaps), repeats)
        label = f"{machine.transport.name}, {name} bits"
        show(f"  {label:<28}{spent:9.1f} ms {spent / copy:7.2f} x copy")


def whole_job(qubits: int, folder: str | None, **options: str) -> int:
    """Gates on a dense state, a million shots and other readouts. Returns a shard's bytes."""
    lines = [f'OPENQASM 2.0; include "qelib1.inc"; qreg q[{qubits}];']
    for step in (1, 5, 11):
        lines += ["ry(0.7) q;", *(f"cx q[{i}], q[{(i + step) % qubits}];" for i in range(qubits))]
    chain = " + ".join(f"{p}{i} {p}{i + 1}" for i in range(qubits - 1) for p in "XYZ")
    with simulator.run(simulator.loads("\n".join(lines)), shots=10**6, **options) as result:
        result.state.expval(chain)
        result.state.probabilities(range(min(qubits, 20)))
        if folder:
            with tempfile.TemporaryDirectory(dir=folder) as own:
                result.state.save(Path(World.of().broadcast(own), "state.npy"))
        return int(result.stats.shard_bytes)


def gpu_growth(work: Callable[[], int], free_bytes: Callable[[], int]) -> tuple[int, int]:
    """What `work` returns, and how far the GPU's free memory fell below its level at the start."""
    done, levels = threading.Event(), [free_bytes()]

    def watch() -> None:
        while not done.wait(0.002):
            levels.append(free_bytes())

    World.of().barrier()
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    result = work()
    done.set()
    watcher.join()
    return result, levels[0] - min(levels)


def measure_memory(machine: Machine, qubits: int, folder: str | None, **options: str) -> bool:
    """Everything since the interpreter and the CUDA context counts, so this must run first."""
    world, resident = machine.world, psutil.Process().memory_info().rss
    extras = {}
    if machine.gpu:
        sharers = world.gather_all(machine.gpu.uuid).count(machine.gpu.uuid)
        shard, growth = gpu_growth(
            lambda: whole_job(qubits, folder, **options), machine.backend.free_bytes
        )
        extras["GPU"] = growth / sharers - shard
    else:
        shard = whole_job(qubits, folder, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
    extras["host"] = peak - resident - (0 if machine.gpu else shard)
    worst = {place: max(world.gather_all(extra)) / MIB for place, extra in extras.items()}
    show(f"Peak memory per rank beside its shard of {shard // MIB} MiB (limit {ALLOWANCE_MIB} MiB)")
    for place, extra in worst.items():
        show(f"  {place:<28}{extra:9.0f} MiB")
    return max(worst.values()) <= ALLOWANCE_MIB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qubits", type=int, help="by default 30 on a GPU and 26 on a CPU")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--precision", default="double")
    parser.add_argument("--transport", default="auto", help="measure only this one")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--save-in", metavar="FOLDER", help="also measure saving the state there")
    arguments = parser.parse_args()

    world, options = World.of(), {"backend": arguments.backend, "precision": arguments.precision}
    machine = Machine.open(world, **options, transport=arguments.transport)
    qubits = arguments.qubits or (30 if machine.gpu else 26)
    gpus = set(world.gather_all(machine.gpu and machine.gpu.uuid))
    where = f"{len(gpus)} x {machine.gpu.name}" if machine.gpu else "the CPU"
    show(f"{qubits} qubits in {machine.backend.dtype}, {world.size} ranks on {where}")
    fits = measure_memory(
        machine, qubits, arguments.save_in, **options, transport=arguments.transport
    )
    if world.size > 1:
        copy = time_copy(machine, qubits, arguments.repeats)
        show(f"Exchange of all rank bits\n  {'plain copy of the state':<28}{copy:9.1f} ms")
        every = machine.gpu and arguments.transport == "auto"
        for transport in TRANSPORTS[1:] if every else [arguments.transport]:
            try:
                linked = Machine.open(world, **options, transport=transport)
            except simulator.MachineError as error:
                show(f"  {transport}: {error}")
            else:
                time_exchanges(linked, qubits, arguments.repeats, copy)
    sys.exit(not fits)

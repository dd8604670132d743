"""Time a back end on OpenQASM files, alone (also under mpirun) or against other simulators.

A time runs from a loaded circuit to the finished state, with memory already allocated. Ours
includes planning, with no cached plan. A peer is tried at each of its fusion sizes and then
timed at the best. Medians are reported, and the final states are compared.
"""

import argparse
import functools
import json
import statistics
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import simulator
from benchmarks.support.contenders import PEERS, Contender, Ours, array_module
from benchmarks.support.harness import show, timed
from simulator.circuit.events import Apply, Finish
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.paths.records import PathRecords
from simulator.engine.plans.planning import forget_plans
from simulator.engine.readout.base import SampledBits
from simulator.engine.readout.outcomes import Outcomes
from simulator.engine.representations.dense.sampling import sample

# States that differ by more than this are not the same state in that precision.
TOLERANCES = {"double": 1e-10, "single": 1e-4}
# A geometric mean is also given with ratios capped, so that no one circuit carries it.
RATIO_CAP = 5.0
COMPARED_BITS = 22
# A try this short may owe much of its time to loading kernels, so it is made twice.
SHORT_TRY_SECONDS = 0.3

Record = dict[str, Any]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="+", type=Path, help="circuits whose measurements are all final")
    add("--backend", default="auto", choices=["auto", "cuda", "cpu", "custatevec"], help="ours")
    add("--precision", default="double", choices=list(TOLERANCES))
    add("--transport", default="auto")
    add("--against", action="append", default=[], choices=list(PEERS), help="may be repeated")
    add("--fusion", type=fusion_sizes, metavar="auto,4,5", help="the only sizes that peers try")
    add("--dense", action="store_true", help="start from a dense state instead of |0...0>")
    add("--repeats", type=int, default=3)
    add("--shots", type=int, default=0, help="also time this many shots, as an array")
    add("--whole-call", action="store_true", help="also time it as one call of simulator.run")
    add("--profile", action="store_true", help="also time each pass, and a plain copy")
    add("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    arguments = parser.parse_args()
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def fusion_sizes(text: str) -> list[int | None]:
    return [None if size == "auto" else int(size) for size in text.split(",")]


def state_error(ours: Contender, peer: Contender) -> float:
    """|ours - peer| / |peer|, taken a piece at a time on their device."""
    arrays = array_module(peer.amplitudes)
    moved = [peer.positions[ours.positions.index(bit)] for bit in range(ours.qubits)]

    def peer_indices(bits: list[int]) -> Any:
        indices = np.zeros(1, np.int64)
        for bit in bits:
            indices = np.concatenate([indices, indices | 1 << bit])
        return indices

    low = arrays.asarray(peer_indices(moved[:COMPARED_BITS]))
    difference = norm = 0.0
    for piece, high in enumerate(peer_indices(moved[COMPARED_BITS:]).tolist()):
        mine = ours.amplitudes[piece * len(low) : (piece + 1) * len(low)]
        theirs = peer.amplitudes[low + high].astype(np.complex128)
        difference += float(arrays.square((mine - theirs).view(np.float64)).sum())
        norm += float(arrays.square(theirs.view(np.float64)).sum())
    return float(np.sqrt(difference / norm))


def try_fusion(peer: Contender, size: int | None) -> float:
    seconds = peer.seconds(size)
    return min(seconds, peer.seconds(size)) if seconds < SHORT_TRY_SECONDS else seconds


def time_peer(peer: Contender, ours: Contender, arguments: argparse.Namespace) -> Record:
    sizes = arguments.fusion if arguments.fusion and len(peer.fusion_sizes) > 1 else None
    tries = {size: try_fusion(peer, size) for size in sizes or peer.fusion_sizes}
    best = min(tries, key=tries.__getitem__)
    runs = [tries[best], *(peer.seconds(best) for _ in range(arguments.repeats - 1))]
    error = state_error(ours, peer)
    return {
        "seconds": statistics.median(runs),
        "runs": runs,
        "fusion_size": best or "auto",
        "tries": {size or "auto": seconds for size, seconds in tries.items()},
        "precision": peer.precision,
        "state_error": error,
        "agrees": error <= max(TOLERANCES[side.precision] for side in (ours, peer)),
    }


def time_shots(ours: Ours, finish: Finish, arguments: argparse.Namespace) -> float:
    runs = []
    for seed in range(arguments.repeats):
        start = ours.clock()
        rng = np.random.default_rng(seed)
        shots = SampledBits(sample(ours.state, arguments.shots, rng)[0], ours.state.held)
        paths = [
            PathRecords(
                finish, np.packbits([finish.bits], 1, "little"), np.array([arguments.shots])
            )
        ]
        Outcomes([len(finish.bits)], paths, shots, [seed]).samples()
        runs.append(ours.clock() - start)
    return statistics.median(runs)


def time_whole_call(path: Path, machine: Machine, arguments: argparse.Namespace) -> float:
    """Time `simulator.run` on a newly loaded circuit. From |0...0> that includes allocation."""
    options = {name: vars(arguments)[name] for name in ("backend", "precision", "transport")}
    run = functools.partial(
        simulator.run, shots=0, representation="dense", progress=False, **options
    )
    given: dict[str, Any] = {}

    def prepare() -> None:
        given.clear()
        circuit = given["circuit"] = simulator.load(path)
        if arguments.dense:
            angles = np.random.default_rng(0).uniform(1, 2, (circuit.qubits, 2))
            layer = "".join(f"U({a}, {b}, 0) q[{i}];" for i, (a, b) in enumerate(angles))
            start = run(simulator.loads(f"qubit[{circuit.qubits}] q; {layer}")).state
            given.update(initial_state=start, consume=True)
        forget_plans()
        machine.backend.synchronize()

    def call() -> None:
        given["result"] = run(**given)
        machine.backend.synchronize()

    return timed(call, arguments.repeats, prepare).seconds


def time_file(
    path: Path, machine: Machine, made: dict[str, Contender], arguments: argparse.Namespace
) -> Record:
    """`made` keeps the contenders, and so their memory, from one file to the next."""
    circuit = simulator.load(path)
    cursor = circuit.start(None)
    gates, finish = cursor.advance(), None
    if not isinstance(gates, Apply) or not isinstance(finish := cursor.advance(), Finish):
        raise simulator.InputError(f"{path} measures in mid-circuit; see `branching`.")
    if made and made["ours"].qubits != circuit.qubits:
        made.clear()
    kinds = {"ours": Ours} | {name: PEERS[name] for name in arguments.against}
    for name, kind in kinds.items():
        fresh = name not in made
        if fresh:
            made[name] = kind(machine, circuit.qubits, arguments.dense)
        made[name].load(gates)
        if fresh and machine.backend.on_gpu:
            # The first run loads kernels and allocates work space.
            made[name].seconds(made[name].fusion_sizes[0])

    ours = made["ours"]
    assert isinstance(ours, Ours)
    runs = [ours.seconds() for _ in range(arguments.repeats)]
    record = {"circuit": path.stem, "qubits": circuit.qubits, "gates": len(gates.operation)}
    record |= {"seconds": statistics.median(runs), "runs": runs, **asdict(ours.state.work)}
    record["peers"] = {name: time_peer(made[name], ours, arguments) for name in arguments.against}
    for peer in record["peers"].values():
        peer["ratio"] = peer["seconds"] / record["seconds"]
    if arguments.shots:
        record["shots_seconds"] = time_shots(ours, finish, arguments)
    if arguments.whole_call:
        record["call_seconds"] = time_whole_call(path, machine, arguments)
    if arguments.profile:
        record["action_seconds"] = ours.action_seconds()
        record["copy_seconds"] = min(ours.copy_seconds() for _ in range(arguments.repeats))
    return record


def describe(record: Record) -> str:
    line = f"{record['circuit']:<20}{1e3 * record['seconds']:>10.2f} ms"
    line += f"{record['passes']:>4} passes{record['exchanges']:>3} exchanges"
    for name, peer in record["peers"].items():
        line += f" | {name}{1e3 * peer['seconds']:>10.2f} ms (fusion {peer['fusion_size']:>4})"
        line += f"{peer['ratio']:>6.2f}x, error {peer['state_error']:.1e}"
        line += "" if peer["agrees"] else " MISMATCH"
    if "shots_seconds" in record:
        line += f" | shots {1e3 * record['shots_seconds']:.1f} ms"
    if "call_seconds" in record:
        line += f" | whole call {1e3 * record['call_seconds']:.2f} ms"
    if "copy_seconds" in record:
        times = " ".join(f"{1e3 * seconds:.1f}" for seconds in record["action_seconds"])
        line += f"\n  a copy takes {1e3 * record['copy_seconds']:.1f} ms, and the passes {times}"
    return line


def geometric_means(records: list[Record]) -> Record:
    mean = statistics.geometric_mean
    means = {"seconds": mean(record["seconds"] for record in records), "peers": {}}
    if "call_seconds" in records[0]:
        means["call_seconds"] = mean(record["call_seconds"] for record in records)
    for name in records[0]["peers"]:
        ratios = [record["peers"][name]["ratio"] for record in records]
        capped = mean(min(ratio, RATIO_CAP) for ratio in ratios)
        means["peers"][name] = {"ratio": mean(ratios), "capped": capped, "least": min(ratios)}
    return means


def main() -> int:
    arguments = parse_arguments()
    world = World.of()
    if arguments.against and world.size > 1:
        raise simulator.InputError("the peers run on one rank; drop --against, or mpirun.")
    machine = Machine.open(world, arguments.backend, arguments.precision, arguments.transport)
    for name in arguments.against:
        if PEERS[name].on_gpu not in (None, machine.backend.on_gpu):
            wanted = "cuda" if PEERS[name].on_gpu else "cpu"
            raise simulator.InputError(f"{name} is timed on the same device: --backend {wanted}.")

    setting = {
        "backend": machine.backend.name,
        "precision": arguments.precision,
        "ranks": world.size,
        "transport": machine.transport.name,
        "gpu": machine.gpu and machine.gpu.name,
        "threads": getattr(machine.backend, "threads", None),
        "start": "dense" if arguments.dense else "zero",
        "shots": arguments.shots,
    }
    show(", ".join(f"{name} {value}" for name, value in setting.items() if value))
    made: dict[str, Contender] = {}
    records = []
    for path in arguments.files:
        records.append(time_file(path, machine, made, arguments))
        show(describe(records[-1]))
        means = geometric_means(records)
        # After every file, so that a job that runs out of time keeps what it has measured.
        if arguments.json and world.rank == 0:
            report = {**setting, "circuits": records, "geometric_means": means}
            arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    show(f"{'geometric mean':<20}{1e3 * means['seconds']:>10.2f} ms")
    if arguments.whole_call:
        show(f"{'as whole calls':<20}{1e3 * means['call_seconds']:>10.2f} ms")
    for name, peer in means["peers"].items():
        show(
            f"against {name}: {peer['ratio']:.2f}x, or {peer['capped']:.2f}x with no circuit "
            f"counted above {RATIO_CAP:g}; least {peer['least']:.2f}x"
        )
    return 0 if all(p["agrees"] for record in records for p in record["peers"].values()) else 1

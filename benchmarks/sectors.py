"""Time whole calls on circuits that conserve particles, against dense states and ffsim.

    python -m benchmarks sectors lucj --orbitals 14 --electrons 5 5 --against ffsim
    python -m benchmarks sectors lucj --orbitals 26 --electrons 5 5 --shots 1000000 --repeats 0
    python -m benchmarks sectors molecule h14.txt.gz --parts energy gradient
    python -m benchmarks sectors hubbard     # or xxz, or search

States are in complex128. Every call has fresh random angles. The first call is shown apart from
the median of the others, and so is the time to load or convert a circuit. Starting the back end
and freeing a state are not timed. Where there are two sides, their results are compared.
"""

import argparse
import itertools
import math
import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import simulator
from benchmarks.support import particles
from benchmarks.support.harness import compare, milliseconds, show
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine

# The periodic 4 x 4 model with t = 1, U = 4 and (8, 8) electrons.
HUBBARD_ENERGY, HUBBARD_TOLERANCE = -13.6218548212, 1e-8
# Relative to the largest of the numbers that are compared.
TOLERANCE = 1e-9
COMPARED_AMPLITUDES = 256
MOLECULE_PARTS = ("energy", "expval", "value", "gradient")


class Call(NamedTuple):
    """One timed call. `answer` has the numbers to compare, and `work` says what it did."""

    seconds: float
    answer: Any
    work: str = ""
    loading: float = 0.0


# Makes a call with the angles of a seed.
Side = Callable[[int], Call]


def clocked(call, *arguments, **keywords):
    started = time.perf_counter()
    result = call(*arguments, **keywords)
    return result, time.perf_counter() - started


def work_text(counts):
    return ", ".join(f"{name} {counts[name]:,}" for name in ("passes", "exchanges", "bytes_sent"))


def stats_text(stats):
    size = f"{stats.simulated_amplitudes:,} amplitudes, ranks_per_state {stats.ranks_per_state}"
    return f"{stats.representation}, {size}, {work_text(stats)}"


def median(calls, field="seconds"):
    """The median of all calls but the first, if there are others."""
    return statistics.median(getattr(call, field) for call in calls[1:] or calls)


def time_side(name, side: Side, repeats):
    calls = [side(seed) for seed in range(1 + repeats)]
    times = f"{milliseconds(calls[0].seconds)} at first"
    times += f", then {milliseconds(median(calls))}" * bool(repeats)
    if calls[0].loading:
        times += f"; loading {milliseconds(median(calls, 'loading'))}"
    show("; ".join(filter(None, [f"  {name}: {times}", calls[-1].work])))
    return calls


def require_same(ours, theirs, up_to_phase=False):
    """Exit unless two answers agree. Return their relative difference."""
    if up_to_phase:
        ours = ours * np.exp(1j * np.angle(np.vdot(ours, theirs)))
    if not (error := np.abs(ours - theirs).max() / np.abs(theirs).max()) < TOLERANCE:
        raise SystemExit(f"the results differ by {error:.1e}")
    return error


def contest(label, sides: dict[str, Side], repeats, up_to_phase=False):
    """Time our side, which comes first, and any other. Return our calls."""
    show(label)
    (_, ours), *others = [(name, time_side(name, side, repeats)) for name, side in sides.items()]
    for name, theirs in others:
        compare("  whole call", median(ours), name, median(theirs))
        pairs = zip(ours, theirs, strict=True)
        error = max(require_same(a.answer, b.answer, up_to_phase) for a, b in pairs)
        show(f"  the results agree to {error:.1e}")
    return ours


def sides_of(call, options) -> dict[str, Side]:
    """Give `call(keywords, seed)` the keywords of our side, and of any that it is against."""
    ours = {name: vars(options)[name] for name in ("backend", "representation", "transport")}
    dense = ours | {"representation": "dense"}
    others = {"dense": dense, "custatevec": dense | {"backend": "custatevec"}}
    chosen = {"ours": ours} | {name: own for name, own in others.items() if name == options.against}
    for own in chosen.values():
        Machine.open(World.of(), own["backend"], "double", own["transport"])
    return {name: partial(call, own) for name, own in chosen.items()}


def run(circuit, indices, keywords, shots=0):
    """Time a run up to its samples, and read some amplitudes afterwards."""
    started = time.perf_counter()
    with simulator.run(circuit, shots=shots, seed=0, progress=False, **keywords) as result:
        # Either waits for the GPU.
        _ = result.samples if shots else result.state.amplitudes(indices[:1])
        seconds = time.perf_counter() - started
        return Call(seconds, result.state.amplitudes(indices), stats_text(result.stats))


def run_text(write, indices, shots, keywords, seed):
    """Load and run the OpenQASM that `write` makes of a generator."""
    circuit, loading = clocked(simulator.loads, write(np.random.default_rng(seed)))
    return run(circuit, indices, keywords, shots)._replace(loading=loading)


def ffsim_sides(indices, options) -> dict[str, Side]:
    """Both sides start from ffsim's operator, so our time includes the conversion."""
    if World.of().size > 1:
        raise SystemExit("ffsim has no MPI. Run this comparison on one rank.")
    threads = Machine.open(World.of(), "cpu", "double", "auto").backend.threads
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    show(f"threads for each side: {threads}; our times include the loading")
    import ffsim
    from qiskit import QuantumCircuit

    orbitals, electrons = options.orbitals, tuple(options.electrons)
    random_operator = partial(
        ffsim.random.random_ucj_op_spin_balanced,
        orbitals,
        n_reps=2,
        interaction_pairs=particles.local_pairs(orbitals),
        with_final_orbital_rotation=True,
    )

    def converted(circuit):
        return simulator.from_qiskit(
            ffsim.qiskit.PRE_INIT.run(circuit) if options.merged else circuit
        )

    def ours(seed):
        given = QuantumCircuit(2 * orbitals)
        given.append(ffsim.qiskit.PrepareHartreeFockJW(orbitals, electrons), given.qubits)
        given.append(ffsim.qiskit.UCJOpSpinBalancedJW(random_operator(seed=seed)), given.qubits)
        circuit, loading = clocked(converted, given)
        keywords = {"backend": "cpu", "representation": options.representation}
        call = run(circuit, indices, keywords, options.shots)
        return call._replace(seconds=call.seconds + loading, loading=loading)

    def apply(operator):
        start = ffsim.hartree_fock_state(orbitals, electrons)
        state = ffsim.apply_unitary(start, operator, orbitals, electrons, copy=False)
        if options.shots:
            ffsim.sample_state_vector(
                state,
                norb=orbitals,
                nelec=electrons,
                shots=options.shots,
                bitstring_type=ffsim.BitstringType.BIT_ARRAY,
            )
        return state

    def theirs(seed):
        state, seconds = clocked(apply, random_operator(seed=seed))
        return Call(seconds, state[ffsim.strings_to_addresses(indices, orbitals, electrons)])

    return {"ours": ours, "ffsim": theirs}


def checked_electrons(electrons, orbitals):
    if not all(0 <= own <= orbitals for own in electrons):
        raise SystemExit(f"{orbitals} orbitals take 0 to {orbitals} electrons of each spin.")
    return tuple(electrons)


def lucj(options):
    """Two LUCJ layers and a final orbital rotation."""
    spins = particles.blocked(options.orbitals)
    electrons = checked_electrons(options.electrons, options.orbitals)
    indices = particles.basis_states(spins, electrons, COMPARED_AMPLITUDES)
    if is_ffsim := options.against == "ffsim":
        sides = ffsim_sides(indices, options)
    else:
        write = partial(particles.lucj, spins, electrons, merged=options.merged)
        sides = sides_of(partial(run_text, write, indices, options.shots), options)
    label = f"LUCJ on {2 * options.orbitals} qubits, {electrons}, {options.shots:,} shots"
    contest(label, sides, options.repeats, up_to_phase=is_ffsim)


def molecule(options):
    """A hydrogen chain's energy, and the value and gradient of UCCSD through PennyLane."""
    import pennylane as qml

    from benchmarks.pennylane import read_hamiltonian, uccsd_energy

    hamiltonian = read_hamiltonian(str(options.file))
    observable, qubits = simulator.Observable(options.file), max(hamiltonian.wires) + 1
    spins, electrons = particles.interleaved(qubits // 2), ((qubits + 2) // 4, qubits // 4)

    def circuit_of(seed):
        text = particles.lucj(spins, electrons, np.random.default_rng(seed), merged=True)
        return clocked(simulator.loads, text)

    def energy(keywords, seed):
        circuit, loading = circuit_of(seed)
        out, seconds = clocked(simulator.estimate, circuit, observable, progress=False, **keywords)
        return Call(seconds, out.values, stats_text(out.stats), loading)

    def expval(keywords, seed):
        with simulator.run(circuit_of(seed)[0], shots=0, progress=False, **keywords) as result:
            result.state.amplitudes([0])
            value, seconds = clocked(result.state.expval, observable)
            return Call(seconds, value, stats_text(result.stats))

    def uccsd(transform):
        made = {}

        def call(keywords, seed):
            if seed == 0:
                device = qml.device("simulator.qubit", wires=qubits, **keywords)
                made["node"], made["count"] = uccsd_energy(hamiltonian, device)
            weights = qml.numpy.array(np.random.default_rng(seed).uniform(-0.2, 0.2, made["count"]))
            # A tracker would tell more, but PennyLane's takes minutes to group these terms.
            answer, seconds = clocked(transform(made["node"]), weights)
            return Call(seconds, np.asarray(answer), f"asked for {keywords['representation']}")

        return call

    parts = {
        "energy": ("estimate of an LUCJ circuit's energy", energy),
        "expval": ("expval alone, on that circuit's state", expval),
        "value": ("UCCSD's value", uccsd(lambda node: node)),
        "gradient": ("UCCSD's value and gradient", uccsd(qml.grad)),
    }
    for label, call in map(parts.get, options.parts):
        size = f"{len(hamiltonian):,} terms on {qubits} qubits"
        contest(f"{label}, {size}", sides_of(call, options), options.repeats)


def hubbard(options):
    """The ground state of the periodic Hubbard model, with t = 1 and U = 4."""
    sites = math.prod(options.size)
    electrons = checked_electrons(options.electrons or (sites // 2, sites // 2), sites)
    model = simulator.Observable(particles.hubbard(*options.size, repulsion=4))

    def call(keywords, seed):
        # Random gates leave the start no symmetry that could hide the ground state from it.
        text = particles.lucj(
            particles.blocked(sites), electrons, np.random.default_rng(seed), True
        )
        start, loading = clocked(simulator.loads, text)
        keywords = keywords | {"tolerance": options.tolerance, "progress": False}
        out, seconds = clocked(simulator.ground_state, model, initial_state=start, **keywords)
        with out:
            found = f"energy {out.energy:.10f}, residual {out.residual:.1e}"
            work = f"{stats_text(out.stats)}; {found}, {out.iterations} iterations"
            return Call(seconds, out.energy, work, loading)

    label = f"Hubbard model of {options.size[0]} x {options.size[1]} sites, {electrons}"
    calls = contest(label, sides_of(call, options), options.repeats)
    if (*options.size, *electrons) == (4, 4, 8, 8):
        error = max(abs(own.answer - HUBBARD_ENERGY) for own in calls)
        show(f"  {error:.1e} from the published {HUBBARD_ENERGY}")
        if not error < HUBBARD_TOLERANCE:
            raise SystemExit("that is not the published energy")


def xxz(options):
    """Trotter steps of an XXZ chain at half filling."""
    qubits = options.qubits
    indices = particles.basis_states([range(qubits)], [(qubits + 1) // 2], COMPARED_AMPLITUDES)
    # After a few steps most amplitudes are still tiny, but not that of the start.
    indices.append(sum(1 << qubit for qubit in range(0, qubits, 2)))

    def write(rng):
        return particles.qasm(qubits, particles.xxz_steps(qubits, options.steps, rng))

    sides = sides_of(partial(run_text, write, indices, 0), options)
    contest(f"XXZ chain of {qubits} qubits, {options.steps} steps", sides, options.repeats)


def layers(qubits, depth, angles):
    for layer in range(depth):
        for qubit in range(qubits):
            yield f"ry({next(angles)}) q[{qubit}]; rz({next(angles)}) q[{qubit}];"
        yield from (f"cx q[{low}],q[{low + 1}];" for low in range(layer % 2, qubits - 1, 2))


def search_calls(qubits, depth):
    """Name some calls whose circuits have no sector."""
    count, indices = 2 * qubits * depth, [sum(1 << qubit for qubit in range(0, qubits, 2))]
    body = " ".join(layers(qubits, depth, (f"w[{n}]" for n in range(count))))
    ansatz = simulator.loads(f"input array[float, {count}] w; qubit[{qubits}] q; {body}")

    def random_layers(rng):
        return particles.qasm(qubits, layers(qubits, depth, iter(rng.uniform(0, 6, count))))

    def nearly_conserving(rng):
        last = (f"rx(0.3) q[{qubit}];" for qubit in range(qubits))
        return particles.qasm(qubits, [*particles.xxz_steps(qubits, depth // 2, rng), *last])

    def with_inputs(keywords, seed):
        inputs = {"w": np.random.default_rng(seed).uniform(0, 6, count)}
        return run(ansatz, indices, keywords | {"inputs": inputs})

    return {
        "random layers": partial(run_text, random_layers, indices, 0),
        "those layers with inputs": with_inputs,
        "conserving until the last layer": partial(run_text, nearly_conserving, indices, 0),
    }


def search(options):
    """What circuits that conserve nothing lose to the search for a sector."""
    for qubits in options.qubits:
        for label, call in search_calls(qubits, options.depth).items():
            sides = list(sides_of(call, options).values())
            first, same = (side(0) for side in sides)
            require_same(first.answer, same.answer)
            # They take turns at going first, and share no angles, whose plans would be kept.
            calls, seeds = ([first], [same]), itertools.count(1)
            for turn in range(options.repeats):
                for place in (turn % 2, 1 - turn % 2):
                    calls[place].append(sides[place](next(seeds)))
            ours, dense = map(median, calls)
            show(
                f"{qubits} qubits, {label}: {milliseconds(first.seconds)} at first, then "
                f"{milliseconds(ours)}; dense {milliseconds(dense)}; {ours / dense - 1:+.1%}\n"
                f"  {first.work}"
            )


def parse_arguments():
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    cases = parser.add_subparsers(required=True, metavar="CASE")

    def case(function, repeats, against):
        """Add a case, which by default is `against` the first of those."""
        own = cases.add_parser(
            function.__name__, help=function.__doc__, description=function.__doc__
        )
        own.set_defaults(case=function)
        own.add_argument("--backend", default="auto")
        own.add_argument("--transport", default="auto")
        own.add_argument("--representation", default="auto", help="of our side")
        own.add_argument("--against", choices=against, default=against[0])
        own.add_argument("--repeats", type=int, default=repeats, help="calls after the first")
        return own.add_argument

    add = case(lucj, 3, ["none", "ffsim", "dense", "custatevec"])
    add("--orbitals", type=int, required=True)
    add("--electrons", type=int, nargs=2, required=True, metavar=("A", "B"))
    add("--shots", type=int, default=0)
    add("--merged", action="store_true", help="a Slater determinant and two rotations, not five")
    add = case(molecule, 2, ["dense", "none"])
    add("file", type=Path, help="a term on each line, with the spins interleaved")
    add("--parts", nargs="+", choices=MOLECULE_PARTS, default=MOLECULE_PARTS)
    add = case(hubbard, 0, ["none", "dense"])
    add("--size", type=int, nargs=2, default=[4, 4], metavar=("ROWS", "COLUMNS"))
    add("--electrons", type=int, nargs=2, metavar=("A", "B"), help="by default, half filling")
    add("--tolerance", type=float, help="the largest residual")
    add = case(xxz, 3, ["dense", "none"])
    add("--qubits", type=int, default=24)
    add("--steps", type=int, default=10)
    add = case(search, 9, ["dense"])
    add("--qubits", type=int, nargs="+", default=[12, 16, 20, 26])
    add("--depth", type=int, default=8)
    options = parser.parse_args()
    if options.repeats < (least := int(options.case is search)):
        parser.error(f"--repeats must be at least {least}")
    return options


def main():
    options = parse_arguments()
    options.case(options)

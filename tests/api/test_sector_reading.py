"""Circuits that keep to a sector, and all that can be read of their states."""

import math
from itertools import combinations

import numpy as np
import pytest

import simulator
from tests.support import sectors
from tests.support.rank_checks import shared_folder
from tests.support.sectors import (
    TOLERANCES,
    Excitation,
    Gate,
    Input,
    assert_holds,
    assert_near,
    circuit,
    filled,
    followed,
    in_sector,
    made,
    named,
    text_of,
)


def run(qubits, steps, options):
    return simulator.run(circuit(qubits, steps), shots=0, **options)


def measuring(qubits):
    lines = (f"c[{bit}] = measure q[{qubit}];" for bit, qubit in enumerate(qubits))
    return "\n".join([f"bit[{len(qubits)}] c;", *lines])


def assert_drawn_from(samples, chances):
    """No shot is impossible, and no count is six deviations off."""
    counts = np.bincount(samples @ (1 << np.arange(samples.shape[1])), minlength=len(chances))
    assert not counts[chances < 1e-20].any()
    assert (
        np.abs(counts - len(samples) * chances) <= 3 + 6 * np.sqrt(len(samples) * chances)
    ).all()


def test_any_sets_with_any_filling_give_the_right_state(backend_name, precision):
    for seed in range(12):
        system = sectors.any_system(np.random.default_rng(seed), most=10)
        assert_holds(*made(system, in_sector(backend_name, precision), 12), TOLERANCES[precision])


def test_only_the_amplitudes_of_the_conserved_sets_are_held(backend_name, precision):
    rng = np.random.default_rng(1)
    for system in (
        sectors.blocked(rng, 5, [2, 3]),
        sectors.interleaved(rng, 5, [1, 2]),
        sectors.scattered(rng, 12, [9], [4], frozen=1),
        sectors.scattered(rng, 12, [5, 3, 3], [2, 0, 3]),
        sectors.scattered(rng, 4, [2, 2], [0, 2]),
    ):
        steps = system.spread() + system.steps(15)
        result = run(system.qubits, steps, in_sector(backend_name, precision))
        assert result.stats.simulated_amplitudes == system.size
        assert_holds(result.state, followed(steps), TOLERANCES[precision])


def test_swaps_move_qubits_between_the_sets(backend_name, precision):
    system = sectors.scattered(np.random.default_rng(2), 11, [4, 5], [2, 2], frozen=1)
    steps = system.spread()
    steps += [own() for _ in range(12) for own in (system.swap, system.excitation)]
    result = run(11, steps, in_sector(backend_name, precision))
    assert result.stats.simulated_amplitudes == system.size
    assert_holds(result.state, followed(steps), TOLERANCES[precision])


def test_a_controlled_swap_conserves(backend_name, precision):
    steps = sectors.blocked(np.random.default_rng(3), 4, [2, 1]).spread()
    steps += [Gate("cswap", (5, 0, 3)), Gate("cswap", (1, 2, 6))]
    state = run(8, steps, in_sector(backend_name, precision)).state
    assert_holds(state, followed(steps), TOLERANCES[precision])


def test_wide_sets_with_few_particles_or_holes_run(backend_name, precision):
    rng, near = np.random.default_rng(4), TOLERANCES[precision]
    for sizes, counts in [([17, 31], [2, 1]), ([31, 31], [30, 1]), ([62], [2]), ([40, 6], [39, 2])]:
        system = sectors.scattered(rng, sum(sizes), sizes, counts)
        state, vector = made(system, in_sector(backend_name, precision), 15)
        assert_holds(state, vector, near)
        terms = system.hamiltonian(2)
        assert_holds(state.apply(text_of(terms)), vector.image(terms), near)


def test_a_register_may_have_more_than_64_qubits(backend_name, precision):
    system, near = sectors.blocked(np.random.default_rng(5), 4, [2, 1]), TOLERANCES[precision]
    steps, places = system.spread() + system.steps(8), [3, 199, 64, 63, 130, 0, 77, 128]
    text, vector = sectors.qasm(200, steps, end=measuring(range(8))), followed(steps)
    for qubit, place in enumerate(places):
        text = text.replace(f"q[{qubit}]", f"q[ {place}]")
    result = simulator.run(
        simulator.loads(text), shots=4000, seed=1, **in_sector(backend_name, precision)
    )
    assert_drawn_from(result.samples, vector.probabilities(range(8)))
    states = [sum(1 << p for q, p in enumerate(places) if s >> q & 1) for s in range(256)]
    assert_near(result.state.amplitudes(states), vector.dense(8), near)
    assert not result.state.amplitudes([state | 1 << 150 for state in states]).any()
    assert_near(result.state.probabilities([199, 100, 64]), vector.probabilities([1, 9, 2]), near)
    terms = system.hamiltonian()
    moved = [(own, {places[q]: letter for q, letter in word.items()}) for own, word in terms]
    found = result.state.expval(text_of([*moved, (2, {101: "Z"}), (5, {102: "X"})]))
    assert_near(found, vector.expval(terms) + 2, 10 * near)


def test_jastrow_layers_between_brickwork_rotations_are_right(backend_name, precision):
    for kind in sectors.blocked, sectors.interleaved:
        steps = sectors.lucj(kind(np.random.default_rng(6), 6, [3, 2]))
        state = run(12, steps, in_sector(backend_name, precision)).state
        assert_holds(state, followed(steps), TOLERANCES[precision])


def test_long_runs_of_rotations_merge_only_where_they_are_fermionic(backend_name, precision):
    rng = np.random.default_rng(7)
    system = sectors.interleaved(rng, 5, [2, 3])

    def turn(first, second, string=None):
        string = tuple(range(first + 2, second, 2)) if string is None else string
        return Excitation((first,), (second,), rng.uniform(-3, 3), string, (), rng.uniform(-3, 3))

    def triangle():
        return [turn(low, low + 2) for top in range(8) for low in range(top, -1, -2)]

    def all_pairs():
        return [turn(*pair) for spin in system.sets for pair in combinations(spin, 2)]

    misses = [
        [],
        [turn(0, 6, ())],
        [turn(0, 6, (1, 2, 3, 4, 5))],
        [turn(2, 4, (8,))],
        [turn(2, 4)._replace(controls=(6,))],
        [Gate("cp", (2, 4), 1e-9 if precision == "double" else 0.01)],
    ]
    for miss in misses:
        steps = system.spread() + triangle() + all_pairs() + miss + all_pairs() + triangle()
        state = run(10, steps, in_sector(backend_name, precision)).state
        assert_holds(state, followed(steps), TOLERANCES[precision])


def test_marginals_and_reduced_states_are_those_of_the_whole_state(backend_name, precision):
    rng, near = np.random.default_rng(8), TOLERANCES[precision]
    for sizes, counts in ([4, 4], [2, 1]), ([8], [3]):
        system = sectors.scattered(rng, 10, sizes, counts, frozen=1)
        state, vector = made(system, in_sector(backend_name, precision))
        assert_near(state.probabilities(), vector.probabilities(range(10)), near)
        for qubits in (system.some(range(10), count) for count in (1, 3, 6)):
            matrix = vector.density_matrix(qubits)
            weights = np.linalg.eigvalsh(matrix).clip(1e-300)
            assert_near(state.probabilities(qubits), matrix.diagonal().real, near)
            assert_near(state.density_matrix(qubits), matrix, near)
            for own in state, state.apply("3.0"):
                assert_near(own.entropy(qubits), -weights @ np.log2(weights), 100 * near)


def test_observables_need_not_conserve(backend_name, precision):
    system = sectors.scattered(np.random.default_rng(9), 12, [6, 4], [3, 2], frozen=1)
    steps, options = system.spread() + system.steps(6), in_sector(backend_name, precision)
    flipped = system.sets[0] + system.sets[1]
    wide = [(1.0, {q: system.pick("XY") for q in flipped}) for _ in range(6)]
    operators = [system.hamiltonian(), system.words(30), wide, [(1.5, {})], [(0.0, {0: "X"})]]
    texts, expected = [*map(text_of, operators)], [*map(followed(steps).expval, operators)]
    assert abs(expected[2]) > 1e-3
    near = 10 * TOLERANCES[precision]
    assert_near(simulator.estimate(circuit(12, steps), texts, **options).values, expected, near)
    assert_near(run(12, steps, options).state.expval(texts), expected, near)


@pytest.mark.slow
def test_an_observable_may_be_a_matrix(backend_name, precision):
    qml = pytest.importorskip("pennylane")
    system = sectors.blocked(np.random.default_rng(10), 3, [1, 2])
    state, vector = made(system, in_sector(backend_name, precision))
    matrix = system.rng.normal(size=(64, 64))
    matrix, whole = (matrix + matrix.T) / 10, vector.dense(6)
    near, operator = 10 * TOLERANCES[precision], qml.Hermitian(matrix, range(5, -1, -1))
    assert_near(state.expval(operator), np.vdot(whole, matrix @ whole).real, near)
    assert_near(state.inner(state, operator), np.vdot(whole, matrix @ whole), near)
    assert_near(state.apply(operator).gather(), matrix @ whole, near)


def test_a_saved_state_has_all_amplitudes(backend_name, precision):
    system = sectors.scattered(np.random.default_rng(11), 10, [4, 4], [2, 1], frozen=1)
    state, vector = made(system, in_sector(backend_name, precision))
    with shared_folder() as folder:
        state.save(folder / "state.npy")
        assert_near(np.load(folder / "state.npy"), vector.dense(10), TOLERANCES[precision])


def test_shots_follow_the_state_and_their_seed(backend_name, precision):
    system = sectors.scattered(np.random.default_rng(12), 11, [5, 4], [2, 2], frozen=1)
    steps, options = system.spread() + system.steps(8), in_sector(backend_name, precision)
    for qubits in range(11), system.some(range(11), 4):
        measured = circuit(11, steps, end=measuring(qubits))
        first, again, other = (
            simulator.sample(measured, shots=20_000, seed=seed, **options).samples
            for seed in (1, 1, 2)
        )
        assert (first == again).all() and (first != other).any()
        for part in first, first[:2000]:
            assert_drawn_from(part, followed(steps).probabilities(qubits))


def test_shots_of_a_large_sector_come_from_all_its_chunks(backend_name, precision):
    system = sectors.scattered(np.random.default_rng(13), 17, [17], [7])
    steps = system.spread()
    options = in_sector(backend_name, precision)
    samples = simulator.run(
        circuit(17, steps, end=measuring(range(17))), shots=50_000, seed=3, **options
    ).samples
    assert_drawn_from(samples, followed(steps).probabilities(range(17)))


def test_readout_errors_give_shots_outside_the_sector(backend_name, precision):
    steps = sectors.blocked(np.random.default_rng(14), 3, [1, 2]).spread()
    result = simulator.sample(
        circuit(6, steps, end=measuring(range(6))),
        shots=20_000,
        noise=simulator.Noise(readout=0.1),
        seed=4,
        **in_sector(backend_name, precision),
    )
    flips = np.bitwise_count(np.arange(64)[:, None] ^ np.arange(64))
    chances = 0.1**flips * 0.9 ** (6 - flips) @ followed(steps).probabilities(range(6))
    assert_drawn_from(result.samples, chances)


def test_each_row_of_a_sweep_has_its_own_sector(backend_name, precision):
    system = sectors.blocked(np.random.default_rng(15), 4, [1, 2])
    steps = [Gate("rx", (3,), Input(0)), *system.spread(), Excitation((0,), (7,), Input(1))]
    rows, terms = [(0, 0), (math.pi, 0), (0, 0.4), (math.pi, 0.9), (0, 0)], system.words(20)
    options = {"inputs": [*map(named, rows)], **in_sector(backend_name, precision)}
    vectors = [followed(steps, row) for row in rows]
    found = simulator.estimate(circuit(8, steps, 2), text_of(terms), **options)
    assert_near(found.values, [own.expval(terms) for own in vectors], 10 * TOLERANCES[precision])
    assert found.stats.simulated_amplitudes == math.comb(8, 4)
    measured = circuit(8, steps, 2, measuring(range(8)))
    results = simulator.sample(measured, shots=3000, seed=5, **options)
    for result, vector in zip(results, vectors, strict=True):
        assert_drawn_from(result.samples, vector.probabilities(range(8)))
    assert (results[0].samples != results[-1].samples).any()


@pytest.mark.parametrize(
    "stray",
    [
        [Gate("h", (2,))],
        [Gate("rx", (2,), 1e-9)],
        [Gate("x", (2,))],
        [Gate("rxx", (1, 2), 0.3), Gate("ryy", (1, 2), 0.3 + 1e-9)],
        [Gate("rxx", (1, 2), 0.3), Gate("ryy", (1, 2), -0.3)],
        [Gate("rxx", (1, 2), 0.3), Gate("rz", (1,), 1e-9), Gate("ryy", (1, 2), 0.3)],
    ],
)
def test_a_circuit_that_nearly_conserves_is_never_projected(stray):
    system = sectors.blocked(np.random.default_rng(16), 4, [2, 2])
    steps = system.spread() + stray + system.spread()[4:]
    with sectors.sectors_at_any_size():
        result = run(8, steps, {"backend": "cpu"})
    assert result.stats.representation == "dense"
    assert_holds(result.state, followed(steps), 1e-13)
    with pytest.raises(simulator.InputError, match=r"in a sector, because gate \d+ .* of ones"):
        run(8, steps, in_sector("cpu"))


def test_one_row_that_leaves_the_sector_is_named():
    steps = [*filled([0]), Gate("rxx", (1, 2), Input(0)), Gate("ryy", (1, 2), Input(1))]
    rows = [*map(named, [(0.3, 0.3), (0.5, 0.5), (0.5, 0.5 + 1e-9)])]
    with pytest.raises(simulator.InputError, match=r"in row 2 gate 2 \(rxx on qubits 1, 2\)"):
        simulator.estimate(circuit(3, steps, 2), "X1 Y2", inputs=rows, **in_sector("cpu"))

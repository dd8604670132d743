"""Overlaps, images, continued runs, evolution and ground states, from states in sectors."""

import numpy as np
import pytest

import simulator
from tests.support import sectors
from tests.support.sectors import (
    TOLERANCES,
    Excitation,
    Gate,
    Vector,
    assert_holds,
    assert_near,
    circuit,
    filled,
    followed,
    hermitian,
    in_sector,
    ladder,
    text_of,
)


def two_spins(seed, counts=(2, 1)):
    """Qubits 0 to 3 and 4 to 7 are the sets, 8 is frozen and 9 is idle."""
    return sectors.System(np.random.default_rng(seed), 10, [range(4), range(4, 8)], counts, [8])


def spread(system, options):
    steps = system.spread()
    state = simulator.run(circuit(system.qubits, steps), shots=0, **options).state
    return state, followed(steps)


def go_on(state, steps=(), **options):
    return simulator.run(circuit(state.qubits, steps), shots=0, initial_state=state, **options)


def held_in(state):
    """The amplitudes of its sector, or None if it is dense."""
    stats = go_on(state).stats
    return stats.simulated_amplitudes if stats.representation == "sector" else None


def matrix_in(states, terms):
    units = (Vector(np.array([state], np.uint64), np.ones(1, complex)) for state in states)
    return np.column_stack([unit.image(terms).at(states) for unit in units])


def test_states_of_any_sectors_have_matrix_elements(backend_name, precision):
    rng, options = np.random.default_rng(1), in_sector(backend_name, precision)
    others = [
        two_spins(2),
        two_spins(3, (1, 2)),
        two_spins(4, (2, 2)),
        sectors.System(rng, 10, [range(0, 8, 2), range(1, 8, 2)], [1, 2], [8]),
        sectors.System(rng, 10, [range(10)], [4]),
        sectors.System(rng, 10, [[0, 1, 2]], [2], [5, 9]),
    ]
    pairs = [spread(system, options) for system in others]
    pairs.append(spread(two_spins(5), {**options, "representation": "dense"}))
    moves = ([5], [0]), ([6], []), ([8], [9]), ([], [6]), ([0], [5]), ([9], [8])
    terms = two_spins(6).words(20) + [term for move in moves for term in ladder(*move, [2], 1 + 2j)]
    (state, vector), near = spread(two_spins(7), options), 10 * TOLERANCES[precision]
    for other, theirs in pairs:
        assert_near(state.inner(other), vector.inner(theirs), near)
        assert_near(state.inner(other, text_of(terms)), vector.inner(theirs.image(terms)), near)
        assert_near(other.inner(state, text_of(terms)), theirs.inner(vector.image(terms)), near)


def test_an_image_is_in_a_sector_if_it_has_one_number_of_ones(backend_name, precision):
    system = two_spins(8)
    state, vector = spread(system, in_sector(backend_name, precision))
    for terms, amplitudes in [
        (system.hamiltonian(), 24),
        (ladder([5], [], [0, 1, 2, 3, 4]) + ladder([6], [], [], 2j), 36),
        (ladder([], [1], [0]), 16),
        (ladder([4], [1], [2, 3]), 56),
        (ladder([1]) + ladder([5]), 70),
        (ladder([9], [8]), 90),
        (ladder([1]) + ladder([], [5]), None),
        ([(1.0, {9: "X", 0: "Y"})], None),
    ]:
        image = state.apply(text_of(terms))
        assert_holds(image, vector.image(terms), 10 * TOLERANCES[precision])
        assert held_in(image) == amplitudes
    assert_holds(state, vector, TOLERANCES[precision])


def test_an_image_may_be_zero(backend_name, precision):
    state, _ = spread(two_spins(9), in_sector(backend_name, precision))
    for terms in ladder([8]), ladder([], [9]), ladder([], [4, 5]), ladder([0, 1, 2]), [(0.0, {})]:
        image = state.apply(text_of(terms))
        assert not image.gather().any() and image.inner(state) == 0
        with pytest.raises(simulator.InputError, match="norm 0"):
            simulator.run(circuit(10, [], end="bit c = measure q[0];"), initial_state=image)


def test_a_continued_run_keeps_widens_or_leaves_the_sector(backend_name, precision):
    options, near = in_sector(backend_name, precision), TOLERANCES[precision]
    for steps, amplitudes in [
        (two_spins(10).steps(10), 24),
        ([Excitation((1,), (6,), 0.4)], 56),
        ([Excitation((9,), (0,), 0.4), Excitation((5,), (8,), 0.7)], 100),
        ([Excitation((0, 1, 4), (2, 3, 5), 0.4, spelling="ladders")], 24),
        ([Gate("rx", (9,), 1e-3)], None),
        ([Gate("x", (1,))], None),
    ]:
        for consume in False, True:
            state, vector = spread(two_spins(11), options)
            result = go_on(state, steps, consume=consume)
            assert result.stats.representation == ("sector" if amplitudes else "dense")
            assert amplitudes in (None, result.stats.simulated_amplitudes)
            assert_holds(result.state, followed(steps, (), vector), near)
            if consume:
                with pytest.raises(simulator.InputError, match="closed or consumed"):
                    state.gather()
            else:
                assert_holds(state, vector, near)


def test_a_refused_run_does_not_consume_its_state(backend_name, precision):
    state, vector = spread(two_spins(12), in_sector(backend_name, precision))
    with pytest.raises(simulator.InputError, match=r"gate 1 \(h on qubit 0\) changes the number"):
        go_on(state, [Gate("h", (0,))], representation="sector", consume=True)
    assert_holds(state, vector, TOLERANCES[precision])


def test_a_sweep_goes_on_from_a_sector_with_gradients(backend_name, precision):
    system, near = two_spins(13), max(1e-8, 10 * TOLERANCES[precision])
    state, vector = spread(system, in_sector(backend_name, precision))
    steps = [Excitation((1,), (6,), sectors.Input(0)), Excitation((0,), (2,), sectors.Input(1))]
    rows, terms = np.array([[0, 0.3], [0.5, 0.2], [0.7, 0]]), system.hamiltonian()
    terms += hermitian(ladder([1], [6]))
    found = simulator.estimate(
        circuit(10, steps, 2),
        text_of(terms),
        inputs=[*map(sectors.named, rows)],
        gradient=True,
        initial_state=state,
        consume=True,
    )

    def value(row):
        return followed(steps, row, vector).expval(terms)

    assert found.stats.representation == "sector"
    assert_near(found.values, [*map(value, rows)], near)
    expected = [sectors.gradient(value, row) for row in rows]
    assert_near(np.column_stack([found.gradients["a0"], found.gradients["a1"]]), expected, near)


def test_a_run_keeps_the_norm_of_its_start(backend_name, precision):
    system = two_spins(14)
    state, vector = spread(system, in_sector(backend_name, precision))
    terms, steps = ladder([5], [], [4], 3.0), system.steps(5)
    image = state.apply(text_of(terms))
    expected = followed(steps, (), vector.image(terms))
    assert_holds(go_on(image, steps).state, expected, TOLERANCES[precision])
    measured = circuit(10, [], end="bit[10] c = measure q;")
    samples = simulator.sample(measured, shots=100, initial_state=image).samples
    assert samples[:, 5].all() and (samples.sum(axis=1) == 5).all()
    with pytest.raises(simulator.InputError, match="need the norm 1"):
        simulator.estimate(circuit(10, steps), "Z0", initial_state=image)


def test_an_evolution_keeps_widens_or_leaves_the_sector(backend_name, precision):
    system, near = two_spins(15), max(1e-9, 10 * TOLERANCES[precision])
    state, vector = spread(system, in_sector(backend_name, precision))
    observable, conserving = system.words(10), system.hamiltonian(3)
    for more, representation in [
        ([], "sector"),
        (hermitian(ladder([9], [2]) + ladder([1], [5])), "sector"),
        ([(1e-7, {3: "X"})], "dense"),
        ([(1.0, {0: "X", 1: "X"}), (1 + 1e-7, {0: "Y", 1: "Y"})], "dense"),
    ]:
        terms = conserving + more
        found = simulator.evolve(
            text_of(terms), [0, 0.1], initial_state=state, observables=text_of(observable)
        )
        expected = sectors.exponential(terms, 0.1, vector)
        assert found.stats.representation == representation or precision == "single"
        assert_holds(found.state, expected, near)
        assert_near(found.values, [own.expval(observable) for own in (vector, expected)], near)
    with pytest.raises(simulator.InputError, match="the Hamiltonian changes the number of ones"):
        simulator.evolve("X0", 1.0, initial_state=state, representation="sector")


def test_a_hamiltonian_in_a_sector_may_depend_on_the_time(backend_name, precision):
    system = sectors.blocked(np.random.default_rng(16), 3, [1, 2])
    steps, parts = system.spread(), [system.hamiltonian(2), system.hamiltonian(2)]
    found = simulator.evolve(
        [text_of(parts[0]), [text_of(parts[1]), np.sin]],
        0.3,
        initial_state=circuit(6, steps),
        tolerance=1e-6,
        **in_sector(backend_name, precision),
    )
    (fixed, driven), expected = (
        (matrix_in(range(64), own) for own in parts),
        followed(steps).dense(6),
    )
    for time in (np.arange(1000) + 0.5) * 3e-4:
        step = -3e-4j * (fixed + np.sin(time) * driven)
        expected = expected + step @ (expected + step @ (expected + step @ expected / 3) / 2)
    assert found.stats.simulated_amplitudes == 9
    assert_near(found.state.gather(), expected, 2e-5)


def test_a_ground_state_is_the_lowest_in_the_sector_of_its_start(backend_name, precision):
    system = sectors.interleaved(np.random.default_rng(17), 4, [2, 1])
    terms = system.hamiltonian(4)
    terms += [term for q in range(6) for term in hermitian(ladder([q], [q + 2], [q + 1]))]
    states = followed(system.spread()).states
    energies, vectors = np.linalg.eigh(matrix_in(states, terms))
    found = simulator.ground_state(
        text_of(terms),
        initial_state=circuit(8, filled([0, 1, 2])),
        **in_sector(backend_name, precision),
    )
    near = max(1e-9, 10 * TOLERANCES[precision])
    assert found.stats.simulated_amplitudes == 24
    assert_near(found.energy, energies[0], near)
    assert_near(abs(np.vdot(vectors[:, 0], found.state.amplitudes(states.tolist()))), 1, near)

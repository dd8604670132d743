"""Finding ops that keep the number of ones, against gates and ops applied as plain matrices."""

import itertools
from math import pi

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import PauliEvolutionGate, XXPlusYYGate
from qiskit.quantum_info import SparsePauliOp

import simulator
from simulator import _core
from simulator.circuit.gates.gate import Angle, Gate, channel_gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.table import GATE_TYPES
from simulator.circuit.gates.wide_gates import TO_Z, fermionic_double

NO_SYMBOLS = np.zeros(0, np.intp)


def gate(name, *qubits, at=(), **others):
    return Gate(name, qubits, at if isinstance(at, tuple) else (at,), **others)


def find(gates, angles=(), symbols=NO_SYMBOLS, start=True):
    sequence, row = GateSequence(gates), np.array(angles, float)
    values = sequence.values(row[None])[0]
    derivatives = sequence.derivative_tables(row, symbols)
    return _core.find_sector_ops(sequence.records, sequence.operands, values, *derivatives, start)


def with_symbols(gates):
    """Make every angle a symbol. Returns the gates and the angles."""
    angles = np.array([angle for own in gates for angle in own.params], float)
    return [own._replace(params=(Angle(0),) * len(own.params)) for own in gates], angles


def spread(value, qubits):
    return sum((value >> i & 1) << qubit for i, qubit in enumerate(qubits))


def unitary_of(gates, qubits, angles=()):
    sequence, states = GateSequence(gates), np.arange(1 << qubits)
    values = sequence.values(np.array(angles, float)[None])[0]
    total = np.eye(len(states), dtype=complex)
    for place, own in enumerate(sequence.gates):
        targets, table = sequence.table_of(place, values)
        ones = spread(-1, {*own.operands} - {*targets, *own.open_controls})
        firsts = states[states & spread(-1, own.operands) == ones]
        rows = np.array([firsts | spread(row, targets) for row in range(len(table))])
        total[rows] = np.tensordot(table if table.ndim == 2 else np.diag(table), total[rows], 1)
    return total


def applied(masks, matrix, columns, elsewhere=1):
    """Apply an op to each column, or with `elsewhere` at 0 a generator."""
    flip, mask, value, sign = map(int, masks)
    states = np.arange(len(columns))
    first = states[states & mask == value]
    odd = (np.bitwise_count(first & sign) & 1).astype(int)[:, None]
    result = elsewhere * columns
    if flip:
        a, b, signs = columns[first], columns[first ^ flip], 1 - 2 * odd
        result[first] = matrix[0] * a + signs * matrix[1] * b
        result[first ^ flip] = signs * matrix[2] * a + matrix[3] * b
    else:
        result[first] = np.where(odd, matrix[3], matrix[0]) * columns[first]
    return result


def check_form(found):
    with_generators = {*found.generator_places[:, 0].tolist()}
    assert (np.diff(found.generator_places[:, 0]) >= 0).all()
    for number, (masks, matrix) in enumerate(zip(found.masks, found.matrices, strict=True)):
        flip, mask, value, sign = map(int, masks)
        assert not flip & ~mask and not value & ~mask and not sign & mask
        assert 2 * (value & flip).bit_count() == flip.bit_count()
        assert number in with_generators or abs(matrix - [1, 0, 0, 1]).max() > 1e-15
        assert not flip or abs(matrix[1]) > 1e-15 or matrix.tolist() == [1, 0, 0, 1]


def check(gates, qubits, angles=(), symbols=NO_SYMBOLS, start=True):
    """Find the ops, and compare them and their generators with the gates."""
    found = find(gates, angles, symbols, start)
    assert found.obstacle is None
    check_form(found)
    states = np.arange(1 << qubits)
    total = np.eye(len(states), dtype=complex)
    # Each derivative's generator, carried back to before the ops.
    generators = np.zeros((len(symbols), *total.shape), complex)
    places, matrices = found.generator_places, found.generators
    for number, (masks, matrix) in enumerate(zip(found.masks, found.matrices, strict=True)):
        total = applied(masks, matrix, total)
        for row in np.flatnonzero(places[:, 0] == number):
            generators[places[row, 1]] += total.conj().T @ applied(masks, matrices[row], total, 0)
    expected, flipped = unitary_of(gates, qubits, angles), states ^ found.ones
    moved = expected[spread(states, found.qubits[:qubits]) + 0 * states]
    np.testing.assert_allclose(found.phase * total[:, flipped], moved, atol=1e-12, rtol=0)
    weights, leaks = np.bitwise_count(flipped), []
    for symbol, generator in zip(symbols, generators, strict=True):
        step = 1e-5 * np.eye(len(angles))[symbol]
        slope = unitary_of(gates, qubits, angles + step) - unitary_of(gates, qubits, angles - step)
        whole = expected.conj().T @ slope / 2e-5
        kept = whole * (weights[:, None] == weights)
        error = generator[np.ix_(flipped, flipped)] - kept
        np.testing.assert_allclose(error, error[0, 0] * np.eye(len(states)), atol=1e-8, rtol=0)
        if abs(whole - kept).max() > 1e-8:
            leaks.append(GateSequence(gates).symbol_owners[symbol])
    assert found.leak == min(leaks, default=None)
    return found


def check_derivatives(gates, qubits):
    symbolic, angles = with_symbols(gates)
    return check(symbolic, qubits, angles, np.arange(len(angles)))


def gates_of(circuit):
    return list(simulator.from_qiskit(circuit).start().advance().operation.gates)


def spelt_hop(a, b, theta, beta):
    """Spell xx_plus_yy as Qiskit defines it."""
    into = [gate("rz", a, at=beta), gate("sdg", b), gate("sx", b), gate("s", b), gate("s", a)]
    into.append(gate("cx", b, a))
    turns = [gate("ry", qubit, at=-theta / 2) for qubit in (b, a)]
    return into + turns + [own.inverted() for own in reversed(into)]


def ladder(word, qubits, angle):
    into = [gate(TO_Z[p], q) for p, q in zip(word, qubits, strict=True) if p in TO_Z]
    into += [gate("cx", *pair) for pair in itertools.pairwise(qubits)]
    return [*into, gate("rz", qubits[-1], at=angle), *(own.inverted() for own in reversed(into))]


def spelt_double(qubits, angle):
    words = ["XXXY", "XXYX", "XYYY", "YXYY", "XYXX", "YXXX", "YYXY", "YYYX"]
    signs = [1, 1, 1, 1, -1, -1, -1, -1]
    parts = zip(words, signs, strict=True)
    return [own for word, sign in parts for own in ladder(word, qubits, sign * angle / 8)]


def conserving_matrix(rng, qubits):
    weights = np.bitwise_count(np.arange(1 << qubits))
    noise = rng.normal(size=(2, len(weights), len(weights))) * (weights[:, None] == weights)
    return np.linalg.qr(noise[0] + 1j * noise[1])[0]


CONSERVING = [
    *("gphase", "z", "s", "t", "rz", "p", "rzz", "cz", "cs", "crz", "cp", "ccz"),
    *("swap", "iswap", "pswap", "cswap", "xx_plus_yy"),
    *(name for name in GATE_TYPES if "excitation" in name),
]


def conserving_piece(rng, qubits):
    order = rng.permutation(qubits).tolist()
    a, b, c = order[:3]

    def angle():
        return rng.integers(-4, 5) * pi / 2 if rng.random() < 0.25 else rng.uniform(-7, 7)

    t, kind = angle(), rng.integers(14)
    if kind == 0:
        return spelt_hop(a, b, t, angle())
    if kind == 1:
        return [gate("rxx", a, b, at=t), gate("rzz", a, b, at=angle()), gate("ryy", b, a, at=t)]
    if kind == 2:
        return ladder("XZX", (a, b, c), t) + ladder("YZY", (a, b, c), t)
    if kind == 3:
        return spelt_double(order[:4], t)
    if kind == 4:
        return [gate("cx", a, b), gate("cu", b, a, at=(t, angle(), 0.3, angle())), gate("cx", a, b)]
    if kind == 5:
        width = rng.integers(1, 5)
        return [gate("matrix", *order[:width], table=conserving_matrix(rng, width))]
    if kind == 6:
        width = rng.integers(1, qubits + 1)
        return [gate("diagonal", *order[:width], table=np.exp(1j * rng.normal(size=1 << width)))]
    name = CONSERVING[rng.integers(len(CONSERVING))]
    own, others = order[: GATE_TYPES[name].qubits], order[GATE_TYPES[name].qubits :]
    others = others[: rng.integers(len(others) + 1) * (kind == 7)]
    cut, angles = rng.integers(len(others) + 1), [angle() for _ in range(GATE_TYPES[name].params)]
    return [Gate(name, (*own,), (*angles,), (*others[:cut],), (*others[cut:],), kind == 8)]


def conserving_circuit(seed, qubits, pieces):
    rng = np.random.default_rng(seed)
    gates = [gate("x", qubit) for qubit in range(qubits) if rng.random() < 0.5]
    return gates + [own for _ in range(pieces) for own in conserving_piece(rng, qubits)]


@pytest.mark.parametrize("seed", range(20))
def test_ops_equal_the_gates_with_their_phase(seed):
    check(conserving_circuit(seed, 6, 12), 6)


@pytest.mark.parametrize("seed", range(12))
def test_generators_match_differences(seed):
    gates, angles = with_symbols(conserving_circuit(seed, 5, 4))
    wanted = np.flatnonzero(np.random.default_rng(seed).random(len(angles)) < 0.7)
    check(gates, 5, angles, wanted)


@pytest.mark.parametrize(
    "gates",
    [
        [gate("xx_plus_yy", 0, 2, at=(0.7, 0.4))],
        [gate("single_excitation_plus", 0, 2, at=0.7)],
        [gate("rxx", 0, 2, at=0.7), gate("ryy", 0, 2, at=0.7)],
        [gate("cx", 0, 2), gate("cry", 2, 0, at=0.7), gate("cx", 0, 2)],
        ladder("XY", (0, 2), 0.7) + ladder("YX", (0, 2), -0.7),
        spelt_hop(0, 2, 0.7, 0.4),
    ],
)
def test_a_givens_rotation_is_one_op_however_it_is_spelt(gates):
    assert check(gates, 3).masks.tolist() == [[5, 5, 4, 0]]


def test_a_controlled_phase_is_one_op_on_its_subcube():
    cx = gate("cx", 0, 1)
    spelt = [gate("p", 0, at=0.2), cx, gate("p", 1, at=-0.2), cx, gate("p", 1, at=0.2)]
    for gates in ([gate("cp", 0, 1, at=0.4)], spelt, [gate("cz", 0, 1)]):
        assert check(gates, 2).masks.tolist() == [[0, 3, 3, 0]]
    assert check_derivatives([gate("cp", 0, 1, at=0.0)], 2).masks.tolist() == [[0, 3, 3, 0]]


def test_an_excitation_between_cz_strings_is_one_op_with_a_sign():
    found = check_derivatives(fermionic_double((*range(6),), 0.3, 3).gates(), 6)
    assert found.masks[:, [0, 1, 3]].tolist() == [[0b101101, 0b101101, 0b010010]]


def test_swaps_are_relabellings_and_x_gates_may_come_late():
    gates = [gate("x", 0), *spelt_hop(0, 1, 0.3, 0.1), gate("x", 2), gate("swap", 2, 3)]
    found = check(gates, 4)
    assert (found.ones, found.qubits[:4], len(found.masks)) == (0b101, [0, 1, 3, 2], 1)
    assert find(gates, start=False).obstacle == 0
    assert check(gates[1:-2], 2, start=False).ones == 0


def test_commuting_groups_may_be_interleaved():
    words = [("XZX", (0, 1, 2)), ("XZX", (1, 2, 3)), ("YZY", (0, 1, 2)), ("YZY", (1, 2, 3))]
    gates = [own for word, qubits in words for own in ladder(word, qubits, 0.3)]
    assert check(gates, 4).masks[:, [0, 3]].tolist() == [[5, 2], [10, 4]]


def test_the_words_of_an_excitation_share_ops_at_an_angle_of_zero():
    found = check_derivatives(spelt_double((0, 1, 2, 3), 0.0), 4)
    assert found.matrices.tolist() == [[1, 0, 0, 1]] * 3


def test_a_derivative_that_changes_the_number_of_ones_is_a_leak():
    gates = [gate("rz", 0, at=0.2), gate("rxx", 0, 1, at=0.3), gate("ryy", 0, 1, at=0.3)]
    assert check_derivatives(gates, 2).leak == 1
    assert check_derivatives([gate("rx", 0, at=0.0)], 1).leak == 0


def test_a_derivative_inside_a_group_may_have_another_flip():
    into = [gate("rx", 0, at=pi / 2), gate("rx", 1, at=pi / 2)]
    turn = [*into, gate("rzz", 0, 1, at=0.3), *(own.inverted() for own in into)]
    others = [gate("single_excitation", 1, 2, at=0.0), gate("rzz", 0, 2, at=0.0)]
    assert check_derivatives([gate("rxx", 0, 1, at=0.3), *others, *turn], 3).leak == 0


def test_a_gate_may_have_any_number_of_controls():
    controls = {"controls": (*range(2, 30),), "open_controls": (*range(30, 61),)}
    found = find([gate("single_excitation", 0, 61, at=0.3, **controls)])
    assert found.masks.tolist() == [[1 | 1 << 61, (1 << 62) - 3, (1 << 30) - 4 | 1 << 61, 0]]


def test_ill_conditioned_euler_angles_are_judged_by_their_product():
    def small_turn(error):
        first, last = gate("rz", 0, at=error), gate("rz", 0, at=pi - error)
        return [first, gate("sx", 0), gate("rz", 0, at=1e-4 - pi), gate("sx", 0), last]

    def hop(error):
        into = [gate("h", 0), gate("cx", 0, 1)]
        return [*into, *small_turn(error), gate("ry", 1, at=1e-4), *reversed(into)]

    assert len(check(hop(1e-12), 2).masks) == len(check(hop(0), 2).masks)
    assert find(hop(1e-7)).obstacle is not None


@pytest.mark.parametrize("basis", ["rz sx x cx", "rz sx x cz", "rz sx x ecr", "u cx"])
@pytest.mark.parametrize("level", [0, 1])
def test_transpiled_circuits_are_found(basis, level):
    circuit = QuantumCircuit(4)
    circuit.x([0, 2])
    for first, theta in zip([0, 2, 1, 0, 1], [0.3, pi / 2, 2.9, pi, -4.1], strict=True):
        circuit.append(XXPlusYYGate(theta, 0.6 * theta), [first, first + 1])
        circuit.cp(0.4, first, (first + 2) % 4)
    hop = SparsePauliOp(["XZXI", "YZYI", "IZIZ"], [0.5, 0.5, 0.2])
    circuit.append(PauliEvolutionGate(hop, 0.7), range(4))
    check(gates_of(transpile(circuit, basis_gates=basis.split(), optimization_level=level)), 4)


@pytest.mark.parametrize("angle", [0.3, pi / 2, pi, 0.0])
def test_an_angle_that_is_off_by_1e_12_is_an_obstacle(angle):
    gates = [gate("t", 0), gate("rxx", 0, 1, at=angle), gate("ryy", 0, 1, at=angle + 1e-12)]
    assert find(gates).obstacle in (1, 2)
    assert find([gate("rx", 0, at=angle), gate("rx", 0, at=1e-12 - angle)]).obstacle is not None


@pytest.mark.parametrize(
    "stray",
    [
        gate("h", 1),
        gate("x", 1),
        gate("rx", 1, at=0.3),
        gate("cx", 1, 2),
        gate("ccx", 0, 1, 2),
        gate("rxx", 1, 2, at=0.3),
        gate("matrix", 1, table=np.diag([1, 1 + 1e-12])),
        gate("matrix", 1, table=np.diag([1, np.nan])),
        gate("diagonal", 0, 1, 2, table=np.full(8, 1 - 1e-12)),
        gate("matrix", 0, 1, table=np.full((4, 4), 0.5) - np.eye(4)),
        channel_gate(None, [1])._replace(channel="any"),
    ],
    ids=lambda stray: stray.name,
)
def test_a_stray_gate_is_named_itself(stray):
    layer = [own for a in (0, 2, 1) for own in spelt_hop(a, a + 1, 0.4 + a, 0.2)]
    for layers in (1, 60):
        before = [gate("x", 0), *layer * layers]
        assert find([*before, stray, *layer * layers]).obstacle == len(before)


def test_arrays_that_do_not_fit_together_are_refused():
    sequence = GateSequence([gate("cx", 0, 1)])
    good = [sequence.records, sequence.operands, sequence.values()[0], [], [], True]
    for index, bad in [(1, [0]), (1, [0, 62]), (1, [1, 1]), (2, [0j]), (3, [1]), (3, [0])]:
        with pytest.raises(ValueError):
            _core.find_sector_ops(*good[:index], bad, *good[index + 1 :])

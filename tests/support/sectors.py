"""Circuits and operators that conserve particles, and what they do to a sparse vector.

The oracle lists the basis states that have an amplitude, so it reaches 64 qubits with few
particles. It uses only NumPy. An operator is a list of terms: a factor, and a letter by qubit.
"""

import cmath
import math
from itertools import combinations, pairwise, product
from typing import NamedTuple
from unittest import mock

import numpy as np

import simulator
from simulator.engine import sector_choice

TOLERANCES = {"double": 1e-11, "single": 2e-5}
SPELLINGS = ("native", "controlled", "ladders")
_SPECIAL_ANGLES = [math.pi * eighths / 8 for eighths in (0, 0, 1, 2, -2, 4, -4, 8)]


def mask(qubits):
    return np.uint64(sum(1 << int(qubit) for qubit in qubits))


class Vector(NamedTuple):
    """Some basis states in rising order, and their amplitudes."""

    states: np.ndarray
    values: np.ndarray

    @staticmethod
    def summed(parts):
        states, values = map(np.concatenate, zip(ZERO, *parts, strict=True))
        states, places = np.unique(states, return_inverse=True)
        sums = np.bincount(places, values.real) + 1j * np.bincount(places, values.imag)
        return Vector(states[np.abs(sums) > 1e-17], sums[np.abs(sums) > 1e-17])

    def signs(self, qubits):
        return 1 - 2.0 * (np.bitwise_count(self.states & mask(qubits)) & 1)

    def at(self, states):
        known = dict(zip(self.states.tolist(), self.values, strict=True))
        return np.array([known.get(int(state), 0) for state in states], complex)

    def inner(self, ket):
        _, own, theirs = np.intersect1d(self.states, ket.states, True, True)
        return np.vdot(self.values[own], ket.values[theirs])

    def image(self, terms):
        parts = []
        for factor, word in terms:
            x, y, z = ([q for q in word if word[q] == letter] for letter in "XYZ")
            values = factor * 1j ** len(y) * self.signs(y + z) * self.values
            parts.append((self.states ^ mask(x + y), values))
        return Vector.summed(parts)

    def expval(self, terms):
        return self.inner(self.image(terms)).real

    def index(self, qubits):
        bits = (self.states.astype(np.int64) >> q & 1 for q in qubits)
        return sum(own << place for place, own in enumerate(bits))

    def probabilities(self, qubits):
        return np.bincount(self.index(qubits), np.abs(self.values) ** 2, 1 << len(qubits))

    def density_matrix(self, qubits):
        rest, columns = np.unique(self.states & ~mask(qubits), return_inverse=True)
        table = np.zeros((1 << len(qubits), len(rest)), complex)
        table[self.index(qubits), columns] = self.values
        return table @ table.conj().T

    def dense(self, qubits):
        whole = np.zeros(1 << qubits, complex)
        whole[self.states] = self.values
        return whole


ZERO = Vector(np.zeros(1, np.uint64), np.zeros(1, complex))
VACUUM = Vector(np.zeros(1, np.uint64), np.ones(1, complex))


class Input(NamedTuple):
    number: int
    scale: float = 1.0


def _value(angle, row):
    return row[angle.number] * angle.scale if isinstance(angle, Input) else angle


def _text(angle, factor=1.0):
    if isinstance(angle, Input):
        return f"{float(factor * angle.scale)!r} * a{angle.number}"
    return repr(float(factor * angle))


def _line(gate, *qubits):
    return f"{gate} {', '.join(f'q[{qubit}]' for qubit in qubits)};"


def _phase(angle, count):
    return np.diag([1] * ((1 << count) - 1) + [cmath.exp(1j * angle)])


def _turn(generator, angle):
    return math.cos(angle / 2) * np.eye(len(generator)) - 1j * math.sin(angle / 2) * generator


# A gate's first qubit is the lowest bit of these matrices' indices.
_MATRICES = {
    "x": lambda: np.eye(2)[::-1],
    "h": lambda: np.array([[1, 1], [1, -1]]) / math.sqrt(2),
    "s": lambda: _phase(math.pi / 2, 1),
    "cz": lambda: _phase(math.pi, 2),
    "swap": lambda: np.eye(4)[[0, 2, 1, 3]],
    "iswap": lambda: np.diag([1, 1j, 1j, 1])[[0, 2, 1, 3]],
    "cswap": lambda: np.eye(8)[[0, 1, 2, 5, 4, 3, 6, 7]],
    "rx": lambda angle: _turn(np.eye(2)[::-1], angle),
    "rz": lambda angle: _turn(np.diag([1, -1]), angle),
    "rxx": lambda angle: _turn(np.eye(4)[::-1], angle),
    "ryy": lambda angle: _turn(np.diag([-1, 1, 1, -1])[::-1], angle),
    "rzz": lambda angle: _turn(np.diag([1, -1, -1, 1]), angle),
    "p": lambda angle: _phase(angle, 1),
    "cp": lambda angle: _phase(angle, 2),
    "ctrl @ cp": lambda angle: _phase(angle, 3),
}
_PHASES = {"s": 1, "cz": 2, "rz": 1, "p": 1, "rzz": 2, "cp": 2, "ctrl @ cp": 3}


class Gate(NamedTuple):
    name: str
    qubits: tuple
    angle: object = None

    def lines(self):
        return [_line(self.name + f"({_text(self.angle or 0)})" * self._has_angle, *self.qubits)]

    def on(self, vector, row):
        matrix = _MATRICES[self.name](*[_value(self.angle, row)] * self._has_angle)
        columns, rest = vector.index(self.qubits), vector.states & ~mask(self.qubits)
        if not (matrix - np.diag(matrix.diagonal())).any():
            return Vector(vector.states, vector.values * matrix.diagonal()[columns])
        parts = []
        for number, entries in enumerate(matrix):
            ones = mask(q for bit, q in enumerate(self.qubits) if number >> bit & 1)
            kept = entries[columns] != 0
            parts.append((rest[kept] | ones, (entries[columns] * vector.values)[kept]))
        return Vector.summed(parts)

    @property
    def _has_angle(self):
        return self.angle is not None


def ladder(raised, lowered=(), string=(), factor=1.0):
    """The operator that sets some qubits and clears others, times Z on a string."""
    letters = [[(0.5, q, "X"), (-0.5j, q, "Y")] for q in raised]
    letters += [[(0.5, q, "X"), (0.5j, q, "Y")] for q in lowered]
    letters += [[(1, q, "Z")] for q in string]
    return [
        (factor * math.prod(own for own, _, _ in word), {q: letter for _, q, letter in word})
        for word in product(*letters)
    ]


def hermitian(terms):
    """An operator plus its adjoint."""
    return [(2 * complex(own).real, word) for own, word in terms if complex(own).real]


class Excitation(NamedTuple):
    """exp(angle (T - T^dagger)) where the controls are 1, with T a `ladder` times exp(i phase)."""

    raised: tuple
    lowered: tuple
    angle: object
    string: tuple = ()
    controls: tuple = ()
    phase: float = 0.0
    spelling: str = "native"

    def lines(self):
        pivot = self.raised[0]
        if self.spelling == "ladders" and not self.controls:
            body = self._ladders()
        else:
            signs = [_line("cz", qubit, pivot) for qubit in self.string]
            is_hop = self.spelling == "native" and len(self.raised) == 1 and not self.controls
            body = [*signs, *(self._hop() if is_hop else self._controlled()), *signs]
        if not self.phase:
            return body
        return [_line(f"p({-self.phase})", pivot), *body, _line(f"p({self.phase})", pivot)]

    def on(self, vector, row):
        flip, angle = mask(self.raised + self.lowered), _value(self.angle, row)
        own = vector.states & (flip | mask(self.controls))
        up, down = (own == mask(ones + self.controls) for ones in (self.lowered, self.raised))
        factors = np.where(up, cmath.exp(1j * self.phase), -cmath.exp(-1j * self.phase))
        moved = math.sin(angle) * factors * vector.signs(self.string) * vector.values
        stayed = np.where(up | down, math.cos(angle), 1) * vector.values
        partners = (vector.states ^ flip)[up | down], moved[up | down]
        return Vector.summed([(vector.states, stayed), partners])

    def _hop(self):
        pair = *self.raised, *self.lowered
        turns = [_line(f"{name}({_text(self.angle)})", *pair) for name in ("rxx", "ryy")]
        return [_line("sdg", pair[0]), *turns, _line("s", pair[0])]

    def _controlled(self):
        (pivot, *zeros), ones = self.raised, self.lowered + self.controls
        fan = [_line("cx", pivot, qubit) for qubit in (*zeros, *self.lowered)]
        gate = "negctrl @ " * len(zeros) + "ctrl @ " * len(ones) + f"ry({_text(self.angle, 2)})"
        return [*fan, _line(gate, *zeros, *ones, pivot), *fan]

    def _ladders(self):
        lines = []
        for factor, word in hermitian(ladder(self.raised, self.lowered, self.string, 1j)):
            qubits, turned = sorted(word), {q: word[q] for q in word if word[q] != "Z"}
            chain = [_line("cx", *pair) for pair in pairwise(qubits)]
            lines += [_line({"X": "h", "Y": "sx"}[own], q) for q, own in turned.items()]
            lines += [*chain, _line(f"rz({_text(self.angle, 2 * factor)})", qubits[-1])]
            lines += chain[::-1]
            lines += [_line({"X": "h", "Y": "sxdg"}[own], q) for q, own in turned.items()]
        return lines


def filled(qubits):
    return [Gate("x", (qubit,)) for qubit in qubits]


def qasm(qubits, steps, inputs=0, end=""):
    declared = [f"input float a{number};" for number in range(inputs)] + [f"qubit[{qubits}] q;"]
    lines = (line for step in steps for line in step.lines())
    return "\n".join(["OPENQASM 3.0;", *declared, *lines, end])


def circuit(qubits, steps, inputs=0, end=""):
    return simulator.loads(qasm(qubits, steps, inputs, end))


def named(row):
    return {f"a{number}": float(value) for number, value in enumerate(row)}


def followed(steps, row=(), start=VACUUM):
    for step in steps:
        start = step.on(start, row)
    return start


def gradient(function, row):
    """Differences of the fourth order, with the inputs as the last axis."""
    step, weights = 1e-4, {1: 8 / 12, -1: -8 / 12, 2: -1 / 12, -2: 1 / 12}
    by_input = [
        sum(weight * function(row + count * step * unit) for count, weight in weights.items())
        for unit in np.eye(len(row))
    ]
    return np.stack(by_input, axis=-1) / step


def text_of(terms):
    words = (" ".join(f"{letter}{q}" for q, letter in word.items()) for _, word in terms)
    factors = (complex(own) if complex(own).imag else complex(own).real for own, _ in terms)
    return " + ".join(f"{factor} {word}" for factor, word in zip(factors, words, strict=True))


class System:
    """Draws steps and operators that keep so many ones in each of some sets of qubits.

    Of the other qubits, the `frozen` ones are 1. A drawn SWAP may move qubits between the sets.
    """

    def __init__(self, rng, qubits, sets, counts, frozen=(), inputs=0):
        self.rng, self.qubits, self.inputs = rng, qubits, inputs
        self.sets, self.counts, self.frozen = [[*own] for own in sets], counts, [*frozen]

    @property
    def size(self):
        return math.prod(map(math.comb, map(len, self.sets), self.counts))

    @property
    def used(self):
        return [qubit for own in self.sets for qubit in own] + self.frozen

    def some(self, items, count):
        return tuple(items[place] for place in self.rng.permutation(len(items))[:count])

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def number(self):
        return self.pick(_SPECIAL_ANGLES) if self.rng.random() < 0.3 else self.rng.uniform(-2, 2)

    def angle(self):
        if self.inputs and self.rng.random() < 0.5:
            return Input(int(self.rng.integers(self.inputs)), self.pick([1.0, -1.0, 0.5]))
        return self.number()

    def move(self, rank):
        """The qubits that an excitation of at most this rank raises and lowers, and its string."""
        raised, lowered = (), ()
        for _ in range(rank):
            left = [[q for q in own if q not in raised + lowered] for own in self.sets]
            if left := [own for own in left if len(own) > 1]:
                first, second = self.some(self.pick(left), 2)
                raised, lowered = (*raised, first), (*lowered, second)
        ends = raised + lowered
        rest = [qubit for qubit in self.used if qubit not in ends]
        between = tuple(q for q in rest if sum(end < q for end in ends) % 2)
        return raised, lowered, self.pick([(), between, between, self.some(rest, 3)])

    def excitation(self):
        raised, lowered, string = self.move(self.pick([1, 1, 1, 1, 2, 2, 2, 3]))
        if not raised:
            return self.phase()
        rest = [qubit for qubit in self.used if qubit not in raised + lowered + string]
        controls = self.some(rest, self.pick([0, 0, 0, 0, 1, 2]) * (len(raised) < 3))
        spelling = self.pick(SPELLINGS) if len(raised) < 3 else "ladders"
        phase = self.pick([0.0, self.number()])
        return Excitation(raised, lowered, self.angle(), string, controls, phase, spelling)

    def phase(self):
        name = self.pick([name for name, width in _PHASES.items() if width <= len(self.used)])
        angle = None if name in ("s", "cz") else self.angle()
        return Gate(name, self.some(self.used, _PHASES[name]), angle)

    def swap(self):
        first, second = self.some(range(self.qubits), 2)
        for own in (*self.sets, self.frozen):
            own[:] = [{first: second, second: first}.get(qubit, qubit) for qubit in own]
        return Gate(self.pick(["swap", "iswap"]), (first, second))

    def spread(self):
        """Fill the sets, and give most basis states of the sector an amplitude."""
        pairs = [*zip(self.sets, self.counts, strict=True)]
        steps = filled(self.frozen + [q for own, count in pairs for q in own[:count]])
        for own, count in pairs:
            for first in reversed(range(count)):
                for low, high in pairwise(own[first : len(own) - count + first + 1]):
                    angle, phase = self.rng.uniform(0.8, 1.3), self.rng.uniform(-3, 3)
                    steps.append(Excitation((high,), (low,), angle, phase=phase))
        return steps

    def steps(self, count):
        kinds = [self.excitation] * 5 + [self.phase] * 3 + [self.swap]
        return [self.pick(kinds)() for _ in range(count)]

    def hamiltonian(self, count=6):
        terms = [(self.rng.normal(), {})]
        for _ in range(count):
            terms.append((self.rng.normal(), dict.fromkeys(self.some(self.used, 2), "Z")))
            raised, lowered, string = self.move(self.pick([1, 1, 2]))
            terms += hermitian(ladder(raised, lowered, string, self.rng.normal(size=2) @ [1, 1j]))
        return terms

    def words(self, count=6):
        """A Hermitian operator that conserves nothing, on any of the qubits."""
        chosen = (self.some(range(self.qubits), self.pick([1, 2, 2, 4])) for _ in range(count))
        return [(self.rng.normal(), {q: self.pick("XYZ") for q in own}) for own in chosen]


def blocked(rng, orbitals, counts, **more):
    return System(
        rng, 2 * orbitals, [range(orbitals), range(orbitals, 2 * orbitals)], counts, **more
    )


def interleaved(rng, orbitals, counts, **more):
    return System(rng, 2 * orbitals, [range(n, 2 * orbitals, 2) for n in (0, 1)], counts, **more)


def scattered(rng, qubits, sizes, counts, frozen=0, **more):
    """Sets of random qubits, with any that are left over idle."""
    parts = np.split(rng.permutation(qubits), np.cumsum([*sizes, frozen]))
    return System(
        rng, qubits, [own.tolist() for own in parts[:-2]], counts, parts[-2].tolist(), **more
    )


def any_system(rng, most=10, **more):
    """Up to three sets of any filling, with frozen and idle qubits."""
    sizes = rng.integers(1, most // (sets := rng.integers(1, 4)) + 1, sets).tolist()
    counts = [int(rng.integers(size + 1)) for size in sizes]
    frozen, idle = rng.integers(2, size=2).tolist()
    return scattered(rng, max(2, sum(sizes) + frozen + idle), sizes, counts, frozen, **more)


def sectors_at_any_size():
    """Make "auto" look for a sector in the smallest circuit, and take any that it finds."""
    devices = {
        n: getattr(sector_choice, n)._replace(least_qubits=0, least_work=0)
        for n in ("_CPU", "_GPU")
    }
    return mock.patch.multiple(sector_choice, **devices, _sector_price=lambda *_: 0)


def assert_near(found, expected, tolerance):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)


def assert_holds(state, vector, tolerance):
    """Compare a State with a vector: its amplitudes, and that it has no others."""
    tolerance *= max(1, norm := vector.inner(vector).real)
    if state.qubits <= 12:
        assert_near(state.gather(), vector.dense(state.qubits), tolerance)
    else:
        assert_near(state.amplitudes(vector.states.tolist()), vector.values, tolerance)
    assert_near(state.inner(state), norm, 10 * tolerance)


def in_sector(backend, precision="double"):
    return {"backend": backend, "precision": precision, "representation": "sector"}


def made(system, options, steps=6):
    """Return our state of a random circuit, and the oracle's."""
    gates = system.spread() + system.steps(steps) + [Gate("p", (system.used[0],), 0.3)]
    result = simulator.run(circuit(system.qubits, gates), shots=0, **options)
    assert result.stats.representation == options["representation"]
    return result.state, followed(gates)


def exponential(terms, time, vector):
    """exp(-i time H) times a vector, by Taylor's series, for a small time."""
    parts = [vector]
    while np.abs(parts[-1].values).max(initial=0) > 1e-14:
        image = parts[-1].image(terms)
        parts.append(image._replace(values=image.values * -1j * time / len(parts)))
    return Vector.summed(parts)


def lucj(system, layers=2):
    """Orbital rotations as brickwork, with a Jastrow factor on all pairs between each two."""
    rng, pairs = system.rng, zip(system.sets, system.counts, strict=True)
    steps = filled(qubit for own, count in pairs for qubit in own[:count])
    for layer in range(layers + 1):
        for pair in combinations(system.used, 2) if layer else ():
            steps.append(Gate("cp", pair, rng.uniform(-1, 1)))
        for own in system.sets:
            for first in (
                n for depth in range(len(own)) for n in range(depth % 2, len(own) - 1, 2)
            ):
                angle, phase = rng.uniform(-3, 3, 2)
                steps.append(Excitation((own[first],), (own[first + 1],), angle, phase=phase))
    return steps

"""Seeded circuits in no library's terms, with the features that they are to run under.

Dense random gates never cancel, so these draw from small alphabets and special angles, and repeat
blocks with other angles. A circuit is made of clusters that do not interact. The engine does not
know that, and the oracle can take a wide circuit one cluster at a time.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, pairwise, product, takewhile
from typing import NamedTuple

import numpy as np

FRONT_ENDS = ("qasm", "qiskit", "cirq", "pennylane")
FEATURES = (
    "noise",
    "feed-forward",
    "rows",
    "initial state",
    "gradient",
    "light cone",
    "host memory",
    "control flow",
    "reuse",
    "merging",
    "evolution",
    "mixed state",
    "sector",
    "frame",
)
# Cases with these have gates, and seeds, of their own.
KINDS = ("sector", "frame")
_DYNAMIC = frozenset(["feed-forward", "control flow", "merging"])
# These leave no sector, whatever the gates are.
_DENSE = _DYNAMIC | {"noise", "initial state", "mixed state"}
# Reuse is for shots, and merging for exact values.
_EXCLUSIVE = [{"reuse", "gradient"}, {"reuse", "merging"}, {*KINDS}]

# The qubits and the angles of each gate.
GATES = {
    **dict.fromkeys(["h", "x", "y", "z", "s", "t", "sx", "id"], (1, 0)),
    **dict.fromkeys(["rx", "ry", "rz", "p"], (1, 1)),
    **dict.fromkeys(["cx", "cz", "swap", "iswap"], (2, 0)),
    **dict.fromkeys(["rxx", "rzz"], (2, 1)),
    "u": (1, 3),
}
CHANNELS = ("bit_flip", "phase_flip", "depolarizing", "amplitude_damping", "phase_damping")
_SPECIAL_ANGLES = [math.pi * quarters / 4 for quarters in (0, 0, 1, 2, -2, 4, 4, -4, 8, 16)]
_INPUTS, _MOST_COLLAPSES, _MOST_EVOLUTIONS = 2, 4, 3


class Input(NamedTuple):
    number: int
    scale: float


class Gate(NamedTuple):
    """The first qubits are the controls, each of which is on 1 or on 0.

    One named "evolution" is exp(-i angle H), where H has `terms`: each a factor, and a letter for
    each qubit after the controls.
    """

    name: str
    qubits: tuple
    angles: tuple = ()
    controls: tuple = ()
    inverse: bool = False
    terms: tuple = ()


class Channel(NamedTuple):
    name: str
    qubit: int
    chance: float


class MixedState(NamedTuple):
    """Replaces the state of some qubits, of which the first is the matrix's highest bit."""

    qubits: tuple
    matrix: np.ndarray


class Measure(NamedTuple):
    qubit: int
    bit: int


class Reset(NamedTuple):
    qubit: int


class If(NamedTuple):
    """Its steps are gates, unless the case has control flow. It `repeats` as a while loop does."""

    bit: int
    value: int
    steps: tuple
    repeats: bool = False


@dataclass
class Cluster:
    qubits: list
    steps: list = field(default_factory=list)
    bits: list = field(default_factory=list)


@dataclass
class Case:
    """`question` is "values", "gradient", "trajectories" or "counts".

    Attributes:
        steps: Those of all clusters, interleaved.
        model: The name of a gate, and the channel that follows it when it has no controls.
        misread: The chances that a 0 is read as 1, and a 1 as 0.
        start: The amplitudes of the first cluster, whose first qubit is the lowest bit.
        observables: For each, its terms: a factor, and a letter by qubit.
        state_bits: About how many bits the index of the engine's state has.
        variant: Picks among a front end's ways to ask the same.
        has_sector: Whether it must run in a sector, or must not. None if it may do either.
        has_frame: Whether it can run in a frame when that is asked for. None if it is not asked.
        may_lack_frame: It may run in one or be refused, whatever `has_frame` says.
    """

    seed: int
    front_end: str
    features: frozenset
    question: str
    clusters: list
    steps: list
    rows: np.ndarray
    model: tuple | None
    misread: tuple | None
    start: np.ndarray | None
    observables: list
    state_bits: int
    precision: str
    variant: int
    has_sector: bool | None = None
    has_frame: bool | None = None
    may_lack_frame: bool = False

    @property
    def qubits(self):
        return sum(len(cluster.qubits) for cluster in self.clusters)

    @property
    def bits(self):
        return sum(len(cluster.bits) for cluster in self.clusters)


def can_meet(front_end, features):
    """Whether a front end takes these features together. Only PennyLane shifts through outcomes."""
    if "control flow" in features and front_end not in ("qasm", "qiskit"):
        return False
    if features & {"evolution", "mixed state"} and front_end not in ("qiskit", "pennylane"):
        return False
    is_shifted = "gradient" in features and not _DYNAMIC.isdisjoint(features)
    return not any(map(features.issuperset, _EXCLUSIVE)) and (
        front_end == "pennylane" or not is_shifted
    )


def case_of(seed, kind=None):
    """The case of a seed, among those of one of the KINDS or of any gates."""
    front_end = FRONT_ENDS[seed % len(FRONT_ENDS)]
    # The seeds take each pair of features in turn, with any of the others.
    pairs = [
        pair for pair in map(frozenset, combinations(FEATURES, 2)) if can_meet(front_end, pair)
    ]
    pairs = [pair for pair in pairs if pair.intersection(KINDS) == {kind} - {None}]
    if kind == "sector":
        possible = [pair for pair in pairs if _DENSE.isdisjoint(pair)]
        pairs = possible + pairs + possible * 2
    pair = pairs[seed // len(FRONT_ENDS) % len(pairs)]
    drawer = {None: _Drawer, "sector": _ConservingDrawer, "frame": _FramedDrawer}[kind]
    return drawer(seed, front_end, pair).case()


class _Drawer:
    extras = tuple(one for one in FEATURES if one not in KINDS)
    narrow_sizes, unseen_qubits = (1, 2, 3, 3, 4, 5), 24

    def __init__(self, seed, front_end, pair):
        self.seed, self.rng = seed, np.random.default_rng(seed)
        self.front_end, self.features = front_end, None
        while self.features is None or not can_meet(self.front_end, self.features):
            self.features = pair.union(one for one in self.extras if self.chance(0.3))
        self.is_noisy = bool(self.features & {"noise", "mixed state"})
        self.is_dynamic = bool(_DYNAMIC & self.features)
        self.reuses, self.merges = (name in self.features for name in ("reuse", "merging"))
        questions = ["values"] * 2 + ["counts"] + ["trajectories"] * self.is_noisy
        questions = ["counts"] if self.reuses else ["values"] if self.merges else questions
        self.question = "gradient" if "gradient" in self.features else self.pick(questions)
        # Cirq has no way to ask for a density matrix that has to be kept in host memory.
        if self.front_end == "cirq" and self.features >= {"noise", "host memory"}:
            self.question = self.question.replace("values", "trajectories")
        self.is_exact = self.question in ("values", "gradient")
        self.bits = self.collapses = self.channels = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, items):
        return items[self.rng.integers(len(items))]

    def some(self, items, count):
        return [items[place] for place in self.rng.permutation(len(items))[:count]]

    def case(self):
        is_density = (self.is_noisy or self.merges) and self.is_exact
        self.is_wide = "host memory" in self.features or self.chance(0.15)
        if "host memory" in self.features:
            # The cap is for the cone alone, which a GPU's engine looks for only beyond 22 qubits.
            self.unseen_qubits = max(self.unseen_qubits, 11)
        sizes = self.sizes(
            self.pick([6, 7] if is_density else [12, 13])
            if self.is_wide
            else self.pick(self.narrow_sizes)
        )
        # The planner takes ladders for rotations only if they are many, on a wide state.
        self.is_trotter = not (self.is_noisy or self.merges) and self.chance(0.15)
        sizes = [5, 5, 4] if self.is_trotter else sizes
        sizes += [2] * (self.reuses and not self.is_wide)
        seen, most = len(sizes), 7 if is_density else 16
        if "light cone" in self.features:
            # Feed-forward and a whole initial state keep every qubit in the state.
            is_whole = (self.is_dynamic and not self.reuses) or "initial state" in self.features
            sizes += self.sizes(min(most - sum(sizes), 2) if is_whole else self.unseen_qubits)
        order = iter(self.rng.permutation(sum(sizes)).tolist())
        clusters = [Cluster([next(order) for _ in range(size)]) for size in sizes]
        has_inputs = bool(self.features & {"rows", "gradient"}) or self.chance(0.5)
        self.input_chance = 0.5 * has_inputs
        self.alphabet = self.gate_names()
        # Each error multiplies the rows of a wide state that trajectories take.
        self.most_channels = 10**6
        if self.is_wide and not self.is_exact:
            self.most_channels = 1 if "host memory" in self.features else 4
        # An evolution reads its state some twenty times, so a wide one gets only one.
        most = 1 if self.is_wide or self.is_trotter else _MOST_EVOLUTIONS
        self.evolutions_left = most * ("evolution" in self.features)
        model = None
        if self.is_noisy and self.most_channels > 100 and self.chance(0.5):
            name = self.pick([n for n in self.alphabet if n in ("h", "id", "rx", "ry", "rz", "z")])
            model = name, self.channel(0)._replace(chance=self.pick([0.05, 0.2]))
        for number, cluster in enumerate(clusters):
            self.fill(cluster, is_first=number == 0, is_seen=number < seen)
            if model and model[0] == "id" and self.question != "counts":
                # Front ends differ on the error of an `id` after a final measurement: leave none.
                measures = [step for step in cluster.steps if isinstance(step, Measure)]
                cluster.steps.extend(Gate("z", (step.qubit,)) for step in measures)
        takes_misreads = self.is_noisy and self.front_end != "pennylane"
        rows = self.pick([2, 3]) if "rows" in self.features else 1
        return Case(
            self.seed,
            self.front_end,
            self.features,
            self.question,
            clusters,
            self.interleaved([cluster.steps for cluster in clusters]),
            np.array([[self.number() for _ in range(_INPUTS)] for _ in range(rows)]),
            model,
            (0.1, 0.25) if takes_misreads and self.chance(0.3) else None,
            self.start(len(clusters[0].qubits)) if "initial state" in self.features else None,
            [self.observable(clusters[:seen]) for _ in range(self.pick([1, 2, 3]))],
            sum(sizes[:seen]) << is_density,
            "single" if self.chance(0.15) else "double",
            int(self.rng.integers(12)),
        )

    def gate_names(self):
        return self.some([*GATES], self.pick([2, 3, 4])) + self.some(["h", "rx", "ry"], 1)

    def sizes(self, total):
        sizes = []
        while total > 0:
            sizes.append(min(total, self.pick([3, 4, 5])))
            total -= sizes[-1]
        return sizes

    def interleaved(self, lists):
        owners = self.rng.permutation(np.repeat(range(len(lists)), [*map(len, lists)]))
        owners = np.sort(owners) if self.is_trotter or self.chance(0.5) else owners
        iterators = [*map(iter, lists)]
        return [next(iterators[owner]) for owner in owners]

    def start(self, qubits):
        amplitudes = self.rng.normal(size=(1 << qubits, 2)) @ [1, 1j]
        amplitudes[1:] *= self.rng.random((1 << qubits) - 1) < 0.7
        return amplitudes / np.linalg.norm(amplitudes)

    def number(self):
        return self.pick(_SPECIAL_ANGLES) if self.chance(0.5) else self.rng.uniform(-4, 4)

    def angle(self):
        if self.chance(self.input_chance):
            return Input(int(self.rng.integers(_INPUTS)), self.pick([1.0, 1.0, -1.0, 0.5]))
        return self.number()

    def evolution(self, qubits):
        """Its first two words never commute, since they differ in one letter."""
        self.evolutions_left -= 1
        count = min(self.pick([0, 0, 0, 1, 2]), len(qubits) - 1)
        operands = tuple(self.some(qubits, count + self.pick([2, 3, 5])))
        words = [
            "".join(self.pick("IXYZ") for _ in operands[count:])
            for _ in range(self.pick([1, 2, 4]))
        ]
        words[:1] = [letter + words[0][1:] for letter in self.some("XYZ", 2)]
        # Each term of the series takes a spilled state through the device, so that series is short.
        spills = "host memory" in self.features
        size = 0.01 if spills else 0.25
        terms = tuple((size * self.pick([1, -1, self.rng.uniform(-2, 2)]), word) for word in words)
        controls = tuple(self.chance(0.7) for _ in range(count))
        # A shift rule would run a spilled state twenty times more for a variable time.
        is_shifted = self.question == "gradient" and self.is_dynamic
        time = self.number() if is_shifted and spills else self.angle()
        return Gate("evolution", operands, (time,), controls, self.chance(0.2), terms)

    def gate(self, qubits):
        if self.evolutions_left and self.chance(0.25):
            return self.evolution(qubits)
        name = self.pick([name for name in self.alphabet if GATES[name][0] <= len(qubits)])
        width, angles = GATES[name]
        count = min(self.pick([0] * 8 + [1, 1, 2]), len(qubits) - width)
        controls = tuple(self.chance(0.7) for _ in range(count))
        operands = tuple(self.some(qubits, count + width))
        return Gate(
            name, operands, tuple(self.angle() for _ in range(angles)), controls, self.chance(0.2)
        )

    def redrawn(self, gates):
        return [gate._replace(angles=tuple(self.angle() for _ in gate.angles)) for gate in gates]

    def channel(self, qubit):
        return Channel(self.pick(CHANNELS), qubit, self.pick([0.0, 0.05, 0.3, 0.5, 0.75]))

    def mixed_state(self, qubits):
        # Each eigenvector, and each reset, multiplies the rows of a wide state.
        qubits = tuple(self.some(qubits, self.pick([1, 2, 3]) if self.most_channels > 100 else 1))
        vectors = self.rng.normal(size=(1 << len(qubits), self.pick([1, 2, 8]), 2)) @ [1, 1j]
        matrix = vectors @ vectors.conj().T / np.linalg.norm(vectors) ** 2
        return MixedState(qubits, np.diag(matrix.diagonal()) if self.chance(0.2) else matrix)

    def measure(self, cluster, qubit):
        cluster.bits.append(self.bits)
        self.bits += 1
        return Measure(qubit, cluster.bits[-1])

    def opening(self, qubits, is_first):
        """Use every qubit, so that all front ends number them alike, and every input."""
        steps = []
        for qubit in qubits:
            name = self.pick(["h", "ry", "x"] if self.is_wide else ["h", "ry", "id"])
            steps.append(Gate(name, (qubit,), (self.number(),) * (name == "ry")))
        if is_first and self.input_chance:
            steps += [
                Gate(self.pick(["rx", "ry"]), (self.pick(qubits),), (Input(n, 1.0),))
                for n in range(_INPUTS)
            ]
        return steps

    def fill(self, cluster, is_first, is_seen):
        qubits, steps = cluster.qubits, cluster.steps
        steps += self.opening(qubits, is_first)
        if is_first and "mixed state" in self.features:
            steps.insert(self.pick([0, len(steps)]), self.mixed_state(qubits))
        if is_first and self.is_noisy:
            steps.append(self.channel(self.pick(qubits)))
        if is_first and self.evolutions_left:
            steps.append(self.evolution(qubits))
        if is_first and self.is_dynamic:
            self.collapses += 2
            steps += [self.measure(cluster, self.pick(qubits)) for _ in range(2)]
        for _ in range(self.pick([1, 2, 2]) if is_first else 1):
            steps += (
                self.passage(cluster, is_first)
                if is_seen
                else [self.gate(qubits), self.gate(qubits)]
            )
        if is_first and self.is_dynamic:
            steps += self.conditional(cluster, [self.gate(qubits)])
        if is_first and "control flow" in self.features:
            steps += self.nested(cluster)
            steps += self.loops(cluster) if not (self.is_wide or self.is_trotter) else []
        steps += [self.gate(qubits) for _ in range(self.pick([0, 1, 2]))]
        if self.question == "counts" and is_seen:
            steps += [self.measure(cluster, qubit) for qubit in self.some(qubits, 1 + is_first)]

    def conditional(self, cluster, gates):
        return [If(self.pick(cluster.bits), int(self.chance(0.7)), tuple(gates))]

    def nested(self, cluster):
        """A branch that measures into a bit again or resets, with another branch inside."""
        qubit = self.pick(cluster.qubits)
        measure = [Measure(qubit, self.pick(cluster.bits)), Gate("z", (qubit,))]
        steps = [self.gate(cluster.qubits), *self.pick([measure, [Reset(qubit)], []])]
        return self.conditional(cluster, steps + self.conditional(cluster, [self.gate([qubit])]))

    def loops(self, cluster):
        """Repeat until success, which each try has a chance of at least a quarter."""
        steps = []
        for _ in range(self.pick([0, 1, 1, 1 + self.merges])):
            (qubit, *others), bit = self.some(cluster.qubits, 2), self.pick(cluster.bits)
            body = [self.gate(cluster.qubits), Reset(qubit), Gate("ry", (qubit,), (math.pi / 2,))]
            body += [Gate("rzz", (qubit, other), (self.angle(),)) for other in others]
            body += [Gate("rx", (qubit,), (0.4,)), Measure(qubit, bit)]
            steps.append(If(bit, 1, tuple(body), repeats=True))
        return steps

    def separator(self, cluster):
        """Something that ends a run of gates, or nothing."""
        qubit, kind = (
            self.pick(cluster.qubits),
            self.pick(["", "gate", "noise", "collapse", "collapse"]),
        )
        if kind == "noise" and self.is_noisy and self.channels < self.most_channels:
            self.channels += 1
            if "mixed state" in self.features and self.chance(0.5):
                return [self.mixed_state(cluster.qubits)]
            return [self.channel(qubit)]
        if kind == "collapse" and self.is_dynamic and self.collapses < _MOST_COLLAPSES:
            self.collapses += 1
            return [Reset(qubit) if self.chance(0.4) else self.measure(cluster, qubit)]
        return [self.gate(cluster.qubits)] * (kind == "gate")

    def passage(self, cluster, is_first):
        kinds = (
            ["ladders"]
            if self.is_trotter and is_first
            else ["repeats", "repeats", "echo", "ladders"]
        )
        is_cheap = self.question == "values" and is_first and not self.is_wide
        kind = "train" if is_cheap and self.chance(0.15) else self.pick(kinds)
        qubits = self.some(cluster.qubits, self.pick([1, 1, 2, 3]))
        if kind == "train":
            return self.train(qubits[0])
        if kind == "ladders":
            return self.ladders(cluster)
        block = [self.gate(qubits) for _ in range(self.pick([1, 1, 2, 3]))]
        blocks = [
            self.redrawn(block) if self.chance(0.7) else block
            for _ in range(self.pick([2, 2, 3, 4]))
        ]
        if kind == "echo":
            undone = [gate._replace(inverse=not gate.inverse) for gate in reversed(blocks[1])]
            blocks = [block, [Gate(self.pick("xyz"), (qubits[0],))] * self.chance(0.5), undone]
        steps, is_guarded = [], self.chance(0.7)
        for gates in blocks:
            steps += self.separator(cluster)
            steps += (
                self.conditional(cluster, gates) if is_guarded and cluster.bits and gates else gates
            )
        return steps

    def train(self, qubit):
        """Pulses that keep a coherence, which under noise other angles would let fade."""
        name, steps = self.pick(["rx", "ry"]), []
        errors = [Channel("phase_flip", qubit, 0.05)] * self.is_noisy
        for _ in range(self.pick([200, 1000])):
            steps += [Gate(name, (qubit,), (math.pi,)), *errors]
        return [*steps, Gate(name, (qubit,), (math.pi / 2,))]

    def ladders(self, cluster):
        """Pauli rotations that are spelled with Clifford gates, in runs with one flip."""
        steps, is_long = [], self.is_trotter and len(cluster.qubits) == 5
        for _ in range(2 if is_long else 1):
            qubits = self.some(cluster.qubits, 5 if is_long else self.pick([2, 3, 5]))
            flipped = [qubit for qubit in qubits if self.chance(0.7)]
            for _ in range(8 if is_long else 2):
                turns = [Gate(self.pick(["h", "sx"]), (qubit,)) for qubit in flipped]
                turns += [Gate("cx", pair) for pair in pairwise(qubits)]
                core = Gate("rz", (qubits[-1],), (self.angle(),))
                steps += [*turns, core if self.chance(0.9) else self.gate(qubits)]
                steps += [gate._replace(inverse=gate.name == "sx") for gate in reversed(turns)]
        if cluster.bits and self.chance(0.5):
            steps = self.conditional(cluster, steps)
        return steps + self.separator(cluster)

    def observable(self, clusters):
        # Front ends differ in whether a qubit's last measurement counts, which Z cannot tell.
        measured = set()
        for step in (step for cluster in clusters for step in cluster.steps):
            if isinstance(step, Measure):
                measured.add(step.qubit)
            elif isinstance(step, Gate) and step.name != "id":
                measured -= set(step.qubits)

        def word(count):
            """Letters on few qubits of each cluster, so that the product is seldom near zero."""
            qubits = [
                q
                for own in self.some(clusters, count)
                for q in self.some(own.qubits, self.pick([1, 1, 2]))
            ]
            return {q: "Z" if q in measured else self.pick("XYZZ") for q in qubits}

        terms = [(self.pick([1.0, -0.5, 0.25]), word(count)) for count in (1, 1, len(clusters))]
        # Any error in one qubit's state shows in these. They would loosen a statistical bound.
        for qubit in clusters[0].qubits if self.is_exact else ():
            letters = "Z" if qubit in measured else "XYZ"
            terms += [(self.rng.uniform(0.1, 0.3), {qubit: letter}) for letter in letters]
        return terms


def _opens(step):
    """Whether a step is one of those that lead to a sector's first state."""
    return isinstance(step, Gate) and step.name in ("x", "z")


class _ConservingDrawer(_Drawer):
    """Keeps the number of ones in each cluster, but for a `stray` and what other features add."""

    extras = ("rows", "gradient", "light cone", "evolution")
    narrow_sizes, unseen_qubits = (3, 4, 5, 7, 9), 6

    def case(self):
        is_dense = not _DENSE.isdisjoint(self.features)
        self.stray = None if is_dense else self.pick([None] * 7 + ["gate", "angle", "row", "reset"])
        if self.stray == "reset" and self.question == "gradient":
            self.stray = "gate"
        # The derivative of half a hop leaves the sector, which only such observables cannot tell.
        self.observes_sector = self.chance(0.7 if self.question == "gradient" else 0.3)
        case = super().case()
        if self.stray == "row":
            case.rows[:, 1] = case.rows[:, 0]
            case.rows[-1, 1] += self.pick([1e-9, 0.5])
        if is_dense or self.stray:
            return replace(case, has_sector=False)
        is_open = self.question == "gradient" and not self.observes_sector
        # Cirq's front end drops gates that no measurement depends on, which may be half a block.
        is_open |= self.question == "counts" and self.front_end == "cirq"
        return replace(case, has_sector=None if is_open or "host memory" in self.features else True)

    def interleaved(self, lists):
        if "evolution" not in self.features:
            return super().interleaved(lists)
        # An evolution must find the state in its sector: after all X gates, and inside no block.
        heads = [[*takewhile(_opens, own)] for own in lists]
        return [*chain(*heads, *(own[len(head) :] for own, head in zip(lists, heads, strict=True)))]

    def sizes(self, total):
        return [max(2, size) for size in super().sizes(total)]

    def gate_names(self):
        names = ["z", "s", "t", "id", "p", "cz", "swap", "iswap", "rzz"]
        return [*self.some(names, self.pick([2, 3, 4])), "rz"]

    def channel(self, qubit):
        return super().channel(qubit)._replace(chance=self.pick([0.05, 0.3]))

    def opening(self, qubits, is_first):
        ones = self.some(
            qubits, self.pick([1, len(qubits) // 2, len(qubits) // 2, len(qubits) - 1])
        )
        steps = [Gate("x" if qubit in ones else "z", (qubit,)) for qubit in qubits]
        for pair in pairwise(qubits):
            steps += self.hop(pair, *[self.rng.uniform(0.5, 2)] * 2)
        if not is_first:
            return steps
        for angle in map(Input, range(_INPUTS), [1.0] * _INPUTS) if self.input_chance else ():
            steps += self.hop(self.some(qubits, 2), angle, angle)
        return steps + self.stray_steps(self.some(qubits, 2))

    def stray_steps(self, pair):
        return {
            None: [],
            "gate": [self.pick([Gate("h", pair[:1]), Gate("ry", pair[:1], (1e-9,))])],
            "angle": self.hop(pair, 0.7, 0.7 + 1e-9),
            "row": self.hop(pair, Input(0, 1.0), Input(1, 1.0)),
            "reset": [Reset(pair[0]), *self.hop(pair, 0.7, 0.7)],
        }[self.stray]

    def hop(self, pair, by_xx, by_yy):
        turns = [[Gate("s", (qubit,), inverse=back) for qubit in pair] for back in (True, False)]
        xx, yy = (Gate("rxx", tuple(pair), (angle,)) for angle in (by_xx, by_yy))
        return [xx, *turns[0], yy, *turns[1]]

    def givens(self, qubits):
        """A turn between two qubits, as a controlled gate that may have further controls."""
        *controls, first, second = self.some(qubits, self.pick([2, 2, 3, 4]))
        states = (*(self.chance(0.7) for _ in controls), True)
        turn = Gate(self.pick(["rx", "ry"]), (*controls, second, first), (self.angle(),), states)
        return [Gate("cx", (first, second)), turn, Gate("cx", (first, second))]

    def excitation(self, qubits):
        """A single or double excitation with a string, as the ladders of its Pauli words."""
        qubits, angle, steps = self.some(qubits, self.pick([2, 3, 4, 5])), self.angle(), []
        flipped = self.some(qubits, self.pick([2, 4]) if len(qubits) > 3 else 2)
        for letters in product("XY", repeat=len(flipped)):
            unit = math.prod(1j * (-1) ** n for n, own in enumerate(letters) if own == "Y")
            if sign := complex(unit).imag:
                names = ["h" if own == "X" else "sx" for own in letters]
                turns = [Gate(name, (qubit,)) for name, qubit in zip(names, flipped, strict=True)]
                turns += [Gate("cx", pair) for pair in pairwise(qubits)]
                is_input = isinstance(angle, Input)
                own = angle._replace(scale=sign * angle.scale) if is_input else sign * angle
                steps += [*turns, Gate("rz", (qubits[-1],), (own,))]
                steps += [gate._replace(inverse=gate.name == "sx") for gate in reversed(turns)]
        return steps

    def evolution(self, qubits):
        gate = super().evolution(qubits)
        rest, size = "Z" * (len(gate.qubits) - 2), abs(gate.terms[0][0])
        words = [(size, "XX" + rest), (size, "YY" + rest), (-size, "ZI" + "I" * len(rest))]
        words += [(size, rest + "XY"), (-size, rest + "YX")] * self.chance(0.5)
        return gate._replace(controls=(), terms=tuple(words))

    def passage(self, cluster, is_first):
        steps = []
        for _ in range(self.pick([1, 2, 4])):
            steps += self.pick([self.givens, self.excitation])(cluster.qubits)
            steps += [self.gate(cluster.qubits), *self.separator(cluster)]
        return steps

    def observable(self, clusters):
        terms, qubits = super().observable(clusters), clusters[0].qubits
        if self.observes_sector:
            terms = [(factor, dict.fromkeys(word, "Z")) for factor, word in terms]
        for pair in pairwise(qubits) if self.is_exact and not self.is_dynamic else ():
            real, imaginary = self.rng.uniform(0.1, 0.3, 2)
            factors = {"XX": real, "YY": real, "XY": imaginary, "YX": -imaginary}
            terms += [(own, dict(zip(pair, word, strict=True))) for word, own in factors.items()]
        return terms


class _FramedDrawer(_Drawer):
    """Has only Pauli noise and feed-forward, but for a `stray` and what other features add."""

    extras = ("noise", "feed-forward", "rows", "gradient", "light cone", "reuse")
    unseen_qubits = 8

    def case(self):
        self.stray = self.pick([None] * 8 + ["noise"] * self.is_noisy + ["gate"] * self.is_dynamic)
        case = super().case()
        # Qiskit and Cirq may make a state of gates, and only some control flow measures.
        takes_gates = self.front_end in ("qiskit", "cirq") and "initial state" in self.features
        is_open = takes_gates or "control flow" in self.features
        # A mixed state has a frame if its qubits need no reset, and its matrix is narrow.
        is_open |= "mixed state" in self.features
        # Cirq's front end drops what no measurement depends on.
        is_open |= bool(self.stray) and self.front_end == "cirq" and self.question == "counts"
        # An outcome of a qubit that no gate has touched decides its branch beforehand.
        is_open |= self.stray == "gate" and "id" in {getattr(own, "name", "") for own in case.steps}
        is_dense = bool(self.stray or self.features & {"initial state", "evolution"})
        return replace(case, has_frame=not is_dense, may_lack_frame=is_open)

    def sizes(self, total):
        # The words of an observable multiply from cluster to cluster.
        is_narrow = (self.is_dynamic or self.is_noisy) and "host memory" not in self.features
        return super().sizes(min(total, 6) if is_narrow else total)

    def channel(self, qubit):
        return super().channel(qubit)._replace(name=self.pick(CHANNELS[:3]))

    def conditional(self, cluster, gates):
        letters = [Gate(self.pick("xyz"), gate.qubits[-1:]) for gate in gates[:3]]
        if self.chance(0.2):
            letters.append(Gate(self.pick(["rx", "rz"]), gates[0].qubits[-1:], (math.pi,)))
        return super().conditional(cluster, letters)

    def nested(self, cluster):
        first, second = (self.pick(cluster.qubits) for _ in range(2))
        outer = self.pick([Gate("x", (first,))] * 3 + [Reset(first)])
        inner = super().conditional(cluster, [Gate("y", (second,))])
        return super().conditional(cluster, [outer, *inner])

    def loops(self, cluster):
        return super().loops(cluster) if self.chance(0.3) else []

    def fill(self, cluster, is_first, is_seen):
        super().fill(cluster, is_first, is_seen)
        qubit = cluster.qubits[0]
        if is_first and self.stray == "noise":
            cluster.steps.insert(len(cluster.qubits), Channel("amplitude_damping", qubit, 0.3))
        if is_first and self.stray == "gate":
            place = next(n for n, step in enumerate(cluster.steps) if isinstance(step, If))
            cluster.steps.insert(place, cluster.steps[place]._replace(steps=(Gate("t", (qubit,)),)))

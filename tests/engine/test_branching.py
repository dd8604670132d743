"""The walk over mid-circuit outcomes, against Qiskit's Statevector taken down each path."""

import math
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from qiskit.quantum_info import Operator, Statevector, random_statevector, random_unitary

import simulator
from simulator.circuit.events import Apply, Collapse, Finish
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.engine.machine.machine import Machine
from simulator.engine.paths.executor import BranchExecutor, Wanted
from simulator.engine.paths.history import History
from simulator.engine.paths.splitting import Splitter
from simulator.engine.representations.dense.vector import StateVector
from simulator.engine.state import transfer
from simulator.engine.state.sharded import ShardedState
from tests.support.jobs_worker import TOLERANCES

QUBITS = 6


class Script:
    """A cursor over a list of events, whose classical bits are the outcomes in order."""

    least_probability = 0.0

    def __init__(self, events):
        self.events, self.serials = list(events), []

    def advance(self):
        if not self.events:
            return Finish((0,) * len(self.serials), {}, dict(enumerate(self.serials)))
        if isinstance(event := self.events.pop(0), Collapse):
            self.serials.append(len(self.serials))
            return replace(event, serial=self.serials[-1], is_needed=True)
        return event


class Path(NamedTuple):
    bits: tuple
    share: float
    amplitudes: np.ndarray


def random_gates(rng, count):
    pairs = [tuple(rng.choice(QUBITS, 2, replace=False).tolist()) for _ in range(count)]
    gates = [Gate("matrix", pair, table=random_unitary(4, seed=rng).data) for pair in pairs]
    return Apply(GateSequence(gates))


def random_events(seed):
    """Collapses come alone and in rows, repeat qubits, and precede short and long runs of gates."""
    rng = np.random.default_rng(seed)
    events = [random_gates(rng, 8)]
    for _ in range(4):
        events.append(Collapse(int(rng.integers(3)), reset=bool(rng.integers(2))))
        if count := rng.choice([0, 0, 3, 40]):
            events.append(random_gates(rng, count))
    return events


def expected_paths(events, start=None):
    """For each sequence of outcomes, the state whose squared norm is its probability."""
    paths = {(): Statevector.from_int(0, 2**QUBITS) if start is None else Statevector(start)}
    for event in events:
        if isinstance(event, Apply):
            for gate in event.operation.gates:
                step = Operator(gate.table), list(gate.qubits)
                paths = {outcomes: state.evolve(*step) for outcomes, state in paths.items()}
            continue
        forks = {}
        for outcome in (0, 1) if event.postselect is None else (event.postselect,):
            kraus = np.outer(np.eye(2)[0 if event.reset else outcome], np.eye(2)[outcome])
            for outcomes, state in paths.items():
                forks[*outcomes, outcome] = state.evolve(Operator(kraus), [event.qubit])
        paths = {key: state for key, state in forks.items() if np.linalg.norm(state.data) > 1e-9}
    return {outcomes: state.data for outcomes, state in paths.items()}


def walk(state, events, shots=None, restart=None, rows=64, progress=None):
    """All paths, of which a batch holds at most `rows`."""
    paths = []
    with closing(History(StateVector(state), restart, 0, rows)) as history:
        steps = BranchExecutor(history, Splitter(np.random.default_rng(0)), Wanted(), progress)
        for found, end in steps.endings(Script(events), np.array([shots or 1.0])):
            bits = map(tuple, end.records.bits.tolist())
            paths += map(Path, bits, end.records.shares, transfer.gather(found.storage).copy())
            # A receiver may do as it likes with the state.
            found.storage.reset()
    return paths


def assert_paths_match(paths, expected, precision):
    assert sorted(path.bits for path in paths) == sorted(expected)
    for bits, probability, amplitudes in paths:
        norm = np.linalg.norm(expected[bits])
        assert np.linalg.norm(amplitudes - expected[bits] / norm) < TOLERANCES[precision]
        assert probability == pytest.approx(norm**2, abs=TOLERANCES[precision])


@pytest.fixture
def copies(monkeypatch):
    """The states that a walk makes. `copies.room` limits how many the machine has room for."""

    class Copies(list):
        room = math.inf

    made, like = Copies(), ShardedState.empty_like
    monkeypatch.setattr(
        ShardedState, "empty_like", lambda *given: made.append(like(*given)) or made[-1]
    )
    monkeypatch.setattr(Machine, "fits", lambda *request, **_: len(made) < made.room)
    return made


@pytest.mark.parametrize("room", [0, 1, 2, math.inf])
def test_every_path_has_its_state_and_probability_whatever_the_memory(machine, copies, room):
    for seed in range(4):
        copies.clear()
        copies.room = room
        events = random_events(seed)
        paths = walk(ShardedState(machine, QUBITS), events, rows=1)
        assert_paths_match(paths, expected_paths(events), machine.backend.precision)
        assert min(room, 1) <= len(copies) <= room
        assert all(copy.closed for copy in copies)


@pytest.mark.parametrize("rows", [2, 3, 64])
def test_paths_are_the_same_in_batches_of_any_size(machine, rows):
    for events in map(random_events, range(4)):
        paths = walk(ShardedState(machine, QUBITS), events, rows=rows)
        assert_paths_match(paths, expected_paths(events), machine.backend.precision)


@pytest.mark.parametrize("can_restart", [True, False])
def test_a_given_state_is_written_again_or_else_copied(machine, copies, can_restart):
    copies.room = 0
    start = random_statevector(2**QUBITS, seed=1).data
    events = random_events(5)[1:]

    def restart(state):
        transfer.scatter(state, start)

    state = ShardedState(machine, QUBITS)
    restart(state)
    paths = walk(state, events, restart=restart if can_restart else None)
    assert_paths_match(paths, expected_paths(events, start), machine.backend.precision)
    assert len(copies) == (0 if can_restart else 1)


def test_a_long_row_of_measurements_gives_every_path(machine):
    gates = random_gates(np.random.default_rng(0), 8)
    events = [gates, *(Collapse(qubit % 4, reset=qubit % 3 == 0) for qubit in range(12))]
    paths = walk(ShardedState(machine, QUBITS), events)
    assert_paths_match(paths, expected_paths(events), machine.backend.precision)


def test_shots_split_by_probability_and_none_is_lost(machine):
    events, shots = random_events(2), 1_000_000
    taken = {p.bits: p.share for p in walk(ShardedState(machine, QUBITS), events, shots)}
    assert sum(taken.values()) == shots
    for outcomes, state in expected_paths(events).items():
        mean = shots * np.linalg.norm(state) ** 2
        assert abs(taken.get(outcomes, 0) - mean) < 5 * math.sqrt(mean) + 1


def test_postselection_drops_the_other_outcome_and_its_shots(machine):
    rng = np.random.default_rng(3)
    events = [random_gates(rng, 8), Collapse(0), Collapse(1, postselect=1), random_gates(rng, 3)]
    expected = expected_paths(events)
    assert_paths_match(
        walk(ShardedState(machine, QUBITS), events), expected, machine.backend.precision
    )
    kept = sum(path.share for path in walk(ShardedState(machine, QUBITS), events, 100_000))
    assert kept == pytest.approx(1e5 * sum(np.vdot(s, s).real for s in expected.values()), abs=800)


def test_postselecting_the_impossible_leaves_no_path(machine):
    assert not walk(ShardedState(machine, QUBITS), [Collapse(0, postselect=1)], 10)


def test_a_row_of_measurements_shares_one_copy(machine, copies):
    events = [random_gates(np.random.default_rng(0), 12), *map(Collapse, range(5))]
    assert len(walk(ShardedState(machine, QUBITS), events, rows=1)) == 32
    assert len(copies) == 1


def test_a_collapse_costs_no_pass_when_gates_follow(machine):
    first, second = (random_gates(np.random.default_rng(seed), 3) for seed in (0, 1))
    plain, collapsed = ShardedState(machine, QUBITS), ShardedState(machine, QUBITS)
    walk(plain, [first], 1)
    walk(collapsed, [first, Collapse(first.operation.gates[0].qubits[0]), second], 1)
    assert collapsed.work.passes == 2 * plain.work.passes


def test_progress_rises_to_the_whole(machine):
    events, shares = [*random_events(1), random_gates(np.random.default_rng(0), 3)], []
    walk(ShardedState(machine, QUBITS), events, 1000, rows=1, progress=shares.append)
    assert np.diff(shares).min() > -1e-12
    assert shares[0] == 0
    assert shares[-1] == pytest.approx(1)


COINS = """
qubit[5] q; bit[3] coins; bit[5] c;
for int i in [0:2] { h q[i]; coins[i] = measure q[i]; if (coins[i]) x q[i + 2]; }
c = measure q;
"""


def test_work_follows_the_paths_and_not_the_shots(backend_name):
    circuit = simulator.loads(COINS)
    few, many = (simulator.run(circuit, shots=n, backend=backend_name) for n in (1000, 10**6))
    assert few.stats.paths == many.stats.paths == 8
    assert few.stats.passes == many.stats.passes
    assert sum(many.counts.values()) == 10**6


def test_a_seed_gives_the_same_shots_with_copies_as_with_replay(backend_name, copies, monkeypatch):
    monkeypatch.setattr(History, "capacity", 1)
    circuit = simulator.loads(COINS)
    copied = simulator.run(circuit, seed=5, backend=backend_name)
    copies.room = 0
    replayed = simulator.run(circuit, seed=5, backend=backend_name)
    assert replayed.stats.passes > copied.stats.passes
    assert np.array_equal(replayed.samples, copied.samples)


def test_outcomes_that_are_certain_never_branch(backend_name, precision, copies):
    circuit = simulator.loads(
        "qubit[2] q; bit[2] c; reset q; rx(0.3) q[0]; cx q[0], q[1]; rx(pi - 0.3) q[1];"
        "cx q[1], q[0]; cx q[1], q[0]; rx(0.3) q[1]; cx q[0], q[1];"
        "c[1] = measure q[1]; reset q[1]; c[0] = measure q[1];"
    )
    result = simulator.run(circuit, backend=backend_name, precision=precision)
    assert result.counts == {"10": 1024}
    assert not copies


def test_the_state_stays_normalised_through_hundreds_of_collapses(backend_name):
    circuit = simulator.loads("qubit[2] q; for int i in [1:300] { h q; reset q[0]; reset q[1]; }")
    result = simulator.run(circuit, shots=1, backend=backend_name, precision="single")
    assert np.abs(result.state.gather()) == pytest.approx([1, 0, 0, 0], abs=1e-4)

"""Mid-circuit measurement: shots split between outcomes, and the tree is walked depth first.

A collapse is not written to the state at once. It stays pending until gates follow, so that a row
of measurements shares one copy of the state and at most one pass.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.events import Apply, Collapse, Finish, Initialize, Walker
from simulator.circuit.gate import Gate
from simulator.circuit.sequence import GateSequence
from simulator.engine.paths.history import History, Restart
from simulator.engine.plans.follower import Progress
from simulator.engine.readout.probabilities import marginal
from simulator.engine.state.sharded import ShardedState

# An outcome less likely than this is the rounding error of one that cannot happen.
_NEGLIGIBLE = {"double": 1e-24, "single": 1e-10}

# The next outcome is read from a joint distribution with the pending ones, which must stay small.
_MAX_PENDING = 8

# Folding a collapse into the gates that follow saves a pass, but they must then be planned afresh.
# That pays for a few gates, and for one more per the bytes that a pass covers while one is planned.
_ALWAYS_FOLDED_GATES = 32


class IdleQubitsTouched(Exception):
    """A path has reached gates on qubits that the state does not hold."""

    def __init__(self, qubits: frozenset[int]) -> None:
        self.qubits = qubits


def require_held(state: ShardedState, qubits: frozenset[int]) -> None:
    if idle := qubits.difference(state.held):
        raise IdleQubitsTouched(idle)


@dataclass(frozen=True)
class Path:
    """One sequence of outcomes. Its normalised `state` is valid until the next path is drawn."""

    state: ShardedState
    finish: Finish
    shots: int | None
    probability: float


class PathRecord(NamedTuple):
    """One sequence of outcomes, and the shots that took it. Samples come in the order of these.

    The qubits in `after_sampling` have resets or gates that come after all that decides the bits.
    """

    finish: Finish
    probability: float
    shots: int | None
    after_sampling: frozenset[int] = frozenset()


class _Projection(NamedTuple):
    found: int
    left: int


@dataclass
class _Branch:
    """Shots that have had the same outcomes so far.

    Their state is the one at `depth` in the history, under projections that keep `weight` of it.
    """

    cursor: Walker
    shots: int | None
    probability: float = 1.0
    depth: int = 0
    pending: dict[int, _Projection] = field(default_factory=dict)
    weight: float = 1.0
    # Distributions of the state before the projections, shared by the branches that start from it.
    marginals: dict[tuple[int, ...], NDArray[np.float64]] = field(default_factory=dict)

    def collapse_gates(self) -> list[Gate]:
        gates: list[Gate] = []
        for qubit, (found, left) in self.pending.items():
            table = np.zeros((2, 2), np.complex128)
            table[left, found] = 1 if gates else self.weight**-0.5
            gates.append(Gate("matrix", (qubit,), table=table))
        return gates

    def outcome_weights(self, state: ShardedState, qubit: int) -> NDArray[np.float64]:
        """The squared norms that are left when the qubit is found in 0 and in 1."""
        if state.blank or qubit in self.pending or qubit not in state.qubit_map:
            known = self.pending[qubit].left if qubit in self.pending else 0
            return np.array([self.weight * (1 - known), self.weight * known])
        qubits = (qubit, *self.pending)
        if qubits not in self.marginals:
            self.marginals[qubits] = marginal(state, qubits)[0].reshape(-1, 2)
        row = sum(found << place for place, (found, _) in enumerate(self.pending.values()))
        weights: NDArray[np.float64] = self.marginals[qubits][row]
        negligible = _NEGLIGIBLE[state.machine.backend.precision] * weights.sum()
        return np.where(weights > negligible, weights, 0.0)

    def child(
        self, collapse: Collapse, outcome: int, weights: NDArray[np.float64], shots: int | None
    ) -> "_Branch":
        chance = float(weights[outcome] / weights.sum())
        child = replace(self, shots=shots, probability=self.probability * chance)
        qubit, left = collapse.qubit, 0 if collapse.reset else outcome
        if weights[1 - outcome] or left != outcome:
            found = self.pending[qubit].found if qubit in self.pending else outcome
            child.pending = {**self.pending, qubit: _Projection(found, left)}
            child.weight = float(weights[outcome])
        return child


class _Walk:
    """A depth-first walk over the tree of outcomes."""

    def __init__(
        self, history: History, root: _Branch, rng: np.random.Generator, progress: Progress | None
    ) -> None:
        self._history = history
        self._waiting = [root]
        self._shots = root.shots
        self._rng = rng
        self._progress = progress

    def paths(self) -> Iterator[Path]:
        while self._waiting:
            branch = self._waiting.pop()
            self._history.rewind(branch.depth, for_the_last_time=not self._is_awaited(branch.depth))
            event = branch.cursor.advance()
            while isinstance(event, Apply | Initialize):
                action, event = event, branch.cursor.advance()
                require_held(self._history.state, action.touched)
                if isinstance(action, Initialize) or len(action.gates):
                    self._step(branch, action, last=isinstance(event, Finish))
            if isinstance(event, Collapse):
                self._split(branch, event)
            else:
                # A step even with nothing pending, since the receiver may change the state.
                self._step(branch, None, last=False)
                if report := self._reporter(branch, last=True):
                    report(1.0)
                state = self._history.state
                yield Path(state, event, branch.shots, branch.probability)

    def _split(self, branch: _Branch, collapse: Collapse) -> None:
        if len(branch.pending) == _MAX_PENDING:
            self._step(branch, None, last=False)
        weights = branch.outcome_weights(self._history.state, collapse.qubit)
        shares: dict[int, int | None]
        if branch.shots is None:
            least = branch.cursor.least_probability / branch.probability * weights.sum()
            shares = {outcome: None for outcome in (1, 0) if weights[outcome] > least}
        else:
            ones = int(self._rng.binomial(branch.shots, weights[1] / weights.sum()))
            # The smaller share goes first, so at most log2(shots) branches ever wait.
            larger_first = sorted([(branch.shots - ones, 0), (ones, 1)], reverse=True)
            shares = {outcome: shots for shots, outcome in larger_first if shots}
        outcomes = [outcome for outcome in shares if collapse.postselect in (None, outcome)]
        for outcome in outcomes:
            child = branch.child(collapse, outcome, weights, shares[outcome])
            if outcome != outcomes[-1]:
                child.cursor = branch.cursor.copy()
            child.cursor.resolve(outcome)
            self._waiting.append(child)

    def _step(self, branch: _Branch, apply: Apply | Initialize | None, *, last: bool) -> None:
        """Carry out the branch's pending collapses, and then some gates."""
        if self._is_awaited(branch.depth):
            self._history.remember()
        step = [apply] if apply else []
        if gates := branch.collapse_gates():
            if isinstance(apply, Apply) and self._worth_folding(apply.gates):
                step = [Apply(GateSequence([*gates, *apply.gates.gates]), apply.angles)]
            else:
                step.insert(0, Apply(GateSequence(gates)))
        self._history.step(step, self._reporter(branch, last))
        branch.depth = self._history.depth
        branch.pending, branch.weight, branch.marginals = {}, 1.0, {}

    def _is_awaited(self, depth: int) -> bool:
        return bool(self._waiting) and self._waiting[-1].depth == depth

    def _worth_folding(self, gates: GateSequence) -> bool:
        state = self._history.state
        per_gate = state.machine.backend.traits.bytes_per_planned_gate
        return len(gates) <= _ALWAYS_FOLDED_GATES + state.shard_bytes // per_gate

    def _reporter(self, branch: _Branch, last: bool) -> Progress | None:
        """Turn the progress of a path's last gates into the share of all shots that is done."""
        if (progress := self._progress) is None:
            return None
        share = self._share(branch)
        done = 1 - share - sum(map(self._share, self._waiting))
        return lambda fraction: progress(max(done, 0) + share * fraction * last)

    def _share(self, branch: _Branch) -> float:
        return branch.shots / self._shots if branch.shots and self._shots else branch.probability


def explore(
    state: ShardedState,
    cursor: Walker,
    shots: int | None,
    rng: np.random.Generator,
    progress: Progress | None = None,
    restart: Restart | None = None,
    reserve: int = 0,
) -> Generator[Path, None, None]:
    """Run a program, yielding each path that some shot takes, or with `shots=None` every path.

    Collective. Shots that a postselection rejects are dropped. If the program never forks, `state`
    holds its result afterwards; only such a program may have a batch of states. A state that is not
    blank needs either `restart` or the memory for a copy in order to fork. Optional copies leave
    room for `reserve` more states, which the receiver of a path may need.
    """
    history = History(state, restart, reserve)
    try:
        yield from _Walk(history, _Branch(cursor, shots), rng, progress).paths()
    finally:
        history.close()

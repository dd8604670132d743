"""The start of `evolve` or `ground_state`, as a state that is allocated with room to go on."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, replace
from typing import Any, NamedTuple

from simulator.api.request import Options, Session, amplitudes_of, open_session
from simulator.api.run import take_shots
from simulator.api.state import (
    State,
    is_normalized,
    physical_qubits_of,
    pure_state_of,
    successor_of,
)
from simulator.api.stats import Stats, times_of
from simulator.circuit.circuit import Circuit
from simulator.circuit.interpreter.inputs import RowError
from simulator.engine.checkpoints.bookmark import StaleState
from simulator.engine.checkpoints.supervisor import Supervisor
from simulator.engine.execute import note_times, stopping
from simulator.engine.job import Usage
from simulator.engine.plans.executor import Progress
from simulator.engine.readout.exact import Workspace
from simulator.engine.representations.pure import PureState
from simulator.engine.state import statefile
from simulator.errors import InputError
from simulator.frontends import as_circuit, is_circuit, loads
from simulator.frontends.observables.numbering import NumberedOperator
from simulator.stopwatch import Phase


class Work(NamedTuple):
    """A state to work on, as the engine and the caller have it, and the run that gave it."""

    pure: PureState
    state: State
    progress: Progress
    start: Stats
    started: float

    def finish(self) -> Stats:
        """Keep the state in any checkpoint, and return the facts of the whole call. Collective."""
        storage = self.pure.storage
        storage.machine.backend.synchronize()
        storage.bookmark.finish(storage)
        note_times(usage := Usage(gates=storage.work), storage.machine.world, self.started)
        work: dict[str, Any] = vars(
            max(storage.machine.world.gather_all(storage.work), key=astuple)
        )
        return replace(self.start, **work, seconds=usage.seconds, **times_of(usage.phases))


class Start:
    """An initial state of any kind, in a call that has yet to begin.

    Attributes:
        qubits: Its own or, if there is none, those that the operators need.
    """

    def __init__(
        self, session: Session, given: Any, inputs: Any, operators: Sequence[NumberedOperator]
    ) -> None:
        self._session, self._given = session, given
        if is_circuit(given):
            circuit = as_circuit(given, "initial_state")
        elif inputs:
            raise InputError("inputs are for a circuit, but initial_state is none.")
        else:
            circuit = _without_gates(_qubits_of(given, operators))
        try:
            self._request = session.bind(circuit, inputs)
        except RowError as error:
            raise InputError(error.message) from None
        if self._request.is_sweep:
            raise InputError("inputs must map names to values, like {'theta': 0.3}.")
        self.qubits = circuit.qubits
        is_state = isinstance(given, State)
        self.physical = physical_qubits_of(given) if is_state else circuit.physical_qubits

    @contextmanager
    def work(self, needs: Workspace, task: dict[str, Any], normalizes: bool) -> Iterator[Work]:
        """Begin the call, and make the state. The ranks must agree on each part of the `task`."""
        self._session.task, checkpoint = task, self._session.checkpoint
        started = time.perf_counter()
        result = take_shots(self._request, 0, [needs]).rows[0].result
        pure = pure_state_of(result.state)
        # The result keeps the names that the start has for its qubits and outcomes.
        like = self._given if isinstance(self._given, State) else result.state
        state = successor_of(like, pure, self._session.serial, normalizes or is_normalized(like))
        supervisor = Supervisor(pure.storage.machine, checkpoint)
        bookmark = self._session.journals[0].bookmark(None, supervisor)
        with ExitStack() as on_failure, self._session.progress_bar() as bar:
            on_failure.callback(state.close)
            try:
                with (
                    stopping(checkpoint, pure.storage.machine.world),
                    bookmark.on(pure.storage),
                    Phase.PASS,
                ):
                    yield Work(pure, state, bar or (lambda share: None), result.stats, started)
            except StaleState:
                assert checkpoint
                raise checkpoint.stale() from None
            on_failure.pop_all()


@contextmanager
def session_from(caller: str, options: Options) -> Iterator[Session]:
    """Make a call whose initial state may be a circuit."""
    if is_circuit(options.initial_state):
        options = replace(options, initial_state=None)
    with open_session(caller, options) as session:
        yield session


def _qubits_of(given: Any, operators: Sequence[NumberedOperator]) -> int:
    if given is None:
        return max([1, *(operator.qubits for operator in operators)])
    if isinstance(given, State):
        return given.qubits
    if isinstance(given, str | os.PathLike):
        count = statefile.amplitude_count(given)
    else:
        count = amplitudes_of(given).size
    if count < 2 or count.bit_count() != 1:
        raise InputError(f"the initial state has {count} amplitudes, but n qubits have 2^n.")
    return count.bit_length() - 1


def _without_gates(qubits: int) -> Circuit:
    return loads(f"OPENQASM 2.0; qreg q[{qubits}];")

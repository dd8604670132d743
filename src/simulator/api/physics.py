"""Evolving a state in time, and finding a ground state."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral, Number, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.api.observable import is_list, numbered_hamiltonian, numbered_observable
from simulator.api.request import Inputs, Options
from simulator.api.saving import Duration, PathLike, Saving
from simulator.api.state import State
from simulator.api.stats import Stats
from simulator.api.workspace import Start, session_from
from simulator.circuit.operators.combination import Combination
from simulator.engine.physics.dynamics import DEFAULT_TOLERANCES, Schedule
from simulator.engine.physics.lanczos import find_ground_state, negligible_norm
from simulator.engine.physics.workspace import workspace_for
from simulator.engine.readout.operators import Expectations
from simulator.errors import InputError
from simulator.frontends.observables import is_library_operator

Coefficient = Callable[[float], Any] | None


@dataclass(frozen=True, eq=False)
class _WithState:
    state: State
    stats: Stats = field(repr=False)

    def close(self) -> None:
        """Free the state's memory. Does not communicate."""
        self.state.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@dataclass(frozen=True, eq=False)
class Evolved(_WithState):
    """The `state` at the last time, and the `values` of the observables as (times, observables)."""

    values: Any


@dataclass(frozen=True, eq=False)
class GroundState(_WithState):
    """An eigenvector of norm 1. `residual` is the norm of (H - `energy`) times that `state`."""

    energy: float
    residual: float
    iterations: int


def evolve(
    hamiltonian: Any,
    times: ArrayLike,
    *,
    initial_state: Any = None,
    observables: Any = (),
    tolerance: float | None = None,
    inputs: Inputs | None = None,
    seed: int | None = None,
    backend: str = "auto",
    precision: str | None = None,
    representation: str = "auto",
    transport: str = "auto",
    host_memory: bool = False,
    gpu_memory: str | int | None = None,
    comm: Any = None,
    consume: bool = False,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: Duration | None = None,
    time_limit: Duration | None = None,
) -> Evolved:
    """Evolve a state from the time 0, and read observables at each of some times.

    Args:
        hamiltonian: Whatever `Observable` takes, or a list such as [H0, [H1, f]] for H0 + f(t) H1.
        times: A list, which gives `values` its first axis, or one time.
        initial_state: What `run` takes, or a circuit with its `inputs`. By default, |0...0>.
        observables: A list, which gives `values` its last axis, or one observable.
        tolerance: A bound on the norm of the state's error, apart from rounding. By default
            1e-10, or 1e-6 in single precision. The other arguments are those of `run`.
    """
    storage = host_memory, gpu_memory, representation
    saving = Saving(checkpoint, checkpoint_every, time_limit)
    options = Options(
        seed,
        backend,
        precision,
        transport,
        comm,
        initial_state,
        consume,
        progress,
        None,
        *storage,
        saving,
    )
    with session_from("evolve", options) as session:
        course, allowed = _checked_times(times), _checked_tolerance(tolerance)
        sources, coefficients = _parts(hamiltonian)
        numbered = [*map(numbered_hamiltonian, sources)]
        wanted = [*map(numbered_observable, observables if is_list(observables) else [observables])]
        start = Start(session, initial_state, inputs, numbered + wanted)
        parts = [part.acting_on(start.qubits, start.physical) for part in numbered]
        readout = Expectations.of([one.placed(start.qubits, start.physical) for one in wanted])
        # A precision that does not exist is refused when the machine is opened.
        allowed = allowed or DEFAULT_TOLERANCES.get(session.precision, 1)
        schedule = Schedule.of(parts, coefficients, course.ravel(), allowed)
        task = {
            "Hamiltonians": parts,
            "times, coefficients or tolerances": (schedule.intervals, allowed),
            "observables": readout,
        }
        needs = workspace_for("an evolution", schedule.parts, schedule.negligible, readout)
        with start.work(needs, task, normalizes=False) as work:
            values = schedule.follow(work.pure, readout, work.progress)
            shape = course.shape + (readout.count,) * is_list(observables)
            return Evolved(work.state, work.finish(), values.reshape(shape)[()])


def ground_state(
    hamiltonian: Any,
    *,
    initial_state: Any = None,
    tolerance: float | None = None,
    max_iterations: int = 3000,
    inputs: Inputs | None = None,
    seed: int | None = None,
    backend: str = "auto",
    precision: str | None = None,
    representation: str = "auto",
    transport: str = "auto",
    host_memory: bool = False,
    gpu_memory: str | int | None = None,
    comm: Any = None,
    consume: bool = False,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: Duration | None = None,
    time_limit: Duration | None = None,
) -> GroundState:
    """Find the lowest eigenstate that a start overlaps. Raises if that does not converge.

    Args:
        hamiltonian: Whatever `Observable` takes.
        initial_state: What `run` takes, or a circuit with its `inputs`. By default a random vector
            from `seed`, which is then 0 unless it is given.
        tolerance: The largest residual that will do. By default 1e-10 of a bound on the
            Hamiltonian's norm, or 1e-5 of it in single precision.
        max_iterations: Those of Lanczos' method. The other arguments are those of `run`.
    """
    is_random, storage = initial_state is None, (host_memory, gpu_memory, representation)
    saving = Saving(checkpoint, checkpoint_every, time_limit)
    seed = 0 if seed is None and is_random else seed
    options = Options(
        seed,
        backend,
        precision,
        transport,
        comm,
        initial_state,
        consume,
        progress,
        None,
        *storage,
        saving,
    )
    with session_from("ground_state", options) as session:
        allowed, numbered = _checked_tolerance(tolerance), numbered_hamiltonian(hamiltonian)
        if not isinstance(max_iterations, Integral) or max_iterations < 1:
            raise InputError(
                f"max_iterations must be a whole number, 1 or more, not {max_iterations!r}."
            )
        start = Start(session, initial_state, inputs, [numbered])
        operator = numbered.acting_on(start.qubits, start.physical)
        combination = Combination([operator])
        purpose, negligible = "the search for a ground state", negligible_norm(combination, allowed)
        needs = workspace_for(purpose, combination, negligible, is_random=is_random)
        task = {
            "Hamiltonians": operator,
            "tolerances": (allowed, int(max_iterations)),
            "kinds of start": is_random,
        }
        with start.work(needs, task, normalizes=True) as work:
            found = find_ground_state(
                work.pure,
                combination,
                seed=work.start.seed if is_random else None,
                tolerance=allowed,
                max_iterations=int(max_iterations),
                progress=work.progress,
            )
            return GroundState(work.state, work.finish(), *found)


def _parts(hamiltonian: Any) -> tuple[list[Any], list[Coefficient]]:
    """Split a Hamiltonian in QuTiP's form into its operators and their coefficients."""
    terms = list(hamiltonian) if is_list(hamiltonian) else [hamiltonian]
    if not terms:
        raise InputError("the Hamiltonian is an empty list.")
    pairs = []
    for number, term in enumerate([terms] if _is_pair(terms) else terms):
        if is_list(term) and not _is_pair(term):
            raise InputError(
                f"term {number} of the Hamiltonian must be an operator, or a list of an operator "
                "and a function of the time, as in [H0, [H1, f]]."
            )
        source, given = term if is_list(term) else (term, None)
        pairs.append((source, partial(_constant, given) if isinstance(given, Number) else given))
    return [source for source, _ in pairs], [coefficient for _, coefficient in pairs]


def _is_pair(term: Any) -> bool:
    if not isinstance(term, Sequence) or len(term) != 2:
        return False
    # Qiskit's operators can be called too.
    return isinstance(term[1], Number) or (callable(term[1]) and not is_library_operator(term[1]))


def _constant(value: Number, time: float) -> Number:
    return value


def _checked_times(times: ArrayLike) -> NDArray[np.float64]:
    try:
        given = np.asarray(times)
    except ValueError:
        given = np.array(None)
    if given.dtype.kind not in "iuf" or given.ndim > 1 or not np.isfinite(given).all():
        raise InputError("times must be a finite real number, or a list of them.")
    return given.astype(np.float64)


def _checked_tolerance(tolerance: Any) -> float | None:
    if tolerance is None:
        return None
    if not isinstance(tolerance, Real) or not 0 < float(tolerance) < math.inf:
        raise InputError(f"tolerance must be a positive number, not {tolerance!r}.")
    return float(tolerance)

"""The state that a run starts from."""

import os
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.api.state import State, release, sharded_of
from simulator.circuit.circuit import Circuit
from simulator.engine.machine.machine import Machine
from simulator.engine.paths.history import Restart
from simulator.engine.state import statefile, transfer
from simulator.engine.state.sharded import ShardedState, Work
from simulator.errors import InputError

InitialState: TypeAlias = State | ArrayLike | str | os.PathLike[str] | None


def prepare(
    machine: Machine, circuit: Circuit, initial: InitialState, consume: bool
) -> tuple[ShardedState, Restart | None]:
    """A state for the circuit, and the way to write it again if there is one. Collective."""
    if isinstance(initial, State):
        return _continue_from(machine, circuit, initial, consume)
    restart: Restart | None = None
    if isinstance(initial, str | os.PathLike):
        restart = partial(statefile.load, path=initial)
    elif initial is not None:
        with machine.world.agreed():
            restart = partial(_set_amplitudes, array=_amplitudes(initial, circuit.qubits))
    state = ShardedState(machine, circuit.qubits, widest=circuit.widest)
    if restart:
        restart(state)
        state.work = Work()
    return state, restart


def _continue_from(
    machine: Machine, circuit: Circuit, initial: State, consume: bool
) -> tuple[ShardedState, Restart | None]:
    source = sharded_of(initial)
    if source.qubits != circuit.qubits:
        raise InputError(
            f"the initial state has {source.qubits} qubits, but the circuit has {circuit.qubits}."
        )
    if source.local_bits < circuit.widest:
        raise InputError(
            f"the circuit has a gate on {circuit.widest} qubits, but the initial state is cut into "
            f"shards of {source.local_bits}. Pass its gather(), or a file from its save()."
        )
    state = release(initial) if consume else source.copy()
    state.machine, state.work = machine, Work()
    return state, None if consume else partial(ShardedState.assign, source=source)


def _set_amplitudes(state: ShardedState, array: NDArray[Any]) -> None:
    transfer.scatter(state, array)
    statefile.normalize(state, "the initial state")


def _amplitudes(initial: ArrayLike, qubits: int) -> NDArray[Any]:
    try:
        array = np.asarray(initial)
    except (TypeError, ValueError) as error:
        raise InputError(f"the initial state is not an array of numbers: {error}") from None
    if array.dtype.kind not in "iufc":
        raise InputError(
            "initial_state must be a State, an array of amplitudes or the path of a .npy file, "
            f"not a {type(initial).__name__} of {array.dtype}."
        )
    if array.shape != (1 << qubits,):
        raise InputError(
            f"the initial state has the shape {array.shape}, but a circuit of {qubits} qubits "
            f"needs ({1 << qubits},)."
        )
    return array

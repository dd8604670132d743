"""PennyLane's channels and mixed states as the engine's."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operator

from simulator.caches import cached
from simulator.circuit.mixed_states import MixedState, mixed_state
from simulator.circuit.noise import channels
from simulator.circuit.noise.channels import Channel
from simulator.circuit.source_errors import SourceError
from simulator.errors import InputError

NAMES = (*qml.ops.channel.__all__, "QubitDensityMatrix")
# By class, since a user's channel may have one of their names.
_OF_NUMBERS = {getattr(qml, name) for name in NAMES} - {
    qml.PauliError,
    qml.QubitChannel,
    qml.QubitDensityMatrix,
}


def channel_of(op: Operator) -> Channel:
    """Return the channel on the operation's wires, last first. Equal ones are cached."""
    try:
        if type(op) is qml.PauliError:
            word = op.hyperparameters["operators"]
            return _pauli_error(word[::-1], channels.probability(float(op.data[-1])))
        if type(op) in _OF_NUMBERS:
            return _of_numbers(op.compute_kraus_matrices, tuple(map(float, op.data)))
        # Operators that were worked out in single precision would not preserve the trace.
        doubles = [
            float(x) if getattr(x, "dtype", None) == np.float32 and not x.ndim else x
            for x in op.data
        ]
        return _of_operators(_hashable(with_parameters(op, doubles).kraus_matrices()))
    except (SourceError, TypeError, ValueError) as error:
        raise _refusal(op, error) from None


def mixed_state_of(op: Operator) -> MixedState:
    """Return the state that a `QubitDensityMatrix` gives its wires, last first. It is cached."""
    try:
        return _of_density_matrix(_hashable(op.data[0]), len(op.wires))
    except (SourceError, TypeError, ValueError) as error:
        raise _refusal(op, error) from None


def _refusal(op: Operator, error: Exception) -> InputError:
    return InputError(f"{op.name} on the wires {op.wires.tolist()}: {str(error).rstrip('.')}.")


def with_parameters(op: Operator, parameters: Sequence[Any]) -> Operator:
    """Return a copy of a channel with other parameters. Its class may take any arguments."""
    twin = copy.copy(op)
    twin.data = tuple(parameters)
    return twin


@cached()
def _pauli_error(word: str, chance: float) -> Channel:
    return channels.pauli_channel(len(word), {channels.word_of(word): chance})


@cached(size=lambda channel, *_: channel.nbytes)
def _of_numbers(matrices: Callable[..., object], numbers: tuple[float, ...]) -> Channel:
    with np.errstate(invalid="ignore"):
        return channels.kraus_channel(matrices(*numbers))


def _hashable(matrices: object) -> tuple[bytes, tuple[int, ...]]:
    operators = np.array(matrices, np.complex128)
    return operators.tobytes(), operators.shape


@cached(size=lambda state, matrix, _: state.nbytes + len(matrix[0]), oversized=1)
def _of_density_matrix(matrix: tuple[bytes, tuple[int, ...]], qubits: int) -> MixedState:
    return mixed_state(np.frombuffer(matrix[0], np.complex128).reshape(matrix[1]), qubits)


@cached(size=lambda channel, operators: channel.nbytes + len(operators[0]))
def _of_operators(operators: tuple[bytes, tuple[int, ...]]) -> Channel:
    return channels.kraus_channel(np.frombuffer(operators[0], np.complex128).reshape(operators[1]))

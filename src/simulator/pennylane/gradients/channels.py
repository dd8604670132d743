"""The derivatives by the parameters of channels.

A result is linear in a channel's Choi matrix, whose derivative D is that of no channel. But the
channel that forgets its input has room on all sides, so that one plus and minus a multiple of D are
channels. The difference of their results is the derivative, with no small step on the device.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.devices import ExecutionConfig
from pennylane.exceptions import DeviceError
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from simulator.circuit.arrays import Matrix
from simulator.pennylane.execution import Client
from simulator.pennylane.translate.channels import with_parameters
from simulator.pennylane.translate.operations import is_channel

Array = NDArray[np.float64]

# These are a mixture of two channels, whose parameter is the share of the second.
_MIXTURES = (qml.BitFlip, qml.PhaseFlip, qml.DepolarizingChannel, qml.PauliError)
# Each shifted tape is compiled by itself, so only those of this many parameters are held at once.
_PARAMETERS_AT_ONCE = 8
# Differences of Choi matrices halve their step so often at most, or until this share of the
# derivative is in doubt. Extrapolation removes so many orders of the step.
_MOST_HALVINGS, _TOLERANCE, _ORDERS = 60, 1e-10, 6
_ROUNDING = 1e-15


def has_scalar_parameters(op: Operator) -> bool:
    """Tell whether an operation is a channel whose parameters are numbers, not matrices."""
    return is_channel(op) and not any(map(qml.math.ndim, op.data))


def channel_derivatives(
    client: Client, tape: QuantumScript, numbers: Sequence[int]
) -> Iterator[list[Array]]:
    """Differentiate each measurement by each of some parameters of the tape's channels."""
    for first in range(0, len(numbers), _PARAMETERS_AT_ONCE):
        tapes, factors = [], []
        for number in numbers[first : first + _PARAMETERS_AT_ONCE]:
            op, place, index = tape.get_operation(tape.trainable_params.index(number))
            with qml.QueuingManager.stop_recording():
                pair, factor = _shifted_pair(op, index)
            before, after = tape.operations[:place], tape.operations[place + 1 :]
            tapes += [QuantumScript([*before, own, *after], tape.measurements) for own in pair]
            factors.append(factor)
        results = client.execute(tapes, ExecutionConfig())
        listed = [own if tape.measurements[1:] else (own,) for own in results]
        for factor, ahead, behind in zip(factors, listed[::2], listed[1::2], strict=True):
            yield [factor * (one - other) for one, other in zip(ahead, behind, strict=True)]


def _shifted_pair(op: Operator, index: int) -> tuple[list[Operator], float]:
    """Two channels, and the factor by which the difference of their results is the derivative."""
    given = [*map(float, op.data)]

    def at(value: float) -> Operator:
        return with_parameters(op, [*given[:index], value, *given[index + 1 :]])

    if type(op) in _MIXTURES:
        return [at(1.0), at(0.0)], 1.0
    found = _derivative(lambda value: _choi(at(value)), given[index])
    if found is None:
        raise DeviceError(f"{op.name} has no derivative by its parameter at {given[index]}.")
    size = 1 << len(op.wires)
    values, vectors = np.linalg.eigh(found)
    scale = size * float(np.abs(values).max())
    pair = []
    for sign in (1, -1):
        weights = (1 / size + sign * values / (scale or 1)).clip(0)
        operators = (vectors * np.sqrt(weights)).T.reshape(-1, size, size)
        pair.append(qml.QubitChannel(list(operators), op.wires))
    return pair, scale / 2


def _choi(op: Operator) -> Matrix:
    operators = np.array(op.kraus_matrices(), np.complex128)
    flat = operators.reshape(len(operators), -1)
    return np.asarray(flat.T @ flat.conj())


def _derivative(choi: Callable[[float], Matrix], value: float) -> Matrix | None:
    """Differentiate by Richardson's extrapolation, from a side that is in the channel's range."""
    middle, best, least = choi(value), None, np.inf
    for side in (1, -1):
        step, earlier = side * max(abs(value), 1) / 4, list[Matrix]()
        for _ in range(_MOST_HALVINGS):
            step /= 2
            try:
                with np.errstate(all="raise", under="ignore"):
                    row = [(choi(value + step) - middle) / ((value + step) - value)]
            except (ArithmeticError, ValueError):
                earlier = []
                continue
            for order, coarser in enumerate(earlier[:_ORDERS], 1):
                row.append(row[-1] + (row[-1] - coarser) / (2**order - 1))
            if earlier:
                doubt = np.abs(row[-1] - earlier[-1]).max() + _ROUNDING / abs(step)
                doubt /= max(np.abs(row[-1]).max(), 1)
                best, least = (row[-1], doubt) if doubt < least else (best, least)
            if least < _TOLERANCE:
                break
            earlier = row
        if least < _TOLERANCE:
            break
    return None if best is None else _without_trace(best)


def _without_trace(derivative: Matrix) -> Matrix:
    """Remove the rounding errors by which a derivative would change the trace of a state."""
    size = round(len(derivative) ** 0.5)
    traces = np.einsum("aiaj->ij", derivative.reshape((size,) * 4))
    return np.asarray(derivative - np.kron(np.eye(size), traces) / size)

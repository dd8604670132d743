"""A prepared state whose amplitudes are being differentiated.

PennyLane's Jacobians have no place for an array, and the gradient of its decomposition is wrong or
NaN for states as plain as a uniform one. So each real number becomes a parameter of its own.
"""

from typing import Any, Self

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.operation import StatePrepBase

from simulator.backends.readout import map_bits
from simulator.engine.readout.probabilities import amplitudes
from simulator.engine.state.sharded import ShardedState
from simulator.pennylane.wiring import Wiring


class TrainableState(StatePrepBase):
    """The parameters are the amplitudes' real parts, and then any imaginary parts."""

    @classmethod
    def of(cls, op: qml.StatePrep) -> Self:
        (vector,) = op.data
        is_complex = "complex" in qml.math.get_dtype_name(vector)
        parts = [qml.math.real(vector), qml.math.imag(vector)] if is_complex else [vector]
        size = 1 << len(op.wires)
        with qml.QueuingManager.stop_recording():
            return cls(*(part[..., i] for part in parts for i in range(size)), wires=op.wires)

    @property
    def ndim_params(self) -> tuple[int, ...]:
        return (0,) * len(self.data)

    def state_vector(self) -> NDArray[Any]:
        real, imaginary = np.split(np.array(self.data), [1 << len(self.wires)])
        return (real + 1j * imaginary if len(imaginary) else real).T

    def gradients(self, costate: ShardedState, wiring: Wiring) -> NDArray[np.float64]:
        """The derivatives, (rows, parameters), from a co-state that is back at the start."""
        indices = np.arange(1 << len(self.wires), dtype=np.uint64)
        to_qubits = [1 << qubit for qubit in wiring.index_bits(self.wires)]
        found = amplitudes(costate, map_bits(indices, to_qubits))
        return np.asarray(2 * np.hstack([found.real, found.imag])[:, : len(self.data)], float)

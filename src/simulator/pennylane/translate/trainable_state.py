"""A prepared state whose amplitudes are being differentiated.

PennyLane's Jacobians have no place for an array, and the gradient of its decomposition is wrong or
NaN for states as plain as a uniform one. So each real number becomes a parameter of its own.
"""

from typing import Any, Self

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.operation import StatePrepBase


class TrainableState(StatePrepBase):
    """A state preparation that can be differentiated.

    The parameters are the amplitudes' real parts, and then any imaginary parts.
    """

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

    def gradients(self, by_amplitude: NDArray[np.complex128]) -> NDArray[np.float64]:
        """Return the derivatives by its parameters, on the last axis."""
        parts = np.concatenate([by_amplitude.real, by_amplitude.imag], axis=-1)
        return parts[..., : len(self.data)]

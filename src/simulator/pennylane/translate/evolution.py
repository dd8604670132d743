"""Exponentials of wide Pauli sums, as the engine's evolutions."""

import warnings
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operation, Operator
from pennylane.ops import Exp
from pennylane.wires import WiresLike

from simulator.circuit.operators.evolution import Hamiltonian
from simulator.circuit.operators.paulis import PauliSum
from simulator.frontends.observables.from_pennylane import pauli_sum
from simulator.pennylane.translate.parameters import is_constant

# Up to this width a matrix is quick to build, needs no more states, and takes any time in one pass.
MATRIX_WIRES = 8
# Up to this width a matrix takes seconds to build, and so does a polynomial of this degree.
_LONG_MATRIX_WIRES, _LONG_PHASE = 10, 2000


class PauliEvolution(Operation):
    """exp(-i time H) for a constant Hermitian H, whose qubit k is the operation's wire k."""

    num_params = 1
    ndim_params = (0,)

    def __init__(self, time: Any, wires: WiresLike, hamiltonian: Hamiltonian) -> None:
        super().__init__(time, wires=wires)
        self.hyperparameters["hamiltonian"] = hamiltonian


def takes_polynomial(op: Operator) -> bool:
    """Tell whether the exponential of a Pauli sum runs better as a polynomial than a matrix."""
    if len(op.wires) <= MATRIX_WIRES or not isinstance(op, Exp) or op.base.pauli_rep is None:
        return False
    return len(op.wires) > _LONG_MATRIX_WIRES or not _is_long(op)


def _is_long(op: Operator) -> bool:
    """Tell whether an exponential is known to need a polynomial of a high degree."""
    time, weights = op.data[0], op.base.pauli_rep.values()
    if qml.math.is_abstract(time) or not is_constant(*weights):
        return False
    norm = sum(float(np.abs(qml.math.toarray(weight)).max()) for weight in weights)
    return bool(qml.math.max(qml.math.abs(time)) * norm > _LONG_PHASE)


def scaled_generator(op: Operator, factor: complex) -> Hamiltonian:
    """Return a multiple of an exponential's Pauli sum, on the places of its wires."""
    terms = pauli_sum(op.base.pauli_rep, op.wires.index)
    return Hamiltonian(PauliSum(terms.x, terms.z, factor * terms.coefficients))


def hamiltonian_of(op: Operator) -> Hamiltonian | None:
    """Return the H of an operation that the engine runs as exp(-i t H), or None for any other.

    An exponential that is no `PauliEvolution` has its coefficient in H, and the time 1.
    """
    if type(op) is PauliEvolution:
        hamiltonian: Hamiltonian = op.hyperparameters["hamiltonian"]
        return hamiltonian
    if not takes_polynomial(op):
        return None
    hamiltonian = scaled_generator(op, 1j * complex(op.coeff))
    if np.isfinite(hamiltonian.norm) and not hamiltonian.is_hermitian:
        message = f"{op.name} on wires {op.wires.tolist()} is not unitary."
        warnings.warn(message, stacklevel=2)
    return hamiltonian

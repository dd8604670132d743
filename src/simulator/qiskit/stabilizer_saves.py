"""`save_stabilizer` and `save_clifford`: the tableau of some gates, or of a state's amplitudes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import QuantumCircuit, Store
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford, StabilizerState

from simulator.circuit.masks import members
from simulator.errors import InputError
from simulator.frontends.qiskit.definitions import has_no_effect, is_save
from simulator.frontends.qiskit.preparation import is_set_instruction

# The distance from a stabilizer state that single precision may leave.
_LARGEST_DISTANCE = 1e-4


def tableaus_of(circuit: Any) -> dict[int, Any]:
    """Find the results of the saves that only Clifford gates come before, by their places."""
    found: dict[int, Any] = {}
    tableau = identity = Clifford.from_label("I" * circuit.num_qubits)
    waiting = QuantumCircuit(circuit.qubits)
    for place, instruction in enumerate(circuit.data):
        operation, name = instruction.operation, instruction.name
        indices = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
        if instruction.clbits or isinstance(operation, Store):
            break
        if is_save(operation) and name in ("save_stabilizer", "save_clifford"):
            try:
                tableau, waiting = tableau.compose(Clifford(waiting)), waiting.copy_empty_like()
            except QiskitError:
                break
            if (own := _restricted(tableau, sorted(indices))) is not None:
                found[place] = own if name == "save_clifford" else StabilizerState(own)
        elif is_set_instruction(operation) and name == "set_stabilizer":
            if len(indices) < circuit.num_qubits and (waiting.data or tableau != identity):
                break
            tableau = identity.compose(Clifford.from_dict(operation.params[0]), indices)
            waiting.clear()
        elif not has_no_effect(operation):
            waiting.append(instruction, copy=False)
    return found


def _restricted(tableau: Any, qubits: list[int]) -> Any:
    """Return the part of a Clifford on some qubits, or None if it mixes them with the others."""
    both = [*qubits, *(tableau.num_qubits + qubit for qubit in qubits)]
    rows = tableau.tableau[both]
    if np.count_nonzero(rows[:, both]) < np.count_nonzero(rows[:, :-1]):
        return None
    return Clifford(rows[:, [*both, -1]], validate=False)


def stabilizer_state_of(amplitudes: NDArray[Any]) -> Any:
    """Recognise a stabilizer state.

    Its basis states are an `offset` plus any sum of some `flips`, with equal weights. Their phases
    are a power of i for each flip, times a sign for each pair of flips.
    """
    weights, count = np.abs(amplitudes), len(amplitudes).bit_length() - 1
    support = np.flatnonzero(weights > weights.max() / 2)
    offset, flips = int(support[0]), _basis_of(support ^ support[0])
    phases, pivots = amplitudes / amplitudes[offset], [flip.bit_length() - 1 for flip in flips]
    circuit = QuantumCircuit(count)
    indices, expected = np.array([offset]), np.ones(1, complex)
    for number, (flip, pivot) in enumerate(zip(flips, pivots, strict=True)):
        turns = round(np.angle(phases[offset ^ flip]) / (np.pi / 2)) % 4
        circuit.h(pivot)
        for _ in range(turns):
            circuit.s(pivot)
        added = expected * 1j**turns
        for earlier, other in enumerate(flips[:number]):
            separately = phases[offset ^ flip] * phases[offset ^ other]
            if (phases[offset ^ flip ^ other] * separately.conj()).real < 0:
                circuit.cz(pivot, pivots[earlier])
                added.reshape(-1, 2, 1 << earlier)[:, 1] *= -1
        indices, expected = np.append(indices, indices ^ flip), np.append(expected, added)
    difference = phases.astype(complex)
    difference[indices] -= expected
    if not np.linalg.norm(difference) * weights[offset] <= _LARGEST_DISTANCE:
        raise InputError(
            "the state that is to be saved as a stabilizer state is none, since gates or noise "
            "that are not Clifford come before. Use save_statevector."
        )
    for flip, pivot in zip(flips, pivots, strict=True):
        for qubit in members(flip ^ 1 << pivot):
            circuit.cx(pivot, qubit)
    for qubit in members(offset):
        circuit.x(qubit)
    return StabilizerState(circuit)


def _basis_of(masks: NDArray[np.intp]) -> list[int]:
    """Return a basis of the span of some masks, in which no other has a mask's highest bit."""
    basis: list[int] = []
    while len(masks := masks[masks > 0]):
        # The least has the lowest highest bit, so later ones cannot bring that bit back.
        basis.append(least := int(masks.min()))
        masks = np.unique(np.minimum(masks, masks ^ least))
    return basis

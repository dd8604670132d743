"""A `PauliEvolutionGate` with the synthesis `MatrixExponential`, as gates and evolutions."""

import math
from collections import defaultdict
from typing import Any

from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparseObservable
from qiskit.synthesis import MatrixExponential

from simulator.circuit.gates.gate import Angle, Gate
from simulator.circuit.gates.table_memory import FUNCTION_COPIES
from simulator.circuit.gates.wide_gates import Conjugation, pauli_rotation, phase
from simulator.circuit.interpreter.evolutions import as_matrix, eigensystem
from simulator.circuit.limits import MAX_EVOLUTION_PHASE
from simulator.circuit.masks import mask_of
from simulator.circuit.operators.commuting import commuting_groups
from simulator.circuit.operators.evolution import Hamiltonian
from simulator.circuit.operators.paulis import PauliSum
from simulator.circuit.source_errors import SourceError, check_limit
from simulator.frontends.qiskit.definitions import require_memory

# The widest matrix, by what time times norm must pass. Up to 8 qubits it is quick to build and
# needs no more states. At 10 it is as slow as a long series, and at 13 the only way left.
MATRIX_QUBITS = {-1: 8, 2000: 10, MAX_EVOLUTION_PHASE: 13}
# Up to this width a variable time goes into a phase for each eigenvector, and those fuse.
EIGENBASIS_QUBITS = 4
# Each projector in a term doubles its Pauli words.
_MOST_PROJECTED_WORDS = 1 << 20

# The letter on each qubit.
_Word = dict[Any, str]


def is_exact_evolution(operation: Any) -> bool:
    """Tell whether an operation is exp(-i t H) itself. A subclass may have another definition."""
    return type(operation) is PauliEvolutionGate and type(operation.synthesis) is MatrixExponential


def evolution_gates(
    operation: Any, time: float | Angle, hamiltonians: dict[str, Hamiltonian]
) -> list[Gate]:
    """List an exact evolution's gates, and add the `hamiltonians` that some are named after.

    It has a factor for each set of terms that commutes with all the others.
    """
    controls, terms = _controls_and_terms(operation)
    on, off = ([qubit for qubit, letter in controls.items() if letter == bit] for bit in "10")
    gates: list[Gate] = []
    for group in commuting_groups([word for word, _ in terms]):
        own = [terms[place] for place in group]
        qubits = tuple(sorted({qubit for word, _ in own for qubit in word}))
        if len(own) == 1:
            ((word, weight),) = own
            factor = pauli_rotation(qubits, time * (2 * weight), "".join(word[q] for q in qubits))
        else:
            factor = _exponential(operation, _hamiltonian(own, qubits), qubits, time, hamiltonians)
        gates += factor.gates(on, off)
    return gates or [phase(0.0)]


def _controls_and_terms(operation: Any) -> tuple[_Word, list[tuple[_Word, float]]]:
    """Split the operator into the projectors on 0 and 1 that all terms share, and Pauli terms."""
    listed = operation.operator if isinstance(operation.operator, list) else [operation.operator]
    given = [term for part in listed for term in SparseObservable(part).to_sparse_list()]
    words = [dict(zip(qubits, letters, strict=True)) for letters, qubits, _ in given]
    controls = {
        qubit: letter
        for qubit, letter in (words[0].items() if words else ())
        if letter in "01" and all(word.get(qubit) == letter for word in words)
    }
    words = [{q: letter for q, letter in word.items() if q not in controls} for word in words]
    added = sum((1 << sum(letter not in "XYZ" for letter in w.values())) - 1 for w in words)
    check_limit(added, _MOST_PROJECTED_WORDS, "Pauli words from an evolution's projectors")
    rest = [("".join(w.values()), [*w], term[2]) for w, term in zip(words, given, strict=True)]
    paulis = SparseObservable.from_sparse_list(rest, operation.num_qubits).as_paulis()
    sums: dict[tuple[tuple[int, str], ...], float] = defaultdict(float)
    for letters, qubits, weight in paulis.to_sparse_list():
        if weight.imag or not math.isfinite(weight.real):
            raise SourceError(f"an evolution's coefficients must be real and finite, not {weight}")
        sums[*zip(qubits, letters, strict=True)] += weight.real
    return controls, [(dict(word), weight) for word, weight in sums.items() if weight]


def _hamiltonian(terms: list[tuple[_Word, float]], qubits: tuple[int, ...]) -> Hamiltonian:
    """Return a sum with `qubits[k]` as its qubit k."""
    place = {qubit: k for k, qubit in enumerate(qubits)}
    x, z = (
        [mask_of(place[q] for q, letter in word.items() if letter in pair) for word, _ in terms]
        for pair in ("XY", "YZ")
    )
    return Hamiltonian(PauliSum(x, z, [weight for _, weight in terms]))


def _exponential(
    operation: Any,
    hamiltonian: Hamiltonian,
    qubits: tuple[int, ...],
    time: float | Angle,
    hamiltonians: dict[str, Hamiltonian],
) -> Conjugation:
    gate, width = Gate(hamiltonian.key, qubits, (time,)), len(qubits)
    if isinstance(time, Angle):
        if width <= EIGENBASIS_QUBITS:
            return _in_eigenbasis(hamiltonian, qubits, time)
    elif any(abs(time) * hamiltonian.norm > t and width <= w for t, w in MATRIX_QUBITS.items()):
        require_memory(operation, 4**width, FUNCTION_COPIES, "Evolve for a shorter time.")
        return Conjugation([as_matrix(gate, hamiltonian)])
    hamiltonians[hamiltonian.key] = hamiltonian
    return Conjugation([gate])


def _in_eigenbasis(hamiltonian: Hamiltonian, qubits: tuple[int, ...], time: Angle) -> Conjugation:
    energies, vectors = eigensystem(hamiltonian, len(qubits))
    phases = []
    for index, energy in enumerate(energies.tolist()):
        on, off = (tuple(q for k, q in enumerate(qubits) if index >> k & 1 == b) for b in (1, 0))
        phases.append(phase(time * -energy, on, off))
    return Conjugation(phases, (Gate("matrix", qubits, inverse=True, table=vectors),))

"""What the transpiler may leave in a circuit for the simulator."""

import copy
from collections.abc import Iterable
from typing import Any

from qiskit import circuit as qk
from qiskit.circuit import library
from qiskit.transpiler import CouplingMap, Target

from simulator.errors import InputError
from simulator.frontends.qasm.library import NAMES
from simulator.qiskit.saves import SAVE_NAMES

_FLOW = {
    "box": qk.BoxOp,
    "break_loop": qk.BreakLoopOp,
    "continue_loop": qk.ContinueLoopOp,
    "for_loop": qk.ForLoopOp,
    "if_else": qk.IfElseOp,
    "switch_case": qk.SwitchCaseOp,
    "while_loop": qk.WhileLoopOp,
}
# Gates of any width that run without being written out as narrow ones.
_WIDE_GATES = {
    "diagonal": library.DiagonalGate,
    "initialize": library.Initialize,
    "mcmt": library.MCMTGate,
    "mcphase": library.MCPhaseGate,
    "mcx": library.MCXGate,
    "multiplexer": library.UCGate,
    "pauli": library.PauliGate,
    "permutation": library.PermutationGate,
    "state_preparation": library.StatePreparation,
    "ucrx": library.UCRXGate,
    "ucry": library.UCRYGate,
    "ucrz": library.UCRZGate,
    "unitary": library.UnitaryGate,
}
_NOT_GATES = dict.fromkeys(
    [*SAVE_NAMES, "kraus", "quantum_channel", "set_statevector", "superop"], qk.Instruction
)
_ALWAYS = ("delay", "global_phase", "measure", "reset")


def simulator_target(basis_gates: Iterable[str] | None, coupling_map: Any) -> Any:
    """Make a target of all native operations on any number of qubits, or of those named."""
    standard = library.get_standard_gate_name_mapping()
    native = {name: gate for name, gate in standard.items() if name in NAMES} | _WIDE_GATES
    names = dict.fromkeys(native if basis_gates is None else basis_gates)
    if not native.keys() & names.keys() - set(_ALWAYS):
        raise InputError(f"none of the basis gates {', '.join(names)} is one of Qiskit's.")
    # Aer keeps it under any basis, so it takes no errors of other gates.
    names["initialize"] = None
    target, edges, width = Target(num_qubits=None), None, None
    if coupling_map is not None:
        coupling = (
            coupling_map if isinstance(coupling_map, CouplingMap) else CouplingMap(coupling_map)
        )
        edges, width = coupling.get_edges(), coupling.size()
        target = Target(num_qubits=width)
    for name in [*(name for name in names if name in native and name not in _ALWAYS), *_ALWAYS]:
        gate = native.get(name) or standard[name]
        if edges is None:
            target.add_instruction(gate, name=name)
        elif name not in _WIDE_GATES and gate.num_qubits in (1, 2):
            places = edges if gate.num_qubits == 2 else [(qubit,) for qubit in range(width or 0)]
            target.add_instruction(gate, dict.fromkeys(places))
    return _with(target, _FLOW | _NOT_GATES)


def chip_target(target: Any) -> Any:
    """Return a chip's target, with the save instructions added."""
    return _with(copy.deepcopy(target), _NOT_GATES)


def _with(target: Any, instructions: dict[str, Any]) -> Any:
    for name, kind in instructions.items():
        if name not in target:
            target.add_instruction(kind, name=name)
    return target

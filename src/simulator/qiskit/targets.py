"""What the transpiler may leave in a circuit for the simulator."""

import copy
from collections.abc import Iterable
from typing import Any

from qiskit import circuit as qk
from qiskit.circuit import library
from qiskit.transpiler import CouplingMap, Target

from simulator.errors import InputError
from simulator.frontends.qasm.library import NAMES
from simulator.frontends.qiskit.preparation import SET_NAMES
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
_ON_IBM_CHIPS = {
    name: qk.Instruction(name, 1, 1, [])
    for name in ("measure_2", "measure_3", "measure_reset", "measure_reset_2")
} | {"reset_2": qk.Instruction("reset_2", 1, 0, []), "xslow": qk.Gate("xslow", 1, [])}
_NOT_GATES = dict.fromkeys(
    [*SAVE_NAMES, *SET_NAMES, "kraus", "quantum_channel", "superop"], qk.Instruction
)
_ALWAYS = ("delay", "global_phase", "measure", "reset")
IN_EVERY_BASIS = frozenset([*_ALWAYS, *_FLOW, *_NOT_GATES, "initialize"])
# With "rz" to write any other gate in, the transpiler has no reason to turn these into rotations.
STABILIZER_GATES = (
    *("id", "x", "y", "z", "h", "s", "sdg", "sx", "sxdg", "rz"),
    *("cx", "cy", "cz", "ecr", "swap", "pauli"),
)
_STANDARD = library.get_standard_gate_name_mapping()


def simulator_target(
    basis_gates: Iterable[str] | None, coupling_map: Any, qubits: int | None
) -> Any:
    """Make a target of all native operations, or of those named. By default it has any width."""
    native = {name: gate for name, gate in _STANDARD.items() if name in NAMES}
    native |= _WIDE_GATES | _ON_IBM_CHIPS
    names = dict.fromkeys(native if basis_gates is None else basis_gates)
    if not native.keys() & names.keys() - set(_ALWAYS):
        raise InputError(f"none of the basis gates {', '.join(names)} is one of Qiskit's.")
    # Aer keeps it under any basis, so it takes no errors of other gates.
    names["initialize"] = None
    target, edges, width = Target(num_qubits=qubits), None, None
    if coupling_map is not None:
        coupling = (
            coupling_map if isinstance(coupling_map, CouplingMap) else CouplingMap(coupling_map)
        )
        edges, width = coupling.get_edges(), coupling.size()
        target = Target(num_qubits=width)
    for name in [*(name for name in names if name in native and name not in _ALWAYS), *_ALWAYS]:
        gate = native.get(name) or _STANDARD[name]
        if edges is None:
            target.add_instruction(gate, name=name)
        elif name not in _WIDE_GATES and gate.num_qubits in (1, 2):
            places = edges if gate.num_qubits == 2 else [(qubit,) for qubit in range(width or 0)]
            target.add_instruction(gate, dict.fromkeys(places))
    return _with(target, _FLOW | _NOT_GATES)


def fit_for_coupling(names: Iterable[str]) -> list[str]:
    """Leave out the gates that may be on neither one qubit nor two."""
    unfit = {name for name, gate in _STANDARD.items() if gate.num_qubits not in (1, 2)}
    unfit.update(_WIDE_GATES.keys() - {"initialize"})
    return [name for name in names if name not in unfit]


def chip_target(target: Any) -> Any:
    """Return a chip's target, with the save instructions added."""
    return _with(copy.deepcopy(target), _NOT_GATES)


def _with(target: Any, instructions: dict[str, Any]) -> Any:
    for name, kind in instructions.items():
        if name not in target:
            target.add_instruction(kind, name=name)
    return target

"""The instructions that qiskit-ibm-runtime adds to Qiskit's, which have no definitions."""

from collections.abc import Sequence
from typing import Any

from simulator.circuit.interpreter.calls import Definition
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import QUBIT, Term, constant
from simulator.frontends.noise.chip_model import is_named_measurement
from simulator.frontends.qiskit.definitions import label_of


def is_ibm_instruction(operation: Any) -> bool:
    """Tell one by its name and its operands, since targets and QPY do not keep its class."""
    name, bits = operation.name, operation.num_clbits
    is_named = is_named_measurement(name) if bits else name.startswith("reset_") or name == "xslow"
    fits = is_named and operation.num_qubits == 1 and bits <= 1
    return bool(fits and not hasattr(operation, "__array__") and operation.definition is None)


def apply_ibm_instruction(
    builder: Builder, operation: Any, qubit: int, bits: Sequence[Term]
) -> None:
    """Compile a named measurement or reset, a measurement with a reset, or a slow X gate."""
    name, label, operand = operation.name, label_of(operation), constant(QUBIT, qubit)
    if name == "xslow":
        builder.add_standard(Definition.standard("x", label), (), (qubit,))
    elif name.startswith("reset_"):
        builder.reset(operand, label=label)
    else:
        builder.measure(operand, bits[0], label=label)
        if name.startswith("measure_reset"):
            builder.reset(operand)

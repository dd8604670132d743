"""The device's own decompositions, where PennyLane's are missing or exponential in the width."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.ops import Adjoint, Controlled, Exp, Pow, SProd
from pennylane.wires import Wires

from simulator.circuit.gates.wide_gates import rz_entries
from simulator.pennylane.translate.exponentials import exponential_parts
from simulator.pennylane.translate.parameters import is_constant
from simulator.pennylane.translate.powers import controlled_powers, power_parts
from simulator.pennylane.translate.tables import DENSE_WIRES

_Rule = Callable[[Operator], list[Operator] | None]


def has_parts(op: Operator) -> bool:
    """Tell whether the device or PennyLane can decompose the operation."""
    return _own_parts(op) is not None or _pennylane_decomposes(op)


def parts_of(op: Operator) -> list[Operator] | None:
    """Return the device's decomposition, or else PennyLane's, or None."""
    parts = _own_parts(op)
    return list(op.decomposition()) if parts is None and _pennylane_decomposes(op) else parts


def _pennylane_decomposes(op: Operator) -> bool:
    # The rule for exponentials has asked PennyLane already, in a way that is safe.
    return _rule(op.__class__) is not exponential_parts and bool(op.has_decomposition)


def _own_parts(op: Operator) -> list[Operator] | None:
    if (rule := _rule(op.__class__)) is None:
        return None
    with qml.QueuingManager.stop_recording():
        return rule(op)


@cache
def _rule(kind: type) -> _Rule | None:
    if issubclass(kind, Exp | Pow):
        return exponential_parts if issubclass(kind, Exp) else power_parts
    return _RULES.get(kind) or _PRIVATE_RULES.get(kind.__name__)


def _unlabelled(op: Operator) -> list[Operator]:
    return [op.base]


def _placeholder_rotation(op: Operator) -> list[Operator]:
    """Decompose the rotation by zero that carries a gradient, as PennyLane cannot under jit."""
    return [qml.PauliRot(op.data[0], op.hyperparameters["pauli_word"], op.wires)]


def _scaled(op: Operator) -> list[Operator] | None:
    """Decompose a wide operator times a number, whose modulus goes into a matrix on one wire."""
    if len(op.wires) <= DENSE_WIRES or op.batch_size or not is_constant(op.scalar):
        return None
    factor = complex(op.scalar) * np.eye(2)
    return None if op.has_decomposition else [op.base, qml.QubitUnitary(factor, op.wires[0])]


def _block_encoding(op: Operator) -> list[Operator] | None:
    """Decompose a block encoding into a matrix on the lowest indices. The rest is the identity."""
    rows, columns, _ = op.hyperparameters["subspace"]
    spare = len(op.wires) - (rows + columns - 1).bit_length()
    if len(op.wires) <= DENSE_WIRES or not spare:
        return None
    block = qml.BlockEncode(op.data[0], op.wires[spare:])
    return [Controlled(block, op.wires[:spare], [False] * spare)]


def _special_unitary(op: Operator) -> list[Operator] | None:
    """Skip the gates that PennyLane adds for a gradient wherever an array is marked trainable."""
    if not is_constant(*op.data):
        return None
    matrix = op.compute_matrix(qml.math.toarray(op.data[0]), len(op.wires))
    return [qml.QubitUnitary(matrix, op.wires)]


def _is_tabulated(op: Operator) -> bool:
    """Tell whether diagonals beat a gate for each amplitude, which a broadcast would share."""
    rows = len(op.data[0]) if qml.math.ndim(op.data[0]) > 1 else 1
    return 1 << len(op.wires) > rows << DENSE_WIRES and is_constant(*op.data)


def _multiplexed(angles: Any, axis: str, wires: Wires) -> list[Operator]:
    """Rotate the last wire by the angle that the others select."""
    frame = [gate(wires[-1]) for gate in {"X": [qml.Hadamard], "Y": [qml.SX], "Z": []}[axis]]
    return [*frame, qml.DiagonalQubitUnitary(rz_entries(angles), wires), *map(Adjoint, frame)]


def _selected_rotation(op: Operator) -> list[Operator] | None:
    if not _is_tabulated(op):
        return None
    options = op.hyperparameters
    wires = Wires(options["control_wires"]) + Wires(options["target_wire"])
    return _multiplexed(qml.math.toarray(op.data[0]), options["rot_axis"], wires)


def _mottonen(op: Operator) -> list[Operator] | None:
    """Y rotations share out the moduli wire by wire, and then one diagonal sets the phases."""
    if not _is_tabulated(op):
        return None
    amplitudes = np.asarray(qml.math.toarray(op.data[0]), np.complex128)
    parts = [qml.DiagonalQubitUnitary(np.exp(1j * np.angle(amplitudes)), op.wires)]
    moduli = np.abs(amplitudes)
    for width in range(len(op.wires), 0, -1):
        low, high = moduli[..., ::2], moduli[..., 1::2]
        parts[:0] = _multiplexed(2 * np.arctan2(high, low), "Y", op.wires[:width])
        moduli = np.hypot(low, high)
    return parts


def _sparse_preparation(op: Operator) -> list[Operator] | None:
    if not op.is_sparse:
        return None
    return [qml.MottonenStatePreparation(op.data[0].toarray().ravel(), op.wires)]


def _fable(op: Operator) -> list[Operator] | None:
    """Decompose FABLE into one multiplexed rotation, unless it is to drop small rotations."""
    half = len(op.wires) // 2
    if half <= DENSE_WIRES // 2 or op.hyperparameters["tol"] or not is_constant(*op.data):
        return None
    flag, rows, columns = op.wires[:1], op.wires[1 : half + 1], op.wires[half + 1 :]
    angles = 2 * np.arccos(qml.math.toarray(op.data[0])).ravel()
    if len(columns) != half or len(angles) != 4**half:
        return None
    frame = [qml.Hadamard(wire) for wire in rows]
    swaps = [qml.SWAP(pair) for pair in zip(rows, columns, strict=True)]
    return [*frame, *_multiplexed(angles, "Y", rows + columns + flag), *swaps, *frame]


def _multiplier(op: Operator) -> list[Operator]:
    """Add kx to the work wires, swap, and clear them. PennyLane multiplies out the swaps."""
    k, mod, x, work = (op.hyperparameters[name] for name in ("k", "mod", "x_wires", "work_wires"))
    is_modular = mod != 1 << len(x)
    total, flag = (work[1:], work[:1]) if is_modular else (work[: len(x)], ())

    def addition(factor: int) -> Operator:
        adders = qml.ControlledSequence(qml.PhaseAdder(factor, total, mod, flag), x)
        return qml.change_op_basis(qml.QFT(total), adders)

    swaps = [qml.SWAP(pair) for pair in zip(x, total[is_modular:], strict=False)]
    return [addition(k), *swaps, Adjoint(addition(pow(k, -1, mod)))]


_RULES: dict[type, _Rule] = {
    SProd: _scaled,
    qml.BlockEncode: _block_encoding,
    qml.ControlledSequence: controlled_powers,
    qml.FABLE: _fable,
    qml.Multiplier: _multiplier,
    qml.StatePrep: _sparse_preparation,
    qml.SpecialUnitary: _special_unitary,
    qml.SelectPauliRot: _selected_rotation,
    qml.MottonenStatePreparation: _mottonen,
}

# By name, the classes that PennyLane does not export.
_PRIVATE_RULES: dict[str, _Rule] = {
    "LabelledOp": _unlabelled,
    "MarkedOp": _unlabelled,
    "TmpPauliRot": _placeholder_rotation,
}

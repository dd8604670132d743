"""Many native gates as one PennyLane operation, which spares PennyLane an operator for each."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

from pennylane.operation import Operation, Operator
from pennylane.ops import Conditional
from pennylane.ops.functions import bind_new_parameters

from simulator.circuit.gates.gate import Angle
from simulator.pennylane.translate.wiring import Wire

# A form with its wires and angles.
_STEP_BYTES = 500


class Form(NamedTuple):
    """An operation without its angles. `kind` is the name of a rule in `operations`."""

    kind: str
    wires: tuple[Wire, ...]
    detail: Hashable
    controls: tuple[tuple[Wire, bool], ...]
    inverse: bool

    @property
    def table_bytes(self) -> int:
        return len(self.detail) if isinstance(self.detail, bytes) else 0


@dataclass(frozen=True, eq=False, repr=False)
class Pattern:
    """Forms in order, `repeats` times over, whose angles are multiples of `width` numbers.

    A cache usually gives the same object again, so a tape is recognised without reading its gates.
    Equal copies still compare equal, or an eviction would change which tapes run together.
    """

    steps: Sequence[tuple[Form, tuple[Angle, ...]]]
    width: int
    repeats: int = 1

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Pattern) and self._contents == other._contents)

    def __hash__(self) -> int:
        return hash((len(self.steps), self.width, self.repeats))

    @cached_property
    def _contents(self) -> object:
        steps = [(form, [(a.parameter, a.scale) for a in angles]) for form, angles in self.steps]
        return steps, self.width, self.repeats

    @property
    def nbytes(self) -> int:
        """Estimate the bytes of its steps, for a cache."""
        return sum(_STEP_BYTES + form.table_bytes for form, _ in self.steps)

    def __deepcopy__(self, memo: object) -> Self:
        return self


class GateRun(Operation):
    """The gates of a pattern, under any controls and perhaps inverted.

    The parameters are the pattern's numbers: one each, or if `is_packed` one array that has them
    on its last axis. `wires` includes the controls.
    """

    grad_method = None

    def __init__(
        self,
        *numbers: Any,
        wires: Any,
        pattern: Pattern,
        controls: tuple[tuple[Wire, bool], ...],
        inverse: bool,
        is_packed: bool,
    ) -> None:
        self._hyperparameters = {
            "pattern": pattern,
            "controls": controls,
            "inverse": inverse,
            "is_packed": is_packed,
        }
        super().__init__(*numbers, wires=wires)

    @property
    def ndim_params(self) -> tuple[int, ...]:
        return (int(self.hyperparameters["is_packed"]),) * len(self.data)


def packed_width(op: Operator) -> int:
    """Count the angles that a row has in the operation's packed array, or 0 if it has none."""
    op = op.base if type(op) is Conditional else op
    is_packed = type(op) is GateRun and op.hyperparameters["is_packed"]
    return op.hyperparameters["pattern"].width if is_packed else 0


def _bind(op: Operator, parameters: Sequence[Any]) -> Operator:
    return GateRun(*parameters, wires=op.wires, **op.hyperparameters)


bind_new_parameters.register(GateRun, _bind)

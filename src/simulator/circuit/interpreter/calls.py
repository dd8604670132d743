"""Gate definitions, and calls of them that have not been expanded yet."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, cast

from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.table import GATE_TYPES
from simulator.circuit.interpreter.gate_names import RENAMED, GateName, modified_name
from simulator.circuit.limits import MAX_POWER_QUBITS
from simulator.circuit.source_errors import SourceError, SourceLocation

# One qubit, or a register that the call is repeated over.
Operand = int | tuple[int, ...]


class Label(NamedTuple):
    """What Qiskit calls an instruction: the `name` of its closed gate, and a `user`'s own label."""

    name: str | None = None
    user: str | None = None


class Call(NamedTuple):
    """A gate on the operands that follow its controls, each of which is on 1 (true) or on 0.

    The gate is raised to each of `exponents` in turn. In a definition's body, `params` and
    `exponents` are code, and `operands` are numbers of the definition's own. In an instruction, all
    three are code. The rest is for noise models: `keywords` has the modifiers in their order, with
    a "ctrl" for each control, and a `label` replaces the name that those give.
    """

    gate: "Definition"
    params: tuple[Any, ...]
    operands: tuple[Any, ...]
    controls: tuple[bool, ...]
    exponents: tuple[Any, ...]
    location: SourceLocation
    keywords: tuple[str, ...] = ()
    label: Label = Label()

    @property
    def widest(self) -> int:
        """A bound on the qubits that one of its gates needs inside a shard."""
        dense = self.exponents and self.gate.body and self.gate.qubits <= MAX_POWER_QUBITS
        return self.gate.qubits if dense else self.gate.widest

    @property
    def name(self) -> GateName:
        return modified_name(self.gate.label or self.gate.name, self.keywords)

    @property
    def is_idle(self) -> bool:
        """Whether it is an identity on one qubit, which only noise can tell."""
        return self.gate.name == "id" and self.gate.body is None and not self.controls


@dataclass(frozen=True, eq=False)
class Definition:
    """A gate with a `body` of calls, or else one that `Gate` knows by `name` or by `table`.

    It expands to `size` gates, by way of `weight` calls that nest `depth` deep. Knowing that
    beforehand lets a gate that is too large be refused without expanding it. To a noise model, a
    `label` replaces its name, and hides its body.
    """

    name: str
    params: int
    qubits: int
    widest: int
    body: tuple[Call, ...] | None = None
    table: Matrix | None = None
    size: int = 1
    weight: int = 1
    depth: int = 0
    label: str | None = None

    @classmethod
    def standard(cls, name: str, label: str | None = None) -> Self:
        kind = GATE_TYPES[name]
        return cls(name, kind.params, kind.qubits, kind.targets, label=label or RENAMED.get(name))

    @classmethod
    def of_table(cls, table: Matrix) -> Self:
        qubits = len(table).bit_length() - 1
        if table.ndim == 1:
            return cls("diagonal", 0, qubits, 0, table=table)
        return cls("matrix", 0, qubits, qubits, table=table)

    @classmethod
    def of_calls(cls, name: str, params: int, qubits: int, body: Sequence[Call]) -> Self:
        # Arithmetic counts too, or a long formula in a much-used gate would be unbounded work.
        formulas = sum(len(code) for call in body for code in call.params + call.exponents)
        return cls(
            name,
            params,
            qubits,
            widest=max((call.widest for call in body), default=0),
            body=tuple(body),
            size=sum(call.gate.size for call in body),
            weight=1 + formulas // 32 + sum(call.gate.weight for call in body),
            depth=1 + max((call.gate.depth for call in body), default=0),
        )


def rows(operands: Sequence[Operand]) -> Iterable[tuple[int, ...]]:
    """List the qubits of each gate that a call stands for."""
    if tuple not in map(type, operands):
        return [cast(tuple[int, ...], tuple(operands))]
    count = repeats(operands)
    return zip(*(q if isinstance(q, tuple) else (q,) * count for q in operands), strict=True)


def repeats(operands: Sequence[Operand]) -> int:
    sizes = {len(operand) for operand in operands if isinstance(operand, tuple)}
    if len(sizes) > 1:
        shown = " and ".join(map(str, sorted(sizes)))
        raise SourceError(f"a gate's registers must be of one size, but these have {shown} qubits")
    return sizes.pop() if sizes else 1


def check_distinct(operands: Sequence[Operand]) -> None:
    if len(operands) > 1 and any(len(set(row)) < len(row) for row in rows(operands)):
        raise SourceError("a gate is given the same qubit twice")


def spread(operand: Operand) -> tuple[int, ...]:
    return operand if isinstance(operand, tuple) else (operand,)

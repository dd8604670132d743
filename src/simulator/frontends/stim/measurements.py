"""Stim's measurements and resets, as those in the Z basis between gates."""

from collections.abc import Iterator

from simulator.frontends.stim.assembly import Assembly
from simulator.frontends.stim.gates import basis_change, folded
from simulator.frontends.stim.operations import Operation
from simulator.frontends.stim.products import products_of

# The basis of each, whether it measures, and whether it resets.
_KINDS = {
    f"{kind}{basis}".removesuffix("Z"): (basis, "M" in kind, "R" in kind)
    for kind in ("M", "MR", "R")
    for basis in "XYZ"
}
_JOINT = frozenset(["MPP", "MXX", "MYY", "MZZ"])
COLLAPSING = frozenset([*_KINDS, *_JOINT, "MPAD"])


def add_collapsing(assembly: Assembly, operation: Operation) -> None:
    """Add one of `COLLAPSING`."""
    chance = operation.args[0] if operation.args else 0.0
    if operation.name == "MPAD":
        for target in operation.targets.split():
            assembly.record_constant(target == "1", chance)
    elif operation.name in _JOINT:
        for product in products_of(operation):
            if not product.letters:
                assembly.record_constant(product.is_negated, chance)
                continue
            before, pivot, after = folded(product)
            assembly.apply(before)
            assembly.record([pivot], product.is_negated, chance)
            assembly.apply(after)
    else:
        basis, measures, resets = _KINDS[operation.name]
        for qubits, inverts in _runs(operation.targets.split()):
            before, after = basis_change(basis, qubits)
            if measures:
                assembly.apply(before)
                assembly.record(qubits, inverts, chance)
            if resets:
                assembly.reset(qubits)
            assembly.apply(after)


def _runs(targets: list[str]) -> Iterator[tuple[list[int], bool]]:
    """Cut targets into runs of distinct qubits, which are all inverted or all not."""
    run: dict[int, None] = {}
    inverts = False
    for target in targets:
        qubit, is_inverted = int(target.lstrip("!")), target[0] == "!"
        if run and (qubit in run or is_inverted != inverts):
            yield [*run], inverts
            run = {}
        run[qubit], inverts = None, is_inverted
    if run:
        yield [*run], inverts

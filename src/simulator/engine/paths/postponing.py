"""Putting a program's steps in the order that needs the fewest forks, and leaving some out.

Collapses are postponed until the program reads their outcome, goes on with their qubit, or ends. At
the end a backward sweep finds those that can reach a measured or observed qubit. The others, and
the gates that come after them, commute with all that is kept, and so become the `Finish`'s tail.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from simulator.circuit.events import Apply, Collapse, Evolve, Finish, Read, Step


def due_before(read: Read, steps: Sequence[Step]) -> tuple[list[Step], list[Step]]:
    """Part steps into those to run now, and collapses that nothing has followed or read yet."""
    due: list[Step] = []
    loose: list[Step] = []
    busy: set[int] = set()
    for step in reversed(steps):
        if _is_optional(step) and not step.touched & busy and _serial(step) not in read.serials:
            loose.append(step)
        else:
            due.append(step)
            busy |= step.touched
    return _in_layers(due[::-1]), loose[::-1]


def due_at_end(
    finish: Finish, steps: Sequence[Step], collapsed: set[int], observed: frozenset[int] | None
) -> tuple[list[Step], Finish]:
    """Return the last steps to run, and the end with the measurements that are left to sample.

    `collapsed` has the serials of earlier collapses. Besides the bits, the job reads the qubits
    `observed`, or with None it needs every collapse.
    """
    if not collapsed and len(steps) == 1 and not isinstance(steps[0], Collapse):
        return [*steps], finish
    measured = {b: q for b, q in finish.measured.items() if finish.serials.get(b) not in collapsed}
    due, tail, zero_bits = list(steps), list[Step](), set[int]()
    if observed is not None and any(map(_is_optional, steps)):
        needless, zero_bits = _sweep(steps, replace(finish, measured=measured), observed)
        due, tail = _split(steps, needless)
    serials = {*map(_serial, due)} - {None}
    measured = {
        bit: qubit
        for bit, qubit in measured.items()
        if bit not in zero_bits and finish.serials.get(bit) not in serials
    }
    return _in_layers(due), replace(finish, measured=measured, tail=tuple(tail))


def _serial(step: Step) -> int | None:
    return step.serial if isinstance(step, Collapse) else None


def _is_optional(step: Step) -> bool:
    return isinstance(step, Collapse) and not step.decides_a_result


def _in_layers(steps: list[Step]) -> list[Step]:
    """Reorder commuting steps into few layers: gates in the even ones, collapses in the odd.

    A collapse moves ahead of nothing but noise, since all that follows it runs on every path.
    """
    if len(steps) < 3 or Collapse not in map(type, steps):
        return steps
    layers: list[int] = []
    of_qubit: dict[int, int] = {}
    floor = last_gates = highest = 0
    for step in steps:
        layer = max([floor, *(of_qubit.get(qubit, 0) for qubit in step.touched)])
        if isinstance(step, Collapse):
            layer = max(layer, last_gates) | 1
        elif not isinstance(step, Apply | Evolve) or not step.operation.is_unitary:
            floor = last_gates = layer = highest + highest % 2
        else:
            layer += layer % 2
            if isinstance(step, Evolve) or not all(gate.channel for gate in step.operation.gates):
                last_gates = max(last_gates, layer)
        of_qubit.update(dict.fromkeys(step.touched, layer))
        highest = max(highest, layer)
        layers.append(layer)
    return [steps[place] for place in sorted(range(len(steps)), key=layers.__getitem__)]


def _sweep(
    steps: Sequence[Step], finish: Finish, observed: frozenset[int]
) -> tuple[set[int], set[int]]:
    """Find the places of the needless collapses, and the bits that measure a qubit just reset."""
    postponed = {step.serial for step in steps if isinstance(step, Collapse)} - {None}
    bits_of: dict[int | None, list[int]] = {}
    # For each qubit, the bits that read it if it stays as it is at this point of the sweep.
    readers: dict[int, list[int]] = {}
    for bit, qubit in finish.measured.items():
        if (serial := finish.serials.get(bit)) in postponed:
            bits_of.setdefault(serial, []).append(bit)
        else:
            readers.setdefault(qubit, []).append(bit)
    live, needless, zero_bits = set(observed), set[int](), set[int]()
    for place, step in reversed(list(enumerate(steps))):
        if not isinstance(step, Collapse):
            _reach_back(step, live, readers.keys())
        elif not _is_optional(step):
            live.add(step.qubit)
        elif step.qubit not in live:
            needless.add(place)
            if step.reset:
                zero_bits.update(readers.pop(step.qubit, ()))
            if step.serial in bits_of:
                readers.setdefault(step.qubit, []).extend(bits_of[step.serial])
    return needless, zero_bits


def _reach_back(step: Step, live: set[int], read: Iterable[int]) -> None:
    """Add to `live` the qubits of the gates that can affect a live or a read qubit."""
    if step.touched <= live:
        return
    relevant = live.union(read)
    is_unitary = isinstance(step, Apply | Evolve) and step.operation.is_unitary
    if not is_unitary or not isinstance(step, Apply):
        live.update(() if is_unitary and relevant.isdisjoint(step.touched) else step.touched)
        return
    for gate in reversed(step.operation.gates):
        if not relevant.isdisjoint(qubits := gate.operands):
            relevant.update(qubits)
            live.update(qubits)


def _split(steps: Sequence[Step], needless: set[int]) -> tuple[list[Step], list[Step]]:
    """Part the steps into those to run, and the needless collapses with all that follows them."""
    kept: list[Step] = []
    tail: list[Step] = []
    frozen: set[int] = set()
    for place, step in enumerate(steps):
        if place in needless:
            tail.append(step)
            frozen |= step.touched
        elif isinstance(step, Apply) and not frozen.isdisjoint(step.touched):
            sides: tuple[list[int], list[int]] = [], []
            for number, gate in enumerate(step.operation.gates):
                follows = not frozen.isdisjoint(gate.operands)
                frozen.update(gate.operands if follows else ())
                sides[follows].append(number)
            for side, places in zip((kept, tail), sides, strict=True):
                side += [step.part(places)] if places else []
        elif isinstance(step, Evolve) and not frozen.isdisjoint(step.touched):
            tail.append(step)
            frozen |= step.touched
        else:
            kept.append(step)
    return kept, tail

"""Asking a case as OpenQASM 3, through the Python interface."""

import numpy as np

import simulator
from tests.differential import asking
from tests.differential.cases import Channel, Gate, Input, Measure, Reset


def _statement(step):
    if isinstance(step, Gate):
        modifiers = "".join("ctrl @ " if state else "negctrl @ " for state in step.controls)
        angles = [
            f"{a.scale} * a{a.number}" if isinstance(a, Input) else repr(float(a))
            for a in step.angles
        ]
        name = "inv @ " * step.inverse + step.name + f"({', '.join(angles)})" * bool(angles)
        return f"{modifiers}{name} {', '.join(f'q[{qubit}]' for qubit in step.qubits)};"
    if isinstance(step, Channel):
        return f"#pragma braket noise {step.name}({step.chance}) q[{step.qubit}]"
    if isinstance(step, Measure):
        return f"c[{step.bit}] = measure q[{step.qubit}];"
    if isinstance(step, Reset):
        return f"reset q[{step.qubit}];"
    head = f"{'while' if step.repeats else 'if'} ({'!' * (not step.value)}c[{step.bit}])"
    return "\n".join([head + " {", *map(_statement, step.steps), "}"])


def text_of(case):
    declared = [f"input float a{number};" for number in range(case.rows.shape[1])]
    declared += [f"qubit[{case.qubits}] q;"] + [f"bit[{case.bits}] c;"] * bool(case.bits)
    return "\n".join(["OPENQASM 3.0;", *declared, *map(_statement, case.steps), ""])


def answer(case, options):
    return answer_with(
        simulator.loads(text_of(case)), case, {**options, "noise": asking.aer_model(case)}
    )


def answer_with(circuit, case, options):
    """Ask any circuit whose inputs are a0, a1 and so on."""
    names = [f"a{number}" for number in range(case.rows.shape[1])]
    start = asking.whole_start(case)
    if start is not None and case.variant % 2:
        earlier = {name: options[name] for name in ("backend", "precision")}
        empty = simulator.loads(f"qubit[{case.qubits}] q;")
        start = simulator.run(empty, shots=0, initial_state=start, **earlier).state
    inputs = [dict(zip(names, row, strict=True)) for row in case.rows.tolist()]
    options = {**options, "inputs": inputs, "initial_state": start, "seed": case.seed}
    if case.question == "counts":
        results = simulator.sample(circuit, shots=asking.SHOTS, **options)
        return np.array([asking.tally(result.samples) for result in results])
    if case.question == "trajectories":
        options["trajectories"] = asking.SHOTS
    observables, is_gradient = (
        [*map(asking.pauli_text, case.observables)],
        case.question == "gradient",
    )
    found = simulator.estimate(circuit, observables, gradient=is_gradient, **options)
    return np.stack([found.gradients[n] for n in names], axis=2) if is_gradient else found.values

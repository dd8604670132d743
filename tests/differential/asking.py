"""What the front ends' ways of asking a case have in common.

Each has an `answer(case, options)`. It gives an array with an axis for the rows, and then one for
the observables or the classical values, and for a gradient one more for the inputs.
"""

import numpy as np

from tests.differential.cases import Gate, If, Input
from tests.differential.oracle import kraus_operators

SHOTS = 20_000


def with_errors(case, step):
    """A step, and after it the model's error for it if there is one."""
    is_named = isinstance(step, Gate) and case.model and case.model[0] == step.name
    if is_named and not step.controls:
        return [step, case.model[1]._replace(qubit=step.qubits[0])]
    return [step]


def aer_model(case):
    """The case's model as the dictionary of one of Aer's, or None."""
    errors = []
    if case.model:
        name, (kind, _, chance) = case.model
        kraus = {"name": "kraus", "qubits": [0], "params": kraus_operators(kind, chance)}
        errors.append(
            {
                "type": "qerror",
                "operations": [name],
                "instructions": [[kraus]],
                "probabilities": [1],
            }
        )
    if case.misread:
        up, down = case.misread
        table = [[1 - up, up], [down, 1 - down]]
        errors.append({"type": "roerror", "operations": ["measure"], "probabilities": table})
    return {"errors": errors} if errors else None


def angles_of(gate, inputs):
    return [inputs[a.number] * a.scale if isinstance(a, Input) else a for a in gate.angles]


def has_inputs(steps):
    return any(
        has_inputs(step.steps)
        if isinstance(step, If)
        else any(isinstance(angle, Input) for angle in getattr(step, "angles", ()))
        for step in steps
    )


def whole_start(case):
    """The amplitudes of all qubits, with qubit 0 as the lowest bit, or None."""
    if case.start is None:
        return None
    own, whole = np.arange(len(case.start)), np.zeros(1 << case.qubits, complex)
    whole[sum((own >> bit & 1) << q for bit, q in enumerate(case.clusters[0].qubits))] = case.start
    return whole


def pauli_text(terms):
    words = (" ".join(f"{letter}{qubit}" for qubit, letter in word.items()) for _, word in terms)
    return " + ".join(f"{factor} * {word}" for (factor, _), word in zip(terms, words, strict=True))


def tally(bits):
    """The share of each classical value among some shots, which are rows of bits."""
    count = np.shape(bits)[1]
    return (
        np.bincount(np.asarray(bits, int) @ (1 << np.arange(count)), minlength=1 << count) / SHOTS
    )

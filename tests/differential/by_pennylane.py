"""Asking a case through the PennyLane device."""

from unittest import mock

import numpy as np
import pennylane as qml

from simulator.pennylane.translate import evolution
from tests.differential import asking
from tests.differential.cases import Channel, Gate, If, Input, Measure, MixedState, Reset

_KINDS = {
    "id": qml.I,
    "x": qml.X,
    "y": qml.Y,
    "z": qml.Z,
    "h": qml.H,
    "s": qml.S,
    "t": qml.T,
    "sx": qml.SX,
}
_KINDS |= {"rx": qml.RX, "ry": qml.RY, "rz": qml.RZ, "p": qml.PhaseShift, "u": qml.U3}
_KINDS |= {"cx": qml.CNOT, "cz": qml.CZ, "swap": qml.SWAP, "iswap": qml.ISWAP}
_KINDS |= {"rxx": qml.IsingXX, "rzz": qml.IsingZZ}
_KINDS |= {
    "bit_flip": qml.BitFlip,
    "phase_flip": qml.PhaseFlip,
    "depolarizing": qml.DepolarizingChannel,
}
_KINDS |= {"amplitude_damping": qml.AmplitudeDamping, "phase_damping": qml.PhaseDamping}


def _operation(step, angles, wires):
    if not step.terms:
        return _KINDS[step.name](*angles, wires=wires)
    with qml.QueuingManager.stop_recording():
        total = _observable((f, dict(zip(wires, word, strict=True))) for f, word in step.terms)
    if isinstance(step.angles[0], Input):
        return qml.evolve(total, *angles)
    return qml.exp(total, -1j * angles[0])


def _queue(case, steps, inputs, outcomes):
    for step in (own for given in steps for own in asking.with_errors(case, given)):
        if isinstance(step, Gate):
            count = len(step.controls)
            op = _operation(step, asking.angles_of(step, inputs), step.qubits[count:])
            op = qml.adjoint(op) if step.inverse else op
            if count:
                qml.ctrl(op, step.qubits[:count], step.controls)
        elif isinstance(step, Channel):
            _KINDS[step.name](step.chance, wires=step.qubit)
        elif isinstance(step, MixedState):
            qml.QubitDensityMatrix(step.matrix, step.qubits)
        elif isinstance(step, Measure):
            outcomes[step.bit] = qml.measure(step.qubit)
        elif isinstance(step, Reset):
            qml.measure(step.qubit, reset=True)
        else:
            qml.cond(outcomes[step.bit] == step.value, _queue)(case, step.steps, inputs, outcomes)


def _observable(terms):
    return qml.sum(
        *(
            factor * qml.prod(*(getattr(qml, p)(q) for q, p in word.items()))
            for factor, word in terms
        )
    )


# Clusters are so narrow that their evolutions would be matrices.
@mock.patch.object(evolution, "MATRIX_WIRES", 0)
def answer(case, options):
    settings = {name: options[name] for name in options.keys() - {"precision"}}
    settings["c_dtype"] = np.complex64 if case.precision == "single" else np.complex128
    settings["trajectories"] = asking.SHOTS if case.question == "trajectories" else None
    device = qml.device("simulator.qubit", wires=case.qubits, seed=case.seed, **settings)
    is_dynamic = any(isinstance(step, If) for step in case.steps)
    # Without feed-forward, every measurement is the last on its qubit.
    final = {} if is_dynamic else {s.bit: s.qubit for s in case.steps if isinstance(s, Measure)}

    @qml.qnode(device, shots=asking.SHOTS if case.question == "counts" else None)
    def node(*inputs):
        if case.start is not None:
            qml.StatePrep(case.start, wires=case.clusters[0].qubits[::-1])
        outcomes = {}
        _queue(
            case,
            [s for s in case.steps if not (final and isinstance(s, Measure))],
            inputs,
            outcomes,
        )
        if case.question != "counts":
            return [qml.expval(_observable(terms)) for terms in case.observables]
        if final:
            return qml.sample(wires=[final[bit] for bit in range(case.bits)])
        return qml.sample([outcomes[bit] for bit in range(case.bits)])

    def values(inputs):
        return qml.math.stack(node(*inputs), axis=-1)

    # PennyLane's parameter shifts, which feed-forward needs, take no broadcast.
    is_shifted = is_dynamic and case.question == "gradient"
    is_broadcast = len(case.rows) > 1 and case.variant % 3 and not is_shifted
    if case.question == "counts":
        shots = node(*case.rows.T) if is_broadcast else [node(*row) for row in case.rows]
        return np.array([asking.tally(np.reshape(own, (asking.SHOTS, -1))) for own in shots])
    if case.question != "gradient":
        return values(case.rows.T) if is_broadcast else np.array([*map(values, case.rows)])
    if is_broadcast:
        summed = qml.jacobian(lambda inputs: values(inputs).sum(axis=0))
        return summed(qml.numpy.array(case.rows.T)).transpose(2, 0, 1)
    return np.array([qml.jacobian(values)(qml.numpy.array(row)) for row in case.rows])

"""Cirq 1.8's control flow and variables give Cirq's result, or are refused."""

import cirq
import numpy as np
import pytest
import sympy

import simulator
from simulator.cirq import Simulator

Q, T = cirq.LineQubit.range(3), sympy.Symbol("t")

since_1_8 = pytest.mark.skipif(not hasattr(cirq, "SetVariable"), reason="this needs Cirq 1.8")


class SideEffect(cirq.Operation):
    qubits = ()

    def with_qubits(self, *qubits):
        return self


def assert_refused(circuit, words):
    calls = [
        lambda: Simulator().run(circuit + cirq.measure(*Q[:2], key="last"), {"t": 0}),
        lambda: Simulator().simulate(circuit, {"t": 0}),
        lambda: Simulator().simulate_expectation_values(circuit, cirq.Z(Q[0]), {"t": 0}),
        lambda: simulator.from_cirq(circuit),
    ]
    for call in calls:
        with pytest.raises(simulator.InputError, match=words):
            call()


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("name", ["SideEffect", pytest.param("SetVariable", marks=since_1_8)])
def test_what_may_set_a_symbol_is_not_left_out_though_no_measurement_reads_it(name, is_nested):
    setting = SideEffect() if name == "SideEffect" else cirq.SetVariable(T, 1)
    if is_nested:
        setting = cirq.CircuitOperation(cirq.FrozenCircuit(setting, cirq.X(Q[2])))
    erasing = cirq.StatePreparationChannel(np.array([0, 1])).on(Q[2])
    circuit = cirq.Circuit(cirq.Moment(setting), cirq.Moment(cirq.X(Q[0]) ** T, erasing))
    assert_refused(circuit, "has no unitary")


@since_1_8
def test_a_qubit_with_a_symbol_is_not_taken_for_a_further_qubit():
    assert_refused(cirq.Circuit(cirq.I(Q[0]), cirq.X(cirq.VariableLineQid(T))), "Resolve it first")


@since_1_8
def test_a_while_loop_is_refused():
    loop = cirq.While("m", cirq.X(Q[0]), cirq.measure(Q[0], key="m"))
    circuit = cirq.Circuit(cirq.X(Q[0]), cirq.measure(Q[0], key="m"), loop, cirq.H(Q[0]))
    assert_refused(circuit, "has no unitary")


@since_1_8
def test_branches_and_functions_give_cirqs_state():
    angle = sympy.Symbol("angle")
    turn = cirq.CircuitFunction("turn", cirq.FrozenCircuit(cirq.ry(angle)(Q[2])), [angle])
    circuit = cirq.Circuit(
        cirq.X(Q[0]),
        cirq.measure(Q[0], key="one"),
        cirq.measure(Q[1], key="zero"),
        cirq.If("one", cirq.H(Q[1]), cirq.CX(Q[1], Q[2])),
        cirq.If("zero", cirq.X(Q[2])),
        cirq.CallFunctionOperation(turn, [2 * T]),
    )
    found, expected = (
        own.simulate(circuit, {"t": 0.3}).final_state_vector
        for own in (Simulator(), cirq.Simulator(dtype=np.complex128))
    )
    np.testing.assert_allclose(found, expected, atol=1e-13)

OPENQASM 3.0;
qubit[1] q;
#pragma braket unitary([[0, 0 - 1im], [0 - -1im, 0]]) q[0]

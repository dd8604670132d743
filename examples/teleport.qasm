// Teleports a state from q[0] to q[2], then undoes its preparation there.
// The two mid-circuit outcomes are random, and `check` is 0 in every shot.
OPENQASM 3.0;
include "stdgates.inc";

gate prepare a {
    ry(1.1) a;
    rz(0.4) a;
}

qubit[3] q;
bit[2] sent;
bit check;

prepare q[0];
h q[1];
cx q[1], q[2];

cx q[0], q[1];
h q[0];
sent = measure q[0:1];

if (sent[1]) x q[2];
if (sent[0]) z q[2];

inv @ prepare q[2];
check = measure q[2];

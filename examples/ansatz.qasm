// A circuit with a free angle, which is bound when it runs: --input theta=0.3
OPENQASM 3.0;
include "stdgates.inc";

input float theta;
qubit[6] q;

ry(theta) q;
for int i in [0:4] {
    cx q[i], q[i + 1];
}
rz(theta / 2) q;

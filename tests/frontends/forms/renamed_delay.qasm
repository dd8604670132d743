OPENQASM 2.0;
include "qelib1.inc";
opaque delay(param0) q0;
opaque delay_140000000000016(param0) q0;
qreg q[2];
x q[0];
delay(16.0) q[0];
delay_140000000000016(48.0) q[1];
cx q[0],q[1];

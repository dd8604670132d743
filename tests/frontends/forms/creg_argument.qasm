OPENQASM 3.0;
include "stdgates.inc";
def low(creg b[2]) -> bit { return b[0]; }
qubit[2] q;
bit[2] c = "01";
if (low(c)) x q[1];
c = measure q;

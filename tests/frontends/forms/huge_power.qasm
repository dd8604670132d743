OPENQASM 3.0;
qubit q;
pow(2**60) @ x q;

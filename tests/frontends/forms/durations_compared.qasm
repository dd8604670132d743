OPENQASM 3.0;
qubit[2] q;
if (1us == 1000ns) x q[0];
if (100dt > 50dt) x q[1];

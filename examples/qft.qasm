// A Fourier transform of an entangled state on 36 qubits, which takes 1 TiB: one for `plan`.
OPENQASM 3.0;
include "stdgates.inc";

const int n = 36;
qubit[n] q;

ry(0.7) q;
for int i in [1:n - 1] {
    cx q[i - 1], q[i];
}

for int i in [n - 1:-1:0] {
    h q[i];
    for int j in [0:i - 1] {
        cp(pi / 2 ** (i - j)) q[j], q[i];
    }
}
for int i in [0:n / 2 - 1] {
    swap q[i], q[n - 1 - i];
}

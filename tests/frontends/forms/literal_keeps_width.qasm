OPENQASM 3.0;
qubit q;
bit[4] a = "0101";
bit c;
if (~(a & 1) == "1110") x q;
c = measure q;

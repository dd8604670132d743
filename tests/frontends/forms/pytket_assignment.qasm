OPENQASM 2.0;
include "hqslib1.inc";
qreg q[1];
creg flag[1];
creg out[1];
flag = 1;
if(flag==1) x q[0];
measure q[0] -> out[0];

"""Prints how far each rank's resident memory rises. Arguments: a circuit, and a file to save to."""

import resource
import sys

import psutil
from mpi4py import MPI

import simulator

circuit = simulator.loads(sys.argv[1])
simulator.run(simulator.loads("qubit[8] q; h q;"), backend="cpu")
before = psutil.Process().memory_info().rss
state = simulator.run(circuit, backend="cpu", shots=1024).state
state.expval(f"X0 Y{circuit.qubits - 1}")
state.save(sys.argv[2])
peaks = MPI.COMM_WORLD.gather((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10) - before)
if peaks:
    print(peaks)

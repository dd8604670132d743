"""The compiled binding, on the library that mpi4py loads."""

TRADE = """
import numpy as np
from mpi4py import MPI
from simulator.distributed.mpi.binding import load_binding

# Reversed, so that a binding which used the world's communicator would send to itself.
comm = MPI.COMM_WORLD.Split(key=-MPI.COMM_WORLD.rank)
partner = 1 - comm.rank
messages = np.random.default_rng(0).integers(256, size=(2, 100_001), dtype=np.uint8)
intact = []
for size, chunk in [(0, 8), (1, 8), (1000, 7), (100_000, 4096), (100_000, 1 << 40)]:
    inbox = np.zeros(size + 1, np.uint8)
    addresses = messages[comm.rank].ctypes.data, inbox.ctypes.data
    load_binding().start(comm, partner, *addresses, size, chunk).wait()
    intact.append(inbox.tolist() == [*messages[partner, :size], 0])
try:
    load_binding().start(comm, 5, *addresses, 1, 1).wait()
except RuntimeError as error:
    intact = comm.gather(intact)
    if intact:
        print(intact, error)
"""


def test_bytes_arrive_in_any_chunks_and_mpi_errors_are_raised(mpirun):
    done = mpirun(2, "-c", TRADE)
    assert done.stdout.startswith(f"{[[True] * 5] * 2} MPI_Irecv failed"), done.stderr

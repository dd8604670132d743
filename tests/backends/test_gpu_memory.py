"""How long GPU memory lives, and what NVIDIA's compute-sanitizer finds in small runs."""

import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import simulator
from simulator.backends.gpu_scope import gpu_scope
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from tests.support.backends import require_backend

EXAMPLES = Path(__file__).parents[2] / "examples"
FOUND = 9
TOOLS = {
    "memory": (["--tool", "memcheck", "--leak-check", "full"], "ERROR SUMMARY: 0 errors"),
    "races": (["--tool", "racecheck"], "0 hazards displayed (0 errors, 0 warnings)"),
}
# At 18 qubits a shard is an allocation of its own, and those of the examples come from the pool.
LAYERS = """
qubit[18] q;
for int layer in [1:2] {
    ry(0.3) q; rz(layer) q;
    for int i in [1:17] { cx q[i - 1], q[i]; cp(0.2) q[0], q[i]; }
}
"""
LAYERS_FROM_STDIN = ["-", "--expval", "X0 Y17 + Z2"]


@pytest.fixture
def sanitize(gpu, mpirun):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("there is no compute-sanitizer")

    def run(options, *python_args, ranks=1, input=""):
        command = ["compute-sanitizer", f"--error-exitcode={FOUND}", *options, sys.executable]
        become = "import os, sys; os.execvp(sys.argv[1], sys.argv[1:])"
        return mpirun(ranks, "-c", become, *command, *python_args, input=input)

    return run


def test_the_sanitizer_reports_a_leak(sanitize):
    done = sanitize(TOOLS["memory"][0], "-c", "import cupy; cupy.cuda.runtime.malloc(4096)")
    assert done.returncode == FOUND
    assert "4096 bytes leaked in 1 allocations" in done.stdout


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(
    ("ranks", "arguments"),
    [
        (1, LAYERS_FROM_STDIN),
        (1, [*LAYERS_FROM_STDIN, "--precision", "single"]),
        (1, [EXAMPLES / "teleport.qasm"]),
        (2, [*LAYERS_FROM_STDIN, "--transport", "peer"]),
        (2, [*LAYERS_FROM_STDIN, "--transport", "staged"]),
    ],
    ids=["double", "single", "branching", "peer", "staged"],
)
def test_a_run_has_no_memory_error_leak_or_race(sanitize, tool, ranks, arguments):
    options, verdict = TOOLS[tool]
    command = ["-m", "simulator", "run", *arguments, "--backend", "cuda"]
    done = sanitize(options, *command, ranks=ranks, input=LAYERS)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(verdict) == ranks


@pytest.mark.parametrize("name", ["cuda", "custatevec"])
def test_an_exit_handler_can_still_read_a_state(gpu, name):
    require_backend(name)
    program = f"""
import atexit
atexit.register(lambda: print(state.expval("Z21")))
import simulator
state = simulator.run(simulator.loads("qubit[22] q; ry(1) q;"), backend="{name}").state
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert float(done.stdout) == pytest.approx(math.cos(1), abs=1e-12)


def test_dropped_arrays_give_their_memory_back(gpu):
    import cupy

    backend = Machine.open(World.alone(), "cuda").backend
    with gpu_scope():
        total = cupy.cuda.runtime.memGetInfo()[1]
    for _ in range(20):
        assert backend.empty((total // 16,), "uint8").nbytes == total // 16
    with pytest.raises(simulator.OutOfMemoryError, match="GiB more are needed"):
        backend.empty((total + 1,), "uint8")

"""Run every benchmark of the performance page, one after another, and draw its chart.

It needs a GPU of 80 GB, the `benchmark`, `cuquantum` and `test` extras, and Clifft. The folder of
results gets `log.txt`, with each command and what it printed, and the chart with its reports.
"""

import argparse
import glob
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

_ON_GPU = "--backend cuda --against custatevec"
_ON_CPU = "--backend cpu --precision single --against qsim"
_CODES = " ".join(
    f"{{data}}/{name}.stim" for name in ("coherent_d5_r5", "coherent_d7_r7", "cultivation_d5")
)

# A command's leading words may set variables, as in a shell, or be `{ranks}`.
PARTS = {
    "gpu": [
        f"speed {{speed}}/*_30.qasm {_ON_GPU} --shots 1000000 --json {{out}}/gpu1.json",
        f"speed {{speed}}/*_30.qasm {_ON_GPU} --dense --profile --json {{out}}/gpu2.json",
        f"speed {{speed}}/*_30.qasm {_ON_GPU} --precision single --json {{out}}/gpu3.json",
        f"speed {{speed}}/*_26.qasm {_ON_GPU}",
        f"speed {{speed}}/*_22.qasm {_ON_GPU}",
        f"speed {{speed}}/*_12.qasm {_ON_GPU}",
    ],
    "cpu": [
        f"speed {{speed}}/*_24.qasm {_ON_CPU} --json {{out}}/cpu1.json",
        f"speed {{speed}}/*_24.qasm {_ON_CPU} --dense --json {{out}}/cpu2.json",
        f"speed {{speed}}/*_20.qasm {_ON_CPU} --repeats 7",
        f"speed {{speed}}/*_18.qasm {_ON_CPU} --repeats 7",
        f"speed {{speed}}/*_16.qasm {_ON_CPU} --repeats 7",
        f"speed {{speed}}/*_12.qasm {_ON_CPU} --against lightning --repeats 15",
    ],
    "molecules": [
        f"speed {{data}}/molecule_28.qasm {{data}}/hubbard_28.qasm {_ON_GPU} --dense",
        f"energy {{data}}/h10.txt.gz {{data}}/h14.txt.gz {_ON_GPU} --repeats 3",
    ],
    "sectors": [
        "sectors lucj --orbitals 16 --electrons 5 5 --against dense --repeats 1",
        "sectors lucj --orbitals 26 --electrons 5 5 --shots 1000000 --against none --repeats 1",
        "sectors hubbard",
        "sectors lucj --orbitals 16 --electrons 5 5 --against ffsim --backend cpu --repeats 1",
        "sectors lucj --orbitals 12 --electrons 3 3 --against ffsim --backend cpu",
    ],
    "frames": [
        f"frames clifft {_CODES} --backend cuda --seconds 1 --repeats 1",
        f"OMP_NUM_THREADS=1 frames clifft {_CODES} --seconds 1 --repeats 1",
        "OMP_NUM_THREADS=1 frames stim {data}/clifford_d7_r7.stim --seconds 0.5",
    ],
    "libraries": [
        "pennylane gpu",
        "pennylane cpu --qubits 20 --repeats 1",
        "pennylane adapt",
        "adapters pub --repeats 1",
        "adapters calls",
        "adapters cirq --repeats 1",
    ],
    "noise": [
        "noise updater --backend cuda --qubits 20 --shots 10000 --repeats 1",
        "noise relaxation --backend cpu --qubits 14 --shots 100 --repeats 1",
    ],
    "jobs": ["jobs --backend cuda", "physics ground --qubits 28"],
    "host-memory": [
        "host_memory speed {speed}/supremacy_31.qasm {speed}/volume_31.qasm {speed}/qaoa_31.qasm "
        "--gpu-memory 9GiB --custatevec 29 --repeats 0"
    ],
    "checkpoints": ["checkpoints --qubits 28 --repeats 1 --folder {out}"],
    "ranks": [
        "{ranks} speed {speed}/*_30.qasm --backend cuda --transport peer",
        "{ranks} exchange --qubits 30 --repeats 1",
    ],
}


def arguments_of(command: str, places: dict[str, Path], launcher: str) -> Iterator[str]:
    """Expand a command of `PARTS` into the arguments that start it."""
    words = command.split()
    if words[0] == "{ranks}":
        yield from [*shlex.split(launcher), "-np", "4"]
        del words[0]
    elif "=" in words[0]:
        yield from ["env", words.pop(0)]
    yield from [sys.executable, "-m", "benchmarks"]
    escaped = {name: glob.escape(str(place)) for name, place in places.items()}
    for word in words:
        if "*" in word:
            yield from sorted(glob.glob(word.format(**escaped)))
        else:
            yield word.format(**places)


def run(arguments: list[str], log: TextIO) -> bool:
    """Run a command, show and log what it prints, and tell whether it succeeded."""
    began = time.monotonic()
    done = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    ending = f"[exit status {done.returncode} after {time.monotonic() - began:.0f} s]"
    for stream in (sys.stdout, log):
        print(f"$ {shlex.join(arguments)}\n{done.stdout}{ending}\n", file=stream, flush=True)
    return not done.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("out", type=Path, help="the folder for the results")
    add("--data", type=Path, default=Path(), help="the folder of outside circuits and Hamiltonians")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="by default, all")
    add("--launcher", default="mpirun", help="with its options, for 4 ranks")
    arguments = parser.parse_args()
    out = arguments.out
    places = {"out": out, "speed": out / "speed", "data": arguments.data}
    commands = [command for part in arguments.parts for command in PARTS[part]]
    sizes = sorted(set(re.findall(r"{speed}/\S*_(\d+)\.qasm", " ".join(commands))))
    commands[:0] = (f"make_speed {size} {{speed}}" for size in sizes)
    if any("--json" in command for command in commands):
        commands.append("plot {out}/gpu*.json {out}/cpu*.json --output {out}/performance.png")
    out.mkdir(parents=True, exist_ok=True)
    with open(out / "log.txt", "a", encoding="utf-8") as log:
        passed = [run([*arguments_of(own, places, arguments.launcher)], log) for own in commands]
    return int(not all(passed))

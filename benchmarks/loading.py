"""Time the loading of plain gate statements in both versions of OpenQASM, at two sizes."""

import argparse
import random

import simulator
from benchmarks.support.harness import timed

HEADERS = {
    2: 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[{0}];\ncreg c[{0}];\n',
    3: 'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[{0}] q;\nbit[{0}] c;\n',
}
# Name, angles and qubits.
GATES = [("h", 0, 1), ("rz", 1, 1), ("u3", 3, 1), ("cx", 0, 2), ("cp", 1, 2), ("ccx", 0, 3)]


def program(version: int, statements: int, qubits: int = 30) -> str:
    """Random gates. Angles are decimals, which never repeat, and fractions of pi."""
    rng = random.Random(1)

    def angle() -> str:
        if rng.random() < 0.25:
            return f"{rng.randint(-15, 15)}*pi/{2 ** rng.randint(1, 12)}"
        return repr(rng.uniform(-3, 3))

    lines = [HEADERS[version].format(qubits)]
    for name, angles, operands in rng.choices(GATES, k=statements):
        params = f"({','.join(angle() for _ in range(angles))})" if angles else ""
        targets = ",".join(f"q[{qubit}]" for qubit in rng.sample(range(qubits), operands))
        lines.append(f"{name}{params} {targets};\n")
    return "".join([*lines, "measure q -> c;\n"])


def seconds_to_load(version: int, statements: int, repeats: int) -> float:
    text = program(version, statements)
    timing = timed(lambda: simulator.loads(text).gate_count, repeats)
    if timing.result != statements:
        raise SystemExit(f"{timing.result} gates were read, of {statements}")
    return timing.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--statements", type=int, default=100_000, help="the smaller size")
    parser.add_argument("--repeats", type=int, default=3, help="the median is reported")
    options = parser.parse_args()
    sizes = options.statements, 10 * options.statements
    print(f"version {sizes[0]:>12,} {sizes[1]:>12,}  ratio")
    for version in HEADERS:
        small, large = (seconds_to_load(version, size, options.repeats) for size in sizes)
        print(f"{version:>7} {small:>10.2f} s {large:>10.2f} s {large / small:>6.1f}")

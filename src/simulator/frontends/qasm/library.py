"""The gates that every file can use without defining them."""

import re

# Their standard contents are built in, since the real files get some phases wrong.
STANDARD_INCLUDES = ("qelib1.inc", "stdgates.inc", "hqslib1.inc", "hqslib1_dev.inc")

_SAME_AS_IN_THE_TABLE = """
    gphase id x y z h s sdg t tdg sx sxdg rx ry rz p r u u2 swap iswap dcx ecr rxx ryy rzz rzx
    xx_plus_yy xx_minus_yy rccx rc3x cx cy cz ch cs csdg csx cswap crx cry crz cp cu3 cu ccx ccz
    c3x c3sx c4x
"""

# Names for gates of the table.
NAMES = {
    # OpenQASM and Qiskit
    **{name: name for name in _SAME_AS_IN_THE_TABLE.split()},
    "U": "u",
    "CX": "cx",
    "u1": "p",
    "u3": "u",
    "cu1": "cp",
    "phase": "p",
    "cphase": "cp",
    "c3sqrtx": "c3sx",
    "rcccx": "rc3x",
    # Braket
    "i": "id",
    "si": "sdg",
    "ti": "tdg",
    "v": "sx",
    "vi": "sxdg",
    "cv": "csx",
    "cnot": "cx",
    "ccnot": "ccx",
    "phaseshift": "p",
    "cphaseshift": "cp",
    "prx": "r",
    "pswap": "pswap",
    "xx": "rxx",
    "yy": "ryy",
    "zz": "rzz",
    # Quantinuum's hqslib1.inc, which pytket writes for
    "Rz": "rz",
    "U1q": "r",
    "RZZ": "rzz",
}

# The parameters, qubits and body of the gates that the table lacks.
DEFINITIONS = {
    # Qiskit
    "u0": "(t) a { }",
    "delay": "(t) a { }",
    # Braket
    "cphaseshift00": "(t) a, b { x a; x b; cp(t) a, b; x a; x b; }",
    "cphaseshift01": "(t) a, b { x a; cp(t) a, b; x a; }",
    "cphaseshift10": "(t) a, b { x b; cp(t) a, b; x b; }",
    "xy": "(t) a, b { xx_plus_yy(-t, 0) a, b; }",
    "gpi": "(t) a { z a; u(pi, t, -t) a; }",
    "gpi2": "(t) a { r(pi/2, t) a; }",
    "ms": "(s, t, u) a, b { rz(-s) a; rz(-t) b; rxx(u) a, b; rz(s) a; rz(t) b; }",
    # Quantinuum
    "ZZ": "a, b { rzz(pi/2) a, b; }",
    "Rxxyyzz": "(s, t, u) a, b { rxx(s) a, b; ryy(t) a, b; rzz(u) a, b; }",
    "sleep": "(t) a { }",
    **{
        f"{hint}{size}": ", ".join(f"a{number}" for number in range(size)) + " { }"
        for hint in ("order", "group")
        for size in range(2, 21)
    },
}

# Qiskit appends an object's address. Short numbers, as in `rx_90`, belong to a gate's own name.
_RENAMED = re.compile(r"(delay)(?:_[0-9]+)+|(\w+?)(?:_[0-9]{7,})+")


def original_name(name: str) -> str:
    """Undo Qiskit's renaming of an opaque gate that it exports with several sets of parameters."""
    match = _RENAMED.fullmatch(name)
    return match[1] or match[2] if match else name

"""Circuits that conserve particles, as OpenQASM 2 on random angles, and the Hubbard model."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.random import Generator

# As Qiskit writes them.
_DEFINITIONS = {
    "xx_plus_yy": "gate xx_plus_yy(param0,param1) q0,q1 { rz(param1) q0; sdg q1; sx q1; s q1; "
    "s q0; cx q1,q0; ry((-0.5)*param0) q1; ry((-0.5)*param0) q0; cx q1,q0; sdg q0; sdg q1; "
    "sxdg q1; s q1; rz(-param1) q0; }",
    "ryy": "gate ryy(param0) q0,q1 { sxdg q0; sxdg q1; cx q0,q1; rz(param0) q1; cx q0,q1; "
    "sx q0; sx q1; }",
}
# On a heavy-hexagon chip, only one orbital in so many has its two spins coupled.
_COUPLED_EVERY = 4

Pair = tuple[int, int]
# The qubits of each spin, by orbital.
Spins = Sequence[range]


def qasm(qubits: int, statements: Iterable[str]) -> str:
    body = "\n".join(statements)
    used = [text for name, text in _DEFINITIONS.items() if f"{name}(" in body]
    return "\n".join(["OPENQASM 2.0;", 'include "qelib1.inc";', *used, f"qreg q[{qubits}];", body])


def blocked(orbitals: int) -> Spins:
    return range(orbitals), range(orbitals, 2 * orbitals)


def interleaved(orbitals: int) -> Spins:
    return range(0, 2 * orbitals, 2), range(1, 2 * orbitals, 2)


def basis_states(spins: Spins, electrons: Sequence[int], count: int) -> list[int]:
    """Draw the indices of some basis states of a sector, the same ones at every call."""
    rng = np.random.default_rng(0)

    def string(qubits: range, ones: int) -> int:
        return sum(1 << int(qubit) for qubit in rng.choice(qubits, ones, replace=False))

    return [sum(map(string, spins, electrons)) for _ in range(count)]


def local_pairs(orbitals: int) -> tuple[list[Pair], list[Pair]]:
    """List the orbitals that interact in an LUCJ layer: within a spin, and between the spins."""
    between = [(orbital, orbital) for orbital in range(0, orbitals, _COUPLED_EVERY)]
    return list(itertools.pairwise(range(orbitals))), between


def lucj(spins: Spins, electrons: Sequence[int], rng: Generator, merged: bool = False) -> str:
    """Write two LUCJ layers and a final orbital rotation, with other angles for each spin.

    If they are `merged`, neighbouring rotations are one, and the first is a Slater determinant.
    """
    orbitals, statements = len(spins[0]), []

    def rotate() -> None:
        for own in spins:
            statements.extend(_givens(own, _brickwork(orbitals, orbitals), rng))
            statements.extend(f"p({_phase(rng)}) q[{qubit}];" for qubit in own)

    for own, ones in zip(spins, electrons, strict=True):
        statements += [f"x q[{qubit}];" for qubit in own[:ones]]
        if merged:
            places = (hole + n for hole in range(orbitals - ones) for n in reversed(range(ones)))
            statements += _givens(own, places, rng)
    within, between = local_pairs(orbitals)
    pairs = [(own[a], own[b]) for own in spins for a, b in within]
    pairs += [(spins[0][a], spins[1][b]) for a, b in between]
    for _ in range(2):
        if not merged:
            rotate()
        statements += [f"cp({_phase(rng)}) q[{a}],q[{b}];" for a, b in pairs]
        rotate()
    if not merged:
        rotate()
    return qasm(2 * orbitals, statements)


def xxz_steps(qubits: int, steps: int, rng: Generator) -> Iterator[str]:
    """Yield the Néel state and Trotter steps of an XXZ chain, with random couplings."""
    yield from (f"x q[{qubit}];" for qubit in range(0, qubits, 2))
    couplings = rng.uniform(0.2, 0.8, (qubits, 2)).tolist()
    for low in _brickwork(qubits, 2 * steps):
        (hop, zz), pair = couplings[low], f"q[{low}],q[{low + 1}]"
        yield from (f"rxx({hop}) {pair};", f"ryy({hop}) {pair};", f"rzz({zz}) {pair};")


def hubbard(rows: int, columns: int, repulsion: float) -> str:
    """Write the periodic model with t = 1 and blocked spins. A side of 2 has single bonds."""
    grid = np.arange(rows * columns).reshape(rows, columns)
    ends = (zip(grid.flat, np.roll(grid, 1, axis).flat, strict=True) for axis in (0, 1))
    bonds = sorted({(min(a, b), max(a, b)) for a, b in itertools.chain(*ends) if a != b})
    spins, quarter = blocked(grid.size), repulsion / 4
    terms = [f"{quarter * grid.size}*I"]
    for own, (a, b), letter in itertools.product(spins, bonds, "XY"):
        string = "".join(f" Z{qubit}" for qubit in own[a + 1 : b])
        terms.append(f"- 0.5*{letter}{own[a]}{string} {letter}{own[b]}")
    for up, down in zip(*spins, strict=True):
        terms.append(f"- {quarter}*Z{up} - {quarter}*Z{down} + {quarter}*Z{up} Z{down}")
    return " ".join(terms)


def _brickwork(width: int, layers: int) -> Iterator[int]:
    """Yield the lower place of each pair of neighbours."""
    for layer in range(layers):
        yield from range(layer % 2, width - 1, 2)


def _givens(qubits: range, places: Iterable[int], rng: Generator) -> Iterator[str]:
    for low in places:
        # Far from the identity and from a swap, so that the state spreads over its sector.
        angles = f"{rng.uniform(0.8, 2.8)},{_phase(rng)}"
        yield f"xx_plus_yy({angles}) q[{qubits[low + 1]}],q[{qubits[low]}];"


def _phase(rng: Generator) -> float:
    return rng.uniform(-np.pi, np.pi)

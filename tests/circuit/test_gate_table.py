"""The matrices of the standard gates."""

import itertools

import numpy as np
import pytest

from simulator.circuit.gate_table import GATE_TYPES


@pytest.mark.parametrize("name", [name for name, kind in GATE_TYPES.items() if kind.params])
def test_a_gate_stays_unitary_with_huge_and_small_angles_together(name):
    kind = GATE_TYPES[name]
    angles = itertools.product([0.7, 1e9 + 0.1, -1e17, 1.7e308], repeat=kind.params)
    matrices = kind.matrix(*np.array([*angles]).T)
    products = matrices @ matrices.conj().swapaxes(1, 2)
    assert abs(products - np.eye(1 << kind.targets)).max() < 1e-14

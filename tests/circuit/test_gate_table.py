"""The matrices of the standard gates."""

import itertools

import numpy as np
import pytest
import scipy.linalg

from simulator.circuit.gates.table import GATE_TYPES


@pytest.mark.parametrize("name", [name for name, kind in GATE_TYPES.items() if kind.params])
def test_a_gate_stays_unitary_with_huge_and_small_angles_together(name):
    kind = GATE_TYPES[name]
    angles = itertools.product([0.7, 1e9 + 0.1, -1e17, 1.7e308], repeat=kind.params)
    matrices = kind.matrix(*np.array([*angles]).T)
    products = matrices @ matrices.conj().swapaxes(1, 2)
    assert abs(products - np.eye(1 << kind.targets)).max() < 1e-14


@pytest.mark.parametrize("name", [name for name, kind in GATE_TYPES.items() if kind.params == 1])
def test_a_gate_of_one_angle_follows_its_generator_from_either_side(name):
    kind = GATE_TYPES[name]
    start, turn = kind.matrix(np.zeros(())), scipy.linalg.expm(0.7 * kind.generator)
    for product in (start @ turn, turn @ start):
        np.testing.assert_allclose(kind.matrix(np.array(0.7)), product, atol=1e-14)

"""Commuting groups and product formulas, against dense matrices."""

from functools import reduce
from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.sparse.csgraph import connected_components

from mpitests.reference import PAULIS
from simulator.circuit.operators.commuting import commuting_groups
from simulator.circuit.operators.suzuki import suzuki_shares


def matrix(word):
    return reduce(np.kron, [PAULIS[letter] for letter in word])


@pytest.mark.parametrize("seed", range(10))
def test_groups_are_the_components_of_the_graph_of_anticommuting_words(seed):
    words = np.random.default_rng(seed).choice([*"IIIIXYZ"], (7, 4)).tolist()
    edges = np.zeros((7, 7))
    for (i, a), (j, b) in combinations(enumerate(map(matrix, words)), 2):
        edges[i, j] = not np.allclose(a @ b, b @ a)
    count, labels = connected_components(edges, directed=False)
    found = commuting_groups([dict(enumerate(word)) for word in words])
    expected = [np.flatnonzero(labels == label).tolist() for label in range(count)]
    assert sorted(map(sorted, found)) == sorted(expected)


@pytest.mark.parametrize("order", [1, 2, 4])
def test_a_product_formula_has_its_order(order):
    terms = [*map(matrix, ("XI", "ZZ", "IY"))]

    def error(time):
        factors = [expm(1j * time * share * terms[n]) for n, share in suzuki_shares(3, order)]
        return np.linalg.norm(reduce(np.matmul, factors[::-1]) - expm(1j * time * sum(terms)))

    assert np.log2(error(0.04) / error(0.02)) == pytest.approx(order + 1, abs=0.05)

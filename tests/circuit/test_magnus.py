"""The exponentials of a time-dependent evolution, against SciPy's integrator."""

import math
from functools import reduce
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse
from numpy.polynomial import Legendre, Polynomial
from scipy.integrate import solve_ivp

from simulator.circuit.operators import piecewise
from simulator.circuit.operators.magnus import SCHEMES, magnus_exponents
from simulator.circuit.operators.observables import Operator, SparseMatrix
from simulator.circuit.operators.paulis import PauliSum
from simulator.errors import InputError

LETTERS = {"I": np.eye(2), "X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": np.diag([1, -1])}
X, Y, Z = {"X": 1}, {"Y": 1}, {"Z": 1}
FIELD, BONDS = {"XII": 1, "IXI": 1, "IIX": 1}, {"ZZI": 1, "IZZ": 1}
KNOTS, LEVELS = np.linspace(0, 2, 11), np.random.default_rng(0).normal(size=11)


def operator(terms):
    x, z = (
        [sum((letter in own) << q for q, letter in enumerate(word)) for word in terms]
        for own in ("XY", "ZY")
    )
    return Operator(PauliSum(x, z, [*terms.values()]))


def matrices(sums):
    return np.array(
        [
            sum(c * reduce(np.kron, [np.array(LETTERS[p]) for p in w]) for w, c in terms.items())
            for terms in sums
        ],
        complex,
    )


def product(sums, rows):
    energies, vectors = np.linalg.eigh(np.tensordot(rows, matrices(sums), 1))
    steps = vectors * np.exp(-1j * energies)[:, None] @ vectors.conj().swapaxes(1, 2)
    return reduce(np.matmul, steps[::-1], np.eye(steps.shape[1]))


def propagator(sums, functions, times):
    """Integrate between each two times, which have to include the jumps and narrow pulses."""
    parts = matrices(sums)
    found = np.eye(parts.shape[1], dtype=complex)

    def slope(t, y, low, high):
        t = min(max(t, low + 1e-13 * (high - low)), high - 1e-13 * (high - low))
        hamiltonian = np.tensordot([f(t) if f else 1 for f in functions], parts, 1)
        return (-1j * hamiltonian @ y.reshape(found.shape)).ravel()

    for span in pairwise(times):
        options = {"rtol": 3e-14, "atol": 1e-15, "args": sorted(span)}
        found = solve_ivp(slope, span, found.ravel(), "DOP853", **options).y[:, -1]
        found = found.reshape(parts.shape[1:])
    return found


def exponents(sums, functions, times, tolerance=1e-8):
    return magnus_exponents([*map(operator, sums)], functions, times, tolerance)


def distance(first, second):
    return np.linalg.norm(first - second, 2)


def gaussian(t):
    return 500 * math.exp(-(((t - 3.3) / 1e-3) ** 2))


CASES = {
    "resonance": ([{"Z": 0.5}, X], [None, lambda t: 0.02 * math.cos(t)], [0, 100]),
    "strong fast drive": ([Z, X], [None, lambda t: 40 * math.cos(50 * t)], [0, 0.5]),
    "large drift": ([{"Z": 30}, X], [None, math.cos], [0, 1]),
    "rotating field": ([X, Y], [lambda t: math.cos(9 * t), lambda t: math.sin(9 * t)], [0, 2]),
    "narrow Gaussian": ([Z, X], [None, gaussian], [0, 3.29, 3.31, 10]),
    "square pulse": ([Z, X], [None, lambda t: 30 * (3.3 < t < 3.31)], [0, 3.3, 3.31, 10]),
    "jump near the end": ([Z, X], [None, lambda t: t > 1 - 1e-7], [0, 1 - 1e-7, 1]),
    "kinks": ([Z, X], [None, lambda t: np.interp(t, KNOTS, LEVELS)], KNOTS),
    "square root": ([Z, X], [None, math.sqrt], [0, 1]),
    "sinc": ([Z, X], [None, lambda t: math.sin(t) / t], [0, 2]),
    "rounded zero": ([Z, X], [None, lambda t: math.sin(t) ** 2 + math.cos(t) ** 2 - 1], [0, 2]),
    "chirp": ([Z, X], [None, lambda t: math.cos(t * t)], [0, 6]),
    "annealing": ([FIELD, BONDS], [lambda t: 1 - t / 4, lambda t: t / 4], [0, 4]),
    "backwards": ([FIELD, BONDS], [math.cos, None], [1, -1]),
    "gigahertz": (
        [{"Z": 1e9}, {"X": 1e9, "I": 2e9}],
        [None, lambda t: math.cos(2e9 * t)],
        [0, 4e-9],
    ),
    "nanohertz": ([{"Z": 1e-9}, X], [None, lambda t: 1e-9 * math.cos(2e-9 * t)], [0, 4e9]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_tolerance_holds(case):
    sums, functions, times = CASES[case]
    expected = propagator(sums, functions, times)
    for tolerance in (1e-3, 1e-7, 1e-11):
        (rows,) = exponents(sums, functions, [times[0], times[-1]], tolerance)
        assert distance(product(sums, rows), expected) < tolerance


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: str(scheme.order))
def test_a_scheme_has_its_order_and_stays_within_its_leading_error(scheme):
    drives = [Polynomial([1, 0.5, -1, 2, 1]), Polynomial([0.7, -1, 2, 1, -3])]

    def error(step):
        series = [f.convert(kind=Legendre, domain=[-step / 2, step / 2]).coef[:4] for f in drives]
        rows = step * np.array(scheme.exponents) @ np.transpose(series)
        return distance(product([X, Z], rows), propagator([X, Z], drives, [-step / 2, step / 2]))

    assert math.log2(error(0.1) / error(0.05)) == pytest.approx(scheme.order + 1, abs=0.1)
    energies = [2 * sum(abs(f.deriv(k)(0)) for f in drives) * 0.1 ** (k + 1) for k in range(4)]
    assert 0.01 < error(0.1) / scheme.error(np.array(energies), 0.5) < 1


def test_the_tolerance_is_for_all_intervals_which_may_turn_back_or_be_empty():
    sums, functions = [Z, X], [None, lambda t: abs(math.cos(3 * t))]
    times = [0, 0.5, 0.5, 0.501, 0.52, 0.1, 0.3]
    found = exponents(sums, functions, times)
    assert [len(rows) for rows in found[1:3]] == [0, 2]
    errors = [
        distance(product(sums, rows), propagator(sums, functions, span))
        for rows, span in zip(found, pairwise(times), strict=True)
        if len(rows)
    ]
    assert sum(errors) < 1e-8
    assert exponents([{}], [math.cos], [0, 1])[0].shape == (1, 1)
    assert [rows.shape for rows in exponents(sums, functions, [1, 1])] == [(0, 2)]


def test_each_level_of_a_staircase_is_one_exponential():
    (rows,) = exponents([Z, X], [None, lambda t: LEVELS[int(5 * t)]], [0, 2], 1e-12)
    np.testing.assert_allclose(rows, np.stack([np.ones(10), LEVELS[:10]], 1) / 5, atol=1e-14)


def test_parts_that_commute_take_one_exponential_for_each_interval():
    found = exponents([{"XX": 1}, {"YY": 1, "II": 3}], [None, math.cos], [0, 100, 101], 1e-12)
    expected = [[[100, math.sin(100)]], [[1, math.sin(101) - math.sin(100)]]]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


def test_the_steps_of_a_chain_barely_grow_with_its_length():
    def count(n):
        bonds = {"I" * q + "ZZ" + "I" * (n - q - 2): 1 for q in range(n - 1)}
        drives = [{"I" * q + "X" + "I" * (n - q - 1): 1} for q in range(n)]
        return len(exponents([bonds, *drives], [None] + [math.cos] * n, [0, 5])[0])

    assert count(70) < 2 * count(7) < 1000


def test_a_matrix_counts_as_not_commuting():
    matrix = SparseMatrix(scipy.sparse.csr_matrix(LETTERS["X"]), (0,))
    parts = [operator(Z), Operator(PauliSum([], [], []), (matrix,))]
    (rows,) = magnus_exponents(parts, [None, math.cos], [0, 3], 1e-9)
    assert distance(product([Z, X], rows), propagator([Z, X], [None, math.cos], [0, 3])) < 1e-9


@pytest.mark.parametrize("kind", [np.float32, float])
def test_a_function_in_single_precision_is_followed_to_its_noise(kind):
    (rows,) = exponents([Z, X], [None, lambda t: kind(np.cos(np.float32(2 * t)))], [0, 10], 1e-10)
    expected = propagator([Z, X], [None, lambda t: math.cos(2 * t)], [0, 10])
    assert distance(product([Z, X], rows), expected) < 2e-6


@pytest.mark.parametrize("one", [1, True, np.True_, 1 + 0j, np.int8(1), np.array(1.0)])
def test_any_real_scalar_is_a_value_and_only_times_in_the_span_are_asked_for(one):
    asked = []
    (rows,) = exponents([X], [lambda t: (asked.append(t), one)[1]], [0.1, 0.3])
    np.testing.assert_allclose(rows, [[0.2]])
    assert 0.1 <= min(asked) < max(asked) <= 0.3


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda t, args: t, "raised TypeError at t = .*time alone"),
        (lambda t: math.sqrt(0.5 - t), "raised ValueError at t = 0.5"),
        (lambda t: 1j, "must be one finite real number, but is 1j at t = "),
        (lambda t: math.nan, "must be one finite real"),
        (lambda t: np.ones(2), "must be one finite real"),
        (lambda t: [t, [t]], "must be one finite real"),
        (lambda t: None, "must be one finite real"),
        (lambda t: hash(str(t)) % 100, "is noisy"),
        (lambda t: math.cos(1e9 * t), "is noisy, or varies too fast"),
        (lambda t: 1 / (t - 0.3 + 1e-20), "grows without bound near t = 0.3"),
        (lambda t: 1 / t, "grows without bound"),
        (lambda t: math.cos(1e5 * t), "is not resolved after 50,000 calls"),
    ],
)
def test_a_bad_coefficient_is_refused_by_its_term(function, message, monkeypatch):
    monkeypatch.setattr(piecewise, "_MOST_CALLS", 50_000)
    with pytest.raises(InputError, match=f"the coefficient of term 1 {message}"):
        exponents([Z, X], [None, function], [0, 1])


@pytest.mark.parametrize("energy", [1e9, 1e200])
def test_too_many_exponentials_are_refused(energy):
    with pytest.raises(InputError, match="exponentials for the tolerance 1e-08, but the limit"):
        exponents([{"Z": energy}, X], [None, math.cos], [0, 1])

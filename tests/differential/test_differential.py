"""Seeded cases against the oracle. CONTRIBUTING.md says how to run many more."""

from itertools import combinations

import pytest

from tests.differential.cases import FEATURES, FRONT_ENDS, KINDS, can_meet, case_of
from tests.differential.comparing import compare

# The last is the first in which PennyLane's paths merge within a light cone.
ON_ONE_RANK, ON_RANKS = [*range(320), 439], range(1004, 1064)
IN_SECTORS, IN_SECTORS_ON_RANKS = range(72), {3: range(72, 136), 4: range(136, 200)}
IN_FRAMES, IN_FRAMES_ON_RANKS = range(132), range(200, 288)
OF_ANY_GATES = {*FEATURES} - {*KINDS}


def pairs_in(seeds, kind=None):
    """The pairs of features that some cases have, of which the front end is one."""
    cases = (case_of(seed, kind) for seed in seeds)
    return {frozenset(pair) for c in cases for pair in combinations({*c.features, c.front_end}, 2)}


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_cases_match_the_oracle(front_end, backend_name):
    if backend_name == "custatevec" and front_end == "qiskit":
        pytest.skip("Qiskit's options cannot name this back end")
    pytest.importorskip({"qasm": "numpy"}.get(front_end, front_end))
    failures, ways = [], {}
    for case in (case for case in map(case_of, ON_ONE_RANK) if case.front_end == front_end):
        try:
            seen = compare(case, backend_name)
        except AssertionError as error:
            failures.append(f"seed {case.seed}: {error}")
            continue
        for feature in case.features:
            ways.setdefault(feature, set()).update(seen)
    assert not failures

    # Each feature has met each way to hold a state, and those that were asked for did happen.
    def meeting(feature):
        return {own for own in OF_ANY_GATES if can_meet(front_end, frozenset([own, feature]))}

    assert all("density_matrix" in ways[feature] for feature in meeting("noise") - {"reuse"})
    pure = meeting("rows") - {"noise", "merging", "mixed state"}
    assert all("statevector" in ways[feature] for feature in pure)
    assert all("trajectories" in ways[own] for own in meeting("noise") - {"gradient", "merging"})
    assert all("reused" in ways[own] for own in meeting("reuse") - {"initial state"})
    assert all("merged" in ways[own] for own in meeting("merging") - {"host memory"})
    assert all("evolved" in ways[own] for own in meeting("evolution"))
    assert front_end != "qasm" or all("resumed" in own for own in ways.values())
    assert "spilled" in ways["host memory"] and "pruned" in ways["light cone"]


def test_cases_match_the_oracle_on_four_ranks(mpirun, backend_name):
    front_ends = [name for name in FRONT_ENDS if (name, backend_name) != ("qiskit", "custatevec")]
    arguments = (
        ON_RANKS.start,
        len(ON_RANKS),
        "--backend",
        backend_name,
        "--front-ends",
        *front_ends,
    )
    done = mpirun(4, "-m", "tests.differential", *arguments, timeout=550)
    assert done.returncode == 0 and "'split'" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_cases_run_in_a_sector_just_where_they_conserve(front_end, backend_name):
    if backend_name == "custatevec" and front_end == "qiskit":
        pytest.skip("Qiskit's options cannot name this back end")
    pytest.importorskip({"qasm": "numpy"}.get(front_end, front_end))
    cases = [case_of(seed, "sector") for seed in IN_SECTORS]
    cases = [case for case in cases if case.front_end == front_end]
    for case in cases:
        compare(case, backend_name)
    assert {case.has_sector for case in cases} >= {True, False}


@pytest.mark.parametrize("ranks", IN_SECTORS_ON_RANKS)
def test_sectors_match_the_oracle_on_ranks(mpirun, backend_name, ranks):
    seeds = IN_SECTORS_ON_RANKS[ranks]
    # Every rank would have to import each library.
    options = "--backend", backend_name, "--kind", "sector", "--front-ends", "qasm"
    done = mpirun(ranks, "-m", "tests.differential", seeds.start, len(seeds), *options, timeout=550)
    assert done.returncode == 0 and "'sector'" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_frames_and_dense_states_match_the_oracle_alike(front_end, backend_name):
    if backend_name == "custatevec" and front_end == "qiskit":
        pytest.skip("Qiskit's options cannot name this back end")
    pytest.importorskip({"qasm": "numpy"}.get(front_end, front_end))
    cases = [case_of(seed, "frame") for seed in IN_FRAMES]
    seen = set().union(*(compare(own, backend_name) for own in cases if own.front_end == front_end))
    assert seen >= {
        "no frame",
        "tiles",
        "dense steps",
        "one state",
        "words",
        "rotations",
    }


def test_frames_match_the_oracle_on_four_ranks(mpirun, backend_name):
    options = "--backend", backend_name, "--kind", "frame", "--front-ends", "qasm"
    seeds = IN_FRAMES_ON_RANKS.start, len(IN_FRAMES_ON_RANKS)
    done = mpirun(4, "-m", "tests.differential", *seeds, *options, timeout=550)
    assert done.returncode == 0 and "'tiles'" in done.stdout, done.stdout + done.stderr


def test_the_cases_have_every_pair_of_features_in_every_front_end():
    for front_end in FRONT_ENDS:
        seeds = [seed for seed in ON_ONE_RANK if case_of(seed).front_end == front_end]
        in_sectors = [seed for seed in IN_SECTORS if case_of(seed).front_end == front_end]
        pairs = {
            pair for pair in map(frozenset, combinations(FEATURES, 2)) if can_meet(front_end, pair)
        }
        in_frames = [seed for seed in IN_FRAMES if case_of(seed).front_end == front_end]
        assert pairs <= pairs_in(seeds) | pairs_in(in_sectors, "sector") | pairs_in(
            in_frames, "frame"
        )
    wanted = {
        frozenset((feature, front_end))
        for feature in OF_ANY_GATES
        for front_end in FRONT_ENDS
        if can_meet(front_end, frozenset([feature]))
    }
    assert wanted <= pairs_in(ON_RANKS)

"""The way in which tests run on ranks cannot pass by running nothing."""

import sys

import pytest

from simulator.distributed.world import World
from tests.support.gate_soup import check_evolution  # noqa: F401


def rank_times(factor):
    return factor * World.of().rank


def fail_on_rank_one():
    assert World.of().rank != 1, "the planted fault"
    World.of().barrier()


@pytest.mark.parametrize("backend_name", ["cpu"], indirect=True)
def test_a_module_without_checks_of_its_own_fails(check_on_ranks):
    with pytest.raises(AssertionError, match="test_rank_checks defines no function named check_"):
        check_on_ranks(2)


def test_each_rank_returns_its_own_result(on_ranks):
    assert on_ranks(3, rank_times, 5) == [0, 5, 10]


def test_a_failure_on_one_rank_fails_the_test(on_ranks):
    with pytest.raises(AssertionError, match="AssertionError: the planted fault"):
        on_ranks(2, fail_on_rank_one)


def test_ranks_that_exit_before_the_function_returns_fail_the_test(on_ranks):
    with pytest.raises(FileNotFoundError, match="result-0"):
        on_ranks(2, sys.exit, 0)

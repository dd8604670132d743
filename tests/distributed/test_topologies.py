"""The real exchanges and choice of links, on clusters of GPUs that are made of shared memory."""

import gc
import itertools
import warnings

import pytest

from simulator.distributed.links.transport import partners_in_rounds
from tests.support.rank_checks import checks_in


def run_cluster_checks():
    from tests.distributed import cluster_checks as checks
    from tests.distributed.simulated_cluster import Driver, violations

    warnings.simplefilter("ignore", RuntimeWarning)
    on_any_size = [
        checks.check_runs_are_swapped_between_all_pairs_over_their_own_links,
        checks.check_the_nccl_transport_connects_all_pairs,
    ]
    on_powers_of_two = [
        checks.check_random_clusters_choose_their_links_and_give_the_right_state,
        checks.check_a_gpu_with_few_peers_keeps_the_nearest,
    ]
    for check in {4: checks_in(checks), 8: on_powers_of_two}.get(checks.SIZE, on_any_size):
        check()
        gc.collect()
        assert not violations and not Driver.mappings


@pytest.mark.parametrize("ranks", [3, 4, 6, 8])
def test_links_work_on_simulated_clusters(on_ranks, ranks):
    on_ranks(ranks, run_cluster_checks)


@pytest.mark.parametrize("size", range(1, 13))
def test_every_pair_meets_once_in_the_fewest_rounds(size):
    lists = [partners_in_rounds(rank, size) for rank in range(size)]
    assert {len(own) for own in lists} == {size - 1 + size % 2}
    assert all(own.count(None) == size % 2 for own in lists)
    for one, other in itertools.combinations(range(size), 2):
        assert lists[one].index(other) == lists[other].index(one)

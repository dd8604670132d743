"""The real exchanges and choice of links, on clusters of GPUs that are made of shared memory."""

import gc
import warnings

import pytest

from tests.support.rank_checks import checks_in


def run_cluster_checks():
    from tests.distributed import cluster_checks as checks
    from tests.distributed.simulated_cluster import Driver, violations

    warnings.simplefilter("ignore", RuntimeWarning)
    on_any_size = [
        checks.check_random_clusters_choose_their_links_and_give_the_right_state,
        checks.check_a_gpu_with_few_peers_keeps_the_nearest,
    ]
    for check in checks_in(checks) if checks.SIZE == 4 else on_any_size:
        check()
        gc.collect()
        assert not violations and not Driver.mappings


@pytest.mark.parametrize("ranks", [4, 8])
def test_links_work_on_simulated_clusters(on_ranks, ranks):
    on_ranks(ranks, run_cluster_checks)

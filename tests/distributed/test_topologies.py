"""The real exchanges and choice of links, on clusters of GPUs that are made of shared memory."""

import pytest

ON_ANY_SIZE = [
    "random_clusters_choose_their_links_and_give_the_right_state",
    "a_gpu_with_few_peers_keeps_the_nearest",
]
ON_FOUR = [
    "ranks_that_judge_a_group_by_their_own_links_are_caught",
    "each_transport_works_or_says_why_not",
    "auto_does_without_an_nccl_that_fails_or_hangs_on_one_rank",
    "nccl_is_aborted_only_once_its_call_has_returned",
    "all_ranks_abort_nccl_when_one_gives_up_an_exchange",
    "a_dropped_state_is_freed_but_never_while_it_is_mapped",
    "a_freed_communicator_leaves_nothing_behind",
]


@pytest.mark.parametrize(("ranks", "checks"), [(4, ON_ANY_SIZE + ON_FOUR), (8, ON_ANY_SIZE)])
def test_links_work_on_simulated_clusters(mpirun, ranks, checks):
    done = mpirun(ranks, "-m", "tests.distributed.topology_worker", *checks, timeout=300)
    assert done.returncode == 0, done.stderr

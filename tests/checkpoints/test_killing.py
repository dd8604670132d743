"""Jobs that are killed with no warning."""

import pytest

from tests.checkpoints.killing import KINDS, kill_repeatedly


@pytest.mark.parametrize("ranks", [1, 4])
@pytest.mark.parametrize("kind", KINDS)
def test_a_killed_job_ends_with_an_unbroken_runs_values_and_samples(
    launcher, launch_environment, tmp_path, kind, ranks
):
    words = [*launcher, "-np", ranks] if ranks > 1 else []
    assert kill_repeatedly(kind, 5, words, tmp_path, True, launch_environment) >= 1

"""Checkpoints that earlier releases wrote, which every later one must go on from.

version1/ has one for each job, stopped half way on 2 ranks, and finished/ a few that ran to their
end. If one fails, make the code read it: never write it again. For a new format or job,

    mpirun -np 2 python -m tests.checkpoints.test_stored FOLDER
"""

import contextlib
import shutil
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import simulator
from simulator.distributed.world import World
from simulator.engine.checkpoints.checkpoint import Checkpoint
from simulator.engine.checkpoints.states import StateStore
from tests.checkpoints.jobs import JOBS, RANDOM, assert_same_values
from tests.support.breaking import small_pieces, stopping_at, until_done

STORED = Path(__file__).parent / "version1"
_CHANCES = {("evolution", "ground"): 9, ("sweep", "measured"): 30, ("noisy",): 6}
FINISHED = "deep", "sweep_of_shots", "noisy_shots", "shots_in_a_frame", "ground_state"


def counted(job):
    """Run a job to its end, and count the rows and shots that it finishes."""
    with mock.patch.object(Checkpoint, "add", autospec=True, side_effect=Checkpoint.add) as add:
        found, _ = until_done(job, [])
    portions = [call.args[2].portion for call in add.call_args_list]
    return found, sum(len(own.rows) * len(own.shots) for own in portions)


@pytest.mark.parametrize("name", sorted(own.name for own in STORED.glob("stopped/*")))
def test_a_stored_checkpoint_goes_on_from_its_work(backend_name, tmp_path, name):
    folder, job = shutil.copytree(STORED / "stopped" / name, tmp_path / "copy"), JOBS[name]
    with mock.patch.object(
        StateStore, "restore", autospec=True, side_effect=StateStore.restore
    ) as restore:
        found, work = counted(partial(job, checkpoint=folder, backend=backend_name, seed=3))
    expected, whole = counted(
        partial(job, checkpoint=tmp_path / "fresh", backend=backend_name, seed=3)
    )
    # A GPU groups light cones in another way.
    assert (
        restore.called or 0 < work < whole or (name, backend_name != "cpu") == ("light_cones", True)
    )
    if name not in RANDOM:
        assert_same_values(found, expected)


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_checkpoint_gives_the_results_that_it_gave(tmp_path, name):
    found = JOBS[name](
        seed=3, checkpoint=shutil.copytree(STORED / "finished" / name, tmp_path / "copy")
    )
    with np.load(STORED / "finished" / f"{name}.npz") as first:
        assert np.array_equal(found.values, first["values"])
        assert np.array_equal(found.samples, first["samples"])
    assert found.stats.passes == 0


def test_every_job_is_stored():
    assert {own.name for own in STORED.glob("stopped/*")} == {*JOBS}


if __name__ == "__main__":
    for name, job in JOBS.items():
        with small_pieces(most_shares=8), contextlib.suppress(simulator.Interrupted):
            if name in FINISHED:
                found = job(seed=3, checkpoint=(kept := Path(sys.argv[1], "finished", name)))
                if World.of().rank == 0:
                    np.savez_compressed(kept, values=found.values, samples=found.samples)
            with stopping_at(
                next((n for words, n in _CHANCES.items() if name.startswith(words)), 3)
            ):
                job(seed=3, checkpoint=Path(sys.argv[1], "stopped", name))

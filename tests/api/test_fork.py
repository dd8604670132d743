"""A process that is forked after its parent has used OpenMP's threads."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("job", ["run", "copy", "batch", "gradient"])
def test_forked_child_gives_the_answer_of_its_parent(job):
    environment = {name: text for name, text in os.environ.items() if not name.startswith("OMP_")}
    done = subprocess.run(
        [sys.executable, "-m", "tests.api.fork_worker", job],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parents[2],
        env=environment,
        check=False,
    )
    assert done.returncode == 0, done.stderr

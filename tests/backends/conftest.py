import json
import os
import subprocess
import sys

import pytest

from tests.stand_in import build


@pytest.fixture(scope="session")
def stand_in():
    """The variables under which a process runs on stand-in GPUs."""
    try:
        return build.environment()
    except build.NoArchive as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def ask_stand_in(stand_in):
    """`ask_stand_in(module, *arguments)` runs a worker, and returns the JSON that it prints."""

    def ask(module, *arguments):
        command = [sys.executable, "-m", f"tests.backends.{module}", *arguments]
        done = subprocess.run(command, env=os.environ | stand_in, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    return ask

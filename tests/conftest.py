"""Fixtures that let one test cover every back end, precision and MPI at hand."""

import io
import os
import pickle
import shlex
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from mpitests import skips
from simulator import caches
from tests.support.backends import require_backend
from tests.support.rank_checks import run_checks

# Or JAX, if it has a GPU build, takes three quarters of the card as soon as a test uses it.
os.environ.setdefault("JAX_PLATFORMS", "cpu")


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    skips.register(config)
    # To pytest-mpi, `mpi` marks a test that runs inside mpirun. It would skip those that start it.
    for plugin in config.pluginmanager.get_plugins():
        if type(plugin).__module__ == "pytest_mpi":
            config.pluginmanager.unregister(plugin)


def pytest_itemcollected(item):
    """Add the markers that follow from a test's fixtures, parameters and folder."""
    fixtures = getattr(item, "fixturenames", ())
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    backends = {parameters.get(name) for name in ("backend_name", "device")}
    if ("gpu" in fixtures and "gpu" not in parameters) or backends & {"cuda", "custatevec"}:
        item.add_marker("gpu")
    if "launcher" in fixtures:
        item.add_marker("mpi")
    # The stand-in is compiled on first use, and each differential test runs scores of cases.
    if "stand_in" in fixtures or item.path.parent.name == "differential":
        item.add_marker("slow")


@pytest.fixture(params=["cpu", "cuda", "custatevec"])
def backend_name(request):
    return require_backend(request.param)


@pytest.fixture
def gpu():
    """Skips the test where the cuda back end cannot run."""
    require_backend("cuda")


@pytest.fixture(params=["double", "single"])
def precision(request):
    return request.param


@pytest.fixture
def machine(backend_name, precision):
    from simulator.distributed.world import World
    from simulator.engine.machine.machine import Machine

    return Machine.open(World.alone(), backend_name, precision)


@pytest.fixture(scope="session")
def outside_circuits():
    folder = os.environ.get("SIMULATOR_TEST_CIRCUITS")
    if not folder:
        pytest.skip("SIMULATOR_TEST_CIRCUITS is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def launcher():
    """The words that start mpirun: $SIMULATOR_TEST_MPIRUN, or the one nearest to this Python."""
    if words := os.environ.get("SIMULATOR_TEST_MPIRUN"):
        return shlex.split(words)
    found = shutil.which("mpirun", path=Path(sys.executable).parent) or shutil.which("mpirun")
    if not found:
        pytest.skip("there is no mpirun")
    return [found]


@pytest.fixture(scope="session")
def launch_environment():
    # Open MPI's settings, which MPICH ignores: more ranks than cores, run by root in a container.
    return {
        **os.environ,
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        # Lets the ranks import tests.support.
        "PYTHONPATH": os.pathsep.join(
            filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[1])])
        ),
    }


@pytest.fixture(scope="session")
def mpirun(launcher, launch_environment):
    """`mpirun(ranks, *python_args, timeout=120, input="", env={}, cwd=None)`, with text output."""

    def launch(ranks, *python_args, timeout=120, input="", env=None, cwd=None):
        command = [*launcher, "-np", str(ranks), sys.executable, *map(str, python_args)]
        with subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=cwd,
            env={**launch_environment, **(env or {})},
        ) as process:
            try:
                stdout, stderr = process.communicate(input, timeout)
            finally:
                # Unlike a kill, this lets the launcher end its ranks.
                process.terminate()
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    return launch


@pytest.fixture(scope="session")
def on_ranks(mpirun, tmp_path_factory):
    """`on_ranks(ranks, function, *arguments, env={})` returns what each rank's call returned."""

    def call(ranks, function, *arguments, env=None):
        mailbox = tmp_path_factory.mktemp("ranks")
        (mailbox / "call").write_bytes(pickle.dumps((function, arguments)))
        done = mpirun(ranks, "-m", "tests.support.rank_checks", mailbox, env=env, timeout=550)
        assert done.returncode == 0, done.stdout + done.stderr
        return [pickle.loads((mailbox / f"result-{rank}").read_bytes()) for rank in range(ranks)]

    return call


@pytest.fixture
def check_on_ranks(on_ranks, backend_name, request):
    """`check_on_ranks(ranks)` runs the checks of a module, by default the test's, in one launch.

    Each runs once for each way of `sharing`: "chosen" deals rows out to the ranks where the engine
    would, and "split" splits every state.
    """

    def check(ranks, module=request.module.__name__, sharing=("chosen", "split")):
        on_ranks(ranks, run_checks, module, backend_name, sharing)

    return check


@pytest.fixture
def empty_caches():
    caches.clear()
    yield
    caches.set_budget(caches.BUDGET)


@pytest.fixture
def early_search(monkeypatch):
    """Has the CPU look for a sector in short circuits too, whose dense states are quick oracles."""
    from simulator.engine import sector_choice

    monkeypatch.setattr(sector_choice, "_CPU", sector_choice._CPU._replace(least_work=0))


@pytest.fixture
def cli(monkeypatch, capsys):
    """`cli(*arguments, input=b"")` runs `python -m simulator` in this process, with text output."""
    from simulator.cli.main import main

    def call(*arguments, input=b""):
        monkeypatch.setattr(sys, "argv", ["simulator", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input)))
        status = 0
        try:
            with warnings.catch_warnings():
                main()
        except SystemExit as request:
            status = request.code
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return call

"""Every rank runs every test. One that takes `setup` or `route` runs on all that work here."""

import shutil
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest

from simulator import MachineError
from simulator.distributed.failure import fail
from simulator.distributed.world import World

from . import skips
from .lockstep import Lockstep, silence
from .setups import GPU_TRANSPORTS, usable

pytest.register_assert_rewrite(f"{__package__}.states")


def pytest_addoption(parser):
    parser.addoption(
        "--require-gpu", action="store_true", help="fail, not skip, if the ranks cannot use a GPU"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    try:
        world = World.of()
    except MachineError as error:
        message = f"error: {error}"
        fail(lambda: print(message, file=sys.stderr), error.exit_status)
    skips.register(config)
    config.addinivalue_line("filterwarnings", "ignore:.* ranks stand idle")
    if world.size > 1:
        config.pluginmanager.register(Lockstep(world))
    if world.rank > 0:
        silence(config)


def pytest_report_header():
    world = World.of()
    return f"ranks: {world.size}, nodes: {len(set(world.nodes))}"


def pytest_generate_tests(metafunc):
    """`setup` is each back end and precision, and `route` each of those with each transport."""
    for name, transports in (("setup", ["auto"]), ("route", GPU_TRANSPORTS)):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, usable(transports), ids="-".join)


def pytest_itemcollected(item):
    # pytest-mpi skips marked tests without its flags, and unmarked ones with this flag.
    if item.config.getoption("only_mpi", False):
        item.add_marker("mpi")


@pytest.fixture
def world():
    return World.of()


@pytest.fixture
def rank_bits(world):
    return world.size.bit_length() - 1


@pytest.fixture
def several_ranks(world):
    if world.size == 1:
        pytest.skip("this needs several ranks. Start the tests with mpirun.")


@pytest.fixture
def machine(setup):
    return setup.open()


@pytest.fixture
def rng(request):
    """The same numbers on every rank, and in every run."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def shared_folder(world):
    folder = Path(world.broadcast(tempfile.mkdtemp() if world.rank == 0 else None))
    try:
        if not all(world.gather_all(folder.is_dir())):
            pytest.skip("the nodes share no temporary folder. Name one in TMPDIR.")
        yield folder
        world.barrier()
    finally:
        if world.rank == 0:
            shutil.rmtree(folder)

"""What the package knows of its build, and the parts that it refuses to load."""

import dataclasses
import hashlib
import pickle
import sys
from importlib import metadata

import pytest

import simulator
from simulator.build_facts import BuildError, build_facts
from tests.support.package_copy import PackageCopy

IMPORT_CORE = "from simulator import _core"
LOAD_BINDING = "from simulator.distributed.mpi.binding import load_binding; load_binding()"
BELL = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[12]; h q[0]; cx q[0], q[11];'


@pytest.fixture
def package(tmp_path):
    return PackageCopy(tmp_path / "site")


def refusal(done):
    *_, last = done.stderr.splitlines()
    assert last.startswith("simulator.build_facts.BuildError: ")
    return last


def test_build_records_its_version_python_and_compiler():
    facts = build_facts()
    assert facts.python == "{}.{}".format(*sys.version_info)
    assert facts.compiler.split()[-1][0].isdigit()
    assert bool(facts.cuda_version) == bool(facts.cuda_architectures) != bool(facts.cuda_absence)
    for installed in metadata.distributions(name="statevector-simulator"):
        assert simulator.__version__ == installed.version


def test_cuda_kernels_load_whether_or_not_there_is_a_driver():
    if not build_facts().cuda_version:
        pytest.skip(f"there are no CUDA kernels, because {build_facts().cuda_absence}")
    assert callable(simulator._cuda.visible_devices)


def test_undamaged_copy_loads(package):
    done = package.python("-c", f"{IMPORT_CORE}; print(_core.__file__)")
    assert done.stdout.strip() == str(package.extension("_core")), done.stderr


def test_extension_from_another_build_is_named_as_stale(package):
    package.make_stale("_core")
    assert f"{package.extension('_core')} is stale" in refusal(package.python("-c", IMPORT_CORE))


def test_extension_that_shadows_the_installed_one_is_named(package, tmp_path):
    stray = tmp_path / "_core.so"
    stray.touch()
    code = f"import simulator; simulator.__path__.insert(0, {str(tmp_path)!r}); {IMPORT_CORE}"
    assert f"{stray} is from another build and shadows" in refusal(package.python("-c", code))


def test_sources_that_shadow_the_installed_package_are_named(package, tmp_path):
    sources = PackageCopy(tmp_path / "src")
    (sources.folder / "_build_facts.json").unlink()
    message = refusal(
        sources.python("-c", IMPORT_CORE, PYTHONPATH=f"{sources.root}:{package.root}")
    )
    assert f"imported from {sources.folder}" in message
    assert f"shadows the installed package in {package.folder}" in message


def test_build_for_another_python_says_so(package):
    package.extension("_core").rename(package.folder / "_core.cpython-399-x86_64-linux-gnu.so")
    package.change_facts(python="3.99")
    assert "was built for Python 3.99" in refusal(package.python("-c", IMPORT_CORE))


def test_damaged_record_is_named(package):
    package.replace(package.folder / "_build_facts.json", b'{"version": ')
    assert "_build_facts.json is damaged" in refusal(package.python("-c", IMPORT_CORE))


def test_editable_install_is_stale_once_its_cpp_changes(package, tmp_path):
    source = tmp_path / "kernel.cpp"
    source.write_bytes(b"int one;")
    digest = hashlib.sha256(b"int one;").hexdigest()
    package.change_facts(checkout=str(tmp_path), sources={source.name: digest})
    assert package.python("-c", IMPORT_CORE).returncode == 0
    source.write_bytes(b"int two;")
    assert f"{source} has changed" in refusal(package.python("-c", IMPORT_CORE))


def test_binding_for_another_mpi_than_mpi4pys_is_named(package):
    foreign = dataclasses.replace(build_facts().mpi[0], family="other")
    package.change_facts(mpi=[dataclasses.asdict(foreign)])
    message = refusal(package.python("-c", LOAD_BINDING))
    assert "has an MPI binding only for an MPI with an ABI of its own" in message
    assert "MPICC=" in message


def test_build_without_mpi_runs_one_rank_and_refuses_several(package, mpirun, tmp_path):
    package.change_facts(mpi=[])
    circuit = tmp_path / "bell.qasm"
    circuit.write_text(BELL)
    command = ("-m", "simulator", "run", circuit, "--backend", "cpu")
    alone = package.python(*command, MPI4PY_LIBMPI="/no/libmpi.so")
    assert alone.returncode == 0, alone.stderr
    assert "100000000001" in alone.stdout

    together = mpirun(2, *command, env=package.env)
    assert together.returncode == 3
    assert together.stderr.count("SIMULATOR_MPI=OFF") == 1
    assert "100000000001" not in together.stdout


def test_build_error_keeps_its_words_on_the_way_to_another_rank():
    assert (
        str(pickle.loads(pickle.dumps(BuildError("it broke", "Mend it.")))) == "it broke. Mend it."
    )

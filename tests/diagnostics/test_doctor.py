"""`doctor`, on sound and on broken installations."""

import json
import socket

import pytest

from simulator.build_facts import build_facts
from simulator.diagnostics.finding import Finding, Status
from simulator.diagnostics.link_speeds import Speed, draw_matrix, summarize
from simulator.diagnostics.probes import JOB_PROBES
from simulator.diagnostics.report import obstacle
from tests.support.package_copy import PackageCopy

DOCTOR = ("-m", "simulator", "doctor")
MISBEHAVE = """
import ctypes, time
from simulator.diagnostics import installation, isolation, live, mpi_stack

def crash(*_):
    print("last words", flush=True)
    ctypes.string_at(0)

def abort():
    from mpi4py import MPI
    MPI.COMM_WORLD.Abort(7)
"""
SMALL_RUNS = """
from simulator.diagnostics import scaling
scaling._SHARD_BITS = dict.fromkeys((True, False), 12)
"""
GARBLE_ONE_RANK = """
from simulator.distributed.links.transport import Transport
exchange = Transport.exchange

def garble(self, shard, *rest):
    exchange(self, shard, *rest)
    if shard.size > 1 << 20:
        shard[0, -1] += self._world.rank
    elif shard.size == 1 << 11:
        shard[0, 5] *= 1 - 2 * self._world.rank

Transport.exchange = garble
"""


@pytest.fixture
def package(tmp_path):
    return PackageCopy(tmp_path)


def checks(done):
    # A launcher may add remarks of its own.
    assert "{" in done.stdout, done.stderr
    return json.JSONDecoder().raw_decode(done.stdout, done.stdout.index("{"))[0]["checks"]


def failures(report):
    assert all(check["remedy"] for check in report.values() if check["status"] == "failed")
    return {name: check["detail"] for name, check in report.items() if check["status"] == "failed"}


def test_launch_gives_one_report_with_each_rank_link_and_scaled_run(package, mpirun, tmp_path):
    package.run_at_startup(SMALL_RUNS)
    file = tmp_path / "report.json"
    done = mpirun(3, *DOCTOR, "--json", "--require", "mpi", "--report", file, env=package.env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(file.read_text()) == json.loads(done.stdout)
    report = json.loads(done.stdout)["checks"]
    places = [(row["rank"], row["host"]) for row in report["ranks"]["data"]["ranks"]]
    assert places == [(rank, socket.gethostname()) for rank in range(3)]
    assert report["host transport"]["data"]["bytes_sent"] == 32 << 20
    assert report["host transport"]["data"]["seconds"] > 0
    assert report["CUDA-aware MPI"]["data"]["verdict"] in ("yes", "no")
    assert report["MPI launch"]["data"]["thread_level"] == "multiple"
    pairs = report["links"]["data"]["pairs"]
    assert [pair["ranks"] for pair in pairs] == [[0, 1], [0, 2], [1, 2]]
    assert all(pair["bytes_per_second"] > 0 for pair in pairs)
    runs = report["scaling"]["data"]["runs"]
    shapes = [(run["ranks"], run["qubits"], run["exchanges"] > 0) for run in runs]
    assert shapes == [(1, 12, False), (2, 12, True), (2, 13, True)]
    assert report["scaling"]["status"] == "ok"


def test_link_matrix_shows_each_pairs_link_and_speed():
    speeds = [Speed((0, 1), "peer", 2.456e11), Speed((0, 2), "nccl", 9.96e9)]
    speeds += [Speed((1, 2), "nccl", 1.26e9)]
    assert [line.split() for line in draw_matrix(speeds, 3)] == [
        ["0", "1", "2"],
        ["0", "-", "p246", "n10"],
        ["1", "p246", "-", "n1.3"],
        ["2", "n10", "n1.3", "-"],
    ]
    assert summarize(speeds)[1] == "n is nccl: 1.26 to 9.96 GB/s, slowest between ranks 1 and 2"


def test_report_that_cannot_be_written_is_refused_before_any_probe(cli, tmp_path):
    done = cli("doctor", "--report", tmp_path / "no/report.json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--report cannot write" in done.stderr


def test_gpu_launch_tests_each_transport_that_is_safe(gpu, mpirun):
    done = mpirun(2, *DOCTOR, "--json", "--require", "cuda,mpi")
    assert done.returncode == 0, done.stdout + done.stderr
    report = checks(done)
    assert failures(report) == {}
    uuids = {device["uuid"] for device in report["GPUs"]["data"]["devices"]}
    assert {row["gpu"] for row in report["ranks"]["data"]["ranks"]} <= uuids
    for name in ("staged", "peer", "auto"):
        assert report[f"{name} transport"]["status"] == "ok"
    assert report["cuBLAS"]["status"] == report["cuSOLVER"]["status"] == "ok"
    aware = report["CUDA-aware MPI"]["data"]["verdict"] == "yes"
    assert [pair["link"] for pair in report["links"]["data"]["pairs"]] == ["peer"]
    assert report["cuda-mpi transport"]["status"] == ("ok" if aware else "skipped")


def test_unmet_requirement_gives_status_3_after_a_plain_table(mpirun):
    done = mpirun(2, *DOCTOR, "--require", "mpi, cuda", env={"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 3
    assert done.stderr.count('error: required, but not working: cuda (see "cuda back end").') == 1
    assert done.stdout.count("cuda: no, mpi: yes, cuda-aware-mpi: ") == 1
    assert "\x1b" not in done.stdout


def test_unknown_requirement_is_bad_input(package):
    done = package.python(*DOCTOR, "--require", "gpu")
    assert done.returncode == 2
    assert "Choose from cuda, mpi, cuda-aware-mpi" in done.stderr


def test_broken_installation_gets_a_whole_report(package):
    package.make_stale("_core")
    (package.root / "numpy.py").write_text("raise ImportError('\\x1b[31m[bold]\\x01 wrong ABI')")
    done = package.python(*DOCTOR, MPI4PY_LIBMPI="/no/libmpi.so")
    assert done.returncode == 0, done.stderr
    text = " ".join(done.stdout.split())
    assert r"dependencies failed numpy does not load: [bold]\x01 wrong ABI" in text
    assert "is stale: it is left over from another build -> Reinstall" in text
    assert "MPI library failed" in text
    assert text.endswith("cuda: no, mpi: no, cuda-aware-mpi: no")


def test_probes_that_crash_or_hang_are_findings_and_the_rest_still_run(package):
    package.run_at_startup(
        MISBEHAVE
        + "mpi_stack.awareness = crash\n"
        + "installation.system = lambda: (isolation.signal.alarm(1), time.sleep(100))\n"
    )
    report = checks(package.python(*DOCTOR, "--json"))
    assert "hung" in failures(report)["system"]
    assert failures(report)["CUDA-aware MPI"].startswith(
        "the probe crashed: Segmentation fault\nlast words"
    )
    assert report["cpu back end"]["status"] == "ok"


@pytest.mark.parametrize("death", ["crash", "abort"])
def test_death_of_every_rank_of_a_launch_is_a_finding(package, mpirun, death):
    package.run_at_startup(MISBEHAVE + f"live.ranks = {death}")
    report = checks(mpirun(2, *DOCTOR, "--json", env=package.env))
    assert failures(report)["ranks"].startswith("the probe ")
    assert report["cpu back end"]["status"] == "ok"
    assert report["host transport"]["status"] == "skipped"


def test_transfer_that_changes_one_amplitude_on_another_rank_fails(package, mpirun, tmp_path):
    package.run_at_startup(SMALL_RUNS + GARBLE_ONE_RANK)
    options = "--json", "--require", "mpi", "--report", tmp_path / "report.json"
    done = mpirun(2, *DOCTOR, *options, env=package.env | {"CUDA_VISIBLE_DEVICES": ""})
    assert "arrived changed" in failures(checks(done))["host transport"]
    assert "scaling" in failures(checks(done))
    runs = checks(done)["scaling"]["data"]["runs"]
    assert [run["error"] > 1e-3 for run in runs] == [False, True, False]
    assert done.returncode == 3


def test_launcher_of_another_mpi_is_named(mpirun):
    libraries = {mpi.family: mpi.library for mpi in build_facts().mpi}
    if (
        "openmpi" not in libraries
        or mpirun(1, "-c", "import os; os.environ['PMI_SIZE']").returncode
    ):
        pytest.skip("this needs MPICH's mpirun and Open MPI's library")
    env = {"MPI4PY_LIBMPI": libraries["openmpi"]}
    done = mpirun(2, *DOCTOR, "--json", "--require", "mpi", env=env)
    assert done.returncode == 3
    report = checks(done)
    assert "2 separate jobs" in failures(report)["MPI launch"]
    assert "_mpi_openmpi" in report["MPI binding"]["detail"]


@pytest.mark.parametrize(
    ("verdict", "status", "live_probe", "blocked_by"),
    [
        ("yes", "ok", "ok", None),
        ("yes", "ok", "skipped", None),
        ("yes", "ok", "failed", "GPU buffers in MPI"),
        ("unknown", "warning", "ok", None),
        ("unknown", "warning", "skipped", "CUDA-aware MPI"),
        ("no", "absent", "skipped", "CUDA-aware MPI"),
    ],
)
def test_live_probe_outweighs_what_mpi_says_of_itself(verdict, status, live_probe, blocked_by):
    findings = {probe.name: Finding(Status.OK, "") for probe in JOB_PROBES}
    findings["CUDA-aware MPI"] = Finding(Status(status), "", data={"verdict": verdict})
    findings["GPU buffers in MPI"] = Finding(Status(live_probe), "")
    assert obstacle(findings, "cuda-aware-mpi") == blocked_by

"""`python -m simulator plan`."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import simulator
from tests.support.reading import all_alive

ROOT = Path(__file__).parents[2]
WORK = ("qubits", "active_ranks", "backend", "passes", "exchanges", "bytes_sent", "shard_bytes")
WORK += ("representation", "simulated_amplitudes", "ranks_per_state")


def ladder(qubits):
    rings = (
        f"ry(0.{n}) q; for int i in [0:{qubits - 1}] cx q[i], q[(i + {n}) % {qubits}];"
        for n in (1, 2, 3)
    )
    return f"qubit[{qubits}] q; reset q; {' '.join(rings)}"


def planned(cli, text, *options):
    done = cli("plan", "-", "--json", *options, input=text.encode())
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_plan_equals_run(cli, mpirun, ranks, *options):
    done = mpirun(ranks, "-m", "simulator", "run", "-", "--json", *options, input=ladder(18))
    assert done.returncode == 0, done.stderr
    ran, plan = json.loads(done.stdout), planned(cli, ladder(18), "--ranks", ranks, *options)
    assert {name: plan[name] for name in WORK} == {name: ran[name] for name in WORK}
    assert plan["exchanges"] > 0
    assert not plan["branches"]


def test_a_plan_equals_the_real_run(cli, mpirun, backend_name):
    assert_plan_equals_run(cli, mpirun, 4, "--backend", backend_name, "--precision", "single")


def test_a_plan_chooses_the_back_end_and_the_idle_ranks_as_the_run_does(cli, mpirun):
    assert_plan_equals_run(cli, mpirun, 3)


def test_fifty_qubits_on_65536_gpus_are_planned_with_no_gpu_mpi_or_memory():
    options = ["--ranks=65536", "--ranks-per-node=8", "--backend=cuda", "--json"]
    command = [sys.executable, "-X", "importtime", "-m", "simulator", "plan", "-", *options]
    done = subprocess.run(command, input=ladder(50), capture_output=True, text=True, check=True)
    plan = json.loads(done.stdout)
    assert (plan["qubits"], plan["ranks"], plan["shard_bytes"]) == (50, 65536, 16 << 34)
    assert 0 < plan["peak_bytes"] - plan["shard_bytes"] <= 512 << 20
    assert 0 < plan["bytes_sent"] < plan["exchanges"] * plan["shard_bytes"]
    loaded = {line.split()[-1].split(".")[0] for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"cupy", "mpi4py"}


def test_text_gives_sizes_in_units_and_warns_of_idle_ranks(cli):
    options = ["--ranks", 12, "--ranks-per-node", 4, "--backend", "cuda"]
    done = cli("plan", "-", *options, input=ladder(33).encode())
    assert "12 ranks (4 idle), 4 per node" in done.stdout
    assert "16.0 GiB per shard" in done.stdout
    assert done.stderr.startswith("warning: 4 of 12 ranks")


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        (["--gpu-memory", "80 GB"], 16),
        (["--gpu-memory", "80GB", "--precision", "single"], 8),
        (["--gpu-memory", "64GiB"], 32),
        (["--gpu-memory", "1.5TiB"], 1),
        (["--gpu-memory", "80GB", "--ranks", 64], 64),
    ],
)
def test_the_fewest_gpus_that_hold_shard_and_buffers_are_chosen(cli, options, ranks):
    plan = planned(cli, all_alive(36), *options)
    assert (plan["ranks"], plan["active_ranks"], plan["backend"]) == (ranks, ranks, "cuda")


def test_qubits_that_take_turns_need_one_gpu_unless_the_whole_state_is_planned(cli):
    text, memory = "qubit[36] q; h q;", ["--gpu-memory", "80GB", "--representation", "dense"]
    assert planned(cli, text, *memory)["simulated_qubits"] == 1
    assert "alive at once" in cli("plan", "-", *memory, input=text.encode()).stdout
    assert planned(cli, text, *memory, "--shots", 0)["ranks"] == 16


@pytest.mark.parametrize(
    ("options", "advice"),
    [(["80GB", "--ranks", 4], "Use 16 ranks"), (["1MB"], "Give each rank more memory")],
)
def test_a_job_that_does_not_fit_is_refused_with_advice(cli, options, advice):
    done = cli("plan", "-", "--gpu-memory", *options, input=all_alive(36).encode())
    assert (done.returncode, done.stdout) == (3, "")
    assert advice in done.stderr


def test_noise_takes_trajectories_where_a_density_matrix_would_not_fit(cli):
    options = ["--depolarizing", "0.1,0.1", "--shots", 10**7, "--gpu-memory"]
    methods = [planned(cli, ladder(13), *options, size)["method"] for size in ("2GB", "1GB")]
    assert methods == ["density_matrix", "trajectories"]


def test_the_modelled_time_is_that_of_the_bytes_at_the_given_speeds(cli):
    def plan(per_node, *speeds):
        options = ["--backend", "cuda", "--ranks", 4, "--ranks-per-node", per_node, *speeds]
        found = planned(cli, ladder(24), *options)
        exchanges = found["modelled_exchange_seconds"]
        return found["modelled_seconds"] - exchanges, exchanges, found["bytes_sent"] / 1e9

    links = ["--node-speed", "50 GB/s", "--network-speed", 5]
    passes, exchanges, gigabytes = plan(4, *links, "--memory-speed", 1000)
    assert exchanges == pytest.approx(gigabytes / 50) and gigabytes > 0
    assert plan(4, "--memory-speed", 500)[0] == pytest.approx(2 * passes)
    _, exchanges, gigabytes = plan(1, *links)
    assert exchanges == pytest.approx(gigabytes / 5)
    _, exchanges, gigabytes = plan(2, *links)
    assert gigabytes / 50 < exchanges < gigabytes / 5


def test_a_light_pass_is_modelled_as_one_read_and_write_of_the_state(cli):
    plan = planned(cli, "qubit[12] q; h q;", "--backend", "cuda", "--memory-speed", 1)
    assert plan["passes"] == 1
    assert plan["modelled_seconds"] == pytest.approx(2 * 16 * 2**12 / 1e9, rel=0.1)


def test_the_time_is_marked_as_modelled_or_left_out(cli):
    text = ladder(20).encode()
    assert "modelled and not measured" in cli("plan", "-", input=text).stdout
    assert "not modelled" in cli("plan", "-", "--backend", "custatevec", input=text).stdout
    assert planned(cli, ladder(20), "--backend", "custatevec")["modelled_seconds"] is None


def rise_in_resident_memory(text, path):
    circuit = simulator.loads(text)
    simulator.run(simulator.loads("qubit[8] q; h q;"), backend="cpu")
    before = psutil.Process().memory_info().rss
    state = simulator.run(circuit, backend="cpu", shots=1024).state
    state.expval(f"X0 Y{circuit.qubits - 1}")
    state.save(path)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10) - before


def test_peak_bytes_bounds_the_measured_peak(cli, on_ranks, tmp_path):
    peaks = on_ranks(2, rise_in_resident_memory, ladder(25), tmp_path / "state.npy")
    plan = planned(cli, ladder(25), "--ranks", 2, "--backend", "cpu")
    # So a second copy of the shard would be noticed.
    assert plan["peak_bytes"] < 2 * plan["shard_bytes"]
    for peak in peaks:
        assert plan["shard_bytes"] <= peak <= plan["peak_bytes"]


def test_a_circuit_that_branches_is_planned_along_one_path(cli):
    text = "qubit[2] q; bit c; while (!c) { h q; c = measure q[0]; } x q;"
    plan = planned(cli, text)
    assert plan["branches"]
    assert plan["passes"] >= 2
    assert "one path" in cli("plan", "-", input=text.encode()).stdout


@pytest.mark.parametrize(
    ("text", "options", "word"),
    [
        ("qubit q; h q;", ["--ranks", 0], "--ranks"),
        ("qubit q; h q;", ["--ranks-per-node", 0], "--ranks-per-node"),
        ("qubit q; h q;", ["--gpu-memory", 80], "--gpu-memory is '80', with no unit"),
        ("qubit q; h q;", ["--node-speed", 0], "--node-speed takes"),
        ("qubit q; h q;", ["--memory-speed", "nan"], "--memory-speed takes"),
        ("qubit q; h q;", ["--network-speed", "400Gb/s"], "gigabits by 8"),
        (all_alive(300), ["--representation", "dense"], "300 qubits"),
        ("qubit q;\nhadamard q;", [], ":2"),
    ],
)
def test_what_cannot_be_planned_is_refused(cli, text, options, word):
    done = cli("plan", "-", *options, input=text.encode())
    assert (done.returncode, done.stdout) == (2, "")
    assert word in done.stderr


def test_under_mpirun_one_rank_prints_the_plan(mpirun):
    done = mpirun(2, "-m", "simulator", "plan", ROOT / "examples" / "ghz.qasm", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["qubits"] == 12

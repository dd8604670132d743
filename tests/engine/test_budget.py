"""A job that cannot fit is refused before it allocates, with its need, the supply and a way out."""

import math
import subprocess
import sys
import types
import weakref

import numpy as np
import pennylane as qml
import psutil
import pytest

import simulator
from simulator import OutOfMemoryError, host_memory
from simulator.backends.choice import Gpu
from simulator.distributed import cgroups
from simulator.distributed.world import World
from simulator.engine.machine import budget
from simulator.engine.machine.machine import Machine
from simulator.engine.state.sharded import ShardedState
from tests.support.reading import all_alive

MIB, GIB = 1 << 20, 1 << 30
DOUBLE = np.dtype(np.complex128)


@pytest.fixture
def host_with(monkeypatch):
    """Gives a CPU machine whose host has so many bytes available, nearly all of them page cache."""

    def make(available):
        memory = types.SimpleNamespace(available=available, free=MIB)
        monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
        return Machine.open(World(), "cpu")

    return make


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_a_state_that_fits_without_its_buffers_is_refused(host_with):
    with pytest.raises(OutOfMemoryError) as refusal:
        ShardedState(host_with(GIB + 100 * MIB), 26)
    message = str(refusal.value)
    assert "26 qubits in complex128 need 1.2 GiB (shard 1.0 GiB, buffers 192.0 MiB)" in message
    assert "has 1.1 GiB free. At most 25 qubits fit." in message
    assert message.endswith("or the same ranks with --precision single.")


def test_a_full_page_cache_causes_no_refusal(host_with):
    assert host_with(2 * GIB).fits(26, 0)


def test_an_integrated_gpu_has_the_hosts_memory_with_its_page_cache(host_with):
    pools = budget.gpu_pools(host_with(GIB).world, Gpu(0, "GPU-0", "Orin", integrated=True), MIB)
    assert budget.tightest([pools]).share == GIB


def test_a_shard_that_is_not_yet_written_counts_as_used(host_with):
    machine = host_with(2 * GIB)
    state = ShardedState(machine, 26)
    assert not machine.fits(26, 0)
    state.overwrite()
    assert machine.fits(26, 0), "once it is written, the host's own figure includes it"
    state = ShardedState(machine, 26)
    state.close()
    assert machine.fits(26, 0)


def test_ranks_that_share_a_gpu_split_what_it_has():
    shared, own = budget.Pool("a", "GPU 0", 60 * GIB), budget.Pool("b", "GPU 1", 30 * GIB)
    supply = budget.tightest([[shared], [own], [shared], [], [shared]])
    assert (supply.share, str(supply)) == (20 * GIB, "GPU 0 has 60.0 GiB free for 3 ranks")


def test_the_advice_names_rank_counts_that_fit():
    request = budget.MemoryRequest(34, 1, 1, DOUBLE, "cuda")
    assert request.advise(78 * GIB) == (
        "At most 33 qubits fit. Use 4 ranks on GPUs with 78.0 GiB each, "
        "or the same ranks with --precision single."
    )
    assert "Use 64 ranks on GPUs with 78.0 GiB each, or 32 with" in request._replace(
        qubits=38
    ).advise(78 * GIB)
    assert request.advise(MIB) == "Free some memory, or run fewer ranks there."


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_buffers_never_exceed_512_mib(backend):
    assert 0 < budget.buffer_bytes(64 * GIB, 512, backend == "cuda") <= 512 * MIB


@pytest.mark.parametrize("qubits", [63, 64, 65, 300])
def test_sizes_past_64_bits_are_refused_like_any_other(machine, qubits):
    with pytest.raises(OutOfMemoryError, match=rf"{qubits} qubits .* At most \d\d qubits fit"):
        ShardedState(machine, qubits)


def test_a_dropped_state_frees_its_shard_at_once(machine):
    shard = weakref.ref(ShardedState(machine, 10).shard)
    assert shard() is None


def test_the_limits_of_a_version_2_cgroup_and_its_parents_count(tmp_path):
    write_files(
        tmp_path,
        {
            "cgroup": "0::/job/step\n",
            "mountinfo": f"31 25 0:27 / {tmp_path}/groups rw shared:9 - cgroup2 cgroup2 rw\n",
            "groups/job/step/memory.max": "max\n",
            "groups/job/step/cpu.max": "max 100000\n",
            "groups/job/cpu.max": "250000 100000\n",
            "groups/job/memory.max": "9000\n",
            "groups/job/memory.current": "8900\n",
            "groups/job/memory.stat": "anon 900\nactive_file 3000\ninactive_file 5000\n",
        },
    )
    assert list(cgroups.memory_left(tmp_path)) == [(tmp_path / "groups/job", 8100)]
    assert cgroups.cpu_quota(tmp_path) == 2.5


def test_the_limits_of_a_containers_version_1_cgroup_count(tmp_path):
    write_files(
        tmp_path,
        {
            "cgroup": "5:memory:/box/1\n3:cpu,cpuacct:/box/1\n",
            "mountinfo": f"31 25 0:27 /box/1 {tmp_path}/memory rw - cgroup cgroup rw,memory\n"
            f"32 25 0:28 /box/1 {tmp_path}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n",
            "cpu/cpu.cfs_quota_us": "-1\n",
            "cpu/cpu.cfs_period_us": "100000\n",
            "memory/memory.limit_in_bytes": "9000\n",
            "memory/memory.usage_in_bytes": "7000\n",
            "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 4000\n",
        },
    )
    assert list(cgroups.memory_left(tmp_path)) == [(tmp_path / "memory", 6000)]
    assert cgroups.cpu_quota(tmp_path) == math.inf


def test_an_address_space_limit_is_named_with_exit_status_3(tmp_path):
    file = tmp_path / "big.qasm"
    file.write_text(all_alive(27))
    limited = ["bash", "-c", 'ulimit -v 2097152; OPENBLAS_NUM_THREADS=1 exec "$@"', "bash"]
    command = [*limited, sys.executable, "-m", "simulator", "run", file, "--backend", "cpu"]
    job = subprocess.run(command, capture_output=True, text=True)
    assert job.returncode == 3
    assert "address-space limit (ulimit -v)" in job.stderr
    assert "At most 26 qubits fit" in job.stderr


def test_ranks_that_share_a_node_add_up_their_needs(mpirun, tmp_path):
    file = tmp_path / "big.qasm"
    file.write_text(all_alive(45))
    job = mpirun(2, "-m", "simulator", "run", file, "--backend", "cpu")
    assert job.returncode == 3
    assert job.stderr.count("256.0 TiB on each of 2 ranks") == 1
    assert "free for 2 ranks" in job.stderr


def test_the_width_of_the_registers_counts(host_with):
    circuit = simulator.loads("qubit q; bit[65000] c; h q; c[0] = measure q;")
    result = simulator.run(circuit, shots=100_000, backend="cpu")
    host_with(GIB)
    assert sum(result.counts.values()) == 100_000
    with pytest.raises(OutOfMemoryError, match="100,000 samples of 65,000 classical bits"):
        _ = result.samples


def test_a_copy_at_a_fork_leaves_room_for_the_readout(monkeypatch):
    asked = []
    monkeypatch.setattr(Machine, "fits", lambda *request, **_: asked.append(request[4:]))

    @qml.qnode(qml.device("simulator.qubit", wires=19, backend="cpu"), diff_method=None)
    def variance():
        qml.H(0)
        qml.cond(qml.measure(0), qml.X)(1)
        qml.H(2)
        return qml.var(qml.sum(*[qml.Z(i) @ qml.X(i + 1) for i in range(18)]))

    assert variance() == pytest.approx(18)
    assert asked[-1] == (2,)


def test_a_gpus_memory_is_not_counted_as_the_hosts_too(tmp_path, host_with, monkeypatch):
    def meminfo(free, cached):
        sizes = {"MemTotal": 1 << 40, "MemFree": free, "Active(file)": cached, "Shmem": GIB}
        return "".join(f"Node 0 {name}:   {size >> 10} kB\n" for name, size in sizes.items())

    files = {"node0/cpulist": "0-71\n", "node0/meminfo": meminfo(100 * GIB, 15 * GIB)}
    write_files(tmp_path, files | {"node1/cpulist": "\n", "node1/meminfo": meminfo(94 * GIB, 0)})
    monkeypatch.setattr(host_memory, "_NODES", tmp_path)
    monkeypatch.setattr(cgroups, "memory_left", tuple)
    with pytest.raises(OutOfMemoryError, match=r"has 115\.0 GiB free"):
        host_with(209 * GIB).require_host(128 * GIB, "this")
    monkeypatch.setattr(host_memory, "_NODES", tmp_path / "absent")
    assert host_memory.available_bytes() == 209 * GIB


def test_derivatives_that_would_not_fit_are_refused_before_any_run(host_with):
    text = "input float a; qubit q; for int i in [1:2000] rx(a) q;"
    host_with(100 * MIB)
    with pytest.raises(OutOfMemoryError, match="keeping 4,000,000 derivatives"):
        simulator.estimate(
            simulator.loads(text),
            "Z0",
            inputs=[{"a": 0.1}] * 2000,
            gradient=True,
            noise=simulator.Noise(0.01),
        )

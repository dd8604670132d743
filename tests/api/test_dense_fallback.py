"""What fits as dense states still runs when a sector could be chosen."""

import numpy as np
import pytest

import simulator
from benchmarks.support import particles

pytestmark = pytest.mark.usefixtures("early_search")

QUBITS = 18
# On the CPU a cap counts amplitudes alone, so this holds one dense state and nothing more.
ONE_STATE = {"backend": "cpu", "gpu_memory": 16 << QUBITS}
TURN = simulator.loads(f"qubit[{QUBITS}] q; h q;")


def xxz(qubits, steps):
    gates = particles.xxz_steps(qubits, steps, np.random.default_rng(0))
    return simulator.loads(particles.qasm(qubits, gates))


CIRCUITS = {"flips": simulator.loads(f"qubit[{QUBITS}] q; x q;"), "hops": xxz(QUBITS, 3)}


@pytest.mark.parametrize("name", CIRCUITS)
@pytest.mark.parametrize("room", [1, 1.1, 1.5])
def test_a_state_can_be_saved_and_consumed_in_the_room_of_a_dense_one(name, room, tmp_path):
    options = {"backend": "cpu", "gpu_memory": int(room * (16 << QUBITS))}
    first = simulator.run(CIRCUITS[name], **options)
    first.state.save(tmp_path / "state.npy")
    with simulator.run(TURN, initial_state=first.state, consume=True) as second:
        found = second.state.amplitudes([0])[0]
    assert found == pytest.approx(np.load(tmp_path / "state.npy").sum() / 2 ** (QUBITS / 2))


def test_a_sector_is_taken_in_that_room_if_the_state_is_not_kept_or_could_not_be_dense():
    assert simulator.sample(CIRCUITS["hops"], **ONE_STATE).stats.representation == "sector"
    with simulator.run(xxz(QUBITS + 2, 3), **ONE_STATE) as result:
        assert result.stats.representation == "sector"


def test_a_sector_that_grows_leaves_room_for_its_dense_copy(tmp_path):
    options = {"backend": "cpu", "gpu_memory": int(1.1 * (16 << QUBITS))}
    neel = simulator.loads(f"qubit[{QUBITS}] q; z q; for int i in [0:2:16] x q[i];")
    hops = f"qubit[{QUBITS}] q; for int i in [0:16] {{ iswap q[i], q[i + 1]; rxx(1) q[i], q[i + 1];"
    hops = simulator.loads(hops + " ryy(1) q[i], q[i + 1]; }")
    first = simulator.run(neel, representation="sector", **options)
    with simulator.run(hops, initial_state=first.state, consume=True) as second:
        second.state.save(tmp_path / "state.npy")


def test_light_cones_that_fit_are_taken_though_a_sector_that_does_not_is_cheaper():
    circuit, words = xxz(20, 4), [f"Z{qubit}" for qubit in range(20)]
    options = {"backend": "cpu", "gpu_memory": 16 << 17}
    found, free = (simulator.estimate(circuit, words, **own) for own in (options, {}))
    assert found.stats.representation == "dense"
    np.testing.assert_allclose(found.values, free.values, atol=1e-12)


@pytest.mark.parametrize("share", [0.19, 0.5])
def test_a_state_that_could_spill_can_be_saved(share, tmp_path):
    cap = f"{int(share * (16 << QUBITS))} bytes"
    options = {"backend": "cpu", "gpu_memory": cap, "host_memory": True}
    with simulator.run(CIRCUITS["hops"], **options) as result:
        result.state.save(tmp_path / "state.npy")
    assert np.linalg.norm(np.load(tmp_path / "state.npy")) == pytest.approx(1)

"""Molecules whose amplitudes and energies are known from other programs."""

import gzip

import numpy as np
import pytest

import simulator
from simulator.engine.runner import Runner
from tests.support.backends import require_gpu_memory
from tests.support.sectors import Excitation, Gate, Input, assert_near, circuit, filled, in_sector

# PySCF's, for chains of so many hydrogen atoms.
FULL_CI = {6: -3.2360662799, 8: -4.3075716020, 10: -5.3799547461}


def assert_has_known_amplitudes(path, backend):
    bits, real, imaginary = np.loadtxt(path.with_suffix(".txt"), str, unpack=True)
    expected = real.astype(float) + 1j * imaginary.astype(float)
    with simulator.run(simulator.load(path), shots=0, backend=backend) as result:
        assert result.stats.representation == "sector"
        found = result.state.amplitudes([int(own, 2) for own in bits])
    overlap = np.vdot(found, expected)
    assert_near(found * overlap / abs(overlap), expected, 1e-10)


@pytest.fixture
def chain(outside_circuits):
    def read(atoms):
        if not (path := outside_circuits.parent / "hamiltonians" / f"h{atoms}.txt.gz").exists():
            pytest.skip("there is no folder of Hamiltonians beside SIMULATOR_TEST_CIRCUITS")
        lines = gzip.decompress(path.read_bytes()).decode().splitlines()
        return simulator.Observable(" + ".join(lines))

    return read


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_nitrogen_on_32_qubits_has_the_known_amplitudes(outside_circuits, device):
    if device == "cuda":
        require_gpu_memory(1)
    assert_has_known_amplitudes(outside_circuits / "chemistry" / "n2_32.qasm", device)


def test_nitrogen_on_52_qubits_has_the_known_amplitudes(outside_circuits, gpu):
    require_gpu_memory(68)
    assert_has_known_amplitudes(outside_circuits / "chemistry" / "n2_52.qasm", "cuda")


@pytest.mark.parametrize("atoms", [6, 8, pytest.param(10, marks=pytest.mark.slow)])
def test_the_ground_state_of_a_hydrogen_chain_is_full_ci(backend_name, chain, atoms):
    start = circuit(2 * atoms, filled(range(atoms)))
    found = simulator.ground_state(
        chain(atoms), initial_state=start, tolerance=1e-4, **in_sector(backend_name)
    )
    assert found.stats.simulated_amplitudes == {6: 20, 8: 70, 10: 252}[atoms] ** 2
    assert_near(found.energy, FULL_CI[atoms], 1e-7)


def test_the_image_under_rounded_coefficients_stays_in_two_sets(backend_name, chain):
    state = simulator.run(circuit(16, filled(range(8))), shots=0, **in_sector(backend_name)).state
    image = state.apply(chain(8))
    assert_near(state.inner(image), -4.1743698104, 1e-9)
    stats = simulator.run(circuit(16, []), shots=0, initial_state=image).stats
    assert (stats.representation, stats.simulated_amplitudes) == ("sector", 70**2)


@pytest.mark.parametrize("atoms", [8, pytest.param(14, marks=pytest.mark.slow)])
def test_rounded_coefficients_conserve_each_spin(chain, atoms, monkeypatch):
    class Chosen(Exception):
        pass

    def stop(runner, batch, progress):
        raise Chosen(batch.choice.reason)

    monkeypatch.setattr(Runner, "run", stop)
    hamiltonian, ones, options = chain(atoms), filled(range(atoms)), in_sector("cpu")
    double = Excitation((atoms, atoms + 1), (0, 1), Input(0), spelling="ladders")
    phases = [Gate("p", (qubit,), 0.1) for qubit in range(2 * atoms)]
    start, ansatz = circuit(2 * atoms, ones), circuit(2 * atoms, [*ones, double, *phases], 1)
    for call in (
        lambda: simulator.ground_state(
            hamiltonian, initial_state=start, tolerance=1e-11, **options
        ),
        lambda: simulator.evolve(hamiltonian, 100, initial_state=start, **options),
        lambda: simulator.estimate(ansatz, hamiltonian, inputs={"a0": 0}, gradient=True, **options),
    ):
        with pytest.raises(Chosen, match=f"{atoms // 2} of {atoms} and {atoms // 2} of {atoms}"):
            call()

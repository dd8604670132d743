"""Sectors where memory is short, or the input is bad."""

import gc
import math
import weakref
from unittest import mock

import numpy as np
import pytest

import simulator
from simulator.api import request
from simulator.backends.models import TRAITS
from simulator.distributed.world import World
from simulator.engine.machine.budget import buffer_bytes
from simulator.engine.representations.sector import vector as sector_vector
from simulator.engine.state.sector.sector import as_two
from simulator.engine.state.sector.shards import SectorShards
from tests.support import sectors
from tests.support.sectors import (
    TOLERANCES,
    Excitation,
    Gate,
    Input,
    assert_holds,
    circuit,
    filled,
    followed,
    in_sector,
    text_of,
)


def wide_system(seed=1):
    return sectors.blocked(np.random.default_rng(seed), 25, [1, 1])


def capped(backend, size):
    size += buffer_bytes(0, World.of().size, on_gpu=True) * TRAITS[backend].on_gpu
    return f"{size} bytes"


@pytest.fixture
def living():
    """A function that counts the sectors' shards that hold memory."""
    made, start = weakref.WeakSet(), SectorShards.__init__

    def watched(shards, *arguments):
        start(shards, *arguments)
        made.add(shards)

    gc.disable()
    with mock.patch.object(SectorShards, "__init__", watched):
        yield lambda: sum(not shards.closed for shards in made)
    gc.enable()


def test_what_takes_a_dense_copy_says_so_if_that_does_not_fit(backend_name, precision):
    steps = wide_system().spread()
    options = {"backend": backend_name, "precision": precision}
    state = simulator.run(circuit(50, steps), shots=0, **options).state
    for read, message in [
        (state.gather, "gathering a state of 50 qubits"),
        (state.probabilities, "probabilities of 50 qubits"),
        (lambda: state.save("never written.npy"), "saving takes a dense copy"),
        (lambda: state.entropy(range(5)), "entropy of 5 qubits takes a dense copy"),
        (lambda: state.density_matrix(range(5)), "matrix of 5 qubits takes a dense copy"),
        (lambda: state.apply("X0"), "leaves the sector takes a dense copy"),
        (lambda: simulator.evolve("X0", 1, initial_state=state), "Hamiltonian changes the number"),
        (
            lambda: simulator.run(
                circuit(50, [Gate("h", (7,))]), initial_state=state, consume=True
            ),
            r"gate 1 \(h on qubit 7\) changes the number",
        ),
    ]:
        with pytest.raises(simulator.OutOfMemoryError, match=message):
            read()
    assert_holds(state, followed(steps), TOLERANCES[precision])


def test_a_state_that_is_too_large_names_the_first_gate_that_prevented_a_sector(
    backend_name, precision
):
    steps, options = wide_system().spread(), {"backend": backend_name, "precision": precision}
    before = sum(len(step.lines()) for step in steps)
    steps += [Gate("rx", (7,), 1e-9), *steps[2:], Gate("h", (3,))]
    message = rf"no sector .* because gate {before + 1} \(rx on qubit 7\) changes the number"
    with pytest.raises(simulator.OutOfMemoryError, match=message):
        simulator.run(circuit(50, steps), shots=0, **options)


def test_a_sector_that_is_too_large_is_described(backend_name, precision):
    steps = sectors.blocked(np.random.default_rng(2), 24, [12, 12]).spread()
    with pytest.raises(simulator.OutOfMemoryError, match="sector with 12 of 24 and 12 of 24"):
        simulator.run(circuit(48, steps), shots=0, backend=backend_name, precision=precision)


def test_a_sector_runs_under_a_cap_that_no_dense_state_would_fit(backend_name, precision):
    steps, options = wide_system().spread(), {"backend": backend_name, "precision": precision}
    for host_memory in False, True:
        limits = {"gpu_memory": capped(backend_name, 1 << 20), "host_memory": host_memory}
        result = simulator.run(circuit(50, steps), shots=0, **options, **limits)
        assert (result.stats.representation, result.stats.host_bytes) == ("sector", 0)
        assert_holds(result.state, followed(steps), TOLERANCES[precision])


def test_a_sector_over_the_cap_is_refused_or_spills_as_a_dense_state(backend_name):
    steps = sectors.scattered(np.random.default_rng(3), 14, [14], [7]).spread()
    options = {"shots": 0, "backend": backend_name, "gpu_memory": capped(backend_name, 50_000)}
    with sectors.sectors_at_any_size():
        with pytest.raises(simulator.OutOfMemoryError):
            simulator.run(circuit(14, steps), **options)
        result = simulator.run(circuit(14, steps), host_memory=True, **options)
    assert result.stats.representation == "dense" and result.stats.host_bytes
    assert_holds(result.state, followed(steps), 1e-11)


def test_errors_leave_no_memory_behind(backend_name, living):
    system = sectors.scattered(np.random.default_rng(4), 14, [14], [7])
    steps, text = [*system.spread(), Gate("rz", (0,), Input(0))], text_of(system.hamiltonian())
    ansatz, options = circuit(14, steps, 1), {**in_sector(backend_name), "inputs": {"a0": 0.1}}
    cap = {"gpu_memory": capped(backend_name, 100_000)}
    for call in (
        lambda: simulator.estimate(ansatz, text, gradient=True, **options, **cap),
        lambda: simulator.evolve(text, 1.0, initial_state=ansatz, **options, **cap),
        lambda: simulator.ground_state(text, initial_state=ansatz, **options, **cap),
        lambda: simulator.ground_state(text, initial_state=ansatz, max_iterations=1, **options),
    ):
        with pytest.raises(simulator.SimulatorError) as kept:
            call()
        assert living() == 0, kept
    with (
        mock.patch.object(sector_vector, "run_ops", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt) as kept,
    ):
        simulator.run(ansatz, **options)
    assert living() == 0, kept


@pytest.mark.parametrize("angle", [math.nan, math.inf])
def test_an_angle_that_is_not_finite_is_refused(angle):
    ansatz = circuit(3, [*filled([0]), Excitation((1,), (0,), Input(0))], 1)
    with pytest.raises(simulator.InputError):
        simulator.run(ansatz, inputs={"a0": angle}, **in_sector("cpu"))


def test_progress_rises_to_one(backend_name):
    system, shares = sectors.blocked(np.random.default_rng(5), 6, [3, 3]), []
    bar = mock.MagicMock()
    bar.return_value.__enter__.return_value = shares.append
    with mock.patch.object(request, "ProgressLines", bar):
        simulator.run(circuit(12, sectors.lucj(system)), progress=True, **in_sector(backend_name))
    assert len({*shares}) > 3 and shares == sorted(shares) and 0 <= shares[0] < shares[-1] == 1


def test_a_large_constant_hides_no_term_that_leaves_the_sector():
    circuit = simulator.loads("qubit[3] q; x q[0]; rxx(1) q[0], q[1]; ryy(1) q[0], q[1];")
    state = simulator.run(circuit, shots=0, backend="cpu", representation="sector").state
    (found,) = state.apply("1e6 + 1e-9*X0").amplitudes([0])
    assert found == pytest.approx(1e-9 * np.cos(1), rel=1e-9, abs=0)


def test_two_sets_stay_apart_however_many_strings_one_has():
    first = (1 << 31) - 1
    assert as_two([first, first << 31], 0b111111111 | 1 << 31) == (first, first << 31)

"""Passes over a sector, with windows that are smaller than its sets, on each instruction set."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

import simulator
from benchmarks.support import particles
from simulator import _core
from simulator.backends.cpu import CpuBackend
from simulator.backends.models import SectorModel, Traits
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.representations.sector import passes
from tests.api.test_sector_gradients import assert_differentiates
from tests.support import sectors
from tests.support.sectors import TOLERANCES, assert_holds, circuit, followed, in_sector, text_of


@contextmanager
def watched_plans():
    """Collect the actions that are planned."""
    actions, plan = [], passes.plan

    def watched(*arguments, **keywords):
        actions.extend(planned := plan(*arguments, **keywords))
        return planned

    with mock.patch.object(passes, "plan", watched):
        yield actions


def small_windows():
    small = SectorModel(12, 12, pass_cost=1, tile_cost=0.01, direct_cost=20)
    return mock.patch.object(Traits, "sector_model", small)


def assert_runs(system, steps, options):
    state = simulator.run(circuit(system.qubits, steps), shots=0, **options).state
    vector, terms, near = followed(steps), system.hamiltonian(2), TOLERANCES[options["precision"]]
    assert_holds(state, vector, near)
    assert_holds(state.apply(text_of(terms)), vector.image(terms), near)
    sectors.assert_near(state.expval(text_of(terms)), vector.expval(terms), 10 * near)


def test_small_windows_give_the_same_states_and_gradients(backend_name, precision):
    rng, options = np.random.default_rng(1), in_sector(backend_name, precision)
    with small_windows(), watched_plans() as actions:
        for sizes, counts in ([7, 6], [3, 2]), ([12], [4]):
            system = sectors.scattered(rng, 14, sizes, counts, frozen=1)
            assert_runs(system, sectors.lucj(system, 1) + system.steps(25), options)
        system = sectors.scattered(rng, 11, [6, 5], [2, 2], inputs=1)
        steps = system.spread() + system.steps(15)
        assert_differentiates(11, steps, [system.hamiltonian(3)], [[0.7]], options)
    assert {action.kind for action in actions} >= {"start", "window", "diagonal", "direct"}


def test_a_chain_takes_no_trip_of_its_own_across_the_cut(backend_name, precision):
    text = particles.qasm(14, particles.xxz_steps(14, 6, np.random.default_rng(3)))
    options, circuit = in_sector(backend_name, precision), simulator.loads(text)
    with small_windows(), watched_plans() as actions:
        found = simulator.run(circuit, shots=0, **options).state.gather()
    dense = simulator.run(circuit, shots=0, backend="cpu", representation="dense").state.gather()
    sectors.assert_near(found, dense, TOLERANCES[precision])
    assert "direct" not in {action.kind for action in actions}
    assert any(action.kind == "window" and action.wires >> 6 & 3 == 3 for action in actions)


@pytest.mark.parametrize("instruction_set", _core.instruction_sets())
def test_every_instruction_set_gives_the_same_states(instruction_set, precision, monkeypatch):
    backend = Machine.open(World.of(), "cpu", precision).backend
    kernels = CpuBackend(precision, 2, instruction_set).sectors
    monkeypatch.setitem(vars(backend), "sectors", kernels)
    test_small_windows_give_the_same_states_and_gradients("cpu", precision)


@pytest.mark.slow
def test_a_set_that_no_window_holds_takes_several(backend_name, precision):
    system = sectors.scattered(np.random.default_rng(2), 19, [17, 2], [8, 1])
    steps = system.spread() + system.steps(10)
    with watched_plans() as actions:
        assert_runs(system, steps, in_sector(backend_name, precision))
    windows = {action.wires for action in actions if action.kind == "window"}
    assert len(windows) > 1 and max(map(int.bit_count, windows)) < 17

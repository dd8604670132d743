"""Sectors whose rows are dealt to several ranks."""

import inspect
import math
from itertools import cycle
from unittest import mock

import numpy as np
import pytest

import simulator
from simulator.distributed.world import World
from simulator.engine import schedule
from simulator.engine.state.sector.dealing import Dealer
from tests.api import (
    test_sector_algebra,
    test_sector_gradients,
    test_sector_limits,
    test_sector_reading,
)
from tests.engine import test_sector_passes
from tests.support import sectors
from tests.support.sectors import assert_holds, circuit, followed, in_sector, text_of

MODULES = (
    test_sector_reading,
    test_sector_algebra,
    test_sector_gradients,
    test_sector_limits,
    test_sector_passes,
)
# What two LUCJ layers on 8 orbitals with (4, 3) electrons take on 4 ranks, in complex128.
EXCHANGES, BYTES_SENT = 13, 159_488


def check_each_quick_test_of_a_back_end_and_a_precision(backend_name):
    # The launches on 3 and on 4 ranks give each test one precision each.
    precisions = cycle(["double", "single"][:: 1 if World.of().size % 2 else -1])
    for name, test in (item for module in MODULES for item in vars(module).items()):
        is_quick = name.startswith("test_") and not hasattr(test, "pytestmark")
        if is_quick and [*inspect.signature(test).parameters] == ["backend_name", "precision"]:
            test(backend_name, next(precisions))


def check_sweeps_whether_their_rows_are_dealt_out_or_split(backend_name):
    for deals in True, False:
        with mock.patch.object(
            schedule,
            "_groups",
            return_value=[[n] for n in range(World.of().size)] if deals else None,
        ):
            test_sector_reading.test_each_row_of_a_sweep_has_its_own_sector(backend_name, "double")
            test_sector_gradients.test_halves_of_a_hop_may_share_an_input_or_only_its_value(
                backend_name, "double"
            )


def check_all_ranks_get_the_same_results_and_stats(backend_name):
    system, world = sectors.blocked(np.random.default_rng(1), 7, [3, 3], inputs=1), World.of()
    steps = [*sectors.lucj(system, 1), sectors.Excitation((6,), (0,), sectors.Input(0))]
    ansatz, text = circuit(14, steps, 1, "bit[14] c = measure q;"), text_of(system.hamiltonian())
    options = {"inputs": {"a0": 0.3}, **in_sector(backend_name)}
    with mock.patch.object(schedule, "_groups", return_value=None):
        result = simulator.run(ansatz, shots=500, **options)
        found = simulator.estimate(ansatz, text, gradient=True, **options)
    evolved = simulator.evolve(text, 0.1, initial_state=result.state, observables=text)
    numbers = result.samples, result.state.gather(), found.values, found.gradients["a0"]
    own = [np.asarray(array).tobytes() for array in (*numbers, evolved.values)]
    own += [dict(one.stats) for one in (result, found, evolved)]
    assert all(theirs == own for theirs in world.gather_all(own))
    assert result.stats.ranks_per_state == result.stats.active_ranks == world.size


def check_an_exchange_makes_do_with_the_room_under_a_cap(backend_name):
    steps = sectors.lucj(sectors.blocked(np.random.default_rng(3), 7, [3, 3]), 1)
    ansatz, options = circuit(14, steps), {"shots": 0, **in_sector(backend_name)}
    shard_bytes = simulator.run(ansatz, **options).stats.shard_bytes
    cap = test_sector_limits.capped(backend_name, shard_bytes * 3 // 2)
    result = simulator.run(ansatz, gpu_memory=cap, **options)
    assert result.stats.exchanges
    assert_holds(result.state, followed(steps), 1e-11)


@pytest.mark.parametrize("ranks", [3, 4])
def test_sectors_work_on_any_number_of_ranks(check_on_ranks, ranks):
    check_on_ranks(ranks, sharing=["chosen"])


def traffic_of_lucj(backend_name):
    """Return the stats, and how many rows this rank has lost in each exchange."""
    steps = sectors.lucj(sectors.blocked(np.random.default_rng(2), 8, [4, 3]))
    lost, deal = [], Dealer.deal

    def rows_of(state):
        return {row for block in state.blocks for row in state.layout.states_of(block)[0].tolist()}

    def watched(dealer, wires):
        (state,) = dealer._states
        before = rows_of(state)
        deal(dealer, wires)
        lost.extend([len(before - rows_of(state))] * (not state.blank))

    with mock.patch.object(Dealer, "deal", watched):
        result = simulator.run(circuit(16, steps), shots=0, **in_sector(backend_name))
    assert_holds(result.state, followed(steps), 1e-11)
    return result.stats, lost


def test_an_exchange_sends_only_the_rows_that_change_ranks(on_ranks, backend_name):
    stats, lost = zip(*on_ranks(4, traffic_of_lucj, backend_name), strict=True)
    most, row_bytes = np.max(lost, axis=0), 16 * math.comb(8, 3)
    assert (stats[0].exchanges, stats[0].bytes_sent) == (len(most), most.sum() * row_bytes)
    assert (stats[0].exchanges, stats[0].bytes_sent) == (EXCHANGES, BYTES_SENT)

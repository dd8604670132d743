"""Runs under mpirun with a stand-in GPU for each rank, and prints what each rank saw."""

import json
import warnings

import stand_in_driver as driver

from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.plans import executor
from tests.support.gate_soup import Soup, check_evolution

# Exchanges travel in parts, as those of large shards do.
executor._LEAST_OVERLAPPED_BITS = executor._LOWEST_PART_BIT = 0
world = World.of()
report = {"exchanges": {}, "cards": []}
with warnings.catch_warnings(record=True, action="always") as caught:
    # Only shards of 2 MiB are mapped.
    for transport, soup in {"peer": Soup(4, 18, 20), "staged": Soup(0, 16, 30)}.items():
        machine = Machine.open(world, "cuda", "double", transport)
        report["exchanges"][machine.transport.name] = check_evolution(machine, soup).exchanges
        report["cards"].append(machine.solo.backend.traits.card)
    report["single"] = Machine.open(world, "cuda", "single").backend.traits.card
report |= {
    "warnings": [str(warning.message) for warning in caught],
    "contexts": sorted(driver.gpus_with_a_context()),
    "current": driver.current_context(),
    "strays": driver.take_strays(),
    "features": sorted(driver.take_features()),
}
reports = world.gather_all(report)
if world.rank == 0:
    print(json.dumps(reports))

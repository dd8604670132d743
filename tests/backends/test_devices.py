"""Which GPU and stream our calls go to, on the several GPUs of tests/stand_in."""

import warnings

import pytest

from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.plans import executor
from tests.support.gate_soup import Soup, check_evolution


@pytest.fixture(scope="module")
def callers(ask_stand_in):
    """A process whose own GPU is number 2. It works on one thread, and frees on another."""
    return ask_stand_in("callers_worker")


@pytest.mark.parametrize("backend", ["cuda", "custatevec"])
@pytest.mark.parametrize("caller", ["no_context", "our_gpu", "another_gpu"])
def test_work_stays_on_our_gpu_and_stream_and_the_caller_keeps_its_own(callers, caller, backend):
    assert callers[f"{caller} {backend}"] == []


def test_only_the_caller_opens_a_context_on_another_gpu(callers):
    assert callers["no_context contexts"] == callers["our_gpu contexts"] == [2]
    assert callers["another_gpu contexts"] == [1, 2]


def test_a_second_gpu_in_one_process_is_refused(callers):
    assert "uses GPU 2, and cannot use GPU 1 too" in callers["second GPU"]


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("device not set", "cuBLAS on GPU 1"),
        ("no context", "a memory pool with no context"),
        ("device not restored", "changed the caller's context"),
        ("stream not set", "cuBLAS on the caller's stream"),
        ("stream not restored", "changed the caller's stream"),
    ],
)
def test_the_stand_in_notices_a_fault(callers, fault, complaint):
    assert complaint in callers["faults"][fault]


def report_on_mixed_cards():
    import stand_in_driver as driver

    # Exchanges travel in parts, as those of large shards do.
    executor._LEAST_OVERLAPPED_BITS = executor._LOWEST_PART_BIT = 0
    world = World.of()
    report = {"exchanges": {}, "cards": []}
    with warnings.catch_warnings(record=True, action="always") as caught:
        # Only shards of 2 MiB are mapped.
        for transport, soup in {"peer": Soup(4, 18, 20), "staged": Soup(0, 16, 30)}.items():
            machine = Machine.open(world, "cuda", "double", transport)
            report["exchanges"][machine.transport.name] = check_evolution(machine, soup).exchanges
            report["cards"].append(
                machine.group([[rank] for rank in range(machine.world.size)]).backend.traits.card
            )
        report["single"] = Machine.open(world, "cuda", "single").backend.traits.card
    return report | {
        "warnings": [str(warning.message) for warning in caught],
        "contexts": sorted(driver.gpus_with_a_context()),
        "current": driver.current_context(),
        "strays": driver.take_strays(),
        "features": sorted(driver.take_features()),
    }


@pytest.fixture(scope="module")
def ranks(stand_in, on_ranks):
    return on_ranks(2, report_on_mixed_cards, env=stand_in | {"STAND_IN_GPUS": "V100,RTX 4090"})


def test_each_rank_exchanges_on_its_own_gpu_alone(ranks):
    for rank, seen in enumerate(ranks):
        assert seen["exchanges"]["peer"] and seen["exchanges"]["staged"]
        assert (seen["contexts"], seen["current"], seen["strays"]) == ([rank], None, [])
    assert "bits common to all tiles" in ranks[-1]["features"]


def test_ranks_on_mixed_cards_all_plan_for_the_slowest(ranks):
    # Data sheets give an RTX 4090 82.6 TFLOPS and 1,008 GB/s, and a V100 15.7 and 900.
    rtx_4090 = (True, 64, pytest.approx(82.6 / 2 / 1.008, rel=0.01))
    v100 = (False, 2, pytest.approx(15.7 / 2 / 0.9, rel=0.01))
    for seen in ranks:
        assert (seen["cards"], seen["single"]) == ([rtx_4090, rtx_4090], v100)


def test_slow_fp64_is_pointed_out_once(ranks):
    [advice] = [warning for seen in ranks for warning in seen["warnings"]]
    assert "--precision single" in advice and "modelled" in advice


def test_cublas_and_cusolver_are_probed_and_a_missing_one_is_named(ask_stand_in):
    found = ask_stand_in("no_cublas_worker")
    assert found["probes"] == ["ok", "ok"]
    for name, error in zip(["cublas", "cusolver"], found["errors"], strict=True):
        assert f"lib{name}.so.13" in error and f"pip install nvidia-{name}" in error

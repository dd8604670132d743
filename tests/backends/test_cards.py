"""The planner's costs on GPUs other than the one that they were fitted on."""

import pytest

from simulator import _core
from simulator.backends.cards import H100, Card, precision_advice, slowest
from simulator.backends.models import CUDA
from simulator.engine.plans.planning import Plan, Start
from simulator.engine.state.qubit_map import QubitMap
from tests.support.gate_soup import Soup

A100, V100 = Card(True, 2, 4.8), Card(False, 2, 8.7)
T4, RTX_4090 = Card(False, 32, 12.7), Card(True, 64, 41.0)


def model(card, precision):
    return CUDA._replace(card=card).tile_model(precision, 28, False)


def test_with_no_device_the_costs_are_those_of_an_h100():
    assert CUDA.card == H100


def test_cards_with_fast_tensor_cores_keep_the_fitted_costs(precision):
    assert model(A100, precision) is model(H100, precision)


def test_slow_fp64_leaves_single_precision_as_it_is():
    assert model(RTX_4090, "single") is model(H100, "single")


@pytest.mark.parametrize(
    ("card", "precision", "flops", "bandwidth", "products"),
    [
        # From NVIDIA's data sheets. A complex product is 8 operations, or 6 on tensor cores.
        (RTX_4090, "double", 1.29e12, 1008e9, 6),
        (T4, "double", 0.254e12, 320e9, 8),
        (V100, "double", 7.8e12, 900e9, 8),
        (V100, "single", 15.7e12, 900e9, 8),
    ],
)
def test_a_block_costs_its_arithmetic_at_the_cards_rates(
    card, precision, flops, bandwidth, products
):
    moving = 2 * {"double": 16, "single": 8}[precision] / bandwidth
    assert card.step_costs(precision).full_block == pytest.approx(
        16 * products / flops / moving, rel=0.01
    )


def test_with_slow_fp64_a_plan_does_less_arithmetic():
    def products(card):
        total = 0
        for seed in range(5):
            start = Start(model(card, "double"), QubitMap.in_order(range(28)), 28, 1, False)
            actions = Plan(Soup(seed, 28, 400).gates, start)
            steps = [step for one in actions if isinstance(one, _core.Pass) for step in one.steps]
            total += sum(max(8, 1 << bits) for kind, bits in steps if kind == "block")
        return total

    assert products(RTX_4090) < products(H100)


def test_mixed_cards_plan_for_the_one_whose_steps_cost_most():
    assert slowest([H100, RTX_4090, V100], "double") == RTX_4090
    assert slowest([H100, RTX_4090, V100], "single") == V100


def test_only_double_precision_on_slow_fp64_draws_advice():
    advice = precision_advice(RTX_4090, "double")
    # Five blocks take 5 * 8 * 6 / 1.29e12 s for each amplitude, against 1.25 * 16 / 1008e9 s.
    assert "1/64" in advice and "about 9 times" in advice and "modelled" in advice
    assert precision_advice(RTX_4090, "single") is None
    assert precision_advice(V100, "double") is None

"""What the steps of a pass cost on a kind of GPU, in reads and writes of the shard."""

from collections.abc import Iterable
from typing import NamedTuple


class StepCosts(NamedTuple):
    # A block on up to 3 qubits, and one on 4.
    half_block: float
    full_block: float
    phase: float
    permutation: float
    # A rotation of every pair of amplitudes, and a CNOT of the ladders that it can replace.
    pair: float
    ladder: float


# Fitted to passes timed on an H100.
_FITTED = {
    "double": StepCosts(0.135, 0.19, 0.2, 0.17, 0.13, 0.034),
    "single": StepCosts(0.22, 0.29, 0.19, 0.28, 0.13, 0.034),
}
# How well the kernel's arithmetic and memory traffic overlap, as `TileModel` counts it.
OVERLAP = 4

# A step's complex products for each amplitude. One takes 4 multiply-adds, or 3 on tensor cores.
_COMPLEX_PRODUCTS = {"half_block": 8, "full_block": 16, "phase": 3, "pair": 2}
# What a pass reads and writes of each amplitude.
_PASS_BYTES = {"double": 32, "single": 16}
# The blocks on 3 qubits in a usual pass of a deep circuit.
_USUAL_BLOCKS = 5


class Card(NamedTuple):
    """The facts about a GPU that its costs follow. The defaults are an H100's."""

    # Those that the kernels can use, from the A100 on.
    tensor_cores: bool = True
    # How many times faster it multiplies and adds floats than doubles.
    fp64_ratio: int = 2
    # Its multiply-adds of floats in the time that its memory moves one byte.
    fp32_per_byte: float = 10.0

    @property
    def has_slow_fp64(self) -> bool:
        return self.fp64_ratio > 2

    def step_costs(self, precision: str) -> StepCosts:
        """Return the H100's costs, raised where this card's arithmetic takes longer."""
        fitted, is_double = _FITTED[precision], precision == "double"
        if self.tensor_cores and not (is_double and self.has_slow_fp64):
            return fitted
        in_a_pass = _PASS_BYTES[precision] * self.fp32_per_byte
        in_a_pass /= self.fp64_ratio if is_double else 1
        raised = {}
        for step, products in _COMPLEX_PRODUCTS.items():
            reals = 3 if self.tensor_cores and step.endswith("block") else 4
            raised[step] = max(getattr(fitted, step), reals * products / in_a_pass)
        # A ladder runs inside blocks, so it waits for the same arithmetic.
        ladder = fitted.ladder * raised["half_block"] / fitted.half_block
        return fitted._replace(**raised, ladder=ladder)

    def gain_of_single(self) -> float:
        """Model how many times faster a usual pass is in single precision."""

        def seconds(precision: str) -> float:
            steps = _USUAL_BLOCKS * self.step_costs(precision).half_block
            return float(_PASS_BYTES[precision] * (1 + steps**OVERLAP) ** (1 / OVERLAP))

        return seconds("double") / seconds("single")


H100 = Card()


def slowest(cards: Iterable[Card], precision: str) -> Card:
    """Return the card whose blocks cost most. Ranks wait for it, so all plan for it."""
    return max(cards, key=lambda card: card.step_costs(precision).full_block)


def precision_advice(card: Card, precision: str) -> str | None:
    """Return advice to use single precision, if double is slow on this card."""
    if precision != "double" or not card.has_slow_fp64:
        return None
    return (
        f"a GPU of this run does double precision at 1/{card.fp64_ratio} of its speed in single. "
        f"Gates on a large state would be about {card.gain_of_single():.0f} times faster with "
        "--precision single, or complex64, which keeps about 6 digits (modelled, not measured)."
    )

"""Drawing the errors of noisy trajectories, before their gates run.

Shots that draw the same errors share a row, and all rows share a plan (cpp/noise/frames.hpp).

The probability of a Kraus operator depends on the state. So operators are proposed by their bounds
and applied with the norm 1, and the trajectory is accepted with the squared norm that it has left.
That rejection sampling is exact, and accepts a fixed share, which short segments keep large.
A lower bound on that norm accepts most trajectories without a trial run.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.backends.readout import Masks
from simulator.caches import Cache
from simulator.circuit.arrays import Counts, Matrix, Places, Reals, distinct_rows
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.structure import (
    CHANNEL,
    FLAGS,
    OFFSET,
    Arrays,
    LazyStructure,
    bytes_of,
)
from simulator.circuit.limits import LARGEST_DEVIATION
from simulator.circuit.noise.channels import Channel, Depolarizing, KrausChannel
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.programs import Operation
from simulator.errors import InputError

# A shorter segment rejects less, but fuses less: this one has 1.35 proposals for each shot.
_SEGMENT_NEG_LOG_ACCEPTANCE = 0.3
# An error that is certain has an infinite hazard. With this one, it is missed once in 10^17 shots.
_MOST_HAZARD = 40.0


class DrawnErrors(NamedTuple):
    """Errors that `shots` of the shots in the rows `parents` have drawn.

    A row of `sites` has the rising numbers of the channels that erred, and then -1.
    """

    parents: Places
    sites: NDArray[np.int32]
    choices: Masks
    shots: Counts

    def take(self, rows: Places) -> "DrawnErrors":
        return DrawnErrors(*(column[rows] for column in self))  # type: ignore[arg-type]

    @staticmethod
    def merged(parts: Sequence["DrawnErrors"]) -> "DrawnErrors":
        """Join the draws that have shots, and list each once."""
        parts = [part.take(np.flatnonzero(part.shots)) for part in parts]
        most = max(part.sites.shape[1] for part in parts)
        table = np.zeros((sum(len(part.shots) for part in parts), 1 + 2 * most), np.int64)
        first = 0
        for parents, sites, choices, _ in parts:
            own, count = table[first : (first := first + len(parents))], sites.shape[1]
            own[:, 0], own[:, 1 : 1 + count] = parents, sites + 1
            own[:, 1 + most : 1 + most + count] = choices.view(np.int64)
        firsts, owners = distinct_rows(table)
        shots, table = np.zeros(len(firsts), np.int64), table[firsts]
        np.add.at(shots, owners, np.concatenate([part.shots for part in parts]))
        sites = (table[:, 1 : 1 + most] - 1).astype(np.int32)
        return DrawnErrors(table[:, 0], sites, table[:, 1 + most :].astype(np.uint64), shots)


class NoiseSegment:
    """A run of gates and channels, whose errors are drawn together.

    Attributes:
        neg_log_acceptance: Minus the logarithm of the share of proposals that are accepted.
        mean_errors: A bound on how many errors a shot has on average.
        qubits: Those that the bits of a frame stand for.
    """

    def __init__(self, gates: GateSequence, span: slice, keeps_frame: bool) -> None:
        ends = np.cumsum(np.r_[0, gates.records[:, :FLAGS].sum(axis=1)])
        records, operands = gates.records[span].copy(), gates.operands
        self.qubits, wires = np.unique(
            operands[ends[span.start] : ends[span.stop]], return_inverse=True
        )
        is_channel = records[:, FLAGS] & CHANNEL > 0
        used, self._kinds = np.unique(records[is_channel, OFFSET], return_inverse=True)
        records[is_channel, OFFSET] = self._kinds
        self._channels = channels = [gates.channels[number] for number in used]
        factored = [channel.factored for channel in channels]
        self._framed = _core.FramedGates(
            records, wires.astype(np.int32), gates.values(), gates.patterns, factored, keeps_frame
        )
        records, places, constants, patterns = self._framed.layout()
        origin = [b"framed", gates.key, repr((span, keeps_frame)).encode()]
        self.structure = LazyStructure.of(
            origin, Arrays(records, self.qubits[places], constants, patterns)
        )
        rates = self._by_site(lambda channel: channel.error_rate)
        self._hazards = np.cumsum(np.r_[0, _hazards(rates)])
        self.mean_errors = float(rates.sum())
        self.neg_log_acceptance = float(
            self._by_site(lambda channel: channel.neg_log_acceptance).sum()
        )

    def values(
        self, given: Matrix, drawn: DrawnErrors, rows: Places, threads: int
    ) -> tuple[Matrix, Masks]:
        """Return some trajectories' entries, and the qubits that their last frames flip."""
        return self._framed.fill(given, drawn.sites[rows], drawn.choices[rows], threads)

    @staticmethod
    def without_errors(shots: Counts) -> DrawnErrors:
        nothing = np.zeros((len(shots), 0), np.int32)
        return DrawnErrors(np.arange(len(shots)), nothing, nothing.astype(np.uint64), shots)

    def draw(
        self,
        shots: Counts,
        rng: np.random.Generator,
        squared_norms: Callable[[DrawnErrors], Reals],
    ) -> DrawnErrors:
        """Draw the errors of each row's shots. `squared_norms` finds what proposals leave."""
        if not self.neg_log_acceptance:
            return self._propose(shots, rng)
        accepted, left = [], shots.copy()
        # Most rounds propose no error for some shots of a row, and that is weighed once.
        unerring = np.full(len(shots), np.nan)
        while left.any():
            proposed = self._propose(left, rng)
            floors, is_unerring = self._floors(proposed), (proposed.sites < 0).all(axis=1)
            sure = rng.binomial(proposed.shots, floors)
            norms = np.where(is_unerring, unerring[proposed.parents], np.nan)
            if len(doubtful := np.flatnonzero((sure < proposed.shots) & np.isnan(norms))):
                norms[doubtful] = squared_norms(proposed.take(doubtful))
                unerring[proposed.parents[is_unerring]] = norms[is_unerring]
            rest = (np.nan_to_num(norms) - floors) / np.maximum(1 - floors, np.finfo(float).eps)
            taken = sure + rng.binomial(proposed.shots - sure, rest.clip(0, 1))
            accepted.append(proposed._replace(shots=taken))
            np.subtract.at(left, proposed.parents, taken)
        return DrawnErrors.merged(accepted)

    def _by_site(self, of: Callable[[Channel], float]) -> Reals:
        return np.array([*map(of, self._channels)], float)[self._kinds]

    def _propose(self, shots: Counts, rng: np.random.Generator) -> DrawnErrors:
        """Propose errors as events in time, where each channel takes as long as its hazard."""
        hazards = self._hazards
        any_error = -math.expm1(-hazards[-1])
        erring = rng.binomial(shots, any_error)
        parents = np.repeat(np.arange(len(shots)), erring)
        times = -np.log1p(-any_error * rng.random(len(parents)))
        columns, active = [], np.arange(len(parents))
        while len(active := active[times < hazards[-1]]):
            passed = hazards.searchsorted(times[times < hazards[-1]], "right")
            columns.append((active, passed - 1))
            times = hazards[passed] + rng.standard_exponential(len(active))
        sites = np.full((len(parents), len(columns)), -1, np.int32)
        for column, (active, own) in enumerate(columns):
            sites[active, column] = own
        drawn = DrawnErrors(parents, sites, self._choices(sites, rng), np.ones_like(parents))
        return DrawnErrors.merged([self.without_errors(shots - erring), drawn])

    def _choices(self, sites: NDArray[np.int32], rng: np.random.Generator) -> Masks:
        choices, places = np.zeros(sites.size, np.uint64), np.flatnonzero(sites >= 0)
        kinds = self._kinds[sites.ravel()[places]]
        places, counts, first = places[kinds.argsort(kind="stable")], np.bincount(kinds), 0
        for kind in np.flatnonzero(counts):
            own = places[first : (first := first + counts[kind])]
            choices[own] = self._channels[kind].draw(rng, len(own))
        return choices.reshape(sites.shape)

    def _floors(self, proposed: DrawnErrors) -> Reals:
        """Return a bound below the squared norm of each trajectory, whatever the state."""
        floors, starts, sizes, usual = self._floor_table
        kinds = self._kinds[proposed.sites]
        own = floors[starts[kinds] + proposed.choices.view(np.int64) % sizes[kinds]]
        return np.asarray(usual * np.where(proposed.sites < 0, 1, own).prod(axis=1))

    @cached_property
    def _floor_table(self) -> tuple[Reals, Places, Places, float]:
        """All floors, where each channel's start and how many, and the usual ones' product."""
        tables = [c.floors if isinstance(c, KrausChannel) else np.ones(1) for c in self._channels]
        sizes, floors = np.array([*map(len, tables)]), np.concatenate(tables)
        starts = np.cumsum(sizes) - sizes
        return floors, starts, sizes, floors[starts[self._kinds]].prod()


_segments = Cache[tuple[bytes, bool], list[NoiseSegment]](oversized=2)


def noise_segments(gates: GateSequence, keeps_frame: bool) -> list[NoiseSegment]:
    """Cut gates that have channels. With `keeps_frame`, the last errors' flips are left undone."""
    if (segments := _segments.get((gates.key, keeps_frame))) is None:
        total = np.cumsum(_by_gate(gates, lambda channel: channel.neg_log_acceptance))
        count = max(1, round(total[-1] / _SEGMENT_NEG_LOG_ACCEPTANCE))
        cuts = total.searchsorted(np.linspace(0, total[-1], count + 1)[1:-1]) + 1
        segments = [
            NoiseSegment(gates, slice(start, stop), keeps_frame and stop == len(gates))
            for start, stop in pairwise(sorted({0, *cuts.tolist(), len(gates)}))
        ]
        size = sum(bytes_of(own.structure) for own in segments)
        _segments.put((gates.key, keeps_frame), segments, size)
    return segments


def require_unitary(operations: Sequence[Operation]) -> None:
    """Raise `InputError` if gates would change the norms by which proposals are accepted."""
    if any(channel.neg_log_acceptance for own in operations for channel in own.channels):
        for operation in operations:
            if isinstance(operation, Evolution):
                is_unitary = operation.is_unitary
                found = "an exponential is not unitary. Run it without shots or trajectories."
            else:
                # A matrix within this biases the draws no more than it does the exact result.
                is_unitary = all(own <= LARGEST_DEVIATION for own in operation.deviations.values())
                found = "a matrix of the circuit is not unitary. Give its entries more digits."
            if not is_unitary:
                raise InputError(f"trajectories of a Kraus channel need unitary gates, but {found}")


def hazard_of(gates: GateSequence) -> float:
    """Return minus the logarithm of the chance that no error is proposed."""
    if not gates.channels:
        return 0.0
    return float(_hazards(_by_gate(gates, lambda channel: channel.error_rate)).sum())


def squared_rates_of(gates: GateSequence) -> float:
    """Bound the sum of each error's squared chance, which tells how often errors repeat."""

    def squared(channel: Channel) -> float:
        kinds = 4**channel.qubits - 1 if isinstance(channel, Depolarizing) else 1
        return float(channel.error_rate**2 / kinds)

    return float(_by_gate(gates, squared).sum()) if gates.channels else 0.0


def _by_gate(gates: GateSequence, of: Callable[[Channel], float]) -> Reals:
    numbers = np.where(gates.records[:, FLAGS] & CHANNEL, gates.records[:, OFFSET], -1)
    return np.array([*map(of, gates.channels), 0.0])[numbers]


def _hazards(rates: Reals) -> Reals:
    with np.errstate(divide="ignore"):
        return np.minimum(-np.log1p(-rates), _MOST_HAZARD)

"""A model of the time that a plan takes, from the speeds of memory and of links."""

from dataclasses import dataclass
from typing import NamedTuple

from simulator import _core
from simulator.backends.models import Traits
from simulator.engine.plans.planning import Start
from simulator.engine.state.actions import Send, Visit

# By back end, in GB/s: measured on an H100, and fitted to runs on two cores of an EPYC. cuStateVec
# makes passes of its own, which no plan shows.
_MEMORY_SPEEDS = {"cuda": 2790.0, "cpu": 33.0}
# A dense matrix on this many qubits takes as long to multiply as the shard takes to move.
_BALANCED_GATE_BITS = 6


class Speeds(NamedTuple):
    """The GB/s that a rank reads and writes in a light pass, and that it sends.

    By default, the first is the back end's, and the others are assumed for NVLink and for
    400 Gb/s of network. `host` adds up both directions, and was measured on an H100's PCIe link.
    """

    memory: float | None = None
    node: float = 300
    network: float = 40
    host: float = 46

    def of(self, traits: Traits) -> "Speeds":
        """Fill in a back end's memory speed, or None if its passes are not modelled."""
        usual = _MEMORY_SPEEDS.get(traits.name)
        return self._replace(memory=usual and (self.memory or usual))


@dataclass
class Traffic:
    """The bytes that a rank moves, in units of its amplitudes. Arithmetic counts by its time."""

    memory: float = 0
    node: float = 0
    network: float = 0

    def add(self, visit: Visit, start: Start) -> None:
        share = len(visit.shards) / 2**start.host_bits
        first_node_bit = start.local_bits + start.host_bits + start.ranks_per_node.bit_length() - 1
        for action in visit.actions:
            if isinstance(action, _core.Pass | _core.RotationPass):
                self.memory += share * 2 * action.cost
            elif isinstance(action, _core.WideGate):
                self.memory += share * 2 * max(1, 2 ** (len(action.targets) - _BALANCED_GATE_BITS))
            elif isinstance(action, _core.Exchange | Send):
                node_bits = sum(high >= first_node_bit for _, high in action.swaps)
                self.network += share * (1 - 0.5**node_bits)
                self.node += share * (0.5**node_bits - 0.5 ** len(action.swaps))

    def seconds(
        self, shard_bytes: int, speeds: Speeds, host_bytes: int = 0
    ) -> tuple[float | None, float]:
        """Return the total time, if the memory's speed is known, and the time of the exchanges.

        The `host_bytes` that are copied either way travel while passes run.
        """
        gigabytes = shard_bytes / 1e9
        exchanges = gigabytes * (self.node / speeds.node + self.network / speeds.network)
        if speeds.memory is None:
            return None, exchanges
        passes, copies = gigabytes * self.memory / speeds.memory, host_bytes / 1e9 / speeds.host
        return max(passes, copies) + exchanges, exchanges

"""The facts of a run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from simulator.api.request import BoundCircuit
from simulator.engine.execute import Execution
from simulator.engine.paths.records import count_paths


@dataclass(frozen=True)
class Stats(Mapping[str, Any]):
    """Where a job ran and what it cost, by attribute or by key. The same on every rank.

    Work and times are those of the whole job, with all its rows. See docs/command-line.md.
    """

    qubits: int
    gates: int
    shots: int
    seed: int
    backend: str
    precision: str
    transport: str
    ranks: int
    active_ranks: int
    shard_bytes: int
    paths: int
    passes: int
    exchanges: int
    bytes_sent: int
    seconds: float
    sampling_seconds: float
    allocation_seconds: float
    simulated_qubits: int
    method: str
    host_bytes: int
    bytes_to_host: int
    bytes_from_host: int
    representation: str = "dense"
    simulated_amplitudes: int = 0
    ranks_per_state: int = 1

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickle, and fill in what a version that had only dense states did not record."""
        vars(self).update(state)
        if "representation" not in state:
            bits = self.simulated_qubits * (2 if state.get("method") == "density_matrix" else 1)
            vars(self).update(
                representation="dense",
                simulated_amplitudes=1 << bits,
                ranks_per_state=self.active_ranks,
            )

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


def stats_of(circuit: BoundCircuit, execution: Execution, shots: int) -> Stats:
    """The facts of some jobs. `paths` is the most that one row took."""
    machine, usage = execution.machine, execution.usage
    return Stats(
        qubits=circuit.qubits,
        gates=circuit.gate_count,
        shots=shots,
        seed=execution.seed,
        backend=machine.backend.name,
        precision=machine.backend.precision,
        transport=machine.transport.name,
        ranks=machine.world.size,
        active_ranks=usage.active_ranks,
        shard_bytes=usage.shard_bytes,
        host_bytes=usage.host_bytes,
        paths=max(
            (count_paths(paths) for job in execution.results for paths in job.paths), default=0
        ),
        **vars(usage.gates),
        seconds=usage.seconds,
        sampling_seconds=usage.sampling_seconds,
        allocation_seconds=usage.allocation_seconds,
        simulated_qubits=usage.simulated_qubits,
        method=usage.method.name.lower(),
        representation=usage.representation,
        simulated_amplitudes=usage.simulated_amplitudes,
        ranks_per_state=usage.ranks_per_state,
    )

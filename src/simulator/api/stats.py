"""The facts of a run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from simulator.api.request import BoundCircuit
from simulator.engine.execute import Execution
from simulator.engine.paths.records import count_paths
from simulator.stopwatch import Phase

_PHASE_FIELDS = {own: f"{own.value}_seconds" for own in Phase}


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
    total_seconds: float = 0.0
    conversion_seconds: float = 0.0
    setup_seconds: float = 0.0
    planning_seconds: float = 0.0
    pass_seconds: float = 0.0
    exchange_seconds: float = 0.0
    readout_seconds: float = 0.0
    checkpoint_seconds: float = 0.0

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickle, and fill in what an earlier version did not record."""
        vars(self).update(times_of({}) | state)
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


def times_of(phases: Mapping[Phase, float]) -> dict[str, Any]:
    """Return the fields that divide up the time of a call."""
    times = {name: phases.get(own, 0.0) for own, name in _PHASE_FIELDS.items()}
    # The rank that is reported has only waited to hear that the others are done.
    times["readout_seconds"] += times.pop("waiting_seconds")
    return {"total_seconds": sum(phases.values(), 0.0), **times}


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
        **times_of(usage.phases),
        simulated_qubits=usage.simulated_qubits,
        method=usage.method.name.lower(),
        representation=usage.representation,
        simulated_amplitudes=usage.simulated_amplitudes,
        ranks_per_state=usage.ranks_per_state,
    )

"""Qiskit's sampler primitive."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from qiskit.primitives import BaseSamplerV2, BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit.primitives.containers.sampler_pub import SamplerPub

from simulator.api.run import Row, shots_query
from simulator.api.stats import Stats
from simulator.qiskit.conversions import Task, convert, values_of
from simulator.qiskit.job import FinishedJob
from simulator.qiskit.option_names import whole_count
from simulator.qiskit.options import RunOptions
from simulator.qiskit.primitive import Primitive, PrimitiveOptions


class SamplerV2(Primitive, BaseSamplerV2):
    """Takes shots of pubs. Those that are alike run as the rows of one job.

    Args:
        seed: A whole number, with which every `run` gives the same, or a NumPy generator.
        options: Its "backend_options" and "run_options" are those of `SimulatorBackend`.
    """

    def __init__(
        self,
        *,
        default_shots: int = 1024,
        seed: Any = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(seed, options, PrimitiveOptions)
        self._default_shots = default_shots

    @property
    def default_shots(self) -> int:
        return self._default_shots

    def run(self, pubs: Iterable[Any], *, shots: int | None = None) -> FinishedJob:
        shots = self._default_shots if shots is None else shots
        shots = whole_count("shots", shots) if isinstance(shots, float) else shots
        coerced, options = [SamplerPub.coerce(pub, shots) for pub in pubs], self._run_options()
        for number, pub in enumerate(coerced):
            if not pub.circuit.cregs:
                warnings.warn(
                    f"the circuit of pub {number} has no classical registers, so its result is "
                    "empty. Add measurements, as with measure_all().",
                    stacklevel=2,
                )
        return FinishedJob(self._backend, lambda _: options.by_method(partial(_sample, coerced)))


def _sample(pubs: Sequence[Any], options: RunOptions) -> Any:
    groups = convert([Task(p.circuit, values_of(p), p.shots) for p in pubs], options.is_noisy)
    with options.session("sample") as session:
        bound = [own.bind(session, own.rows if own.measures else own.rows[:0]) for own in groups]
        shots = [pubs[min(group.spans)].shots for group in groups]
        answers = session.answer([*map(shots_query, bound, shots)])
    results = {
        number: _pub_result(pubs[number], rows[span], stats)
        for group, (rows, stats) in zip(groups, answers, strict=True)
        for number, span in group.spans.items()
    }
    return PrimitiveResult([results[n] for n in range(len(pubs))], metadata={"version": 2})


def _pub_result(pub: Any, rows: Sequence[Row], stats: Stats) -> Any:
    """Pack the samples by register. With no rows, nothing was measured, and all bits are 0."""
    circuit, arrays = pub.circuit, {}
    for register in circuit.cregs:
        # A `BitArray` has the highest bit first, and its padding before that.
        columns, size = [circuit.find_bit(bit).index for bit in register], -(-register.size // 8)
        packed = np.zeros((pub.size, pub.shots, size), np.uint8)
        for place, row in enumerate(rows):
            packed[place, :, ::-1] = np.packbits(row.result.samples[:, columns], 1, "little")
        arrays[register.name] = BitArray(packed.reshape(*pub.shape, pub.shots, size), register.size)
    metadata = {
        "shots": pub.shots,
        "circuit_metadata": circuit.metadata,
        "simulator_metadata": dict(stats),
    }
    return SamplerPubResult(DataBin(**arrays, shape=pub.shape), metadata=metadata)

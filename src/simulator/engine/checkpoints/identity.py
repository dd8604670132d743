"""What tells one job from another, whatever the release, the back end and the ranks."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import PIECE
from simulator.circuit.digest import lasting_digest
from simulator.circuit.programs import Program, StaticProgram
from simulator.engine.job import Job
from simulator.engine.machine.machine import Machine
from simulator.engine.readout.exact import Workspace
from simulator.engine.state import statefile
from simulator.engine.state.initial import FromFile, FromSector, FromState, InitialState
from simulator.engine.state.qubit_map import QubitMap
from simulator.engine.state.rearranging import align
from simulator.engine.state.sector.shards import SectorShards
from simulator.engine.state.sharded import ShardedState

# By the words that an error has for each part: a digest, or for a `State` two numbers.
Identity = dict[str, Any]

# A state that is computed again, perhaps on other ranks, may differ this much by rounding.
_TOLERANCES = {"double": 1e-9, "single": 1e-4}


def identity_of(jobs: Sequence[Job], task: Mapping[str, object], machine: Machine) -> Identity:
    """Describe the jobs of one call, and whatever else its `task` has. Collective."""
    parts = {
        "circuits": [(_code(job.program), job.program.qubits) for job in jobs],
        "inputs": [job.rows.parameters for job in jobs],
        "numbers of shots": [job.sampling for job in jobs],
        # All else of a workspace follows from the task.
        "readouts": [
            [own.purpose if isinstance(own, Workspace) else own for own in job.readouts]
            for job in jobs
        ],
        "gradients to take": [job.gradient for job in jobs],
        **task,
    }
    identity: Identity = {name: short_digest(own) for name, own in parts.items()}
    start = _of_start(jobs[0].initial if jobs else None, machine)
    return {"precisions": machine.backend.precision, **identity, "initial states": start}


def short_digest(item: object) -> str:
    return lasting_digest(item).hex()[:32]


def first_difference(own: Identity, saved: Identity) -> str | None:
    """Name a part in which a job is not the saved one. Parts that came later are not compared."""
    for name, theirs in saved.items():
        if isinstance(theirs, list) and isinstance(own.get(name), list):
            if not np.abs(np.subtract(own[name], theirs)).max() <= _TOLERANCES[saved["precisions"]]:
                return name
        elif own.get(name) != theirs:
            return name
    return None


def _code(program: Program) -> object:
    if isinstance(program, StaticProgram):
        return program.prepared, program.operations, program.snapshots, program.finish
    return program.code()


def _of_start(initial: InitialState | None, machine: Machine) -> object:
    world = machine.world
    if isinstance(initial, FromState | FromSector):
        source = initial.source
        own = _probe_dense(source) if isinstance(source, ShardedState) else _probe_sector(source)
        total = world.sum(np.array([sum(own, 0j)]))[0]
        return [float(total.real), float(total.imag)]
    if not isinstance(initial, FromFile):
        return short_digest(initial)
    with world.agreed():
        content = None if world.rank else _of_file(initial.path)
    return world.broadcast(content)


def _of_file(path: str | os.PathLike[str]) -> str:
    with statefile.reported("read", path), open(os.path.expanduser(path), "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _probe_dense(state: ShardedState) -> Iterator[complex]:
    """Yield this rank's terms of the overlap with a fixed vector of scrambled phases."""
    usual, size = state.qubit_map, min(PIECE, 1 << state.local_bits)
    align(state, QubitMap.in_order(state.held))
    low = _phases(np.arange(min(PIECE, 1 << state.bits), dtype=np.uint64))
    of_qubits = _phases(np.array(state.held, np.uint64)).prod()
    for shard in state.shards():
        for first in range(0, 1 << state.local_bits, size):
            high, within = divmod(shard.high_bits + first, PIECE)
            own = state.machine.backend.download(shard.array[0][first : first + size])
            factor = of_qubits * _phases(np.array([high], np.uint64))[0]
            yield complex(own @ low[within : within + size] * factor)
    # A seed's shots depend on the map.
    align(state, usual)


def _probe_sector(state: SectorShards) -> Iterator[complex]:
    flat, fixed = state.array.reshape(-1), np.uint64(state.layout.sector.fixed_ones)
    factor = _phases(np.array([fixed, *state.held], np.uint64)).prod()
    for block in state.blocks:
        rows, columns = state.layout.states_of(block)
        by_row, by_column, width = _phases(rows ^ fixed), _phases(columns), len(columns)
        for first in range(0, len(rows), step := max(1, PIECE // width)):
            span = flat[block.offset : block.offset + block.size][first * width :][: step * width]
            matrix = state.machine.backend.download(span).reshape(-1, width)
            yield complex(by_row[first : first + step] @ matrix @ by_column * factor)


def _phases(numbers: NDArray[np.uint64]) -> NDArray[np.complex128]:
    """Scramble each number into a phase, with the steps of SplitMix64."""
    mixed = numbers + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(np.exp(2j * np.pi * (mixed / 2**64)))

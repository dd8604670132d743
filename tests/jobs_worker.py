"""Runs many circuits in one launch, for the `ask_ranks` fixture."""

import pickle
import sys
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import numpy as np

import simulator
from simulator.distributed.world import World
from simulator.engine.machine import Machine

TOLERANCES = {"double": 1e-10, "single": 1e-4}


@dataclass
class Job:
    """The question is "counts", a list of basis indices, or a state to give the error against.

    That state is an array, or the path of a .npy file if it is too large for each rank to hold.
    """

    circuit: simulator.Circuit
    question: object
    options: dict = field(default_factory=dict)
    message_bytes: int | None = None


def answer(job, scratch):
    with simulator.run(job.circuit, **{"shots": 0, **job.options}) as result:
        if isinstance(job.question, str):
            return result.counts
        if isinstance(job.question, list):
            return result.state.amplitudes(job.question).tolist()
        if isinstance(job.question, np.ndarray):
            return float(np.linalg.norm(result.state.gather() - job.question))
        result.state.save(scratch)
    error = None
    if world.rank == 0:
        error = float(np.linalg.norm(np.load(scratch, "r") - np.load(job.question, "r")))
        scratch.unlink()
    return world.broadcast(error)


def answer_in_small_messages(job, scratch):
    options = [job.options[name] for name in ("backend", "precision", "transport")]
    relay = Machine.open(world, *options).transport.relay
    with mock.patch.object(relay, "step_bytes", job.message_bytes):
        return answer(job, scratch)


if __name__ == "__main__":
    world, folder, answers = World.of(), Path(sys.argv[1]), []
    for fields in pickle.loads((folder / "jobs").read_bytes()):
        job = Job(**fields)
        respond = answer_in_small_messages if job.message_bytes else answer
        answers.append(respond(job, folder / "state.npy"))
    assert len(set(world.gather_all(repr(answers)))) == 1, "the ranks got different answers"
    if world.rank == 0:
        (folder / "answers").write_bytes(pickle.dumps(answers))

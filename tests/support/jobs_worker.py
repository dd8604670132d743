"""Runs many circuits in one launch of `on_ranks`."""

from dataclasses import dataclass, field

import numpy as np

import simulator
from simulator.distributed.world import World
from tests.support.rank_checks import shared_folder

TOLERANCES = {"double": 1e-10, "single": 1e-4}


@dataclass
class Job:
    """The question is "counts", a list of basis indices, or a state to give the error against.

    That state is an array, or the path of a .npy file if it is too large for each rank to hold.
    A circuit that must exchange starts from a |0...0> that has been written out: from a blank one,
    the ranks can often get by without.
    """

    circuit: simulator.Circuit
    question: object
    options: dict = field(default_factory=dict)
    must_exchange: bool = False


def answer(job, scratch):
    options = {"shots": 0, **job.options}
    if job.must_exchange:
        zeros = simulator.run(simulator.loads(f"qubit[{job.circuit.qubits}] q; z q;"), **options)
        options |= {"initial_state": zeros.state, "consume": True}
    with simulator.run(job.circuit, **options) as result:
        assert result.stats.exchanges or not job.must_exchange
        if isinstance(job.question, str):
            return result.counts
        if isinstance(job.question, list):
            return result.state.amplitudes(job.question).tolist()
        if isinstance(job.question, np.ndarray):
            return float(np.linalg.norm(result.state.gather() - job.question))
        result.state.save(scratch)
    world, error = World.of(), None
    if world.rank == 0:
        error = float(np.linalg.norm(np.load(scratch, "r") - np.load(job.question, "r")))
        scratch.unlink()
    return world.broadcast(error)


def answer_each(jobs):
    with shared_folder() as folder:
        return [answer(job, folder / "state.npy") for job in jobs]


def answer_jobs(on_ranks, ranks, jobs):
    """Return the answer to each job of a dict, which must be the same on all ranks."""
    assert jobs
    answers = on_ranks(ranks, answer_each, list(jobs.values()))
    assert len(set(map(repr, answers))) == 1, "the ranks got different answers"
    return dict(zip(jobs, answers[0], strict=True))

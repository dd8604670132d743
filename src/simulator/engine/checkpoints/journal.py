"""What the engine asks of a checkpoint, for one job."""

from collections.abc import Sequence
from dataclasses import replace

from simulator.engine.checkpoints.bookmark import SavingBookmark
from simulator.engine.checkpoints.checkpoint import Checkpoint
from simulator.engine.checkpoints.forms import allocated
from simulator.engine.checkpoints.identity import short_digest
from simulator.engine.checkpoints.states import Place
from simulator.engine.checkpoints.supervisor import Supervisor
from simulator.engine.job import Job
from simulator.engine.machine.machine import Machine
from simulator.engine.methods import Choice
from simulator.engine.pieces import Piece, Portion
from simulator.engine.readout.exact import FinalState, Workspace
from simulator.engine.representations.dense.vector import StateVector
from simulator.engine.representations.sector.vector import SectorVector
from simulator.engine.rewrite.cones import cone_of
from simulator.engine.state.bookmark import NO_BOOKMARK, Bookmark
from simulator.engine.state.sharded import ShardedState
from simulator.stopwatch import Phase


class Journal:
    """The record of one job's work. This one keeps nothing."""

    def part(self, label: object) -> "Journal":
        """Return that of a job which runs as a part of this one."""
        return self

    def partition(self, choices: Sequence[Choice]) -> str:
        """Name a way to run the job. Only pieces of the same way add up."""
        return ""

    def pieces(self) -> list[Piece]:
        """Return what earlier runs have finished."""
        return []

    def representations(self) -> set[str]:
        """Return those in which earlier runs have left pieces or states."""
        return set()

    def held(self, portion: Portion) -> frozenset[int]:
        """Return the stored qubits of the state that was saved for a portion."""
        return frozenset()

    def bookmark(
        self,
        portion: Portion | None,
        supervisor: Supervisor,
        resumes: bool = True,
        held: Sequence[int] | None = None,
    ) -> Bookmark:
        """Start a run of one row, or with None what goes on from the final state."""
        return NO_BOOKMARK

    def add(self, job: Job, piece: Piece, machine: Machine) -> None:
        """Keep a piece that has just been finished on a machine. Collective."""

    def with_state(self, job: Job, piece: Piece, machine: Machine) -> Piece:
        """Give one of its `pieces` the final state that it had. Collective."""
        return piece


class SavingJournal(Journal):
    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        self._checkpoint, self._name = checkpoint, name

    def part(self, label: object) -> Journal:
        return SavingJournal(self._checkpoint, f"{self._name}/{short_digest(label)[:16]}")

    def partition(self, choices: Sequence[Choice]) -> str:
        ways = [(own.method.name, own.sampling.count, own.reuses) for own in choices]
        parts = [[*own.cone.readouts.items()] for own in choices] if choices[1:] else None
        return f"{choices[0].representation_name} {short_digest((ways, parts))}"

    def pieces(self) -> list[Piece]:
        has_state = self._checkpoint.saved(self._name, None) is not None
        return [
            own for own in self._checkpoint.pieces_of(self._name) if has_state or not own.has_state
        ]

    def representations(self) -> set[str]:
        saved = self._checkpoint.states.saved.values()
        portions = [own.portion for own in saved if own.job == self._name and own.portion]
        portions += [own.portion for own in self.pieces() if not own.portion.has_all_shots]
        return {own.partition.partition(" ")[0] for own in portions}

    def held(self, portion: Portion) -> frozenset[int]:
        saved = self._checkpoint.saved(self._name, portion)
        return frozenset(saved.forms[0]["held"] if saved else ())

    def bookmark(
        self,
        portion: Portion | None,
        supervisor: Supervisor,
        resumes: bool = True,
        held: Sequence[int] | None = None,
    ) -> Bookmark:
        saved = self._checkpoint.saved(self._name, portion) if resumes else None
        # A walk that meets more qubits starts again with those, and leaves that state behind.
        if saved and held is not None and [*held] != saved.forms[0]["held"]:
            saved = None
        supervisor.bookmark = SavingBookmark(
            self._checkpoint, supervisor, self._name, portion, saved
        )
        return supervisor.bookmark

    def add(self, job: Job, piece: Piece, machine: Machine) -> None:
        self._checkpoint.add(self._name, piece, machine.world)
        # What goes on from a workspace saves it, with its own states.
        if piece.has_state and not isinstance(
            job.readouts[number := _state_number(job)], Workspace
        ):
            states = [piece.result.values[number].storage]
            self._checkpoint.save(self._name, None, Place(), states, is_needed=False)

    def with_state(self, job: Job, piece: Piece, machine: Machine) -> Piece:
        saved, number = self._checkpoint.saved(self._name, None), _state_number(job)
        assert saved
        cone = cone_of(job, job.program, dict(enumerate(job.readouts)))
        if job.initial and job.initial.is_single_use:
            job.initial.release()
        with Phase.CHECKPOINT:
            storage = allocated(saved.forms[0], machine, cone.widest, cone.copies(job))
            if not isinstance(job.readouts[number], Workspace):
                self._checkpoint.states.restore(saved, [storage])
        state = StateVector(storage) if isinstance(storage, ShardedState) else SectorVector(storage)
        values = [
            state if place == number else own for place, own in enumerate(piece.result.values)
        ]
        return piece._replace(result=replace(piece.result, values=values))


def _state_number(job: Job) -> int:
    return next(number for number, own in enumerate(job.readouts) if isinstance(own, FinalState))

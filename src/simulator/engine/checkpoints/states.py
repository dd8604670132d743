"""The states in a checkpoint: saving them over older ones, restoring them, and clearing up."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from simulator.engine.checkpoints.folder import Folder, token
from simulator.engine.checkpoints.forms import FlatView, Form
from simulator.engine.checkpoints.parts import Part, Streamer
from simulator.engine.checkpoints.records import Damaged
from simulator.engine.checkpoints.results import described_portion, portion_of
from simulator.engine.pieces import Portion
from simulator.engine.state.bookmark import Marked


class Place(NamedTuple):
    """How far a run had come: its steps, the checksum of their notes, and all that it had read."""

    steps: int = 0
    checksum: int = 0
    readings: Sequence[Any] = ()


class Saved(NamedTuple):
    """The states of one portion of a job, or with no portion those that follow from its end."""

    job: str
    portion: Portion | None
    place: Place
    forms: list[Form]
    parts: list[list[Part]]

    @property
    def index_file(self) -> str:
        return index_of(self.job, self.portion)

    @property
    def files(self) -> list[str]:
        return [part.file for own in self.parts for part in own]


def index_of(job: str, portion: Portion | None) -> str:
    name = repr((job, portion and described_portion(portion)))
    return f"state-{hashlib.sha256(name.encode()).hexdigest()[:16]}.index"


class StateStore:
    """What a rank knows of the saved states. Only the ranks that run a portion touch its files."""

    def __init__(self, folder: Folder, saved: Sequence[Saved], leftovers: Sequence[str]) -> None:
        """The `leftovers` are from killed saves, and go once the rest has proved sound."""
        self._folder, self._leftovers = folder, leftovers
        self.saved = {own.index_file: own for own in saved}

    def save(
        self, job: str, portion: Portion | None, place: Place, states: Sequence[Marked]
    ) -> None:
        """Write some states, and then commit them. Collective. Raises `MachineError` on all."""
        machine, folder, views = states[0].machine, self._folder, [*map(FlatView.of, states)]
        world, index = machine.world, index_of(job, portion)
        names = [f"{index.removesuffix('.index')}.{token()}.{world.rank}" for _ in states]
        if world.rank == 0:
            self.drop_leftovers()
        try:
            with (
                world.agreed(),
                folder.reporting("write"),
                Streamer(folder, machine.backend) as streamer,
            ):
                own = [_written(streamer, *pair) for pair in zip(names, views, strict=True)]
        except BaseException:
            folder.remove(*names)
            raise
        parts = [[*filter(None, theirs)] for theirs in zip(*world.gather_all(own), strict=True)]
        saved = Saved(job, portion, place, [view.form for view in views], parts)
        with world.agreed(), folder.reporting("write"):
            if world.rank == 0:
                try:
                    folder.write_index(index, _described(saved))
                except OSError:
                    folder.remove(*saved.files)
                    raise
                folder.remove(*(self.saved[index].files if index in self.saved else ()))
        self.saved[index] = saved

    def restore(self, saved: Saved, states: Sequence[Marked]) -> None:
        """Overwrite states that suit the saved forms. Collective."""
        machine, views = states[0].machine, [*map(FlatView.of, states)]
        for view, form in zip(views, saved.forms, strict=True):
            view.adopt(form)
        with machine.world.agreed(), Streamer(self._folder, machine.backend) as streamer:
            for view, parts in zip(views, saved.parts, strict=True):
                for shard, extents in view.shards(writes=True) if parts else ():
                    streamer.read(parts, shard, extents)

    def drop(self, job: str, done: Portion | None) -> None:
        """Remove the states on the way to a portion that is done, or to any. Not collective."""
        for saved in [*self.saved.values()]:
            if saved.job == job and saved.portion and (not done or done.overlaps(saved.portion)):
                self._folder.remove(saved.index_file, *saved.files)
                del self.saved[saved.index_file]

    def drop_leftovers(self) -> None:
        self._folder.remove(*self._leftovers)
        self._leftovers = ()


def read_states(folder: Folder, item_bytes: int) -> tuple[list[Saved], list[str]]:
    """Read the indices, and check the sizes of their parts. Return the leftovers too."""
    files, found = dict.fromkeys(folder.files()), []
    for index in (own for own in files if own.startswith("state") and own.endswith(".index")):
        found.append(saved := _saved(folder.read_index(index)))
        for part in (part for own in saved.parts for part in own):
            with folder.reading(part.file):
                # Only our own names, since these files will be removed.
                if part.file not in files:
                    raise FileNotFoundError
                if (folder.path / part.file).stat().st_size != part.size * item_bytes:
                    raise Damaged("has the wrong size")
    used = {file for saved in found for file in saved.files}
    return found, [own for own in files if own not in used and not own.endswith((".index", ".log"))]


def _written(streamer: Streamer, file: str, view: FlatView) -> Part | None:
    if view.form["blank"] or not len(extents := view.extents):
        return None
    return streamer.write(
        file, (shard for shard, _ in view.shards(False)), extents, view.shard_size
    )


def _described(saved: Saved) -> dict[str, Any]:
    return {
        "job": saved.job,
        "portion": saved.portion and described_portion(saved.portion),
        "place": saved.place._asdict(),
        "forms": saved.forms,
        "parts": [[part._asdict() for part in own] for own in saved.parts],
    }


def _saved(record: dict[str, Any]) -> Saved:
    portion = record["portion"] and portion_of(record["portion"])
    parts = [[Part(**part) for part in own] for own in record["parts"]]
    return Saved(record["job"], portion, Place(**record["place"]), record["forms"], parts)

"""The state that a job starts from, if that is not |0...0>."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.state import statefile, transfer
from simulator.engine.state.sector.shards import SectorShards
from simulator.engine.state.sector.transfer import write_dense
from simulator.engine.state.sharded import ShardedState
from simulator.errors import InputError

# A sharded state up to this size is gathered, so that rows which start from it can be dealt out.
_MOST_GATHERED_BITS = 24

S = TypeVar("S", bound=ShardedState | SectorShards)


class Norm(Enum):
    """What a job asks of the norm of the state that it starts from."""

    ANY, POSITIVE, ONE = range(3)

    def check(self, machine: Machine, measure: Callable[[], float]) -> None:
        """Raise unless the norm of a state on a machine will do. Collective."""
        if self is Norm.ANY:
            return
        found = float(measure())
        if not 0 < found < math.inf:
            raise InputError(f"the initial state has the norm {found:g}, so it has no outcomes.")
        drift = statefile.NORM_DRIFT[machine.backend.precision]
        if self is Norm.ONE and abs(found - 1) > drift:
            raise InputError(
                f"the initial state has the norm {found:.6g}, but estimates, noise and mid-circuit "
                f'measurements need the norm 1. Scale it first, with state.apply("{1 / found!r}").'
            )


class InitialState(ABC):
    """Amplitudes for some qubits. Subclasses are dataclasses, whose fields go into the digest."""

    @property
    @abstractmethod
    def held(self) -> Sequence[int]:
        """The qubits that it has amplitudes for."""

    @abstractmethod
    def write(self, state: ShardedState) -> None:
        """Set each row of a state to it. Collective."""

    @property
    def label(self) -> Hashable:
        """What tells it from others with the same digest, though ranks may differ in it."""
        return None

    def check(self, world: World) -> None:
        """Raise if it will not do, or ranks differ in a way that no digest shows. Collective."""
        return

    def fitted(self, held: frozenset[int], widest: int) -> tuple[frozenset[int], int]:
        """Return the qubits and the least shard of a state that can take it and those asked for."""
        return held.union(self.held), widest

    def with_rows(self, amplitudes: Sequence[NDArray[Any]]) -> "InitialState":
        """Return it with the amplitudes that some rows of a job bring, if they bring any."""
        return self

    def replicated(self) -> "InitialState | None":
        """Return it in a form that each rank can write alone, if there is one. Collective."""
        return self

    def donate(self, held: Sequence[int], widest: int, copies: int) -> ShardedState | None:
        """Give up a written state that could stand for one allocated so, if there is one."""
        return None

    @property
    def is_single_use(self) -> bool:
        """Whether its memory is to be freed as soon as it has been written."""
        return False

    def release(self) -> None:
        """Free that memory."""
        return


@dataclass(eq=False)
class FromAmplitudes(InitialState):
    """A vector for each row, or one for all, over `qubits` with the first as the lowest bit.

    With a `name`, their norm is checked and renormalised, and errors call them that.
    """

    qubits: Sequence[int]
    vectors: Sequence[NDArray[Any]] = ()
    name: str | None = None

    @property
    def held(self) -> Sequence[int]:
        return self.qubits

    def with_rows(self, amplitudes: Sequence[NDArray[Any]]) -> InitialState:
        return replace(self, vectors=amplitudes) if amplitudes else self

    def write(self, state: ShardedState) -> None:
        vectors = self.vectors
        # One row may be as large as the host allows, so it is not copied.
        transfer.scatter(state, vectors if len(vectors) > 1 else vectors[0], self.qubits)
        if self.name:
            statefile.normalize(state, self.name, vectors[0].dtype)


@dataclass(eq=False)
class FromFile(InitialState):
    """A state file with all of `qubits` qubits."""

    qubits: int
    path: str | os.PathLike[str] = field(compare=False)

    @property
    def held(self) -> Sequence[int]:
        return range(self.qubits)

    @property
    def label(self) -> Hashable:
        return os.fspath(self.path)

    def check(self, world: World) -> None:
        statefile.require_same_file(world, self.path)

    def write(self, state: ShardedState) -> None:
        statefile.load(state, self.path)


@dataclass(eq=False)
class _FromEarlierCall(InitialState, Generic[S]):
    """The state that call number `serial` left. With `consume`, it is closed by its first use."""

    serial: int
    consume: bool
    source: S = field(compare=False)
    norm: Norm = Norm.ANY

    @property
    def held(self) -> Sequence[int]:
        return self.source.held

    @property
    def is_single_use(self) -> bool:
        return self.consume

    def release(self) -> None:
        self.source.close()


@dataclass(eq=False)
class FromState(_FromEarlierCall[ShardedState]):
    """A dense state."""

    def check(self, world: World) -> None:
        self.norm.check(self.source.machine, lambda: statefile.norms_of(self.source).item())

    def fitted(self, held: frozenset[int], widest: int) -> tuple[frozenset[int], int]:
        """Add idle qubits if shards have to be wider, since the source's stay on their ranks."""
        source, held = self.source, held.union(self.held)
        if 2 << source.rank_bits <= source.machine.world.size:
            widest = max(widest, source.own_bits)
        if widest > (most := source.qubits - source.rank_bits):
            raise InputError(
                f"the circuit has a gate on {widest} qubits, but the initial state is cut into "
                f"shards of {most}. Pass its gather(), or a file from its save()."
            )
        idle = [qubit for qubit in range(source.qubits) if qubit not in held]
        return held.union(idle[: max(0, source.rank_bits + widest - len(held))]), widest

    def replicated(self) -> InitialState | None:
        if self.consume or self.source.bits > _MOST_GATHERED_BITS:
            return None
        return FromAmplitudes(self.held, [transfer.gather(self.source, self.held)[0]])

    def donate(self, held: Sequence[int], widest: int, copies: int) -> ShardedState | None:
        source = self.source
        suits = self.consume and tuple(held) == self.held and widest <= source.local_bits
        return source.move() if suits and not source.should_spill_for(copies - 1) else None

    def write(self, state: ShardedState) -> None:
        state.assign(self.source)


@dataclass(eq=False)
class FromSector(_FromEarlierCall[SectorShards]):
    """A state that is held in a sector, which a job may go on in."""

    def check(self, world: World) -> None:
        self.norm.check(self.source.machine, lambda: math.sqrt(self.source.squared_norm()))

    def replicated(self) -> None:
        return None

    def write(self, state: ShardedState) -> None:
        write_dense(self.source, state)

"""The owner of every cache that grows with users' input: one budget, least recently used out first.

Threads and earlier calls make the contents differ between ranks. So a cached value has to be
interchangeable with a new one, nothing but speed may depend on its identity, and the code that a
hit skips must not be collective.
"""

import functools
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
F = TypeVar("F", bound=Callable[..., Any])

BUDGET = 256 << 20
# Every entry is charged this on top of its size. It covers a short key and a few small arrays.
ENTRY_BYTES = 2048
# An entry above this share of the budget is oversized: it would push out too many others.
_LARGEST_SHARE = 1 / 8


@dataclass(eq=False, slots=True)
class _Entry:
    table: dict[Any, "_Entry"]
    key: Hashable
    value: Any
    is_oversized: bool


class _Owner:
    """The entries of all caches with their bytes, in order of use.

    A hit takes no lock, since its one change, `move_to_end`, is atomic.
    """

    def __init__(self) -> None:
        self.budget, self.used = BUDGET, 0
        self.charges = OrderedDict[_Entry, int]()
        # Reentrant, since the garbage collector can delete a cache at any point.
        self.lock = threading.RLock()

    def add(self, entry: _Entry, charge: int) -> None:
        if earlier := entry.table.get(entry.key):
            self.drop(earlier)
        entry.table[entry.key], self.charges[entry] = entry, charge
        self.used += charge
        self.shrink_to(self.budget)

    def drop(self, entry: _Entry) -> None:
        if charge := self.charges.pop(entry, 0):
            self.used -= charge
            entry.table.pop(entry.key, None)

    def shrink_to(self, limit: int) -> None:
        while self.used > limit and self.charges:
            entry, charge = self.charges.popitem(last=False)
            self.used -= charge
            entry.table.pop(entry.key, None)


_owner = _Owner()
_mark_used = _owner.charges.move_to_end
os.register_at_fork(
    before=_owner.lock.acquire,
    after_in_parent=_owner.lock.release,
    after_in_child=_owner.lock.release,
)


class Cache(Generic[K, V]):
    """A table whose entries may be evicted at any time, and are released when it is deleted.

    It keeps its latest `oversized` entries of that kind outside the budget, so that a loop over one
    huge circuit does not start afresh each time. They are still evicted in their turn.
    """

    def __init__(self, oversized: int = 0) -> None:
        self._table: dict[K, _Entry] = {}
        self._most_oversized, self._owner = oversized, _owner

    def __reduce__(self) -> tuple[type["Cache[K, V]"], tuple[int]]:
        """A copy starts empty, under its own process's owner."""
        return Cache, (self._most_oversized,)

    def get(self, key: K) -> V | None:
        try:
            _mark_used(entry := self._table[key])
        except KeyError:
            return None
        value: V = entry.value
        return value

    def take(self, key: K) -> V | None:
        """Remove and return a value, which no other thread then has until it is put back."""
        with _owner.lock:
            if (entry := self._table.get(key)) is None:
                return None
            _owner.drop(entry)
        value: V = entry.value
        return value

    def put(self, key: K, value: V, size: int = 0) -> None:
        """Keep a value. `size` estimates the bytes that it and its key keep alive."""
        is_oversized = size > _owner.budget * _LARGEST_SHARE
        entry = _Entry(self._table, key, value, is_oversized)
        with _owner.lock:
            _owner.add(entry, ENTRY_BYTES + (0 if is_oversized else size))
            if is_oversized:
                newest_first = [own for own in [*self._table.values()][::-1] if own.is_oversized]
                for older in newest_first[self._most_oversized :]:
                    _owner.drop(older)

    def clear(self) -> None:
        # The module's names may be gone when this runs at exit.
        with self._owner.lock:
            for entry in [*self._table.values()]:
                self._owner.drop(entry)

    __del__ = clear


def cached(size: Callable[..., int] | None = None, oversized: int = 0) -> Callable[[F], F]:
    """Cache a function by its arguments, which are positional and hashable.

    `size(result, *arguments)` estimates the bytes that an entry keeps alive, arguments included.
    Entries that stay within about `ENTRY_BYTES` need none. `oversized` is as for `Cache`.
    """

    def decorate(function: F) -> F:
        cache = Cache[Hashable, Any](oversized)
        table = cache._table

        @functools.wraps(function)
        def lookup(*arguments: Hashable) -> Any:
            try:
                _mark_used(entry := table[arguments])
                return entry.value
            except KeyError:
                pass
            result = function(*arguments)
            cache.put(arguments, result, size(result, *arguments) if size else 0)
            return result

        return cast(F, lookup)

    return decorate


def clear() -> None:
    """Empty every cache."""
    with _owner.lock:
        _owner.shrink_to(0)


def set_budget(budget: int) -> None:
    """Change the bytes that all caches share. With 0 nothing is kept."""
    with _owner.lock:
        _owner.budget = budget
        _owner.shrink_to(budget)


def used_bytes() -> int:
    return _owner.used

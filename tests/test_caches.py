"""The owner of all caches: its budget, its order of eviction, threads and forks."""

import os
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from simulator import caches
from simulator.caches import ENTRY_BYTES, Cache, cached

pytestmark = pytest.mark.usefixtures("empty_caches")


def test_the_entry_that_was_used_longest_ago_goes_first_whatever_its_cache():
    caches.set_budget(3 * ENTRY_BYTES)
    one, other, calls = Cache(), Cache(), []
    square = cached()(lambda x: calls.append(x) or x * x)
    assert square(3) == 9
    one.put("a", 1)
    other.put("b", 2)
    assert (square(3), one.get("a")) == (9, 1)
    one.put("c", 3)
    assert (square(3), one.get("a"), other.get("b"), one.get("c")) == (9, 1, None, 3)
    assert calls == [3]


def test_the_bytes_kept_alive_stay_within_the_budget():
    caches.set_budget(1 << 20)
    zeros = cached(size=lambda array, _: array.nbytes)(np.zeros)
    references = [weakref.ref(zeros(10_000 + n)) for n in range(100)]
    alive = sum(array.nbytes for reference in references if (array := reference()) is not None)
    assert 0.8 * 2**20 < alive <= caches.used_bytes() <= 2**20


def test_a_result_of_none_is_kept_and_a_failure_is_not():
    calls = []
    check = cached()(lambda x: calls.append(x) or (None if x else 1 / x))
    for _ in range(2):
        assert check(1) is None
        with pytest.raises(ZeroDivisionError):
            check(0)
    assert calls == [1, 0, 0]


def test_a_value_that_is_taken_out_is_nobody_elses():
    cache = Cache()
    cache.put("plan", 1, 100)
    cache.put("plan", 2, 100)
    assert (cache.take("plan"), cache.take("plan"), caches.used_bytes()) == (2, None, 0)


@pytest.mark.parametrize("oversized", [0, 2])
def test_only_the_latest_oversized_entries_stay_and_they_push_out_nothing(oversized):
    cache = Cache(oversized)
    cache.put("small", 0)
    for number in (1, 2, 3):
        cache.put(number, number, 10 * caches.BUDGET)
    expected = [0, None, 2, 3] if oversized else [0, None, None, None]
    assert [*map(cache.get, ("small", 1, 2, 3))] == expected


def test_a_deleted_cache_gives_its_bytes_back():
    cache = Cache()
    cache.put("a", 1, 5000)
    assert caches.used_bytes() == 5000 + ENTRY_BYTES
    del cache
    assert caches.used_bytes() == 0


def test_a_pickled_cache_starts_empty():
    cache = Cache()
    cache.put("a", threading.Lock())
    assert pickle.loads(pickle.dumps(cache)).get("a") is None


def test_threads_that_evict_each_others_entries_get_right_values():
    caches.set_budget(8 * ENTRY_BYTES)
    double = cached()(lambda x: 2 * x)

    def check(seed):
        return all(double(x) == 2 * x for x in np.random.default_rng(seed).integers(0, 12, 20_000))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(check, range(4)))
    assert caches.used_bytes() == 8 * ENTRY_BYTES


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_is_forked_while_another_thread_adds_an_entry_can_use_the_caches():
    inside, cache = threading.Event(), Cache()

    class SlowKey:
        def __hash__(self):
            inside.set()
            threading.Event().wait(0.05)
            return 0

    adder = threading.Thread(target=cache.put, args=(SlowKey(), 1))
    adder.start()
    inside.wait()
    if (child := os.fork()) == 0:
        user = threading.Thread(target=cache.put, args=("a", 2))
        user.start()
        user.join(10)
        os._exit(0 if cache.get("a") == 2 else 1)
    adder.join()
    assert os.waitpid(child, 0)[1] == 0

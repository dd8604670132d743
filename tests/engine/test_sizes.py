"""Sizes of memory, as people type them."""

import numpy as np
import pytest

from simulator import InputError
from simulator.engine.machine.sizes import parse_size


@pytest.mark.parametrize(
    ("size", "count"),
    [
        ("9GiB", 9 << 30),
        ("80GB", 80 * 10**9),
        (" 80 gb\n", 80 * 10**9),
        ("80\N{NO-BREAK SPACE}GB", 80 * 10**9),
        ("80G", 80 << 30),
        ("80Gi", 80 << 30),
        ("1.5TiB", 3 << 39),
        ("1,5 TiB", 3 << 39),
        ("81,559 MiB", 81559 << 20),
        ("0.1kB", 100),
        ("0,125 GiB", 1 << 27),
        ("4096 bytes", 4096),
        ("8e10", 80 * 10**9),
        (9 << 30, 9 << 30),
        (np.int64(9 << 30), 9 << 30),
        (80e9, 80 * 10**9),
    ],
)
def test_a_size_is_read_in_bytes(size, count):
    assert parse_size(size, "--size") == count


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ("80", "no unit. Add one, as in 80GiB"),
        (80, "no unit"),
        ("0GB", "no memory"),
        *(
            (size, "takes a size")
            for size in ("", "GB", "-1GB", "8 0GB", "1.2.3G", "80%", "1e999G")
        ),
        *((size, "takes a size") for size in (True, None, float("nan"), float("inf"), [80])),
    ],
)
def test_what_is_no_size_is_refused_by_the_options_name(size, message):
    with pytest.raises(InputError, match=f"^--size .*{message}"):
        parse_size(size, "--size")

"""Time saving and restoring a state against the disk, and what a checkpoint costs a job.

The disk's speed is that of a plain loop over a file of the same size, through the page cache or
past it, whichever is faster.
"""

import argparse
import contextlib
import mmap
import os
import resource
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import simulator
from simulator.engine import shares
from simulator.engine.plans import planning

_BLOCK = 16 << 20


def layers(qubits: int, depth: int) -> Any:
    """Random turns and a brickwork of CZ gates. The input `t` turns every qubit first."""
    rng, lines = np.random.default_rng(0), [f"input float t; qubit[{qubits}] q; ry(t) q;"]
    for layer in range(depth):
        lines += (
            f"u({a}, {b}, {c}) q[{n}];" for n, (a, b, c) in enumerate(rng.random((qubits, 3)))
        )
        lines += (f"cz q[{n}], q[{n + 1}];" for n in range(layer % 2, qubits - 1, 2))
    return simulator.loads("\n".join(lines))


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def _transfer(file: Path, flags: int, size: int) -> float:
    """Write or read a file from one buffer of random bytes, and return the bytes a second."""
    buffer, writes = mmap.mmap(-1, _BLOCK), flags & os.O_WRONLY
    buffer.write(os.urandom(_BLOCK))
    started, opened = time.perf_counter(), os.open(file, flags)
    try:
        for offset in range(0, size, _BLOCK):
            (os.pwritev if writes else os.preadv)(opened, [buffer], offset)
        os.fsync(opened)
        seconds = time.perf_counter() - started
        os.posix_fadvise(opened, 0, 0, os.POSIX_FADV_DONTNEED)
    finally:
        os.close(opened)
    return -(-size // _BLOCK) * _BLOCK / seconds


def disk_speeds(folder: Path, size: int) -> tuple[float, float]:
    """Return the speed of writing, until the bytes are on the disk, and of reading from it."""
    file, speeds = folder / "plain", []
    for direct in (0, os.O_DIRECT):
        with contextlib.suppress(OSError):
            kinds = os.O_WRONLY | os.O_CREAT, os.O_RDONLY
            speeds.append([_transfer(file, kind | direct, size) for kind in kinds])
            way = "past" if direct else "through"
            print(f"plain, {way} the page cache: {speeds[-1][0] / 1e9:.2f} GB/s to write, ", end="")
            print(f"{speeds[-1][1] / 1e9:.2f} to read")
        file.unlink(missing_ok=True)
    writing, reading = map(max, zip(*speeds, strict=True))
    return writing, reading


def time_a_state(folder: Path, qubits: int, backend: str) -> None:
    size = 16 << qubits
    job = partial(simulator.run, layers(qubits, 4), inputs={"t": 1}, shots=0, backend=backend)
    with job() as plain:
        expected = plain.state.amplitudes(
            places := np.random.default_rng(0).integers(1 << qubits, size=999)
        )
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for what, speed in zip(("save", "restore"), disk_speeds(folder, size), strict=True):
        with job(checkpoint=folder / "state") as result:
            assert np.array_equal(result.state.amplitudes(places), expected)
            own = size / result.stats.checkpoint_seconds
        print(f"{what}: {own / 1e9:.2f} GB/s, {own / speed:.0%} of the disk's {speed / 1e9:.2f}")
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(f"the peak of host memory grew by {grown >> 10} MiB, for a state of {size >> 20} MiB")
    shutil.rmtree(folder / "state")


@contextlib.contextmanager
def uncut() -> Any:
    """Run all gates as one section, and all shots as one share."""
    whole = planning._SectionSize(1 << 20, 0, 1 << 10, 1 << 30)
    with (
        mock.patch.multiple(planning, _CPU_SECTION=whole, _GPU_SECTION=whole),
        mock.patch.multiple(shares, _CPU_SECONDS=1e9, _GPU_SECONDS=1e9),
    ):
        yield


def time_jobs(folder: Path, arguments: argparse.Namespace) -> None:
    qubits, options = (
        arguments.qubits,
        {"backend": arguments.backend, "seed": 1, "representation": "dense"},
    )
    rows, noise = [{"t": n} for n in range(arguments.rows)], simulator.Noise(1e-3, 5e-3)
    jobs = {
        "deep": partial(simulator.sample, layers(qubits, arguments.depth), inputs=rows[1]),
        "sweep": partial(simulator.sample, layers(qubits - 4, 30), inputs=rows),
        "noisy": partial(
            simulator.sample,
            layers(qubits - 8, 30),
            inputs=rows[1],
            noise=noise,
            shots=arguments.shots,
        ),
    }
    for name, job in jobs.items():
        times = {"uncut": [], "plain": [], "with a folder": []}
        for repeat in range(arguments.repeats):
            for way, own in times.items():
                kept = {"checkpoint": folder / f"{name}{repeat}"} if way == "with a folder" else {}
                planning.forget_plans()
                with uncut() if way == "uncut" else contextlib.nullcontext():
                    own.append(_seconds(partial(job, **options, **kept)))
        best = {way: min(own) for way, own in times.items()}
        print(
            f"{name}:",
            ", ".join(
                f"{way} {own:.2f} s ({own / best['plain'] - 1:+.1%})" for way, own in best.items()
            ),
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add(
        "--qubits",
        type=int,
        default=30,
        help="of the state and the deep circuit. The others have fewer.",
    )
    add("--depth", type=int, default=1500, help="the layers of the deep circuit")
    add("--rows", type=int, default=400)
    add("--shots", type=int, default=10_000, help="of the noisy job")
    add("--repeats", type=int, default=3, help="of the jobs, of which the best counts")
    add("--backend", default="auto")
    add("--folder", type=Path, default=Path(), help="on the disk to use")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        time_a_state(Path(folder), arguments.qubits, arguments.backend)
        if arguments.repeats:
            time_jobs(Path(folder), arguments)

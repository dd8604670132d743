"""Checkpoints that are refused, and disks that are full."""

import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
from datetime import timedelta
from functools import partial
from unittest import mock

import numpy as np
import pytest

import simulator
from simulator.engine.checkpoints.durations import parse_duration
from simulator.engine.runner import Runner
from tests.checkpoints import jobs
from tests.checkpoints.jobs import assert_same_values
from tests.support.breaking import small_pieces, stopping_at

TEXT = f"input float t; qubit[5] q; {jobs.layers(5, 8, 't')}"
ROWS = [{"t": 0.1}, {"t": 0.2}, {"t": 0.3}]


def job(folder, text=TEXT, observable="Z0", **changes):
    options = {"inputs": ROWS, "seed": 1, "checkpoint": folder, "representation": "dense"}
    return simulator.estimate(simulator.loads(text), observable, **options | changes)


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    """A checkpoint with a finished row, and the state of another."""
    with small_pieces(), mock.patch("simulator.engine.schedule._BATCH_ROWS", 1):
        while not (any(tmp_path.glob("kept/*.log")) and any(tmp_path.glob("kept/state-*.0"))):
            with pytest.raises(simulator.Interrupted), stopping_at(2):
                job(tmp_path / "kept")
        yield tmp_path / "kept"


@pytest.mark.parametrize(
    ("changes", "what"),
    [
        ({"text": TEXT + "t q[1];"}, "circuits"),
        ({"text": TEXT.replace("ry(0.3 * t)", "ry(0.4 * t)")}, "inputs"),
        ({"text": TEXT.replace("ry", "rx", 1)}, "circuits"),
        ({"noise": simulator.Noise(0.1, 0)}, "circuits"),
        ({"inputs": ROWS[::-1]}, "inputs"),
        ({"observable": "Z1"}, "readouts"),
        ({"observable": "1.0000000001*Z0"}, "readouts"),
        ({"shots": 10}, "numbers of shots"),
        ({"gradient": True}, "gradients to take"),
        ({"precision": "single"}, "precisions"),
        ({"initial_state": np.eye(32)[3]}, "initial states"),
        ({"seed": 2}, "seeds"),
    ],
)
def test_another_jobs_checkpoint_is_refused_and_left_as_it_is(folder, changes, what):
    before = contents(folder)
    with pytest.raises(simulator.InputError, match=f"kept.* another job.* different {what}"):
        job(folder, **changes)
    assert contents(folder) == before


def test_a_state_file_counts_by_its_contents(tmp_path):
    for name, index in (("one", 3), ("copy", 3), ("other", 4)):
        np.save(tmp_path / f"{name}.npy", np.eye(32)[index])
    start = partial(job, tmp_path / "kept")
    start(initial_state=tmp_path / "one.npy")
    assert start(initial_state=tmp_path / "copy.npy").stats.passes == 0
    with pytest.raises(simulator.InputError, match="different initial states"):
        start(initial_state=tmp_path / "other.npy")


@pytest.mark.parametrize(
    "changed",
    [
        partial(simulator.evolve, "X0 X1", [2]),
        partial(simulator.evolve, "X0 Y1", [1]),
        partial(simulator.evolve, "X0 X1", [1], observables=["Z0"]),
        partial(simulator.ground_state, "X0 X1"),
    ],
)
def test_an_evolution_is_not_taken_for_another(tmp_path, changed):
    simulator.evolve("X0 X1", [1], checkpoint=tmp_path)
    with pytest.raises(simulator.InputError, match="another job"):
        changed(checkpoint=tmp_path)


def test_a_random_start_is_not_taken_for_a_given_one(tmp_path):
    simulator.ground_state("Z0 + Z1", checkpoint=tmp_path)
    with pytest.raises(simulator.InputError, match="another job"):
        simulator.ground_state(
            "Z0 + Z1", initial_state=simulator.loads("qubit[2] q;"), checkpoint=tmp_path
        )


@pytest.mark.parametrize(
    ("old", "new"), [("if (c)", "if (!c)"), ("0.3", "0.4"), ("rx", "ry"), ("q[0]; if", "q[1]; if")]
)
def test_circuits_that_branch_are_told_apart(tmp_path, old, new):
    text = "qubit[2] q; bit c; h q; c = measure q[0]; if (c) rx(0.3) q[1]; c = measure q[1];"
    simulator.sample(simulator.loads(text), checkpoint=tmp_path)
    assert not simulator.sample(
        simulator.loads(f"// again\n{text}"), checkpoint=tmp_path
    ).stats.passes
    with pytest.raises(simulator.InputError, match="different circuits"):
        simulator.sample(simulator.loads(text.replace(old, new)), checkpoint=tmp_path)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "harm", [flip_a_bit, lambda path: os.truncate(path, path.stat().st_size - 1), os.remove]
)
def test_damage_to_any_file_is_refused_by_name_and_left_as_it_is(folder, tmp_path, harm):
    names = [own.name for own in folder.iterdir() if own.stat().st_size]
    # Without its index, a state is only one that was never committed.
    names = [
        own
        for own in names
        if not (harm is os.remove and own.startswith("state") and "index" in own)
    ]
    assert len(names) >= 4
    for number, name in enumerate(names):
        copy = shutil.copytree(folder, tmp_path / f"copy{number}")
        harm(copy / name)
        before = contents(copy)
        with pytest.raises(simulator.InputError, match=f"copy{number}' is damaged: {name}"):
            job(copy)
        assert contents(copy) == before


def test_a_later_format_is_refused_with_its_version(folder):
    header = json.loads((folder / "checkpoint.json").read_text())
    (folder / "checkpoint.json").write_text(json.dumps(header | {"version": 2}))
    with pytest.raises(simulator.InputError, match="format version 2"):
        job(folder)


def test_what_a_kill_has_left_half_written_is_passed_over_and_removed(folder):
    (part,) = folder.glob("state-*.0")
    leftovers = (
        folder / f"{part.name[:23]}{'0' * 16}.0",
        folder / f"checkpoint.json.{'0' * 16}.draft",
    )
    for path in (*leftovers, next(folder.glob("*.log")), folder / "notes.draft"):
        with path.open("ab") as file:
            file.write(b"half a record")
    assert np.array_equal(job(folder).values, job(None).values)
    assert not any(map(os.path.exists, leftovers)) and (folder / "notes.draft").exists()


@pytest.mark.slow
def test_a_folder_that_a_live_job_has_is_refused(folder):
    run, refusals = Runner.run, []

    def beside_another_process(*arguments):
        if not refusals:
            before = contents(folder)
            command = [sys.executable, "-m", "simulator", "run", "-", "--checkpoint", folder]
            refusals.append(
                subprocess.run(command, input="qubit q;", capture_output=True, text=True)
            )
            assert contents(folder) == before
        return run(*arguments)

    with mock.patch.object(Runner, "run", beside_another_process):
        job(folder)
    assert refusals[0].returncode == 2 and "kept' is in use" in refusals[0].stderr


def full_at(call, function):
    """Let a function of `os` fail for want of space, from its so-manyth call on."""
    count, real = itertools.count(1), getattr(os, function)

    def failing(*arguments):
        if next(count) >= call:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(*arguments)

    return mock.patch.object(os, function, failing)


@pytest.mark.parametrize(("function", "call"), [("pwrite", 1), ("fsync", 1), ("fsync", 2)])
def test_a_full_disk_leaves_the_last_checkpoint(folder, function, call):
    before = contents(folder)
    with (
        pytest.raises(simulator.MachineError, match=r"No space left.* as the last save left it"),
        full_at(call, function),
        stopping_at(2),
    ):
        job(folder)
    assert contents(folder) == before
    assert np.array_equal(job(folder).values, job(None).values)


def test_a_job_that_can_finish_does_so_on_a_full_disk(folder):
    with pytest.warns(RuntimeWarning, match="No space left.* goes on"), full_at(1, "fsync"):
        found = job(folder, checkpoint_every=0)
    assert np.array_equal(found.values, job(None).values)
    assert np.array_equal(job(folder).values, found.values)


def test_rows_that_finished_before_an_error_are_kept(tmp_path):
    run, calls = Runner.run, itertools.count()

    def failing(*arguments):
        if next(calls) == 4:
            raise KeyboardInterrupt
        return run(*arguments)

    with small_pieces():
        with pytest.raises(KeyboardInterrupt), mock.patch.object(Runner, "run", failing):
            jobs.sweep_of_shots(checkpoint=tmp_path)
        found = jobs.sweep_of_shots(checkpoint=tmp_path)
        with mock.patch.object(Runner, "run", autospec=True, side_effect=run) as counted:
            whole = jobs.sweep_of_shots()
    assert_same_values(found, whole)
    batches = counted.call_count
    assert batches > 4 and found.stats.passes * batches == whole.stats.passes * (batches - 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time_limit": "1h"}, "time_limit needs a folder"),
        ({"checkpoint_every": 5}, "checkpoint_every needs a folder"),
        ({"checkpoint": ""}, "path of a folder"),
        ({"checkpoint": True}, "path of a folder"),
        ({"checkpoint": __file__}, "that is a file"),
        ({"checkpoint": "unused", "time_limit": "soon"}, "such as 90s"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(simulator.InputError, match=message):
        simulator.run(simulator.loads("qubit q;"), **options)


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        *[(own, 13800) for own in ("3h50m", "3h 50min", "230 minutes", "03:50:00", " 3H50M ")],
        ("1-12:00:00", 129600),
        ("1.5d", 129600),
        ("250ms", 0.25),
        (90, 90),
        (timedelta(minutes=2), 120),
    ],
)
def test_times_are_read_as_people_type_them(given, seconds):
    assert parse_duration(given, "it") == seconds


@pytest.mark.parametrize(
    "given", ["", "90", "3:50", "3h50", "-5s", "5 weeks", -1, float("nan"), True]
)
def test_a_time_that_is_unclear_is_refused(given):
    with pytest.raises(simulator.InputError, match="with its units"):
        parse_duration(given, "it")

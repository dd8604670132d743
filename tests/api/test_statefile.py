"""State files as people really make them, and what is left when saving or loading fails."""

import io
import os

import numpy as np
import pytest

from mpitests import reference
from mpitests.states import assert_close, assert_holds, scrambled, sharded
from simulator import InputError
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.state import statefile
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather, scatter

RAMP = np.arange(1, 9) / np.sqrt(204)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.npy"


@pytest.fixture
def state():
    return sharded(Machine.open(World.alone(), "cpu"), RAMP[None, ::-1], [2, 0, 1])


def as_bytes(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


def test_a_state_of_several_pieces_comes_back_bit_for_bit(machine, path):
    states = reference.random_states(np.random.default_rng(0), 21)
    state = sharded(machine, states, [20, *range(1, 20), 0])
    statefile.save(state, path)
    saved = states.astype(machine.backend.dtype)
    assert np.array_equal(np.load(path), saved[0])
    statefile.load(state, path)
    assert np.array_equal(machine.backend.download(state.shard), saved)


@pytest.mark.parametrize(
    "array",
    [
        RAMP,
        RAMP.astype(">c16"),
        RAMP.astype(np.float32),
        RAMP.astype(np.clongdouble),
        RAMP.reshape(8, 1),
        RAMP.reshape(1, 8),
        RAMP.reshape(2, 2, 2),
        np.asfortranarray(RAMP.reshape(2, 2, 2)),
        RAMP.round(3),
        np.eye(8, dtype=int)[3],
    ],
)
def test_a_file_of_any_number_type_or_vector_shape_fills_every_row(machine, path, array):
    np.save(path, array)
    state, _ = scrambled(machine, np.random.default_rng(0), 3, batch=2)
    statefile.load(state, path)
    vector = array.ravel().astype(complex)
    assert_holds(state, np.tile(vector / np.linalg.norm(vector), (2, 1)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_bytes(RAMP)[:-1], "is truncated: its header promises 64 bytes .* 63 follow"),
        (as_bytes(RAMP)[:40], "its header is damaged"),
        (as_bytes(RAMP) * 2, "more in it than one array"),
        (as_bytes(np.ones(4) / 2), r"4 amplitudes \(a state of 2 qubits\), but 3 qubits need 8"),
        (as_bytes(np.eye(8)), "not a matrix or a batch"),
        (as_bytes(RAMP.astype(object)), "holds object, not numbers"),
        (as_bytes(RAMP, np.savez), "is an .npz archive"),
        (as_bytes(RAMP, np.savetxt), "is not a .npy file"),
        (b"", "is not a .npy file"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_file_of_the_wrong_form_is_refused_and_the_state_kept(state, path, content, message):
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        statefile.load(state, path)
    assert_holds(state, RAMP[None, ::-1])


@pytest.mark.parametrize(
    ("array", "message"),
    [(RAMP**2, "not probabilities"), (RAMP * np.nan, "NaN"), (RAMP * 0, "norm 0")],
)
def test_numbers_that_are_no_state_are_refused(state, path, array, message):
    np.save(path, array)
    with pytest.raises(InputError, match=message):
        statefile.load(state, path)


def test_a_missing_file_is_named(state, path):
    with pytest.raises(InputError, match=r"cannot read the state file .*state\.npy.*No such file"):
        statefile.load(state, path)


@pytest.mark.parametrize(
    ("name", "message"), [("absent/a.npy", "there is no folder"), ("", "names a folder")]
)
def test_a_bad_destination_is_found_before_the_run(state, tmp_path, name, message):
    for attempt in (statefile.check_writable, lambda path: statefile.save(state, path)):
        with pytest.raises(InputError, match=message):
            attempt(tmp_path / name)
    assert not os.listdir(tmp_path)


def test_checking_a_destination_changes_no_file(path):
    path.write_text("precious")
    statefile.check_writable(path)
    assert (os.listdir(path.parent), path.read_text()) == ([path.name], "precious")


def test_saving_through_a_link_keeps_the_link_and_the_files_mode(state, path):
    path.touch(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    statefile.save(state, link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert_close(state.machine, np.load(path), RAMP[::-1])


def test_an_interrupted_save_leaves_the_old_file_and_no_other(state, path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    path.write_text("precious")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        statefile.save(state, path)
    assert (os.listdir(path.parent), path.read_text()) == ([path.name], "precious")


def test_a_batch_is_not_saved(state, path):
    with pytest.raises(InputError, match="not a batch of 2"):
        statefile.save(ShardedState(state.machine, 3, 2), path)


@pytest.mark.parametrize("norm", [0.3, 0.97, 0.9985, 4])
def test_a_saved_state_loads_however_far_its_norm_has_drifted(machine, path, norm):
    state = ShardedState(machine, 3)
    scatter(state, np.full(8, norm / 8**0.5))
    statefile.save(state, path)
    assert np.linalg.norm(np.load(path)) == pytest.approx(norm)
    statefile.load(state, path)
    assert gather(state)[0] == pytest.approx([8**-0.5] * 8)


def test_single_precision_from_elsewhere_may_have_drifted_but_not_be_probabilities(machine, path):
    state = ShardedState(machine, 3)
    np.save(path, np.full(8, 0.97 / 8**0.5, np.complex64))
    statefile.load(state, path)
    assert gather(state)[0] == pytest.approx([8**-0.5] * 8)
    np.save(path, np.full(8, 1 / 8, np.complex64))
    with pytest.raises(InputError, match=r"has norm 0\.35"):
        statefile.load(state, path)

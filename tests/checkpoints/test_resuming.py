"""A job that is stopped goes on where it was, and ends as an unbroken one does."""

import contextlib
import os
import signal
import threading
import warnings
from functools import partial, reduce
from unittest import mock

import numpy as np
import pytest

import simulator
from simulator.distributed.world import World
from simulator.engine.checkpoints.states import StateStore
from simulator.engine.checkpoints.stopping import StopRequests
from tests.checkpoints import jobs
from tests.checkpoints.jobs import JOBS, RANDOM, assert_same_values
from tests.support import breaking, frames
from tests.support.breaking import small_pieces, stopping_at, until_done
from tests.support.rank_checks import shared_folder


@pytest.fixture(autouse=True)
def pieces():
    with small_pieces():
        yield


def assert_identical(found, expected):
    assert np.array_equal(found.values, expected.values)
    assert np.array_equal(found.samples, expected.samples)


def resume(name, backend, folder):
    """Stop a job at every other chance. It could never end if a run lost what the last had done."""
    job = partial(JOBS[name], backend=backend, seed=3)
    found, stops = until_done(partial(job, checkpoint=folder), [2] * 400)
    assert 0 < stops < 400, name
    assert_identical(found, job())
    finished = job(checkpoint=folder)
    assert_identical(finished, found)
    assert finished.stats.passes == 0, name
    assert finished.stats.representation == found.stats.representation


@pytest.mark.parametrize("name", JOBS)
def test_a_broken_run_gives_an_unbroken_runs_values_and_samples(backend_name, name, tmp_path):
    resume(name, backend_name, tmp_path)


def check_broken_runs(backend_name):
    with small_pieces():
        for name in JOBS:
            job = partial(JOBS[name], backend=backend_name, seed=3)
            with shared_folder() as folder:
                found, _ = until_done(partial(job, checkpoint=folder), [1, 3, 2, 9])
                assert_identical(found, job())


def test_so_it_does_on_ranks(check_on_ranks):
    check_on_ranks(4)


def far_above_the_lowest_state(qubits=9):
    """A Hamiltonian, a start with three spins against its field, and that start's energy."""
    letters = {"X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": [[1, 0], [0, -1]]}
    terms = [(9 + q / 70, {q: "X"}) for q in range(qubits)]
    for letter, factor in ("X", 1.35), ("Y", 0.25), ("Z", 0.25):
        terms += [(factor, {q: letter, (q + 1) % qubits: letter}) for q in range(qubits)]
    factors = ([letters.get(word.get(q), np.eye(2)) for q in range(qubits)] for _, word in terms)
    matrix = sum(
        own * reduce(np.kron, one[::-1]) for (own, _), one in zip(terms, factors, strict=True)
    )
    start = reduce(
        np.kron, [np.array([1, -1 if q in (0, 4, 5) else 1]) for q in range(qubits)][::-1]
    )
    energies, vectors = np.linalg.eigh(matrix)
    text = " + ".join(
        f"{own}*" + " ".join(f"{p}{q}" for q, p in word.items()) for own, word in terms
    )
    return text, start / 2 ** (qubits / 2), energies[np.abs(start @ vectors) > 1e-7][0]


def go_on_with_other_ranks(backend_name):
    from mpi4py import MPI

    warnings.filterwarnings("ignore", ".*stand idle")
    rank, stops = MPI.COMM_WORLD.rank, {}
    comms = {size: MPI.COMM_WORLD.Split(rank < size) for size in (1, 2, 3, 4)}
    for name, job in JOBS.items():
        job, found = partial(job, backend=backend_name, seed=3), None
        with shared_folder() as folder, small_pieces(most_shares=16):
            for size, chance in ((4, 2), (1, 2), (3, 2), (2, 6), (4, np.inf)):
                if rank < size:
                    with contextlib.suppress(simulator.Interrupted), stopping_at(chance):
                        found, _ = until_done(partial(job, comm=comms[size], checkpoint=folder), [])
                stops[name] = stops.get(name, 0) + (found is None)
                World.of().barrier()
            expected = job()
        if name in RANDOM:
            assert np.abs(found.values - expected.values).max() < 0.5
        else:
            assert_same_values(found, expected)
    # The two runs of Lanczos' recurrence then round differently, and lower states are in reach.
    hamiltonian, start, energy = far_above_the_lowest_state()
    for chance in (20, 60, 110, 150):
        with shared_folder() as folder:
            job = partial(simulator.ground_state, backend=backend_name, checkpoint=folder)
            with contextlib.suppress(simulator.Interrupted), stopping_at(chance):
                job(hamiltonian, initial_state=start)
            if not rank:
                assert (
                    abs(job(hamiltonian, initial_state=start, comm=comms[1]).energy - energy) < 1e-8
                )
    return stops


def test_a_job_goes_on_with_other_numbers_of_ranks(on_ranks, backend_name):
    assert min(on_ranks(4, go_on_with_other_ranks, backend_name)[0].values()) > 0


@pytest.mark.parametrize("way", ["dense steps", "tiles"])
def test_a_frames_shots_and_its_dense_state_are_kept(backend_name, tmp_path, way):
    circuit = simulator.loads(f"qubit[7] q; {jobs.layers(7, 6)}")
    job = partial(simulator.sample, circuit, representation="frame", backend=backend_name, seed=1)
    with frames.running_by(way), small_pieces(most_shares=1 if way == "dense steps" else 4):
        found, stops = until_done(partial(job, checkpoint=tmp_path), [2] * 100)
        assert 1 < stops < 100 and np.array_equal(found.samples, job().samples)


def test_a_spilled_state_is_saved_and_goes_on_without_spilling(tmp_path):
    circuit = simulator.loads(f"qubit[14] q; {jobs.layers(14, 6)}")
    job = partial(simulator.run, circuit, backend="cpu", shots=0)
    spilled = partial(job, host_memory=True, gpu_memory="100KiB", checkpoint=tmp_path)
    for call in (spilled, partial(job, checkpoint=tmp_path), spilled):
        with pytest.raises(simulator.Interrupted), stopping_at(3):
            call()
    found, _ = until_done(spilled, [])
    assert found.stats.host_bytes and np.allclose(found.state, job().state, 0, 1e-12)


def test_a_walk_that_meets_more_qubits_goes_on_with_those(tmp_path):
    ending = "c = measure q[0:2]; x q[3 + uint[3](c)]; h q[0];"
    circuit = simulator.loads(f"qubit[11] q; bit[3] c; {jobs.layers(4, 12)} {ending}")
    for seed in range(6):
        job = partial(simulator.run, circuit, shots=1, seed=seed)
        found, stops = until_done(partial(job, checkpoint=tmp_path / str(seed)), [2] * 100)
        assert 0 < stops < 100 and np.array_equal(found.state, job().state)


def test_unfinished_work_keeps_its_representation(tmp_path):
    circuit = simulator.loads(f"qubit[9] q; {jobs.hops(9, 4, 1)}")
    job = partial(simulator.estimate, circuit, "Z0", checkpoint=tmp_path)
    with pytest.raises(simulator.Interrupted), stopping_at(4):
        job(representation="sector")
    assert simulator.estimate(circuit, "Z0").stats.representation == "dense"
    assert job().stats.representation == "sector"


def test_rows_that_ran_in_different_ways_are_put_together(tmp_path):
    while not any(tmp_path.glob("*.log")):
        with pytest.raises(simulator.Interrupted), stopping_at(30):
            jobs.sweep_of_gradients(checkpoint=tmp_path, representation="dense")
    found = jobs.sweep_of_gradients(checkpoint=tmp_path, representation="frame")
    assert_same_values(found, jobs.sweep_of_gradients())


def test_a_run_that_is_given_no_seed_keeps_the_first_runs(tmp_path):
    found, stops = until_done(partial(jobs.noisy_shots, checkpoint=tmp_path), [2, 2])
    assert stops == 2
    assert_identical(found, jobs.noisy_shots(seed=found.stats.seed))


def test_a_state_is_saved_at_intervals_and_only_the_last_is_kept(tmp_path):
    save, kept = StateStore.save, []

    def counted(*arguments):
        save(*arguments)
        kept.append(len([*tmp_path.glob("state-*.0")]))

    with mock.patch.object(StateStore, "save", counted):
        jobs.density_matrix(checkpoint=tmp_path / "seldom")
        assert not kept
        jobs.density_matrix(checkpoint=tmp_path, checkpoint_every=0)
    assert len(kept) > 5 and {*kept} == {1} and not [*tmp_path.glob("state-*")]


def test_a_limit_that_is_too_short_still_lets_each_run_get_further(tmp_path):
    job = partial(jobs.sweep_of_gradients, checkpoint=tmp_path, time_limit="1ms")
    for _ in range(100):
        with contextlib.suppress(simulator.Interrupted):
            return assert_identical(job(), jobs.sweep_of_gradients())
    pytest.fail("it never ended")


def test_a_job_stops_early_enough_to_save_before_its_limit():
    clock = mock.Mock(return_value=0)
    with mock.patch("time.monotonic", clock):
        requests, clock.return_value = StopRequests(1000, elapsed=100), 0
        while not requests.is_out_of_time(saving_seconds=60):
            clock.return_value += 20
    assert 1000 - 200 < 100 + clock.return_value < 1000 - 60


@contextlib.contextmanager
def signalled_at(chance, number):
    calls = iter(range(1, 10**6))

    def send(*_):
        if next(calls) == chance:
            os.kill(os.getpid(), number)
        return False

    with mock.patch.object(StopRequests, "is_out_of_time", send):
        yield


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM])
@pytest.mark.parametrize("name", ["deep", "sweep_of_shots", "ground_state"])
def test_a_signal_saves_the_work_and_stops_the_job(tmp_path, name, number):
    job, handler = partial(JOBS[name], seed=1), signal.getsignal(number)
    with pytest.raises(simulator.Interrupted, match=number.name) as stop, signalled_at(6, number):
        job(checkpoint=tmp_path)
    assert stop.value.exit_status == 75 and signal.getsignal(number) == handler
    found, whole = job(checkpoint=tmp_path), job()
    assert_identical(found, whole)
    assert found.stats.passes < whole.stats.passes or name == "ground_state"


def stop_on_one_ranks_signal(name):
    job, is_target = partial(JOBS[name], seed=1), World.of().rank == 2
    with shared_folder() as folder, breaking.small_pieces():
        with (
            pytest.raises(simulator.Interrupted, match="SIGUSR1"),
            signalled_at(2 if is_target else 0, signal.SIGUSR1),
        ):
            job(checkpoint=folder)
        assert_identical(job(checkpoint=folder), job())


def check_a_signal_to_one_rank_stops_all(backend_name):
    for name in ("deep", "sweep_of_shots", "evolution"):
        stop_on_one_ranks_signal(name)


def test_another_thread_can_have_a_checkpoint(tmp_path):
    found = []
    thread = threading.Thread(target=lambda: found.append(jobs.deep(checkpoint=tmp_path, seed=1)))
    thread.start()
    thread.join()
    assert_identical(found[0], jobs.deep(seed=1))


def test_a_state_from_another_place_is_not_used(tmp_path):
    with pytest.raises(simulator.Interrupted), stopping_at(4):
        jobs.deep(checkpoint=tmp_path, seed=1)
    with (
        mock.patch("simulator.engine.checkpoints.bookmark.SavingBookmark.note"),
        pytest.warns(RuntimeWarning, match="row 0 starts again"),
    ):
        assert_identical(jobs.deep(checkpoint=tmp_path, seed=1), jobs.deep(seed=1))


@pytest.mark.parametrize("representation", ["dense", "sector"])
def test_a_job_goes_on_from_a_state_that_was_computed_again(tmp_path, representation):
    first, second = (simulator.loads(f"qubit[9] q; {jobs.hops(9, n, 1)}") for n in (1, 2))
    onward = simulator.loads(f"qubit[9] q; {jobs.hops(9, 3, 1).split(';', 5)[5]}")

    def job(start=first, **options):
        state = simulator.run(start, representation=representation).state
        return simulator.run(onward, initial_state=state, consume=True, seed=1, **options)

    found, stops = until_done(partial(job, checkpoint=tmp_path), [2, 2])
    assert stops == 2 and np.array_equal(found.state, job().state)
    assert np.array_equal(job(checkpoint=tmp_path).samples, job().samples)
    with pytest.raises(simulator.InputError, match="different initial states"):
        job(second, checkpoint=tmp_path)

"""Groups of ranks that share out rows, cones and shots."""

import itertools
import json
from unittest import mock

import numpy as np
import pytest

import simulator
from mpitests.states import room_for_half
from simulator.distributed.world import World
from simulator.engine.groups import Load, groups_for
from simulator.engine.runner import Runner
from tests.checkpoints.jobs import hops, layers
from tests.support import frames
from tests.support.breaking import small_pieces, until_done
from tests.support.rank_checks import shared_folder


@pytest.mark.parametrize(
    ("states", "nodes", "least", "expected"),
    [
        (99, [0, 0, 0, 0, 4, 4, 4, 4], 1, [[rank] for rank in range(8)]),
        (99, [0, 0, 0, 0, 4, 4, 4, 4], 2, [[0, 1], [2, 3], [4, 5], [6, 7]]),
        (99, [0, 1] * 4, 4, [[0, 2, 4, 6], [1, 3, 5, 7]]),
        (99, [0, 0, 0, 3, 3, 3], 2, [[0, 1], [3, 4]]),
        (99, [0, 1, 2, 3] * 2, 4, [[0, 4, 1, 5], [2, 6, 3, 7]]),
        (99, [0] * 8, 8, None),
        (2, [0] * 8, 1, [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (5, [0] * 8, 2, [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (5, [0, 0, 2, 2, 4, 4, 6, 6], 2, [[0, 1], [2, 3], [4, 5], [6, 7]]),
    ],
)
def test_groups_are_the_smallest_that_fit_and_keep_inside_nodes(states, nodes, least, expected):
    assert groups_for(Load(30, 1, states), nodes, lambda size: size >= least) == expected


def assert_in_pairs(stats):
    assert (stats.ranks_per_state, stats.active_ranks) == (2, 4)


def check_rows_cones_and_shots_go_to_pairs(backend_name):
    with room_for_half(backend_name, 1 << 14) as room:
        share_out({"backend": backend_name, "representation": "dense", **room})


def share_out(tight):
    circuit, rows = (
        simulator.loads(f"input float t; qubit[14] q; {layers(14, 3, 't')}"),
        [{"t": n} for n in range(6)],
    )
    word = " ".join(f"Z{q}" for q in range(14))
    expected = simulator.estimate(circuit, word, inputs=rows, backend=tight["backend"]).values
    with shared_folder() as folder, small_pieces():
        found, stops = until_done(
            lambda: simulator.estimate(circuit, word, inputs=rows, checkpoint=folder, **tight),
            [2, 3],
        )
    assert np.allclose(found.values, expected, 0, 1e-12) and stops == 2 and found.stats.exchanges
    assert_in_pairs(found.stats)

    flips = simulator.loads("qubit[14] q; h q; t q; tdg q; h q;")
    with mock.patch("simulator.engine.dense_choice._REUSE_MARGIN", 1e9):
        noisy = simulator.sample(flips, shots=200, noise=simulator.Noise(0.03, 0), seed=1, **tight)
    assert noisy.samples.mean() == pytest.approx((1 - 0.96**4) / 2, abs=0.02)
    assert len({*map(bytes, np.split(noisy.samples, 2))}) == 2
    assert_in_pairs(noisy.stats)

    block = layers(14, 3)
    shifted = block.replace("q[", "p[")
    halves = simulator.loads(f"qubit[14] q; qubit[14] p; {block} {shifted}")
    cones = simulator.estimate(halves, [word, " ".join(f"Z{q + 14}" for q in range(14))], **tight)
    assert np.allclose(cones.values, expected[1], 0, 1e-12)
    assert_in_pairs(cones.stats)


def check_sectors_and_split_frames_go_to_pairs(backend_name):
    circuit = simulator.loads(f"input float t; qubit[18] q; {hops(18, 1, 2)} rz(t) q[0];")
    options = {"inputs": [{"t": 0}, {"t": 1}], "backend": backend_name, "representation": "sector"}
    with (
        mock.patch("simulator.engine.groups._UNSPLIT_QUBITS", 0),
        mock.patch("simulator.engine.groups._SOLO_SLACK", 1),
    ):
        found = simulator.estimate(circuit, "X0 X1", **options)
        assert_in_pairs(found.stats)
        dense = simulator.estimate(circuit, "X0 X1", **options | {"representation": "dense"})
        assert np.allclose(found.values, dense.values, 0, 1e-12)

        turns = simulator.loads(
            f"input float t; qubit[8] q; h q; rz(t) q; {'cz q[0], q[7];' * 2} h q;"
        )
        options |= {"inputs": [{"t": 1}, {"t": 2}], "representation": "frame"}
        with frames.running_by("dense steps"):
            results = simulator.sample(turns, shots=500, seed=1, **options)
    assert [own.samples.mean() for own in results] == pytest.approx(np.sin([0.5, 1]) ** 2, abs=0.04)


def check_an_error_in_one_row_ends_the_other_groups_early(backend_name):
    text = f"input int n; qubit[14] q; bit b; b = measure q[0]; if (!b) x q[n]; {layers(14, 4)}"
    rows, run, calls = [{"n": 99}] + [{"n": 1}] * 4000, Runner.run, itertools.count()

    def counted(*arguments):
        next(calls)
        return run(*arguments)

    def fail(**room):
        options = {"backend": backend_name, "representation": "dense", **room}
        with (
            mock.patch.object(Runner, "run", counted),
            mock.patch("simulator.engine.schedule._BATCH_ROWS", 1),
            pytest.raises(simulator.InputError, match="99"),
        ):
            simulator.estimate(simulator.loads(text), "Z0", inputs=rows[1:2] + rows, **options)
        assert sum(World.of().gather_all(next(calls))) < 1000
        # No alarm is left over for the next call.
        assert (
            len(simulator.sample(simulator.loads(text), inputs=rows[1:9], shots=1, **options)) == 8
        )

    fail()
    with room_for_half(backend_name, 1 << 14) as room:
        fail(**room)


def test_on_four_ranks(check_on_ranks):
    check_on_ranks(4, sharing=["chosen"])


@pytest.fixture
def plan(cli, tmp_path):
    def call(rows, *options, qubits=34):
        (tmp_path / "rows.csv").write_text("t\n" + "0.5\n" * rows)
        text = f"input float t; qubit[{qubits}] q; {layers(qubits, 8, 't')}"
        options = "--sweep", tmp_path / "rows.csv", "--representation", "dense", *options
        done = cli("plan", "-", *options, input=text.encode())
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in options else done.stdout

    return call


def test_plan_shows_the_groups_and_the_time_of_the_whole_sweep(plan):
    cluster = "--gpu-memory", "80GB", "--ranks-per-node", 8, "--shots", 0
    one, many = plan(1, *cluster, "--json"), plan(400, *cluster, "--ranks", 64, "--json")
    assert (one["ranks"], many["groups"], many["ranks_per_state"], many["rows"]) == (4, 16, 4, 400)
    assert many["modelled_seconds"] == pytest.approx(25 * one["modelled_seconds"])
    assert "16 of 4 ranks, each inside a node" in plan(400, *cluster, "--ranks", 64)


def test_plan_expects_as_many_trajectories_as_a_run_takes(plan):
    found = plan(3, "--depolarizing", "1e-3,4e-3", "--shots", 2000, "--json", qubits=13)
    circuit, noise = (
        simulator.loads(f"qubit[13] q; {layers(13, 8, '0.5')}"),
        simulator.Noise(1e-3, 4e-3),
    )
    ran = simulator.sample(circuit, shots=2000, noise=noise, seed=1, representation="dense").stats
    assert found["expected_trajectories"] == pytest.approx(ran.paths, rel=0.1)
    each = found["modelled_seconds_per_state"] * found["expected_trajectories"]
    assert found["modelled_seconds"] == pytest.approx(3 * each, rel=0.01)

"""Inputs that come from pandas."""

import numpy as np
import pytest

import simulator

pandas = pytest.importorskip("pandas")

CIRCUIT = simulator.loads(
    """input float a; input array[float, 2] w; input uint[64] n; qubit[3] q;
    ry(a) q[0]; ry(w[0] - w[1]) q[1]; if (n % 2 == 1) x q[2];"""
)
COLUMNS = {"w[1]": [0, 0.5], "a": [0.5, -1.5], "n": [2**60 + 1, 2**60], "w[0]": [1.25, 2]}


def test_a_data_frame_is_a_list_of_rows_whatever_its_index():
    table = pandas.DataFrame(COLUMNS, index=["b", "a"])
    found = simulator.estimate(CIRCUIT, ["X0", "X1", "Z2"], inputs=table, gradient=True)
    assert np.allclose(found.values, [[*np.sin([0.5, 1.25]), -1], [*np.sin([-1.5, 1.5]), 1]])
    assert np.allclose(found.gradients["a"][:, 0], np.cos(table["a"]))
    assert [own.samples[0, 2] for own in simulator.sample(CIRCUIT, inputs=table)] == [1, 0]
    assert simulator.sample(CIRCUIT, inputs=table[:0]) == []


def test_one_of_its_rows_is_a_mapping():
    row = pandas.DataFrame(COLUMNS | {"n": [1, 2]}).iloc[0]
    assert simulator.run(CIRCUIT, inputs=row).state.expval("X1 Z2") == pytest.approx(-np.sin(1.25))


def test_a_fault_in_it_is_named():
    table = pandas.DataFrame(COLUMNS)
    with pytest.raises(simulator.InputError, match=r"in row 1 .* input a"):
        simulator.sample(CIRCUIT, inputs=table.assign(a=[1, None]))
    with pytest.raises(simulator.InputError, match="two columns named 'a'"):
        simulator.sample(CIRCUIT, inputs=table[["a", "a"]])
    with pytest.raises(simulator.InputError, match="use sample or estimate"):
        simulator.run(CIRCUIT, inputs=table)


def test_its_labels_are_passed_over_unless_they_look_like_inputs():
    table = pandas.DataFrame(COLUMNS)
    labelled = table.assign(name=["x", None], energy=[-1.1, -1.2]).reset_index()
    found = simulator.estimate(CIRCUIT, "X0", inputs=labelled)
    assert np.allclose(found.values, np.sin(table["a"]))
    assert simulator.run(CIRCUIT, inputs=labelled.iloc[0]).state.expval("Z2") == pytest.approx(-1)
    with pytest.raises(simulator.InputError, match=r"column 'w\[2\]' is no input"):
        simulator.sample(CIRCUIT, inputs=table.assign(**{"w[2]": 0}))
    with pytest.raises(simulator.InputError, match="no input named b"):
        simulator.sample(CIRCUIT, inputs=table.rename(columns={"a": "b"}))

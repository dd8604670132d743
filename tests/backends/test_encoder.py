"""What cpp/cuda/encode/ hands to the GPU, run by the interpreter of tests/stand_in."""

FEATURES = {
    "blank start",
    "small state",
    "units that are not live",
    "several runs of tile numbers",
    "transposed store",
    "tables of a later state",
    "inner controls",
    "outer controls",
    "half block",
    "full block",
    "block that differs by warp",
    "block that differs by tile",
    "phase",
    "phase that couples the loop",
    "several rounds of outer phases",
    "permutation",
    "permutation that differs by tile",
    "lookup",
    "lookup that differs by tile",
    "cross matrix",
}


def test_encoded_passes_give_the_plain_states_and_gradients(ask_stand_in, precision):
    wanted = FEATURES | ({"block that reads pairs"} if precision == "double" else set())
    assert not wanted - set(ask_stand_in("encoder_worker", precision)), "these went untested"

"""The layers of cpp/, as the import contracts hold those of src/."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

CPP = Path(__file__).parents[2] / "cpp"


def test_folders_include_each_other_one_way():
    included = defaultdict(set)
    for source in CPP.rglob("*.*"):
        own = source.parent.relative_to(CPP).as_posix()
        included[own] |= {*re.findall(r'#include "(.+)/', source.read_text())} - {own}
    # This raises CycleError, with the folders of the cycle.
    order = [*graphlib.TopologicalSorter(included).static_order()]
    layers = ["bits", "pauli", "plan/ir", "plan/search", "plan/emit", "plan"]
    assert sorted(layers, key=order.index) == layers

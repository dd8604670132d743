"""Prints the result of each valid file in tests/forms, loaded by rank 0 and broadcast."""

import json
from pathlib import Path

import simulator
from simulator.distributed.world import World

world = World.of()
folder = Path(__file__).parent / "forms"
found = {}
for name, expected in json.loads((folder / "expected.json").read_text()).items():
    if "error_line" in expected:
        continue
    circuit = world.broadcast(simulator.load(folder / f"{name}.qasm") if world.rank == 0 else None)
    with simulator.run(circuit, inputs=expected.get("inputs"), shots=64) as result:
        state = result.state.gather().tolist() if "state" in expected else []
        found[name] = {"counts": result.counts, "state": [[a.real, a.imag] for a in state]}
if world.rank == 0:
    print(json.dumps(found))

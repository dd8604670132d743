"""Taking a state that has been sampled through the steps that its program left out."""

import numpy as np

from simulator.circuit.events import Apply, Collapse, Initialize
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.engine.paths.executor import require_held
from simulator.engine.paths.records import Ending
from simulator.engine.plans.evolve import evolve, initialize
from simulator.engine.readout.base import Shots
from simulator.engine.readout.probabilities import marginal


def follow_tail(path: Ending, drawn: Shots, rng: np.random.Generator) -> bool:
    """Make the path's state the final one, or return False if its shots part ways. Collective.

    `drawn` are the path's samples, which decide the outcomes on qubits that have not moved since.
    """
    state, shots = path.state, len(drawn.indices)
    # With no final measurement, nothing was sampled.
    unmoved = set(state.held if path.records.finish.measured else ())
    sampled: dict[int, int] = {}
    for place, step in enumerate(path.tail):
        if isinstance(step, Collapse) and step.qubit in unmoved:
            sampled[place] = int(drawn.parity(1 << step.qubit).sum())
        unmoved -= step.touched
    if any(0 < ones < shots for ones in sampled.values()):
        return False
    for place, step in enumerate(path.tail):
        if not isinstance(step, Collapse):
            require_held(state, step.touched)
        if isinstance(step, Initialize):
            initialize(state, step)
        elif isinstance(step, Apply):
            evolve(state, step.gates, step.angles)
        elif isinstance(step, Collapse) and step.qubit in state.qubit_map:
            weights = marginal(state, [step.qubit])[0]
            ones = sampled.get(place)
            ones = int(rng.binomial(shots, weights[1] / weights.sum())) if ones is None else ones
            if 0 < ones < shots:
                return False
            found = int(ones > 0)
            if weights[1 - found] or (found and step.reset):
                table = np.zeros((2, 2), np.complex128)
                table[0 if step.reset else found, found] = weights[found] ** -0.5
                evolve(state, GateSequence([Gate("matrix", (step.qubit,), table=table)]))
    return True

"""From a pass's gates on the whole state to cuStateVec's operations on one shard."""

from collections.abc import Iterator, Sequence

import numpy as np

from simulator.backends.custatevec_handles import Operation
from simulator.circuit.arrays import Matrix

# Target bits, control mask, control value, whether the table is a diagonal, offset into the values.
PassGate = tuple[Sequence[int], int, int, bool, int]


def shard_operations(
    gates: Sequence[PassGate], values: Matrix, local_bits: int, high_bits: int
) -> Iterator[Operation]:
    """Restrict a stage's gates to one shard.

    The rank bits are known in a shard, and the gates act diagonally on them.
    """
    for targets, control_mask, control_value, is_diagonal, offset in gates:
        if ((control_value ^ high_bits) & control_mask) >> local_bits:
            continue
        axes = 1 if is_diagonal else 2
        choice = [slice(None) if bit < local_bits else high_bits >> bit & 1 for bit in targets]
        table = values[offset : offset + (1 << axes * len(targets))]
        table = table.reshape((2,) * axes * len(targets))[tuple(choice[::-1] * axes)]
        free = [bit for bit in targets if bit < local_bits]
        controls = [bit for bit in range(local_bits) if control_mask >> bit & 1]
        if free:
            table = table.reshape((1 << len(free),) * axes)
        elif controls:
            # cuStateVec needs a target, so a control takes the phase.
            free = [controls.pop()]
            table = np.where(np.arange(2) == control_value >> free[0] & 1, table, 1)
        else:
            free, table = [0], np.full(2, table)
        yield Operation(table, free, controls, [control_value >> bit & 1 for bit in controls])

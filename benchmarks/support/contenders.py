"""The simulators that `speed` times, behind one interface.

Each gets its memory when it is made and a circuit with `load`; `reset` and `load` are not timed.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from simulator.backends.custatevec_handles import Operation, Prepared, StateVector, Updater
from simulator.circuit.events import Apply
from simulator.circuit.gates.gate import Gate
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.evolve import evolve, run_gates
from simulator.engine.plans.planning import forget_plans
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.work import Work


def fill_dense(amplitudes: Any, qubits: int, first: int = 0) -> None:
    """Write a stretch of a fixed state with no zero in it: the product of two random halves."""
    rng = np.random.default_rng(0)
    low_bits = min(qubits // 2, amplitudes.size.bit_length() - 1)
    low, high = (
        rng.normal(size=(1 << bits, 2)) @ [1, 1j] for bits in (low_bits, qubits - low_bits)
    )
    low /= np.linalg.norm(low) * np.linalg.norm(high)
    high = high[first >> low_bits : first + amplitudes.size >> low_bits]
    arrays = array_module(amplitudes)
    low, high = (arrays.asarray(half, amplitudes.dtype) for half in (low, high))
    arrays.multiply(high[:, None], low, out=amplitudes.reshape(len(high), len(low)))


def array_module(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return np
    import cupy

    return cupy


class Contender(ABC):
    """After a run, qubit q is bit `positions[q]` of the index into `amplitudes`."""

    # None for one that runs wherever ours does.
    on_gpu: bool | None = False
    fusion_sizes: Sequence[int | None] = (None,)
    amplitudes: Any
    positions: Sequence[int]

    def __init__(self, machine: Machine, qubits: int, dense: bool) -> None:
        self.machine, self.qubits, self.dense = machine, qubits, dense
        self.precision = machine.backend.precision

    @abstractmethod
    def load(self, circuit: Apply) -> None: ...

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def run(self, fusion_size: int | None) -> None: ...

    def seconds(self, fusion_size: int | None = None) -> float:
        self.reset()
        start = self.clock()
        self.run(fusion_size)
        return self.clock() - start

    def clock(self) -> float:
        self.machine.backend.synchronize()
        self.machine.world.barrier()
        return time.perf_counter()


class Ours(Contender):
    def __init__(self, machine: Machine, qubits: int, dense: bool) -> None:
        super().__init__(machine, qubits, dense)
        self.state = ShardedState(machine, qubits)
        # The host maps pages when they are first written.
        self.state.materialize()

    def load(self, circuit: Apply) -> None:
        self.circuit = circuit

    def reset(self) -> None:
        forget_plans()
        self.reset_state()

    def reset_state(self) -> None:
        self.state.reset()
        self.state.work = Work()
        if self.dense and (shard := self.state.overwrite()) is not None:
            fill_dense(shard[0], self.qubits, self.state.high_bits)

    def run(self, fusion_size: int | None) -> None:
        evolve(self.state, self.circuit.operation, self.circuit.angles)
        self.positions = self.state.qubit_map.positions
        self.amplitudes = self.state.shard[0] if self.state.active else None

    def action_seconds(self) -> list[float]:
        """The time of each pass or exchange, once they have all been planned."""
        self.seconds()
        self.reset_state()
        marks: list[float] = []
        gates, angles = self.circuit.operation, self.circuit.angles
        run_gates(self.state, gates, gates.values(angles), lambda _: marks.append(self.clock()))
        return np.diff([*marks, self.clock()]).tolist()

    def copy_seconds(self) -> float:
        """The time to read and write the whole shard in a plain copy, which destroys the state."""
        halves = self.state.shard.reshape(2, -1) if self.state.active else ()
        start = self.clock()
        for target, source in zip(halves, halves[::-1], strict=True):
            self.machine.backend.write(target, source)
        return self.clock() - start


class OursInDouble(Ours):
    """Shows what single precision saves, and what it loses."""

    on_gpu = None

    def __init__(self, machine: Machine, qubits: int, dense: bool) -> None:
        super().__init__(Machine.open(machine.world, machine.backend.name, "double"), qubits, dense)


class Step(NamedTuple):
    gate: Gate
    operation: Operation


def relabel_swaps(circuit: Apply, qubits: int) -> tuple[list[Step], list[int]]:
    """The gates as square matrices on index bits, and where the swaps have left each qubit."""
    gates, values = circuit.operation, circuit.operation.values(circuit.angles)[0]
    positions, steps, start = list(range(qubits)), [], 0
    for gate, record in zip(gates.gates, gates.records.tolist(), strict=True):
        targets, closed, opened, _, offset = record
        operands = gates.operands[start : start + targets + closed + opened].tolist()
        start += len(operands)
        if gate.name == "swap" and len(operands) == 2:
            a, b = operands
            positions[a], positions[b] = positions[b], positions[a]
            continue
        bits = [positions[qubit] for qubit in operands]
        wanted = [1] * closed + [0] * opened
        if gate.name == "diagonal":
            table = np.diag(values[offset : offset + 2**targets])
        else:
            table = values[offset : offset + 4**targets].reshape(2**targets, -1)
        if not targets:
            # No peer takes a phase without a target.
            where = np.arange(2) == wanted.pop(0) if bits else np.ones(2, bool)
            table, targets, bits = np.diag(np.where(where, table[0, 0], 1)), 1, bits or [0]
        steps.append(Step(gate, Operation(table, bits[:targets], bits[targets:], wanted)))
    return steps, positions


class Custatevec(Contender):
    """The SVUpdater, called directly. Its zero state is written before the clock starts."""

    on_gpu = True
    fusion_sizes = (None, 4, 5, 6)

    def __init__(self, machine: Machine, qubits: int, dense: bool) -> None:
        super().__init__(machine, qubits, dense)
        dtype = machine.backend.dtype
        self.vector = StateVector(qubits, dtype, machine.gpu.device)
        self.amplitudes = self.vector.array()
        self.updaters: dict[int | None, Updater] = {}

    def load(self, circuit: Apply) -> None:
        steps, self.positions = relabel_swaps(circuit, self.qubits)
        self.prepared = Prepared(step.operation for step in steps)

    def reset(self) -> None:
        if self.dense:
            fill_dense(self.amplitudes, self.qubits)
        else:
            self.vector.set_zero_state()
        self.vector.finish()

    def seconds(self, fusion_size: int | None = None) -> float:
        if fusion_size not in self.updaters:
            self.updaters[fusion_size] = Updater(self.vector.dtype, fusion_size)
        return super().seconds(fusion_size)

    def run(self, fusion_size: int | None) -> None:
        self.updaters[fusion_size].apply(self.prepared, self.vector)


class Qsim(Contender):
    """qsim's compiled simulator, without Cirq. It has single precision only."""

    fusion_sizes = (2, 3, 4, 5)
    # qsim fuses no controlled gate, so those up to this width are given to it as plain matrices.
    MAX_EXPANDED = 3

    def __init__(self, machine: Machine, qubits: int, dense: bool) -> None:
        import qsimcirq

        super().__init__(machine, qubits, dense)
        self.precision = "single"
        self.qsim = qsimcirq.qsim
        self.options = qsimcirq.QSimOptions(cpu_threads=machine.backend.threads).as_dict()
        self.start: Any = 0
        if dense:
            self.start = np.empty(2 << qubits, np.float32)
            fill_dense(self.start.view(np.complex64), qubits)
        # It allocates, fills and reorders its state in every call, which is not to be counted.
        self.circuit = self.translate([Operation(np.eye(2, dtype=complex), [0], [], [])])
        self.overhead = 0.0
        self.overhead = min(self.seconds(2) for _ in range(3))

    def load(self, circuit: Apply) -> None:
        steps, self.positions = relabel_swaps(circuit, self.qubits)
        self.circuit = self.translate([step.operation for step in steps])

    def translate(self, operations: list[Operation]) -> Any:
        circuit = self.qsim.Circuit()
        circuit.num_qubits = self.qubits
        free_at, moments = np.zeros(self.qubits, int), []
        for operation in operations:
            bits = [*operation.targets, *operation.controls]
            moments.append(int(free_at[bits].max()))
            free_at[bits] = moments[-1] + 1
        for index in np.argsort(moments, kind="stable"):
            table, targets, controls, wanted = operations[index]
            if len(targets) + len(controls) <= self.MAX_EXPANDED:
                first = len(table) * sum(value << place for place, value in enumerate(wanted))
                whole = np.eye(len(table) << len(controls), dtype=complex)
                whole[first : first + len(table), first : first + len(table)] = table
                table, targets, controls = whole, [*targets, *controls], []
            entries = table.ravel().view(float).tolist()
            self.qsim.add_matrix_gate(moments[index], targets[::-1], entries, circuit)
            if controls:
                self.qsim.control_last_gate(controls, wanted, circuit)
        return circuit

    def reset(self) -> None:
        self.amplitudes = None

    def seconds(self, fusion_size: int | None = None) -> float:
        seconds = super().seconds(fusion_size)
        # On a tiny state the difference is noise.
        return seconds - self.overhead if seconds > 2 * self.overhead else seconds

    def run(self, fusion_size: int | None) -> None:
        options = {**self.options, "c": self.circuit, "f": fusion_size, "s": 0}
        self.amplitudes = self.qsim.qsim_simulate_fullstate(options, self.start).view(np.complex64)


# Gates for which lightning.qubit has a kernel of their own.
LIGHTNING_NAMES = {
    "x": "PauliX",
    "y": "PauliY",
    "z": "PauliZ",
    "h": "Hadamard",
    "s": "S",
    "sdg": "S",
    "t": "T",
    "tdg": "T",
    "rx": "RX",
    "ry": "RY",
    "rz": "RZ",
    "p": "PhaseShift",
    "cx": "CNOT",
    "cz": "CZ",
    "cp": "ControlledPhaseShift",
    "ccx": "Toffoli",
    "cswap": "CSWAP",
    "rxx": "IsingXX",
    "ryy": "IsingYY",
    "rzz": "IsingZZ",
}


class Lightning(Contender):
    """lightning.qubit's compiled state vector, without PennyLane."""

    def __init__(self, machine: Machine, qubits: int, dense: bool) -> None:
        from pennylane_lightning import lightning_qubit_ops as ops

        super().__init__(machine, qubits, dense)
        kind = ops.StateVectorC128 if self.precision == "double" else ops.StateVectorC64
        self.vector = kind(qubits)
        self.amplitudes = np.empty(1 << qubits, machine.backend.dtype)

    def load(self, circuit: Apply) -> None:
        steps, self.positions = relabel_swaps(circuit, self.qubits)
        self.calls = [self.translate(step) for step in steps]

    def translate(self, step: Step) -> tuple[Any, ...]:
        gate, (table, targets, controls, wanted) = step
        # Its wire 0 is the highest index bit, and so is a matrix's first wire.
        wires = [self.qubits - 1 - bit for bit in reversed(targets)]
        control_wires = [self.qubits - 1 - bit for bit in controls]
        if gate.name in LIGHTNING_NAMES and not gate.controls + gate.open_controls:
            kernel = getattr(self.vector, LIGHTNING_NAMES[gate.name])
            inverse = gate.inverse != gate.name.endswith("dg")
            return kernel, control_wires + wires, inverse, list(gate.params)
        matrix = table.astype(self.amplitudes.dtype)
        if controls:
            values = [bool(value) for value in wanted]
            return self.vector.applyControlledMatrix, matrix, control_wires, values, wires, False
        return self.vector.applyMatrix, matrix, wires, False

    def reset(self) -> None:
        self.vector.resetStateVector()
        if self.dense:
            fill_dense(self.amplitudes, self.qubits)
            self.vector.updateData(self.amplitudes)

    def seconds(self, fusion_size: int | None = None) -> float:
        seconds = super().seconds(fusion_size)
        self.vector.getState(self.amplitudes)
        return seconds

    def run(self, fusion_size: int | None) -> None:
        for kernel, *arguments in self.calls:
            kernel(*arguments)


PEERS: dict[str, type[Contender]] = {
    "custatevec": Custatevec,
    "qsim": Qsim,
    "lightning": Lightning,
    "double": OursInDouble,
}

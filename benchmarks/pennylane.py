"""Time whole QNode calls on `simulator.qubit` and on its peers.

    python -m benchmarks pennylane gpu     # 28 qubits, against an adjoint on cuStateVec
    OMP_NUM_THREADS=2 python -m benchmarks pennylane cpu     # against lightning.qubit
    python -m benchmarks pennylane uccsd --hamiltonian h12.txt.gz --backend cuda
    python -m benchmarks pennylane trotter     # or metric, adapt or jit

For `gpu` and `cpu`, the circuit is 8 StronglyEntanglingLayers and the loss is the sum of Z on every
wire. Each time is a median after one call to warm up, with new weights for every call. Results are
compared with the peer's.
"""

import argparse
import gzip
import itertools
import statistics
import time
from functools import partial

import numpy as np
import pennylane as qml

from benchmarks.support import harness

LAYERS = 8

# Values of cudaDataType_t and custatevecComputeType_t.
CUDA_C_64F, COMPUTE_DEFAULT = 5, 0


def weights_for(qubits, seed):
    shape = qml.StronglyEntanglingLayers.shape(LAYERS, qubits)
    return qml.numpy.array(np.random.default_rng(seed).uniform(0, 2 * np.pi, shape))


def timed(call, qubits, repeats, warm_up=True):
    """The median seconds, and the result for the weights of seed 0."""
    seconds = []
    for seed in reversed(range(repeats + warm_up)):
        weights = weights_for(qubits, seed)
        start = time.perf_counter()
        result = call(weights)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[warm_up:]), result


def z_sum(device, batch=None):
    """The loss as a function of the weights, summed over a batch of embedded inputs if any."""
    wires = device.wires
    observable = qml.sum(*map(qml.Z, wires))
    inputs = np.random.default_rng(0).uniform(0, np.pi, (batch or 0, len(wires)))

    @qml.qnode(device, diff_method="adjoint")
    def circuit(weights):
        if batch:
            qml.AngleEmbedding(inputs, wires)
        qml.StronglyEntanglingLayers(weights, wires)
        return qml.expval(observable)

    return lambda weights: qml.numpy.sum(circuit(weights))


def heisenberg_passes(device):
    """The passes that a chain's energy adds to those of the circuit, and its number of terms."""
    bonds = zip(device.wires, device.wires[1:], strict=False)
    terms = [pauli(a) @ pauli(b) for a, b in bonds for pauli in (qml.X, qml.Y, qml.Z)]
    layers = [qml.StronglyEntanglingLayers(weights_for(len(device.wires), 0), device.wires)]
    passes = []
    for measurements in ([], [qml.expval(qml.sum(*terms))]):
        with qml.Tracker(device) as tracker:
            qml.execute([qml.tape.QuantumScript(layers, measurements)], device)
        passes.append(tracker.totals["passes"])
    return passes[1] - passes[0], len(terms)


class GateByGateAdjoint:
    """A stand-in for lightning.gpu: its method, in direct calls to cuStateVec.

    As there, a Rot is three rotations, and going back each costs a copy of the state, its
    generator, an inner product, and its inverse on both vectors. The stand-in is spared PennyLane's
    overhead, and makes the co-state in one kernel where lightning.gpu takes a pass for each term.
    """

    def __init__(self, qubits):
        import cupy.cublas
        from cuquantum.bindings import custatevec

        self.qubits, self.cupy, self.library = qubits, cupy, custatevec
        self.paulis = {"Y": custatevec.Pauli.Y, "Z": custatevec.Pauli.Z}
        self.matrices = {p: np.array(getattr(qml, p).compute_matrix(), complex) for p in "XYZ"}
        self.handle = custatevec.create()
        self.times_z_sum = cupy.ElementwiseKernel(
            "complex128 x, int32 qubits", "complex128 y", "y = x * double(qubits - 2 * __popcll(i))"
        )

    def gates(self):
        """Each gate's Pauli letter, target, controls, and index among the weights."""
        for layer, wire in np.ndindex(LAYERS, self.qubits):
            for place, letter in enumerate("ZYZ"):
                yield letter, wire, [], (layer, wire, place)
            if wire == self.qubits - 1:
                reach = layer % (self.qubits - 1) + 1
                for control in range(self.qubits):
                    yield "X", (control + reach) % self.qubits, [control], None

    def apply_pauli(self, vector, letter, target, controls):
        self.library.apply_matrix(
            *(self.handle, vector.data.ptr, CUDA_C_64F, self.qubits),
            *(self.matrices[letter].ctypes.data, CUDA_C_64F, self.library.MatrixLayout.ROW, 0),
            *([target], 1, controls or 0, 0, len(controls), COMPUTE_DEFAULT, 0, 0),
        )

    def apply(self, vector, gate, weights):
        letter, target, controls, index = gate
        if index is None:
            self.apply_pauli(vector, letter, target, controls)
        else:
            # cuStateVec's rotation is exp(i theta P).
            self.library.apply_pauli_rotation(
                *(self.handle, vector.data.ptr, CUDA_C_64F, self.qubits, -weights[index] / 2),
                *([self.paulis[letter]], [target], 1, 0, 0, 0),
            )

    def __call__(self, weights):
        weights, gates = np.array(weights), list(self.gates())
        state = self.cupy.zeros(1 << self.qubits, complex)
        state[0] = 1
        for gate in gates:
            self.apply(state, gate, weights)
        costate, scratch = self.times_z_sum(state, self.qubits), self.cupy.empty_like(state)
        gradient, backwards = np.zeros_like(weights), -weights
        for gate in reversed(gates):
            letter, target, _, index = gate
            if index is not None:
                scratch.data.copy_from_device(state.data, state.nbytes)
                self.apply_pauli(scratch, letter, target, [])
                gradient[index] = complex(self.cupy.cublas.dotc(costate, scratch)).imag
            self.apply(state, gate, backwards)
            self.apply(costate, gate, backwards)
        self.cupy.cuda.Device().synchronize()
        return gradient


def compare(label, ours, theirs, peer):
    (seconds, gradient), (peer_seconds, reference) = ours, theirs
    difference = np.abs(gradient - reference).max()
    print(
        f"{label}: gradient {seconds:.4f} s, {peer} {peer_seconds:.4f} s, "
        f"{peer_seconds / seconds:.1f} times as fast; gradients differ by {difference:.1e}"
    )
    if not difference < 1e-9:
        raise SystemExit("the gradients disagree")


def on_gpu(qubits, repeats, stand_in):
    device = qml.device("simulator.qubit", wires=qubits, backend="cuda")
    forward, _ = timed(z_sum(device), qubits, repeats)
    ours = timed(qml.grad(z_sum(device)), qubits, repeats)
    print(
        f"{qubits} qubits: forward {forward:.4f} s, value and gradient {ours[0]:.4f} s, "
        f"{ours[0] / forward:.2f} times the forward run"
    )
    passes, terms = heisenberg_passes(device)
    print(f"{qubits} qubits: a Heisenberg chain's {terms} terms take {passes} passes", flush=True)
    if stand_in:
        # One call takes many seconds, so a small one compiles CuPy's kernels first.
        GateByGateAdjoint(8)(weights_for(8, 0))
        theirs = timed(GateByGateAdjoint(qubits), qubits, 1, warm_up=False)
        compare(f"{qubits} qubits", ours, theirs, "gate-by-gate stand-in on cuStateVec")


def on_cpu(qubits, repeats):
    for size, batch, calls in ((8, None, 7 * repeats), (8, 64, repeats), (qubits, None, repeats)):
        ours = qml.device("simulator.qubit", wires=size, backend="cpu")
        theirs = qml.device("lightning.qubit", wires=size)
        times = [timed(qml.grad(z_sum(device, batch)), size, calls) for device in (ours, theirs)]
        compare(f"{size} qubits" + (f", batch of {batch}" if batch else ""), *times, theirs.name)


def with_new_weights(call, shape, convert=qml.numpy.array):
    """A function of no arguments, which gives `call` the next weights of a fixed series."""
    rng = np.random.default_rng(0)
    return lambda: call(convert(rng.uniform(-0.2, 0.2, shape)))


def in_turns(calls, repeats):
    """The timing of each call. They take turns, so that other load slows them alike."""
    firsts = [harness.timed(call, 0) for call in calls]
    rounds = [[harness.timed(call, 0).first for call in calls] for _ in range(repeats)]
    medians = np.median(rounds, axis=0)
    return [first._replace(seconds=own) for first, own in zip(firsts, medians, strict=True)]


def require_close(found, expected):
    if not (difference := np.abs(found - expected).max()) < 1e-9:
        raise SystemExit(f"the results differ by {difference:.1e}")


def against_lightning(label, call_on, wires, options):
    """Time the call that `call_on` makes for a device."""
    devices = (
        qml.device("simulator.qubit", wires=wires, backend=options.backend),
        qml.device("lightning.qubit", wires=wires),
    )
    ours, theirs = in_turns([*map(call_on, devices)], options.repeats)
    harness.compare(label, ours.seconds, "lightning.qubit", theirs.seconds)
    require_close(ours.result, theirs.result)


def read_hamiltonian(path):
    """Read a file with a coefficient and a word such as `X0 Z1` on each line."""
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
        lines = [line.split() for line in file if line.strip()]
    words = [qml.pauli.PauliWord({int(f[1:]): f[0] for f in line[1:]}) for line in lines]
    return qml.Hamiltonian([float(line[0]) for line in lines], [w.operation([0]) for w in words])


def uccsd_energy(hamiltonian, device):
    """The energy of UCCSD with half of the orbitals filled, and its number of excitations."""
    qubits = len(device.wires)
    singles, doubles = qml.qchem.excitations(qubits // 2, qubits)
    s_wires, d_wires = qml.qchem.excitations_to_wires(singles, doubles)
    filled = qml.qchem.hf_state(qubits // 2, qubits)

    @qml.qnode(device)
    def energy(weights):
        qml.UCCSD(weights, device.wires, s_wires, d_wires, filled)
        return qml.expval(hamiltonian)

    return energy, len(singles) + len(doubles)


def uccsd(options):
    if options.hamiltonian is None:
        raise SystemExit("uccsd needs --hamiltonian FILE")
    hamiltonian = read_hamiltonian(options.hamiltonian)
    qubits = max(hamiltonian.wires) + 1
    # The benchmark `sectors` times this in its sector.
    device = qml.device(
        "simulator.qubit", wires=qubits, backend=options.backend, representation="dense"
    )
    energy, count = uccsd_energy(hamiltonian, device)
    harness.show(f"UCCSD: {qubits} qubits, {count:,} excitations, {len(hamiltonian):,} terms")
    for label, call in (("value", energy), ("value and gradient", qml.grad(energy))):
        seconds, first, result = harness.timed(with_new_weights(call, count), options.repeats)
        harness.show(
            f"{label}: {harness.milliseconds(seconds)}; first call {harness.milliseconds(first)}, "
            f"with a result of norm {np.linalg.norm(result):.10f}"
        )


def trotter(options):
    grid = np.arange(18).reshape(3, 6)
    bonds = [
        pair for line in (*grid.tolist(), *grid.T.tolist()) for pair in itertools.pairwise(line)
    ]
    terms = [qml.Z(a) @ qml.Z(b) for a, b in bonds] + [qml.X(wire) for wire in range(grid.size)]
    ising = qml.dot([-1.0] * len(bonds) + [-0.7] * grid.size, terms)

    def call_on(device, order, steps):
        @qml.qnode(device)
        def magnetization(change):
            qml.TrotterProduct(ising, 1 + change, n=steps, order=order)
            return qml.expval(qml.sum(*map(qml.Z, device.wires)))

        return with_new_weights(magnetization, (), float)

    for order, steps in ((1, 20), (2, 10), (4, 2)):
        label = f"3 x 6 Ising grid, {steps} steps of order {order}"
        against_lightning(label, partial(call_on, order=order, steps=steps), grid.size, options)


def metric(options):
    def call_on(device, approx):
        wires = device.wires[:-1]

        @qml.qnode(device)
        def circuit(weights):
            for layer in weights:
                for wire in wires:
                    qml.RY(layer[wire, 0], wire)
                    qml.RZ(layer[wire, 1], wire)
                for pair in itertools.pairwise(wires):
                    qml.CNOT(pair)
            return qml.expval(qml.Z(0))

        return with_new_weights(qml.metric_tensor(circuit, approx=approx), (2, len(wires), 2))

    for qubits, approx in itertools.product((6, 8), (None, "block-diag")):
        label = f"{approx or 'full'} metric tensor, {qubits} qubits"
        against_lightning(label, partial(call_on, approx=approx), qubits + 1, options)


def adapt(options):
    def call_on(device):
        qubits = len(device.wires)
        singles, doubles = qml.qchem.excitations(qubits // 2, qubits)
        pool = [qml.DoubleExcitation(0.0, wires) for wires in doubles]
        pool += [qml.SingleExcitation(0.0, wires) for wires in singles]
        hamiltonian = qml.spin.heisenberg("chain", [qubits], neighbour_order=1)

        @qml.qnode(device)
        def energy():
            qml.BasisState(qml.qchem.hf_state(qubits // 2, qubits), device.wires)
            for wire in device.wires:
                qml.RY(0.1 * (wire + 1), wire)
            return qml.expval(hamiltonian)

        return lambda: np.array(qml.AdaptiveOptimizer().step_and_cost(energy, pool)[1:])

    for qubits in (6, 8):
        against_lightning(f"ADAPT step, {qubits} qubits", call_on, qubits, options)


def jit(options):
    import jax

    jax.config.update("jax_enable_x64", True)
    device = qml.device("simulator.qubit", wires=6, backend=options.backend)
    shape = qml.StronglyEntanglingLayers.shape(3, 6)

    @qml.qnode(device)
    def model(weights, inputs):
        qml.AngleEmbedding(inputs, device.wires)
        qml.StronglyEntanglingLayers(weights, device.wires)
        return qml.expval(qml.Z(0))

    def loss(weights, inputs):
        return qml.math.mean((model(weights, inputs) - 0.5) ** 2)

    for rows in (8, 32, 128):
        inputs = np.random.default_rng(1).uniform(0, np.pi, (rows, 6))
        compiled = partial(jax.jit(jax.grad(loss)), inputs=inputs)
        calls = [
            with_new_weights(lambda w, step=compiled: np.asarray(step(w)), shape, np.asarray),
            with_new_weights(qml.grad(partial(loss, inputs=inputs)), shape),
        ]
        ours, theirs = in_turns(calls, options.repeats)
        label = f"jitted gradient of {rows} rows, compiled in {ours.first:.2f} s"
        harness.compare(label, ours.seconds, "autograd", theirs.seconds)
        require_close(ours.result, theirs.result)


WORKFLOWS = {case.__name__: case for case in (uccsd, trotter, metric, adapt, jit)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("case", choices=["gpu", "cpu", *WORKFLOWS])
    parser.add_argument("--qubits", type=int, help="default: 28 for gpu, 22 for cpu")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-stand-in", action="store_true", help="leave out cuStateVec")
    parser.add_argument("--backend", default="cpu", help="for the cases other than gpu and cpu")
    parser.add_argument("--hamiltonian", help="for uccsd: a file with a term on each line")
    options = parser.parse_args()
    if options.case == "gpu":
        on_gpu(options.qubits or 28, options.repeats, not options.no_stand_in)
    elif options.case == "cpu":
        on_cpu(options.qubits or 22, options.repeats)
    else:
        WORKFLOWS[options.case](options)

"""Time whole QNode calls on `simulator.qubit` and on its peers.

    python scripts/benchmark_pennylane.py gpu     # 28 qubits, against an adjoint on cuStateVec
    OMP_NUM_THREADS=2 python scripts/benchmark_pennylane.py cpu     # against lightning.qubit

The circuit is 8 StronglyEntanglingLayers and the loss is the sum of Z on every wire. Each time is
a median after one call to warm up, with new weights for every call. Gradients are compared.
"""

import argparse
import statistics
import time

import numpy as np
import pennylane as qml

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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("where", choices=["gpu", "cpu"])
    parser.add_argument("--qubits", type=int, help="default: 28 on the GPU, 22 on the CPU")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-stand-in", action="store_true", help="leave out cuStateVec")
    options = parser.parse_args()
    if options.where == "gpu":
        on_gpu(options.qubits or 28, options.repeats, not options.no_stand_in)
    else:
        on_cpu(options.qubits or 22, options.repeats)


if __name__ == "__main__":
    main()

"""Tell the inside of a circle from its outside, a batch at a time. Runs with or without mpirun."""

import pennylane as qml
from pennylane import numpy as np

WIRES, LAYERS, BATCH = 4, 2, 64

# All ranks simulate one circuit together, so they must draw the same data and weights.
rng = np.random.default_rng(0)


def dataset(size):
    points = rng.uniform(-1, 1, (size, 2), requires_grad=False)
    return points, np.where(np.sum(points**2, axis=1) < 2 / np.pi, 1, -1)


@qml.qnode(qml.device("simulator.qubit", wires=WIRES))
def score(weights, points):
    qml.AngleEmbedding(np.tile(1.5 * points, 2), range(WIRES), rotation="Y")
    qml.StronglyEntanglingLayers(weights, range(WIRES))
    return qml.expval(qml.Z(0))


def loss(weights, bias, points, labels):
    return np.mean((score(weights, points) + bias - labels) ** 2)


weights = rng.normal(0, 0.3, qml.StronglyEntanglingLayers.shape(LAYERS, WIRES))
bias = np.array(0.0)
optimizer = qml.AdamOptimizer(stepsize=0.1)
for _ in range(40):
    points, labels = dataset(BATCH)
    weights, bias = optimizer.step(loss, weights, bias, points=points, labels=labels)

points, labels = dataset(500)
print(f"accuracy on new points {np.mean(np.sign(score(weights, points) + bias) == labels):.3f}")

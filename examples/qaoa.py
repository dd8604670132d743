"""A maximum cut of the Petersen graph, by QAOA. Runs with or without mpirun."""

import networkx as nx
import pennylane as qml
from pennylane import numpy as np

graph = nx.petersen_graph()
cost, mixer = qml.qaoa.maxcut(graph)
device = qml.device("simulator.qubit", wires=len(graph), seed=1)


def ansatz(angles):
    for wire in graph:
        qml.H(wire)
    for gamma, beta in angles:
        qml.qaoa.cost_layer(gamma, cost)
        qml.qaoa.mixer_layer(beta, mixer)


@qml.qnode(device)
def expected_cost(angles):
    ansatz(angles)
    return qml.expval(cost)


@qml.qnode(device, shots=200)
def partitions(angles):
    ansatz(angles)
    return qml.sample()


angles = np.array([[0.4, -0.5], [0.8, -0.25]])
optimizer = qml.AdamOptimizer(stepsize=0.03)
for _ in range(15):
    angles = optimizer.step(expected_cost, angles)

best = max(nx.cut_size(graph, np.flatnonzero(sides).tolist()) for sides in partitions(angles))
print(f"mean cut {-expected_cost(angles):.2f} edges, best sampled cut {best} edges")

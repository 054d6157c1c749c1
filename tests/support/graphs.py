"""Small graphs, and both graph models again in NumPy."""

import numpy as np

from prosf_jax.graph import Graph, LinearConv


def dense(graph):
    """Entry [j, i] is the weight from j to i."""
    matrix = np.zeros((graph.num_nodes,) * 2)
    np.add.at(matrix, (np.asarray(graph.senders), np.asarray(graph.receivers)), graph.weights)
    return matrix


def messy(seed, n=12):
    """Directed, with repeated edges, uneven self-loops and an isolated last node."""
    random = np.random.default_rng(seed)
    senders, receivers = random.integers(0, n - 1, (2, 40))
    loops = np.arange(1, n - 1)
    weights = np.r_[random.uniform(0.05, 0.3, 40), random.uniform(0.4, 1, n - 2)]
    return Graph(np.r_[senders, loops], np.r_[receivers, loops], weights, n)


def forward(model, x, matrix):
    """Either model in NumPy, on one table or a stack of them."""
    if isinstance(model, LinearConv):
        return x @ np.asarray(model.weights) @ matrix + float(model.bias)

    def apply(layer, values):
        bias = 0 if layer.bias is None else np.asarray(layer.bias[...])
        return values @ np.asarray(layer.kernel[...]) + bias

    hidden = np.tanh(apply(model.first_own, x) + matrix.T @ apply(model.first_sent, x))
    for layer in model.between:
        hidden = np.tanh(apply(layer, hidden))
    return (apply(model.last_own, hidden) + matrix.T @ apply(model.last_sent, hidden))[..., 0]

"""The responses of strategic-ml, on copies of our models."""

from collections.abc import Callable
from itertools import product

import numpy as np
import strategic_ml
import torch
from jax import Array

import prosf_jax as psf

Respond = Callable[[torch.Tensor], torch.Tensor]


def tensor(array: object) -> torch.Tensor:
    return torch.from_numpy(np.array(array))


def linear(model: psf.Linear) -> Respond:
    copy = strategic_ml.LinearModel(
        len(model.weights), tensor(model.weights)[None], tensor(model.bias)[None]
    )
    delta = strategic_ml.LinearStrategicDelta(strategic_ml.CostNormL2(dim=1), copy)
    return torch.inference_mode()(delta.forward)


def tuned(
    network: psf.MLP, x: np.ndarray, utility: Callable[[np.ndarray, np.ndarray], Array]
) -> Respond:
    """Its default 100 steps, at the learning rate and temperature that do best on `x`."""
    layers = [torch.nn.Linear(layer.in_features, layer.out_features) for layer in network.layers]
    for copy, layer in zip(layers, network.layers, strict=True):
        assert layer.bias is not None
        weight = tensor(layer.kernel[...]).T
        copy.load_state_dict({"weight": weight, "bias": tensor(layer.bias[...])})
    model = torch.nn.Sequential(layers[0], torch.nn.Tanh(), layers[1]).requires_grad_(False)

    def responder(rate: float, temperature: float) -> Respond:
        settings = {
            "optimizer_class": torch.optim.Adam,
            "optimizer_params": {"lr": rate},
            "temp": temperature,
        }
        cost = strategic_ml.CostNormL2(dim=1)
        delta = strategic_ml.NonLinearStrategicDelta(cost, model, training_params=settings)
        return lambda rows: delta.forward(rows, rows[:, 0])

    def mean_utility(respond: Respond) -> float:
        moved = respond(tensor(x)).numpy()
        return float(utility(x, moved).mean())

    grid = product((0.01, 0.03, 0.1, 0.3), (1, 2, 4, 8, 16))
    responders = [responder(rate, temperature) for rate, temperature in grid]
    return max(responders, key=mean_utility)

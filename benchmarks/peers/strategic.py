"""The responses of strategic-ml, on copies of our models."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import strategic_ml
import torch

import prosf_jax as psf

Respond = Callable[[Any], Any]


def tensor(array: object) -> Any:  # noqa: ANN401
    return torch.from_numpy(np.array(array))


def linear(model: psf.Linear) -> Respond:
    copy = strategic_ml.LinearModel(
        len(model.weights), tensor(model.weights)[None], tensor(model.bias)[None]
    )
    delta = strategic_ml.LinearStrategicDelta(strategic_ml.CostNormL2(dim=1), copy)
    return torch.inference_mode()(delta.forward)


def tuned(network: psf.MLP, x: np.ndarray, utility: Callable[[Any, Any], Any]) -> Respond:
    """Its default 100 steps, at the learning rate and temperature that do best on `x`."""
    layers = [torch.nn.Linear(own.in_features, own.out_features) for own in network.layers]
    for copy, own in zip(layers, network.layers, strict=True):
        assert own.bias is not None
        copy.load_state_dict({"weight": tensor(own.kernel[...]).T, "bias": tensor(own.bias[...])})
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

    tried = [responder(*pair) for pair in product((0.01, 0.03, 0.1, 0.3), (1, 2, 4, 8, 16))]
    return max(tried, key=lambda respond: float(utility(x, respond(tensor(x)).numpy()).mean()))

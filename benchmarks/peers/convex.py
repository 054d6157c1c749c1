"""A response layer after Levanon and Rosenfeld, Strategic Classification Made Practical (2021).

The decision is smoothed to `hill(score + 1) - hill(score - 1)`, where `hill(t)` is half the norm of
`(t, 1)`. The convex-concave procedure replaces the first term by its tangent and solves for the
moves, until they settle. A cvxpylayers layer solves the last such problem again, with gradients.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import cvxpy as cp
import numpy as np
import torch
from cvxpylayers.torch import CvxpyLayer

import prosf_jax as psf

_SHARPNESS = 4.0  # Of the smoothed decision; the score is multiplied by it.
_SETTLED = 1e-3
_MOST_ROUNDS = 100


def _problem(count: int, features: int) -> tuple[Any, list[Any], Any]:
    """The convex problem of `count` agents, its parameters, and their steps."""
    step = cp.Variable((count, features))
    weights, score = cp.Parameter(features), cp.Parameter(count)
    tangent = cp.Parameter((count, features))
    hills = cp.norm(cp.vstack([score + step @ weights - 1, np.ones(count)]), axis=0) / 2
    regret = cp.sum(hills) + cp.sum_squares(step) - cp.sum(cp.multiply(tangent, step))
    return cp.Problem(cp.Minimize(regret)), [weights, score, tangent], step


def _tangent(weights: Any, score: Any) -> Any:  # noqa: ANN401
    return ((score + 1) / ((score + 1) ** 2 + 1) ** 0.5 / 2)[:, None] * weights


def with_gradient(model: psf.Linear) -> Callable[[np.ndarray], np.ndarray]:
    """A function that moves a batch, and takes the gradient of a logistic loss through that."""
    features, joint = len(model.weights), cache(_problem)
    problem, parameters, step = _problem(1, features)
    layer = CvxpyLayer(problem, parameters=parameters, variables=[step])

    def settle(weights: np.ndarray, score: np.ndarray) -> np.ndarray:
        problem, parameters, step = joint(len(score), features)
        steps = np.zeros(step.shape)
        for _ in range(_MOST_ROUNDS):
            values = weights, score, _tangent(weights, score + steps @ weights)
            for parameter, value in zip(parameters, values, strict=True):
                parameter.value = value
            problem.solve()
            steps, change = step.value, np.linalg.norm(step.value - steps, axis=1).mean()
            if change < _SETTLED:
                break
        return steps

    def respond(rows: np.ndarray) -> np.ndarray:
        x = torch.tensor(rows, dtype=torch.float64)
        theta = torch.tensor(
            np.append(model.weights, model.bias), dtype=x.dtype, requires_grad=True
        )
        weights, score = _SHARPNESS * theta[:-1], _SHARPNESS * (x @ theta[:-1] + theta[-1])
        found = torch.tensor(settle(weights.detach().numpy(), score.detach().numpy()))
        tangent = _tangent(weights, score + found @ weights)
        (steps,) = layer(weights, score[:, None], tangent[:, None])
        moved = x + steps[:, 0]
        margin = x[:, 0].sign() * (moved @ theta[:-1] + theta[-1])
        torch.nn.functional.softplus(-margin).mean().backward()
        return moved.detach().numpy().astype(np.float32)

    return respond

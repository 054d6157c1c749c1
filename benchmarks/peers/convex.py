"""A response layer after Levanon and Rosenfeld, Strategic Classification Made Practical (2021).

The decision is smoothed to `hill(score + 1) - hill(score - 1)`, where `hill(t)` is half the norm of
`(t, 1)`. The convex-concave procedure replaces the first term by its tangent and solves for the
moves, until they settle. A cvxpylayers layer solves the last such problem again, with gradients.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeVar

import cvxpy as cp
import numpy as np
import torch
from cvxpylayers.torch import CvxpyLayer

import prosf_jax as psf

_SHARPNESS = 4.0  # Of the smoothed decision; the score is multiplied by it.
_TOLERANCE = 1e-3  # On the mean change in the moves between two rounds.
_MOST_ROUNDS = 100

Numbers = TypeVar("Numbers", np.ndarray, torch.Tensor)


class Subproblem(NamedTuple):
    """The convex problem of one round, its three parameters, and the agents' steps."""

    problem: cp.Problem
    weights: cp.Parameter
    score: cp.Parameter
    tangent: cp.Parameter
    step: cp.Variable


def _subproblem(agents: int, features: int) -> Subproblem:
    step = cp.Variable((agents, features))
    weights = cp.Parameter(features)
    score = cp.Parameter(agents)
    tangent = cp.Parameter((agents, features))
    hills = cp.norm(cp.vstack([score + step @ weights - 1, np.ones(agents)]), axis=0) / 2
    objective = cp.sum(hills) + cp.sum_squares(step) - cp.sum(cp.multiply(tangent, step))
    return Subproblem(cp.Problem(cp.Minimize(objective)), weights, score, tangent, step)


def _tangent(weights: Numbers, score: Numbers) -> Numbers:
    """The gradient of `hill(score + 1)` in each agent's step."""
    return ((score + 1) / ((score + 1) ** 2 + 1) ** 0.5 / 2)[:, None] * weights


def with_gradient(model: psf.Linear) -> Callable[[np.ndarray], np.ndarray]:
    """A function that moves a batch, and takes the gradient of a logistic loss through that."""
    features = len(model.weights)
    cached_subproblem = cache(_subproblem)
    single = _subproblem(1, features)
    layer = CvxpyLayer(
        single.problem,
        parameters=[single.weights, single.score, single.tangent],
        variables=[single.step],
    )

    def convex_concave(weights: np.ndarray, score: np.ndarray) -> np.ndarray:
        batch = cached_subproblem(len(score), features)
        steps = np.zeros(batch.step.shape)
        for _ in range(_MOST_ROUNDS):
            batch.weights.value = weights
            batch.score.value = score
            batch.tangent.value = _tangent(weights, score + steps @ weights)
            batch.problem.solve()
            change = np.linalg.norm(batch.step.value - steps, axis=1).mean()
            steps = batch.step.value
            if change < _TOLERANCE:
                break
        return steps

    def respond(rows: np.ndarray) -> np.ndarray:
        x = torch.tensor(rows, dtype=torch.float64)
        theta = torch.tensor(
            np.append(model.weights, model.bias), dtype=x.dtype, requires_grad=True
        )
        weights = _SHARPNESS * theta[:-1]
        score = _SHARPNESS * (x @ theta[:-1] + theta[-1])
        solution = torch.tensor(convex_concave(weights.detach().numpy(), score.detach().numpy()))
        tangent = _tangent(weights, score + solution @ weights)
        (steps,) = layer(weights, score[:, None], tangent[:, None])
        moved = x + steps[:, 0]
        margin = x[:, 0].sign() * (moved @ theta[:-1] + theta[-1])
        torch.nn.functional.softplus(-margin).mean().backward()
        return moved.detach().numpy().astype(np.float32)

    return respond

"""People one at a time, each of whom lists every move. It shares no code with the library."""

from functools import cache

import numpy as np
from scipy.special import expit

from tests.support.oracle import DEFAULTS, utility

SPEND = np.linspace(1e-3, 3, 6000)
LUCK = (np.arange(20_000) + 0.5) / 20_000


def weight(chance, gamma):
    return chance**gamma / (chance**gamma + (1 - chance) ** gamma) ** (1 / gamma)


def worth(agent, distance, nearest, rate, penalty):
    """The utility of heading for a point this far off, or `-inf` if the agent would stop short.

    `agent` is a reach for a rational one, or else a Prospect's arguments.
    """
    if np.isinf(distance):
        return -np.inf
    if not isinstance(agent, dict):
        return (1 - rate) - rate * (1 + 2 * penalty) - 2 * distance / agent
    return _prospect_worth(tuple(agent.items()), distance, nearest, rate, penalty)


@cache
def _prospect_worth(arguments, distance, nearest, rate, penalty):
    agent = DEFAULTS | dict(arguments)
    stake = np.floor(agent["bins"] * expit(-nearest / agent["noise"])) / agent["bins"]
    success = expit((SPEND - distance) / agent["noise"]) * (1 - rate)
    worst = weight(rate, agent["gamma"])
    any_loss = weight(1 - success, agent["gamma"])
    beta = agent["beta"]
    losses = worst * (stake + penalty) ** beta + (any_loss - worst) * stake**beta
    losses = losses + agent["cost_weight"] * SPEND**beta
    gains = weight(success, agent["gamma"]) * (1 - stake) ** agent["alpha"]
    values = gains - agent["kappa"] * losses
    return values.max() if SPEND[values.argmax()] >= distance else -np.inf


def choose(agent, costs, passes, honest, checks=None):
    """The index of the move that one person makes, and their chance of being caught.

    `passes` says which moves they take to be accepted, and `honest` which fake nothing.
    """
    rate, penalty = checks or (0.0, 0.0)
    stay = costs.argmin()
    if passes[stay]:
        return stay, 0.0
    any_costs = np.where(passes, costs, np.inf)
    honest_costs = np.where(honest, any_costs, np.inf)
    nearest = any_costs.min()
    staying = -1.0
    if isinstance(agent, dict):
        staying = utility(agent, -nearest / agent["noise"], -nearest / agent["noise"], 0.0)
    honestly = worth(agent, honest_costs.min(), nearest, 0.0, 0.0) if checks else -np.inf
    options = [
        (staying, stay),
        (honestly, honest_costs.argmin()),
        (worth(agent, nearest, nearest, rate, penalty), any_costs.argmin()),
    ]
    _, move = max(options, key=lambda option: option[0])
    return move, 0.0 if honest[move] else rate


def good_after(label, before, after):
    """By counting the draws of luck that agree with the label."""
    return np.mean(LUCK[(expit(before) > LUCK) == label] < expit(after))

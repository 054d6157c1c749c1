"""People one at a time, each of whom lists every move. It shares no code with the library."""

import numpy as np
from scipy.special import expit

from tests.support.oracle import DEFAULTS, utility

SPEND = np.linspace(1e-3, 3, 6000)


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
    o = DEFAULTS | agent
    stake = np.floor(o["bins"] * expit(-nearest / o["noise"])) / o["bins"]
    success = expit((SPEND - distance) / o["noise"]) * (1 - rate)
    worst, any_loss = weight(rate, o["gamma"]), weight(1 - success, o["gamma"])
    losses = worst * (stake + penalty) ** o["beta"] + (any_loss - worst) * stake ** o["beta"]
    losses = losses + o["cost_weight"] * SPEND ** o["beta"]
    values = weight(success, o["gamma"]) * (1 - stake) ** o["alpha"] - o["kappa"] * losses
    return values.max() if SPEND[values.argmax()] >= distance else -np.inf


def choose(agent, costs, passes, honest, checks=None):
    """The index of the move that one person makes, and their chance of being caught.

    `passes` says which moves they take to be accepted, and `honest` which fake nothing.
    """
    home, (rate, penalty) = costs.argmin(), checks or (0.0, 0.0)
    if passes[home]:
        return home, 0.0
    dear = np.where(passes, costs, np.inf)
    anyhow, fair = dear.argmin(), np.where(honest, dear, np.inf)
    nearest = dear[anyhow]
    staying = -1.0
    if isinstance(agent, dict):
        staying = utility(agent, -nearest / agent["noise"], -nearest / agent["noise"], 0.0)
    options = [
        (staying, home),
        (worth(agent, fair.min(), nearest, 0.0, 0.0) if checks else -np.inf, fair.argmin()),
        (worth(agent, nearest, nearest, rate, penalty), anyhow),
    ]
    _, move = max(options, key=lambda option: option[0])
    return move, 0.0 if honest[move] else rate


def good_after(label, before, after):
    """By counting the draws of luck that agree with the label."""
    luck = (np.arange(20_000) + 0.5) / 20_000
    return np.mean(luck[(luck < expit(before)) == label] < expit(after))

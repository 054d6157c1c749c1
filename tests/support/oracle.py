"""The model again, in plain NumPy and by brute force. It shares no code with the library."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

DEFAULTS = {
    "alpha": 0.8,
    "beta": 0.7,
    "kappa": 2.25,
    "gamma": 0.7,
    "bins": 5,
    "weighting": "tversky-kahneman",
    "eta": 1.0,
    "gamma_loss": None,
    "cost_is_loss": True,
    "cost_exponent": None,
}
RISES, BELIEFS = np.r_[0, np.geomspace(1e-3, 1e4, 1500)], np.linspace(-30, 60, 4500)


def both_weights(belief, gamma, agent):
    """The weights of acceptance and of rejection, which share their powers."""
    if agent["weighting"] == "prelec":
        return [np.exp(-agent["eta"] * np.logaddexp(0, b) ** gamma) for b in (-belief, belief)]
    p, q = expit(belief) ** gamma, expit(-belief) ** gamma
    total = (p + q) ** (1 / gamma)
    return p / total, q / total


def weight(belief, gamma, agent):
    return both_weights(belief, gamma, agent)[0]


def utility(options, before, after, cost):
    """Eq. 12, for the keyword arguments of a Prospect."""
    agent = DEFAULTS | options
    r = np.minimum(np.floor(agent["bins"] * expit(before)), agent["bins"] - 1) / agent["bins"]
    hope, fear = both_weights(after, agent["gamma"], agent)
    if agent["gamma_loss"]:
        fear = weight(-after, agent["gamma_loss"], agent)
    gain = hope * (1 - r) ** agent["alpha"]
    loss = fear * agent["kappa"] * r ** agent["beta"]
    price = agent["cost_weight"] * (agent["kappa"] if agent["cost_is_loss"] else 1)
    return gain - loss - price * cost ** (agent["cost_exponent"] or agent["beta"])


def best_on_line(options, start, rate):
    """The greatest utility, and its cost, when each unit of cost adds `rate` to the belief."""
    rises = np.concatenate([RISES, BELIEFS - start])
    rises = rises[rises >= 0]
    values = utility(options, start, start + rises, rises / rate)
    return values.max(), rises[values.argmax()] / rate


def norm(steps, metric):
    metric = np.diag(metric) if np.ndim(metric) == 1 else metric
    return np.sqrt(np.einsum("...i,...i", steps @ np.asarray(metric), steps))


def random_metric(random, d, full):
    if not full:
        return np.exp(random.normal(size=d))
    factor = random.normal(size=(d, d))
    return factor @ factor.T / d + 0.2 * np.eye(d)


def random_options(random, **fixed):
    options = {
        "cost_weight": float(np.exp(random.uniform(np.log(0.02), 0))),
        "alpha": random.uniform(0.3, 1),
        "beta": random.choice([random.uniform(0.3, 1), random.uniform(0.9, 1), 1.0]),
        "kappa": random.uniform(1, 3),
        "gamma": random.choice([random.uniform(0.28, 0.4), random.uniform(0.4, 1), 1.0]),
    }
    return options | fixed


def intervals(row, lower=None, upper=None, frozen=None, increase_only=None, decrease_only=None):
    """Where each feature of `row` may go."""
    low = np.minimum(row, -np.inf if lower is None else lower)
    high = np.maximum(row, np.inf if upper is None else upper)
    for mask, ends in (frozen, (low, high)), (increase_only, (low,)), (decrease_only, (high,)):
        for end in ends if mask is not None else ():
            end[mask] = row[mask]
    return low, high


def distance(weights, bias, row, metric, low, high):
    """The cost of the cheapest accepted point in a box, from a general-purpose optimiser."""
    if np.where(weights > 0, high, low) @ weights + bias < 0:
        return np.inf
    metric = np.diag(metric) if np.ndim(metric) == 1 else metric
    result = minimize(
        lambda z: (z - row) @ metric @ (z - row),
        row,
        jac=lambda z: 2 * metric @ (z - row),
        bounds=list(zip(low, high, strict=True)),
        constraints={"type": "ineq", "fun": lambda z: z @ weights + bias, "jac": lambda z: weights},
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 300},
    )
    return np.sqrt(result.fun)


def logistic(x, y, ridge):
    """scikit-learn's fit. From version 1.10 it takes the penalty, and not its inverse."""
    newer = "alpha" in LogisticRegression().get_params()
    penalty = {"alpha": ridge} if newer else {"C": 1 / ridge}
    return LogisticRegression(**penalty, tol=1e-10).fit(x, y)


def central_differences(function, point, step):
    """The Jacobian of `function`, with the input along the last axis."""
    columns = [
        (np.asarray(function(point + step * unit)) - np.asarray(function(point - step * unit)))
        for unit in np.eye(len(point))
    ]
    return np.stack(columns, axis=-1) / (2 * step)

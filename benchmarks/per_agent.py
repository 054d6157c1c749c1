"""One prospect agent's response to a linear model by SciPy. Its workers need not import JAX."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

_COST_WEIGHT = 0.2
_ALPHA = 0.8
_BETA = 0.7
_KAPPA = 2.25
_GAMMA = 0.7
_BINS = 5


def use_one_thread() -> None:
    """Each worker has a core. More threads than that only wait for each other."""
    threadpool_limits(1)


def respond(weights: np.ndarray, bias: float, row: np.ndarray) -> np.ndarray:
    """The better of staying and of L-BFGS from just past the boundary, with exact gradients."""
    score = row @ weights + bias
    reference = min(np.floor(_BINS * expit(score)), _BINS - 1) / _BINS
    gain = (1 - reference) ** _ALPHA
    loss = _KAPPA * reference**_BETA

    def prospect(belief: float) -> tuple[float, float]:
        """The weighted gain less the weighted loss at these log-odds, and its slope."""
        log_odds = np.array([belief, -belief])  # Of acceptance, and of rejection.
        chance = expit(log_odds)
        tempered = expit(_GAMMA * log_odds)
        weight = chance ** (_GAMMA - 1) * tempered ** (1 / _GAMMA)
        slope = weight * ((_GAMMA - 1) * chance[::-1] + tempered[::-1])
        return gain * weight[0] - loss * weight[1], gain * slope[0] + loss * slope[1]

    def negative_utility(step: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = prospect(float(np.clip(score + step @ weights, -200, 200)))
        square = max(step @ step, 1e-24)
        effort = _KAPPA * _COST_WEIGHT * square ** (_BETA / 2)
        return effort - value, _BETA * effort * step / square - slope * weights

    start = (max(-score, 0) + 2) * weights / (weights @ weights)
    best_move = minimize(negative_utility, start, jac=True, method="L-BFGS-B")
    utility_of_staying, _ = prospect(score)
    return row + best_move.x if -best_move.fun > utility_of_staying else row

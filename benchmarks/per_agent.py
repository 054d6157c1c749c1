"""One prospect agent's response to a linear model by SciPy. Its workers need not import JAX."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from threadpoolctl import threadpool_limits

_COST_WEIGHT, _ALPHA, _BETA, _KAPPA, _GAMMA, _BINS = 0.2, 0.8, 0.7, 2.25, 0.7, 5


def use_one_thread() -> None:
    """Each worker has a core. More threads than that only wait for each other."""
    threadpool_limits(1)


def respond(weights: np.ndarray, bias: float, row: np.ndarray) -> np.ndarray:
    """The better of staying and of L-BFGS from just past the boundary, with exact gradients."""
    score = row @ weights + bias
    reference = min(np.floor(_BINS * expit(score)), _BINS - 1) / _BINS
    gain, loss = (1 - reference) ** _ALPHA, _KAPPA * reference**_BETA

    def prospect(belief: float) -> tuple[float, float]:
        """The weighted stakes, and their slope."""
        both = np.array([belief, -belief])
        chance, bent = expit(both), expit(_GAMMA * both)
        weight = chance ** (_GAMMA - 1) * bent ** (1 / _GAMMA)
        slope = weight * ((_GAMMA - 1) * chance[::-1] + bent[::-1])
        return gain * weight[0] - loss * weight[1], gain * slope[0] + loss * slope[1]

    def regret(step: np.ndarray) -> tuple[float, np.ndarray]:
        worth, slope = prospect(float(np.clip(score + step @ weights, -200, 200)))
        square = max(step @ step, 1e-24)
        effort = _KAPPA * _COST_WEIGHT * square ** (_BETA / 2)
        return effort - worth, _BETA * effort * step / square - slope * weights

    start = (max(-score, 0) + 2) * weights / (weights @ weights)
    found = minimize(regret, start, jac=True, method="L-BFGS-B")
    return row + found.x if -found.fun > prospect(score)[0] else row

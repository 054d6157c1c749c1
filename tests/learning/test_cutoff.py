"""Choosing a cutoff, against trying every one."""

import numpy as np
import pytest
from scipy.special import expit

from prosf_jax.learning.cutoff import Reachable, choose_cutoff, is_safe

SHARES = np.array([0.3, 0.7])
EVERY = np.arange(-40, 60) + 0.5


def problem(seed, rows=600, gain=8):
    """Whole scores, so that many tie; labels that follow them; and weights."""
    random = np.random.default_rng(seed)
    standing = random.normal(0, 7, rows).round()
    scores = standing[:, np.newaxis] + random.integers(gain, size=(rows, 2))
    good = random.random(rows) < expit(standing / 5 + 1)
    return Reachable(scores, SHARES, standing), good, random.uniform(0.5, 2, rows)


def cost(approved, good, weight):
    return weight @ np.where(good, 1 - approved, approved) / weight.sum()


def gamed_cost(cutoff, reachable, good, weight):
    return cost((reachable.scores >= cutoff) @ SHARES, good, weight)


@pytest.mark.parametrize("seed", range(5))
def test_no_cutoff_costs_less_after_gaming(seed):
    reachable, good, weight = problem(seed)
    chosen = choose_cutoff([reachable], good, weight)
    least = min(gamed_cost(cutoff, reachable, good, weight) for cutoff in EVERY)
    assert gamed_cost(chosen, reachable, good, weight) == pytest.approx(least)


@pytest.mark.parametrize("seed", range(5))
def test_safe_means_no_worse_than_a_constant_if_nobody_games(seed):
    reachable, good, weight = problem(seed)
    constant = min(cost(np.full(len(good), decision), good, weight) for decision in (0, 1))
    costs = np.array([cost(1.0 * (reachable.standing >= c), good, weight) for c in EVERY])
    safe = is_safe(EVERY, reachable.standing, good, weight)
    assert safe.tolist() == (costs <= constant + 1e-12).tolist()


def test_a_safe_cutoff_gives_up_accuracy_that_relies_on_gaming():
    reachable, good, weight = problem(0)
    reachable = reachable._replace(scores=reachable.scores + 20)
    free = choose_cutoff([reachable], good, weight)
    safe = choose_cutoff([reachable], good, weight, safe=True)
    assert is_safe(np.array([free, safe]), reachable.standing, good, weight).tolist() == [0, 1]


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.93])
def test_no_cutoff_comes_nearer_an_approval_rate(rate):
    reachable, good, weight = problem(1)

    def miss(cutoff):
        return abs(np.mean((reachable.scores >= cutoff) @ SHARES) - rate)

    chosen = choose_cutoff([reachable], good, weight, approval_rate=rate)
    assert miss(chosen) == pytest.approx(min(map(miss, EVERY)))


def test_with_two_scenarios_the_worst_regret_is_least():
    near, good, weight = problem(2, gain=3)
    scenarios = near, near._replace(scores=near.scores + 9)
    costs = np.array([[gamed_cost(c, rows, good, weight) for c in EVERY] for rows in scenarios])
    least = costs.min(axis=1)
    chosen = choose_cutoff(scenarios, good, weight, best_known=1 - least)
    regret = [gamed_cost(chosen, rows, good, weight) for rows in scenarios] - least
    assert regret.max() == pytest.approx((costs - least[:, np.newaxis]).max(axis=0).min())

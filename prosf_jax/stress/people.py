"""Populations at any reach, and the rates that they leave a model with."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binomtest

from prosf_jax.agents.population import REGIMES, Population
from prosf_jax.agents.prospect import Prospect
from prosf_jax.agents.rational import Rational
from prosf_jax.evaluation.metrics import summarise
from prosf_jax.evaluation.outcomes import Outcomes
from prosf_jax.stress.worlds import Answer, World

MULTIPLES = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)
"""Of the assumed reach, for a sweep."""

Answers = list[tuple[float, Answer]]
"""Each type's share, and what it does."""


@dataclass(frozen=True)
class Assumptions:
    reach: float
    noise: float
    seed: int

    def regimes(self) -> dict[str, Population]:
        return {
            name: Population.regime(name, reach=self.reach, noise=self.noise) for name in REGIMES
        }


def stretched(population: Population, multiple: float) -> Population:
    """The same people, with their reach multiplied."""
    agents = []
    for agent in population.agents:
        assert isinstance(agent, Rational | Prospect)
        exponent = agent.beta if isinstance(agent, Prospect) else 1
        agents.append(replace(agent, cost_weight=agent.cost_weight / multiple**exponent))
    return Population(zip(population.shares, agents, strict=True))


def answers(world: World, population: Population | None) -> Answers:
    if population is None:
        return [(1.0, world.home)]
    types = zip(population.shares, population.agents, strict=True)
    return [(float(share), world.answer(agent)) for share, agent in types]


def expected(found: Answers) -> Outcomes:
    """Each row's outcomes, averaged over the types."""
    parts = [
        share * np.array([a.accepted, a.cost > 0, a.cost, a.unconverged], np.float32)
        for share, a in found
    ]
    return Outcomes(*np.sum(parts, axis=0))


def rates(found: Answers, favourable: np.ndarray) -> dict[str, float]:
    """The fields of `Metrics`, less those that need an anticipation."""
    outcomes = expected(found)
    metrics = vars(summarise(outcomes, outcomes, favourable))
    return {name: float(value) for name, value in metrics.items() if name not in ("ode", "ude")}


def interval(share: float, count: int) -> list[float]:
    """Wilson's 95% interval. It covers the sampling of rows, not the assumptions."""
    found = binomtest(min(round(share * count), count), count).proportion_ci(method="wilson")
    return [min(float(found.low), share), max(float(found.high), share)]


def sweep(
    world: World, people: Population, favourable: np.ndarray, reach: float
) -> dict[str, list[float]]:
    found = [rates(answers(world, stretched(people, m)), favourable) for m in MULTIPLES]
    names = "accuracy", "false_acceptance_rate"
    return {"reach": [reach * m for m in MULTIPLES]} | {n: [row[n] for row in found] for n in names}


def breaking_multiple(
    world: World, people: Population, favourable: np.ndarray, swept: list[float], limit: float
) -> float | None:
    """The multiple of the reach at which the false acceptance rate passes `limit`, to 1%.

    It is 0 if no gaming is needed for that, and None if the sweep never gets there.
    """
    if rates(answers(world, None), favourable)["false_acceptance_rate"] > limit:
        return 0.0
    over = [index for index, rate in enumerate(swept) if rate > limit]
    if not over:
        return None
    low, high = (1e-4, *MULTIPLES)[over[0]], MULTIPLES[over[0]]
    while high > 1.01 * low:
        middle = (low * high) ** 0.5
        found = rates(answers(world, stretched(people, middle)), favourable)
        low, high = (low, middle) if found["false_acceptance_rate"] > limit else (middle, high)
    return high

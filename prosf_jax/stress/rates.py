"""The rates that people leave a model with: their intervals, their bounds, and over the reach."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from prosf_jax.evaluation.metrics import summarise
from prosf_jax.evaluation.outcomes import Outcomes
from prosf_jax.learning.splitting import sample_rows
from prosf_jax.report.records import Bounds, Interval, Rates, Sweep
from prosf_jax.response.effort.travels import travels_of
from prosf_jax.stress.doubt import Doubt
from prosf_jax.stress.game import Game
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import SWEPT, ApplicantPool

Z_95 = 1.959963984540054


def rates(outcomes: Outcomes, favourable: np.ndarray) -> Rates:
    """The fields of `Metrics`, less those that need an anticipation or an unbounded search."""
    metrics = vars(summarise(outcomes, outcomes, favourable))
    left_out = "ode", "ude", "social_burden", "no_recourse"
    return {name: float(value) for name, value in metrics.items() if name not in left_out}


def rates_by_regime(game: Game, people: ApplicantPool) -> dict[str, Rates]:
    outcomes = {regime: game.outcomes(people.population(regime)) for regime in people.regimes}
    outcomes = {"static": game.standing_still(), **outcomes}
    return {regime: rates(result, game.favourable) for regime, result in outcomes.items()}


def cost_per_applicant(game: Game, outcomes: Outcomes, aim: DecisionAim) -> float:
    errors = aim.costs(outcomes, game.favourable, game.truth.amounts)
    return float(errors.mean()) + game.model.overhead


def costs_by_regime(game: Game, people: ApplicantPool, aim: DecisionAim) -> dict[str, float]:
    outcomes = {regime: game.decisions(people.population(regime)) for regime in people.regimes}
    outcomes = {"static": game.standing_still(), **outcomes}
    return {regime: cost_per_applicant(game, result, aim) for regime, result in outcomes.items()}


def doubts_by_regime(game: Game, people: ApplicantPool) -> dict[str, Doubt]:
    return {regime: Doubt.of(game, people.population(regime)) for regime in people.regimes}


def bounds_by_regime(doubts: dict[str, Doubt], found: dict[str, Rates], good: np.ndarray) -> Bounds:
    """The limits of those rates; none if no unproved move could change them."""
    if not any(doubt.matters for doubt in doubts.values()):
        return {}
    return {name: doubt.on_rates(found[name], good) for name, doubt in doubts.items()}


def interval(share: float, count: int) -> Interval:
    """Wilson's 95% interval. It covers the sampling of rows, not the assumptions."""
    count = max(count, 1)
    hits = min(round(share * count), count)
    centre = (hits + Z_95**2 / 2) / (count + Z_95**2)
    margin = Z_95 * (hits * (count - hits) / count + Z_95**2 / 4) ** 0.5 / (count + Z_95**2)
    return [min(max(centre - margin, 0.0), share), max(min(centre + margin, 1.0), share)]


def quick_sweep(game: Game, people: ApplicantPool, aim: DecisionAim) -> Sweep:
    """On a sample of the rows, which is searched for nothing else."""
    swept = [people.at(multiple * people.assumptions.reach) for multiple in SWEPT]
    travels = tuple(np.concatenate(list(map(travels_of, swept))))
    rows = sample_rows(len(game.favourable), game.quick_count // 2)
    sample = game.take(rows).searched_for(swept[-1], game.least_wanted(swept[-1]))
    return sweep(replace(sample, search=sample.search._replace(travels=travels)), people, aim)


class _AtReach(NamedTuple):
    outcomes: Outcomes
    doubt: Doubt
    found: Rates
    bounds: dict[str, Interval]


def _at_reach(game: Game, people: ApplicantPool, reach: float) -> _AtReach:
    outcomes = game.decisions(people.at(reach))
    doubt = Doubt.of(game, people.at(reach))
    found = rates(outcomes, game.favourable)
    return _AtReach(outcomes, doubt, found, doubt.on_rates(found, game.favourable))


def sweep(game: Game, people: ApplicantPool, aim: DecisionAim) -> Sweep:
    reaches = [multiple * people.assumptions.reach for multiple in SWEPT]
    points = [_at_reach(game, people, reach) for reach in reaches]
    costs = [cost_per_applicant(game, point.outcomes, aim) for point in points]
    return Sweep(
        reach=reaches,
        accuracy=[point.found["accuracy"] for point in points],
        false_acceptance_rate=[point.found["false_acceptance_rate"] for point in points],
        accuracy_bounds=[point.bounds["accuracy"] for point in points],
        false_acceptance_bounds=[point.bounds["false_acceptance_rate"] for point in points],
        cost=costs,
        cost_bounds=[
            point.doubt.on_cost(cost, aim, game.truth)
            for point, cost in zip(points, costs, strict=True)
        ],
    )


def breaking_reaches(
    game: Game, people: ApplicantPool, swept: Sweep, limit: float
) -> tuple[float | None, list[float | None]]:
    """The reach at which the false acceptance rate passes `limit`, to 1%; and the bounds on that.

    It is 0 if no gaming is needed for that, and None if the sweep never gets there.
    """
    if game.accepted[~game.favourable].mean() > limit:
        return 0.0, [0.0, 0.0]

    by_reach = zip(swept["false_acceptance_rate"], swept["false_acceptance_bounds"], strict=True)
    known = {
        reach: (rate, *ends) for reach, (rate, ends) in zip(swept["reach"], by_reach, strict=True)
    }

    def rates_at(reach: float) -> tuple[float, ...]:
        """The false acceptance rate as it was found, the least that it can be, and the most."""
        if reach not in known:
            _, _, found, bounds = _at_reach(game, people, reach)
            known[reach] = found["false_acceptance_rate"], *bounds["false_acceptance_rate"]
        return known[reach]

    def passing(end: int) -> float | None:
        reaches = [1e-4 * people.assumptions.reach, *swept["reach"]]
        for low, high in pairwise(reaches):
            if rates_at(high)[end] > limit:
                while high > 1.01 * low:
                    middle = (low * high) ** 0.5
                    low, high = (low, middle) if rates_at(middle)[end] > limit else (middle, high)
                return high
        return None

    found, latest, earliest = map(passing, range(3))
    return found, [earliest, latest]

"""The rates that people leave a model with: their intervals, their bounds, and over the reach."""

import numpy as np

from prosf_jax.agents import Population
from prosf_jax.evaluation.metrics import summarise
from prosf_jax.evaluation.outcomes import Outcomes
from prosf_jax.report.records import Interval, Rates, Sweep
from prosf_jax.response.effort.travels import travels_of
from prosf_jax.stress.game import Game
from prosf_jax.tabular.applicants import ApplicantPool

Z_95 = 1.959963984540054
MULTIPLES = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)
"""Of the assumed reach, for a sweep."""


def rates(outcomes: Outcomes, favourable: np.ndarray) -> Rates:
    """The fields of `Metrics`, less those that need an anticipation or an unbounded search."""
    metrics = vars(summarise(outcomes, outcomes, favourable))
    left_out = "ode", "ude", "social_burden", "no_recourse"
    return {name: float(value) for name, value in metrics.items() if name not in left_out}


def rates_by_regime(game: Game, people: ApplicantPool) -> dict[str, Rates]:
    outcomes = {regime: game.outcomes(people.population(regime)) for regime in people.regimes}
    outcomes = {"static": game.standing_still(), **outcomes}
    return {regime: rates(result, game.favourable) for regime, result in outcomes.items()}


def rate_bounds(game: Game, people: Population, shown: Rates) -> dict[str, Interval]:
    """The rates as `shown`, and if everyone got in who is not proved to stay out."""
    response = game.respond(people)
    unproved = (
        ~response.certified & ~response.accepted & (response.lower_bound < travels_of(people))
    )
    doubt = unproved @ np.array(people.shares)
    good = game.favourable
    changes: dict[str, tuple] = {
        "accuracy": (-doubt @ ~good / len(doubt), doubt @ good / len(doubt)),
        "false_acceptance_rate": (0, doubt[~good].mean()),
        "false_rejection_rate": (-doubt[good].mean(), 0),
    }
    return {
        rate: np.clip(np.add(shown[rate], ends), 0, 1).tolist() for rate, ends in changes.items()
    }


def interval(share: float, count: int) -> Interval:
    """Wilson's 95% interval. It covers the sampling of rows, not the assumptions."""
    count = max(count, 1)
    hits = min(round(share * count), count)
    centre = (hits + Z_95**2 / 2) / (count + Z_95**2)
    margin = Z_95 * (hits * (count - hits) / count + Z_95**2 / 4) ** 0.5 / (count + Z_95**2)
    return [min(max(centre - margin, 0.0), share), max(min(centre + margin, 1.0), share)]


def furthest(people: ApplicantPool) -> Population:
    """Those at the far end of a sweep."""
    return people.at(MULTIPLES[-1] * people.assumptions.reach)


def sweep(game: Game, people: ApplicantPool) -> Sweep:
    reaches = [multiple * people.assumptions.reach for multiple in MULTIPLES]
    swept = [_rates_at(game, people, reach) for reach in reaches]
    return Sweep(
        reach=reaches,
        accuracy=[result["accuracy"] for result in swept],
        false_acceptance_rate=[result["false_acceptance_rate"] for result in swept],
    )


def breaking_reach(game: Game, people: ApplicantPool, swept: Sweep, limit: float) -> float | None:
    """The reach at which the false acceptance rate passes `limit`, to 1%.

    It is 0 if no gaming is needed for that, and None if the sweep never gets there.
    """
    if game.accepted[~game.favourable].mean() > limit:
        return 0.0
    over = np.flatnonzero(np.array(swept["false_acceptance_rate"]) > limit)
    if not len(over):
        return None
    reaches = [1e-4 * people.assumptions.reach, *swept["reach"]]
    low, high = reaches[over[0] : over[0] + 2]
    while high > 1.01 * low:
        middle = (low * high) ** 0.5
        is_over = _rates_at(game, people, middle)["false_acceptance_rate"] > limit
        low, high = (low, middle) if is_over else (middle, high)
    return high


def _rates_at(game: Game, people: ApplicantPool, reach: float) -> Rates:
    return rates(game.decisions(people.at(reach)), game.favourable)

"""Barsotti et al.'s levers on a table: real improvement, spot checks, and what is kept secret."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from prosf_jax import _checks
from prosf_jax.agents import Population
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.report.recommendation import SECRET_WORDS
from prosf_jax.report.records import CheckRates, Interval, Movers, Rates, Secrecy
from prosf_jax.response import SpotChecks
from prosf_jax.stress.doubt import Doubt
from prosf_jax.stress.game import Game
from prosf_jax.stress.perceived import SECRETS
from prosf_jax.stress.rates import rates

_RATES = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
_PRECISION = 0.001


@dataclass(frozen=True)
class Levers:
    """The settings that `audit` documents. Without any, nothing more is computed."""

    check_rate: float | None = None
    check_penalty: float | None = None
    secret: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _checks.number("check_rate", self.check_rate or 0.0, high=1.0)
        _checks.number("check_penalty", self.check_penalty or 0.0)
        for name, amount in self.secret.items():
            _checks.choice("what is secret", name, SECRETS)
            if name != "model":
                _checks.number(f"the error in a secret {name}", amount)
            elif amount != int(np.nan_to_num(amount)) or not 2 <= amount <= 10_000:
                raise ValueError(
                    f"a secret model is learnt from 2 to 10,000 people; got {amount:g}"
                )

    def or_else(self, saved: Mapping[str, Any]) -> "Levers":
        """With the settings of a saved option, where none is given."""
        given = {name: value for name, value in vars(self).items() if value not in (None, {})}
        return Levers(**{**saved, **given})

    def require(self, book: RuleBook, has_weights: bool) -> None:
        """Refuse those that a model with these rules cannot have."""
        unverifiable = [name for name in book.fakeable if book.about(name).verify_cost == np.inf]
        if unverifiable and (self.check_rate, self.check_penalty) != (None, None):
            raise ValueError(
                f"a spot check finds any fake, but the verify_cost of {unverifiable[0]!r} is inf"
            )
        if "weights" in self.secret and not has_weights:
            raise ValueError(
                "only a linear model or a scorecard has weights to keep secret; with a column "
                "derived from those that move, only a linear model that is in use, and only if "
                "the formula is linear"
            )

    def spot_checks(self, game: Game, people: Population, limit: float) -> CheckRates | None:
        """The false acceptance rate over rates of checks, and the least that holds the limit."""
        if self.check_rate is None and self.check_penalty is None:
            return None

        @cache
        def rates_at(rate: float) -> Rates:
            return self._rates_under(game, people, rate)

        def left(rate: float) -> float:
            return rates_at(rate)["false_acceptance_rate"]

        @cache
        def bounds(rate: float) -> Interval:
            doubt = Doubt.of(game, people, SpotChecks(rate, self._penalty))
            return doubt.on_rates(rates_at(rate), game.favourable)["false_acceptance_rate"]

        # This finds each rate with its bounds, while the game still has those responses.
        curve_bounds = list(map(bounds, _RATES))
        least = _least_rate(left, limit)
        return CheckRates(
            penalty=self._penalty,
            least_rate=least,
            most_at_least_rate=None if least is None else bounds(least)[1],
            rate=least if self.check_rate is None else float(self.check_rate),
            rates=list(_RATES),
            false_acceptance_rate=list(map(left, _RATES)),
            false_acceptance_bounds=curve_bounds,
        )

    def least_rate(self, game: Game, people: Population, limit: float) -> float | None:
        """That of `spot_checks`, without the rest of the curve."""

        def left(rate: float) -> float:
            return self._rates_under(game, people, rate)["false_acceptance_rate"]

        return _least_rate(left, limit)

    @property
    def _penalty(self) -> float:
        return float(self.check_penalty or 0.0)

    def _rates_under(self, game: Game, people: Population, rate: float) -> Rates:
        return rates(game.outcomes(people, SpotChecks(rate, self._penalty)), game.favourable)


def _least_rate(left: Callable[[float], float], limit: float) -> float | None:
    """Of checks, at which the false acceptance rate that is `left` is within the limit."""
    least = next((rate for rate in _RATES if left(rate) <= limit), None)
    if least:
        low = _RATES[_RATES.index(least) - 1]
        while least - low > 1.5 * _PRECISION:
            middle = round((low + least) / 2, 3)
            low, least = (low, middle) if left(middle) <= limit else (middle, least)
    return least


def secrecy(game: Game, people: Population) -> Secrecy:
    """Both sides of publishing the model, or of keeping the game's secret."""
    response = game.respond(people)
    outcomes = game.outcomes(people)
    shares = np.array(people.shares)
    good = game.favourable
    entered = game.faked(response.features) & response.accepted & ~game.accepted[:, np.newaxis]
    short = response.moved & ~response.accepted
    name, amount = game.secret or (None, None)
    errors = rates(outcomes, good)
    found = {
        "fakers_in": float((entered @ shares)[~good].mean()),
        "fall_short": float((short @ shares)[good].mean()),
        "deserving_rejected": outcomes.share_rejected(good),
        "false_acceptance_rate": errors["false_acceptance_rate"],
    }
    doubt = Doubt.of(game, people)
    either_way = doubt.either_way() if game.secret else doubt
    return Secrecy(
        secret=name,
        amount=None if amount is None else float(amount),
        description=SECRET_WORDS[name],
        **found,  # type: ignore[typeddict-item]
        bounds={
            "fakers_in": doubt.on_share(found["fakers_in"], ~good),
            "fall_short": either_way.on_share(found["fall_short"], good, -1),
            "deserving_rejected": doubt.on_share(found["deserving_rejected"], good, -1),
            "false_acceptance_rate": doubt.on_rates(errors, good)["false_acceptance_rate"],
        },
    )


def movers(game: Game, people: Population) -> Movers | None:
    """Shares of everyone, if some columns really improve."""
    if game.truth.outcome is None:
        return None
    response = game.respond(people)
    faked = game.faked(response.features)

    def share(events: np.ndarray) -> float:
        return float((events @ np.array(people.shares)).mean())

    return Movers(
        improvers=share(~faked & np.asarray(response.moved)),
        fakers=share(faked),
        became_good=share(game.labels_after(response) - game.favourable[:, np.newaxis]),
    )

"""The likelihood of a choice among options (Eq. 58), for prospect, rational and mixed agents."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax._checks import Parameter
from prosf_jax._pytree import STATIC, record
from prosf_jax.agents import Agent, Population, Prospect, Rational
from prosf_jax.agents.weighting import LEAST_GAMMA
from prosf_jax.learning.fitting.estimation import Range

PROSPECT = {
    "alpha": Range(float(Prospect.alpha), 0.05, 1.0),
    "beta": Range(float(Prospect.beta), 0.05, 1.0),
    "kappa": Range(float(Prospect.kappa), 0.01, 100.0, log=True),
    "gamma": Range(float(Prospect.gamma), LEAST_GAMMA, 1.0),
    "tau": Range(10.0, 1e-3, 1e6, log=True),
}
NUISANCE = ("spread", "lapse", "rational_tau", "rational_spread")
"""Parameters that are often at a limit, to no harm: nobody lapses, or everybody is alike."""

_ONLY_FOR_LEAPS = ("spread", "rational_spread", "lapse")
_SPREAD = Range(0.5, 1e-3, 2.0, log=True, shrinks=True)
_RARE = 1e-6  # Shares stop this short of 0 and 1, where their logarithms end.
_TINY = 1e-30
_LEAST_SPREAD = 0.01  # With less, a fitted population has one type of prospect agent.


class Choices(NamedTuple):
    """What each row chose among. `before` has shape (n, 1), and the rest (n, options)."""

    before: Array  # The belief where the row stands.
    belief: Array  # The belief at each option.
    accepted: Array  # Whether the option is accepted, which is all that a rational agent asks.
    cost: Array
    available: Array
    chosen: Array  # Several options are, if they end at one point and so look alike.


def log_choice(appeal: Array, available: ArrayLike, chosen: ArrayLike) -> Array:
    """The log of the softmax weight, along the last axis, of the chosen options together."""
    total = jax.nn.logsumexp(appeal, axis=-1, where=available)
    return jax.nn.logsumexp(appeal, axis=-1, where=chosen) - total


def _log_leap(benefit: Array, burden: Array, tau: Array, spread: Array, choices: Choices) -> Array:
    """Whether to move at all, and then Eq. 58 among the moves. The first option is staying.

    A person's burden is the usual one times a factor whose logarithm is logistic, with scale
    `spread`. They move if any option's benefit exceeds it. One softmax over everything would have
    to explain who moves and where they land with one `tau`, and would count crowded stops as
    reasons to move, which biases every estimate once people differ.
    """
    moves = choices.available[:, 1:]
    chosen = choices.chosen[:, 1:]
    benefit = benefit[:, 1:]
    burden = jnp.where(moves, burden[:, 1:], 1.0)
    ratios = jnp.where(moves, benefit / jnp.maximum(burden, _TINY), 0.0)
    log_odds = jnp.log(jnp.maximum(ratios.max(axis=1), _TINY)) / spread  # Of moving.
    # The mean of the logistic below those log-odds gives the factor of a typical mover.
    clipped = jnp.maximum(log_odds, -30)
    factor = jnp.exp(spread * (log_odds - jax.nn.softplus(clipped) / jax.nn.sigmoid(clipped)))
    appeal = tau * (benefit - factor[:, jnp.newaxis] * burden)
    moved = chosen.any(axis=1)
    # A stayer chose no move, and an empty mask would make the gradient NaN.
    log_stop = log_choice(appeal, moves | ~moved[:, jnp.newaxis], chosen | ~moved[:, jnp.newaxis])
    log_stay = jax.nn.log_sigmoid(-log_odds) * moves.any(axis=1)
    log_chances = jnp.stack([log_stay, jax.nn.log_sigmoid(log_odds) + log_stop])
    return jax.nn.logsumexp(log_chances, axis=0, where=jnp.stack([choices.chosen[:, 0], moved]))


@record
class Behaviour:
    """The log-likelihood of each row's choice, for one kind of agent.

    With `leaps`, the options are staying and then stops on a path, and a share `lapse` of people
    pick one at random, so that a few strange moves cannot decide the fit.
    """

    kind: str = field(metadata=STATIC)  # "prospect", "rational" or "mixture".
    leaps: bool = field(metadata=STATIC)
    assumed: Prospect  # It has the parameters that are not fitted.

    @property
    def _reach(self) -> Parameter:
        return self.assumed.cost_weight ** (-1 / Prospect.beta)

    @property
    def ranges(self) -> dict[str, Range]:
        """Of the parameters to fit. Those that are unidentified are reset in this order."""
        weight = 2 / float(self._reach)
        ranges: dict[str, Range] = {}
        if self.kind != "rational":
            ranges |= PROSPECT | {"spread": _SPREAD}
        if self.kind == "mixture":
            ranges["rational_share"] = Range(0.3, _RARE, 1 - _RARE)
        if self.kind != "prospect":
            ranges["rational_spread"] = _SPREAD
            ranges["rational_cost_weight"] = Range(weight, weight / 1e4, weight * 1e4, log=True)
            ranges["rational_tau"] = PROSPECT["tau"]._replace(start=1e3 if self.leaps else 10.0)
        ranges["lapse"] = Range(0.05, _RARE, 1 - _RARE)
        return {name: ranges[name] for name in ranges if self.leaps or name not in _ONLY_FOR_LEAPS}

    def prospect(self, values: Mapping[str, Parameter]) -> Prospect:
        fitted = {name: values[name] for name in ("alpha", "beta", "kappa", "gamma")}
        return replace(self.assumed, **fitted)  # type: ignore[arg-type]

    def population(self, values: Mapping[str, float]) -> Population:
        """The fitted people. A spread of burdens becomes three types, one for each third."""
        rational = float(self.kind == "rational")
        share = values["rational_share"] if self.kind == "mixture" else rational
        members: list[tuple[float, Agent]] = []
        if self.kind != "prospect":
            members.append((share, Rational(cost_weight=values["rational_cost_weight"])))
        if self.kind != "rational":
            agent = self.prospect(values)
            spread = values["spread"] if self.leaps else 0.0
            # These are the odds at the quantiles 1/6, 1/2 and 5/6.
            quantiles = (1 / 5, 1.0, 5.0) if spread > _LEAST_SPREAD else (1.0,)
            for odds in quantiles:
                member = replace(agent, cost_weight=agent.cost_weight * odds**spread)
                members.append(((1 - share) / len(quantiles), member))
        return Population(members)

    def __call__(self, values: dict[str, Array], choices: Choices) -> Array:
        if self.kind == "mixture":
            rational = self._rational(values, choices)
            per_row = _mix(values["rational_share"], rational, self._prospect(values, choices))
        elif self.kind == "rational":
            per_row = self._rational(values, choices)
        else:
            per_row = self._prospect(values, choices)
        if not self.leaps:
            return per_row
        at_random = jnp.log(choices.chosen.sum(axis=1) / choices.available.sum(axis=1))
        return _mix(values["lapse"], at_random, per_row)

    def _prospect(self, values: dict[str, Array], choices: Choices) -> Array:
        return _log_likelihood(self.prospect(values), values["tau"], values.get("spread"), choices)

    def _rational(self, values: dict[str, Array], choices: Choices) -> Array:
        agent = Rational(cost_weight=values["rational_cost_weight"])
        tau = values["rational_tau"]
        if self.leaps:
            # Per unit of cost, or a larger weight would be a way to sharpen where movers land.
            tau *= 2 / (self._reach * agent.cost_weight)
        certain = choices._replace(belief=jnp.where(choices.accepted, 1.0, -1.0))
        return _log_likelihood(agent, tau, values.get("rational_spread"), certain)


def _log_likelihood(agent: Agent, tau: Array, spread: Array | None, choices: Choices) -> Array:
    utility = agent.utility(choices.before, choices.belief, choices.cost)
    if spread is None:
        return log_choice(tau * utility, choices.available, choices.chosen)
    if_free = agent.utility(choices.before, choices.belief, jnp.zeros_like(choices.before))
    return _log_leap(if_free - if_free[:, :1], if_free - utility, tau, spread, choices)


def _mix(share: Array, first: Array, second: Array) -> Array:
    return jnp.logaddexp(jnp.log(share) + first, jnp.log1p(-share) + second)

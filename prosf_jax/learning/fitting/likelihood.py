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

_SPREAD = Range(0.5, 1e-3, 2.0, log=True, shrinks=True)
_RARE = 1e-6  # Shares stop this short of 0 and 1, where their logarithms end.
_TINY = 1e-30
_NOTICEABLE = 0.01


class Choices(NamedTuple):
    """What each row chose among. `before` has shape (n, 1), and the rest (n, m).

    Attributes:
        before: The belief where the row stands.
        belief: The belief at each option.
        accepted: Whether the option is accepted, which is all that a rational agent asks.
        cost: Its cost.
        available: Whether it is on offer.
        chosen: Whether it was taken. Several are, if they end at one point and so look alike.
    """

    before: Array
    belief: Array
    accepted: Array
    cost: Array
    available: Array
    chosen: Array


def log_choice(appeal: Array, available: ArrayLike, chosen: ArrayLike) -> Array:
    """The log of the softmax weight, along the last axis, of the chosen options together."""
    total = jax.nn.logsumexp(appeal, axis=-1, where=available)
    return jax.nn.logsumexp(appeal, axis=-1, where=chosen) - total


def _log_leap(benefit: Array, burden: Array, tau: Array, spread: Array, choices: Choices) -> Array:
    """Whether to move at all, and then Eq. 58 among the moves. The first option is staying.

    A person's own burden is the usual one times a factor whose logarithm is logistic, with scale
    `spread`. They move if any option's benefit exceeds it. One softmax over everything would have
    to explain who moves and where they land with one `tau`, and would count crowded stops as
    reasons to move, which biases every estimate once people differ.
    """
    moves, chosen = choices.available[:, 1:], choices.chosen[:, 1:]
    benefit, burden = benefit[:, 1:], jnp.where(moves, burden[:, 1:], 1.0)
    ratios = jnp.where(moves, benefit / jnp.maximum(burden, _TINY), 0.0)
    margin = jnp.log(jnp.maximum(ratios.max(axis=1), _TINY)) / spread
    # The mean of the logistic below the margin gives the factor of a typical mover.
    mild = jnp.maximum(margin, -30)
    factor = jnp.exp(spread * (margin - jax.nn.softplus(mild) / jax.nn.sigmoid(mild)))
    appeal = tau * (benefit - factor[:, jnp.newaxis] * burden)
    free, went = moves.any(axis=1), chosen.any(axis=1)
    landing = log_choice(appeal, *(mask | ~went[:, jnp.newaxis] for mask in (moves, chosen)))
    ways = jnp.stack([jax.nn.log_sigmoid(-margin) * free, jax.nn.log_sigmoid(margin) + landing])
    return jax.nn.logsumexp(ways, axis=0, where=jnp.stack([choices.chosen[:, 0], went]))


@record
class Behaviour:
    """A "prospect", "rational" or "mixture" account of choice, with what `usual` holds fixed.

    With `leaps`, the options are staying and then stops on a path, and a share `lapse` of people
    pick one at random, so that a few strange moves cannot decide the fit.
    """

    kind: str = field(metadata=STATIC)
    leaps: bool = field(metadata=STATIC)
    usual: Prospect

    @property
    def _reach(self) -> Parameter:
        return self.usual.cost_weight ** (-1 / Prospect.beta)

    @property
    def ranges(self) -> dict[str, Range]:
        weight = 2 / float(self._reach)
        ranges: dict[str, Range] = {}
        if self.kind != "rational":
            ranges |= PROSPECT | ({"spread": _SPREAD} if self.leaps else {})
        if self.kind == "mixture":
            ranges["rational_share"] = Range(0.3, _RARE, 1 - _RARE)
        if self.kind != "prospect":
            ranges |= {"rational_spread": _SPREAD} if self.leaps else {}
            ranges["rational_cost_weight"] = Range(weight, weight / 1e4, weight * 1e4, log=True)
            ranges["rational_tau"] = PROSPECT["tau"]._replace(start=1e3 if self.leaps else 10.0)
        return ranges | ({"lapse": Range(0.05, _RARE, 1 - _RARE)} if self.leaps else {})

    def prospect(self, values: Mapping[str, Parameter]) -> Prospect:
        alpha, beta, kappa, gamma = (values[name] for name in ("alpha", "beta", "kappa", "gamma"))
        return replace(self.usual, alpha=alpha, beta=beta, kappa=kappa, gamma=gamma)

    def population(self, values: Mapping[str, float]) -> Population:
        """The fitted people, with any spread of burdens as the middles of its three thirds."""
        share = (
            values["rational_share"] if self.kind == "mixture" else 1 * (self.kind == "rational")
        )
        members: list[tuple[float, Agent]] = []
        if self.kind != "prospect":
            members.append((share, Rational(cost_weight=values["rational_cost_weight"])))
        if self.kind != "rational":
            agent, spread = self.prospect(values), values["spread"] if self.leaps else 0.0
            odds = (1 / 5, 1.0, 5.0) if spread > _NOTICEABLE else (1.0,)
            for weight in (agent.cost_weight * each**spread for each in odds):
                members.append(((1 - share) / len(odds), replace(agent, cost_weight=weight)))
        return Population(members)

    def __call__(self, values: dict[str, Array], choices: Choices) -> Array:
        if self.kind == "mixture":
            parts = self._rational(values, choices), self._prospect(values, choices)
            each = _mix(values["rational_share"], *parts)
        else:
            each = (self._rational if self.kind == "rational" else self._prospect)(values, choices)
        if not self.leaps:
            return each
        blind = jnp.log(choices.chosen.sum(axis=1) / choices.available.sum(axis=1))
        return _mix(values["lapse"], blind, each)

    def _prospect(self, values: dict[str, Array], choices: Choices) -> Array:
        agent = self.prospect(values)
        return self._weigh(agent, choices.belief, values["tau"], values.get("spread"), choices)

    def _rational(self, values: dict[str, Array], choices: Choices) -> Array:
        weight, tau = values["rational_cost_weight"], values["rational_tau"]
        belief = jnp.where(choices.accepted, 1.0, -1.0)
        if self.leaps:
            # Per unit of cost, or a larger weight would be a way to sharpen where movers land.
            tau *= 2 / (self._reach * weight)
        spread = values.get("rational_spread")
        return self._weigh(Rational(cost_weight=weight), belief, tau, spread, choices)

    def _weigh(
        self, agent: Agent, belief: Array, tau: Array, spread: Array | None, choices: Choices
    ) -> Array:
        utility = agent.utility(choices.before, belief, choices.cost)
        if spread is None:
            return log_choice(tau * utility, choices.available, choices.chosen)
        free = agent.utility(choices.before, belief, jnp.zeros_like(choices.before))
        return _log_leap(free - free[:, :1], free - utility, tau, spread, choices)


def _mix(share: Array, first: Array, second: Array) -> Array:
    return jnp.logaddexp(jnp.log(share) + first, jnp.log1p(-share) + second)

"""The likelihood of a choice among options (Eq. 58), for prospect, rational and mixed agents."""

from dataclasses import field, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._pytree import STATIC, record
from prosf_jax.agents.prospect import Prospect
from prosf_jax.agents.rational import Rational
from prosf_jax.agents.weighting import LEAST_GAMMA
from prosf_jax.learning.fitting.estimation import Range

PROSPECT = {
    "alpha": Range(Prospect.alpha, 0.05, 1.0),
    "beta": Range(Prospect.beta, 0.05, 1.0),
    "kappa": Range(Prospect.kappa, 0.01, 100.0, log=True),
    "gamma": Range(Prospect.gamma, LEAST_GAMMA, 1.0),
    "tau": Range(10.0, 1e-3, 1e5, log=True),
}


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


def log_choice(appeal: Array, available: Array, chosen: Array) -> Array:
    """The log of the softmax weight, along the last axis, of the chosen options together."""
    total = jax.nn.logsumexp(appeal, axis=-1, where=available)
    return jax.nn.logsumexp(appeal, axis=-1, where=chosen) - total


@record
class Behaviour:
    """A "prospect", "rational" or "mixture" model of choice, with what `usual` holds fixed."""

    kind: str = field(metadata=STATIC)
    usual: Prospect

    @property
    def ranges(self) -> dict[str, Range]:
        reach = float(self.usual.cost_weight) ** (-1 / Prospect.beta)
        rational = {
            "rational_cost_weight": Range(2 / reach, 1e-4 / reach, 1e4 / reach, log=True),
            "rational_tau": Range(10.0, 1e-3, 1e4, log=True),
        }
        share = {"rational_share": Range(0.3, 1e-6, 1 - 1e-6)}
        both = PROSPECT | share | rational
        return {"prospect": PROSPECT, "rational": rational, "mixture": both}[self.kind]

    def prospect(self, values: dict[str, Array] | dict[str, float]) -> Prospect:
        fitted: dict[str, Parameter] = {n: values[n] for n in ("alpha", "beta", "kappa", "gamma")}
        return replace(self.usual, **fitted)  # type: ignore[arg-type]

    def __call__(self, values: dict[str, Array], choices: Choices) -> Array:
        def weigh(utility: Array, tau: Array) -> Array:
            return log_choice(tau * utility, choices.available, choices.chosen)

        if self.kind != "rational":
            utility = self.prospect(values).utility(choices.before, choices.belief, choices.cost)
            prospect = weigh(utility, values["tau"])
        if self.kind == "prospect":
            return prospect
        agent = Rational(cost_weight=values["rational_cost_weight"])
        utility = agent.utility(choices.before, jnp.where(choices.accepted, 1, -1), choices.cost)
        rational = weigh(utility, values["rational_tau"])
        if self.kind == "rational":
            return rational
        share = values["rational_share"]
        return jnp.logaddexp(jnp.log(share) + rational, jnp.log1p(-share) + prospect)

"""The agent of prospect theory."""

from dataclasses import KW_ONLY, field
from functools import partial

import jax.numpy as jnp
from jax import Array

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._numerics import power
from prosf_jax._pytree import STATIC, assign, record
from prosf_jax.agents.valuation import felt_loss, reference_point
from prosf_jax.agents.weighting import LEAST_GAMMA, prelec, tversky_kahneman_pair

_OPTIONAL = ("noise", "gamma_loss", "cost_exponent")


@record
class Prospect:
    """An agent who fears losses, misjudges odds and judges from a reference point r (Eq. 12).

    `U = w(p) (1 - r) ** alpha - kappa w(1 - p) r ** beta - kappa cost_weight cost ** beta`

    Each number is a scalar or has one entry per agent.

    Attributes:
        cost_weight: The paper's lambda, above 0.
        noise: How the agent forms p. A number: it knows its distance to acceptance to within about
            this much, so only the model's decisions matter. None: `p = sigmoid(score)`, as in the
            paper, so that rescaling the model changes what it does.
        alpha: Curvature for gains, in (0, 1].
        beta: Curvature for losses and cost, in (0, 1].
        kappa: Loss aversion, above 0; 1 switches it off.
        gamma: Probability distortion, at most 1; 1 switches it off.
        bins: Levels of the reference point; 1 switches it off, leaving r = 0.
        weighting: "tversky-kahneman" (Eq. 10) or "prelec" (Eq. 57).
        eta: Prelec's elevation, above 0.
        gamma_loss: A separate `gamma` for the weight of rejection.
        cost_is_loss: False drops `kappa` from the cost term (Remark 2).
        cost_exponent: A separate `beta` for the cost term, in (0, 1], as Eq. 62 has.

    Examples:
        >>> agent = Prospect(cost_weight=0.2, noise=None, kappa=1.0, gamma=1.0, bins=1)
        >>> round(float(agent.utility(-2.0, 0.0, 1.0)), 4)
        0.3
    """

    _: KW_ONLY
    cost_weight: Parameter
    noise: Parameter | None
    alpha: Parameter = 0.8
    beta: Parameter = 0.7
    kappa: Parameter = 2.25
    gamma: Parameter = 0.7
    bins: int = field(default=5, metadata=STATIC)
    weighting: str = field(default="tversky-kahneman", metadata=STATIC)
    eta: Parameter = 1.0
    gamma_loss: Parameter | None = None
    cost_is_loss: bool = field(default=True, metadata=STATIC)
    cost_exponent: Parameter | None = None

    def __post_init__(self) -> None:
        _checks.choice("weighting", self.weighting, ("tversky-kahneman", "prelec"))
        if not isinstance(self.cost_is_loss, bool):
            raise TypeError(f"cost_is_loss must be True or False; got {self.cost_is_loss!r}")
        is_prelec = self.weighting == "prelec"
        at_most_one = partial(_checks.parameter, high=1.0)
        gamma = at_most_one if is_prelec else partial(at_most_one, low=LEAST_GAMMA, closed=True)
        checks = dict.fromkeys(("cost_weight", "kappa", "eta", "noise"), _checks.parameter)
        checks |= dict.fromkeys(("alpha", "beta", "cost_exponent"), at_most_one)
        checks |= dict.fromkeys(("gamma", "gamma_loss"), gamma)
        for name, check in checks.items():
            if name not in _OPTIONAL or getattr(self, name) is not None:
                assign(self, **{name: check(name, getattr(self, name))})
        if not is_prelec:
            _checks.require("eta", self.eta, "1 unless weighting='prelec'", lambda v: v == 1)
        assign(self, bins=_checks.count("bins", self.bins))

    def utility(self, belief_before: Array, belief_after: Array, cost: Array) -> Array:
        """The utility of paying `cost` to go from one belief, a logit, to another."""
        reference = reference_point(belief_before, bins=self.bins)
        return self._gamble(belief_after, 1 - reference, reference, cost)

    def _gamble(self, belief: Array, prize: Parameter, stake: Parameter, cost: Array) -> Array:
        """The utility of paying `cost` to win `prize` at these log-odds, and else lose `stake`."""
        gain, loss = self._stakes(prize, stake)
        loss_aversion, exponent = self._effort()
        effort = felt_loss(cost, exponent, loss_aversion)
        gain_weight, loss_weight = self._weights(belief, self.gamma)
        if self.gamma_loss is not None:
            _, loss_weight = self._weights(belief, self.gamma_loss)
        return gain_weight * gain + loss_weight * loss + self.cost_weight * effort

    def _stakes(self, prize: Parameter, stake: Parameter) -> tuple[Array, Array]:
        """The values of winning `prize` and of losing `stake` (Eq. 9)."""
        return power(prize, self.alpha), felt_loss(stake, self.beta, self.kappa)

    def _effort(self) -> tuple[Parameter, Parameter]:
        """The loss aversion and the curvature that a cost is felt with."""
        exponent = self.beta if self.cost_exponent is None else self.cost_exponent
        return self.kappa if self.cost_is_loss else 1.0, exponent

    def _weights(self, belief: Array, gamma: Parameter) -> tuple[Array, Array]:
        """The decision weights of acceptance and of rejection."""
        if self.weighting == "prelec":
            weigh = partial(prelec, gamma=gamma, eta=self.eta)
            return weigh(belief), weigh(jnp.negative(belief))
        return tversky_kahneman_pair(belief, gamma)

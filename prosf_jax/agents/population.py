"""Mixtures of agent types, and the paper's three regimes."""

from collections.abc import Iterable
from dataclasses import field, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._pytree import ArrayMap, PyTree, as_pytree, assign, map_vectors, record, with_fields
from prosf_jax._rowwise import RowWise, map_own_rows
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.prospect import Prospect
from prosf_jax.agents.rational import Rational

REGIMES = ("rational", "behavioural", "mixed")
_GROUPS = ((2.0, 0.70), (2.25, 0.75), (1.8, 0.65))  # (kappa, gamma), from Appendix G.3

Member = tuple[Parameter, Agent] | tuple[Parameter, Agent, PyTree]


@record
class Population:
    """Agent types in given shares, as `(share, agent)` pairs whose shares sum to 1.

    A type that pays a cost of its own, in place of the problem's, is `(share, agent, cost)`.

    `move_noise` (Eq. 60) is the standard deviation of a Gaussian error added to each feature of
    every mover who is not `Rational`.

    Examples:
        >>> keen, idle = Rational(cost_weight=1.0), Rational(cost_weight=2.0)
        >>> Population([(0.25, keen), (0.75, idle)]).shares
        (0.25, 0.75)
    """

    shares: tuple[Parameter, ...]
    agents: tuple[Agent, ...]
    move_noise: Parameter | None
    _costs: tuple[PyTree, ...] = field(repr=False)

    def __init__(self, members: Iterable[Member], *, move_noise: Parameter | None = None) -> None:
        try:
            triples = [(*member, None) if len(member) == 2 else member for member in members]
            shares, agents, costs = zip(*triples, strict=True)
        except (TypeError, ValueError):
            agents = ()
        if not agents or not all(hasattr(agent, "utility") for agent in agents):
            raise ValueError(
                "a Population needs a list of one or more (share, agent) pairs, "
                "or of (share, agent, cost)"
            )
        costs = tuple(map(_checked_cost, costs))
        shares = tuple(_checks.number("share", share, high=1.0) for share in shares)
        _checks.require("the sum of the shares", sum(shares), "1", lambda v: abs(v - 1) < 1e-5)
        if move_noise is not None:
            move_noise = _checks.number("move_noise", move_noise)
            if isinstance(move_noise, float) and move_noise == 0:
                move_noise = None
        assign(self, shares=shares, agents=agents, move_noise=move_noise, _costs=costs)

    @classmethod
    def regime(
        cls,
        name: str,
        *,
        reach: Parameter = 3.0,
        noise: Parameter | None = 0.05,
        rational_share: float = 0.2,
        move_noise: Parameter | None = None,
    ) -> "Population":
        """The paper's "rational", "behavioural" or "mixed" population.

        `reach` is the move whose cost equals the benefit of acceptance, the same for every type.
        `noise` is that of `Prospect`, and `rational_share` applies to the mixed regime.
        """
        _checks.choice("regime", name, REGIMES)
        reach = _checks.parameter("reach", reach)
        _checks.number("rational_share", rational_share, high=1.0)
        rational = Rational(cost_weight=2 / reach)
        usual = usual_prospect(reach, noise)
        groups = [replace(usual, kappa=kappa, gamma=gamma) for kappa, gamma in _GROUPS]
        members: list[tuple[Parameter, Agent]] = []
        share = {"rational": 1.0, "behavioural": 0.0, "mixed": rational_share}[name]
        if name != "behavioural":
            members.append((share, rational))
        if name != "rational":
            members += [((1 - share) / len(groups), group) for group in groups]
        return cls(members, move_noise=move_noise)

    def _map_rows(self, function: ArrayMap) -> "Population":
        costs = tuple(map_own_rows(function, cost) for cost in self._costs)
        return with_fields(self, agents=map_vectors(function, self.agents), _costs=costs)


def usual_prospect(reach: Parameter, noise: Parameter | None) -> Prospect:
    """With the paper's parameters, and the cost weight that gives this reach."""
    return Prospect(cost_weight=reach**-Prospect.beta, noise=noise)


def _checked_cost(cost: object) -> object:
    return cost if cost is None or isinstance(cost, RowWise) else as_pytree("a type's cost", cost)


def as_population(agents: Agent | Population) -> Population:
    if isinstance(agents, Population):
        return agents
    if not hasattr(agents, "utility") or isinstance(agents, type):
        raise TypeError(
            "agent must be a Prospect, a Rational, a Population or another pytree with a "
            f"utility method; got {type(agents).__name__}"
        )
    return Population([(1.0, agents)])


def sample_types(population: Population, key: Array, num_rows: int) -> Array:
    """Draw each row's type, as an index into `population.agents`."""
    ends = jnp.cumsum(jnp.asarray(population.shares))
    draws = jax.random.uniform(key, (num_rows, 1), ends.dtype) * ends[-1]
    return jnp.sum(draws >= ends[np.newaxis, :-1], axis=1)

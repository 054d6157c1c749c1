"""What each agent would do with the others held still, and what it would gain by that."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._pytree import select
from prosf_jax.agents.agent import Agent, noise_of, take
from prosf_jax.agents.population import Population
from prosf_jax.models.personal import Personal
from prosf_jax.response.finite import Menu
from prosf_jax.response.geometry import Geometry
from prosf_jax.response.options import belief_before, options, utilities
from prosf_jax.response.search.seeds import Bank
from prosf_jax.response.solvers import ProjectedGradient
from prosf_jax.response.survey import Game

T = TypeVar("T")

_EXACT_CHUNK = 2048

Kinds = list[tuple[Array, Agent]]
"""For each kind of agent, which rows are of it, and their parameters."""


class Position(NamedTuple):
    """Where agents stand.

    Attributes:
        features: Their rows.
        cost: What they have paid.
        spend: What they meant to pay, which is more if the rules cut a move short.
    """

    features: Array
    cost: Array
    spend: Array


class Offer(NamedTuple):
    """Each agent's best response, from its original row.

    Attributes:
        target: The original row itself, unless a leap is `worthwhile`.
        worthwhile: Whether a leap beats being at the original row.
        utility: What the target is worth.
        belief: The belief that it expects there.
        home: Its belief at its original row.
        reference: That belief before anyone moved.
        solved: Whether the solver met its tolerance.
    """

    target: Position
    worthwhile: Array
    utility: Array
    belief: Array
    home: Array
    reference: Array
    solved: Array


def kinds_of(population: Population, types: Array) -> Kinds:
    """Types that differ only in their numbers become one agent, to be solved for once."""
    merged: dict[object, tuple[Array, Agent]] = {}
    for index, agent in enumerate(population.agents):
        mask, kind = types == index, jax.tree.structure(agent)
        if kind in merged:
            earlier, other = merged[kind]
            mask, agent = earlier | mask, jax.tree.map(_chooser(mask), agent, other)
        merged[kind] = mask, agent
    return list(merged.values())


def _chooser(mask: Array) -> Callable[[Array, Array], Array]:
    return lambda chosen, otherwise: jnp.where(mask, chosen, otherwise)


def by_kind(kinds: Kinds, function: Callable[[Agent], T]) -> T:
    """Each row's entry of `function(its agent)`."""
    result = function(kinds[0][1])
    for mask, agent in kinds[1:]:
        result = select(mask, function(agent), result)
    return result


def at_home(x: Array) -> Offer:
    nothing, no = jnp.zeros(len(x), x.dtype), jnp.zeros(len(x), bool)
    return Offer(Position(x, nothing, nothing), no, nothing, nothing, nothing, nothing, no)


def renewed(
    offer: Offer, stale: Array, first: Array, model: Personal, x: Array, game: Game, kinds: Kinds
) -> Offer:
    """`offer`, solved again for the `stale` agents. The `first` call sets their references."""
    exact = game.is_exact(model, x.shape[1])
    game = game if exact else replace(game, bank=Bank.of(x, model(x)))

    def solve(index: Array) -> Offer:
        geometry = game.survey(model.take(index), x[index])
        assert not isinstance(geometry, Menu)
        reference = offer.reference[index]
        return by_kind(take(kinds, index), lambda agent: _best(geometry, agent, reference, first))

    search = game.solver if isinstance(game.solver, ProjectedGradient) else ProjectedGradient()
    return _where_wanted(solve, stale, offer, _EXACT_CHUNK if exact else search.chunk)


def _best(geometry: Geometry, agent: Agent, reference: Array, first: Array) -> Offer:
    home, noise = belief_before(geometry, agent), noise_of(agent)
    reference = jnp.where(first, home, reference)
    choice = options(geometry, agent, reference)
    worthwhile, leap = choice.possible & (choice.advantage > 0), choice.leap
    spend = leap.cost if noise is None else (choice.belief - home) * noise
    moved = Position(leap.features, leap.cost, spend)
    return Offer(
        target=select(worthwhile, moved, at_home(geometry.x).target),
        worthwhile=worthwhile,
        utility=choice.staying + jnp.where(worthwhile, choice.advantage, 0.0),
        belief=jnp.where(worthwhile, choice.belief, home),
        home=home,
        reference=reference,
        solved=leap.converged,
    )


def worth(kinds: Kinds, offer: Offer, score: Array, spend: Array) -> Array:
    """The utility of having spent this much, for this score.

    An agent with a `noise` does not see its score: it believes what its spending warrants.
    """

    def one(agent: Agent) -> Array:
        noise = noise_of(agent)
        belief = score if noise is None else offer.home + spend / noise
        return utilities(agent, offer.reference, belief, spend)

    return by_kind(kinds, one)


def _where_wanted(function: Callable[[Array], T], wanted: Array, old: T, size: int) -> T:
    """`old`, with `function(indices)` in the `wanted` rows. Only those rows are worked on."""
    count = len(wanted)
    size = min(size, count)
    (order,) = jnp.nonzero(wanted, size=count + -count % size, fill_value=count)
    blank = jax.tree.map(lambda leaf: jnp.zeros_like(leaf[:size]), old)

    @jax.checkpoint
    def chunk(index: Array) -> T:
        padded = jnp.where(index < count, index, index[0])
        return jax.lax.cond(index[0] < count, function, lambda _: blank, padded)

    results, place = jax.lax.map(chunk, order.reshape(-1, size)), jnp.cumsum(wanted) - 1
    fresh = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[place], results)
    return select(wanted, fresh, old)

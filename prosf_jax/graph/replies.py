"""What each agent would do with the others held still, and what it would gain by that."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._execution.chunks import map_where
from prosf_jax._pytree import select
from prosf_jax.agents import Agent, noise_of, take
from prosf_jax.models.per_node import NodeModel
from prosf_jax.response import Instance
from prosf_jax.response.options import belief_before, options, utilities
from prosf_jax.response.problem import Problem
from prosf_jax.response.seed_pool import SeedPool

T = TypeVar("T")

MergedTypes = dict[int, tuple[Array, Agent]]
"""For the first type of each kind of agent: which rows are of that kind, and their parameters."""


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


class Reply(NamedTuple):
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


def merge_types(problem: Problem, types: Array) -> MergedTypes:
    """Types that differ only in their numbers become one agent, to be solved for once."""
    merged: MergedTypes = {}
    firsts: dict[object, int] = {}
    for index, agent in enumerate(problem.population.agents):
        mask = types == index
        first = firsts.setdefault((jax.tree.structure(agent), problem.cost_of_type[index]), index)
        if first < index:
            earlier, other = merged[first]
            mask, agent = earlier | mask, jax.tree.map(_chooser(mask), agent, other)
        merged[first] = mask, agent
    return merged


def _chooser(mask: Array) -> Callable[[Array, Array], Array]:
    return lambda chosen, otherwise: jnp.where(mask, chosen, otherwise)


def select_types(agents: MergedTypes, function: Callable[[int, Agent], T]) -> T:
    """Each row's entry of `function(the first type of its kind, its agent)`."""
    result = function(0, agents[0][1])
    for kind, (mask, agent) in list(agents.items())[1:]:
        result = select(mask, function(kind, agent), result)
    return result


def initial_reply(x: Array) -> Reply:
    nothing, no = jnp.zeros(len(x), x.dtype), jnp.zeros(len(x), bool)
    return Reply(Position(x, nothing, nothing), no, nothing, nothing, nothing, nothing, no)


def update_replies(
    reply: Reply,
    stale: Array,
    first: Array,
    model: NodeModel,
    x: Array,
    problem: Problem,
    agents: MergedTypes,
) -> Reply:
    """`reply`, solved again for the `stale` agents. The `first` call sets their references."""
    if problem.solver.capabilities.uses_seeds:
        problem = replace(problem, seeds=SeedPool.of(x, _scores(model, x)))

    def solve(model: NodeModel, index: Array) -> Reply:
        pick, reference = itemgetter(index), reply.reference[index]
        instances = problem.map_rows(pick).prepare(model._map_rows(pick), x[index])
        return select_types(
            take(agents, index),
            lambda kind, agent: _best_reply(instances[kind], agent, reference, first),
        )

    for members, own, count in model._parts():
        size = min(problem.solver.capabilities.block_rows or 2048, count or len(x))
        reply = map_where(partial(solve, own), stale & members, reply, size, gradient="recomputed")
    return reply


def _scores(model: NodeModel, x: Array) -> Array:
    (_, usual, _), *others = model._parts()
    scores = usual(x)
    for members, own, count in others:
        (index,) = jnp.nonzero(members, size=count)
        scores = scores.at[index].set(own._map_rows(itemgetter(index))(x[index]))
    return scores


def _best_reply(instance: Instance, agent: Agent, reference: Array, first: Array) -> Reply:
    home, noise = belief_before(instance, agent), noise_of(agent)
    reference = jnp.where(first, home, reference)
    choice = options(instance, agent, reference)
    worthwhile, leap = choice.taken, choice.leap
    spend = leap.cost if noise is None else (choice.belief - home) * noise
    moved = Position(leap.features, leap.cost, spend)
    return Reply(
        target=select(worthwhile, moved, initial_reply(instance.x).target),
        worthwhile=worthwhile,
        utility=choice.staying + jnp.where(worthwhile, choice.advantage, 0.0),
        belief=jnp.where(worthwhile, choice.belief, home),
        home=home,
        reference=reference,
        solved=leap.converged,
    )


def position_utility(agents: MergedTypes, reply: Reply, score: Array, spend: Array) -> Array:
    """The utility of having spent this much, for this score.

    An agent with a `noise` does not see its score: it believes what its spending warrants.
    """

    def one(_: int, agent: Agent) -> Array:
        noise = noise_of(agent)
        belief = score if noise is None else reply.home + spend / noise
        return utilities(agent, reply.reference, belief, spend)

    return select_types(agents, one)

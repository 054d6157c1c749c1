"""The game on a graph, and each agent's best response while the others stand still."""

from collections.abc import Callable
from dataclasses import field, replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._execution.chunks import map_where
from prosf_jax._pytree import STATIC, record, select
from prosf_jax.agents import Agent, noise_of, take
from prosf_jax.graph.structure import Graph
from prosf_jax.models.per_node import NodeModel
from prosf_jax.response import Instance
from prosf_jax.response.options import belief_before, options, utilities
from prosf_jax.response.problem import Problem
from prosf_jax.response.seed_pool import SeedPool

T = TypeVar("T")

MergedTypes = dict[int, tuple[Array, Agent]]
"""For the first type of each kind of agent: which rows are of that kind, and their parameters."""


@record
class GraphGame:
    """Everything but the classifier: the nodes, who they are, and how they take turns."""

    x: Array
    graph: Graph
    problem: Problem
    types: Array
    key: Array
    dynamics: str = field(metadata=STATIC)
    rounds: int = field(metadata=STATIC)

    def merged_types(self) -> MergedTypes:
        """Types that differ only in their numbers become one agent, to be solved for once."""
        merged: MergedTypes = {}
        first_of_kind: dict[object, int] = {}
        for index, agent in enumerate(self.problem.population.agents):
            mask = self.types == index
            kind = jax.tree.structure(agent), self.problem.cost_of_type[index]
            first = first_of_kind.setdefault(kind, index)
            if first < index:
                earlier_mask, earlier_agent = merged[first]
                agent = jax.tree.map(partial(jnp.where, mask), agent, earlier_agent)
                mask |= earlier_mask
            merged[first] = mask, agent
        return merged


class Position(NamedTuple):
    """Agents' rows, what they paid, and what they meant to `spend` if no rule stopped them."""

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
        at_origin: Its belief at its original row.
        reference: That belief before anyone moved.
        solved: Whether the solver met its tolerance.
    """

    target: Position
    worthwhile: Array
    utility: Array
    belief: Array
    at_origin: Array
    reference: Array
    solved: Array

    @staticmethod
    def initial(x: Array) -> "Reply":
        zeros = jnp.zeros(len(x), x.dtype)
        false = jnp.zeros(len(x), bool)
        return Reply(Position(x, zeros, zeros), false, zeros, zeros, zeros, zeros, false)


def select_types(agents: MergedTypes, function: Callable[[int, Agent], T]) -> T:
    """Each row's entry of `function(the first type of its kind, its agent)`."""
    result = function(0, agents[0][1])
    for kind, (mask, agent) in list(agents.items())[1:]:
        result = select(mask, function(kind, agent), result)
    return result


def update_replies(
    reply: Reply, stale: Array, first: Array, model: NodeModel, game: GraphGame, agents: MergedTypes
) -> Reply:
    """`reply`, solved again for the `stale` agents. The `first` call sets their references."""
    x, problem = game.x, game.problem
    if problem.solver.capabilities.uses_seeds:
        problem = replace(problem, seeds=SeedPool.of(x, _scores(model, x)))

    def solve(model: NodeModel, index: Array) -> Reply:
        pick = itemgetter(index)
        instances = problem.map_rows(pick).prepare(model._map_rows(pick), x[index])
        reference = reply.reference[index]
        return select_types(
            take(agents, index),
            lambda kind, agent: _best_reply(instances[kind], agent, reference, first),
        )

    for part in model._parts():
        size = min(problem.solver.capabilities.block_rows or 2048, part.size or len(x))
        wanted = stale & part.members
        reply = map_where(partial(solve, part.model), wanted, reply, size, gradient="recomputed")
    return reply


def _scores(model: NodeModel, x: Array) -> Array:
    """`model(x)`, with each agent scored by the model of its part."""
    usual, *others = model._parts()
    scores = usual.model(x)
    for part in others:
        (index,) = jnp.nonzero(part.members, size=part.size)
        scores = scores.at[index].set(part.model._map_rows(itemgetter(index))(x[index]))
    return scores


def _best_reply(instance: Instance, agent: Agent, reference: Array, first: Array) -> Reply:
    at_origin = belief_before(instance, agent)
    reference = jnp.where(first, at_origin, reference)
    choice = options(instance, agent, reference)
    noise = noise_of(agent)
    spend = choice.leap.cost if noise is None else (choice.belief - at_origin) * noise
    moved = Position(choice.leap.features, choice.leap.cost, spend)
    return Reply(
        target=select(choice.taken, moved, Reply.initial(instance.x).target),
        worthwhile=choice.taken,
        utility=choice.staying + jnp.where(choice.taken, choice.advantage, 0.0),
        belief=jnp.where(choice.taken, choice.belief, at_origin),
        at_origin=at_origin,
        reference=reference,
        solved=choice.leap.converged,
    )


def position_utility(agents: MergedTypes, reply: Reply, score: Array, spend: Array) -> Array:
    """The utility of having spent this much, for this score.

    An agent with a `noise` does not see its score: it believes what its spending warrants.
    """

    def for_kind(_: int, agent: Agent) -> Array:
        noise = noise_of(agent)
        belief = score if noise is None else reply.at_origin + spend / noise
        return utilities(agent, reply.reference, belief, spend)

    return select_types(agents, for_kind)

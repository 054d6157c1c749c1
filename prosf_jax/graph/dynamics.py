"""Rounds of best responses, until nobody wants to move or the rounds run out."""

from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._pytree import STATIC, record, select
from prosf_jax.graph.model import GraphModel
from prosf_jax.graph.replies import (
    Position,
    Reply,
    initial_reply,
    merge_types,
    position_utility,
    update_replies,
)
from prosf_jax.graph.structure import Graph, least_upstream
from prosf_jax.response.problem import Problem

DYNAMICS = ("irreversible", "revocable")
TOLERANCE = 1e-3
"""A gain in utility that is too small to move again for."""

_NEVER = np.uint32(2**32 - 1)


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


class GameState(NamedTuple):
    """The game between two steps.

    Attributes:
        position: Where agents stand.
        reply: Their best responses when last solved.
        stale: Whose surroundings have changed since.
        had_turn: Who has had a turn in this round.
        round: How many rounds have begun.
        utility: What each position was worth before the last step.
        gain: What a permitted move would have added to that.
        running: Whether anyone moved in the last step. If not, everything above is current.
    """

    position: Position
    reply: Reply
    stale: Array
    had_turn: Array
    round: Array
    utility: Array
    gain: Array
    running: Array


def play_rounds(model: GraphModel, game: GraphGame) -> GameState:
    """The state in which play ends."""
    if game.dynamics == "revocable":
        return _until_stopped(model, game)
    return _irreversible(model, game)


def _until_stopped(model: GraphModel, game: GraphGame) -> GameState:
    return jax.lax.while_loop(
        lambda s: s.running, partial(_step, model, game), _initial_state(game)
    )


_irreversible = jax.custom_jvp(_until_stopped)


@_irreversible.defjvp
def _irreversible_jvp(
    primals: tuple[GraphModel, GraphGame], tangents: tuple[GraphModel, GraphGame]
) -> tuple[GameState, GameState]:
    """The same rounds in a loop of fixed length, which reverse mode can go back through."""

    def unrolled(model: GraphModel, game: GraphGame) -> GameState:
        step: Callable[[GameState], GameState] = partial(_step, model, game)

        @jax.checkpoint
        def advance(state: GameState, _: None) -> tuple[GameState, None]:
            return jax.lax.cond(state.running, step, lambda same: same, state), None

        return jax.lax.scan(advance, _initial_state(game), length=game.rounds + 1)[0]

    return jax.jvp(unrolled, primals, tangents)


def _initial_state(game: GraphGame) -> GameState:
    reply, everyone = initial_reply(game.x), jnp.ones(len(game.x), bool)
    nothing = reply.utility
    running = jnp.asarray(True)
    return GameState(
        reply.target, reply, everyone, everyone, jnp.int32(0), nothing, nothing, running
    )


def _step(model: GraphModel, game: GraphGame, state: GameState) -> GameState:
    graph, here = game.graph, state.position
    agents = merge_types(game.problem, game.types)
    node_model = model._node_model(here.features, graph)
    reply = update_replies(
        state.reply, state.stale, state.round == 0, node_model, game.x, game.problem, agents
    )
    target, utility = (
        reply.target,
        position_utility(agents, reply, model(here.features, graph), here.spend),
    )
    if game.dynamics == "revocable":
        gain = reply.utility - utility
    else:
        # Nothing is refunded, and a move must be worth all that it has cost from the start.
        refund = here.spend > target.spend
        value = jnp.where(
            refund, position_utility(agents, reply, reply.belief, here.spend), reply.utility
        )
        gain = jnp.where(reply.worthwhile, value - utility, 0.0)
        target = target._replace(
            cost=jnp.maximum(target.cost, here.cost), spend=jnp.maximum(target.spend, here.spend)
        )
    # As in `best_response`, any advantage is enough to leave home.
    wants_move = (gain > TOLERANCE) | (reply.worthwhile & (here.spend == 0) & (gain > -TOLERANCE))

    opens = ~jnp.any(wants_move & ~state.had_turn)
    going = wants_move & (opens | ~state.had_turn) & (~opens | (state.round < game.rounds))
    round_ = state.round + (opens & going.any())
    if game.dynamics == "revocable":
        going = _earliest_independent(
            going, graph, model._hops, jax.random.fold_in(game.key, round_)
        )
        had_turn = going | (state.had_turn & ~opens)
    else:
        had_turn = state.had_turn
    stale = least_upstream(graph, jnp.where(going, 0, 1), model._hops, jnp.asarray(1)) == 0
    position = select(going, target, here)
    return GameState(position, reply, stale, had_turn, round_, utility, gain, going.any())


def _earliest_independent(waiting: Array, graph: Graph, hops: int | None, key: Array) -> Array:
    """Those whom no earlier one in a random order can affect: together they move as if in turn."""
    place = jnp.where(waiting, jax.random.bits(key, waiting.shape, jnp.uint32), _NEVER)
    return waiting & (place <= least_upstream(graph, place, hops, jnp.asarray(_NEVER)))

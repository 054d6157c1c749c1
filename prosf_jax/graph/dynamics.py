"""Rounds of best responses, until nobody wants to move or the rounds run out."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._pytree import select
from prosf_jax.graph.model import GraphModel
from prosf_jax.graph.replies import GraphGame, Position, Reply, position_utility, update_replies
from prosf_jax.graph.structure import Graph, least_upstream

DYNAMICS = ("irreversible", "revocable")
TOLERANCE = 1e-3
"""A gain in utility that is too small to move again for."""

_NEVER = np.uint32(2**32 - 1)  # The turn of one who is not waiting for a turn.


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
    if game.dynamics == "revocable":
        return _until_stopped(model, game)
    return _irreversible(model, game)


def _until_stopped(model: GraphModel, game: GraphGame) -> GameState:
    step = partial(_step, model, game)
    return jax.lax.while_loop(lambda state: state.running, step, _initial_state(game))


_irreversible = jax.custom_jvp(_until_stopped)


@_irreversible.defjvp
def _irreversible_jvp(primals: tuple, tangents: tuple) -> tuple[GameState, GameState]:
    """The same rounds in a loop of fixed length, which reverse mode can go back through."""

    def fixed_length(model: GraphModel, game: GraphGame) -> GameState:
        @jax.checkpoint
        def advance(state: GameState, _: None) -> tuple[GameState, None]:
            step = partial(_step, model, game)
            return jax.lax.cond(state.running, step, lambda same: same, state), None

        return jax.lax.scan(advance, _initial_state(game), length=game.rounds + 1)[0]

    return jax.jvp(fixed_length, primals, tangents)


def _initial_state(game: GraphGame) -> GameState:
    reply = Reply.initial(game.x)
    everyone = jnp.ones(len(game.x), bool)
    return GameState(
        position=reply.target,
        reply=reply,
        stale=everyone,
        had_turn=everyone,
        round=jnp.int32(0),
        utility=reply.utility,
        gain=reply.utility,
        running=jnp.asarray(True),
    )


def _step(model: GraphModel, game: GraphGame, state: GameState) -> GameState:
    """Solve the stale best responses again, and move those who want to and whose turn it is."""
    here = state.position
    agents = game.merged_types()
    node_model = model._node_model(here.features, game.graph)
    reply = update_replies(state.reply, state.stale, state.round == 0, node_model, game, agents)
    utility = position_utility(agents, reply, model(here.features, game.graph), here.spend)
    target = reply.target
    gain = reply.utility - utility
    if game.dynamics == "irreversible":
        # Nothing is refunded, and a move must be worth all that it has cost from the start.
        unrefunded = position_utility(agents, reply, reply.belief, here.spend)
        gain = jnp.where(here.spend > target.spend, unrefunded - utility, gain)
        gain = jnp.where(reply.worthwhile, gain, 0.0)
        paid = jnp.maximum(target.cost, here.cost)
        target = Position(target.features, paid, jnp.maximum(target.spend, here.spend))
    # As in `best_response`, any advantage is enough for a first move.
    wants_move = (gain > TOLERANCE) | (reply.worthwhile & (here.spend == 0) & (gain > -TOLERANCE))

    round_is_over = ~jnp.any(wants_move & ~state.had_turn)
    moving = wants_move & jnp.where(round_is_over, state.round < game.rounds, ~state.had_turn)
    round_ = state.round + (round_is_over & moving.any())
    had_turn = state.had_turn  # With irreversible dynamics, every step is a whole round.
    if game.dynamics == "revocable":
        key = jax.random.fold_in(game.key, round_)
        moving = _earliest_independent(moving, game.graph, model._hops, key)
        had_turn = moving | (had_turn & ~round_is_over)
    stale = least_upstream(game.graph, jnp.where(moving, 0, 1), model._hops, default=1) == 0
    position = select(moving, target, here)
    return GameState(position, reply, stale, had_turn, round_, utility, gain, moving.any())


def _earliest_independent(waiting: Array, graph: Graph, hops: int | None, key: Array) -> Array:
    """Those whom no earlier one in a random order can affect: together they move as if in turn."""
    turn = jnp.where(waiting, jax.random.bits(key, waiting.shape, jnp.uint32), _NEVER)
    return waiting & (turn <= least_upstream(graph, turn, hops, default=_NEVER))

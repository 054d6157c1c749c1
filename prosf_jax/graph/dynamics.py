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
from prosf_jax.graph.offers import Offer, Position, at_home, kinds_of, renewed, worth
from prosf_jax.graph.structure import Graph, least_upstream
from prosf_jax.response.survey import Game

DYNAMICS = ("irreversible", "revocable")
TOLERANCE = 1e-3
"""A gain in utility that is too small to move again for."""

_NEVER = np.uint32(2**32 - 1)


@record
class Arena:
    """Everything but the classifier: the nodes, who they are, and how they take turns."""

    x: Array
    graph: Graph
    game: Game
    types: Array
    key: Array
    dynamics: str = field(metadata=STATIC)
    rounds: int = field(metadata=STATIC)


class State(NamedTuple):
    """The game between two steps.

    Attributes:
        position: Where agents stand.
        offer: Their best responses when last solved.
        stale: Whose surroundings have changed since.
        served: Who has had a turn in this round.
        round: How many rounds have begun.
        utility: What each position was worth before the last step.
        gain: What a permitted move would have added to that.
        running: Whether anyone moved in the last step. If not, everything above is current.
    """

    position: Position
    offer: Offer
    stale: Array
    served: Array
    round: Array
    utility: Array
    gain: Array
    running: Array


def play(model: GraphModel, arena: Arena) -> State:
    """The state in which play ends."""
    if arena.dynamics == "revocable":
        return _until_still(model, arena)
    return _irreversible(model, arena)


def _until_still(model: GraphModel, arena: Arena) -> State:
    return jax.lax.while_loop(lambda s: s.running, partial(_step, model, arena), _opening(arena))


_irreversible = jax.custom_jvp(_until_still)


@_irreversible.defjvp
def _irreversible_jvp(
    primals: tuple[GraphModel, Arena], tangents: tuple[GraphModel, Arena]
) -> tuple[State, State]:
    """The same rounds in a loop of fixed length, which reverse mode can go back through."""

    def unrolled(model: GraphModel, arena: Arena) -> State:
        step: Callable[[State], State] = partial(_step, model, arena)

        @jax.checkpoint
        def advance(state: State, _: None) -> tuple[State, None]:
            return jax.lax.cond(state.running, step, lambda same: same, state), None

        return jax.lax.scan(advance, _opening(arena), length=arena.rounds + 1)[0]

    return jax.jvp(unrolled, primals, tangents)


def _opening(arena: Arena) -> State:
    offer, everyone = at_home(arena.x), jnp.ones(len(arena.x), bool)
    nothing = offer.utility
    running = jnp.asarray(True)
    return State(offer.target, offer, everyone, everyone, jnp.int32(0), nothing, nothing, running)


def _step(model: GraphModel, arena: Arena, state: State) -> State:
    graph, here = arena.graph, state.position
    kinds = kinds_of(arena.game.population, arena.types)
    personal = model._personal(here.features, graph)
    offer = renewed(
        state.offer, state.stale, state.round == 0, personal, arena.x, arena.game, kinds
    )
    target, utility = offer.target, worth(kinds, offer, model(here.features, graph), here.spend)
    if arena.dynamics == "revocable":
        gain = offer.utility - utility
    else:
        # Nothing is refunded, and a move must be worth all that it has cost from the start.
        refund = here.spend > target.spend
        value = jnp.where(refund, worth(kinds, offer, offer.belief, here.spend), offer.utility)
        gain = jnp.where(offer.worthwhile, value - utility, 0.0)
        target = target._replace(
            cost=jnp.maximum(target.cost, here.cost), spend=jnp.maximum(target.spend, here.spend)
        )
    # As in `best_response`, any advantage is enough to leave home.
    keen = (gain > TOLERANCE) | (offer.worthwhile & (here.spend == 0) & (gain > -TOLERANCE))

    opens = ~jnp.any(keen & ~state.served)
    going = keen & (opens | ~state.served) & (~opens | (state.round < arena.rounds))
    round_ = state.round + (opens & going.any())
    if arena.dynamics == "revocable":
        going = _first_in_line(going, graph, model._hops, jax.random.fold_in(arena.key, round_))
        served = going | (state.served & ~opens)
    else:
        served = state.served
    stale = least_upstream(graph, jnp.where(going, 0, 1), model._hops, jnp.asarray(1)) == 0
    position = select(going, target, here)
    return State(position, offer, stale, served, round_, utility, gain, going.any())


def _first_in_line(waiting: Array, graph: Graph, hops: int, key: Array) -> Array:
    """Those whom no earlier one in a random order can affect: together they move as if in turn."""
    place = jnp.where(waiting, jax.random.bits(key, waiting.shape, jnp.uint32), _NEVER)
    return waiting & (place <= least_upstream(graph, place, hops, jnp.asarray(_NEVER)))

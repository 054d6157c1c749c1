"""Choosing among given candidates."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._execution.chunks import map_chunks
from prosf_jax._pytree import assign, record
from prosf_jax._rowwise import of_row
from prosf_jax.actions import Cost
from prosf_jax.actions.box import obeys
from prosf_jax.actions.cost import cost_of_move
from prosf_jax.actions.rules import without_bounds
from prosf_jax.agents import Agent, noise_of, take
from prosf_jax.response.draws import RandomDraws
from prosf_jax.response.options import belief_from
from prosf_jax.response.solver import Capabilities, Instance, Move, Options, Solver, exact_move

_ENTRIES = 2**22  # Agents are taken in chunks whose candidates hold about this many numbers.

T = TypeVar("T")


class Menu(NamedTuple):
    """A row itself, and then its candidates. `possible` sets bounds and directions aside."""

    points: Array
    score: Array
    cost: Array
    allowed: Array
    possible: Array

    @property
    def ways_in(self) -> Array:
        return (self.score >= 0) & self.allowed

    @property
    def nearest(self) -> Array:
        """The index of the cheapest way in, or of the row itself if there is none."""
        return jnp.argmin(jnp.where(self.ways_in, self.cost, jnp.inf))

    @property
    def ways_out(self) -> Array:
        return (self.score < 0) & self.possible

    def move(self, index: Array) -> Move:
        solved = jnp.isfinite(self.score).all()
        move = exact_move(self.points[index], self.score[index], self.cost[index], solved)
        return move._replace(lower_bound=jnp.min(self.cost, where=self.ways_in, initial=jnp.inf))


@record
class FiniteChoice(Solver):
    """Choose between staying and the given `candidates`, unrefined.

    Attributes:
        tau: None takes the best option. A number draws one with probability proportional to
            `exp(tau * utility)` (Eq. 58), and needs a key.
    """

    _: KW_ONLY
    tau: Parameter | None = None

    def __post_init__(self) -> None:
        if self.tau is not None:
            assign(self, tau=_checks.number("tau", self.tau))

    def cheapest_accepted(self, instance: Instance) -> Move:
        return map_menus(lambda _, menu: menu.move(menu.nearest), instance)

    def cheapest_rejected(self, instance: Instance) -> Move:
        def cheapest(_: Array, menu: Menu) -> Move:
            costs = jnp.where(menu.ways_out, menu.cost, jnp.inf)
            return menu.move(jnp.argmin(costs))._replace(lower_bound=costs.min())

        return map_menus(cheapest, instance)

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(chooses=True, stochastic=self.tau is not None)

    def choose(self, instance: Instance, agent: Agent, draws: RandomDraws | None) -> Options:
        def one(index: Array, menu: Menu) -> Options:
            beliefs, values, is_open = _weighed(instance, agent, index, menu)
            appeal = values
            if self.tau is not None and draws is not None:
                appeal = self.tau * values + draws.gumbel_noise(index, values)
            best = jnp.argmax(jnp.where(is_open, appeal, -jnp.inf))
            advantage = values[best] - values[0]
            return Options(menu.move(best), best > 0, best > 0, advantage, values[0], beliefs[best])

        return map_menus(one, instance)


def softmax_choice(instance: Instance, agent: Agent, sharpness: Parameter) -> tuple[Menu, Array]:
    """Every row's menu, and the chance of each entry: `softmax(sharpness * utility)`."""
    sharpness = jnp.broadcast_to(sharpness, len(instance.x))

    def one(index: Array, menu: Menu) -> tuple[Menu, Array]:
        _, values, is_open = _weighed(instance, agent, index, menu)
        return menu, jax.nn.softmax(sharpness[index] * values, where=is_open)

    return map_menus(one, instance)


def _weighed(instance: Instance, agent: Agent, index: Array, menu: Menu) -> tuple[Array, ...]:
    """For each entry of that row's menu: the belief, the utility, and whether it can be chosen."""
    person = take(agent, index)
    beliefs = menu_beliefs(menu, person, of_row(instance.cost, index))
    values = jax.vmap(person.utility, (None, 0, 0))(beliefs[0], beliefs, menu.cost)
    moves = menu.allowed & jnp.any(menu.points != menu.points[:1], axis=1)
    return beliefs, values, moves.at[0].set(True)


def map_menus(function: Callable[[Array, Menu], T], instance: Instance) -> T:
    """`function(index, menu)` for every row."""
    if (candidates := instance.candidates) is None:
        raise ValueError("FiniteChoice needs candidates, of shape (n, m, d) or (m, d)")

    def one(index: Array) -> T:
        row = instance.x[index]
        points = jnp.vstack([row, candidates[index] if candidates.ndim == 3 else candidates])
        costs = jax.vmap(partial(cost_of_move, of_row(instance.cost, index), row))(points)
        rules = of_row(instance.rules, index)
        allowed = jax.vmap(lambda point: obeys(row, point, rules))(points)
        possible = jax.vmap(lambda point: obeys(row, point, without_bounds(rules)))(points)
        score = jax.vmap(instance.model)(points)
        return function(index, Menu(points, score, costs, allowed, possible))

    count, width = instance.x.shape
    return map_chunks(jax.vmap(one), count, _ENTRIES // (width * (candidates.shape[-2] + 1)))


def menu_beliefs(menu: Menu, agent: Agent, cost: Cost) -> Array:
    """The belief at each option.

    For an agent who acts on distance, the boundary is the cheapest option on its other side. An
    accepted option is believed in as any move of its cost is; a rejected one only as far as it is
    near the cheapest accepted one.
    """
    noise = noise_of(agent)
    if noise is None:
        return menu.score
    accepted = menu.score >= 0
    ahead = jnp.where(menu.ways_in.any(), menu.cost[menu.nearest], jnp.inf)
    behind = jnp.min(jnp.where(menu.ways_out, menu.cost, jnp.inf))
    distance = jnp.where(accepted[0], -behind, ahead)
    entry = menu.points[menu.nearest]
    remaining = jax.vmap(lambda point: cost_of_move(cost, point, entry))(menu.points)
    remaining = jnp.where(jnp.isinf(ahead), jnp.inf, remaining)
    return belief_from(jnp.where(accepted, distance - menu.cost, remaining), noise)

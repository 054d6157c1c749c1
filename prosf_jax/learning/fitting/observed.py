"""Observed moves as choices: among the caller's candidates, or among stops on the cheapest path."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._numerics import divide
from prosf_jax._rowwise import of_row, vmap_rows
from prosf_jax.agents import Agent, noise_of
from prosf_jax.learning.fitting.likelihood import Choices
from prosf_jax.response import Instance
from prosf_jax.response.boundary import signed_boundary
from prosf_jax.response.effort.scan import from_arcsinh
from prosf_jax.response.options import belief_before
from prosf_jax.response.solvers.finite import Menu, map_menus, menu_beliefs

# Stops are even steps of the arcsinh scale, from about -6 to 23 logits, and 0 is the boundary.
_STOPS = np.arange(-28, 52)
_STEP = 1 / 16
_GOLDEN = (5**0.5 - 1) / 2


class Observed(NamedTuple):
    """The choices, and where each row ended.

    Attributes:
        choices: For the likelihood.
        after: The (n, d) rows afterwards.
        moved: An (n, m) mask of the options that leave the row.
        unexplained: The cost from the matched options to `after`, as a share of all cost paid.
        unsolved: The number of rows whose search missed its tolerance.
    """

    choices: Choices
    after: np.ndarray
    moved: np.ndarray
    unexplained: float = 0.0
    unsolved: int = 0


def among_candidates(instance: Instance, agent: Agent, chosen: object) -> Observed:
    """Each row chose the candidate with this index."""
    assert instance.candidates is not None
    num_rows, count = len(instance.x), instance.candidates.shape[-2]
    if count < 2:
        raise ValueError(f"candidates must give each row at least 2 options; got {count}")
    given = np.asarray(_checks.floats("chosen", chosen))
    if given.shape != (num_rows,):
        raise ValueError(
            f"chosen must have shape ({num_rows},), one index into the candidates per row; got "
            f"{given.shape}. For rows after the move, pass after= instead of candidates"
        )
    allowed = f"a whole number from 0 to {count - 1}"
    _checks.require("chosen", given, allowed, lambda v: np.isin(v, np.arange(count)))
    index = np.arange(num_rows), given.astype(int)
    offers = _offers(instance, agent)
    belief, score, cost, available = (part[:, 1:] for part in offers)
    _checks.require_finite("the candidates' scores", score)
    _checks.require_finite("the candidates' costs", cost)
    if not (obeyed := np.asarray(available)[index]).all():
        row = int(np.argmin(obeyed))
        raise ValueError(f"row {row} chose candidate {index[1][row]}, which breaks the rules")
    mask = jnp.asarray(given[:, np.newaxis] == np.arange(count))
    choices = Choices(offers[0][:, :1], belief, score >= 0, cost, available, mask)
    points = np.broadcast_to(instance.candidates, (num_rows, count, instance.x.shape[1]))
    return Observed(choices, points[index], np.asarray(cost > 0))


@jax.jit
def _offers(instance: Instance, agent: Agent) -> tuple[Array, ...]:
    """The belief, score and cost of each row and its candidates, and which are allowed."""

    def one(index: Array, menu: Menu) -> tuple[Array, ...]:
        beliefs = menu_beliefs(menu, agent, of_row(instance.cost, index))
        return beliefs, menu.score, menu.cost, menu.allowed

    return map_menus(one, instance)


def along_paths(instance: Instance, agent: Agent, after: Array) -> Observed:
    """Each row chose whichever is nearest to its row in `after`: staying, or a stop on its path.

    The stops depend on the row, the model, the cost and the rules. They never depend on `after`,
    since a menu built around the observed move makes that move look likelier than it was.
    """
    choices, misses, moved, converged = _stops(instance, agent, after)
    _checks.require_finite("the cost of reaching after", misses)
    nearest = jnp.where(choices.available, misses, jnp.inf).min(axis=1, keepdims=True)
    choices = choices._replace(chosen=choices.available & (misses == nearest))
    unexplained = float(divide(nearest.sum(), misses[:, 0].sum()))
    return Observed(
        choices, np.asarray(after), np.asarray(moved), unexplained, int((~converged).sum())
    )


@jax.jit
def _stops(instance: Instance, agent: Agent, after: Array) -> tuple[Choices, Array, Array, Array]:
    """The options, the cost from each to `after`, which of them move, and which rows are solved."""
    start, noise = belief_before(instance, agent), noise_of(agent)
    solver = instance._solver
    _, _, distance, converged, *_ = signed_boundary(instance)
    reachable = jnp.isfinite(distance)
    if noise is None:
        # The score gained per unit of cost on the way to the boundary, or failing that the usual.
        rate = jnp.where(reachable & (distance != 0), -start / distance, jnp.nan)
        rate = jnp.nan_to_num(jnp.where(rate > 0, rate, jnp.nanmedian(rate)), nan=1.0)
    else:
        rate = jnp.full_like(start, 1 / noise)

    # Leaps end in a narrow band. If all rows had the same stops, most would match the same one or
    # two, which says little; staggered, they pin the band down to a small part of a step.
    stagger = jnp.arange(len(start), dtype=start.dtype) * _GOLDEN % 1 - 0.5

    def cost_to_after(points: Array) -> Array:
        return vmap_rows(lambda cost, *ends: cost(*ends), (instance.cost,), points, after)

    def stop(number: Array) -> tuple[Array, ...]:
        aim = from_arcsinh(_STEP * jnp.where(number == 0, 0.0, number + stagger))
        spend = (aim - start) / rate
        available = (spend > 0) & (True if noise is None else reachable)
        spend = jnp.where(available, spend, 0.0)
        move = (solver.best_within if noise is None else solver.follow_path)(instance, spend)
        # Rounding must not decide whether the stop on the boundary is accepted.
        accepted = (start >= 0) | (reachable & (aim >= 0))
        # An agent who acts on distance weighs the move it plans, even if the rules cut it short.
        belief, cost = (move.score, move.cost) if noise is None else (aim, spend)
        miss = cost_to_after(move.features)
        return belief, accepted, cost, available, miss, move.cost > 0, move.converged

    yes = jnp.ones_like(start, bool)
    staying = start, start >= 0, 0 * start, yes, cost_to_after(instance.x), ~yes
    *stops, solved = jax.lax.map(stop, jnp.asarray(_STOPS, start.dtype))
    belief, accepted, cost, available, miss, moved = (
        jnp.concatenate([first[np.newaxis], rest]).T
        for first, rest in zip(staying, stops, strict=True)
    )
    if noise is None:
        # Where a path ends, or waits for the next whole number, later stops repeat one option.
        available = available.at[:, 1:].set(jnp.diff(jax.lax.cummax(cost, axis=1)) > 0)
    choices = Choices(start[:, np.newaxis], belief, accepted, cost, available, available)
    return choices, miss, moved, converged & solved.all(axis=0)

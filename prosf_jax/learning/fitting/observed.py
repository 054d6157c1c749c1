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
    choices: Choices
    after: np.ndarray  # The (n, d) rows afterwards.
    moved: np.ndarray  # An (n, options) mask of the options that leave the row.
    unexplained: float = 0.0  # The cost from the chosen options to `after`, over all cost paid.
    unsolved: int = 0  # The number of rows whose search missed its tolerance.


class _Stops(NamedTuple):
    """Points on each row's cheapest path. The first four fields are as in `Choices`."""

    belief: Array
    accepted: Array
    cost: Array
    available: Array
    miss: Array  # The cost from the stop to where the row was observed.
    moved: Array
    converged: Array


def among_candidates(instance: Instance, agent: Agent, chosen: object) -> Observed:
    """Each row chose the candidate with this index."""
    assert instance.candidates is not None
    num_rows, width = instance.x.shape
    count = instance.candidates.shape[-2]
    if count < 2:
        raise ValueError(f"candidates must give each row at least 2 options; got {count}")
    index = np.asarray(_checks.floats("chosen", chosen))
    if index.shape != (num_rows,):
        raise ValueError(
            f"chosen must have shape ({num_rows},), one index into the candidates per row; got "
            f"{index.shape}. For rows after the move, pass after= instead of candidates"
        )
    allowed = f"a whole number from 0 to {count - 1}"
    _checks.require("chosen", index, allowed, lambda v: np.isin(v, np.arange(count)))
    mask = index[:, np.newaxis] == np.arange(count)
    choices, scores = _candidate_choices(instance, agent, mask)
    _checks.require_finite("the candidates' scores", scores)
    _checks.require_finite("the candidates' costs", choices.cost)
    if not (obeyed := np.asarray(choices.available)[mask]).all():
        row = int(np.argmin(obeyed))
        raise ValueError(f"row {row} chose candidate {int(index[row])}, which breaks the rules")
    points = np.broadcast_to(instance.candidates, (num_rows, count, width))
    return Observed(choices, points[mask], np.asarray(choices.cost) > 0)


@jax.jit
def _candidate_choices(instance: Instance, agent: Agent, chosen: Array) -> tuple[Choices, Array]:
    """The choices, and the candidates' scores."""

    def one(row: Array, menu: Menu) -> tuple[Choices, Array]:
        # A menu begins with the row itself, which is an option only if it is also a candidate.
        before, belief = jnp.split(menu_beliefs(menu, agent, of_row(instance.cost, row)), [1])
        score = menu.score[1:]
        choices = Choices(before, belief, score >= 0, menu.cost[1:], menu.allowed[1:], chosen[row])
        return choices, score

    return map_menus(one, instance)


def along_paths(instance: Instance, agent: Agent, after: object) -> Observed:
    """Each row chose whichever is nearest to its row in `after`: staying, or a stop on its path.

    The stops depend on the row, the model, the cost and the rules. They never depend on `after`,
    since a menu built around the observed move makes that move look likelier than it was.
    """
    ends = _checks.floats("after", after).astype(instance.x.dtype)
    if ends.shape != instance.x.shape:
        raise ValueError(f"after must have the shape of x, {instance.x.shape}; got {ends.shape}")
    _checks.require_finite("after", ends)
    stops = jax.device_get(_stops(instance, agent, ends))
    _checks.require_finite("the cost of reaching after", stops.miss)
    nearest = np.where(stops.available, stops.miss, np.inf).min(axis=1, keepdims=True)
    chosen = stops.available & (stops.miss == nearest)
    before = stops.belief[:, :1]
    choices = Choices(before, stops.belief, stops.accepted, stops.cost, stops.available, chosen)
    unexplained = float(divide(nearest.sum(), stops.miss[:, 0].sum()))
    unsolved = int((~stops.converged.all(axis=1)).sum())
    return Observed(choices, np.asarray(ends), stops.moved, unexplained, unsolved)


@jax.jit
def _stops(instance: Instance, agent: Agent, after: Array) -> _Stops:
    """Staying, and then every stop, along axis 1."""
    start = belief_before(instance, agent)
    noise = noise_of(agent)
    boundary = signed_boundary(instance)
    reachable = jnp.isfinite(boundary.cost)
    # `rate` is the belief that a unit of cost buys.
    if noise is None:
        # It is the mean on the way to the boundary, or failing that the median of other rows.
        rate = jnp.where(reachable & (boundary.cost != 0), -start / boundary.cost, jnp.nan)
        rate = jnp.nan_to_num(jnp.where(rate > 0, rate, jnp.nanmedian(rate)), nan=1.0)
    else:
        rate = jnp.full_like(start, 1 / noise)
    go = instance._solver.best_within if noise is None else instance._solver.follow_path

    # Leaps end in a narrow band. If all rows had the same stops, most would match the same one or
    # two, which says little; staggered, they pin the band down to a small part of a step.
    stagger = jnp.arange(len(start), dtype=start.dtype) * _GOLDEN % 1 - 0.5

    def cost_to_after(points: Array) -> Array:
        return vmap_rows(lambda cost, *ends: cost(*ends), (instance.cost,), points, after)

    def stop(number: Array) -> _Stops:
        aim = from_arcsinh(_STEP * jnp.where(number == 0, 0.0, number + stagger))
        spend = (aim - start) / rate
        available = spend > 0 if noise is None else (spend > 0) & reachable
        spend = jnp.where(available, spend, 0.0)
        move = go(instance, spend)
        # Rounding must not decide whether the stop on the boundary is accepted.
        accepted = (start >= 0) | (reachable & (aim >= 0))
        # An agent who acts on distance weighs the move it plans, even if the rules cut it short.
        belief = move.score if noise is None else aim
        cost = move.cost if noise is None else spend
        miss = cost_to_after(move.features)
        return _Stops(belief, accepted, cost, available, miss, move.cost > 0, move.converged)

    always = jnp.ones_like(start, bool)
    miss = cost_to_after(instance.x)
    staying = _Stops(start, start >= 0, 0 * start, always, miss, ~always, boundary.converged)
    moving = jax.lax.map(stop, jnp.asarray(_STOPS, start.dtype))
    stops = jax.tree.map(lambda first, rest: jnp.vstack([first, rest]).T, staying, moving)
    if noise is not None:
        return stops
    # Where a path ends, or waits for the next whole number, later stops repeat one option.
    costs_more = jnp.diff(jax.lax.cummax(stops.cost, axis=1)) > 0
    return stops._replace(available=stops.available.at[:, 1:].set(costs_more))

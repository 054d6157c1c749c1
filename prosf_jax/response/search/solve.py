"""One agent's whole search: seed, refine, vary the discrete features, and take the best."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax.actions.rules import Rules, kinds
from prosf_jax.models.linear import Linear
from prosf_jax.response.search import lattice
from prosf_jax.response.search.descent import Found, refine
from prosf_jax.response.search.discrete import in_rounds, rescreen, rounded, screen, vary
from prosf_jax.response.search.goals import HOPELESS, Furthest, Goal, Nearest, Summit
from prosf_jax.response.search.implicit import differentiable
from prosf_jax.response.search.seeds import Bank, seeds, smallest
from prosf_jax.response.search.space import Space
from prosf_jax.response.solvers import ProjectedGradient


def solve(
    space: Space,
    rules: Rules,
    goal: Goal,
    bank: Bank,
    offered: Array,
    solver: ProjectedGradient,
    active: Array,
) -> Found:
    """The best point for `goal` in a space whose box is the rules' own, with implicit gradients."""
    if lattice.applies(space, rules, goal):
        return lattice.solve(space, rules, goal, solver, active)
    discrete = kinds(rules, len(space.row)).discrete
    inputs = jax.lax.stop_gradient((space, rules, goal, bank, offered))
    found = jax.lax.stop_gradient(_search(*inputs, solver, active))
    if isinstance(goal, Furthest):
        return found  # It is never differentiated.
    smooth = space.pinned(discrete, found.point)
    # A discrete change can overshoot the boundary, which then holds nothing in place.
    score, slope = jax.value_and_grad(inputs[0].score)(found.point)
    binding = (
        isinstance(goal, Nearest)
        & (score >= 0)
        & (score <= 8 * inputs[0].margin(found.point, slope))
    )
    return found._replace(point=differentiable(smooth, goal, found.point, binding))


def _search(
    space: Space,
    rules: Rules,
    goal: Goal,
    bank: Bank,
    offered: Array,
    solver: ProjectedGradient,
    active: Array,
) -> Found:
    kind = kinds(rules, len(space.row))
    relaxed = space.pinned(kind.grouped, space.row)
    if not relaxed.box.free.any():
        found = Found(space.row, jnp.full((), jnp.inf, space.row.dtype), jnp.asarray(True))
    else:
        starts = seeds(relaxed, goal, bank, offered, solver)
        found = _best(
            jax.vmap(lambda seed: refine(relaxed, goal, seed, solver.steps, active))(starts),
            space,
            goal,
        )
    if not kind.discrete.any():
        return found
    return _vary(space, rules, goal, found.point, offered, solver, active)


def _best(found: Found, space: Space, goal: Goal) -> Found:
    """The best of several, counted as converged if an equally good one is."""
    ranks = jnp.nan_to_num(found.rank, nan=jnp.inf)
    if isinstance(goal, Summit):
        # A search that slid back home found no leap, and must not hide one that lost narrowly.
        steps = (found.point - space.row[np.newaxis]) / space.units[np.newaxis]
        ranks = jnp.where(jnp.abs(steps).max(axis=1) > 1e-3, ranks, HOPELESS)
    index = jnp.argmin(ranks)
    tied = ranks <= ranks[index] + 1e-5 * (1 + jnp.abs(ranks[index]))
    return Found(found.point[index], ranks[index], jnp.any(found.converged & tied))


def _vary(
    space: Space,
    rules: Rules,
    goal: Goal,
    start: Array,
    offered: Array,
    solver: ProjectedGradient,
    active: Array,
) -> Found:
    kind, box = kinds(rules, len(start)), space.box

    def screened(points: Array, centre: Array, fixed: np.ndarray) -> tuple[Array, Array]:
        completed, ranks = screen(space.pinned(fixed, space.row), goal, points, centre)
        return completed, jnp.where(jax.vmap(box.holds)(points), ranks, jnp.inf)

    def attempt(points: Array, centre: Array) -> Found:
        points, ranks = screened(points, centre, kind.discrete)
        loose = space.pinned(kind.discrete, space.row)
        curved = isinstance(goal, Summit) or not isinstance(space.model, Linear)
        if curved and loose.box.free.any() and not isinstance(goal, Furthest):
            shortlist = smallest(ranks, min(16 * solver.starts, len(ranks)))
            points, probed = rescreen(loose, goal, points[shortlist], centre)
            ranks = jnp.where(ranks[shortlist] < jnp.inf, probed, jnp.inf)
        # Screening overlooks how features interact, so twice as many as usual are refined.
        chosen = smallest(ranks, min(2 * solver.starts, len(ranks)))
        found = jax.vmap(
            lambda p: refine(space.pinned(kind.discrete, p), goal, p, solver.steps, active)
        )(points[chosen])
        ranks = jnp.where(ranks[chosen] < jnp.inf, found.rank, jnp.inf)
        return _best(found._replace(rank=ranks), space, goal)

    # First the categories alone, with integers treated as continuous, so that the integers start
    # near their best values however far those are from the row's.
    if kind.integer.any() and kind.groups:
        turned = vary(space, rules, start, solver.variations, integers=False)
        points, ranks = screened(turned, start, kind.grouped)
        start = points[jnp.argmin(ranks)]

    def improve(centre: Array) -> Found:
        points = vary(space, rules, centre, solver.variations, integers=True)
        # The row's own discrete values, and those of any candidate, are always in the running.
        own = jnp.where(
            kind.discrete[np.newaxis],
            jnp.concatenate([space.row[np.newaxis], offered]),
            centre[np.newaxis],
        )
        return attempt(jnp.concatenate([points, own]), centre)

    return in_rounds(improve, rounded(space, kind.integer, start), solver.rounds, active)

"""The knapsack solver for a CPU, where a search on the host compiles far faster than a beam."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._execution.threads import call_back
from prosf_jax._pytree import record
from prosf_jax._rowwise import of_row
from prosf_jax.actions.box import Box
from prosf_jax.agents import Agent
from prosf_jax.response.solver import OPTIMALITY_GAP, Instance, Solver
from prosf_jax.response.solvers.combinatorial import separable
from prosf_jax.response.solvers.knapsack.beam import Aim
from prosf_jax.response.solvers.knapsack.items import Items, Layout
from prosf_jax.response.solvers.knapsack.solver import KnapsackSolver


@record
class HostKnapsackSolver(KnapsackSolver):
    """It gives up on a row once it has visited about `work` nodes."""

    work: int = 200_000  # Not static, so that training and judging share their programs.

    def for_training(self, instance: Instance, agents: Sequence[Agent]) -> Solver:
        quick = super().for_training(instance, agents)
        return replace(self, work=16) if isinstance(quick, KnapsackSolver) else quick

    def _solve(
        self,
        instance: Instance,
        boxes: Box,
        sign: Array,
        aim: Aim,
        ceiling: Array,
        unproved: Callable[[Array, Array], Array],
    ) -> tuple[Array, Array, Array]:
        x, cost = jnp.nan_to_num(instance.x), separable(instance, 0)
        layout = Layout.of(of_row(instance.model), instance._masks)

        def items_of(index: Array, row: Array, box: Box, sign: Array) -> Items:
            model, own = of_row(instance.model, index), separable(instance, index)
            return Items.of(model, sign, own, row, box, instance._masks)

        items = jax.vmap(items_of)(jnp.arange(len(x)), x, boxes, sign)
        asked = cost.power == 2, cost.rooted, aim.budgeted, len(layout.counts)
        width = items.tables.term.shape[1] + len(layout.counts) + len(layout.continuous)
        shapes = (len(x), width), (len(x),), (len(x),)
        picks, value, bound = call_back(
            partial(_search_on_host, (*asked, OPTIMALITY_GAP / 2)),
            tuple(jax.ShapeDtypeStruct(shape, x.dtype) for shape in shapes),
            jnp.asarray(self.work),
            jnp.stack(items.tables[:3], axis=-1),
            jnp.concatenate([jnp.stack(own, axis=-1) for own in items[1:3]], axis=1),
            aim.amount,
            ceiling,
            vmap_method="expand_dims",
        )

        def place(own: Items, row: Array, box: Box, picks: Array) -> Array:
            choices, units, amounts = jnp.split(picks, np.cumsum([len(own.tables.term), asked[3]]))
            point = own.settled(layout, row, choices.astype(int), units)
            if not aim.budgeted:
                return point
            features = layout.continuous
            moved = row[features] + jnp.sign(own.weights[features]) * amounts
            return point.at[features].set(moved.clip(box.low[features], box.high[features]))

        return jax.vmap(place)(items, x, boxes, picks), value, bound


def _search_on_host(asked: tuple[Any, ...], work: Any, *given: Any) -> tuple[np.ndarray, ...]:  # noqa: ANN401
    """`vmap` adds leading axes, which have a length of 1 in the arguments that it does not vary."""
    from prosf_jax.response.solvers.knapsack import depth_first  # Only now, as it imports numba.

    axes, dtype = given[-1].ndim - 1, given[-1].dtype
    question = depth_first.Question._make((*asked, int(np.max(work))))
    leading = np.broadcast_shapes(*(own.shape[:axes] for own in given))
    arrays = [np.broadcast_to(np.array(own, float), leading + own.shape[axes:]) for own in given]
    found = [
        depth_first.search_knapsacks(question, *(own[index] for own in arrays))
        for index in np.ndindex(leading)
    ]
    parts = (np.array(own, dtype) for own in zip(*found, strict=True))
    return tuple(own.reshape(leading + own.shape[1:]) for own in parts)

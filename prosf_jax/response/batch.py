"""Rows together with the problem that they are part of."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import jax
import numpy as np
from jax import Array

from prosf_jax._execution.blocks import Rows, block_size
from prosf_jax._pytree import map_vectors, record
from prosf_jax.models import Model
from prosf_jax.models.model import score_rows
from prosf_jax.response.draws import RandomDraws, normal_rows
from prosf_jax.response.problem import Problem
from prosf_jax.response.seed_pool import SeedPool


@record
class Batch(Rows):
    """Rows, the people behind them, and whatever is random about those."""

    problem: Problem
    draws: RandomDraws | None

    def map_rows(self, function: Callable[[Any], Any]) -> Self:
        problem = self.problem.map_rows(function)
        draws = map_vectors(function, self.draws)
        return replace(self, x=function(self.x), problem=problem, draws=draws)

    def divide(self, model: Model) -> tuple[np.ndarray | slice, Iterator[Self]]:
        """Blocks of the size that suits the solver, after the index that restores their order."""
        batch = self.map_rows(np.asarray)._with_draws_by_row()
        if self.problem.solver.on_host:
            return slice(None), iter([batch.map_rows(jax.device_put)])
        declared = self.problem.solver.capabilities
        if declared.block_rows is None:
            candidates = self.problem.candidates
            points = 1 if candidates is None else 1 + candidates.shape[-2]
            rows = self.count if declared.closed_form else 0
            return slice(len(self.x)), batch.blocks(block_size(points * self.x.shape[1], rows=rows))
        score = standing_scores(model, batch)
        if declared.uses_seeds:
            batch = batch.with_seeds(SeedPool.of_table(batch, score))
        # A block takes as long as its slowest row, so rows on one side of the boundary go together.
        order = np.argsort(score >= 0, kind="stable")
        size = block_size(self.x.shape[1], declared.block_rows)
        return np.argsort(order), batch.take(order).blocks(size)

    def with_seeds(self, seeds: SeedPool) -> Self:
        return replace(self, problem=replace(self.problem, seeds=seeds))

    def _with_draws_by_row(self) -> Self:
        """With the draws that depend on a row's place in the table made, so that blocks agree."""
        if self.draws is None or not self.problem.is_random:
            return self
        places = self.local_entries(np.arange(self.count, dtype=np.int32))
        draws = self.draws._replace(places=places)
        if self.problem.population.move_noise is not None:
            errors = self.local_entries(normal_rows(draws.key, self.count, self.x))
            draws = draws._replace(errors=errors)
        return replace(self, draws=draws)


def standing_scores(model: Model, rows: Rows) -> Array:
    """The scores of rows that do not move."""
    return Rows(rows.x, rows.mesh).in_blocks(_scores, model)


@jax.jit
def _scores(model: Model, block: Rows) -> Array:
    return score_rows(model, block.x)

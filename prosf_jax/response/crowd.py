"""Rows with their game, worked through in blocks of one size.

A compiled program then serves any number of rows, and only one block need fit on the devices.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import field, replace
from functools import partial
from typing import Any, Self, TypeVar

import jax
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._devices import Team, own_rows
from prosf_jax._pytree import STATIC, map_vectors, record
from prosf_jax.response.geometry import Model
from prosf_jax.response.luck import Luck, normal_rows
from prosf_jax.response.search.seeds import Bank
from prosf_jax.response.solvers import FiniteChoice, ProjectedGradient
from prosf_jax.response.survey import Game

T = TypeVar("T")

_MOST_ROWS = 8192  # In one device's block, where nothing is searched for.
_MOST_ENTRIES = 2**20
SEARCHED_ROWS = 512


@record
class Crowd:
    """This process's rows, who stands behind them, and the `team` that shares the work."""

    x: Array
    game: Game
    luck: Luck | None
    team: Team = field(metadata=STATIC)

    def map_rows(self, function: Callable[[Any], Any]) -> Self:
        game, luck = self.game.map_rows(function), map_vectors(function, self.luck)
        return replace(self, x=function(self.x), game=game, luck=luck)

    def take(self, index: Array | np.ndarray) -> Self:
        return self.map_rows(lambda leaf: leaf[index])

    def in_blocks(self, function: Callable[[Any, Self], T], model: Model) -> T:
        """`function(model, crowd)`, whose results have one entry per row, on the host.

        Under a JAX transformation there is no host to go through, and all rows form one block.
        """
        # A function can close over a traced value, which shows only when a result is fetched.
        with suppress(jax.errors.TracerArrayConversionError):
            if not _checks.is_traced(model, self):
                order, blocks = self.divide(model)
                return unite((block.solve(function, model) for block in blocks), order)
        if self.team.devices:
            raise ValueError(
                "devices cannot be used under jit, vmap or grad; shard x and leave devices out"
            )
        return function(model, jax.device_put(self))

    def divide(self, model: Model) -> tuple[np.ndarray | slice, Iterator[Self]]:
        """The blocks, and where each row's results are among theirs."""
        crowd = self.map_rows(np.asarray)._with_luck()
        game, width = crowd.game, self.x.shape[1]
        if self.game is _NOBODY or not game.is_searched(model, width):
            return slice(len(self.x)), crowd._blocks(crowd._plain_size())
        score = standing_scores(model, crowd.x, crowd.team)
        crowd = replace(crowd, game=replace(game, bank=crowd._bank(score)))
        # A block takes as long as its slowest row, so rows on one side of the boundary go together.
        order = np.argsort(score >= 0, kind="stable")
        chunk = (game.solver if isinstance(game.solver, ProjectedGradient) else _USUAL).chunk
        size = chunk * max(SEARCHED_ROWS // chunk, 1) if chunk <= _MOST_ROWS else _MOST_ROWS
        return np.argsort(order), crowd.take(order)._blocks(size)

    def solve(self, function: Callable[[Any, Self], T], model: Model) -> T:
        """`function` of one block, each device taking its part."""
        if not self.team.devices:
            return function(model, self)
        with self.team.working():
            return _spread(function, self.team.share(model), self)

    def _plain_size(self) -> int:
        offered = self.game.candidates
        width = self.x.shape[1] * (1 if offered is None else offered.shape[-2] + 1)
        return int(np.clip(_MOST_ENTRIES // width, 1, _MOST_ROWS))

    def _blocks(self, size: int) -> Iterator[Self]:
        team, count = self.team, len(self.x)
        size *= team.local
        crowd = replace(self, game=team.share(self.game))
        for start in range(0, int(team.each(np.asarray(count)).max()), size):
            # The last row pads the last block. Every process works through equally many.
            index: Any = slice(start, start + size)
            if index.stop > count:
                index = np.minimum(np.arange(start, start + size), count - 1)
            yield crowd.take(index).map_rows(team.place)

    def _with_luck(self) -> Self:
        """With the draws that depend on a row's place settled, if there are any."""
        if self.luck is None:
            return self
        noisy = self.game.population.move_noise is not None
        if not (noisy or isinstance(self.game.solver, FiniteChoice)):
            return self
        (count, width), errors = self.x.shape, None
        first, total = self.team.span(count)
        if noisy:
            errors = normal_rows(self.luck.key, total, width, self.x.dtype)[first : first + count]
        ids = np.arange(first, first + count, dtype=np.int32)
        return replace(self, luck=self.luck._replace(ids=ids, errors=errors))

    def _bank(self, own: Any) -> Bank:  # noqa: ANN401
        """The bank of all processes' rows, in one size however few they are."""
        x: Any = self.x
        score: Any = self.team.joined(own)
        first, total = self.team.span(len(x))
        index = np.asarray(Bank.choose(score) if total > Bank.SIZE else np.arange(Bank.SIZE))
        padding, index = index >= total, np.where(index < total, index, 0)
        mine = (index >= first) & (index < first + len(x))
        rows = np.where(mine[:, np.newaxis], x[np.where(mine, index - first, 0)], 0)
        centre = np.nan_to_num(self.team.total(np.nansum(x, axis=0, dtype=float)) / total)
        parts = self.team.total(rows), np.where(padding, np.nan, score[index]), centre
        return Bank(*(jax.device_put(part.astype(x.dtype)) for part in parts))


_USUAL = ProjectedGradient()
_NOBODY = Game(None, None, None)  # type: ignore[arg-type]


def standing_scores(model: Model, x: Array, team: Team) -> Array:
    """The scores of rows that do not move."""
    return Crowd(x, _NOBODY, None, team).in_blocks(_scores, model)


def unite(parts: Iterator[T], order: np.ndarray | slice) -> T:
    """The blocks' results, on the host and in the order of the rows."""
    fetched, waiting = [], next(parts)
    for part in parts:  # One block is computed while the one before it is fetched.
        fetched.append(jax.tree.map(own_rows, waiting))
        waiting = part
    fetched.append(jax.tree.map(own_rows, waiting))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[order], *fetched)


@partial(jax.jit, static_argnums=0)
def _spread(function: Callable[[Any, Any], T], model: Model, block: Crowd) -> T:
    return block.team.spread(function, model, block)


@jax.jit
def _scores(model: Model, block: Crowd) -> Array:
    return jax.vmap(model)(block.x)

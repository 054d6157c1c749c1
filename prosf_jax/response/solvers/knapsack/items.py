"""One row's moves as a multiple-choice knapsack: what each column can gain, and at what cost."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, dot
from prosf_jax.actions.box import Box
from prosf_jax.actions.paths import embed
from prosf_jax.actions.rules import FeatureMasks
from prosf_jax.actions.separable import Separable
from prosf_jax.models import Binned, Linear
from prosf_jax.models.stepwise import LEAST_STEP

BARRED = 1e30
"""The term of a choice that is not on offer. It is finite, so that sums and differences are too."""


class Tables(NamedTuple):
    """Columns with a short list of choices, each (columns, choices). The first choice is to stay.

    The last is not a real one. It stands for all that did not fit in the list, at their least cost
    and greatest gain, so that bounds still hold.
    """

    term: Array
    fee: Array
    gain: Array
    value: Array


class Slopes(NamedTuple):
    """Features that gain `weight` a unit, up to `room` units, at a term of `price * units ** p`."""

    weight: Array
    price: Array
    room: Array


class Layout(NamedTuple):
    """Which movable features are of each kind."""

    groups: tuple[tuple[int, ...], ...]
    binned: np.ndarray
    counts: np.ndarray
    continuous: np.ndarray

    @classmethod
    def of(cls, model: Linear | Binned, masks: FeatureMasks) -> "Layout":
        free = ~masks.frozen & ~masks.grouped
        binned, sloped = np.zeros_like(free), free
        if isinstance(model, Binned):
            binned = free & (np.array(model._counts) > 0)
            sloped = free & ~binned & (model._slopes is not None)
        kinds = binned, sloped & masks.integer, sloped & ~masks.integer
        return cls(masks.groups, *map(np.flatnonzero, kinds))


class Items(NamedTuple):
    """One row's columns: categories and then binned features as tables, counts, and the rest."""

    tables: Tables
    counts: Slopes
    continuous: Slopes
    weights: Array

    @staticmethod
    def of(
        model: Linear | Binned,
        sign: Array,
        cost: Separable,
        row: Array,
        box: Box,
        masks: FeatureMasks,
        most_levels: int,
    ) -> "Items":
        """For raising `sign` times the score. A category lists its best few levels."""
        layout = Layout.of(model, masks)
        weights = sign * slopes_of(model, layout)
        tables = [
            category_table(weights, cost, row, box, layout, place, most_levels)
            for place in range(len(layout.groups))
        ]
        if isinstance(model, Binned) and len(layout.binned):
            tables.append(bin_table(model, sign, cost, row, box, masks))
        counts, continuous = (sloped(weights, cost, row, box, own) for own in layout[2:])
        return Items(stack_tables(tables, row.dtype), counts, continuous, weights)

    def settled(self, layout: Layout, row: Array, choices: Array, units: Array) -> Array:
        """The row after these choices from the tables, and these units of the counts."""
        values = self.tables.value[jnp.arange(len(choices)), choices]
        point = put(row, layout.binned, values[len(layout.groups) :])
        counted = row[layout.counts] + jnp.sign(self.weights[layout.counts]) * units
        point = put(point, layout.counts, counted)
        for features, level in zip(layout.groups, values, strict=False):
            target = jnp.asarray(features)[level.astype(int)]
            switched = np.isin(np.arange(len(row)), features) & (level >= 0)
            point = jnp.where(switched, jnp.arange(len(row)) == target, point)
        return point


def put(row: Array, features: np.ndarray, values: Array) -> Array:
    return embed(values, np.isin(np.arange(len(row)), features), row)


def slopes_of(model: Linear | Binned, layout: Layout) -> Array:
    """What a unit of each feature adds to the score, where that is the same for every unit."""
    if isinstance(model, Linear):
        return model.weights
    zeros = jnp.zeros(model._width, model.bias.dtype)
    grouped = np.isin(np.arange(model._width), [f for group in layout.groups for f in group])
    steps = jnp.where(grouped, model._feature_points(zeros + 1) - model._feature_points(zeros), 0.0)
    return steps if model._slopes is None else steps + model._slopes


def sloped(weights: Array, cost: Separable, row: Array, box: Box, features: np.ndarray) -> Slopes:
    own, row = weights[features], row[features]
    room = jnp.where(own > 0, box.high[features] - row, row - box.low[features])
    price = jnp.where(own > 0, cost.up[features], cost.down[features])
    return Slopes(jnp.abs(own), price, jnp.where(own == 0, 0.0, room))


def category_table(
    weights: Array,
    cost: Separable,
    row: Array,
    box: Box,
    layout: Layout,
    place: int,
    most: int,
) -> Tables:
    """The best level, then the best of those that are cheaper, and so on up to `most`."""
    features = np.array(layout.groups[place])
    term, fee, allowed = cost.switches(place, features, row, box)
    gain = weights[features] - dot(weights[features], row[features])
    left, choices = allowed & (gain > 0), [jnp.zeros(4, row.dtype).at[3].set(-1)]
    for _ in range(min(most, len(features))):
        best = jnp.argmax(jnp.where(left, gain, -1))
        own = jnp.where(left[best], term[best], BARRED), fee[best], gain[best] * left[best], best
        choices.append(jnp.stack(own).astype(row.dtype))
        left &= term < term[best]
    rest = jnp.min(term, where=left, initial=BARRED), 0, jnp.max(gain, where=left, initial=0), -1
    return Tables(*jnp.stack([*choices, jnp.array(rest, row.dtype)]).T[:, np.newaxis])


def bin_table(
    model: Binned, sign: Array, cost: Separable, row: Array, box: Box, masks: FeatureMasks
) -> Tables:
    """The nearest allowed value in each bin of the binned features, if that bin scores more."""
    features = Layout.of(model, masks).binned
    edges, points = model._table(features)
    home, whole = row[features, np.newaxis], masks.integer[features, np.newaxis]
    endless = jnp.full_like(home, jnp.inf)
    low, high = (
        jnp.concatenate([-endless, edges], axis=1),
        jnp.concatenate([edges, endless], axis=1),
    )
    low = jnp.maximum(jnp.where(whole, jnp.ceil(low), low), box.low[features, np.newaxis])
    high = jnp.minimum(_next(high, -1, whole), box.high[features, np.newaxis])
    value, codes = jnp.clip(home, low, high), np.array(model._codes).reshape(-1, 2)
    for _ in range(np.bincount(codes[:, 0].astype(int), minlength=1).max()):
        for index, code in model._codes:  # Step over a special code, further into the bin.
            hit = (features == index)[:, np.newaxis] & (value == code)
            value = jnp.where(
                hit, jnp.where(value > home, _next(value, 1, whole), _next(value, -1, whole)), value
            )
    gain = sign * (points - model._feature_points(row)[features, np.newaxis])
    useful = (gain > 0) & (value >= low) & (value <= high) & jnp.isfinite(value)
    useful &= (box.high > box.low)[features, np.newaxis]
    value, gain = jnp.where(useful, value, home), jnp.where(useful, gain, 0.0)
    term = jnp.where(useful, jax.vmap(cost.terms)(value - home, features), BARRED)

    def padded(own: Array, first: Array | float, last: Array | float) -> Array:
        return jnp.concatenate([jnp.full_like(home, first), own, jnp.full_like(home, last)], axis=1)

    return Tables(
        padded(term, 0, BARRED),
        padded(0 * gain, 0, 0),
        padded(gain, 0, 0),
        padded(value, home, home),
    )


def _next(value: Array, way: int, whole: np.ndarray) -> Array:
    """The next value up or down that a feature can take."""
    beside = jnp.nextafter(value, jnp.full_like(value, way * jnp.inf))
    beside = jnp.where(value == 0, way * LEAST_STEP, beside)
    beside = jnp.where(whole, jnp.floor(beside) if way < 0 else jnp.ceil(beside), beside)
    return jnp.where(jnp.isinf(value), value, beside)


def stack_tables(tables: list[Tables], dtype: np.dtype) -> Tables:
    """One table of all their columns. Shorter lists get barred choices before their last."""
    if not tables:
        return Tables(*jnp.zeros((4, 0, 2), dtype))
    width = max(table.term.shape[1] for table in tables)

    def widened(table: Tables) -> Tables:
        columns, own = table.term.shape
        fill = Tables(*(jnp.full((columns, width - own), v, dtype) for v in (BARRED, 0, 0, 0)))
        return jax.tree.map(
            lambda a, b: jnp.concatenate([a[:, :-1], b, a[:, -1:]], axis=1), table, fill
        )

    return jax.tree.map(lambda *parts: jnp.concatenate(parts), *map(widened, tables))


def best_units(slopes: Slopes, multiplier: Array, power: int, *, whole: bool) -> Array:
    """The units of each feature that minimise its term less `multiplier` times its gain."""
    worth = divide(multiplier * slopes.weight, slopes.price)
    if power == 1:
        return jnp.where(worth > 1, slopes.room, 0.0)
    return jnp.minimum(jnp.round(worth / 2) if whole else worth / 2, slopes.room)

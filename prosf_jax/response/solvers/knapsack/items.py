"""One row's moves as a multiple-choice knapsack: what each column can gain, and at what cost."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._numerics import divide, dot
from prosf_jax._rowwise import of_row
from prosf_jax.actions.box import Box
from prosf_jax.actions.paths import embed
from prosf_jax.actions.separable import Separable
from prosf_jax.models import Binned, Linear
from prosf_jax.models.stepwise import LEAST_STEP
from prosf_jax.response.solver import Instance

BARRED = 1e30
"""The term of a choice that is not on offer. It is finite, so that sums and differences are too."""


class Layout(NamedTuple):
    """Which movable features are of each kind, and a mask of those that are `whole`."""

    groups: tuple[tuple[int, ...], ...]
    binned: np.ndarray
    counts: np.ndarray
    continuous: np.ndarray
    whole: np.ndarray

    @staticmethod
    def of(instance: Instance) -> "Layout":
        model = of_row(instance.model)
        masks = instance._masks
        sloped = ~masks.frozen & ~masks.grouped
        binned = np.zeros_like(sloped)
        if isinstance(model, Binned):
            binned = sloped & (np.array(model._counts) > 0)
            sloped &= ~binned & (model._slopes is not None)
        counts = np.flatnonzero(sloped & masks.integer)
        continuous = np.flatnonzero(sloped & ~masks.integer)
        return Layout(masks.groups, np.flatnonzero(binned), counts, continuous, masks.integer)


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

    @staticmethod
    def of(weights: Array, cost: Separable, row: Array, box: Box, features: np.ndarray) -> "Slopes":
        weight = weights[features]
        room = jnp.where(weight > 0, (box.high - row)[features], (row - box.low)[features])
        price = jnp.where(weight > 0, cost.up[features], cost.down[features])
        return Slopes(jnp.abs(weight), price, jnp.where(weight == 0, 0.0, room))

    def best_units(self, multiplier: Array, power: int, *, whole: bool) -> Array:
        """The units of each feature that minimise its term less `multiplier` times its gain."""
        worth = divide(multiplier * self.weight, self.price)
        if power == 1:
            return jnp.where(worth > 1, self.room, 0.0)
        return jnp.minimum(jnp.round(worth / 2) if whole else worth / 2, self.room)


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


def category_table(
    weights: Array, cost: Separable, row: Array, box: Box, layout: Layout, category: int, most: int
) -> Tables:
    """The best level, then the best of those that are cheaper, and so on up to `most`."""
    features = np.array(layout.groups[category])
    term, fee, allowed = cost.switches(category, features, row, box)
    gain = weights[features] - dot(weights[features], row[features])
    unlisted = allowed & (gain > 0)
    choices = [jnp.array([0, 0, 0, -1], row.dtype)]  # A level of -1 changes nothing.
    for _ in range(min(most, len(features))):
        level = jnp.argmax(jnp.where(unlisted, gain, -1))
        level_term = jnp.where(unlisted[level], term[level], BARRED)
        level_gain = gain[level] * unlisted[level]
        choices.append(jnp.array([level_term, fee[level], level_gain, level], row.dtype))
        unlisted &= term < term[level]
    least_term = jnp.min(term, where=unlisted, initial=BARRED)
    most_gain = jnp.max(gain, where=unlisted, initial=0)
    choices.append(jnp.array([least_term, 0, most_gain, -1], row.dtype))
    return Tables(*jnp.stack(choices).T[:, np.newaxis])


def bin_table(
    model: Binned, sign: Array, cost: Separable, row: Array, box: Box, layout: Layout
) -> Tables:
    """The nearest allowed value in each bin of the binned features, if that bin scores more."""
    features = layout.binned
    edges, points = model._table(features)
    home = row[features, np.newaxis]
    whole = layout.whole[features, np.newaxis]

    def between(first: Array | float, middle: Array, last: Array | float) -> Array:
        return jnp.hstack([jnp.full_like(home, first), middle, jnp.full_like(home, last)])

    ends = between(-jnp.inf, edges, jnp.inf)
    low = jnp.where(whole, jnp.ceil(ends[:, :-1]), ends[:, :-1])
    low = jnp.maximum(low, box.low[features, np.newaxis])
    high = jnp.minimum(_next(ends[:, 1:], -1, whole), box.high[features, np.newaxis])
    value = jnp.clip(home, low, high)
    most_codes = np.bincount([feature for feature, _ in model._codes], minlength=1).max()
    for _ in range(most_codes):
        for feature, code in model._codes:  # Step over a special code, further into the bin.
            on_code = (features == feature)[:, np.newaxis] & (value == code)
            further = jnp.where(value > home, _next(value, 1, whole), _next(value, -1, whole))
            value = jnp.where(on_code, further, value)
    gain = sign * (points - model._feature_points(row)[features, np.newaxis])
    useful = (gain > 0) & (value >= low) & (value <= high) & jnp.isfinite(value)
    useful &= (box.high > box.low)[features, np.newaxis]
    value = jnp.where(useful, value, home)
    term = jnp.where(useful, jax.vmap(cost.terms)(value - home, features), BARRED)
    gain = between(0, jnp.where(useful, gain, 0.0), 0)
    return Tables(between(0, term, BARRED), jnp.zeros_like(gain), gain, between(home, value, home))


def _next(value: Array, direction: int, whole: np.ndarray) -> Array:
    """The next value up or down that a feature can take."""
    beside = jnp.nextafter(value, jnp.full_like(value, direction * jnp.inf))
    beside = jnp.where(value == 0, direction * LEAST_STEP, beside)
    beside = jnp.where(whole, jnp.floor(beside) if direction < 0 else jnp.ceil(beside), beside)
    return jnp.where(jnp.isinf(value), value, beside)


def stack_tables(tables: list[Tables], dtype: np.dtype) -> Tables:
    """One table of all their columns. Shorter lists get barred choices before their last."""
    if not tables:
        return Tables(*jnp.zeros((4, 0, 2), dtype))
    width = max(table.term.shape[1] for table in tables)

    def widen(entries: Array, fill: float) -> Array:
        padding = jnp.full((len(entries), width - entries.shape[1]), fill, dtype)
        return jnp.hstack([entries[:, :-1], padding, entries[:, -1:]])

    widened = [Tables(*map(widen, table, (BARRED, 0, 0, 0))) for table in tables]
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), *widened)


def apply_choices(row: Array, layout: Layout, values: Array, steps: Array) -> Array:
    """`row` with these `values` of its categories and then its bins, and `steps` of its counts."""
    point = put(row, layout.binned, values[len(layout.groups) :])
    point = put(point, layout.counts, row[layout.counts] + steps)
    for features, level in zip(layout.groups, values, strict=False):
        target = jnp.asarray(features)[level.astype(int)]
        switched = np.isin(np.arange(len(row)), features) & (level >= 0)
        point = jnp.where(switched, jnp.arange(len(row)) == target, point)
    return point

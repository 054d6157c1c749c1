"""What the rules allow one particular row."""

from dataclasses import field, replace

import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._pytree import STATIC, record
from prosf_jax.actions.rules import Rules, feature_masks, is_bounded, without_bounds


@record
class Box:
    """The interval that each feature of one row may move in.

    Attributes:
        low: The least values, `-inf` where there is no limit.
        high: The greatest values.
        free: False where the interval is known, without tracing, to be one point.
        bounded: Whether any free feature may have a limit.
        only_frozen: Whether every such limit is that this row cannot change the feature at all.
    """

    low: Array
    high: Array
    free: np.ndarray = field(metadata=STATIC)
    bounded: bool = field(metadata=STATIC)
    only_frozen: bool = field(default=False, metadata=STATIC)

    def clip(self, point: Array) -> Array:
        """The nearest point in the box. Unlike `jnp.clip`, it keeps whole gradients at a tie."""
        inside = jnp.where(point <= self.low, self.low, point)
        return jnp.where(point >= self.high, self.high, inside)

    def holds(self, point: Array) -> Array:
        return jnp.all((point >= self.low) & (point <= self.high))

    def pinned(self, mask: np.ndarray, point: Array) -> "Box":
        """This box with the features in `mask` held at their values in `point`."""
        free = self.free & ~mask
        low, high = (jnp.where(mask, point, end) for end in (self.low, self.high))
        return Box(low, high, free, self.bounded and bool(free.any()))


def box_around(row: Array, rules: Rules) -> Box:
    """Where the rules let `row` go, whole numbers aside. The box always holds the row itself."""
    masks = feature_masks(rules, len(row))
    low = jnp.full_like(row, -jnp.inf) if rules.lower is None else rules.lower
    high = jnp.full_like(row, jnp.inf) if rules.upper is None else rules.upper
    if masks.discrete.any():
        low = jnp.where(masks.discrete, jnp.ceil(low), low)
        high = jnp.where(masks.discrete, jnp.floor(high), high)
    if rules._locks:
        features, flags = np.transpose(rules._locks)
        flag_of = np.zeros(len(row), int)
        flag_of[features] = flags
        locked = np.isin(np.arange(len(row)), features) & (row[flag_of] > 0)
        low, high = (jnp.where(locked, row, end) for end in (low, high))
    frozen = _either(masks.frozen, rules._row_masks.frozen)
    rising = _either(masks.rising, rules._row_masks.increase_only)
    falling = _either(masks.falling, rules._row_masks.decrease_only)
    low = jnp.where(frozen | rising | (row < low), row, low)
    high = jnp.where(frozen | falling | (row > high), row, high)
    bounded = is_bounded(rules, len(row))
    only_frozen = rules._row_masks.frozen is not None and not bounded
    return Box(low, high, ~masks.frozen, bounded or only_frozen, only_frozen)


def _either(shared: np.ndarray, per_row: Array | None) -> Array | np.ndarray:
    return shared if per_row is None else shared | per_row


def crossing_box(row: Array, rules: Rules, rejected: Array | bool) -> Box:
    """Where a row's distance is sought. If it is accepted, bounds and directions are set aside."""
    box = box_around(row, rules)
    if not box.bounded:
        return box
    loose = box_around(row, without_bounds(rules))
    low = jnp.where(rejected, box.low, loose.low)
    return replace(box, low=low, high=jnp.where(rejected, box.high, loose.high))


def obeys(row: Array, point: Array, rules: Rules) -> Array:
    """Whether the rules let `row` move to `point`."""
    masks = feature_masks(rules, len(row))
    row, point = zero_missing(row, point)
    allowed = box_around(row, rules).holds(point)
    if masks.discrete.any():  # Otherwise XLA spends seconds folding a batch of constant masks.
        allowed &= jnp.all(~masks.discrete | (point == jnp.round(point)))
    for group in map(np.array, masks.groups):
        one_set = jnp.all(point[group] >= 0) & (point[group].sum() == 1)
        allowed &= one_set | jnp.all(point[group] == row[group])
    return allowed


def zero_missing(row: Array, point: Array) -> tuple[Array, Array]:
    """Both, with 0 wherever both are NaN: a value that stays missing has not moved."""
    missing = jnp.isnan(row) & jnp.isnan(point)
    return jnp.where(missing, 0.0, row), jnp.where(missing, 0.0, point)

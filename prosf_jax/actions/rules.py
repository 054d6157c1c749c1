"""What may change, and how far."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, field
from itertools import chain
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._numerics import round_down
from prosf_jax._pytree import STATIC, assign, record, with_fields

_MASKS = ("frozen", "increase_only", "decrease_only", "integer")
INWARD = {"lower": 1, "upper": -1}
"""The direction from each bound towards the values that it allows."""


class RowMasks(NamedTuple):
    """Masks that only one row has, which are arrays and so cannot be static."""

    frozen: Array | None = None
    increase_only: Array | None = None
    decrease_only: Array | None = None


@record
class Rules:
    """Limits on a move. Each is optional, and all but `one_hot` have one entry per feature.

    A row that starts outside its bounds may stay, or move towards them, but not further out.

    Attributes:
        lower: The least value of each feature, `-inf` for none.
        upper: The greatest value of each feature, `inf` for none.
        frozen: True where a feature cannot change.
        increase_only: True where it cannot fall.
        decrease_only: True where it cannot rise.
        integer: True where it is a whole number, as counts and ordinal categories are.
        one_hot: For each category, the indices of its 0/1 features. A row with none of them set
            may stay so.

    The masks choose the solver, so they are static; the bounds are pytree leaves. Each of `_locks`
    is a feature and a flag: a row whose flag is set cannot change that feature.

    Examples:
        >>> from prosf_jax import Linear, WeightedL1, distance
        >>> rules = Rules(frozen=[True, False], upper=[5.0, 0.5])
        >>> rows, cost = [[0.0, -1.0], [-1.0, -1.0]], WeightedL1([1.0, 1.0])
        >>> distance(Linear([1.0, 1.0], 0.0), rows, cost, rules).tolist()
        [1.0, inf]
    """

    _: KW_ONLY
    lower: Array | np.ndarray | None = None
    upper: Array | np.ndarray | None = None
    frozen: np.ndarray | None = field(default=None, metadata=STATIC)
    increase_only: np.ndarray | None = field(default=None, metadata=STATIC)
    decrease_only: np.ndarray | None = field(default=None, metadata=STATIC)
    integer: np.ndarray | None = field(default=None, metadata=STATIC)
    one_hot: Sequence[Sequence[int]] = field(default=(), metadata=STATIC)
    _locks: tuple[tuple[int, int], ...] = field(default=(), repr=False, metadata=STATIC)
    _row_masks: RowMasks = field(default_factory=RowMasks, repr=False)
    _spans: tuple[float, ...] | None = field(default=None, init=False, repr=False, metadata=STATIC)

    def __post_init__(self) -> None:
        low, high = self.lower, self.upper  # The checks use them as given, before rounding.
        assign(self, lower=_bound("lower", low), upper=_bound("upper", high))
        assign(self, **{name: _mask(name, getattr(self, name)) for name in _MASKS})
        assign(self, one_hot=index_groups(() if self.one_hot is None else self.one_hot))
        sizes = _sizes(self)
        if len(set(sizes.values())) > 1:
            listed = ", ".join(f"{name} has {size}" for name, size in sizes.items())
            raise ValueError(f"every rule needs one entry per feature, but {listed}")
        if sizes:
            (width,) = set(sizes.values())
            known = {name: getattr(self, name) for name in (*_MASKS, "one_hot")}
            bounds = {"lower": low, "upper": high}
            known |= {
                n: None if end is None else _checks.concrete(end) for n, end in bounds.items()
            }
            check_groups(self.one_hot, width)
            for broken, reason in violations(known, width):
                if broken.any():
                    raise ValueError(f"feature {int(np.argmax(broken))} {reason}")
            self._note_spans(known["lower"], known["upper"])

    def _note_spans(self, low: np.ndarray | None, high: np.ndarray | None) -> None:
        """The solver tries every value of a short range, so the range must be static."""
        if low is not None and high is not None and self.integer is not None:
            spans = np.where(self.integer, np.floor(high) - np.ceil(low), 0)
            assign(self, _spans=tuple(spans.tolist()))


def violations(rules: Mapping[Any, Any], width: int) -> Iterator[tuple[np.ndarray, str]]:
    """For each way in which rules can contradict each other: the features that do, and how.

    `rules` has the arguments of `Rules` by name, any of which may have a first axis of rows.
    """

    def rule(name: str, otherwise: float = 0.0) -> np.ndarray:
        value = rules.get(name)
        return np.full(width, otherwise) if value is None else np.asarray(value, float)

    low = rule("lower", -np.inf)
    high = rule("upper", np.inf)
    both_ways = rule("increase_only") * rule("decrease_only") > 0
    yield both_ways, "is both increase_only and decrease_only; mark it frozen instead"
    yield low > high, "has its lower bound above its upper bound"
    no_whole_number = (rule("integer") > 0) & (np.ceil(low) > np.floor(high))
    yield no_whole_number, "is integer, but has no whole number between its bounds"
    grouped = np.isin(np.arange(width), list(chain(*rules.get("one_hot") or ())))
    yield grouped & (low > 0), "is one_hot, but has its lower bound above 0"
    yield grouped & (high < 1), "is one_hot, but has its upper bound below 1"


def index_groups(one_hot: Iterable[Iterable[int]]) -> tuple[tuple[int, ...], ...]:
    """Disjoint groups of feature indices."""
    try:
        groups = tuple(tuple(map(operator.index, group)) for group in one_hot)
    except TypeError:
        message = f"one_hot must be a list of index groups, as [(3, 4, 5)]; got {one_hot!r}"
        raise ValueError(message) from None
    seen: set[int] = set()
    for group in groups:
        if len(group) < 2 or min(group) < 0:
            raise ValueError(f"a one_hot group needs two or more indices from 0 up; got {group}")
        for index in group:
            if index in seen:
                raise ValueError(f"feature {index} is listed twice in one_hot")
            seen.add(index)
    return groups


def _bound(name: str, value: object) -> Array | None:
    if value is None:
        return None
    bound = _checks.floats(name, value)
    if bound.ndim != 1:
        raise ValueError(f"{name} must have shape (d,); got shape {bound.shape}")
    allowed = f"a number, or {-INWARD[name] * np.inf} for no bound"
    _checks.require(name, bound, allowed, lambda v: v * INWARD[name] < np.inf)
    return round_inwards(name, value)


def round_inwards(name: str, value: object) -> Array:
    """The "lower" or "upper" bounds in the working precision, none of them wider than `value`."""
    bound = _checks.floats(name, value)
    exact, stored = _checks.concrete(value), _checks.concrete(bound)
    if exact is None or stored is None:
        return bound
    inward = INWARD[name]
    return jnp.asarray(-inward * round_down(-inward * exact.astype(float), stored.dtype))


def _mask(name: str, value: object) -> np.ndarray | None:
    return None if value is None else _checks.mask(name, value)


def _sizes(rules: Rules) -> dict[str, int]:
    entries = {name: getattr(rules, name) for name in ("lower", "upper", *_MASKS)}
    return {name: len(entry) for name, entry in entries.items() if entry is not None}


def check_features(rules: Rules, num_features: int) -> None:
    for name, size in _sizes(rules).items():
        if size != num_features:
            raise ValueError(f"rules.{name} has {size} entries, but x has {num_features} features")
    check_groups(rules.one_hot, num_features)


def check_groups(groups: Iterable[Sequence[int]], num_features: int) -> None:
    for group in groups:
        if max(group) >= num_features:
            raise ValueError(f"one_hot names feature {max(group)}, but there are {num_features}")


def check_values(rules: Rules, x: Array) -> None:
    """Refuse rows that are not whole, or not one-hot, where the rules say that they are."""
    masks = feature_masks(rules, x.shape[1])
    known = _checks.concrete(x) if masks.discrete.any() else None
    if known is None:
        return
    allowed = "whole in its integer and one-hot features (so do not standardise those)"
    known = np.nan_to_num(known)  # Whether a value may be missing is for the model to say.
    _checks.require("x", known, allowed, lambda v: ~masks.discrete[np.newaxis] | (v == v.round()))
    for group in masks.groups:
        cells = known[:, group]
        broken = (cells < 0).any(axis=1) | (cells.sum(axis=1) > 1)
        if broken.any():
            row = int(np.argmax(broken))
            raise ValueError(f"features {group} are one_hot, but x[{row}] has {cells[row]} there")


class FeatureMasks(NamedTuple):
    """The static part of the rules, with every mask filled in.

    `integer`, `grouped` and `groups` cover only what can really change.
    """

    frozen: np.ndarray
    rising: np.ndarray
    falling: np.ndarray
    integer: np.ndarray
    grouped: np.ndarray
    groups: tuple[tuple[int, ...], ...]

    @property
    def discrete(self) -> np.ndarray:
        return self.integer | self.grouped


def feature_masks(rules: Rules, num_features: int) -> FeatureMasks:
    nowhere = np.zeros(num_features, bool)
    masks = [getattr(rules, name) for name in _MASKS]
    frozen, rising, falling, integer = (nowhere if mask is None else mask for mask in masks)
    groups = tuple(tuple(group) for group in rules.one_hot if not frozen[list(group)].all())
    grouped = np.isin(np.arange(num_features), [index for group in groups for index in group])
    return FeatureMasks(frozen, rising, falling, integer & ~frozen & ~grouped, grouped, groups)


def without_bounds(rules: Rules) -> Rules:
    """The rules for an accepted row's distance: all but bounds and directions."""
    kept = {name: getattr(rules, name) for name in ("frozen", "integer", "one_hot", "_locks")}
    return Rules(**kept, _row_masks=RowMasks(frozen=rules._row_masks.frozen))


def with_frozen(rules: Rules, features: Array) -> Rules:
    """With this mask frozen as well. It is not static, so another one compiles nothing."""
    masks = rules._row_masks
    frozen = features if masks.frozen is None else masks.frozen | features
    return with_fields(rules, _row_masks=masks._replace(frozen=frozen))


def with_integers(rules: Rules, whole: np.ndarray) -> Rules:
    """With the features in this mask kept whole as well."""
    if rules.integer is None:
        return with_fields(rules, integer=whole)
    spans = rules._spans
    if spans is not None:
        spans = tuple(np.where(whole & ~rules.integer, np.inf, spans).tolist())
    return with_fields(rules, integer=whole | rules.integer, _spans=spans)


def is_bounded(rules: Rules, num_features: int) -> bool:
    """Whether any feature that can move has a bound or a direction."""
    masks = feature_masks(rules, num_features)
    per_row = rules._row_masks
    limits = rules.lower, rules.upper, per_row.increase_only, per_row.decrease_only
    limited = any(limit is not None for limit in limits) or bool(rules._locks)
    return bool(np.any((limited | masks.rising | masks.falling) & ~masks.frozen))

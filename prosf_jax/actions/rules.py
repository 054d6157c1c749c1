"""What may change, and how far."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._pytree import STATIC, assign, record

_MASKS = ("frozen", "increase_only", "decrease_only", "integer")


class OwnMasks(NamedTuple):
    """Masks that only one row has, which are arrays and so cannot be static."""

    frozen: Array | None = None
    increase_only: Array | None = None
    decrease_only: Array | None = None


_NO_MASKS = OwnMasks()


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
    _own: OwnMasks = field(default=_NO_MASKS, repr=False)
    _spans: tuple[float, ...] | None = field(default=None, init=False, repr=False, metadata=STATIC)

    def __post_init__(self) -> None:
        given = {name: getattr(self, name) for name in ("lower", "upper")}
        assign(self, lower=_bound("lower", self.lower, 1), upper=_bound("upper", self.upper, -1))
        assign(self, **{name: _mask(name, getattr(self, name)) for name in _MASKS})
        assign(self, one_hot=index_groups(() if self.one_hot is None else self.one_hot))
        sizes = _sizes(self)
        if len(set(sizes.values())) > 1:
            found = ", ".join(f"{name} has {size}" for name, size in sizes.items())
            raise ValueError(f"every rule needs one entry per feature, but {found}")
        if self.lower is not None and self.upper is not None:
            low, high = _checks.concrete(given["lower"]), _checks.concrete(given["upper"])
            if low is not None and high is not None:
                _refuse(low > high, "has its lower bound above its upper bound")
                self._check_whole(low, high)
        if self.increase_only is not None and self.decrease_only is not None:
            both = self.increase_only & self.decrease_only
            _refuse(both, "is both increase_only and decrease_only; mark it frozen instead")
        for name, side, test in ("lower", "above", np.greater), ("upper", "below", np.less):
            bound = None if given[name] is None else _checks.concrete(given[name])
            if bound is not None:
                check_features(self, len(bound))
                level = 0 if name == "lower" else 1
                clash = feature_masks(self, len(bound)).grouped & test(bound, level)
                _refuse(clash, f"is one_hot, but has its {name} bound {side} {level}")

    def _check_whole(self, low: np.ndarray, high: np.ndarray) -> None:
        if self.integer is not None:
            spans = np.where(self.integer, np.floor(high) - np.ceil(low), 0)
            _refuse(spans < 0, "is integer, but has no whole number between its bounds")
            # The solver tries every value of a short range, so it must know the range statically.
            assign(self, _spans=tuple(spans.tolist()))


def index_groups(given: Iterable[Iterable[int]]) -> tuple[tuple[int, ...], ...]:
    """Disjoint groups of feature indices."""
    try:
        groups = tuple(tuple(map(operator.index, group)) for group in given)
    except TypeError:
        raise ValueError(
            f"one_hot must be a list of index groups, as [(3, 4, 5)]; got {given!r}"
        ) from None
    seen: set[int] = set()
    for group in groups:
        if len(group) < 2 or min(group) < 0:
            raise ValueError(f"a one_hot group needs two or more indices from 0 up; got {group}")
        for index in group:
            if index in seen:
                raise ValueError(f"feature {index} is listed twice in one_hot")
            seen.add(index)
    return groups


def _bound(name: str, given: object, inward: int) -> Array | None:
    if given is None:
        return None
    bound = _checks.floats(name, given)
    if bound.ndim != 1:
        raise ValueError(f"{name} must have shape (d,); got shape {bound.shape}")
    allowed = f"a number, or {-inward * np.inf} for no bound"
    _checks.require(name, bound, allowed, lambda v: v * inward < np.inf)
    return round_inwards(name, given, inward)


def round_inwards(name: str, given: object, inward: int) -> Array:
    """Bounds in the working precision, none of which is past the value that was asked for."""
    bound = _checks.floats(name, given)
    exact, stored = _checks.concrete(given), _checks.concrete(bound)
    if exact is None or stored is None:
        return bound
    inner = np.nextafter(stored, np.asarray(inward * np.inf, stored.dtype))
    return jnp.asarray(np.where(inward * stored < inward * exact.astype(float), inner, stored))


def _mask(name: str, given: object) -> np.ndarray | None:
    return None if given is None else _checks.mask(name, given)


def _refuse(broken: np.ndarray, reason: str) -> None:
    if broken.any():
        raise ValueError(f"feature {int(np.argmax(broken))} {reason}")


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
    return Rules(**kept, _own=OwnMasks(rules._own.frozen))


def with_frozen(rules: Rules, features: Array) -> Rules:
    """With this mask frozen as well. It is not static, so another one compiles nothing."""
    copy, own = jax.tree.map(lambda leaf: leaf, rules), rules._own.frozen
    assign(copy, _own=rules._own._replace(frozen=features if own is None else own | features))
    return copy


def with_integers(rules: Rules, whole: np.ndarray) -> Rules:
    copy = jax.tree.map(lambda leaf: leaf, rules)
    assign(copy, integer=whole if rules.integer is None else whole | rules.integer)
    if rules._spans is not None and rules.integer is not None:
        assign(copy, _spans=tuple(np.where(whole & ~rules.integer, np.inf, rules._spans).tolist()))
    return copy


def is_bounded(rules: Rules, num_features: int) -> bool:
    """Whether any feature that can move has a bound or a direction."""
    masks = feature_masks(rules, num_features)
    limits = rules.lower, rules.upper, rules._own.increase_only, rules._own.decrease_only
    limited = any(limit is not None for limit in limits) or bool(rules._locks)
    return bool(np.any((limited | masks.rising | masks.falling) & ~masks.frozen))

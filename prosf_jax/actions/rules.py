"""What may change, and how far."""

from dataclasses import KW_ONLY, field, fields

import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax import _checks
from prosf_jax._pytree import STATIC, assign, record

_MASKS = ("frozen", "increase_only", "decrease_only")


@record
class Rules:
    """Limits on a move. Each is optional and has one entry per feature.

    A row that starts outside its bounds may stay, or move towards them, but not further out.

    Attributes:
        lower: The least value of each feature, `-inf` for none.
        upper: The greatest value of each feature, `inf` for none.
        frozen: True where a feature cannot change.
        increase_only: True where it cannot fall.
        decrease_only: True where it cannot rise.

    The masks choose the solver, so they are static; the bounds are pytree leaves.
    """

    _: KW_ONLY
    lower: Array | np.ndarray | None = None
    upper: Array | np.ndarray | None = None
    frozen: np.ndarray | None = field(default=None, metadata=STATIC)
    increase_only: np.ndarray | None = field(default=None, metadata=STATIC)
    decrease_only: np.ndarray | None = field(default=None, metadata=STATIC)

    def __post_init__(self) -> None:
        given = {name: getattr(self, name) for name in ("lower", "upper")}
        assign(self, lower=_bound("lower", self.lower, 1), upper=_bound("upper", self.upper, -1))
        assign(self, **{name: _mask(name, getattr(self, name)) for name in _MASKS})
        sizes = _sizes(self)
        if len(set(sizes.values())) > 1:
            found = ", ".join(f"{name} has {size}" for name, size in sizes.items())
            raise ValueError(f"every rule needs one entry per feature, but {found}")
        if self.lower is not None and self.upper is not None:
            low, high = _checks.concrete(given["lower"]), _checks.concrete(given["upper"])
            if low is not None and high is not None:
                _refuse(low > high, "has its lower bound above its upper bound")
        if self.increase_only is not None and self.decrease_only is not None:
            both = self.increase_only & self.decrease_only
            _refuse(both, "is both increase_only and decrease_only; mark it frozen instead")


def _bound(name: str, given: object, inward: int) -> Array | None:
    if given is None:
        return None
    bound = _checks.floats(name, given)
    if bound.ndim != 1:
        raise ValueError(f"{name} must have shape (d,); got shape {bound.shape}")
    allowed = f"a number, or {-inward * np.inf} for no bound"
    _checks.require(name, bound, allowed, lambda v: v * inward < np.inf)
    exact, stored = _checks.concrete(given), _checks.concrete(bound)
    if exact is None or stored is None:
        return bound
    # Single precision must not round a bound outwards, past the value that was asked for.
    inner = np.nextafter(stored, np.asarray(inward * np.inf, stored.dtype))
    return jnp.asarray(np.where(inward * stored < inward * exact.astype(float), inner, stored))


def _mask(name: str, given: object) -> np.ndarray | None:
    if given is None:
        return None
    mask = _checks.concrete(given)
    if mask is None:
        raise TypeError(f"{name} chooses the solver and cannot be traced; build Rules outside jit")
    if mask.ndim != 1 or mask.dtype.kind not in "biuf" or not np.isin(mask, (0, 1)).all():
        raise ValueError(f"{name} must be a mask of shape (d,), True or False for each feature")
    return mask.astype(bool)


def _refuse(broken: np.ndarray, reason: str) -> None:
    if broken.any():
        raise ValueError(f"feature {int(np.argmax(broken))} {reason}")


def _sizes(rules: Rules) -> dict[str, int]:
    entries = {item.name: getattr(rules, item.name) for item in fields(rules)}
    return {name: len(entry) for name, entry in entries.items() if entry is not None}


def check_features(rules: Rules, num_features: int) -> None:
    for name, size in _sizes(rules).items():
        if size != num_features:
            raise ValueError(f"rules.{name} has {size} entries, but x has {num_features} features")


@record
class Box:
    """The interval that each feature of one row may move in.

    Attributes:
        low: The least values, `-inf` where there is no limit.
        high: The greatest values.
        free: False where the interval is known, without tracing, to be one point.
        bounded: Whether any free feature may have a limit.
    """

    low: Array
    high: Array
    free: np.ndarray = field(metadata=STATIC)
    bounded: bool = field(metadata=STATIC)

    def clip(self, point: Array) -> Array:
        """The nearest point in the box. Unlike `jnp.clip`, it keeps whole gradients at a tie."""
        inside = jnp.where(point <= self.low, self.low, point)
        return jnp.where(point >= self.high, self.high, inside)


def _filled(mask: np.ndarray | None, num_features: int) -> np.ndarray:
    return np.zeros(num_features, bool) if mask is None else mask


def is_bounded(rules: Rules, num_features: int) -> bool:
    """Whether the rules do more than freeze features."""
    frozen, rising, falling = (_filled(getattr(rules, name), num_features) for name in _MASKS)
    limited = rules.lower is not None or rules.upper is not None
    return bool(np.any((limited | rising | falling) & ~frozen))


def box_around(row: Array, rules: Rules) -> Box:
    """Where the rules let `row` go. The box always holds the row itself."""
    frozen, rising, falling = (_filled(getattr(rules, name), len(row)) for name in _MASKS)
    low = -jnp.inf if rules.lower is None else rules.lower
    high = jnp.inf if rules.upper is None else rules.upper
    return Box(
        jnp.where(frozen | rising | (row < low), row, low),
        jnp.where(frozen | falling | (row > high), row, high),
        ~frozen,
        is_bounded(rules, len(row)),
    )

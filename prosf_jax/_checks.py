"""Argument checks. Shapes are always checked, values only where they are not being traced."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax._execution.devices import is_key, local_rows
from prosf_jax._pytree import AnyArray

T = TypeVar("T")
Parameter = float | Array | np.ndarray
"""One number for everybody, or an array with one entry per agent."""


def concrete(value: object) -> np.ndarray | None:
    """The value on the host, or None inside a JAX transformation."""
    try:
        return local_rows(value)
    except jax.errors.TracerArrayConversionError:
        return None


def floats(name: str, value: object) -> Array:
    """`value` as a floating array of at least single precision."""
    array = _floating(value) if isinstance(value, Array) else host_floats(name, value)
    # Unlike `jnp.asarray`, this compiles nothing for a new shape. The copy keeps the result from
    # sharing memory with an array that the caller may change.
    return array if isinstance(array, Array) else jax.device_put(array, may_alias=False)


def host_floats(name: str, value: object) -> AnyArray:
    """As `floats`, but a NumPy array unless it is being traced."""
    try:
        known = concrete(value)
    except ValueError:
        if isinstance(value, Array):
            raise
        raise ValueError(f"{name} must be a rectangular array; its rows differ in length") from None
    if known is None:
        return _floating(jnp.asarray(value))
    if known.dtype == object and value is not None:
        with suppress(TypeError, ValueError):
            known = known.astype(float)
    if known.dtype.kind not in "biuf" and not jnp.issubdtype(known.dtype, jnp.floating):
        raise TypeError(f"{name} must hold real numbers; got {_short_repr(value)}")
    return _floating(known)


def _floating(array: AnyArray) -> AnyArray:
    dtype = array.dtype if jnp.issubdtype(array.dtype, jnp.floating) else np.dtype(float)
    dtype = jax.dtypes.canonicalize_dtype(dtype if dtype.itemsize >= 4 else np.float32)
    return array if array.dtype == dtype else array.astype(dtype)


def _short_repr(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"a {type(value).__name__}"


def require(name: str, value: object, allowed: str, holds: Callable[[AnyArray], ArrayLike]) -> None:
    """Refuse `value` unless `holds` is true of every entry, naming the first that fails."""
    known = concrete(value)
    if known is None:
        return
    failed = ~np.asarray(holds(known))
    if failed.any():
        index = tuple(int(i) for i in np.argwhere(failed)[0])
        place = f" at {name}{list(index)}" if index else ""
        raise ValueError(f"{name} must be {allowed}; got {float(known[index]):g}{place}")


def require_finite(name: str, value: object) -> None:
    require(name, value, "finite", np.isfinite)


def require_finite_or_missing(name: str, value: object) -> None:
    require(name, value, "finite, or NaN where it is missing", lambda v: ~np.isinf(v))


def parameter(
    name: str, value: object, *, low: float = 0.0, high: float = np.inf, closed: bool = False
) -> Parameter:
    """A scalar or per-agent number in (low, high], or in [low, high] if `closed`."""
    if len(shape := host_floats(name, value).shape) > 1:
        raise ValueError(
            f"{name} must be a number or have one entry per agent, shape (n,); got shape {shape}"
        )
    return bounded(name, value, low=low, high=high, closed=closed)


def bounded(
    name: str, value: object, *, low: float = 0.0, high: float = np.inf, closed: bool = False
) -> Parameter:
    """As `parameter`, in any shape."""
    is_number = isinstance(value, int | float | np.number)
    array: AnyArray = value if is_number else floats(name, value)
    if high < np.inf:
        allowed = f"in {'[' if closed else '('}{low:g}, {high:g}]"
    else:
        allowed = f"finite and {'at least' if closed else 'above'} {low:g}"
    above = np.greater_equal if closed else np.greater
    require(name, array, allowed, lambda v: np.isfinite(v) & above(v, low) & (v <= high))
    # A Python float prints well and takes the precision of whatever it meets.
    return float(array) if is_number else array


def number(name: str, value: object, *, high: float = np.inf) -> Parameter:
    """One number in [0, high]."""
    if shape := host_floats(name, value).shape:
        raise ValueError(f"{name} must be a single number; got shape {shape}")
    return parameter(name, value, high=high, closed=True)


def count(name: str, value: object, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}")
    return int(value)


def choice(name: str, value: object, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}")


def mask(name: str, value: object) -> np.ndarray:
    """True or False for each feature."""
    known = concrete(value)
    if known is None:
        raise TypeError(f"{name} chooses the solver and cannot be traced; build it outside jit")
    if known.ndim != 1 or known.dtype.kind not in "biuf" or not np.isin(known, (0, 1)).all():
        raise ValueError(f"{name} must be a mask of shape (d,), True or False for each feature")
    return known.astype(bool)


def rows(x: object, *, on_host: bool = False) -> Array:
    """`x` as an (n, d) floating array."""
    array = host_floats("x", x) if on_host else floats("x", x)
    if array.ndim != 2 or array.shape[1] == 0:
        raise ValueError(f"x must have shape (n, d), one row per agent; got shape {array.shape}")
    return array


def _one_per_row(name: str, value: object, num_rows: int, noun: str) -> AnyArray:
    array = host_floats(name, value)
    if array.shape != (num_rows,):
        raise ValueError(
            f"{name} must have shape ({num_rows},), one {noun} per row; got {array.shape}"
        )
    return array


def labels(y: object, num_rows: int, name: str = "y") -> Array:
    """`y` as a boolean array, true where the label is favourable; on the host unless traced."""
    array = _one_per_row(name, y, num_rows, "label")
    if num_rows == 0:
        raise ValueError(f"the data and {name} have no rows")
    require(name, array, "1 (favourable) or 0", lambda v: (v == 0) | (v == 1))
    return array == 1


def unless_mislabelled(y: object, result: T) -> T:
    """`result`; or NaN, also as its gradient, if traced labels that `labels` let by are wrong."""
    if concrete(y) is not None:
        return result
    traced = jnp.asarray(y)
    return nan_unless(jnp.all((traced == 0) | (traced == 1)), result)


def nan_unless(is_valid: Array | None, result: T) -> T:
    """For a check that tracing kept from raising. None means that there was none."""
    if is_valid is None:
        return result
    return jax.tree.map(lambda leaf: leaf * jnp.where(is_valid, 1.0, jnp.nan), result)


def weights(sample_weight: object, num_rows: int) -> AnyArray | None:
    """One number for each row, on the host unless traced; or None."""
    if sample_weight is None:
        return None
    array = _one_per_row("sample_weight", sample_weight, num_rows, "weight")
    require("sample_weight", array, "finite and at least 0", lambda v: np.isfinite(v) & (v >= 0))
    if isinstance(array, np.ndarray) and not array.any():
        raise ValueError("sample_weight is zero for every row")
    return array


def optional_key(key: object, purpose: str) -> Array:
    """As `random_key`, with seed 0 for None."""
    return jax.random.key(0) if key is None else random_key(key, purpose)


def random_key(key: object, purpose: str) -> Array:
    """`key` as a typed PRNG key, with `purpose` saying why one is needed."""
    if isinstance(key, Array):
        if is_key(key) and key.shape == ():
            return key
        if key.dtype == jnp.uint32 and key.ndim == 1:
            return jax.random.wrap_key_data(key)
    raise ValueError(
        f"key must be one PRNG key, such as jax.random.key(0), {purpose}; got {_short_repr(key)}"
    )

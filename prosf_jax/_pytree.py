"""Frozen dataclasses that are pytrees and check their arguments only when a person builds them."""

import copy
import dataclasses
from collections.abc import Callable, Hashable, Iterable
from types import ModuleType
from typing import Any, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

T = TypeVar("T")
PyTree = Any
"""A pytree whose type the caller chooses, such as a model."""
AnyArray = Any
"""A NumPy or a JAX array. Which one often depends on whether it is being traced."""
ArrayMap = Callable[[AnyArray], Any]

STATIC = {"static": True}
"""Field metadata for a value that shapes the compiled program instead of flowing through it."""


class _Mask(tuple[bool, ...]):
    """A static boolean array in a form that JAX can hash."""


def _hashable(value: Hashable | np.ndarray) -> Hashable:
    return _Mask(value.tolist()) if isinstance(value, np.ndarray) else value


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def record(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass and a pytree.

    `jax.tree_util.register_dataclass` calls the constructor on every unflatten, so a range check
    would refuse a gradient (a negative `kappa`) or an `in_axes` tree. This one bypasses it.
    """
    fields = dataclasses.fields(dataclasses.dataclass(frozen=True, eq=False)(cls))  # type: ignore[arg-type]
    static = [field.name for field in fields if field.metadata.get("static")]
    dynamic = [field.name for field in fields if field.name not in static]

    def flatten(self: T) -> tuple[list[tuple[Any, PyTree]], tuple[Hashable, ...]]:
        children = [(jax.tree_util.GetAttrKey(name), getattr(self, name)) for name in dynamic]
        return children, tuple(_hashable(getattr(self, name)) for name in static)

    def unflatten(hashables: tuple[Hashable, ...], children: Iterable[PyTree]) -> T:
        self = object.__new__(cls)
        constants = [np.array(value) if isinstance(value, _Mask) else value for value in hashables]
        assign(self, **dict(zip(dynamic + static, [*children, *constants], strict=True)))
        return self

    jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)
    return cls


def assign(self: object, **values: object) -> None:
    """Set fields of a frozen record while it is being built."""
    for name, value in values.items():
        object.__setattr__(self, name, value)


def with_fields(original: T, /, **values: object) -> T:
    """As `dataclasses.replace`, but without calling the constructor and so without its checks."""
    changed = copy.copy(original)
    assign(changed, **values)
    return changed


def cast(tree: T, dtype: DTypeLike) -> T:
    """Give every floating leaf the same dtype, so that none promotes the others."""

    def convert(leaf: jax.Array) -> jax.Array:
        if not jnp.issubdtype(jnp.result_type(leaf), jnp.floating):
            return leaf
        if isinstance(leaf, jax.Array):
            return jnp.asarray(leaf, dtype)
        return jax.device_put(np.array(leaf, dtype))

    return jax.tree.map(convert, tree)


def map_vectors(function: ArrayMap, tree: T) -> T:
    """Apply `function` to the leaves that are not scalars, and so have one entry per row."""
    return jax.tree.map(lambda leaf: function(leaf) if getattr(leaf, "ndim", 0) else leaf, tree)


def select(condition: AnyArray, chosen: T, otherwise: T, xp: ModuleType = jnp) -> T:
    """`where` over two trees, with `condition` running along the leading axes of each leaf."""

    def pick(a: jax.Array, b: jax.Array) -> jax.Array:
        trailing = max(xp.ndim(a), xp.ndim(b)) - condition.ndim
        return xp.where(condition.reshape(condition.shape + (1,) * trailing), a, b)

    return jax.tree.map(pick, chosen, otherwise)


def as_pytree(name: str, function: T) -> T:
    """A callable in a form that passes through `jit`: as it is, if it is a pytree already."""
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"{name} must be a function or a callable pytree; got {function!r}")
    return jax.tree_util.Partial(function) if is_leaf(function) else function  # type: ignore[return-value]


def is_leaf(value: object) -> bool:
    """Whether JAX cannot see inside it, as with a plain function or an unregistered class."""
    return any(leaf is value for leaf in jax.tree.leaves(value))


def require_pytree(value: object) -> None:
    if is_leaf(value):
        advice = "decorate it with jax.tree_util.register_dataclass"
        raise TypeError(f"{type(value).__name__} must be a pytree; {advice}")

"""Plain functions may read variables that change, which `jit` would see only on its first call."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from prosf_jax import _checks
from prosf_jax._execution.devices import is_key
from prosf_jax._pytree import as_pytree

T = TypeVar("T")


@dataclass(frozen=True)
class _Versioned:
    """A function that equals itself only while it computes the same thing."""

    function: Callable[..., Any]
    version: object

    def __call__(self, *arguments: object, **keywords: object) -> Any:  # noqa: ANN401
        return self.function(*arguments, **keywords)


def up_to_date(name: str, function: T, *arguments: object, **keywords: object) -> T:
    """`function` as a pytree that is compiled again if what it does with such arguments changes."""
    tree = as_pytree(name, function)
    if not any(map(_is_partial, jax.tree.leaves(tree, is_leaf=_is_partial))):
        return tree
    version = _version(tree, arguments, keywords)

    def versioned(node: object) -> object:
        if not isinstance(node, Partial):
            return node
        inner = node.func.function if isinstance(node.func, _Versioned) else node.func
        return Partial(_Versioned(inner, version), *node.args, **node.keywords)

    return jax.tree.map(versioned, tree, is_leaf=_is_partial)


def _is_partial(node: object) -> bool:
    return isinstance(node, Partial)


def _version(tree: object, arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
    """A digest of its operations, and of the arrays that it reads."""
    call = jax.make_jaxpr(lambda function, given, named: function(*given, **named))
    program = call(tree, arguments, keywords)
    digest = hashlib.sha256(str(program).encode())
    for constant in program.consts:
        is_random = isinstance(constant, jax.Array) and is_key(constant)
        value = _checks.concrete(jax.random.key_data(constant) if is_random else constant)
        if value is None:
            return object()  # It reads a tracer, so no other call can share its program.
        digest.update(value.tobytes())
    return digest.digest()


@jax.jit
def _call(function: Callable[..., T], *arguments: object) -> T:
    return function(*arguments)


def result_shape(function: Callable[..., Any], *arguments: object) -> Any:  # noqa: ANN401
    """As `jax.eval_shape`, for a callable pytree. Each kind of call is traced only once."""
    return _call.eval_shape(function, *arguments)


def score_dtype(model: Callable[..., Any], *inputs: object, shape: tuple, promise: str) -> np.dtype:
    """The precision of a model's scores, which must be floating and have this shape."""
    score = result_shape(model, *inputs)
    if getattr(score, "shape", None) != shape or not jnp.issubdtype(score.dtype, jnp.floating):
        raise ValueError(f"{promise}; got {score}")
    return score.dtype

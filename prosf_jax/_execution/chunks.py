"""Loops inside a compiled program, whose body is compiled once."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._execution.devices import is_traced
from prosf_jax._pytree import select

T = TypeVar("T")


def even_chunks(count: int, most: int) -> Array:
    """The numbers below `count`, in equal rows of at most `most`. The last one is the padding."""
    chunks = -(-count // max(most, 1))
    return jnp.minimum(jnp.arange(count + -count % chunks), count - 1).reshape(chunks, -1)


def map_chunks(function: Callable[[Array], T], count: int, most: int) -> T:
    """`function(indices)` for all `count` rows, at most `most` at a time, which bounds memory."""
    return _rows(jax.lax.map(function, even_chunks(count, most)), slice(count))


def map_where(
    function: Callable[[Array], T],
    wanted: Array,
    otherwise: T,
    size: int,
    *,
    gradient: Literal["stored", "recomputed", "none"] = "stored",
) -> T:
    """`function(indices)` in the `wanted` rows, `size` at a time. No work is spent on the others.

    `gradient` says what becomes of the values that one needs. Only a loop with "none" can stop
    early, and so also saves work under `vmap`.
    """
    count = len(wanted)
    size = min(size, count)
    (order,) = jnp.nonzero(wanted, size=count + -count % size, fill_value=count)
    chunks, blank = (
        order.reshape(-1, size),
        jax.tree.map(lambda a: jnp.zeros_like(a[:size]), otherwise),
    )

    def solve(index: Array) -> T:
        return function(jnp.where(index < count, index, index[0]))

    def update(chunk: Array, results: T) -> T:
        index = chunks[chunk]
        solved = jax.lax.stop_gradient(solve(index))  # A closure can bring in tangents.
        return jax.tree.map(lambda old, new: old.at[index].set(new, mode="drop"), results, solved)

    def solve_if_wanted(index: Array) -> T:
        return jax.lax.cond(index[0] < count, solve, lambda _: blank, index)

    if gradient == "none":
        return jax.lax.fori_loop(0, -(-wanted.sum() // size), update, otherwise)
    each = jax.checkpoint(solve_if_wanted) if gradient == "recomputed" else solve_if_wanted
    return select(wanted, _rows(jax.lax.map(each, chunks), jnp.cumsum(wanted) - 1), otherwise)


def _rows(chunks: T, index: Array | slice) -> T:
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[index], chunks)


def map_alike(
    function: Callable[[Any], T], items: Sequence[Any], *, vectorise: bool = False
) -> list[T]:
    """`function` of each item, compiled once for neighbours that differ only in their numbers.

    On their own, such calls share a program anyway. Inside a larger program each would be a copy,
    so there they are stacked, and go through one loop, or with `vectorise` through `vmap`.
    """
    if not is_traced():
        return [function(item) for item in items]
    results = []
    for _, group in groupby(items, _signature):
        alike = list(group)
        if len(alike) == 1:
            results.append(function(alike[0]))
            continue
        stack = jax.tree.map(lambda *leaves: jnp.stack(leaves), *alike)
        found = jax.vmap(function)(stack) if vectorise else jax.lax.map(function, stack)
        results += [jax.tree.map(itemgetter(index), found) for index in range(len(alike))]
    return results


def _signature(tree: object) -> object:
    leaves, structure = jax.tree.flatten(tree)
    return structure, [jnp.shape(leaf) for leaf in leaves]

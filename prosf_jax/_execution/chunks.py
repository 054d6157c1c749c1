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
    """The numbers below `count`, in equal rows of at most `most`, padded with the last number."""
    chunks = -(-count // max(most, 1))
    return jnp.minimum(jnp.arange(count + -count % chunks), count - 1).reshape(chunks, -1)


def map_chunks(function: Callable[[Array], T], count: int, most: int) -> T:
    """`function(indices)` for all `count` rows, at most `most` at a time, which bounds memory."""
    return _unchunk(jax.lax.map(function, even_chunks(count, most)), slice(count))


def map_where(
    function: Callable[[Array], T],
    wanted: Array,
    otherwise: T,
    size: int,
    *,
    gradient: Literal["stored", "recomputed", "none"] = "stored",
) -> T:
    """`function(indices)` in the `wanted` rows, `size` at a time. No work is spent on the others.

    `gradient` says whether the intermediate values that a gradient needs are stored or recomputed.
    With "none" there is no gradient, and the loop can stop early, which also saves work in `vmap`.
    """
    count = len(wanted)
    size = min(size, count)
    # The wanted rows come first. An index of `count` is padding.
    (order,) = jnp.nonzero(wanted, size=count + -count % size, fill_value=count)
    chunks = order.reshape(-1, size)
    blank = jax.tree.map(lambda leaf: jnp.zeros_like(leaf[:size]), otherwise)

    def solve(index: Array) -> T:
        return function(jnp.where(index < count, index, index[0]))

    def update(chunk: Array, results: T) -> T:
        index = chunks[chunk]
        solved = jax.lax.stop_gradient(solve(index))  # A closure can bring in tangents.
        return jax.tree.map(lambda old, new: old.at[index].set(new, mode="drop"), results, solved)

    def solve_or_skip(index: Array) -> T:
        return jax.lax.cond(index[0] < count, solve, lambda _: blank, index)

    if gradient == "none":
        return jax.lax.fori_loop(0, -(-wanted.sum() // size), update, otherwise)
    body = jax.checkpoint(solve_or_skip) if gradient == "recomputed" else solve_or_skip
    return select(wanted, _unchunk(jax.lax.map(body, chunks), jnp.cumsum(wanted) - 1), otherwise)


def _unchunk(chunks: T, index: Array | slice) -> T:
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[index], chunks)


def varying_like(start: T, by_row: Array) -> T:
    """The first state of a loop, unchanged, but batched by every `vmap` that batches `by_row`.

    Otherwise `vmap` traces the loop's body again and again to learn which parts of the state vary,
    and that multiplies through nested loops. XLA removes the selection.
    """
    either = by_row.sum() > 0
    return jax.tree.map(lambda leaf: jax.lax.select(either, leaf, leaf), start)


def map_alike(function: Callable[[Any], T], trees: Sequence, *, vectorise: bool = False) -> list[T]:
    """`function` of each tree, compiled once for neighbours that differ only in their numbers.

    Outside `jit`, such calls share a program anyway. Inside a larger program each would be a copy,
    so there they are stacked, and go through one loop, or with `vectorise` through `vmap`.
    """
    if not is_traced():
        return [function(tree) for tree in trees]
    results = []
    for _, group in groupby(trees, _signature):
        alike = list(group)
        if len(alike) == 1:
            results.append(function(alike[0]))
            continue
        inputs = jax.tree.map(lambda *leaves: jnp.stack(leaves), *alike)
        outputs = jax.vmap(function)(inputs) if vectorise else jax.lax.map(function, inputs)
        results += [jax.tree.map(itemgetter(index), outputs) for index in range(len(alike))]
    return results


def _signature(tree: object) -> object:
    leaves, structure = jax.tree.flatten(tree)
    return structure, [jnp.shape(leaf) for leaf in leaves]

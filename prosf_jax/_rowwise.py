"""Things that differ from row to row: a cost, a set of rules, or a model as one node sees it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from prosf_jax._pytree import ArrayMap, PyTree

T = TypeVar("T")


class RowWise(ABC):
    """A pytree that holds one value for each of n rows, all of the same structure."""

    @abstractmethod
    def _of(self, index: Array | int) -> PyTree:
        """One row's value."""

    @abstractmethod
    def _map_rows(self, function: ArrayMap) -> Self:
        """With `function` applied to every array that has one entry per row."""


def of_row(value: object, index: Array | int = 0) -> PyTree:
    """That row's value, or `value` itself if all share it. Any row will do to ask its structure."""
    return value._of(index) if isinstance(value, RowWise) else value


def map_own_rows(function: ArrayMap, value: T) -> T:
    return value._map_rows(function) if isinstance(value, RowWise) else value


def vmap_rows(function: Callable[..., T], values: tuple[object, ...], *arrays: PyTree) -> T:
    """Call `function` for each row, on that row's `values` and then its entries of `arrays`."""

    def for_row(index: Array, *entries: object) -> T:
        return function(*(of_row(value, index) for value in values), *entries)

    return jax.vmap(for_row)(jnp.arange(len(arrays[0])), *arrays)

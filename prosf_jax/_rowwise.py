"""Things that differ from row to row: a cost, a set of rules, or a model as one node sees it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

T = TypeVar("T")


class RowWise(ABC):
    """A pytree that holds one value for each of n rows, all of the same structure."""

    @abstractmethod
    def _of(self, index: Array | int) -> Any:  # noqa: ANN401
        """One row's value."""

    @abstractmethod
    def _map_rows(self, function: Callable[[Any], Any]) -> Self:
        """With `function` applied to every array that has one entry per row."""


def of_row(value: object, index: Array | int = 0) -> Any:  # noqa: ANN401
    """That row's value, or `value` itself if all share it. Any row will do to ask its structure."""
    return value._of(index) if isinstance(value, RowWise) else value


def map_own_rows(function: Callable[[Any], Any], value: T) -> T:
    return value._map_rows(function) if isinstance(value, RowWise) else value


def vmap_rows(function: Callable[..., T], values: tuple[object, ...], *arrays: Any) -> T:  # noqa: ANN401
    """For each row, `function(*its own values, *its entries of arrays)`."""

    def one(index: Array, *entries: object) -> T:
        return function(*(of_row(value, index) for value in values), *entries)

    return jax.vmap(one)(jnp.arange(len(arrays[0])), *arrays)

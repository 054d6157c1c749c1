"""The scorecard: so many points for the bin that each feature falls in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._numerics import dot
from prosf_jax._pytree import STATIC, assign, record
from prosf_jax.models.model import check_width
from prosf_jax.models.stepwise import Stepwise


@record
class Binned(Stepwise):
    """`bias` plus the points of each feature's bin, accepted when that is at least 0.

    Args:
        edges: For each feature, its rising edges. A bin is `[a, b)`, and the outer two are open.
        points: For each feature, one more entry than it has edges.
        bias: Added to every score.
        missing: Each feature's points for NaN. Without it, a NaN is an error.
        special: For each feature, a dictionary from codes that are not quantities to their points.

    Nobody moves to or from a missing value or a special code. Training changes only the points.

    Examples:
        >>> edges, points = [[30.0, 50.0], [1.0]], [[0, 10, 25], [5, -20]]
        >>> card = Binned(edges, points, -12, special=[{-9: 3}, {}])
        >>> card([[50.0, 0.0], [-9.0, 0.0]]).tolist()
        [18.0, -4.0]
    """

    bias: Array
    missing: Array | None
    _edges: Array  # Those of all features, end to end, as are the points.
    _points: Array
    _special_points: Array
    _slopes: Array | None  # Points per unit, for features that have no edges.
    _counts: tuple[int, ...] = field(metadata=STATIC)  # How many edges each feature has.
    _codes: tuple[tuple[int, float], ...] = field(metadata=STATIC)  # Pairs of feature and code.

    def __init__(
        self,
        edges: Iterable[ArrayLike | Sequence[float]],
        points: Iterable[ArrayLike | Sequence[float]],
        bias: ArrayLike,
        *,
        missing: ArrayLike | Sequence[float] | None = None,
        special: Iterable[Mapping[float, Any]] | None = None,
    ) -> None:
        edge_lists = _per_feature("edges", edges)
        point_lists = _per_feature("points", points)
        tables = [{}] * len(edge_lists) if special is None else list(special)
        if not len(edge_lists) == len(point_lists) == len(tables) or not edge_lists:
            raise ValueError(
                "edges, points and special need one entry per feature; "
                f"got {len(edge_lists)}, {len(point_lists)} and {len(tables)}"
            )
        for index, (cuts, values) in enumerate(zip(edge_lists, point_lists, strict=True)):
            if len(values) != len(cuts) + 1:
                raise ValueError(
                    f"feature {index} has {len(cuts)} edges, so it needs {len(cuts) + 1} points; "
                    f"got {len(values)}"
                )
            name = f"edges[{index}]"
            _checks.require(name, cuts, "rising", lambda v: np.diff(v, prepend=-np.inf) > 0)
        assign(self, _points=jnp.concatenate(point_lists), _slopes=None)
        dtype = self._points.dtype
        bias = _checks.floats("bias", bias)
        missing = None if missing is None else _checks.floats("missing", missing).astype(dtype)
        if bias.ndim or (missing is not None and missing.shape != (len(edge_lists),)):
            raise ValueError("bias must be a single number, and missing one for each feature")
        coded = jnp.asarray([value for table in tables for value in table.values()], dtype)
        for name, numbers in ("bias", bias), ("missing", missing), ("special", coded):
            _checks.require_finite(name, 0 if numbers is None else numbers)
        codes = tuple((index, float(code)) for index, table in enumerate(tables) for code in table)
        assign(self, bias=bias.astype(dtype), missing=missing, _special_points=coded, _codes=codes)
        assign(self, _edges=jnp.concatenate(edge_lists).astype(dtype))
        assign(self, _counts=tuple(map(len, edge_lists)))

    @property
    def edges(self) -> list[Array]:
        return jnp.split(self._edges, np.cumsum(self._counts)[:-1])

    @property
    def points(self) -> list[Array]:
        return jnp.split(self._points, np.cumsum(np.add(self._counts, 1))[:-1])

    def __call__(self, row: ArrayLike) -> Array:
        """The score of one row, or of each row of a matrix."""
        row = jnp.asarray(row)
        check_width(row, self._width)
        return jnp.vectorize(self._score, signature="(d)->()")(row.astype(self.bias.dtype))

    def _score(self, row: Array) -> Array:
        linear = 0.0 if self._slopes is None else dot(jnp.nan_to_num(row), self._slopes)
        return self._feature_points(row).sum() + linear + self.bias

    def _feature_points(self, row: Array) -> Array:
        edges, table = self._table(np.arange(self._width))
        bins = jnp.sum(row[:, np.newaxis] >= edges, axis=1)
        points = jnp.take_along_axis(table, bins[:, np.newaxis], axis=1, mode="clip")[:, 0]
        for (index, code), value in zip(self._codes, self._special_points, strict=True):
            points = jnp.where((np.arange(self._width) == index) & (row == code), value, points)
        return jnp.where(jnp.isnan(row), jnp.nan if self.missing is None else self.missing, points)

    def _nearest_edges(self, row: Array) -> Array:
        """For each feature, the edge that is nearest to it, or 0 if it has none."""
        edges, _ = self._table(np.arange(self._width))
        edges = jnp.column_stack([edges, jnp.full_like(row, jnp.inf)])
        nearest = jnp.argmin(jnp.abs(edges - row[:, np.newaxis]), axis=1)
        return jnp.nan_to_num(edges[np.arange(self._width), nearest], posinf=0)

    def _table(self, features: np.ndarray) -> tuple[Array, Array]:
        """These features' edges, padded with infinity, and their points, padded with the last."""
        counts = np.array(self._counts)[features, np.newaxis]
        first = (np.cumsum(self._counts) - self._counts)[features, np.newaxis]
        places = np.arange(counts.max(initial=0) + 1)[np.newaxis]
        edges = jnp.append(self._edges, jnp.inf)[np.where(places < counts, first + places, -1)]
        points = self._points[first + features[:, np.newaxis] + np.minimum(places, counts)]
        return edges[:, :-1], points

    @property
    def _width(self) -> int:
        return len(self._counts)

    def _held(self, row: Array) -> Array:
        held = jnp.isnan(row)
        for index, code in self._codes:
            held |= (np.arange(self._width) == index) & (row == code)
        return held


def _per_feature(name: str, lists: Iterable[object]) -> list[Array]:
    try:
        arrays = [_checks.host_floats(f"{name}[{i}]", numbers) for i, numbers in enumerate(lists)]
    except TypeError as error:
        raise TypeError(f"{name} must have a list of numbers for each feature: {error}") from None
    for index, array in enumerate(arrays):
        if array.ndim != 1:
            raise ValueError(f"{name}[{index}] must be a list of numbers; got shape {array.shape}")
        _checks.require_finite(f"{name}[{index}]", array)
    return arrays

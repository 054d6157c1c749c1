"""A cost, or rules, that differ from row to row."""

from collections.abc import Callable, Iterator
from dataclasses import field
from itertools import chain
from operator import itemgetter
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._pytree import STATIC, PyTree, as_pytree, assign, is_leaf, record, with_fields
from prosf_jax._rowwise import RowWise
from prosf_jax.actions.mahalanobis import Mahalanobis, Squared, diagonal_if_possible
from prosf_jax.actions.prices import Switching, WeightedL1
from prosf_jax.actions.rules import INWARD, RowMasks, Rules, round_inwards, violations

Arguments = dict[int | str, Any]
"""The arguments of a call, by position or by name."""
_Builder = Callable[[Array], PyTree]  # From the index of a row to its cost or rules.


@record
class PerRow(RowWise):
    """Row i gets `kind(*arguments, **options)`, with entry i of each array that has one per row.

    `kind` is a cost or `Rules`. The array with the most axes gives the number of rows, n. Any other
    array of length n is divided likewise, and the rest are shared. In `Rules`, `WeightedL1` and
    `Switching`, a vector is always shared. The classifier sees none of this.

    Index it as an array: `[3]` is that row's cost, and `[indices]` is a `PerRow` of those rows.

    Examples:
        >>> cost = PerRow(WeightedL1, [[1.0, 1.0], [5.0, 1.0]])
        >>> float(cost[1](jnp.zeros(2), jnp.ones(2)))
        6.0
    """

    _varying: list[Array | None]  # Each leaf is in one of these two lists, and None in the other.
    _shared: list[np.ndarray | None]
    _structure: Any = field(metadata=STATIC)

    def __init__(self, kind: Callable[..., Any], /, *arguments: object, **options: object) -> None:
        if not callable(kind) or not (isinstance(kind, type) or is_leaf(kind)):
            raise TypeError(
                "PerRow takes a class and its arguments, as PerRow(Mahalanobis, metrics); "
                f"got {type(kind).__name__}"
            )
        passed: Arguments = dict(enumerate(arguments)) | options
        varying, count = _varying_arguments(kind, passed)
        shared = {name: value for name, value in passed.items() if name not in varying}
        _check_extreme_rows(kind, shared, varying, count)
        builder = _rules_builder if kind is Rules else _builder
        self._stack(builder(kind, shared, varying), count)

    def __len__(self) -> int:
        return len(jax.tree.leaves(self._varying)[0])

    def __iter__(self) -> Iterator[PyTree]:
        return map(self._of, range(len(self)))

    def __getitem__(self, index: ArrayLike | slice | list[int]) -> PyTree:
        index = np.asarray(index) if isinstance(index, list) else index
        if isinstance(index, int | np.integer) and not -len(self) <= index < len(self):
            raise IndexError(f"row {index} is not among the {len(self)} of this PerRow")
        if not isinstance(index, slice) and np.ndim(index) == 0:
            return self._of(index)  # type: ignore[arg-type]
        return self._map_rows(lambda leaf: jnp.asarray(leaf)[index])

    def _of(self, index: Array | int) -> PyTree:
        pairs = zip(self._varying, self._shared, strict=True)
        leaves = [shared if varying is None else varying[index] for varying, shared in pairs]
        return jax.tree.unflatten(self._structure, leaves)

    def _map_rows(self, function: Callable[[Array], Array]) -> Self:
        return with_fields(self, _varying=jax.tree.map(function, self._varying))

    def _stack(self, build: _Builder, count: int) -> Self:
        """Hold `build(index)` of every row. A leaf that does not depend on it is kept once."""

        def varying_leaves(index: Array) -> list[Array | None]:
            leaves, structure = jax.tree.flatten(build(index))
            shared = [_checks.concrete(leaf) for leaf in leaves]  # The rest are traced by `vmap`.
            assign(self, _shared=shared, _structure=structure)
            pairs = zip(leaves, shared, strict=True)
            return [leaf if known is None else None for leaf, known in pairs]

        assign(self, _varying=jax.vmap(varying_leaves)(jnp.arange(count)))
        if not jax.tree.leaves(self._varying):
            raise TypeError(
                "what PerRow builds must be a pytree that holds its arguments; decorate the class "
                "with jax.tree_util.register_dataclass, or return a jax.tree_util.Partial"
            )
        return self


def map_each(function: Callable[[PyTree], PyTree], value: PyTree) -> PyTree:
    """`function` of a shared cost or rules, or of each row's."""
    if not isinstance(value, PerRow):
        return function(value)
    return object.__new__(PerRow)._stack(lambda index: function(value._of(index)), len(value))


def check_length(name: str, value: object, num_rows: int) -> None:
    if isinstance(value, PerRow) and len(value) != num_rows:
        raise ValueError(
            f"{name} is a PerRow of {len(value)} rows, but x has {num_rows}; "
            f"pick its rows as those of x were picked, as in {name}[rows]"
        )


def _varying_arguments(kind: Callable, passed: Arguments) -> tuple[Arguments, int]:
    """The arguments that have an entry for each row, and the number of rows."""
    if kind is Rules and np.ndim(passed.get("integer", ())) > 1:
        raise ValueError("integer says what a feature is, so it must be the same for every row")
    least_axes = 2 if kind in (Rules, WeightedL1, Switching) else 1
    arrays = {
        name: value if isinstance(value, PerRow) else _as_array(name, value)
        for name, value in passed.items()
        if name != "one_hot" and (isinstance(value, PerRow | list) or hasattr(value, "shape"))
    }
    axes = {name: getattr(value, "ndim", 2) for name, value in arrays.items()}
    if max(axes.values(), default=0) < least_axes:
        raise ValueError("PerRow needs an argument with one entry per row, as of shape (n, d)")
    count = len(arrays[max(axes, key=axes.__getitem__)])
    candidates = {name: arrays[name] for name in arrays if axes[name] >= least_axes}
    lengths = sorted({len(value) for value in candidates.values()})
    if 0 in lengths or (least_axes == 2 and len(lengths) > 1):
        raise ValueError(f"PerRow's arguments need equally many rows, not none; got {lengths}")
    return {name: value for name, value in candidates.items() if len(value) == count}, count


def _as_array(name: int | str, value: object) -> Array | np.ndarray:
    """On the host and in its original precision, unless it is traced."""
    floats = _checks.host_floats(name if isinstance(name, str) else f"argument {name + 1}", value)
    return np.asarray(value) if isinstance(floats, np.ndarray) else floats


def _call(kind: Callable, arguments: Arguments) -> PyTree:
    positions = sorted(name for name in arguments if isinstance(name, int))
    keywords = {name: value for name, value in arguments.items() if isinstance(name, str)}
    return kind(*(arguments[position] for position in positions), **keywords)


def _builder(kind: Callable, shared: Arguments, varying: Arguments) -> _Builder:
    if kind in (Mahalanobis, Squared):
        varying = {
            name: diagonal_if_possible(m) if np.ndim(m) == 3 else m for name, m in varying.items()
        }
    on_device = {name: jax.tree.map(jnp.asarray, values) for name, values in varying.items()}

    def build(index: Array) -> PyTree:
        entries = {name: values[index] for name, values in on_device.items()}
        return as_pytree("what PerRow builds", _call(kind, shared | entries))

    return build


def _rules_builder(kind: Callable, shared: Arguments, varying: Arguments) -> _Builder:
    """A shared mask is static, so one that varies has to go into `RowMasks` instead."""
    bounds = {name: round_inwards(name, varying[name]) for name in INWARD if name in varying}
    masks = {name: jnp.asarray(varying[name], bool) for name in RowMasks._fields if name in varying}
    if isinstance(varying.get("frozen"), np.ndarray):  # What nobody can change needs no search.
        shared = shared | {"frozen": varying["frozen"].all(axis=0)}
    arrays = bounds | {"_row_masks": RowMasks(**masks)}
    return lambda index: _call(kind, shared | jax.tree.map(itemgetter(index), arrays))


def _check_extreme_rows(kind: Callable, shared: Arguments, varying: Arguments, count: int) -> None:
    """Build the rows that would be refused if any is, so that `kind` makes its own checks."""
    if any(_checks.concrete(leaf) is None for leaf in jax.tree.leaves(list(varying.values()))):
        return
    arrays = [values for values in varying.values() if not isinstance(values, PerRow)]
    risks = _risks(kind, arrays)
    if kind is Rules:
        risks = chain(risks, _rule_violations(shared | varying, arrays[0].shape))
    extremes = (np.argmax(risk.reshape(count, -1).max(axis=1)) for risk in risks)
    for row in sorted({0, *map(int, extremes)}):
        try:
            _call(kind, shared | {name: values[row] for name, values in varying.items()})
        except ValueError as error:
            raise ValueError(f"in row {row} of PerRow, {error}") from None


def _risks(kind: object, arrays: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Arrays, with rows on axis 0, in which the greatest entry or a NaN may be an error."""
    for array in (values.astype(float) for values in arrays):
        yield from (array, -array)
        if kind in (Mahalanobis, Squared) and array.ndim == 3 and array.shape[1] == array.shape[2]:
            yield np.abs(array - array.swapaxes(1, 2))
            yield -np.linalg.eigvalsh(np.nan_to_num(array, posinf=0, neginf=0))


def _rule_violations(arguments: Arguments, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """For each check that `Rules` makes, the rows and features that fail it."""
    widths = {np.shape(value)[-1:] for name, value in arguments.items() if name != "one_hot"}
    if not widths <= {(), shape[1:]}:
        return  # Building row 0 reports that.
    for broken, _ in violations(arguments, shape[-1]):
        yield np.broadcast_to(broken, shape)
    for name in set(RowMasks._fields) & set(arguments):
        yield np.broadcast_to(~np.isin(arguments[name], (0, 1)), shape)

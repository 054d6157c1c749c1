"""A cost, or rules, of each row's own."""

from collections.abc import Callable, Iterator
from dataclasses import field
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._pytree import STATIC, as_pytree, assign, record
from prosf_jax._rowwise import RowWise, of_row
from prosf_jax.actions.mahalanobis import Mahalanobis, Squared
from prosf_jax.actions.prices import Switching, WeightedL1
from prosf_jax.actions.rules import OwnMasks, Rules, round_inwards

Arguments = dict[int | str, Any]
"""By position or by name."""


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

    _own: list[Array | None]
    _shared: list[Any]
    _structure: Any = field(metadata=STATIC)

    def __init__(self, kind: Callable[..., Any], /, *arguments: Any, **options: Any) -> None:  # noqa: ANN401
        if not callable(kind) or (not isinstance(kind, type) and jax.tree.leaves(kind) != [kind]):
            raise TypeError(
                "PerRow takes a class and its arguments, as PerRow(Mahalanobis, metrics); "
                f"got {type(kind).__name__}"
            )
        given: Arguments = dict(enumerate(arguments)) | options
        own = _divided(kind, given)
        shared = {name: value for name, value in given.items() if name not in own}
        _check_extreme_rows(kind, shared, own)
        build = _rules_builder(shared, own) if kind is Rules else _builder(kind, shared, own)
        assign(self, **vars(_stacked(build, len(next(iter(own.values()))))))

    def __len__(self) -> int:
        return len(jax.tree.leaves(self._own)[0])

    def __iter__(self) -> Iterator[Any]:
        return map(self._of, range(len(self)))

    def __getitem__(self, index: ArrayLike | slice | list[int]) -> Any:  # noqa: ANN401
        index = np.asarray(index) if isinstance(index, list) else index
        if isinstance(index, int | np.integer) and not -len(self) <= index < len(self):
            raise IndexError(f"row {index} is not among the {len(self)} of this PerRow")
        if not isinstance(index, slice) and np.ndim(index) == 0:
            return self._of(index)  # type: ignore[arg-type]
        return self._map_rows(lambda leaf: jnp.asarray(leaf)[index])

    def _of(self, index: Array | int) -> Any:  # noqa: ANN401
        pairs = zip(self._own, self._shared, strict=True)
        leaves = [shared if own is None else own[index] for own, shared in pairs]
        return jax.tree.unflatten(self._structure, leaves)

    def _map_rows(self, function: Callable[[Any], Any]) -> Self:
        copy = jax.tree.map(lambda leaf: leaf, self)
        assign(copy, _own=jax.tree.map(function, self._own))
        return copy


def map_each(function: Callable[[Any], Any], value: Any) -> Any:  # noqa: ANN401
    """`function` of a shared cost or rules, or of each row's."""
    if not isinstance(value, PerRow):
        return function(value)
    return _stacked(lambda index: function(value._of(index)), len(value))


def check_length(name: str, value: object, num_rows: int) -> None:
    if isinstance(value, PerRow) and len(value) != num_rows:
        raise ValueError(
            f"{name} is a PerRow of {len(value)} rows, but x has {num_rows}; "
            f"pick its rows as those of x were picked, as in {name}[rows]"
        )


def _stacked(build: Callable[[Array], Any], count: int) -> PerRow:
    """`build(index)` for every row. A leaf that does not depend on the index is kept once."""
    stack = object.__new__(PerRow)

    def varying(index: Array) -> list[Array | None]:
        leaves, structure = jax.tree.flatten(build(index))
        known = [_checks.concrete(leaf) for leaf in leaves]
        assign(stack, _shared=known, _structure=structure)
        return [leaf if same is None else None for leaf, same in zip(leaves, known, strict=True)]

    assign(stack, _own=jax.vmap(varying)(jnp.arange(count)))
    if not jax.tree.leaves(stack._own):
        raise TypeError(
            "what PerRow builds must be a pytree that holds its arguments; decorate the class "
            "with jax.tree_util.register_dataclass, or return a jax.tree_util.Partial"
        )
    return stack


def _divided(kind: Callable[..., Any], given: Arguments) -> Arguments:
    """The arguments that have an entry for each row."""
    if kind is Rules and np.ndim(given.get("integer", ())) > 1:
        raise ValueError("integer says what a feature is, so it must be the same for every row")
    least = 2 if kind in (Rules, WeightedL1, Switching) else 1
    arrays = {
        name: value if isinstance(value, PerRow) else _numbers(name, value)
        for name, value in given.items()
        if name != "one_hot" and (isinstance(value, PerRow | list) or hasattr(value, "shape"))
    }
    axes = {name: getattr(value, "ndim", 2) for name, value in arrays.items()}
    if max(axes.values(), default=0) < least:
        raise ValueError("PerRow needs an argument with one entry per row, as of shape (n, d)")
    count = len(arrays[max(axes, key=axes.__getitem__)])
    own = {name: arrays[name] for name in arrays if axes[name] >= least}
    lengths = sorted({len(value) for value in own.values()})
    if 0 in lengths or (least == 2 and len(lengths) > 1):
        raise ValueError(f"PerRow's arguments need equally many rows, not none; got {lengths}")
    return {name: value for name, value in own.items() if len(value) == count}


def _numbers(name: int | str, value: object) -> Any:  # noqa: ANN401
    """On the host in their own precision, unless they are traced."""
    floats = _checks.host_floats(name if isinstance(name, str) else f"argument {name + 1}", value)
    return np.asarray(value) if isinstance(floats, np.ndarray) else floats


def _call(kind: Callable[..., Any], given: Arguments) -> Any:  # noqa: ANN401
    by_position = [given[place] for place in sorted(p for p in given if isinstance(p, int))]
    return kind(*by_position, **{n: value for n, value in given.items() if isinstance(n, str)})


def _builder(kind: Callable[..., Any], shared: Arguments, own: Arguments) -> Callable[[Array], Any]:
    if kind in (Mahalanobis, Squared):
        own = {name: _diagonals_if_possible(metrics) for name, metrics in own.items()}
    placed = jax.tree.map(jnp.asarray, list(own.values()))

    def build(index: Array) -> Any:  # noqa: ANN401
        entries = {name: values[index] for name, values in zip(own, placed, strict=True)}
        return as_pytree("what PerRow builds", _call(kind, shared | entries))

    return build


def _diagonals_if_possible(metrics: Any) -> Any:  # noqa: ANN401
    """In that form, they keep the exact solvers under bounds."""
    if isinstance(metrics, np.ndarray) and metrics.ndim == 3:
        diagonals = np.einsum("nii->ni", metrics)
        return diagonals if np.count_nonzero(metrics) == diagonals.size else metrics
    return metrics


def _rules_builder(shared: Arguments, own: Arguments) -> Callable[[Array], Rules]:
    """A shared mask is static, whereas a row's own has to be an array."""
    inward = {"lower": 1, "upper": -1}
    bounds = {name: round_inwards(name, own[name], inward[name]) for name in inward if name in own}
    masks = OwnMasks(*(jnp.asarray(own[n], bool) if n in own else None for n in OwnMasks._fields))
    if isinstance(own.get("frozen"), np.ndarray):  # What nobody can change need not be searched.
        shared = shared | {"frozen": own["frozen"].all(axis=0)}

    def build(index: Array) -> Rules:
        entries = jax.tree.map(lambda values: values[index], bounds | {"_own": masks})
        return _call(Rules, shared | entries)

    return build


def _check_extreme_rows(kind: Callable[..., Any], shared: Arguments, own: Arguments) -> None:
    """Build the rows that would be refused if any is, so that `kind` makes its own checks."""
    if any(_checks.concrete(leaf) is None for leaf in jax.tree.leaves(list(own.values()))):
        return
    count = len(next(iter(own.values())))
    risks = _risks(shared | own, [v for v in own.values() if not isinstance(v, PerRow)], kind)
    extremes = (np.argmax(risk.reshape(count, -1).max(axis=1)) for risk in risks)
    for row in sorted({0, *map(int, extremes)}):
        entries = {n: of_row(v, row) if isinstance(v, PerRow) else v[row] for n, v in own.items()}
        try:
            _call(kind, shared | entries)
        except ValueError as error:
            raise ValueError(f"in row {row} of PerRow, {error}") from None


def _risks(given: Arguments, arrays: list[np.ndarray], kind: object) -> Iterator[np.ndarray]:
    """Arrays, with rows on axis 0, in which the greatest entry or a NaN may be an error."""
    for array in (values.astype(float) for values in arrays):
        yield from (array, -array)
        if kind in (Mahalanobis, Squared) and array.ndim == 3 and len(set(array.shape[1:])) == 1:
            yield np.abs(array - array.swapaxes(1, 2))
            yield -np.linalg.eigvalsh(np.nan_to_num(array, posinf=0, neginf=0))
    if kind is not Rules:
        return
    blank = np.zeros(arrays[0].shape)
    if any(
        np.shape(v)[-1:] not in ((), blank.shape[1:]) for n, v in given.items() if n != "one_hot"
    ):
        return  # Row 0 shows that already.

    def rule(name: str, otherwise: float = 0.0) -> np.ndarray:
        return blank + (otherwise if given.get(name) is None else np.asarray(given[name], float))

    low, high = rule("lower", -np.inf), rule("upper", np.inf)
    yield low > high
    yield (rule("integer") > 0) & (np.ceil(low) > np.floor(high))
    yield rule("increase_only") * rule("decrease_only")
    yield from (~np.isin(rule(name), (0, 1)) for name in OwnMasks._fields)
    grouped = np.isin(
        np.arange(arrays[0].shape[-1]), [f for g in given.get("one_hot") or () for f in g]
    )
    yield grouped & ((low > 0) | (high < 1))

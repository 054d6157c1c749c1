"""A table's formulas, as the search for moves needs them."""

import numpy as np

from prosf_jax.data.schema.columns import numbers_of
from prosf_jax.data.schema.encoding import Number
from prosf_jax.data.schema.formulas import Ends, derived_values, quantities
from prosf_jax.response.host.derivation import Derivation
from prosf_jax.tabular.actions import Blank, TableActions


def derivation_of(actions: TableActions) -> Derivation:
    formulas = _Formulas(actions)
    following = actions.encoder.book.following.values()
    unmeasured = Derivation(
        wide=actions.widened.allowed,
        places=np.arange(len(actions.frame)),
        is_input=actions.mask([name for formula in following for name in formula.inputs]),
        slopes=np.zeros(0),
        is_linear=formulas.linear(),
        is_smooth=all(formula.is_arithmetic for formula in following) and not actions.emptiable,
        widen_at=formulas.widen,
        ranges_at=formulas.ranges,
    )
    return unmeasured.near(actions.allowed, actions.allowed.home)


class _Formulas:
    """They work on plain arrays, since a search asks about many points."""

    def __init__(self, actions: TableActions) -> None:
        self._actions = actions
        self._following = actions.encoder.book.following
        self._special = actions.encoder.book.special
        inputs = [name for formula in self._following.values() for name in formula.inputs]
        self._values = {n: numbers_of(actions.frame[n]) for n in (*inputs, *self._following)}
        numbered = list(enumerate(actions.widened.parts))
        width = len(actions.parts)
        self._inputs = [(index, part) for index, part in numbered[:width] if part.name in inputs]
        self._derived = numbered[width:]
        self._home = actions.widened.allowed.home

    def _before(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: values[rows] for name, values in self._values.items()}

    def _after(self, rows: np.ndarray, points: np.ndarray) -> dict[str, np.ndarray]:
        after = self._before(rows)
        for index, part in self._inputs:
            home = self._home[rows, index]
            moved = part.value(points[:, index], home) if isinstance(part, Number) else np.nan
            after[part.name] = np.where(points[:, index] != home, moved, after[part.name])
        return after

    def widen(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        before = self._before(rows)
        derived = derived_values(
            self._after(rows, points),
            before,
            self._following,
            self._special,
            self._actions.emptiable,
        )
        wide = self._home[rows]
        wide[:, : points.shape[1]] = points
        for index, part in self._derived:
            old, new = before[part.name], derived[part.name]
            if isinstance(part, Number):
                np.copyto(wide[:, index], part.position(new), where=np.abs(new - old) > 0)
            else:
                wide[:, index] = np.isnan(new) & ~np.isnan(old)
        return wide

    def ranges(self, rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> Ends:
        """The least and greatest wide points, when the others are between these."""
        standing = quantities(self._before(rows), list(self._values), self._special)
        ends = {name: (values, values) for name, values in standing.items()}
        for index, part in self._inputs:
            if isinstance(part, Number):
                least, most = (part.value(end[:, index], end[:, index]) for end in (low, high))
                ends[part.name] = least, most
        for name, formula in self._following.items():
            offset = standing[name] - formula(standing)
            least, most = (end + offset for end in formula.range(ends))
            ends[name] = np.fmin(least, standing[name]), np.fmax(most, standing[name])
        wide_low, wide_high = self._home[rows], self._home[rows]
        wide_low[:, : low.shape[1]], wide_high[:, : low.shape[1]] = low, high
        blanks = [index for index, part in self._inputs if isinstance(part, Blank)]
        for index, part in self._derived:
            is_known = ~np.isnan(standing[part.name])
            if isinstance(part, Number):
                np.copyto(wide_low[:, index], part.position(ends[part.name][0]), where=is_known)
                np.copyto(wide_high[:, index], part.position(ends[part.name][1]), where=is_known)
            else:
                wide_high[:, index] = is_known & high[:, blanks].any(axis=1)
        return wide_low, wide_high

    def linear(self) -> np.ndarray:
        """A mask of the derived columns that are linear in the units of the search."""
        changing = {part.name for _, part in (*self._inputs, *self._derived)}
        curved = {
            part.name
            for _, part in self._inputs
            if isinstance(part, Blank) or (part.rule is not None and part.rule.log)
        }
        for name, formula in self._following.items():
            if curved & set(formula.inputs) or not formula.is_linear_in(changing):
                curved.add(name)
        return np.array([part.name not in curved for _, part in self._derived])

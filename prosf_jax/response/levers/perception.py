"""What people take the model to be. They answer that, and are scored by the real one."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import field, replace
from operator import itemgetter
from types import ModuleType
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._numerics import divide, dot, root
from prosf_jax._pytree import STATIC, AnyArray, assign, record, with_fields
from prosf_jax._rowwise import RowWise, map_own_rows, of_row
from prosf_jax.models import Binned, Linear, Model, shift_threshold
from prosf_jax.models.model import score_rows
from prosf_jax.models.per_node import NodeModel
from prosf_jax.models.stepwise import Stepwise

_MOST_FOR_SPREAD = 1024  # Rows whose scores give the unit of a cutoff's error.
SAMPLES = 128  # Of other people. Each person sees one of them.
_NEWTON_STEPS = 8
_ROUNDING = 1e-5


class Perception:
    """Gives each row's perceived model from the real one, so that it can follow training."""

    @abstractmethod
    def _perceived(self, model: Model, x: Array) -> Model:
        """For these rows, which are those that it holds draws for."""

    @abstractmethod
    def _map_rows(self, function: Callable[[Any], Any]) -> Self:
        """With `function` applied to every array that has one entry per row."""

    def _softened(self, temperature: Array) -> Self:
        """With any jump in the perceived model, as the real one changes, made smooth."""
        return self


@record
class NoisyCutoff(Perception):
    """Each rejected row of `x` guesses the cutoff with a normal error (Barsotti et al., Eq. 4).

    `sigma` is in standard deviations of the scores of `x`. Nobody guesses a cutoff below their own
    score, and those who are accepted know it.

    Examples:
        >>> from prosf_jax import Mahalanobis, Rational, best_response
        >>> x = [[-1.0], [-1.0], [-1.0], [3.0]]
        >>> people = Rational(cost_weight=0.1), Mahalanobis([1.0])
        >>> guesses = NoisyCutoff(0.2, x, key=jax.random.key(2))
        >>> response = best_response(Linear([1.0], 0.0), x, *people, perceived=guesses)
        >>> response.accepted[:3].tolist() == (guesses.errors[:3] > 0).tolist()
        True
    """

    errors: Array
    _sample: Array

    def __init__(self, sigma: float, x: ArrayLike, *, key: Array) -> None:
        rows = _checks.rows(x, on_host=True)
        key = _checks.random_key(key, "to draw errors")
        draws = jax.random.normal(key, (len(rows),), rows.dtype)
        sample = rows[:: 1 + (len(rows) - 1) // _MOST_FOR_SPREAD]
        assign(self, errors=_checks.number("sigma", sigma) * draws, _sample=jnp.asarray(sample))

    def _perceived(self, model: Model, x: Array) -> Model:
        score = score_rows(model, x)
        unit = root(jnp.var(score_rows(model, self._sample)))
        rounding = _ROUNDING * (jnp.abs(score) + unit)
        guess = guessed_cutoffs(score, unit * self.errors, rounding, jnp)
        return _RowModels(model, guess, shift_threshold)

    def _map_rows(self, function: Callable[[Any], Any]) -> Self:
        return with_fields(self, errors=function(self.errors))


def guessed_cutoffs(
    margins: AnyArray, errors: AnyArray, rounding: AnyArray, xp: ModuleType
) -> AnyArray:
    """Relative to the real one. A guess as low as one's own score is passed by `rounding`."""
    return xp.where(margins < 0, xp.maximum(errors, margins - rounding), 0.0)


@record
class MisjudgedWeights(Perception):
    """Each row of `x` knows its own score, but misjudges what a change in each feature is worth.

    It takes the weight of a `Linear`, or the points of a `Binned`, to be `exp(sigma z)` times what
    they are, with an independent standard normal z for each row and feature.
    """

    factors: Array

    def __init__(self, sigma: float, x: ArrayLike, *, key: Array) -> None:
        rows = _checks.rows(x, on_host=True)
        draws = jax.random.normal(_checks.random_key(key, "to draw errors"), rows.shape, rows.dtype)
        assign(self, factors=jnp.exp(_checks.number("sigma", sigma) * draws))

    def _perceived(self, model: Model, x: Array) -> Model:
        if not isinstance(model, Linear | Binned):
            raise ValueError("only a linear model or a scorecard has weights to misjudge")
        scaled = _RowModels(model, (self.factors, jnp.zeros(len(x), x.dtype)), _reweighted)
        return replace(scaled, changes=(self.factors, scaled(x) - score_rows(model, x)))

    def _map_rows(self, function: Callable[[Any], Any]) -> Self:
        return with_fields(self, factors=function(self.factors))


def _reweighted(model: Linear | Binned, change: tuple[Array, Array]) -> Model:
    factors, shift = change
    if isinstance(model, Linear):
        return Linear(model.weights * factors, model.bias - shift)
    points = model._points * factors[np.repeat(np.arange(model._width), np.add(model._counts, 1))]
    slopes = None if model._slopes is None else model._slopes * factors
    return with_fields(model, _points=points, _slopes=slopes, bias=model.bias - shift)


@record
class LearntFromOthers(Perception):
    """Each row of `x` sees the decisions on `count` random rows, and fits a line to those.

    This is Ghalme et al.'s *Strategic Classification in the Dark*. The fit is logistic regression
    with C = 1, on features that are standardised over all of `x`. Someone who sees only one kind of
    decision learns nothing, and stays. There are 128 such samples, `others`, and row i has the one
    at `circle[i]`.

    What people learn jumps as each of those decisions changes. So in a loss or a smooth response
    they see soft decisions, whose width is `temperature` standard deviations of the score.
    """

    others: Array
    circle: Array
    _centre: Array
    _spread: Array
    _temperature: Array | None = None

    def __init__(self, count: int, x: ArrayLike, *, key: Array) -> None:
        rows = jnp.asarray(_checks.rows(x, on_host=True))
        count = _checks.count("count", count, least=2)
        others_key, circle_key = jax.random.split(_checks.random_key(key, "to draw other people"))
        seen = jax.random.randint(others_key, (SAMPLES, count), 0, len(rows))
        circle = jax.random.randint(circle_key, (len(rows),), 0, SAMPLES)
        centre = jnp.nan_to_num(jnp.nanmean(rows, axis=0))
        spread = jnp.nanstd(rows, axis=0)
        spread = jnp.where(spread > 0, spread, jnp.inf)
        assign(self, others=rows[seen], circle=circle, _centre=centre, _spread=spread)

    def _perceived(self, model: Model, x: Array) -> Model:
        width = x.shape[1]
        scores = score_rows(model, self.others.reshape(-1, width))
        accepted = (scores >= 0).astype(x.dtype)
        if self._temperature is not None:
            unit = self._temperature * root(jnp.var(scores))
            accepted = jax.nn.sigmoid(divide(scores, unit, 1e4 * (accepted - 0.5))).astype(x.dtype)
        fits = _learn(self, accepted.reshape(self.others.shape[:2]))
        by_row = jax.tree.map(itemgetter(self.circle), fits)
        if not isinstance(model, Stepwise):
            return _RowModels(None, by_row, _line)
        # A scorecard with slopes is a line that also holds empty cells and special codes still.
        codes = model._codes if isinstance(model, Binned) else ()
        special = [{code: 0.0 for j, code in codes if j == feature} for feature in range(width)]
        flat = Binned(np.zeros((width, 0)), np.zeros((width, 1), x.dtype), 0.0, special=special)
        return _RowModels(flat, by_row, _line)

    def _map_rows(self, function: Callable[[Any], Any]) -> Self:
        return with_fields(self, circle=function(self.circle))

    def _softened(self, temperature: Array) -> Self:
        return with_fields(self, _temperature=temperature)


@jax.jit
def _learn(sample: LearntFromOthers, accepted: Array) -> tuple[Array, Array, Array]:
    """For each sample, the weights, the bias, and what an empty cell of each feature adds."""

    def fit(rows: Array, accepted: Array) -> tuple[Array, Array, Array]:
        standard = jnp.nan_to_num((rows - sample._centre[np.newaxis]) / sample._spread[np.newaxis])
        design = jnp.column_stack([standard, jnp.ones(len(rows), rows.dtype)])
        ridge = jnp.ones(design.shape[1], rows.dtype).at[-1].set(1e-6)

        def step(_: Array, theta: Array) -> Array:
            chance = jax.nn.sigmoid(dot(design, theta))
            weighted = design.T * (chance * (1 - chance))[np.newaxis]
            gradient = dot(chance - accepted, design) + ridge * theta
            return theta - jnp.linalg.solve(dot(weighted, design) + jnp.diag(ridge), gradient)

        theta = jax.lax.fori_loop(0, _NEWTON_STEPS, step, jnp.zeros_like(ridge))
        informed = (accepted.max() >= 0.5) & (accepted.min() < 0.5)
        weights = jnp.where(informed, theta[:-1] / sample._spread, 0.0)
        bias = jnp.where(informed, theta[-1] - dot(weights, sample._centre), -1.0)
        return weights, bias, weights * sample._centre

    return jax.vmap(fit)(sample.others, accepted)


def _line(flat: Binned | None, fit: tuple[Array, Array, Array]) -> Model:
    weights, bias, missing = fit
    if flat is None:
        return Linear(weights, bias)
    return with_fields(flat, _slopes=weights, bias=bias, missing=missing)


@record
class GivenModel(Perception):
    """A model, or a `PerRow` of them, that does not depend on the real one."""

    model: Any

    def _perceived(self, model: Model, x: Array) -> Model:
        if isinstance(self.model, RowWise):
            return _RowModels(self.model, jnp.arange(len(x)), of_row)
        return self.model

    def _map_rows(self, function: Callable[[Any], Any]) -> Self:
        return replace(self, model=map_own_rows(function, self.model))


@record
class _RowModels(NodeModel):
    """Row i has `build(shared, its entry of changes)`. It keeps its type, and so its solver."""

    shared: Any
    changes: Any
    build: Callable[[Any, Any], Model] = field(metadata=STATIC)

    def _of(self, index: Array | int) -> Model:
        return self.build(self.shared, jax.tree.map(itemgetter(index), self.changes))

    def _map_rows(self, function: Callable[[Any], Any]) -> Self:
        return replace(self, changes=jax.tree.map(function, self.changes))


def perceived_model(perception: Perception, model: Model, x: Array) -> Model:
    return jax.jit(type(perception)._perceived)(perception, model, x)

"""Training a scorecard: few bins, monotone, in whole points, and through exact responses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit

from prosf_jax import _checks
from prosf_jax._rowwise import of_row
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.actions.rules import check_groups
from prosf_jax.actions.separable import as_separable
from prosf_jax.agents import Agent, Population
from prosf_jax.learning.binning import few_edges, group_levels
from prosf_jax.learning.history import Trained
from prosf_jax.learning.loop import default_optimiser
from prosf_jax.learning.threshold import best_shift, gamed_accuracy
from prosf_jax.learning.training import TrainingOptions, fit
from prosf_jax.learning.training_set import TrainingSet, prepare
from prosf_jax.models import Binned, shift_threshold

MOST_BINS = 6
_POINTS_PER_LOGIT = 20 / np.log(2)  # The usual scale, on which 20 points double the odds.
_MOST_ROWS = 2**17  # For the ordinary fit, which has few parameters.


def train_scorecard(
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population | None,
    cost: Cost | PerRow,
    *,
    key: Array,
    rules: Rules | PerRow | None = None,
    bins: int = MOST_BINS,
    monotone: Sequence[int | None] | None = None,
    steps: int = TrainingOptions.steps,
    sample_weight: ArrayLike | None = None,
    progress: Callable[[float], object] | None = None,
) -> Trained:
    """Train a `Binned` with whole points against `population`. A row may have NaN for missing.

    The bins are chosen from the labels, and the points by `train`, whose arguments the others are.

    Args:
        bins: The most that a feature has. The levels of a `one_hot` category share as many.
        monotone: For each feature, 1 if its points may only rise with it, -1 if they may only fall,
            0 if they are free, or None to learn one of the first two, which is the default.

    Examples:
        >>> import jax
        >>> import numpy as np
        >>> import prosf_jax as psf
        >>> x = np.linspace(-4, 4, 400)[:, np.newaxis]
        >>> y, cost, key = x[:, 0] > 0, psf.Mahalanobis([1.0]), jax.random.key(0)
        >>> people = psf.Rational(cost_weight=2.0)  # They will move by up to 1.
        >>> card = psf.train_scorecard(x, y, people, cost, key=key, bins=2).model
        >>> round(float(card.edges[0][0]))  # Its edge is out of reach of those below 0.
        1
    """
    rows = _checks.rows(x, on_host=True)
    _checks.require("x", rows, "finite, or NaN where it is missing", lambda v: ~np.isinf(v))
    categories = of_row(rules).one_hot if isinstance(of_row(rules), Rules) else ()
    labels = np.asarray(_checks.labels(y, len(rows)))
    form = CardForm.of(np.asarray(rows), labels, bins, monotone, categories)
    _, data = prepare(form.blank, rows, y, population, cost, rules, None, sample_weight)
    return form.defended(data, key, TrainingOptions(steps=steps, progress=progress))


@dataclass(frozen=True, eq=False)
class CardForm:
    """A scorecard short of its points.

    Attributes:
        edges: Of each feature.
        directions: In which each feature's points run: 1, -1, or 0 for either.
        shared: For a level of a category, the first level in its bin. For another feature, -1.
        special: The codes of each feature that have points of their own.
    """

    edges: list[np.ndarray]
    directions: np.ndarray
    shared: np.ndarray
    special: Sequence[Sequence[float]]

    @staticmethod
    def of(
        x: np.ndarray,
        favourable: np.ndarray,
        bins: int,
        monotone: Sequence[int | None] | None,
        categories: Sequence[Sequence[int]],
        special: Sequence[Sequence[float]] | None = None,
    ) -> "CardForm":
        width, most = x.shape[1], _checks.count("bins", bins, least=2)
        wanted = [None] * width if monotone is None else list(monotone)
        if len(wanted) != width or any(own not in (1, -1, 0, None) for own in wanted):
            raise ValueError(f"monotone needs 1, -1, 0 or None for each of the {width} features")
        check_groups(categories, width)
        shared, special, found = np.full(width, -1), special or [()] * width, []
        for levels in map(np.array, categories):
            own = group_levels(np.nan_to_num(x[:, levels]), favourable, most)
            shared[levels] = levels[(own[:, np.newaxis] == own).argmax(axis=1)]
        for values, direction, codes, first in zip(x.T, wanted, special, shared, strict=True):
            values, level = (
                np.where(np.isin(values, codes), np.nan, values),
                (np.ones(1, x.dtype), 0),
            )
            found.append(level if first >= 0 else few_edges(values, favourable, most, direction))
        edges, directions = zip(*found, strict=True)
        return CardForm(list(edges), np.array(directions), shared, special)

    @cached_property
    def blank(self) -> Binned:
        points = [np.zeros(len(own) + 1, own.dtype) for own in self.edges]
        codes = [dict.fromkeys(own, 0.0) for own in self.special]
        return Binned(self.edges, points, 0.0, missing=np.zeros(len(points)), special=codes)

    def ordinary(self, data: TrainingSet, *, frozen: bool = False) -> Binned:
        """Fitted to the rows as they stand, perhaps from only the features that cannot move."""
        return _in_whole_points(self._logistic(data, frozen), _POINTS_PER_LOGIT)

    def defended(self, data: TrainingSet, key: Array, options: TrainingOptions) -> Trained:
        if not data.gamed:
            plain = self.ordinary(data)
            return Trained._without_steps("undefended", plain, gamed_accuracy(plain, data, key))

        def starts(own: TrainingSet) -> dict[str, Any]:
            own = own.at_most(_MOST_ROWS // 8)
            frozen = {"frozen": self._logistic(own, True)} if own.partly_movable else {}
            plain = self._logistic(own, False)
            return {"undefended": plain, **frozen, **self._advanced(plain, own)}

        optimiser = self._constrained(default_optimiser(self.blank, options.steps))
        found = fit(self.blank, data, key, replace(options, optimiser=optimiser), starts)
        card = _in_whole_points(found.model, _POINTS_PER_LOGIT)
        return replace(found, model=shift_threshold(card, np.ceil(best_shift(data, card, key))))

    def _advanced(self, card: Binned, data: TrainingSet) -> dict[str, Binned]:
        """With each edge further on by what a typical agent could add to that feature alone.

        Descent cannot move an edge, and those that suit honest rows are within everyone's reach.
        """
        instance = data.instances(card)[0]
        cost = as_separable(of_row(instance.cost), instance._masks)
        travels = [np.median(own.distance) for own in data.travels or () if own]
        if cost is None or len(travels) < len(data.shares):
            return {}
        budget = np.quantile(travels, 0.5, weights=data.shares, method="inverted_cdf")
        rising, (low, high) = self.directions > 0, map(np.asarray, instance.bounds())
        steps = (budget ** (1 + cost.rooted) / np.where(rising, cost.up, cost.down)) ** (
            1 / cost.power
        )
        rooms = np.nan_to_num(np.where(rising, high - data.x, data.x - low), posinf=np.inf)
        steps = np.minimum(steps, np.median(rooms, axis=0))
        steps = np.where(
            instance._masks.integer, np.floor(steps), [float(f"{s:.2g}") for s in steps]
        )
        moved = np.asarray(card._edges) + np.repeat(self.directions * steps, card._counts)
        edges = np.array([float(f"{edge:.6g}") for edge in moved], card._edges.dtype)
        return {"advanced": card._with(_edges=jax.device_put(edges))} if steps.any() else {}

    def _logistic(self, data: TrainingSet, frozen: bool) -> Binned:
        """Its inputs say whether each edge is passed, so a direction is the sign of a weight."""
        data = data.at_most(_MOST_ROWS)
        x, ignored = np.asarray(data.x), data.movable & frozen
        blocks, signs = [], list[int]()
        for j, (edges, codes) in enumerate(zip(self.edges, self.special, strict=True)):
            values = x[:, [j]] if self.shared[j] < 0 else x[:, self.shared == j].sum(1)[:, None]
            flags = np.c_[np.isnan(values), values == np.array(codes, x.dtype)]
            passed = (values >= edges) & ~flags.any(axis=1, keepdims=True)
            blocks.append(np.c_[passed, flags] & ~ignored[j])
            signs += [self.directions[j]] * len(edges) + [0] * flags.shape[1]
        design = np.concatenate(blocks, axis=1)
        weights, bias = _signed_logistic(design, data.favourable, data.weight, np.array(signs))
        own = np.split(weights, np.cumsum([block.shape[1] for block in blocks])[:-1])
        points, missing, special = [], [], []
        for j, (edges, codes, block) in enumerate(
            zip(self.edges, self.special, blocks, strict=True)
        ):
            steps, flags = np.split(own[j if self.shared[j] < 0 else self.shared[j]], [len(edges)])
            # The average row gets 0, which is also what a kind of value that was never seen gets.
            mean = block.mean(axis=0) @ own[j] if self.shared[j] < 0 else 0.0
            flags = np.where(block[:, len(edges) :].any(axis=0), flags - mean, 0.0)
            points.append((np.r_[0, np.cumsum(steps)] - mean).astype(x.dtype))
            missing.append(flags[0])
            special.append(dict(zip(codes, flags[1:], strict=True)))
            bias += mean
        return Binned(self.edges, points, bias, missing=missing, special=special)

    def _constrained(self, inner: optax.GradientTransformation) -> optax.GradientTransformation:
        """`inner`, keeping the levels of a bin equal, and each feature's points in order."""
        sizes = np.array([len(own) + 1 for own in self.edges])
        first, feature = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
        places, level = np.arange(sizes.sum()), self.shared[feature] >= 0
        owner = np.where(level, first[self.shared[feature]] + 1, places)
        free = ~level | (places > first[feature])  # Not having a level is worth nothing.
        table = first[:, np.newaxis] + np.minimum(np.arange(sizes.max()), sizes[:, np.newaxis] - 1)
        ways = self.directions[:, np.newaxis].astype(np.float32)

        def update(slopes: Any, state: Any, card: Any = None) -> tuple[Any, Any]:  # noqa: ANN401
            tied = jnp.zeros_like(slopes._points).at[owner].add(slopes._points * free)[owner] * free
            change, state = inner.update(slopes._with(_points=tied), state, card)
            points = (card._points + change._points)[table]
            above, below = jax.lax.cummax(ways * points, 1), jax.lax.cummin(ways * points, 1, True)
            points = jnp.where(ways == 0, points, ways * (above + below) / 2)
            return change._with(
                _points=points[feature, places - first[feature]] - card._points
            ), state

        return optax.GradientTransformation(inner.init, update)


def _signed_logistic(
    design: np.ndarray, favourable: ArrayLike, weight: ArrayLike, signs: np.ndarray
) -> tuple[np.ndarray, float]:
    """Logistic regression with a ridge of 1, whose weights have these signs unless those are 0."""
    used = design.any(axis=0) & ~design.all(axis=0)
    centre, spread = design[:, used].mean(axis=0), design[:, used].std(axis=0)
    inputs = np.c_[(design[:, used] - centre) / spread, np.ones(len(design))]
    side, share = np.where(favourable, 1.0, -1.0), np.asarray(weight, float) / len(design)
    ridge = np.append(1 / spread**2, 0) / len(design)

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        wrong = -side * (inputs @ theta)
        value = share @ np.logaddexp(0, wrong) + ridge @ theta**2 / 2
        return value, (-side * share * expit(wrong)) @ inputs + ridge * theta

    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in (*signs[used], 0)]
    theta = minimize(loss, np.zeros(len(ridge)), jac=True, method="L-BFGS-B", bounds=bounds).x
    weights = np.zeros(len(signs))
    weights[used] = theta[:-1] / spread
    return weights, float(theta[-1] - weights[used] @ centre)


def _in_whole_points(card: Binned, scale: float) -> Binned:
    parts = {
        name: getattr(card, name) for name in ("bias", "missing", "_points", "_special_points")
    }
    whole = {
        name: (np.asarray(own) * scale).round().astype(own.dtype) for name, own in parts.items()
    }
    return card._with(**jax.device_put(whole))

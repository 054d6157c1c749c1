"""Gradient boosting against gaming.

An agent is accepted when the highest score within its travel is. That score changes as if the
point that gives it stood still (Danskin's theorem). So each new tree is fitted at those points, to
the gradients of the decision loss.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from scipy.special import expit, logit

from prosf_jax import _checks
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.learning.binning import candidate_edges
from prosf_jax.learning.history import Checkpoint, History, Trained
from prosf_jax.learning.objectives import OBJECTIVES
from prosf_jax.learning.threshold import Reachable, accuracy_of, cheapest_cut
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.learning.training_set import TrainingSet, prepare
from prosf_jax.models import shift_threshold
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.models.nodes import Nodes
from prosf_jax.response.solvers.trees.solver import TreeRows, TreeSolver

_BATCH = 2048  # Rows for each tree when they respond. Eight times as many when they do not.
_MOST_TO_JUDGE = 4096
# The leaves that a search may look at, and how far short of the best score it may stop.
_FITTING, _JUDGING = (3_000, 0.3), (20_000, 0.03)
_STILL = 1e-20  # A budget below this buys no move.
_LEAST_CURVATURE = 0.02
# A split on a movable feature must gain this many times what one would by chance. Splits that fit
# only noise add up to ways in, which a quick search misses and an exact one is slow to find.
_EVIDENCE = 10.0


@dataclass(frozen=True)
class Boosting:
    """The options that `train_boosted` documents."""

    trees: int = 60
    depth: int = 4
    learning_rate: float = 0.3

    def __post_init__(self) -> None:
        _checks.count("trees", self.trees)
        _checks.count("depth", self.depth)
        _checks.parameter("learning_rate", self.learning_rate, high=1.0)

    @staticmethod
    def blank(width: int, bias: float = 0.0) -> Ensemble:
        leaf = np.array([-1]), np.zeros(1), np.zeros((1, 3), int)
        return _ensemble([(*leaf, np.zeros(1))], bias, width, np.dtype(np.float32))

    def fit(
        self, data: TrainingSet, key: Array, options: TrainingOptions, *, frozen: bool = False
    ) -> Trained:
        """With `frozen`, it reads only the features that cannot move."""
        from prosf_jax.learning.tree_growing import grow  # Only now, since it imports numba.

        ignored = data.movable & frozen
        data, held_out = options.divide(data, key)
        data = data.at_most(self.trees * _BATCH * 8)  # No more would be drawn.
        edges = [
            candidate_edges(own)[: 0 if no else None]
            for own, no in zip(data.x.T, ignored, strict=True)
        ]
        fitting, judged = _Searcher(data), _Searcher(held_out.at_most(_MOST_TO_JUDGE))
        random = np.random.default_rng(int(jax.random.bits(key)))
        size = min(_BATCH * (1 if data.gamed else 8), len(data.x))
        width, bias = data.x.shape[1], float(logit(data.mean(np.asarray(data.favourable))))
        model, trees, losses = self.blank(width, bias), [], []
        checkpoints = [judged.checkpoint(model, 0)]
        ends = np.linspace(0, self.trees, options.rounds + 1).round()
        for done in range(self.trees):
            rows = np.sort(random.choice(len(data.x), size, replace=False))
            points, scores = fitting.best_points(model, rows, _FITTING)
            floor = OBJECTIVES["decision"].softening(done / self.trees).floor if data.gamed else 0.0
            weight, sign = data.weight[rows], np.where(data.favourable[rows], 1, -1)
            shares = data.shares.astype(scores.dtype)
            loss, slope = _loss_and_slopes(scores, sign.astype(scores.dtype), weight, shares, floor)
            curvature = np.maximum(expit(scores) * expit(-scores), _LEAST_CURVATURE)
            curvature = curvature * np.outer(data.shares, weight)
            slope = np.asarray(slope, float)
            by_chance = np.sum(slope.sum(axis=0) ** 2) / curvature.sum()
            hurdles = _EVIDENCE * by_chance * (data.movable & data.gamed)
            flat = points.reshape(-1, width), edges, slope.ravel(), curvature.ravel()
            tree = grow(*flat, self.depth, hurdles)
            trees.append(tree._replace(values=self.learning_rate * tree.values))
            model = _ensemble(trees, bias, width, data.x.dtype)
            for searcher in fitting, judged:
                searcher.add(_ensemble(trees[-1:], 0.0, width, data.x.dtype))
            losses.append(float(loss) / size)
            if done + 1 in ends:
                checkpoints.append(judged.checkpoint(model, done + 1))
            if options.progress is not None:
                options.progress((done + 1) / self.trees)
        best = max(point.accuracy for point in checkpoints)
        checkpoints = [replace(point, regret=best - point.accuracy) for point in checkpoints]
        chosen = min(checkpoints, key=lambda point: point.regret)
        history = History({"constant": np.array(losses)}, tuple(checkpoints), chosen)
        return Trained(chosen.model, history)


def train_boosted(
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population | None,
    cost: Cost | PerRow,
    *,
    key: Array,
    rules: Rules | PerRow | None = None,
    trees: int = Boosting.trees,
    depth: int = Boosting.depth,
    learning_rate: float = Boosting.learning_rate,
    validation: float = TrainingOptions.validation,
    sample_weight: ArrayLike | None = None,
    progress: Callable[[float], object] | None = None,
) -> Trained:
    """Boost trees against `population`. The model is a JAX function of one row, as `Trees` is.

    A row may have NaN for missing. The cost must add up over columns, and the agents must act on
    distance. The arguments that are not listed are those of `train`.

    Args:
        trees: The most to grow. The validation rows choose how many to keep, and the threshold.
        depth: Of each tree.
        learning_rate: The share of each tree's Newton step that is taken.

    Examples:
        >>> import jax
        >>> import numpy as np
        >>> import prosf_jax as psf
        >>> x = np.linspace(-4, 4, 400)[:, np.newaxis]
        >>> y, cost, key = x[:, 0] > 0, psf.Mahalanobis([1.0]), jax.random.key(0)
        >>> people = psf.Rational(cost_weight=2.0)  # They will move by up to 1.
        >>> trees = psf.train_boosted(x, y, people, cost, key=key, trees=20).model
        >>> bool(psf.evaluate(trees, x, y, people, cost).accuracy > 0.9)
        True
    """
    boosting, rows = Boosting(trees, depth, learning_rate), _checks.rows(x, on_host=True)
    options = TrainingOptions(validation=validation, progress=progress)
    blank = Boosting.blank(rows.shape[1])
    _, data = prepare(blank, rows, y, population, cost, rules, None, sample_weight)
    return boosting.fit(data, _checks.random_key(key, "to seed training"), options)


def _ensemble(trees: list[Any], bias: float, width: int, dtype: np.dtype) -> Ensemble:
    values = np.concatenate([tree[3] for tree in trees]).astype(dtype)
    nodes = Nodes.join((tree[:3] for tree in trees), width)
    return Ensemble(jax.device_put(values), jax.device_put(dtype.type(bias)), nodes)


@jax.jit
@jax.value_and_grad
def _loss_and_slopes(
    scores: Array, sign: Array, weight: Array, shares: Array, floor: float
) -> Array:
    margins = list(zip(sign[np.newaxis] * scores, shares, strict=True))
    return (weight * OBJECTIVES["decision"].loss(margins, floor)).sum()


class _Searcher:
    """Calls the search over trees directly, since JAX would compile again for each new tree."""

    def __init__(self, data: TrainingSet) -> None:
        if not all(isinstance(own, TreeSolver) for own in data.problem.solvers):
            raise TypeError(
                "boosting needs a cost that adds up over columns, as a diagonal one does"
            )
        travels: list[Any] = (
            [0.0] if data.travels is None else [own and own.distance for own in data.travels]
        )
        if any(own is None for own in travels):
            raise ValueError(
                "boosting needs agents who act on distance; give each Prospect a noise"
            )
        self._data, self._budgets = (
            data,
            np.array([np.broadcast_to(own, len(data.x)) for own in travels]),
        )
        self._standing = np.zeros(len(data.x))  # The sum of the trees so far, for each row.
        instances = data.instances(Boosting.blank(data.x.shape[1]))
        described = {own: jax.device_get(TreeRows.within_rules(own)) for own in set(instances)}
        self._rows = [described[own] for own in instances]

    def add(self, tree: Ensemble) -> None:
        self._standing += tree._nodes.total(np.asarray(tree.values), np.asarray(self._data.x))

    def best_points(
        self, model: Ensemble, rows: np.ndarray, effort: tuple[int, float]
    ) -> tuple[np.ndarray, ...]:
        """For each type and each of these rows, the best point within travel, and its score."""
        budgets, x = self._budgets[:, rows], self._data.x
        points = np.empty((*budgets.shape, x.shape[1]), x.dtype)
        scores, costs, last = np.empty(budgets.shape, x.dtype), np.empty(budgets.shape), None
        for kind in np.argsort(-budgets.mean(axis=1)):
            if budgets[kind].max() < _STILL:
                points[kind], scores[kind] = x[rows], self._standing[rows] + float(model.bias)
                continue
            todo = np.ones(len(rows), bool)
            if last is not None and self._rows[last] is self._rows[kind]:
                # The best of a larger budget is the best of this one too, if it can be afforded.
                points[kind], scores[kind], costs[kind] = points[last], scores[last], costs[last]
                todo = (costs[last] > budgets[kind]) | (budgets[last] < budgets[kind])
            own, last = jax.tree.map(lambda leaf, at=rows[todo]: leaf[at], self._rows[kind]), kind
            if todo.any():
                found = own.search(model, np.ones(todo.sum()), budgets[kind, todo], True, *effort)
                points[kind, todo], costs[kind, todo], _, scores[kind, todo] = found
        return points, scores

    def checkpoint(self, model: Ensemble, trees: int) -> Checkpoint:
        """With people who respond, at the threshold that is best on these rows."""
        data, shift = self._data, 0.0
        scores = self.best_points(model, np.arange(len(data.x)), _JUDGING)[1].T
        if data.gamed:
            standing = self._standing + float(model.bias) if data.must_beat_constant else None
            reachable = [Reachable(scores, data.shares)]
            shift = cheapest_cut(reachable, data.favourable, data.weight, standing=standing)
        right = accuracy_of((scores >= shift) @ data.shares, data)
        return Checkpoint("constant", trees, right, shift_threshold(model, shift), (right,))

"""Gradient boosting against gaming. Each tree is fitted at the points that people would move to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._odds import expit, logit
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.learning.binning import candidate_edges
from prosf_jax.learning.cutoff import Reachable
from prosf_jax.learning.history import Checkpoint, History, Trained
from prosf_jax.learning.objectives import OBJECTIVES
from prosf_jax.learning.search_set import SearchSet
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.learning.training_set import prepare
from prosf_jax.models import shift_threshold
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.models.nodes import Nodes
from prosf_jax.response.host.trees import TreeScore
from prosf_jax.response.solvers.hosted import TreeSolver

_BATCH, _STILL_BATCH = 2048, 16_384  # Rows for each tree, if they respond and if they do not.
_MOST_TO_JUDGE = 4096
_FITTING_EFFORT = 0.25  # Of the searches for each tree, beside those for a checkpoint.
_LEAST_CURVATURE = 0.02
# A split on a movable feature must gain this many times what one would by chance. Splits that fit
# only noise add up to ways in, which a quick search misses and an exact one is slow to find.
_EVIDENCE = 10.0
_ONE_LEAF = np.array([-1]), np.zeros(1), np.zeros((1, 3), int), np.zeros(1)


@dataclass(frozen=True)
class Boosting:
    """The options that `train_boosted` documents, and the way that each feature's points run."""

    trees: int = 60
    depth: int = 4
    learning_rate: float = 0.3
    directions: np.ndarray | int = 0

    def __post_init__(self) -> None:
        _checks.count("trees", self.trees)
        _checks.count("depth", self.depth)
        _checks.parameter("learning_rate", self.learning_rate, high=1.0)

    def fit(
        self,
        data: SearchSet,
        validation: SearchSet,
        options: TrainingOptions,
        seed: int,
        *,
        frozen: bool = False,
    ) -> History:
        """With `frozen`, it reads only the features that cannot move."""
        from prosf_jax.learning.tree_growing import Binning, grow  # Only now, as it imports numba.

        data = data.at_most(self.trees * _STILL_BATCH)  # No more would be drawn.
        validation = validation.at_most(_MOST_TO_JUDGE)
        movable = data.movable
        ignored = movable & frozen
        if not data.gamed:  # Nobody's actions need then be copied into each batch.
            data = replace(data, actions=(), derivation=None)
            data = replace(data, travels=data.travels[:, :1], shares=np.ones(1))
        edges = [candidate_edges(values) for values in data.x.T]
        edges = [cuts[:0] if skip else cuts for cuts, skip in zip(edges, ignored, strict=True)]
        binning = Binning(edges, data.x.dtype)
        bins = binning.bins(data.x)
        directions = np.broadcast_to(self.directions, len(edges))
        random = np.random.default_rng(seed)
        size = min(_BATCH if data.gamed else _STILL_BATCH, len(data.x))
        bias = float(logit(np.average(data.favourable, weights=data.weight)))
        model = _ensemble([_ONE_LEAF], bias, data.x)
        standing = np.full(len(data.x), bias)
        unread = replace(data, x=data.x[:, :0])  # If nobody moves, a batch needs only its bins.
        trees, losses = [], []
        checkpoints = [_checkpoint(model, 0, validation)]
        ends = np.linspace(0, self.trees, options.rounds + 1).round()
        for done in range(self.trees):
            rows = np.sort(random.choice(len(data.x), size, replace=False))
            batch = (data if data.gamed else unread).take(rows)
            moved, reachable = _best_rows(model, batch, standing[rows], _FITTING_EFFORT)
            floor = OBJECTIVES["decision"].softening(done / self.trees).floor if data.gamed else 0.0
            loss, slopes = batch.loss_and_slopes(reachable, floor)
            chance = expit(reachable.scores)
            curvature = np.maximum(chance * (1 - chance), _LEAST_CURVATURE)
            curvature *= np.outer(batch.weight, batch.shares)
            by_chance = np.sum(slopes.sum(axis=1) ** 2) / curvature.sum()
            hurdles = _EVIDENCE * by_chance * (movable & data.gamed)
            moved_bins = bins[np.repeat(rows, len(batch.shares))]
            if data.gamed:
                changed = moved.reshape(slopes.size, -1)[:, movable]
                moved_bins[:, movable] = binning.bins(changed, movable)
            tree = grow(
                moved_bins,
                binning,
                slopes.ravel(),
                curvature.ravel(),
                self.depth,
                hurdles,
                directions,
            )
            trees.append(tree._replace(values=self.learning_rate * tree.values))
            model = _ensemble(trees, bias, data.x)
            standing += _scores(_ensemble(trees[-1:], 0.0, data.x), data.x)
            losses.append(loss / size)
            if done + 1 in ends:
                checkpoints.append(_checkpoint(model, done + 1, validation))
            if options.progress is not None:
                options.progress((done + 1) / self.trees)
        return History._choosing({"constant": np.array(losses)}, checkpoints)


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
    boosting = Boosting(trees, depth, learning_rate)
    options = TrainingOptions(validation=validation, progress=progress)
    rows = np.asarray(_checks.rows(x, on_host=True))
    blank = _ensemble([_ONE_LEAF], 0.0, rows)
    _, data = prepare(blank, rows, y, population, cost, rules, None, sample_weight)
    if not all(isinstance(solver, TreeSolver) for solver in data.problem.solvers):
        raise TypeError("boosting needs a cost that adds up over columns, as a diagonal one does")
    if None in (data.travels or ()):
        raise ValueError("boosting needs agents who act on distance; give each Prospect a noise")
    key = _checks.random_key(key, "to seed training")
    fitting, held_out = SearchSet.of(data, blank).split(validation, key)
    history = boosting.fit(fitting, held_out, options, int(jax.random.bits(key)))
    history = history._with_models(jax.device_put)
    return Trained(history.chosen.model, history)


def _ensemble(trees: Sequence[tuple[np.ndarray, ...]], bias: float, x: np.ndarray) -> Ensemble:
    """On the host, for rows like `x`."""
    values = np.concatenate([tree[3] for tree in trees]).astype(x.dtype)
    nodes = Nodes.join((tree[:3] for tree in trees), x.shape[1])
    return Ensemble(values, np.asarray(bias, x.dtype), nodes)


def _scores(model: Ensemble, x: np.ndarray) -> np.ndarray:
    return model.bias + model._nodes.total(model.values, x)


def _best_rows(
    model: Ensemble, data: SearchSet, standing: np.ndarray, effort: float
) -> tuple[np.ndarray, Reachable]:
    """The (n, types, d) features at each type's best point, and what they score."""
    if not data.gamed:
        return data.x[:, np.newaxis], Reachable(standing[:, np.newaxis], np.ones(1), standing)
    best = data.best_points(TreeScore.of(model, data.x, data.wide), effort)
    return data.moved(best.points), data.reachable(standing, best)


def _checkpoint(model: Ensemble, trees: int, validation: SearchSet) -> Checkpoint:
    """With people who respond, at the cutoff that is best on these rows."""
    _, reachable = _best_rows(model, validation, _scores(model, validation.x), 1.0)
    cutoff = validation.best_cutoff(reachable) if validation.gamed else 0.0
    return validation.checkpoint(
        "constant", trees, shift_threshold(model, cutoff), reachable, cutoff
    )

"""Labelled rows whose best moves are found on the host, which is how additive models and trees
are trained.

An agent is accepted when the highest score within its travel is. That score changes as if the point
that gives it stood still (Danskin's theorem), so a step of training needs only those points.
"""

from dataclasses import dataclass, replace

import jax
import numpy as np
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._odds import expit
from prosf_jax.learning.cutoff import Improvement, Reachable, choose_cutoff, for_each_type
from prosf_jax.learning.history import Checkpoint
from prosf_jax.learning.objectives import decision_loss_and_slope
from prosf_jax.learning.splitting import mean_accuracy, sample_rows, validation_split
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model
from prosf_jax.response.host.action_set import ActionSet, Best, MovableColumn
from prosf_jax.response.host.additive import AdditiveScore
from prosf_jax.response.host.derivation import Derivation
from prosf_jax.response.host.derived import with_derived
from prosf_jax.response.host.trees import TreeScore
from prosf_jax.response.solvers.hosted import action_set_of


@dataclass(frozen=True, eq=False)
class SearchSet:
    """Rows, and the people behind them.

    Attributes:
        x: The (n, d) features.
        favourable: The labels.
        weight: What an error on each row costs, 1 on average.
        places: Each row's index in the table.
        actions: What each row can do, under each cost that some type pays.
        cost_of_type: Each type's index into those.
        travels: Of each row as each type.
        shares: Of the types.
        safe: Whether checkpoints are judged at safe cutoffs.
        improvement: If some changes are real.
        derivation: If some features follow others.
    """

    x: np.ndarray
    favourable: np.ndarray
    weight: np.ndarray
    places: np.ndarray
    actions: tuple[ActionSet, ...]
    cost_of_type: np.ndarray
    travels: np.ndarray
    shares: np.ndarray
    safe: bool = False
    improvement: Improvement | None = None
    derivation: Derivation | None = None

    @staticmethod
    def of(data: TrainingSet, model: Model) -> "SearchSet":
        """Every cost must add up over columns, and every type have a travel."""
        instances = dict.fromkeys(data.instances(model))
        travels = [travel.distance for travel in data.travels or () if travel] or [0.0]
        return SearchSet(
            x=np.asarray(data.x),
            favourable=np.asarray(data.favourable),
            weight=np.asarray(data.weight),
            places=np.arange(len(data.x)),
            actions=tuple(jax.device_get(action_set_of(instance)) for instance in instances),
            cost_of_type=np.array(data.problem.cost_of_type[: len(travels)]),
            travels=np.column_stack([np.broadcast_to(travel, len(data.x)) for travel in travels]),
            shares=data.shares,
        )

    def take(self, rows: np.ndarray) -> "SearchSet":
        names = "x", "favourable", "weight", "places", "travels"
        by_row = {name: getattr(self, name)[rows] for name in names}
        actions = tuple(part.take(rows) for part in self.actions)
        derivation = self.derivation and self.derivation.take(rows)
        return replace(self, **by_row, actions=actions, derivation=derivation)

    def at_most(self, count: int) -> "SearchSet":
        return self if len(self.x) <= count else self.take(sample_rows(len(self.x), count))

    def split(self, share: float, key: Array) -> tuple["SearchSet", "SearchSet"]:
        """Rows to fit on and rows to validate on, which are the same if `share` is 0."""
        if not share:
            return self, self
        fitting, validation = validation_split(self.favourable, share, key)
        return self.take(fitting), self.take(validation)

    @property
    def gamed(self) -> bool:
        return bool(self.travels.any())

    @property
    def wide(self) -> ActionSet:
        """With any derived features among the columns."""
        return self.derivation.wide if self.derivation else self.actions[0]

    @property
    def columns(self) -> tuple[MovableColumn, ...]:
        return self.wide.columns

    @property
    def movable(self) -> np.ndarray:
        """The features that some move can change."""
        features = [index for column in self.columns for index in column.features]
        return np.isin(np.arange(self.x.shape[1]), features)

    def best_points(self, score: AdditiveScore | TreeScore, effort: float = 1.0) -> Best:
        """For each row and type, of a score in the `columns`. They are found, and not proved."""
        followed = with_derived(score, self.derivation) if self.derivation else score

        def search(actions: ActionSet, budgets: np.ndarray) -> Best:
            return followed.best_within(actions, budgets, effort, proved=False)

        if len(self.actions) == 1:
            return search(self.actions[0], self.travels)
        types = [np.flatnonzero(self.cost_of_type == cost) for cost in np.unique(self.cost_of_type)]
        found = [search(self.actions[self.cost_of_type[t[0]]], self.travels[:, t]) for t in types]
        order = np.argsort(np.concatenate(types))
        return Best(
            *(np.concatenate(parts, axis=1)[:, order] for parts in zip(*found, strict=True))
        )

    def moved(self, points: np.ndarray) -> np.ndarray:
        """The (n, types, d) features at these points."""
        if self.derivation is not None:
            points = for_each_type(self.derivation.widen_at, self.places, points)
        return self.wide.place(self.x, points)

    def reachable(self, standing: np.ndarray, best: Best) -> Reachable:
        reachable = Reachable(best.scores, self.shares, standing)
        if self.improvement is None:
            return reachable
        return reachable.with_real_changes(self.improvement, self.places, best.points)

    def best_cutoff(self, reachable: Reachable) -> float:
        return choose_cutoff([reachable], self.favourable, self.weight, safe=self.safe)

    def checkpoint(
        self, start: str, step: int, model: object, reachable: Reachable, cutoff: float
    ) -> Checkpoint:
        """`model` has been moved to this `cutoff` of the scores in `reachable`."""
        accuracy = mean_accuracy(reachable.chance_right(cutoff, self.favourable), self.weight)
        return Checkpoint(start, step, accuracy, model, (accuracy,))

    def loss_and_slopes(self, reachable: Reachable, floor: Parameter) -> tuple[float, np.ndarray]:
        """The decision loss summed over the rows, and its slope in each of the reachable scores."""
        if_accepted = reachable.labels_on_entry(0.0, self.favourable)
        if_rejected = ~self.favourable[:, np.newaxis]
        accepted, rejected = expit(reachable.scores), expit(-reachable.scores)
        right = (accepted * if_accepted + rejected * if_rejected) @ self.shares
        losses, by_right = decision_loss_and_slope(right, float(floor))
        by_score = self.shares * accepted * rejected * (if_accepted - if_rejected)
        return self.weight @ losses, (self.weight * by_right)[:, np.newaxis] * by_score

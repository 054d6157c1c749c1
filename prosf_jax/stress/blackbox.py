"""A model that can only be asked for scores, such as a scikit-learn pipeline."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import logit

from prosf_jax.agents.agent import Agent, noise_of
from prosf_jax.agents.rational import Rational
from prosf_jax.data.encoding import Encoder
from prosf_jax.data.text import listing
from prosf_jax.response.plan import plan
from prosf_jax.stress.search import cheapest
from prosf_jax.stress.space import Space
from prosf_jax.stress.worlds import Answer, staying

_BATCH = 100_000


@dataclass(frozen=True)
class Oracle:
    """`scores` of a table, accepted where `side * (score - cutoff) >= 0`."""

    scores: Callable[[pd.DataFrame], Any]
    cutoff: float
    side: int = 1
    odds: bool = False

    @classmethod
    def of(cls, model: Any, favourable: object, cutoff: float | None, side: int) -> "Oracle":  # noqa: ANN401
        if not hasattr(model, "predict"):
            if not callable(model):
                raise TypeError(
                    "model must have a predict method, or be a function from a table to scores; "
                    f"got {type(model).__name__}"
                )
            if cutoff is None:
                raise ValueError("a function needs a cutoff, the least score that is accepted")
            return cls(model, cutoff, side)
        if not hasattr(model, "classes_"):
            if cutoff is None:
                raise ValueError("the model has no classes_: fit it, or pass a cutoff on predict")
            return cls(model.predict, cutoff, side)
        classes = np.asarray(model.classes_).tolist()
        if favourable not in classes or len(classes) != 2:
            raise ValueError(
                f"the model must have two classes, one of them {favourable!r}; "
                f"it has {listing(classes)}"
            )
        at = classes.index(favourable)
        # A model with a threshold of its own knows better than one half.
        own = cutoff is None and any(
            hasattr(model, name) for name in ("best_threshold_", "threshold")
        )
        if hasattr(model, "predict_proba") and not own:
            limit = 0.5 if cutoff is None else cutoff
            if not 0 < limit < 1:
                raise ValueError(f"cutoff is a probability, so it must be in (0, 1); got {limit:g}")
            return cls(
                lambda table: np.asarray(model.predict_proba(table))[:, at], limit, side, True
            )
        if hasattr(model, "decision_function") and not own:
            return cls(
                lambda table: (2 * at - 1) * model.decision_function(table), cutoff or 0.0, side
            )
        if cutoff is not None:
            raise ValueError("the model gives only decisions, so it takes no cutoff")
        return cls(lambda table: model.predict(table) == favourable, 0.5, side)

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        scores = np.asarray(self.scores(table), float)
        if scores.shape != (len(table),):
            raise ValueError(f"the model must give one score per row; got shape {scores.shape}")
        if not np.isfinite(scores).all():
            row = table.iloc[np.argmin(np.isfinite(scores))].to_dict()
            raise ValueError(
                f"the model's score is not finite for {row}; if that row is impossible, say so "
                "with lower and upper limits in the rules"
            )
        return scores

    def margin(self, scores: np.ndarray) -> np.ndarray:
        """At least 0 where accepted, and in log-odds for probabilities, which are flat far out."""
        plain = self.side * (scores - self.cutoff)
        if not self.odds:
            return plain
        stretched = self.side * (logit(scores.clip(1e-300, 1 - 1e-15)) - logit(self.cutoff))
        return np.where(plain >= 0, np.maximum(stretched, 0), np.minimum(stretched, -1e-300))


class BlackBoxWorld:
    """Rejected people go towards the cheapest accepted point that is found. The accepted stay."""

    def __init__(self, oracle: Oracle, frame: pd.DataFrame, encoder: Encoder, seed: int) -> None:
        self.encoder, self.cutoff = encoder, oracle.cutoff
        self._oracle, self._frame, self._space = oracle, frame, Space.of(frame, encoder)
        score = oracle(frame)
        self.home = staying(score, oracle.margin(score) >= 0, self._space.home)
        self.target, self.distance = cheapest(
            self._space,
            lambda rows, points: oracle.margin(self._scores(rows, points)),
            ~self.home.accepted,
            graded=len(np.unique(score)) > 2,
            seed=seed,
        )

    def _scores(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        batches = [slice(first, first + _BATCH) for first in range(0, len(rows), _BATCH)]
        tables = (self._space.table(self._frame, rows[part], points[part]) for part in batches)
        return np.concatenate([np.zeros(0), *map(self._oracle, tables)])

    def answer(self, agent: Agent) -> Answer:
        space, unconverged = self._space, self.home.unconverged
        if isinstance(agent, Rational):
            rows = np.flatnonzero(self.distance * np.asarray(agent.cost_weight) < 2)
            moved = self.target[rows]
        else:
            noise = np.float32(noise_of(agent))
            start = (-np.minimum(self.distance, 1e20) / noise).astype(np.float32)
            planned = jax.device_get(plan(agent, start, 1 / noise))
            rows = np.flatnonzero((planned.advantage > 0) & (self.distance < np.inf))
            moved = self._towards(rows, planned.rise[rows] * noise)
            unconverged = ~planned.converged & (self.distance < np.inf)
        points, score = space.home.copy(), self.home.score.copy()
        points[rows], score[rows] = moved, self._scores(rows, moved)
        cost = space.cost(np.arange(len(points)), points)
        return Answer(score, self._oracle.margin(score) >= 0, cost, unconverged, points)

    def _towards(self, rows: np.ndarray, spend: np.ndarray) -> np.ndarray:
        """The target's discrete changes if they are affordable, and the rest in its direction."""
        space, home, target = self._space, self._space.home[rows], self.target[rows]
        squares = space.efforts(rows, target) ** 2
        discrete, smooth = squares[:, space.whole].sum(axis=1), squares[:, ~space.whole].sum(axis=1)
        affords = spend**2 >= discrete
        factor = np.sqrt((spend**2 - affords * discrete) / np.where(smooth > 0, smooth, 1))
        factors = np.where(space.whole, affords[:, np.newaxis], factor[:, np.newaxis])
        return space.allowed(rows, home + factors * (target - home))

    def decode(self, points: np.ndarray) -> dict[str, np.ndarray]:
        return self._space.decode(points)

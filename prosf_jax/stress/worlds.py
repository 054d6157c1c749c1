"""Rows facing one model, ready to answer it as any type of agent."""

from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from prosf_jax._devices import Team
from prosf_jax._pytree import cast
from prosf_jax.actions.mahalanobis import Mahalanobis
from prosf_jax.actions.rules import Rules
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import Population
from prosf_jax.data.encoding import Encoder
from prosf_jax.models.linear import Linear
from prosf_jax.response.best import respond
from prosf_jax.response.crowd import Crowd, unite
from prosf_jax.response.survey import set_up
from prosf_jax.stress.scorecard import Scorecard

_IMMOVABLE = 1e12
_ROUNDING = 1e-6  # Of a score that was computed from features in single precision.


class Answer(NamedTuple):
    """For each row: its score and decision afterwards, what it paid, and where it stands."""

    score: np.ndarray
    accepted: np.ndarray
    cost: np.ndarray
    unconverged: np.ndarray
    points: np.ndarray


class World(Protocol):
    """`home` is the answer of people who do not move."""

    encoder: Encoder
    cutoff: float
    home: Answer

    def answer(self, agent: Agent) -> Answer: ...

    def decode(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that can move, in their own units."""


def staying(score: np.ndarray, accepted: np.ndarray, points: np.ndarray) -> Answer:
    return Answer(score, accepted, np.zeros(len(score)), np.zeros(len(score), bool), points)


class LinearWorld:
    """A scorecard, answered by the core's solvers. It accepts `side * (score - cutoff) >= 0`."""

    def __init__(
        self,
        card: Scorecard,
        frame: pd.DataFrame,
        encoder: Encoder,
        cutoff: float = 0.0,
        side: int = 1,
    ) -> None:
        self.encoder, self.cutoff, self._side = encoder, cutoff, side
        score, weights, x = card.score(frame), side * card.weights(encoder), encoder.encode(frame)
        # What the encoded features miss, such as the points of empty cells, becomes a frozen one.
        rest = side * (score - cutoff) - x @ weights
        bias = float(np.median(rest))
        cost, rules = encoder.cost, encoder.rules
        if np.any(np.abs(rest - bias) > _ROUNDING * (np.abs(x) @ np.abs(weights)).mean()):
            x, weights = np.column_stack([x, rest - bias]), np.append(weights, 1)
            cost, rules = Mahalanobis(np.append(cost.metric, _IMMOVABLE)), _widened(rules)
        x = x.astype(np.float32)
        self.home = staying(score, side * (score - cutoff) >= 0, x)
        # Every kind of agent that acts on distance shares one survey.
        model, people = Linear(weights.astype(np.float32), bias), Population.regime("mixed")
        model, rows, game = set_up(model, x, people, cost, rules, on_host=True)
        self._order, blocks = Crowd(rows, game, None, Team()).divide(model)
        self._geometries = [block.game.survey(model, block.x) for block in blocks]

    def answer(self, agent: Agent) -> Answer:
        agent = cast(agent, np.float32)
        parts = (respond(geometry, agent, None, None) for geometry in self._geometries)
        found: Any = unite(parts, self._order)
        score = np.where(found.moved, self._side * found.score + self.cutoff, self.home.score)
        accepted = np.where(found.moved, found.accepted, self.home.accepted)
        return Answer(score, accepted, found.cost, ~found.converged, found.features)

    def decode(self, points: np.ndarray) -> dict[str, np.ndarray]:
        movable = self.encoder.priced
        return {
            p.name: p.decode(points[:, span]) for p, span in self.encoder.spans if p.name in movable
        }


def _widened(rules: Rules) -> Rules:
    """With one more feature, which is frozen."""
    ends = {"lower": -np.inf, "upper": np.inf, "frozen": True}
    ends |= dict.fromkeys(("increase_only", "decrease_only", "integer"), False)
    given = {name: end for name, end in ends.items() if getattr(rules, name) is not None}
    wider: dict[str, Any] = {n: np.append(getattr(rules, n), end) for n, end in given.items()}
    return replace(rules, **wider)

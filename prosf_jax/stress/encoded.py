"""A model and a table in the arrays that the core takes, and its responses in their own units."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax import Array
from jax.tree_util import Partial

from prosf_jax import _checks
from prosf_jax._execution.blocks import join_blocks
from prosf_jax._execution.devices import ONE_DEVICE
from prosf_jax._numerics import dot
from prosf_jax._pytree import cast
from prosf_jax.actions.per_row import map_each
from prosf_jax.actions.rules import with_frozen
from prosf_jax.agents import Agent, Population
from prosf_jax.data.schema.constraints import Following, cost_and_rules
from prosf_jax.data.schema.encoding import Encoder, Number
from prosf_jax.learning.objectives import reachable_scores
from prosf_jax.learning.threshold import Reachable
from prosf_jax.learning.training_set import Scenario, TrainingSet
from prosf_jax.models import Binned, Linear, Model, shift_threshold
from prosf_jax.models.model import score_rows
from prosf_jax.response import (
    Batch,
    Instance,
    Perception,
    Response,
    Solver,
    SpotChecks,
    check_model,
    validate,
)
from prosf_jax.response.best import respond_by_type
from prosf_jax.response.distances import signed_distance
from prosf_jax.response.effort.travels import travel_of
from prosf_jax.stress.cutoff import Cutoff
from prosf_jax.stress.responses import Fates, MoveEffects, TypedResponse, standing_still
from prosf_jax.tabular.outcome import TableOutcome
from prosf_jax.tabular.scorecard import Scorecard

_ROUNDING = 1e-6  # Of a score that was computed from features in single precision.


Checking = tuple[float, float]
"""The rate of spot checks, and the penalty."""

_Answer = tuple[Response, MoveEffects | None]


@dataclass(frozen=True, eq=False)
class EncodedModel:
    """What an audit works on, whatever kind of model it was given.

    Attributes:
        model: Of the rows of `x`, accepting from 0.
        x: The features of `encoder`, and then any number of frozen ones.
        encoder: That of at least the columns that can move.
        columns: That of all the columns that the model may read.
        table: Has at least the columns of `encoder`.
        score: Of the table as it stands, in the model's own units and precision.
        cutoff: Where those scores are accepted.
        solver: None for the default.
        furthest: People who reach at least as far as any who will respond. Searches stop there.
        scorer: Scores any such table. A black box has none, as it is asked only about real moves.
        card: The model as points, if it is additive.
        verified: Columns that the rules let move, but that are checked, and so cannot.
        outcome: How moves change labels, if any do.
        odds: With that, each row's log-odds of the favourable label.
        perception: From the rows, what people take the model to be. None if they know it.
    """

    model: Model
    x: np.ndarray
    encoder: Encoder
    columns: Encoder
    table: pd.DataFrame
    score: np.ndarray
    cutoff: Cutoff
    solver: Solver | None = None
    furthest: Population = field(default_factory=lambda: Population.regime("mixed", reach=1e6))
    scorer: Callable[[pd.DataFrame], np.ndarray] | None = None
    card: Scorecard | None = None
    verified: tuple[str, ...] = ()
    outcome: TableOutcome | None = None
    odds: np.ndarray | None = None
    perception: Callable[[np.ndarray], Perception] | None = None

    @property
    def margin(self) -> np.ndarray:
        return self.cutoff.margin(self.score)

    @property
    def accepted(self) -> np.ndarray:
        return self.margin >= 0

    @property
    def is_graded(self) -> bool:
        """Whether its scores say more than its decisions."""
        return self.scorer is not None or len(np.unique(self.score)) > 2

    @property
    def has_whole_points(self) -> bool:
        if self.card is None or self.cutoff.value % 1:
            return False
        return self.card.has_ranges and bool((self.card.table()["points"] % 1 == 0).all())

    @property
    def most_to_tune(self) -> int:
        """The rows that it is quick enough to choose a cutoff on."""
        return 40_000 if isinstance(self.model, Linear | Binned) else 4000 if self.scorer else 1000

    def take(self, rows: np.ndarray) -> "EncodedModel":
        own = {"x": self.x[rows], "table": self.table.take(rows), "score": self.score[rows]}
        return replace(self, **own, odds=None if self.odds is None else self.odds[rows])

    def with_outcome(self, outcome: TableOutcome | None, frame: pd.DataFrame) -> "EncodedModel":
        """`frame` has these rows as the outcome model reads them."""
        return replace(
            self, outcome=outcome, odds=None if outcome is None else outcome.before(frame)
        )

    def perceived_by(self, perception: Callable[[np.ndarray], Perception]) -> "EncodedModel":
        return replace(self, perception=perception)

    def shifted(self, cut: float) -> "EncodedModel":
        """Accepting from this margin up."""
        cutoff = self.cutoff._replace(value=float(self.cutoff.score_at(np.array(cut))))
        return replace(self, model=shift_threshold(self.model, cut), cutoff=cutoff)

    def verifying(self, *columns: str) -> "EncodedModel":
        return replace(self, verified=(*self.verified, *columns))

    def against(self, people: Population) -> "EncodedModel":
        """For nobody who reaches further than these."""
        return replace(self, furthest=people)

    def respond(
        self, people: Population | None, *, features: bool = False, checks: Checking | None = None
    ) -> TypedResponse:
        """With scores in the model's own units, and the moved rows only if they are wanted."""
        if people is None:
            return standing_still(self.accepted, self.score)
        score, accepted = self.score[:, np.newaxis], self.accepted[:, np.newaxis]
        each = [self._answer(agent, features, checks) for agent in people.agents]
        found, changes = jax.tree.map(lambda *leaves: np.concatenate(leaves, axis=1), *each)
        # Stayers keep their own verdict, which single precision could change at a tie.
        score = np.where(found.moved, self.cutoff.score_at(found.score), score)
        found = replace(
            found, score=score, accepted=np.where(found.moved, found.accepted, accepted)
        )
        return TypedResponse(found, np.array(people.shares, float), changes)

    def fates(
        self, people: Population, favourable: np.ndarray, checks: Checking | None = None
    ) -> Fates:
        """Of each row as each type. Without any lever, its distance often settles that."""
        levers = checks or self.outcome or self.perception
        if not levers and self._instances[1][0]._solver.capabilities.proves:
            travels = [own.distance for own in map(travel_of, people.agents) if own and own.gapless]
            if len(travels) == len(people.agents):
                within = self.distance[:, np.newaxis] < np.array(travels)
                return Fates.of(within | self.accepted[:, np.newaxis], favourable[:, np.newaxis])
        found = self.respond(people, checks=checks)
        return Fates.of(found.accepted, found.labels(favourable))

    def reachable(self, people: Population) -> Reachable:
        """The margins that each type can reach, well enough to choose a cutoff by."""
        model, rows, cost, rules = self._problem
        scenario = Scenario.of(model, rows, people, cost, rules, self.solver)
        shares = np.array(people.shares)
        if scenario.problem.solver.capabilities.proves:
            data = TrainingSet.of(rows, self.accepted, scenario).for_training(model, None)  # type: ignore[arg-type]
            return Reachable(np.asarray(reachable_scores(model, data), float), shares)
        # A search is dear, so the margin is taken to go on rising as it does on the way in.
        distance = self.against(people).distance
        known = ~self.accepted & np.isfinite(distance) & (distance > 0)
        rates = -self.margin / np.where(known, distance, np.inf)
        rates[self.accepted] = np.median(rates[known]) if known.any() else 0.0
        travels = [float(own.distance) for own in scenario.travels or () if own]
        return Reachable(self.margin[:, np.newaxis] + np.outer(rates, travels), shares)

    @cached_property
    def distance(self) -> np.ndarray:
        """Each row's, as far as `furthest` would go."""
        order, instances = self._instances
        return np.asarray(join_blocks(map(signed_distance, instances), order))

    def _answer(self, agent: Agent, features: bool, checking: Checking | None) -> _Answer:
        """Of one type, which several populations may share."""
        key = type(agent), checking, *map(float, jax.tree.leaves(agent))
        if key in self._answers and not features:
            return self._answers[key]
        (order, instances), checks = self._instances, None
        if checking is not None:
            checks = SpotChecks(*checking, self._mask(self.columns.book.improving))
            instances = self._with_honest_moves
        alone, checks = cast((Population([(1.0, agent)]), checks), np.float32)
        blocks: Any = (respond_by_type([own], alone, None, checks) for own in instances)
        kept = features or self.outcome is not None
        found = join_blocks((own if kept else replace(own, features=None) for own in blocks), order)
        self._answers[key] = answer = replace(found, features=None), self._changes(found.features)
        return (found, answer[1]) if features else answer

    def _changes(self, features: Any) -> MoveEffects | None:  # noqa: ANN401
        if self.outcome is None or self.odds is None:
            return None
        moved, real = features[:, 0], self._mask(self.columns.book.improving)
        after = self.odds + self.outcome.rise(self.decode(self.x), self.decode(moved))
        faked = ((moved != self.x) & ~np.isnan(self.x) & ~real).any(axis=1)
        return MoveEffects(*(own[:, np.newaxis] for own in (self.odds, after, faked)))

    def _mask(self, columns: Collection[str]) -> np.ndarray:
        """The features of these columns."""
        places = [j for part, span in self.encoder.spans if part.name in columns for j in span]
        return np.isin(np.arange(self.x.shape[1]), places)

    @cached_property
    def _answers(self) -> dict[tuple[object, ...], _Answer]:
        return {}

    @cached_property
    def _with_honest_moves(self) -> list[Instance]:
        """The instances, each with the search that every rate of checks shares."""
        real, instances = self.columns.book.improving, self._instances[1]
        if not real:
            return instances
        _, honest = self.verifying(
            *(name for name in self.encoder.priced if name not in real)
        )._instances
        return [replace(own, _honest=other) for own, other in zip(instances, honest, strict=True)]

    @cached_property
    def _problem(self) -> tuple[Model, Array, Any, Any]:
        """The model and the rows, checked; the cost; and the rules."""
        more = self.x.shape[1] - len(self.encoder.features)
        cost, rules = cost_and_rules(self.encoder, self.table, more)
        frozen = jax.device_put(self._mask(self.verified))
        rules = map_each(partial(with_frozen, features=frozen), rules)
        # Every cutoff then has the same program.
        return *check_model(shift_threshold(self.model, 0.0), self.x, on_host=True), cost, rules

    @cached_property
    def _instances(self) -> tuple[np.ndarray | slice, list[Instance]]:
        """The rows in blocks, with the one search that serves every type at every reach."""
        model, rows, cost, rules = self._problem
        perceived = self.perception and self.perception(self.x)
        problem = validate(
            model, rows, self.furthest, cost, rules, self.solver, perceived=perceived
        )
        order, blocks = Batch(rows, ONE_DEVICE, problem, None).divide(model)
        return order, [block.problem.prepare(model, block.x)[0] for block in blocks]

    def decode(self, x: np.ndarray) -> dict[str, np.ndarray]:
        """The columns that can move, in their own units."""
        movable = self.encoder.priced
        return {p.name: p.decode(x[:, span]) for p, span in self.encoder.spans if p.name in movable}


def encode_scorecard(
    card: Scorecard, frame: pd.DataFrame, encoder: Encoder, cutoff: Cutoff
) -> EncodedModel:
    score, x = card.score(frame), encoder.encode(frame)
    weights = cutoff.side * card.weights(encoder)
    # What the encoded features miss, such as the points of empty cells, becomes a frozen one.
    rest, seen = cutoff.margin(score) - x @ weights, partial(Following.of, encoder=encoder)
    if encoder.book.following:  # It includes the rounding of derived columns.
        rest = cutoff.margin(score) - np.asarray(
            score_rows(seen(Linear(weights, 0.0)), _checks.floats("x", x))
        )
    bias = float(np.median(rest))
    if np.any(np.abs(rest - bias) > _ROUNDING * (np.abs(x) @ np.abs(weights)).mean()):
        x, weights = np.column_stack([x, rest - bias]), np.append(weights, 1)
    line = Linear(weights.astype(np.float32), bias)
    model = seen(line) if encoder.book.following else line
    return EncodedModel(
        model,
        x.astype(np.float32),
        encoder,
        encoder,
        frame,
        score,
        cutoff,
        scorer=card.score,
        card=card,
    )


def encode_network(
    network: Callable[[Any], Any], frame: pd.DataFrame, encoder: Encoder, cutoff: Cutoff
) -> EncodedModel:
    """For a JAX model of a table of numbers, which are a linear function of the features."""
    x, values = encoder.encode(frame), frame.to_numpy(float, na_value=np.nan)
    _checks.require_finite("frame", values)
    matrix = np.zeros((x.shape[1], values.shape[1]))
    for column, (part, span) in enumerate(encoder.spans):
        if isinstance(part, Number):
            matrix[span, column] = part.unit, *np.subtract(part.special, part.median)
        else:
            matrix[span, column] = np.array(part.levels, float)
    offset, score = (values - x @ matrix).mean(axis=0), np.asarray(network(values), float)
    parts = cast((matrix, offset, float(cutoff.side), float(cutoff.value)), np.float32)
    model = Partial(_margin, network, *parts)

    def scorer(rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(network(rows.to_numpy(float)), float)

    return EncodedModel(model, x, encoder, encoder, frame, score, cutoff, scorer=scorer)


def _margin(
    network: Model, matrix: Array, offset: Array, side: Array, cutoff: Array, row: Array
) -> Array:
    return side * (network(dot(row, matrix) + offset) - cutoff)

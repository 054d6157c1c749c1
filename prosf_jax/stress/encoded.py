"""A model and a table in the arrays that the core takes, and its responses in their own units."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jax import Array
from jax.tree_util import Partial

from prosf_jax import _checks
from prosf_jax._execution.blocks import join_blocks
from prosf_jax._execution.devices import ONE_DEVICE
from prosf_jax._numerics import dot
from prosf_jax._pytree import cast
from prosf_jax.agents import Population
from prosf_jax.data.constraints import Following, cost_and_rules
from prosf_jax.data.encoding import Encoder, Number
from prosf_jax.data.scorecard import Scorecard
from prosf_jax.models import Linear, Model
from prosf_jax.models.model import score_rows
from prosf_jax.response import Batch, Instance, Response, Solver, check_model, validate
from prosf_jax.response.best import respond_by_type
from prosf_jax.stress.cutoff import Cutoff

_ROUNDING = 1e-6  # Of a score that was computed from features in single precision.


class TypedResponse(NamedTuple):
    """A response on the host, with the types on axis 1, and their shares."""

    response: Any
    shares: np.ndarray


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

    @property
    def accepted(self) -> np.ndarray:
        return self.cutoff.margin(self.score) >= 0

    def respond(self, people: Population | None, *, features: bool = False) -> TypedResponse:
        """With scores in the model's own units, and the moved rows only if they are wanted."""
        score, accepted = self.score[:, np.newaxis], self.accepted[:, np.newaxis]
        if people is None:
            zero: Any = np.zeros_like(score, np.float32)
            parts: Any = self.x[:, np.newaxis], score, accepted, zero > 0, zero, zero
            parts += zero == 0, zero == 0, zero
            return TypedResponse(Response(*parts), np.ones(1))
        order, instances = self._instances
        blocks: Any = (
            respond_by_type([own] * len(people.agents), cast(people, np.float32))
            for own in instances
        )
        found = join_blocks(
            (own if features else replace(own, features=None) for own in blocks), order
        )
        # Stayers keep their own verdict, which single precision could change at a tie.
        score = np.where(found.moved, self.cutoff.score_at(found.score), score)
        found = replace(
            found, score=score, accepted=np.where(found.moved, found.accepted, accepted)
        )
        return TypedResponse(found, np.array(people.shares, float))

    @cached_property
    def _instances(self) -> tuple[np.ndarray | slice, list[Instance]]:
        """The rows in blocks, with the one search that serves every type at every reach."""
        more = self.x.shape[1] - len(self.encoder.features)
        cost, rules = cost_and_rules(self.encoder, self.table, more)
        model, rows = check_model(self.model, self.x, on_host=True)
        problem = validate(model, rows, self.furthest, cost, rules, self.solver)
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
    return EncodedModel(model, x.astype(np.float32), encoder, encoder, frame, score, cutoff)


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
    return EncodedModel(
        Partial(_margin, network, *parts), x, encoder, encoder, frame, score, cutoff
    )


def _margin(
    network: Model, matrix: Array, offset: Array, side: Array, cutoff: Array, row: Array
) -> Array:
    return side * (network(dot(row, matrix) + offset) - cutoff)

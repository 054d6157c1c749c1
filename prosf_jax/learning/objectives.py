"""What training minimises: each row's loss, averaged over types and options, and any penalty."""

import inspect
from collections.abc import Callable
from dataclasses import field
from types import ModuleType
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from prosf_jax._checks import Parameter
from prosf_jax._functions import up_to_date
from prosf_jax._pytree import STATIC, AnyArray, as_pytree, record
from prosf_jax.learning.scored_options import (
    ScoredOption,
    at_frozen_responses,
    by_best_score,
    by_smooth_response,
    by_spare_travel,
    frozen_responses,
)
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.models import Model
from prosf_jax.models.model import unwrapped

Margins = list[tuple[Array, Parameter]]
"""Scores that are signed so as to be positive for a right decision, each with its chance."""


class Softening(NamedTuple):
    """How far a loss is from counting errors."""

    temperature: Parameter  # Of the smooth response.
    floor: Parameter  # Added to the chance of a right decision, to cap a hopeless row's loss.

    @property
    def divisor(self) -> Parameter:
        """Of the loss. A ridge then gains on it as the floor rises, so scores do not saturate."""
        return 1 + self.floor


class Objective(NamedTuple):
    """What descent minimises."""

    options: Callable[[Model, TrainingSet, Parameter], list[ScoredOption]]  # At a temperature.
    loss: Callable[[Margins, Parameter], Array]  # Of each row, at a floor.
    # The rows to draw minibatches from, for the model that training has reached.
    refresh: Callable[[Model, TrainingSet, Array], TrainingSet] = lambda m, data, _: data.against(m)
    responds: bool = True  # Whether `options` itself solves for responses.
    floor: Callable[[Parameter], Parameter] = lambda done: 0.0

    def softening(self, done: Parameter) -> Softening:
        """When this share of the steps is done."""
        return Softening(temperature=0.1 * 0.1**done, floor=self.floor(done))

    def per_row(self, model: Model, data: TrainingSet, softening: Softening) -> tuple[Array, Array]:
        """Each row's loss, and its chance of a wrong decision."""
        if data.gamed:
            options = self.options(model, data, softening.temperature)
        else:
            options = [ScoredOption(data.score(model), 1.0)]
        chex.assert_equal_shape_suffix([options[0].score, data.favourable], 1)
        losses = self.loss(_signed_margins(options, data.favourable), softening.floor)
        # A score of 0 is accepted, so the sign of its margin would not say whether that is right.
        decided = [option._replace(score=jnp.where(option.score >= 0, 1, -1)) for option in options]
        right = _expected(lambda margin: margin > 0, _signed_margins(decided, data.favourable))
        return losses, jnp.asarray(1 - right, losses.dtype)


def _signed_margins(options: list[ScoredOption], favourable: Array) -> Margins:
    margins: Margins = []
    for option in options:
        if option.label_if_accepted is None or option.label_if_rejected is None:
            is_good = jnp.broadcast_to(favourable, option.score.shape)
            margins.append((jnp.where(is_good, option.score, -option.score), option.chance))
        else:
            margins.append((option.score, option.chance * option.label_if_accepted))
            margins.append((-option.score, option.chance * (1 - option.label_if_rejected)))
    return margins


def _expected(function: Callable[[Array], Array], margins: Margins) -> Array:
    """For each row, the mean of a function of the margin over the options."""
    terms = (chance * function(margin) for margin, chance in margins)
    return jnp.asarray(sum(term.sum(axis=0) if term.ndim > 1 else term for term in terms))


def _decision_loss(margins: Margins, floor: Parameter) -> Array:
    right = _expected(jax.nn.sigmoid, margins)
    least = float(jnp.finfo(margins[0][0].dtype).eps)
    return _floored_log_loss(right, floor, least, jnp)


def _floored_log_loss(right: AnyArray, floor: Parameter, least: float, xp: ModuleType) -> Any:  # noqa: ANN401
    """A negative log-likelihood at a floor of 0, which tends to the error rate as that grows.

    The `least` chance keeps the logarithm finite with no floor.
    """
    return -(1 + floor) * xp.log1p(xp.maximum((right - 1) / (1 + floor), least - 1))


def decision_loss_and_slope(right: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """In each row's chance of being `right`. On a small batch, calling JAX would take longer."""
    least = float(np.finfo(np.float32).eps)
    floored = (right + floor) / (1 + floor)
    slope = np.where(floored > least, -1 / floored.clip(least), 0.0)
    return _floored_log_loss(right, floor, least, np), slope


def _cross_entropy(margins: Margins, _: Parameter) -> Array:
    return -_expected(jax.nn.log_sigmoid, margins)


def _hinge(margins: Margins, _: Parameter) -> Array:
    return _expected(lambda margin: jax.nn.relu(1 - margin), margins)


def _rising_floor(done: Parameter) -> Parameter:
    return 0.03 * 100.0**done


OBJECTIVES = {
    "decision": Objective(by_best_score, _decision_loss, floor=_rising_floor),
    "response": Objective(by_smooth_response, _cross_entropy),
    "frozen": Objective(at_frozen_responses, _cross_entropy, frozen_responses, responds=False),
    "hinge": Objective(by_best_score, _hinge),
    "distance": Objective(by_spare_travel, _decision_loss, floor=_rising_floor),
}


@record
class Penalty:
    """`function(model, x, y)`, which also gets the indices of those `rows` if it asks for them."""

    function: Callable[..., Array]
    takes_rows: bool = field(metadata=STATIC)

    @staticmethod
    def of(function: Callable[..., Array], model: Model, data: TrainingSet) -> "Penalty":
        pytree = as_pytree("penalty", function)
        signature = inspect.signature(function)
        takes_rows = "rows" in signature.parameters
        keywords = {"rows": None} if takes_rows else {}
        try:
            signature.bind("model", "x", "y", **keywords)
        except TypeError as error:
            raise TypeError(
                f"penalty is called as penalty(model, x, y), and may also take rows: {error}"
            ) from None
        penalty = Penalty(pytree, takes_rows)
        return up_to_date("penalty", penalty, model, data.x, data.favourable, data.places)

    def __call__(self, model: Model, x: Array, favourable: Array, rows: Array) -> Array:
        keywords = {"rows": rows} if self.takes_rows else {}
        return jnp.mean(self.function(unwrapped(model), x, favourable.astype(x.dtype), **keywords))

    def on(self, model: Model, data: TrainingSet) -> float:
        """The penalty on the rows of all processes."""
        rows = map(data.gather, (data.x, data.favourable, data.places))
        value = float(jax.jit(Penalty.__call__)(self, model, *rows))
        if np.isnan(value):
            raise FloatingPointError("the penalty is NaN")
        return value

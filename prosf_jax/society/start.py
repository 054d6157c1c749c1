"""The people of one run, and the institution's first decision on them."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._numerics import divide
from prosf_jax._pytree import assign, record
from prosf_jax.response.levers.outcome import label_after
from prosf_jax.society.setting import Setting

_NEWTON_STEPS = 12


@record
class Applicants:
    """A real classifier's `scores`, in [0, 1], and the true `labels` of those rows.

    Each run draws its individuals from them, with replacement. A score is both the real and the
    observable feature at first. Nobody's label changes but by real improvement, which turns a
    failure into a success as often as a logistic regression of the labels on the scores implies.
    """

    scores: Array
    labels: Array
    _line: Array

    def __init__(self, scores: ArrayLike, labels: ArrayLike) -> None:
        values = _checks.floats("scores", scores)
        if values.ndim != 1:
            raise ValueError(f"scores must have shape (n,); got shape {values.shape}")
        allowed = "in [0, 1], as the sigmoid of a model's score is"
        _checks.require("scores", values, allowed, lambda v: (v >= 0) & (v <= 1))
        favourable = _checks.labels(labels, len(values), "labels")
        line = logistic_line(values, favourable, ridge=1e-2)
        # Improving must never make success less likely, so the slope is at least 0.
        assign(self, scores=values, labels=favourable, _line=line.at[0].max(0))


class RunDraws(NamedTuple):
    """All that is random in a run. Every setting of a grid meets the same draws.

    Attributes:
        x: The real and the observable feature.
        first_label: What decides the first label: a uniform draw, or a real row's label.
        guess: The error in the feedback, in standard deviations.
        second_label: A uniform draw for the second label.
        caught: One for being caught.
        observed: One for whom an imitator observes.
    """

    x: Array
    first_label: Array
    guess: Array
    second_label: Array
    caught: Array
    observed: Array


class FirstDecision(NamedTuple):
    """The first labels, the threshold, and how far above 0.5 a real feature must be next time."""

    success: Array
    threshold: Array
    success_level: Array


def draw_runs(key: Array, runs: Array, size: int, applicants: Applicants | None) -> RunDraws:
    """A column for each of these runs, which does not depend on what other runs there are."""
    return jax.vmap(lambda run: _draw(jax.random.fold_in(key, run), size, applicants), 0, 1)(runs)


def _draw(key: Array, size: int, applicants: Applicants | None) -> RunDraws:
    keys = jax.random.split(key, 6)
    guess = jax.random.normal(keys[0], (size,))
    uniform = partial(jax.random.uniform, shape=(size,))
    x, first_label, second_label, caught, observed = map(uniform, keys[1:])
    if applicants is not None:
        rows = jax.random.randint(keys[1], (size,), 0, len(applicants.scores))
        x = applicants.scores[rows].astype(x.dtype)
        first_label = applicants.labels[rows]
    return RunDraws(x, first_label, guess, second_label, caught, observed)


def _success_level(uniform: Array, epsilon: Parameter) -> Array:
    """Eq. 1 as a logistic draw, which the real feature less 0.5 must reach."""
    return jax.scipy.special.logit(jnp.maximum(uniform, 1e-12)) * epsilon


def improves_to_success(
    applicants: Applicants, x: Array, improvement: Array, uniform: Array
) -> Array:
    """Whether improving makes a success of a row that would have failed."""
    slope, intercept = applicants._line
    before, after = (slope * at + intercept for at in (x, x + improvement))
    return (improvement > 0) & (uniform < label_after(0, before, after))


def first_decision(
    draws: RunDraws, setting: Setting, applicants: Applicants | None
) -> FirstDecision:
    success_level = _success_level(draws.second_label, setting.epsilon)
    success = draws.first_label
    if applicants is None:
        success = draws.x - 0.5 >= _success_level(draws.first_label, setting.epsilon)
    if applicants is not None or setting.threshold is not None:
        fixed = 0.5 if setting.threshold is None else setting.threshold
        return FirstDecision(success, jnp.ones_like(draws.x[0]) * fixed, success_level)
    slope, intercept = jax.vmap(logistic_line, (1, 1, None), 1)(draws.x, success, 1.0)
    # If success does not rise with the feature, the institution accepts everybody or nobody.
    flat = jnp.where(2 * success.sum(axis=0) >= len(success), -1.0, 2.0)
    trained = jnp.where(slope > 0, jnp.clip(-divide(intercept, slope), -1, 2), flat)
    return FirstDecision(success, trained, success_level)


def logistic_line(x: Array, favourable: Array, ridge: float) -> Array:
    """The slope and intercept of a logistic regression with a ridge on the slope, by Newton.

    Over many runs, this form for one feature is five times as fast as a general solve.
    """
    centre = x.mean()
    x = x - centre

    def step(_: Array, line: Array) -> Array:
        slope, level = line
        chance = jax.nn.sigmoid(slope * x + level)
        error = chance - favourable
        weight = chance * (1 - chance)
        # The gradient is (g, h), and the Hessian [[a, b], [b, c]] is inverted by Cramer's rule.
        g, h = (error * x).sum() + ridge * slope, error.sum()
        a, b, c = (weight * x * x).sum() + ridge, (weight * x).sum(), weight.sum()
        return line - divide(jnp.stack([c * g - b * h, a * h - b * g]), a * c - b * b)

    slope, level = jax.lax.fori_loop(0, _NEWTON_STEPS, step, jnp.zeros(2, x.dtype))
    return jnp.stack([slope, level - slope * centre])

"""The people of one run, and the institution's first decision on them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._numerics import divide
from prosf_jax._pytree import assign, record
from prosf_jax.society.setting import Setting

_STEPS = 12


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
        line = logistic_line(values, favourable, 1e-2)
        assign(self, scores=values, labels=favourable, _line=line.at[0].max(0))


class Draws(NamedTuple):
    """All that is random in a run. Every setting of a grid meets the same draws.

    Attributes:
        x: The real and the observable feature.
        fate: What decides the first label: a uniform draw, or a real row's label.
        guess: The error in the feedback, in standard deviations.
        luck: A uniform draw for the second label.
        audit: One for being caught.
        glance: One for whom an imitator observes.
    """

    x: Array
    fate: Array
    guess: Array
    luck: Array
    audit: Array
    glance: Array


class Start(NamedTuple):
    """The first labels, the threshold, and how far above 0.5 a real feature must be next time."""

    success: Array
    threshold: Array
    bar: Array


def draw(key: Array, runs: Array, size: int, applicants: Applicants | None) -> Draws:
    """A column for each of these runs, which does not depend on what other runs there are."""
    return jax.vmap(lambda run: _draw(jax.random.fold_in(key, run), size, applicants), 0, 1)(runs)


def _draw(key: Array, size: int, applicants: Applicants | None) -> Draws:
    keys = jax.random.split(key, 6)
    x, fate, luck, audit, glance = (jax.random.uniform(own, (size,)) for own in keys[1:])
    if applicants is not None:
        rows = jax.random.randint(keys[1], (size,), 0, len(applicants.scores))
        x, fate = applicants.scores[rows].astype(x.dtype), applicants.labels[rows]
    return Draws(x, fate, jax.random.normal(keys[0], (size,)), luck, audit, glance)


def _bar(uniform: Array, epsilon: Parameter) -> Array:
    """Eq. 1 as a logistic draw, which the real feature less 0.5 must reach."""
    return jax.scipy.special.logit(jnp.maximum(uniform, 1e-12)) * epsilon


def redeemed(applicants: Applicants, x: Array, improvement: Array, uniform: Array) -> Array:
    """Whether improving makes a success of a row that would have failed."""
    slope, intercept = applicants._line
    failing = [jax.nn.log_sigmoid(-slope * at - intercept) for at in (x, x + improvement)]
    return (improvement > 0) & (uniform < -jnp.expm1(failing[1] - failing[0]))


def begin(draws: Draws, setting: Setting, applicants: Applicants | None) -> Start:
    fixed, ones = setting.threshold, jnp.ones_like(draws.x[0])
    bar = _bar(draws.luck, setting.epsilon)
    if applicants is not None:
        return Start(draws.fate, ones * (0.5 if fixed is None else fixed), bar)
    success = draws.x - 0.5 >= _bar(draws.fate, setting.epsilon)
    if fixed is not None:
        return Start(success, ones * fixed, bar)
    slope, intercept = jax.vmap(logistic_line, (1, 1, None), 1)(draws.x, success, 1.0)
    # If success does not rise with the feature, the institution accepts everybody or nobody.
    flat = jnp.where(2 * success.sum(axis=0) >= len(success), -1.0, 2.0)
    trained = jnp.where(slope > 0, jnp.clip(-divide(intercept, slope), -1, 2), flat)
    return Start(success, trained, bar)


def logistic_line(x: Array, favourable: Array, ridge: float) -> Array:
    """The slope and intercept of a logistic regression with a ridge on the slope, by Newton."""
    centre = x.mean()
    x = x - centre

    def step(_: Array, line: Array) -> Array:
        chance = jax.nn.sigmoid(line[0] * x + line[1])
        error, weight = chance - favourable, chance * (1 - chance)
        pull, lift = (error * x).sum() + ridge * line[0], error.sum()
        a, b, c = (weight * x * x).sum() + ridge, (weight * x).sum(), weight.sum()
        return line - divide(jnp.stack([c * pull - b * lift, a * lift - b * pull]), a * c - b * b)

    slope, level = jax.lax.fori_loop(0, _STEPS, step, jnp.zeros(2, x.dtype))
    return jnp.stack([slope, level - slope * centre])

"""The learners of the leaderboard. Each offers candidates, among which validation rows choose."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

import prosf_jax as psf
from experiments.harness.classifiers import zero_model
from prosf_jax.agents.agent import Agent
from prosf_jax.learning.logistic import logistic_regression
from prosf_jax.learning.threshold import best_shift
from prosf_jax.learning.training_set import prepare
from prosf_jax.models.model import shift_threshold
from prosf_jax.response.effort.scan import bisect, solve_scalar

RATES = 0.01, 0.03, 0.1, 0.3
_RETRAININGS = 8
_BATCH = 256  # As `train` takes when each row needs a search.
_CHECKPOINTS = 4
_CONVEX_CONCAVE_STEPS = 20


class Told(NamedTuple):
    """What a learner knows: the training rows, and whom to expect at what cost."""

    x: np.ndarray
    y: np.ndarray
    population: psf.Population
    cost: psf.Mahalanobis
    rules: psf.Rules
    key: Array
    steps: int

    def train(
        self, start: psf.Linear, people: Agent | psf.Population, **options: object
    ) -> psf.Trained:
        settings: Any = {"key": self.key, "rules": self.rules, "steps": self.steps} | options
        return psf.train(start, self.x, self.y, people, self.cost, **settings)

    def starts(self) -> list[psf.Linear]:
        """Those of our own training: logistic regression, shifted, and of the frozen features."""
        plain = self.logistic()
        frozen = np.asarray(self.rules.frozen)
        of_frozen = [logistic_regression(self.x * frozen, self.y)] if frozen.any() else []
        return [plain, self.shifted(plain), *of_frozen]

    def logistic(self, ridge: float = 1.0) -> psf.Linear:
        return logistic_regression(self.x, self.y, ridge)

    def shifted(self, model: psf.Linear) -> psf.Linear:
        """At the threshold that is most accurate once the training rows have responded."""
        checked, data = prepare(model, self.x, self.y, self.population, self.cost, self.rules)
        return shift_threshold(model, best_shift(data, checked, self.key))


Learner = Callable[[Told], Iterator[psf.Linear]]


def undefended(told: Told) -> Iterator[psf.Linear]:
    yield told.logistic()


def shifted(told: Told) -> Iterator[psf.Linear]:
    for ridge in 0.1, 1.0, 10.0, 100.0, 1000.0, 10_000.0:
        yield told.shifted(told.logistic(ridge))


def retraining(told: Told) -> Iterator[psf.Linear]:
    """Perdomo et al.'s repeated risk minimisation, stopped after any round."""
    game = told.x, told.y, told.population, told.cost
    options: dict[str, Any] = {"key": told.key, "rules": told.rules, "held_out": 0.02}
    play = psf.repeated_play(
        told.logistic(), *game, turns=_RETRAININGS + 1, restart=True, **options
    )
    yield from play.models[1:]  # type: ignore[misc]


def _descents(told: Told, people: Agent | psf.Population, objective: str) -> Iterator[psf.Linear]:
    """Every checkpoint of plain descent, from each start and at each rate."""
    for start, rate in product(told.starts(), RATES):
        optimiser = _adam(rate, told.steps)
        trained = told.train(
            start, people, objective=objective, safeguard=False, optimiser=optimiser
        )
        yield from (point.model for point in trained.history.checkpoints if point.step)


def hinge(told: Told) -> Iterator[psf.Linear]:
    """Levanon and Rosenfeld's strategic hinge, averaged over the population's types."""
    return _descents(told, told.population, "hinge")


def pro_sf(told: Told) -> Iterator[psf.Linear]:
    """The paper's Eq. 14: cross-entropy through the responses, here of the whole population."""
    return _descents(told, told.population, "response")


def ours(told: Told) -> Iterator[psf.Linear]:
    """`train` with every default. It already chooses among starts and checkpoints."""
    yield told.train(zero_model(told.x.shape[1]), told.population).model


def smoothed_response(told: Told) -> Iterator[psf.Linear]:
    """Levanon and Rosenfeld's *Strategic Classification Made Practical*.

    It expects one type of agent, so it tries the population's least travel and its mean.
    """
    travels = np.asarray(psf.travel(told.population))
    mean = np.average(travels, weights=np.array(told.population.shares))
    room = np.logical_not(np.asarray(told.rules.frozen)) / told.cost.metric
    grid = product(told.starts(), np.unique([travels.min(), mean]), (1.0, 5.0), RATES)
    for start, travel, slope, rate in grid:
        game = told.x, told.y, room, travel, slope
        reached = _descend_smoothed(start, *game, rate, told.key, told.steps)
        yield from map(psf.Linear, np.asarray(reached.weights), np.asarray(reached.bias))


def smoothed_scores(model: psf.Linear, x: Array, room: Array, travel: Array, slope: Array) -> Array:
    """The scores after each row has maximised a smooth sign of its score, less a squared cost.

    The sign is `(sqrt((slope s + 1)^2 + 1) - sqrt((slope s - 1)^2 + 1)) / 2`, and the cost is 2 at
    the `travel`. `room` is the inverse of the cost's metric. As in the paper, the convex-concave
    procedure finds the move, and only its last concave problem is differentiated. Every move is
    along the weights, so that problem has one dimension.
    """
    before = model(x)
    # This is the price of the squared rise in score. It stays finite if no weight can be gamed.
    price = 2 / (travel**2 * jnp.sum(room * model.weights**2) + 1e-8)

    def half_slope(score: Array, side: float) -> Array:
        return slope * (slope * score + side) / (2 * jnp.hypot(slope * score + side, 1))

    def concave_peak(last: Array, before: Array, price: Array) -> Array:
        def residual(score: Array) -> Array:
            return half_slope(last, 1) - half_slope(score, -1) - 2 * price * (score - before)

        def solve(residual: Callable[[Array], Array], _: Array) -> Array:
            most = slope / (2 * price)
            return bisect(lambda score: residual(score) > 0, before, before + most, steps=16)[0]

        return jax.lax.custom_root(residual, last, solve, solve_scalar)

    fixed = jax.lax.stop_gradient((before, price))
    last = jax.lax.fori_loop(
        0, _CONVEX_CONCAVE_STEPS, lambda _, last: concave_peak(last, *fixed), fixed[0]
    )
    return concave_peak(last, before, price)


@partial(jax.jit, static_argnums=8)
def _descend_smoothed(
    start: psf.Linear,
    x: Array,
    y: Array,
    room: Array,
    travel: Array,
    slope: Array,
    rate: Array,
    key: Array,
    steps: int,
) -> psf.Linear:
    """The checkpoints of descent on the hinge, stacked."""
    optimiser = optax.adam(lambda step: rate * optax.cosine_decay_schedule(1.0, steps, 0.02)(step))

    def loss(model: psf.Linear, rows: Array) -> Array:
        scores = smoothed_scores(model, x[rows], room, travel, slope)
        ridge = jnp.sum(model.weights**2) / (2 * len(x))
        return jax.nn.relu(1 - (2 * y[rows] - 1) * scores).mean() + ridge

    def step(state: tuple[psf.Linear, optax.OptState], rows: Array) -> tuple[tuple, None]:
        model, inner = state
        change, inner = optimiser.update(jax.grad(loss)(model, rows), inner)
        return (optax.apply_updates(model, change), inner), None

    def to_checkpoint(state: tuple, batches: Array) -> tuple[tuple, psf.Linear]:
        state, _ = jax.lax.scan(step, state, batches)
        return state, state[0]

    batches = jax.random.randint(key, (_CHECKPOINTS, steps // _CHECKPOINTS, _BATCH), 0, len(x))
    return jax.lax.scan(to_checkpoint, (start, optimiser.init(start)), batches)[1]


@cache
def _adam(rate: float, steps: int) -> optax.GradientTransformation:
    """One object for each, since a new one would compile the loop again."""
    return optax.adam(optax.cosine_decay_schedule(rate, steps, alpha=0.02))


LEARNERS: dict[str, Learner] = {
    "undefended": undefended,
    "shifted": shifted,
    "retraining": retraining,
    "hinge": hinge,
    "smoothed response": smoothed_response,
    "Pro-SF recipe": pro_sf,
    "prosf": ours,
}

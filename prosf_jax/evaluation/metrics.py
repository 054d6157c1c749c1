"""Accuracy, errors and burden on exact responses."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._numerics import divide
from prosf_jax._pytree import record
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.rules import Rules
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import Population
from prosf_jax.evaluation.outcomes import Outcomes, accuracy, outcomes, unmoved
from prosf_jax.response.geometry import Model
from prosf_jax.response.solvers import Solver
from prosf_jax.response.survey import check_model, set_up


@record
class Metrics:
    """Scalars, all but `burden` between 0 and 1. A rate among nobody is 0.

    Attributes:
        accuracy: The share of correct decisions.
        balanced_accuracy: The mean of that share over the labels that occur.
        false_acceptances: The share of all agents who are wrongly accepted.
        false_rejections: The share of all agents who are wrongly rejected.
        false_acceptance_rate: The share accepted among those with the unfavourable label.
        false_rejection_rate: The share rejected among those with the favourable label.
        ode: Over-defence error: the share of all agents who deserve acceptance, were anticipated
            to get it, and are rejected.
        ude: Under-defence error: the share who do not, were anticipated not to, and are accepted.
        moved: The share who move.
        burden: The mean cost paid by those who deserve acceptance, stayers included.
        unconverged: The share whose response did not meet the solver's tolerance.
    """

    accuracy: Array
    balanced_accuracy: Array
    false_acceptances: Array
    false_rejections: Array
    false_acceptance_rate: Array
    false_rejection_rate: Array
    ode: Array
    ude: Array
    moved: Array
    burden: Array
    unconverged: Array


def evaluate(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population | None,
    cost: Cost,
    *,
    rules: Rules | None = None,
    anticipated: Agent | Population | None = None,
    key: Array | None = None,
    solver: Solver | None = None,
    candidates: ArrayLike | None = None,
) -> Metrics:
    """Judge `model` on labels `y` (1 is favourable) after `population` has answered it.

    Types are averaged over exactly, and None means that nobody moves. `anticipated` is whom the
    model was trained against; without it, `ode` and `ude` are 0. `key` draws any `move_noise` or
    softmax choice, and has seed 0 by default. `solver` and `candidates` are as in `best_response`.

    >>> from prosf_jax import Linear, Mahalanobis, Rational
    >>> model, x, y = Linear([1.0], 0.0), [[-3.0], [-1.0], [1.0], [2.0]], [0, 0, 1, 1]
    >>> float(evaluate(model, x, y, Rational(cost_weight=1.0), Mahalanobis([1.0])).accuracy)
    0.75
    """
    model, rows = check_model(model, x)
    _checks.require_finite("x", rows)
    favourable = _checks.labels(y, len(rows))
    draws = _checks.optional_key(key, "to draw move noise")

    def after(agents: Agent | Population | None) -> Outcomes:
        if agents is None:
            return _unmoved(model, rows)
        _, _, game = set_up(model, rows, agents, cost, rules, solver, candidates)
        return outcomes(game.survey(model, rows), game.population, draws)

    real = after(population)
    return summarise(real, real if anticipated is None else after(anticipated), favourable)


@jax.jit
def _unmoved(model: Model, rows: Array) -> Outcomes:
    return unmoved(jax.vmap(model)(rows))


@jax.jit
def summarise(real: Outcomes, expected: Outcomes, favourable: Array) -> Metrics:
    good = favourable.astype(real.accepted.dtype)
    bad = 1 - good
    # Shares that sum to 1 only up to rounding must not give an error below 0.
    accepted = jnp.clip(real.accepted, 0, 1)
    wrongly_accepted, wrongly_rejected = (bad * accepted).mean(), (good * (1 - accepted)).mean()
    rates = divide(wrongly_accepted, bad.mean()), divide(wrongly_rejected, good.mean())
    classes = jnp.sign(good.mean()) + jnp.sign(bad.mean())
    # Only the net change in a row's chance counts, so a mixture that was anticipated scores 0.
    surprise = real.accepted - expected.accepted
    return Metrics(
        accuracy=accuracy(accepted, favourable),
        balanced_accuracy=1 - sum(rates) / classes,
        false_acceptances=wrongly_accepted,
        false_rejections=wrongly_rejected,
        false_acceptance_rate=rates[0],
        false_rejection_rate=rates[1],
        ode=(good * jnp.maximum(-surprise, 0)).mean(),
        ude=(bad * jnp.maximum(surprise, 0)).mean(),
        moved=real.moved.mean(),
        burden=divide((good * real.cost).mean(), good.mean()),
        unconverged=real.unconverged.mean(),
    )

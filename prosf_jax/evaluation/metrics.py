"""Accuracy, errors and burden on exact responses."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._execution.blocks import Rows
from prosf_jax._execution.devices import ONE_DEVICE, DeviceMesh, Devices
from prosf_jax._numerics import divide
from prosf_jax._pytree import record
from prosf_jax.actions import Cost, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.evaluation.outcomes import Outcomes, outcomes, unmoved
from prosf_jax.models import Model
from prosf_jax.response import Batch, RandomDraws, Solver, check_model, validate
from prosf_jax.response.batch import standing_scores
from prosf_jax.response.problem import check_finite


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
    devices: Devices | None = None,
) -> Metrics:
    """Judge `model` on labels `y` (1 is favourable) after `population` has answered it.

    Types are averaged over exactly, and None means that nobody moves. `anticipated` is whom the
    model was trained against; without it, `ode` and `ude` are 0. `key` draws any `move_noise` or
    softmax choice, and has seed 0 by default. `solver` and `candidates` are as in `best_response`.

    The rows are divided among `devices`, by default those that `x` is sharded over. If they span
    processes, each process passes its own rows, and all get the metrics of everybody's.

    >>> from prosf_jax import Linear, Mahalanobis, Rational
    >>> model, x, y = Linear([1.0], 0.0), [[-3.0], [-1.0], [1.0], [2.0]], [0, 0, 1, 1]
    >>> float(evaluate(model, x, y, Rational(cost_weight=1.0), Mahalanobis([1.0])).accuracy)
    0.75
    """
    mesh = DeviceMesh.of(devices, x, model, population, cost, rules, anticipated)
    model, rows = check_model(model, x, on_host=True)
    check_finite(model, rows)
    favourable = _checks.labels(y, len(rows))
    draws = RandomDraws(_checks.optional_key(key, "to draw move noise"))

    def after(agents: Agent | Population | None) -> Outcomes:
        if agents is None:
            return unmoved(standing_scores(model, Rows(rows, mesh)))
        problem = validate(model, rows, agents, cost, rules, solver, candidates)
        return outcomes(model, Batch(rows, mesh, problem, draws))

    real = after(population)
    return summarise(real, real if anticipated is None else after(anticipated), favourable, mesh)


def summarise(
    real: Outcomes, expected: Outcomes, favourable: ArrayLike, mesh: DeviceMesh = ONE_DEVICE
) -> Metrics:
    return _metrics(*mesh.means(_terms, real, expected, favourable))


def _terms(real: Outcomes, expected: Outcomes, favourable: Any) -> Iterator[Array]:  # noqa: ANN401
    """What `_metrics` needs the means of."""
    good = favourable.astype(real.accepted.dtype)
    bad = 1 - good
    # Shares that sum to 1 only up to rounding must not give an error below 0.
    accepted = real.accepted.clip(0, 1)
    # Only the net change in a row's chance counts, so a mixture that was anticipated scores 0.
    surprise = real.accepted - expected.accepted
    yield from (good, bad, real.moved, real.unconverged)
    yield good * accepted + bad * (1 - accepted)
    yield bad * accepted
    yield good * (1 - accepted)
    yield good * (-surprise).clip(0)
    yield bad * surprise.clip(0)
    yield good * real.cost


@jax.jit
def _metrics(*means: Array) -> Metrics:
    good, bad, moved, unconverged, right, wrongly_accepted, wrongly_rejected, ode, ude, paid = means
    rates = divide(wrongly_accepted, bad), divide(wrongly_rejected, good)
    return Metrics(
        accuracy=right,
        balanced_accuracy=1 - sum(rates) / (jnp.sign(good) + jnp.sign(bad)),
        false_acceptances=wrongly_accepted,
        false_rejections=wrongly_rejected,
        false_acceptance_rate=rates[0],
        false_rejection_rate=rates[1],
        ode=ode,
        ude=ude,
        moved=moved,
        burden=divide(paid, good),
        unconverged=unconverged,
    )

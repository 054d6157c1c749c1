"""Accuracy, errors and burden on exact responses."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._execution.blocks import Rows
from prosf_jax._execution.devices import ONE_DEVICE, DeviceMesh, Devices
from prosf_jax._numerics import divide
from prosf_jax._pytree import record
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.evaluation.outcomes import (
    Needs,
    Outcomes,
    needs,
    outcomes,
    outcomes_and_needs,
    unmoved,
)
from prosf_jax.models import Model
from prosf_jax.response import Perception, RandomDraws, Solver, SpotChecks
from prosf_jax.response.batch import Batch, standing_scores
from prosf_jax.response.boundary import way_in_cost
from prosf_jax.response.distances import check_instance
from prosf_jax.response.levers.outcome import OutcomeModel, Relabelling
from prosf_jax.response.problem import check_finite, check_model, validate


@record
class Metrics:
    """Scalars, all but the two burdens between 0 and 1. A rate among nobody is 0.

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
        social_burden: The mean cost that the deserving would need to be accepted, whether or not
            they pay it, among those who have a way in.
        no_recourse: The share of the deserving who have none.
        improved: With an `outcome`, how much moves raise the share with the favourable label.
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
    social_burden: Array = None  # type: ignore[assignment]
    no_recourse: Array = None  # type: ignore[assignment]
    improved: Array = None  # type: ignore[assignment]


def evaluate(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population | None,
    cost: Cost | PerRow,
    *,
    rules: Rules | PerRow | None = None,
    anticipated: Agent | Population | None = None,
    key: Array | None = None,
    solver: Solver | None = None,
    candidates: ArrayLike | None = None,
    devices: Devices | None = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    perceived: Model | PerRow | Perception | None = None,
    checks: SpotChecks | None = None,
    outcome: OutcomeModel | None = None,
) -> Any:  # noqa: ANN401
    """Judge `model` on labels `y` (1 is favourable) after `population` has answered it.

    Types are averaged over exactly, and None means that nobody moves. `anticipated` is whom the
    model was trained against; without it, `ode` and `ude` are 0. `key` draws any `move_noise` or
    softmax choice, and has seed 0 by default. `solver`, `candidates`, `perceived` and `checks` are
    as in `best_response`. `outcome(row, moved_row, label)` is a row's chance of label 1 after its
    move; errors are then counted against the new labels.

    It returns `Metrics`, in which each row counts as much as its `sample_weight`. Given `groups`,
    a label for each row, it returns a dictionary from each label to the `Metrics` of its rows.

    The rows are divided among `devices`, by default those that `x` is sharded over. If they span
    processes, each process passes its own rows, and all get the metrics of everybody's.

    Examples:
        >>> from prosf_jax import Linear, Mahalanobis, Rational
        >>> model, x, y = Linear([1.0], 0.0), [[-3.0], [-1.0], [1.0], [2.0]], [0, 0, 1, 1]
        >>> float(evaluate(model, x, y, Rational(cost_weight=1.0), Mahalanobis([1.0])).accuracy)
        0.75
    """
    mesh = DeviceMesh.of(
        devices, x, model, population, cost, rules, anticipated, perceived, checks, outcome
    )
    model, rows = check_model(model, x, on_host=True)
    check_finite(model, rows)
    favourable = _checks.labels(y, len(rows))
    draws = RandomDraws(_checks.optional_key(key, "to draw move noise"))
    weight = _checks.weights(sample_weight, len(rows))
    members = None if groups is None else _members(groups, Rows(rows, mesh))
    relabelling = Relabelling.of(outcome, rows, favourable)

    def batch(agents: Agent | Population | None, *, levers: bool = True) -> Batch:
        check = partial(validate, model, rows, agents, cost, rules, solver, candidates)
        if levers:
            check = partial(check, perceived=perceived, checks=checks, outcome=relabelling)
        return Batch(rows, mesh, check(), draws)

    if population is None:
        real = unmoved(standing_scores(model, Rows(rows, mesh)))
        needed = None if cost is None else batch(None, levers=False).in_blocks(needs, model)
    elif perceived is None:
        real, needed = batch(population).in_blocks(outcomes_and_needs, model)
    else:  # What people need is set by the real model.
        real = outcomes(model, batch(population))
        needed = batch(population, levers=False).in_blocks(needs, model)
    expected = real if anticipated is None else outcomes(model, batch(anticipated))

    def summary(weight: ArrayLike | None) -> Metrics:
        metrics = summarise(real, expected, favourable, needed, weight, mesh=mesh)
        return _checks.unless_mislabelled(y, metrics)

    if members is None:
        return summary(weight)
    scale = 1 if weight is None else weight
    return {name: summary(inside * scale) for name, inside in members.items()}


def social_burden(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    cost: Cost | PerRow,
    rules: Rules | PerRow | None = None,
    *,
    cap: Parameter = np.inf,
    solver: Solver | None = None,
    candidates: ArrayLike | None = None,
) -> Array:
    """The mean of `clip(distance, 0, cap)` over the rows whose label `y` is 1 (Milli et al.).

    It is the cost that they would need, whether or not they pay it. It is differentiable, so it
    serves as a penalty. Where rules can leave a row with no way in, give a `cap`: the mean would
    be infinite without one.

    Examples:
        >>> from prosf_jax import Linear, Mahalanobis
        >>> x, y = [[-5.0], [-3.0], [1.0]], [0, 1, 1]
        >>> float(social_burden(Linear([1.0], 0.0), x, y, Mahalanobis([1.0])))
        1.5
    """
    instance = check_instance(model, x, cost, rules, solver, candidates)
    _checks.require("cap", cap, "above 0", lambda v: v > 0)
    deserving = _checks.labels(y, len(instance.x))
    needed = jnp.minimum(way_in_cost(instance, cap), cap)
    mean = divide(jnp.where(deserving, needed, 0.0).sum(), jnp.sum(deserving, dtype=needed.dtype))
    return _checks.unless_mislabelled(y, _checks.nan_unless(instance._is_sound, mean))


def _members(groups: object, rows: Rows) -> dict[Any, np.ndarray]:
    """For each label among everybody's, which of these rows have it."""
    labels = _checks.concrete(groups)
    if labels is None:
        raise TypeError("groups must be known outside jit and vmap; pass a mask as sample_weight")
    if labels.shape != (len(rows.x),):
        shape = f"({len(rows.x)},), one label per row"
        raise ValueError(f"groups must have shape {shape}; got {labels.shape}")
    names = list(dict.fromkeys(labels.tolist()))
    for name in names:
        if name is None or (name == name) is not True:  # NaN and NA are not equal to themselves.
            remedy = "give those rows one of their own"
            raise ValueError(f"groups has a missing label, {name}; {remedy}")
    if rows.mesh.processes > 1:  # Every process must send labels of one width.
        sent = np.array(names, "U256" if isinstance(names[0], str) else None)
        names = list(dict.fromkeys(rows.gather(sent).tolist()))
    return {name: labels == name for name in sorted(names, key=lambda n: (isinstance(n, str), n))}


def summarise(
    real: Outcomes,
    expected: Outcomes,
    favourable: ArrayLike,
    needed: Needs | None = None,
    weight: ArrayLike | None = None,
    *,
    mesh: DeviceMesh = ONE_DEVICE,
) -> Metrics:
    return _metrics(mesh.means(_weighted_terms, weight, real, expected, favourable, needed))


def _weighted_terms(weight: Array | None, *arguments: Any) -> Iterator[tuple[str, Array]]:  # noqa: ANN401
    for name, term in _terms(*arguments):
        yield name, term if weight is None else term * weight.astype(term.dtype)


def _terms(
    real: Outcomes, expected: Outcomes, favourable: Array, needed: Needs | None
) -> Iterator[tuple[str, Array]]:
    """Each row's part in the metrics, one term at a time so that few are in memory at once."""
    good, _, paid = real.deserving(favourable)
    bad = 1 - good
    wrongly_accepted, wrongly_rejected = real.errors(favourable)
    # Only the net change in a row's chance counts, so a mixture that was anticipated scores 0.
    surprise = real.accepted - expected.accepted
    yield "everyone", good + bad
    yield "good", good
    yield "bad", bad
    yield "moved", real.moved
    yield "unconverged", real.unconverged
    yield "right", 1 - wrongly_accepted - wrongly_rejected
    yield "wrongly_accepted", wrongly_accepted
    yield "wrongly_rejected", wrongly_rejected
    yield "ode", good * (-surprise).clip(0)
    yield "ude", bad * surprise.clip(0)
    yield "paid", paid
    yield "improved", good - favourable.astype(good.dtype)
    if needed is not None:
        yield "possible", good * needed.possible.clip(0, 1)
        yield "needed", good * needed.cost


@jax.jit
def _metrics(weighted: dict[str, Array]) -> Metrics:
    mean = {name: divide(term, weighted["everyone"]) for name, term in weighted.items()}
    false_acceptance_rate = divide(mean["wrongly_accepted"], mean["bad"])
    false_rejection_rate = divide(mean["wrongly_rejected"], mean["good"])
    labels = jnp.sign(mean["good"]) + jnp.sign(mean["bad"])  # How many of the two occur.
    metrics = Metrics(
        accuracy=mean["right"],
        balanced_accuracy=divide(labels - (false_acceptance_rate + false_rejection_rate), labels),
        false_acceptances=mean["wrongly_accepted"],
        false_rejections=mean["wrongly_rejected"],
        false_acceptance_rate=false_acceptance_rate,
        false_rejection_rate=false_rejection_rate,
        ode=mean["ode"],
        ude=mean["ude"],
        moved=mean["moved"],
        burden=divide(mean["paid"], mean["good"]),
        unconverged=mean["unconverged"],
        improved=mean["improved"],
    )
    if "needed" not in mean:
        return metrics
    burden = divide(mean["needed"], mean["possible"])
    shut_out = divide(mean["good"] - mean["possible"], mean["good"]).clip(0)
    return replace(metrics, social_burden=burden, no_recourse=shut_out)

"""The smooth response: a distribution over an agent's options, for gradients to flow through.

Implicit gradients tell only how far movers go. Who starts to move, and whose reference point
steps up, often matters more, so both choices are softened here.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._pytree import cast, record
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.agents import Agent, Population, Prospect
from prosf_jax.agents.at_risk import ProspectAtRisk, at_risk
from prosf_jax.agents.population import as_population
from prosf_jax.agents.valuation import bin_edges
from prosf_jax.models import Model
from prosf_jax.models.model import score_rows
from prosf_jax.response.best import add_move_noise
from prosf_jax.response.draws import RandomDraws
from prosf_jax.response.levers.checks import SpotChecks, chance_caught
from prosf_jax.response.levers.perception import Perception
from prosf_jax.response.options import belief_before, options, utilities
from prosf_jax.response.problem import check_finite, check_model, map_types, validate
from prosf_jax.response.solver import Instance, Move, Options, Solver, jit_unless_on_host
from prosf_jax.response.solvers.finite import FiniteChoice, softmax_choice

TEMPERATURE = 0.05
_NEVER = -1e4  # The logit of a leap that does not exist.
_LEAST_ADVANTAGE = 1e-12
_REJECTED = -1e-6  # The highest score that someone who is caught is given.


@record
class SmoothResponse:
    """Each row's options, of which the first is to stay.

    Attributes:
        features: The (n, options, d) rows after each option.
        score: Their (n, options) scores.
        cost: What each option costs.
        weight: The chance of each. A row's weights sum to 1.
    """

    features: Array
    score: Array
    cost: Array
    weight: Array


def smooth_response(
    model: Model,
    x: ArrayLike,
    agent: Agent | Population,
    cost: Cost | PerRow,
    rules: Rules | PerRow | None = None,
    *,
    temperature: Parameter = TEMPERATURE,
    key: Array | None = None,
    solver: Solver | None = None,
    perceived: Model | PerRow | Perception | None = None,
    candidates: ArrayLike | None = None,
) -> SmoothResponse:
    """The options of `best_response` with weights, so that gradients see who starts to move.

    The odds of leaping are `(benefit / burden) ** (1 / temperature)`, so the weight goes to the
    best response as `temperature` goes to 0. A type has two options, to stay and to leap. A
    `Prospect` has both for each of its two nearest reference bins. A population has those of all
    its types, weighted by their shares. `key` draws any move noise, by seed 0 if None.
    `perceived` and `candidates` are as in `best_response`. With `FiniteChoice`, every candidate is
    an option, weighted by the softmax of its utility times `tau`, or else over `temperature`.

    Average a quantity over the options, and never the features: nobody moves part of the way.
    It composes with `jit`, `vmap`, `grad` and `scan`.

    Examples:
        >>> from prosf_jax import Linear, Mahalanobis, Rational
        >>> people = Rational(cost_weight=1.0), Mahalanobis([1.0])
        >>> options = smooth_response(Linear([1.0], 0.0), [[-2.0]], *people)
        >>> [round(weight, 3) for weight in options.weight[0].tolist()]
        [0.5, 0.5]
    """
    model, rows = check_model(model, x)
    check_finite(model, rows)
    problem = validate(
        model, rows, as_population(agent), cost, rules, solver, candidates, perceived=perceived
    )
    temperature = cast(_checks.parameter("temperature", temperature), rows.dtype)
    draws = RandomDraws(_checks.optional_key(key, "to draw move noise"))
    people = problem.population

    def of_type(instance: Instance, agent: Agent) -> SmoothResponse:
        return smooth_options(instance, agent, temperature, people.move_noise, draws)

    responses = map_types(
        of_type, problem.softened(temperature).prepare(model, rows), people.agents
    )
    types = zip(responses, people.shares, strict=True)
    weighted = [replace(response, weight=response.weight * share) for response, share in types]
    joined = jax.tree.map(lambda *leaves: jnp.concatenate(leaves).swapaxes(0, 1), *weighted)
    return _checks.nan_unless(problem.is_sound, joined)


@jit_unless_on_host
def smooth_options(
    instance: Instance,
    agent: Agent,
    temperature: Parameter,
    move_noise: Parameter | None,
    draws: RandomDraws | None,
    checks: SpotChecks | None = None,
) -> SmoothResponse:
    """One type's smooth response, with the options on axis 0."""

    def as_options(leaps: list[Move], weights: Array) -> SmoothResponse:
        """Staying, and then each leap as it is carried out and really scored."""
        made = [add_move_noise(instance, agent, leap, move_noise, draws) for leap in leaps]
        features = jnp.stack([instance.x, *(leap.features for leap in made)])
        score = jnp.stack([instance.score, *(leap.score for leap in made)])
        cost = jnp.stack([jnp.zeros_like(instance.score), *(leap.cost for leap in made)])
        return _really_scored(instance, SmoothResponse(features, score, cost, weights))

    def stay_or_leap(reference: Array) -> SmoothResponse:
        if checks is None:
            choice = options(instance, agent, reference)
            logit = _log_odds_of_leap(choice, agent, reference, temperature)
            return as_options([choice.leap], _no_and_yes(logit))
        leaps, weights = _leaps_under_checks(instance, agent, reference, temperature, checks)
        return _with_being_caught(as_options(leaps, weights), checks)

    if isinstance(instance._solver, FiniteChoice):
        return _over_menus(instance, agent, temperature, move_noise, draws)
    if instance._solver.capabilities.chooses:
        raise TypeError(f"the choices of {type(instance._solver).__name__} cannot be made smooth")
    start = belief_before(instance, agent)
    if not isinstance(agent, Prospect) or agent.bins == 1:
        return stay_or_leap(start)
    edges = jnp.asarray(bin_edges(agent.bins), start.dtype)
    edge = edges[jnp.argmin(jnp.abs(start[:, np.newaxis] - edges[np.newaxis]), axis=1)]
    narrowest = 4 / agent.bins  # No bin is narrower than this, in logits.
    references = jnp.stack([edge - narrowest / 2, edge + narrowest / 2])
    if instance._solver.on_host:
        sides = jax.tree.map(lambda *pair: jnp.stack(pair), *map(stay_or_leap, references))
    else:
        sides = jax.vmap(stay_or_leap)(references)
    above = jnp.clip(start - edge, _NEVER, -_NEVER) / (narrowest * temperature)
    sides = replace(sides, weight=sides.weight * _no_and_yes(above)[:, np.newaxis])
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), sides)


def _log_odds_of_leap(
    choice: Options, agent: Agent, reference: Array, temperature: Parameter
) -> Array:
    free = utilities(agent, reference, choice.belief, jnp.zeros_like(reference))
    benefit = free - choice.staying
    burden = benefit - choice.advantage
    # Their ratio has no units, so one temperature suits high stakes and low. A difference would
    # leave agents who are nearly sure of acceptance, and have little at stake, on a coin toss.
    least = 8 * jnp.finfo(reference.dtype).eps
    if not isinstance(agent, Prospect | ProspectAtRisk):  # Its utilities may be far smaller than 1.
        least *= jnp.clip(jax.lax.stop_gradient(jnp.abs(choice.staying)), 1e-6, 1)
    gains = choice.possible & (benefit > least)
    ratio = jnp.where(gains, benefit, 1.0) / jnp.where(gains, jnp.maximum(burden, least), 1.0)
    return jnp.where(gains, jnp.log(ratio) / temperature, _NEVER)


def _leaps_under_checks(
    instance: Instance, agent: Agent, reference: Array, temperature: Parameter, checks: SpotChecks
) -> tuple[list[Move], Array]:
    """The best leap of any kind and any honest one; and the weights of staying and of those."""
    gambler = at_risk(agent, checks.rate, checks.penalty)
    risky = options(instance, gambler, reference)
    risky_logit = _log_odds_of_leap(risky, gambler, reference, temperature)
    if instance._honest is None:
        return [risky.leap], _no_and_yes(risky_logit)
    honest = options(instance._honest, agent, reference)
    # An honest agent stands at another distance, so its leap must beat staying on both views.
    gain = honest.staying + honest.advantage - risky.staying
    staying = jnp.maximum(honest.staying, risky.staying)
    honest = honest._replace(staying=staying, advantage=jnp.minimum(honest.advantage, gain))
    honest_logit = _log_odds_of_leap(honest, agent, reference, temperature)
    not_risky, would_risk = _no_and_yes(risky_logit)
    not_honest, would_improve = _no_and_yes(honest_logit)
    # Whoever would make either leap compares their advantages, again by a ratio.
    advantages = jnp.maximum(jnp.stack([risky.advantage, gain]), _LEAST_ADVANTAGE)
    prefers_honest, prefers_risk = _no_and_yes(jnp.log(advantages[0] / advantages[1]) / temperature)
    weights = [
        not_risky * not_honest,
        would_risk * (not_honest + would_improve * prefers_risk),
        would_improve * (not_risky + would_risk * prefers_honest),
    ]
    return [risky.leap, honest.leap], jnp.stack(weights)


def _with_being_caught(response: SmoothResponse, checks: SpotChecks) -> SmoothResponse:
    """With a last option, of being caught at the first leap.

    Its score is that of staying, made negative, so that every loss takes it for a rejection.
    """
    caught = response.weight[1] * chance_caught(checks, *response.features[:2])
    score = _REJECTED - jnp.abs(response.score[0])
    last = SmoothResponse(response.features[1], score, response.cost[1], caught)
    response = replace(response, weight=response.weight.at[1].add(-caught))
    return jax.tree.map(lambda old, new: jnp.concatenate([old, new[np.newaxis]]), response, last)


def _over_menus(
    instance: Instance,
    agent: Agent,
    temperature: Parameter,
    move_noise: Parameter | None,
    draws: RandomDraws | None,
) -> SmoothResponse:
    assert isinstance(instance._solver, FiniteChoice)
    sharpness = 1 / temperature if instance._solver.tau is None else instance._solver.tau
    menus, weights = softmax_choice(instance, agent, sharpness)

    def made(points: Array) -> Move:
        return add_move_noise(instance, agent, instance.move_to(points), move_noise, draws)

    leaps = jax.vmap(made, 1)(menus.points[:, 1:])
    staying = jax.vmap(instance.move_to, 1)(menus.points[:, :1])
    moves = jax.tree.map(lambda *parts: jnp.concatenate(parts), staying, leaps)
    response = SmoothResponse(moves.features, moves.score, moves.cost, weights.T)
    return _really_scored(instance, response)


def _really_scored(instance: Instance, response: SmoothResponse) -> SmoothResponse:
    """By the real model, if people answered another."""
    if instance._real is None:
        return response
    score = jax.vmap(score_rows, (None, 0))(instance._real, response.features)
    return replace(response, score=score)


def _no_and_yes(logit: Array) -> Array:
    return jax.nn.sigmoid(jnp.stack([-logit, logit]))

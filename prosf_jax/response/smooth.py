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
from prosf_jax.agents.population import as_population
from prosf_jax.agents.valuation import bin_edges
from prosf_jax.models import Model
from prosf_jax.models.model import score_rows
from prosf_jax.response.best import add_move_noise
from prosf_jax.response.draws import RandomDraws
from prosf_jax.response.levers.perception import Perception
from prosf_jax.response.options import belief_before, options, utilities
from prosf_jax.response.problem import check_finite, check_model, map_types, validate
from prosf_jax.response.solver import Instance, Solver, jit_unless_on_host

TEMPERATURE = 0.05
_NEVER = -1e4  # The logit of a leap that does not exist.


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
) -> SmoothResponse:
    """The options of `best_response` with weights, so that gradients see who starts to move.

    The odds of leaping are `(benefit / burden) ** (1 / temperature)`, so the weight goes to the
    best response as `temperature` goes to 0. A type has two options, to stay and to leap. A
    `Prospect` has both for each of its two nearest reference bins. A population has those of all
    its types, weighted by their shares. `key` draws any move noise, by seed 0 if None.
    `perceived` is as in `best_response`.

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
    problem = validate(model, rows, as_population(agent), cost, rules, solver, perceived=perceived)
    temperature = cast(_checks.parameter("temperature", temperature), rows.dtype)
    draws = RandomDraws(_checks.optional_key(key, "to draw move noise"))
    people = problem.population

    def of_type(instance: Instance, agent: Agent) -> SmoothResponse:
        return smooth_options(instance, agent, temperature, people.move_noise, draws)

    responses = map_types(of_type, problem.prepare(model, rows), people.agents)
    types = zip(responses, people.shares, strict=True)
    weighted = [replace(response, weight=response.weight * share) for response, share in types]
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves).swapaxes(0, 1), *weighted)


@jit_unless_on_host
def smooth_options(
    instance: Instance,
    agent: Agent,
    temperature: Parameter,
    move_noise: Parameter | None,
    draws: RandomDraws | None,
) -> SmoothResponse:
    """One type's smooth response, with the options on axis 0."""
    start = belief_before(instance, agent)

    def stay_or_leap(reference: Array) -> SmoothResponse:
        choice = options(instance, agent, reference)
        benefit = utilities(agent, reference, choice.belief, jnp.zeros_like(start)) - choice.staying
        burden = benefit - choice.advantage
        # Their ratio has no units, so one temperature suits high stakes and low. A difference would
        # leave agents who are nearly sure of acceptance, and have little at stake, on a coin toss.
        least = 8 * jnp.finfo(start.dtype).eps
        gains = choice.possible & (benefit > least)
        ratio = jnp.where(gains, benefit, 1.0) / jnp.where(gains, jnp.maximum(burden, least), 1.0)
        logit = jnp.where(gains, jnp.log(ratio) / temperature, _NEVER)
        leap = add_move_noise(instance, agent, choice.leap, move_noise, draws)
        features = jnp.stack([instance.x, leap.features])
        score = jnp.stack([instance.score, leap.score])
        cost = jnp.stack([jnp.zeros_like(start), leap.cost])
        if instance._real is not None:
            score = jax.vmap(score_rows, (None, 0))(instance._real, features)
        return SmoothResponse(features, score, cost, _no_and_yes(logit))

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
    return jax.tree.map(lambda leaf: leaf.reshape(4, *leaf.shape[2:]), sides)


def _no_and_yes(logit: Array) -> Array:
    return jax.nn.sigmoid(jnp.stack([-logit, logit]))

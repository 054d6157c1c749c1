"""The classifiers that a defended one has to beat."""

from functools import partial

from jax import Array
from jax.typing import ArrayLike

from prosf_jax._execution.devices import Devices
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.agents import Agent, Population, Rational
from prosf_jax.agents.agent import acts_on_distance
from prosf_jax.agents.population import as_population
from prosf_jax.learning.training import train
from prosf_jax.learning.training_set import prepare
from prosf_jax.learning.undefended import without_training
from prosf_jax.models import Linear, Model


def baselines(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population,
    cost: Cost | PerRow,
    *,
    key: Array,
    rules: Rules | PerRow | None = None,
    rational: Agent | Population | None = None,
    devices: Devices | None = None,
    sample_weight: ArrayLike | None = None,
) -> dict[str, Model]:
    """Fit the simple alternatives to `train`, from the same arguments.

    Returns:
        "majority", which gives everyone the commoner decision.
        "undefended", a model of the same kind fitted to the unmoved rows.
        "shifted", the same at the threshold that is most accurate on the exact responses.
        "frozen", the same again from only the features that cannot move, if the rules freeze some.
        "rational", from `train` against `rational`. That defaults to the first `Rational` type of
        the population, and is left out if there is none.
        "hinge", for a `Linear`: Levanon and Rosenfeld's strategic hinge against the same agents,
        or else against the population, if it acts on distance.

    Examples:
        >>> import jax
        >>> import numpy as np
        >>> import prosf_jax as psf
        >>> x = np.linspace(-4, 4, 400)[:, np.newaxis]
        >>> y, cost, key = x[:, 0] > 0, psf.Mahalanobis([1.0]), jax.random.key(0)
        >>> people = psf.Rational(cost_weight=2.0)  # They will move by up to 1.
        >>> models = psf.baselines(psf.Linear([0.0], 0.0), x, y, people, cost, key=key)
        >>> for name in "undefended", "shifted":
        ...     print(name, f"{psf.evaluate(models[name], x, y, people, cost).accuracy:.1f}")
        undefended 0.9
        shifted 1.0
    """
    defend = partial(
        train,
        x=x,
        y=y,
        cost=cost,
        key=key,
        rules=rules,
        devices=devices,
        sample_weight=sample_weight,
    )
    checked, data = prepare(model, x, y, population, cost, rules, devices, sample_weight)
    fitted = without_training(checked, data, key)
    rational = rational or first_rational(population)
    if rational is not None:
        fitted["rational"] = defend(model, population=rational).model
    people = as_population(rational or population)
    if isinstance(model, Linear) and all(map(acts_on_distance, people.agents)):
        fitted["hinge"] = defend(
            fitted["shifted"], population=people, objective="hinge", safeguard=False, steps=3000
        ).model
    return fitted


def first_rational(people: Agent | Population) -> Population | None:
    """That type alone, with any cost of its own."""
    population = as_population(people)
    for agent, cost in zip(population.agents, population._costs, strict=True):
        if isinstance(agent, Rational):
            return Population([(1.0, agent, cost)])
    return None

"""The classifiers that a defended one has to beat."""

from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._devices import Devices
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.rules import Rules
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import Population
from prosf_jax.agents.rational import Rational
from prosf_jax.learning.naive import without_training
from prosf_jax.learning.sample import prepare
from prosf_jax.learning.training import train
from prosf_jax.response.geometry import Model


def baselines(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population,
    cost: Cost,
    *,
    key: Array,
    rules: Rules | None = None,
    rational: Agent | Population | None = None,
    devices: Devices | None = None,
) -> dict[str, Model]:
    """Fit the simple alternatives to `train`, from the same arguments.

    Returns:
        "majority", which gives everyone the commoner decision; "undefended", a model of the
        same kind fitted to the unmoved rows;
        "shifted", the same with the threshold that is most accurate on the exact responses of
        `population`; and "rational", from `train` against `rational`. That defaults to the first
        `Rational` type of the population, and is left out if there is none.
    """
    key = _checks.random_key(key, "to seed training")
    model, sample = prepare(model, x, y, population, cost, rules, devices)
    fitted = without_training(model, sample, key)
    if rational := rational or rational_type(sample.game.population):
        trained = train(model, x, y, rational, cost, rules=rules, key=key, devices=devices)
        fitted["rational"] = trained.model
    return fitted


def rational_type(population: Population) -> Rational | None:
    return next((agent for agent in population.agents if isinstance(agent, Rational)), None)

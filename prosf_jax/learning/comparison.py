"""The classifiers that a defended one has to beat."""

from collections.abc import Callable
from functools import partial
from typing import Any

from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._execution.devices import Devices
from prosf_jax.actions import Cost, Rules
from prosf_jax.agents import Agent, Population, Rational
from prosf_jax.learning.history import Trained
from prosf_jax.learning.training import train
from prosf_jax.learning.training_set import TrainingSet, prepare
from prosf_jax.learning.undefended import without_training
from prosf_jax.models import Model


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
    defend = partial(train, model, x, y, cost=cost, rules=rules, key=key, devices=devices)
    return fit_baselines(
        *prepare(model, x, y, population, cost, rules, devices), key, rational, defend
    )


def fit_baselines(
    model: Model,
    data: TrainingSet,
    key: Array,
    rational: Agent | Population | None,
    defend: Callable[[Agent | Population], Trained],
) -> dict[str, Any]:
    """`baselines`, on a problem that has been checked. `defend` trains against given people."""
    fitted, agents = without_training(model, data, key), data.problem.population.agents
    if rational := rational or next((own for own in agents if isinstance(own, Rational)), None):
        fitted["rational"] = defend(rational).model
    return fitted

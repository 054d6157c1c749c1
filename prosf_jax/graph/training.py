"""Training on a graph: others' exact moves are held while each own response is followed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, TypeVar

import jax
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._devices import Team
from prosf_jax._pytree import record
from prosf_jax.actions.cost import Cost
from prosf_jax.actions.rules import Rules
from prosf_jax.agents.agent import Agent
from prosf_jax.agents.population import Population
from prosf_jax.evaluation.outcomes import Outcomes
from prosf_jax.graph.conv import LinearConv
from prosf_jax.graph.dynamics import Arena
from prosf_jax.graph.joint import arrange, labelled, outcomes_at, settle
from prosf_jax.graph.model import GraphModel, check_model
from prosf_jax.graph.structure import Graph, received
from prosf_jax.learning.comparison import rational_type
from prosf_jax.learning.history import Trained
from prosf_jax.learning.naive import without_training
from prosf_jax.learning.sample import Sample
from prosf_jax.learning.training import fit
from prosf_jax.models.personal import Personal
from prosf_jax.response.crowd import Crowd
from prosf_jax.response.solvers import ProjectedGradient

T = TypeVar("T")


@record
class Embedded(Sample):
    """The labelled `nodes` of a graph, among others who stand at the rows `others`."""

    nodes: Array
    arena: Arena
    others: Array

    affine: ClassVar[type] = LinearConv
    alone: ClassVar[bool] = False

    def map_rows(self, function: Callable[[Any], Any]) -> "Embedded":
        return replace(Sample.map_rows(self, function), nodes=function(self.nodes))

    def in_blocks(self, function: Callable[[Any, "Embedded"], T], model: Any) -> T:  # noqa: ANN401
        """In one, since each block would have to score the whole graph."""
        return _whole(function, model, self)

    def scores(self, model: Any) -> np.ndarray:  # noqa: ANN401
        return np.asarray(self.in_blocks(_scores, model))

    def searched_by(self, solver: ProjectedGradient) -> "Embedded":
        arena = replace(self.arena, game=replace(self.arena.game, solver=solver))
        return replace(Sample.searched_by(self, solver), arena=arena)

    def inputs(self) -> Array:
        return received(self.arena.graph, self.arena.x)[self.nodes]

    def against(self, model: Any) -> "Embedded":  # noqa: ANN401
        return replace(self, others=settle(model, self.arena).features)

    def facing(self, model: Any) -> Personal:  # noqa: ANN401
        return model._personal(self.others, self.arena.graph).take(self.nodes)

    def outcomes(self, model: Any, key: Array) -> Outcomes:  # noqa: ANN401
        return outcomes_at(settle(model, self.arena), self.nodes)


@partial(jax.jit, static_argnums=0)
def _whole(function: Callable[[Any, Embedded], T], model: GraphModel, sample: Embedded) -> T:
    return function(model, sample)


def _scores(model: GraphModel, sample: Embedded) -> Array:
    return sample.facing(model)(sample.x)


def prepare(
    model: GraphModel,
    x: ArrayLike,
    y: ArrayLike,
    graph: Graph,
    population: Agent | Population,
    cost: Cost,
    nodes: ArrayLike | None,
    dynamics: str,
    key: Array,
    rules: Rules | None,
) -> tuple[Any, Embedded]:
    """Check a training problem, and leave every label outside `nodes` behind."""
    model, rows, graph = check_model(model, x, graph)
    chosen, favourable = labelled(y, nodes, len(rows))
    # Types are dealt apart from `respond`'s, so that no model is judged on the deal that it knew.
    dealing = jax.random.fold_in(_checks.random_key(key, "to seed training"), 1)
    arena = arrange(rows, graph, population, cost, dynamics, dealing, rules)
    sample = Sample.of(Crowd(rows, arena.game, None, Team()).take(chosen), favourable)
    return model, Embedded(**vars(sample), nodes=jax.device_get(chosen), arena=arena, others=rows)


def train(
    model: GraphModel,
    x: ArrayLike,
    y: ArrayLike,
    graph: Graph,
    population: Agent | Population,
    cost: Cost,
    *,
    key: Array,
    nodes: ArrayLike | None = None,
    dynamics: str = "irreversible",
    rules: Rules | None = None,
    objective: str = "decision",
    optimiser: optax.GradientTransformation | None = None,
    steps: int = 200,
    batch_size: int | Literal["auto"] | None = "auto",
    rounds: int = 1,
    safeguard: bool = True,
    validation: float = 0.2,
    solver: ProjectedGradient | None = None,
    progress: Callable[[float], object] | None = None,
) -> Trained:
    """Train a `LinearConv` or a `GNN` against the joint response of `population`.

    Everybody on the graph responds, but only the labels of `nodes`, a mask or a list, are read:
    the other entries of `y` may be anything. Each step follows a node's own response, with the
    others held at their joint response, which is renewed five times a round. `dynamics` is as in
    `respond`, `objective` is "decision" or "response", and the rest is as in `prosf_jax.train`.
    """
    _checks.choice("objective", objective, ("decision", "response"))
    model, sample = prepare(model, x, y, graph, population, cost, nodes, dynamics, key, rules)
    options = objective, optimiser, steps, batch_size, rounds, safeguard, validation, solver
    return fit(model, sample, key, *options, progress)


def baselines(
    model: GraphModel,
    x: ArrayLike,
    y: ArrayLike,
    graph: Graph,
    population: Agent | Population,
    cost: Cost,
    *,
    key: Array,
    nodes: ArrayLike | None = None,
    dynamics: str = "irreversible",
    rules: Rules | None = None,
    rational: Agent | Population | None = None,
) -> dict[str, GraphModel]:
    """The models of `prosf_jax.baselines`, on a graph, from the arguments of `train`."""
    model, sample = prepare(model, x, y, graph, population, cost, nodes, dynamics, key, rules)
    fitted: dict[str, Any] = without_training(model, sample, key)
    if rational := rational or rational_type(sample.arena.game.population):
        fitted["rational"] = train(
            model, x, y, graph, rational, cost, key=key, nodes=nodes, dynamics=dynamics, rules=rules
        ).model
    return fitted

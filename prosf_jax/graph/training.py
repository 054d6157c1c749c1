"""Training on a graph. A step follows each node's response, with the others' moves held fixed."""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from typing import Any, ClassVar, Literal, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._execution.devices import refuse_traced
from prosf_jax._execution.minibatches import Minibatch
from prosf_jax._pytree import AnyArray, PyTree, record
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.evaluation.outcomes import Outcomes
from prosf_jax.graph.custom import CustomGNN, check_graph_model
from prosf_jax.graph.joint import graph_game, labelled, outcomes_at, run_dynamics
from prosf_jax.graph.model import GraphModel, LinearConv
from prosf_jax.graph.replies import GraphGame
from prosf_jax.graph.structure import Graph, received
from prosf_jax.learning import Trained
from prosf_jax.learning.comparison import first_rational
from prosf_jax.learning.losses import check_softening, losses_of
from prosf_jax.learning.training import TrainingOptions, fit
from prosf_jax.learning.training_set import TRACED, Scenario, TrainingSet, check_trainable
from prosf_jax.learning.undefended import without_training
from prosf_jax.models.modules import with_output_bias
from prosf_jax.models.per_node import NodeModel
from prosf_jax.response import ProjectedGradient, Solver
from prosf_jax.response.effort.travels import travel_of
from prosf_jax.response.smooth import TEMPERATURE

T = TypeVar("T")
_OBJECTIVES = "decision", "response"


@record
class NodeSet(TrainingSet):
    """The labelled nodes of a graph, at `places`, among others who stand at the rows `others`."""

    game: GraphGame
    others: Array

    linear_type: ClassVar[type] = LinearConv
    refreshes: ClassVar[int] = 5
    on_graph: ClassVar[bool] = True

    def in_blocks(self, function: Callable[[Any, Self], T], model: object) -> T:
        """In one, since each block would have to score the whole graph."""
        return function(model, self)

    def for_training(self, model: PyTree, solver: Solver | None) -> Self:
        data = TrainingSet.for_training(self, model, solver)
        problem = replace(self.game.problem, solvers=data.problem.solvers)
        return replace(data, game=replace(self.game, problem=problem))

    def seeded(self, model: object, minibatch: Minibatch) -> Self:
        return self  # A minibatch is never divided, so its rows are their own seeds.

    @property
    def full_batch(self) -> int:
        return self.count  # Each graph has a program of its own anyway.

    def inputs(self) -> Array:
        return received(self.game.graph, self.game.x)[self.places]

    def without(self, features: np.ndarray) -> Self:
        x = jnp.where(features[np.newaxis], 0, self.game.x)
        return replace(TrainingSet.without(self, features), game=replace(self.game, x=x), others=x)

    def against(self, model: PyTree) -> Self:
        return replace(self, others=run_dynamics(model, self.game).features) if self.gamed else self

    def as_seen(self, model: PyTree) -> NodeModel:
        return model._node_model(self.others, self.game.graph)._map_rows(itemgetter(self.places))

    def score(self, model: PyTree) -> Array:
        return model(self.game.x, self.game.graph)[self.places]

    def scores(self, model: PyTree) -> np.ndarray:
        return np.asarray(jax.jit(NodeSet.score)(self, model))

    def outcomes(self, model: PyTree, key: Array) -> Outcomes:
        return outcomes_at(run_dynamics(model, self.game), self.places)


def prepare_nodes(
    model: GraphModel,
    x: ArrayLike,
    y: ArrayLike,
    graph: Graph,
    population: Agent | Population,
    cost: Cost | PerRow,
    nodes: ArrayLike | None,
    dynamics: str,
    key: Array,
    rules: Rules | PerRow | None,
    sample_weight: ArrayLike | None = None,
) -> tuple[PyTree, NodeSet]:
    """Check a training problem, and leave every label outside `nodes` behind."""
    refuse_traced(TRACED, model, x, y, graph, population, cost, key, rules, sample_weight)
    model, rows, graph = check_graph_model(model, x, graph)
    check_trainable(model)
    if isinstance(model, CustomGNN):
        network = with_output_bias(model.network, lambda network: network(rows, graph))
        model = replace(model, network=network)
    chosen, favourable = labelled(y, nodes, len(rows))
    # Types are drawn apart from `respond`'s, so that no model is judged on a draw that it knew.
    type_key = jax.random.fold_in(_checks.random_key(key, "to seed training"), 1)
    game = graph_game(model, rows, graph, population, cost, dynamics, type_key, rules)
    weight = _checks.weights(sample_weight, len(rows))
    places = np.asarray(chosen)
    data = _node_rows(game, places, favourable)
    data = data.weighted(None if weight is None else weight[places])
    return model, NodeSet(**vars(data), game=game, others=rows)


def _node_rows(game: GraphGame, chosen: AnyArray, favourable: Array) -> TrainingSet:
    scenario = Scenario(game.problem, tuple(map(travel_of, game.problem.population.agents)))
    everybody = TrainingSet.of(game.x, jnp.zeros(len(game.x), bool), scenario)
    return replace(
        everybody.map_rows(lambda leaf: jnp.asarray(leaf)[chosen]), favourable=favourable
    )


def loss(
    model: GraphModel,
    x: ArrayLike,
    y: ArrayLike,
    graph: Graph,
    population: Agent | Population,
    cost: Cost | PerRow,
    rules: Rules | PerRow | None = None,
    objective: str = "decision",
    *,
    nodes: ArrayLike | None = None,
    dynamics: str = "irreversible",
    floor: Parameter = 0.3,
    temperature: Parameter = TEMPERATURE,
    key: Array | None = None,
    solver: ProjectedGradient | None = None,
) -> Array:
    """The `prosf_jax.loss` of each of `nodes`, while the others stand at their joint response.

    `objective` is "decision" or "response". `nodes` is as in `train`, and `dynamics`, `key` and
    `solver` are as in `respond`. The gradient follows the others' moves too, where `train` holds
    them still. As in `respond`, revocable dynamics need `jacfwd`.

    Examples:
        >>> from prosf_jax import Mahalanobis, Rational
        >>> from prosf_jax.graph import LinearConv
        >>> graph = Graph([0, 1], [0, 1], [1.0, 1.0], 2)
        >>> people = Rational(cost_weight=1.0), Mahalanobis([1.0])
        >>> losses = loss(LinearConv([1.0], 0.0), [[-9.0], [-2.0]], [0, 0], graph, *people, floor=0)
        >>> [round(value, 2) for value in losses.tolist()]
        [0.0, 0.69]
    """
    _checks.choice("objective", objective, _OBJECTIVES)
    softening = check_softening(objective, floor, temperature)
    model, rows, graph = check_graph_model(model, x, graph)
    chosen, favourable = labelled(y, nodes, len(rows))
    key = _checks.optional_key(key, "to draw a population's types and turns")
    game = graph_game(model, rows, graph, population, cost, dynamics, key, rules, solver=solver)
    data = NodeSet(**vars(_node_rows(game, chosen, favourable)), game=game, others=rows)
    losses = losses_of(objective, model, data.against(model), softening)
    return _checks.unless_mislabelled(jnp.asarray(y)[chosen], losses)


def train(
    model: GraphModel,
    x: ArrayLike,
    y: ArrayLike,
    graph: Graph,
    population: Agent | Population,
    cost: Cost | PerRow,
    *,
    key: Array,
    nodes: ArrayLike | None = None,
    dynamics: str = "irreversible",
    rules: Rules | PerRow | None = None,
    objective: str = TrainingOptions.objective,
    optimiser: optax.GradientTransformation | None = None,
    steps: int = 200,
    batch_size: int | Literal["auto"] | None = TrainingOptions.batch_size,
    rounds: int = 1,
    safeguard: bool = TrainingOptions.safeguard,
    validation: float = TrainingOptions.validation,
    solver: Solver | None = None,
    progress: Callable[[float], object] | None = None,
    sample_weight: ArrayLike | None = None,
    penalty: Callable[..., Array] | None = None,
) -> Trained:
    """Train a model that `respond` takes against the joint response of `population`.

    Everybody on the graph responds, but only the labels of `nodes`, a mask or a list, are read:
    the other entries of `y` may be anything. Each step follows a node's own response, with the
    others held at their joint response, which is renewed five times a round. `dynamics` is as in
    `respond`, `objective` is "decision" or "response", and the rest is as in `prosf_jax.train`.

    Examples:
        >>> import jax
        >>> import numpy as np
        >>> import prosf_jax as psf
        >>> x = np.linspace(-4, 4, 400)[:, np.newaxis]
        >>> y, cost, key = x[:, 0] > 0, psf.Mahalanobis([1.0]), jax.random.key(0)
        >>> people = psf.Rational(cost_weight=2.0)  # They will move by up to 1.
        >>> graph, blank = psf.graph.Graph.nearest(x, k=2), psf.graph.LinearConv([0.0], 0.0)
        >>> model = psf.graph.train(blank, x, y, graph, people, cost, key=key).model
        >>> bool(psf.graph.evaluate(model, x, y, graph, people, cost).accuracy > 0.95)
        True
    """
    _checks.choice("objective", objective, _OBJECTIVES)
    options = TrainingOptions(
        objective=objective,
        optimiser=optimiser,
        steps=steps,
        batch_size=batch_size,
        rounds=rounds,
        safeguard=safeguard,
        validation=validation,
        solver=solver,
        progress=progress,
        penalty=penalty,
    )
    model, data = prepare_nodes(
        model, x, y, graph, population, cost, nodes, dynamics, key, rules, sample_weight
    )
    return fit(model, data, key, options)


def baselines(
    model: GraphModel,
    x: ArrayLike,
    y: ArrayLike,
    graph: Graph,
    population: Agent | Population,
    cost: Cost | PerRow,
    *,
    key: Array,
    nodes: ArrayLike | None = None,
    dynamics: str = "irreversible",
    rules: Rules | PerRow | None = None,
    rational: Agent | Population | None = None,
) -> dict[str, GraphModel]:
    """The models of `prosf_jax.baselines` but the hinge, from the arguments of `train`."""
    checked, data = prepare_nodes(model, x, y, graph, population, cost, nodes, dynamics, key, rules)
    fitted = without_training(checked, data, key)
    rational = rational or first_rational(population)
    if rational is not None:
        fitted["rational"] = train(
            model, x, y, graph, rational, cost, key=key, nodes=nodes, dynamics=dynamics, rules=rules
        ).model
    return fitted

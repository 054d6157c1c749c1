"""The joint response of agents on a graph (Eqs. 61 to 63), and a model's metrics after it."""

from dataclasses import field

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._execution.devices import ONE_DEVICE
from prosf_jax._pytree import STATIC, record
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.agents import Agent, Population, Rational, take
from prosf_jax.agents.population import as_population, sample_types
from prosf_jax.evaluation import Metrics
from prosf_jax.evaluation.metrics import summarise
from prosf_jax.evaluation.outcomes import Needs, Outcomes, needs, unmoved
from prosf_jax.graph.custom import CustomGNN, agents_at_once, check_graph_model
from prosf_jax.graph.dynamics import DYNAMICS, TOLERANCE, play_rounds
from prosf_jax.graph.model import GraphModel
from prosf_jax.graph.replies import GraphGame
from prosf_jax.graph.structure import Graph, indices
from prosf_jax.response import Batch, ProjectedGradient, validate

ROUNDS = 50


@record
class Joint:
    """Where play ended. `rounds`, `stopped` and `converged` are scalars; the rest are per agent.

    Attributes:
        features: The (n, d) rows. A stayer's row is unchanged to the bit.
        score: The model's scores of those rows.
        accepted: Whether that score is at least 0.
        moved: Whether the agent is away from its original row.
        carried: Whether it was rejected at first, has not moved, and is accepted.
        cost: What it has paid.
        utility: What its position is worth to it, judged from its first reference point.
        regret: What it would gain by its best response, if it could take back any move.
        gain: What it would gain by a move that the dynamics permit.
        solved: Whether the solver met its tolerance for that best response.
        rounds: In how many rounds somebody moved.
        stopped: Whether no `gain` exceeds 1e-3. If not, play was cut short, perhaps in a cycle.
        converged: Whether this is an equilibrium: all are `solved`, and no `regret` exceeds 1e-3.
        dynamics: The dynamics that led here.
    """

    features: Array
    score: Array
    accepted: Array
    moved: Array
    carried: Array
    cost: Array
    utility: Array
    regret: Array
    gain: Array
    solved: Array
    rounds: Array
    stopped: Array
    converged: Array
    dynamics: str = field(metadata=STATIC)


def respond(
    model: GraphModel,
    x: ArrayLike,
    graph: Graph,
    agent: Agent | Population,
    cost: Cost | PerRow,
    *,
    dynamics: str = "irreversible",
    key: Array | None = None,
    rules: Rules | PerRow | None = None,
    rounds: int = ROUNDS,
    solver: ProjectedGradient | None = None,
) -> Joint:
    """How the nodes of `graph`, with rows `x`, answer `model` and each other.

    Each agent changes its own row only, pays from where it began, and keeps the reference point
    that it had before anyone moved. Check `stopped` and `converged`: there may be no equilibrium.

    Args:
        model: A `LinearConv`, a `GNN`, or any function or module that gives each node's score as
            `model(x, graph)`. That is far slower, since every move tried scores the whole graph.
        x: The (n, d) rows before anyone moves.
        graph: Who sends to whom.
        agent: One type, or a population.
        cost: What a move costs.
        dynamics: "irreversible": all move at once in each round, and nothing is refunded; an agent
            moves again only if its whole move is still worth its whole cost. "revocable": agents
            take turns in a random order, and may take a move back.
        key: Draws a population's types, and orders the turns (by seed 0 if None).
        rules: What may change.
        rounds: The most rounds.
        solver: The search, where there is no exact solver.

    It composes with `jit` and `vmap`. Derivatives follow every round: `grad` works with
    irreversible dynamics, and `jacfwd` with both.

    Examples:
        >>> from prosf_jax import Mahalanobis, Rational
        >>> from prosf_jax.graph import LinearConv
        >>> graph = Graph([0, 0, 1], [0, 1, 1], [1.0, 0.9, 0.1], 2)
        >>> people = Rational(cost_weight=1.0), Mahalanobis([1.0])
        >>> joint = respond(LinearConv([1.0], 0.0), [[-1.5], [0.5]], graph, *people)
        >>> joint.moved.tolist(), joint.carried.tolist()
        ([True, False], [False, True])
    """
    model, rows, graph = check_graph_model(model, x, graph)
    game = graph_game(model, rows, graph, agent, cost, dynamics, key, rules, rounds, solver)
    return run_dynamics(model, game)


def graph_game(
    model: GraphModel,
    x: Array,
    graph: Graph,
    agent: Agent | Population,
    cost: Cost | PerRow,
    dynamics: str,
    key: Array | None,
    rules: Rules | PerRow | None,
    rounds: int = ROUNDS,
    solver: ProjectedGradient | None = None,
) -> GraphGame:
    """Check a game, and draw its types as `best_response` does."""
    _checks.choice("dynamics", dynamics, DYNAMICS)
    if not isinstance(solver, ProjectedGradient | None):
        raise TypeError(f"on a graph, solver must be a ProjectedGradient or None; got {solver!r}")
    if solver is None and isinstance(model, CustomGNN):
        solver = ProjectedGradient(chunk=agents_at_once(graph))
    problem = validate(model, x, as_population(agent), cost, rules, solver)
    if problem.population.move_noise is not None:
        raise ValueError("agents on a graph see and mend their errors, so move_noise must be None")
    check_key = _checks.random_key if len(problem.population.agents) > 1 else _checks.optional_key
    type_key, turn_key = jax.random.split(check_key(key, "to draw a population's types and turns"))
    types = sample_types(problem.population, type_key, len(x))
    return GraphGame(x, graph, problem, types, turn_key, dynamics, _checks.count("rounds", rounds))


@jax.jit
def run_dynamics(model: GraphModel, game: GraphGame) -> Joint:
    state = play_rounds(model, game)
    features = state.position.features
    score = model(features, game.graph)
    moved = state.position.cost > 0
    regret = jnp.maximum(state.reply.utility - state.utility, 0)
    solved = state.reply.solved & jnp.isfinite(regret)
    return Joint(
        features=features,
        score=score,
        accepted=score >= 0,
        moved=moved,
        carried=(score >= 0) & ~moved & (model(game.x, game.graph) < 0),
        cost=state.position.cost,
        utility=state.utility,
        regret=regret,
        gain=jnp.maximum(state.gain, 0),
        solved=solved,
        rounds=state.round,
        stopped=jnp.all(state.gain <= TOLERANCE),
        converged=jnp.all(solved & (regret <= TOLERANCE)),
        dynamics=game.dynamics,
    )


def evaluate(
    model: GraphModel,
    x: ArrayLike,
    y: ArrayLike,
    graph: Graph,
    population: Agent | Population | None,
    cost: Cost | PerRow,
    *,
    nodes: ArrayLike | None = None,
    anticipated: Agent | Population | None = None,
    dynamics: str = "irreversible",
    key: Array | None = None,
    rules: Rules | PerRow | None = None,
    rounds: int = ROUNDS,
    solver: ProjectedGradient | None = None,
) -> Metrics:
    """Judge `model` on the labels `y` of `nodes`, a mask or a list, after everyone has answered it.

    `population` and `anticipated` are as in `prosf_jax.evaluate`, and the rest as in `respond`.
    Neighbours' types interact, so they cannot be averaged over: `key` draws them, by seed 0 if
    None. `unconverged` is the share who are unsolved or would still move. The social burden is
    what each would need if nobody else moved.
    """
    model, rows, graph = check_graph_model(model, x, graph)
    chosen, favourable = labelled(y, nodes, len(rows))
    key = _checks.optional_key(key, "to draw a population's types and turns")

    def game_of(agents: Agent | Population) -> GraphGame:
        return graph_game(model, rows, graph, agents, cost, dynamics, key, rules, rounds, solver)

    def after(agents: Agent | Population | None) -> Outcomes:
        if agents is None:
            return unmoved(model(rows, graph)[chosen])
        return outcomes_at(run_dynamics(model, game_of(agents)), chosen)

    real = after(population)
    expected = real if anticipated is None else after(anticipated)
    anyone = population or Rational(cost_weight=1.0)
    needed = None if cost is None else _needs_at(model, game_of(anyone), chosen)
    metrics = summarise(real, expected, favourable, needed)
    return _checks.unless_mislabelled(jnp.asarray(y)[chosen], metrics)


@jax.jit
def _needs_at(model: GraphModel, game: GraphGame, nodes: Array) -> Needs:
    """What these nodes need to be accepted, while everybody else stands still."""
    node_model = model._node_model(game.x, game.graph)
    return take(needs(node_model, Batch(game.x, ONE_DEVICE, game.problem, None)), nodes)


@jax.jit
def outcomes_at(joint: Joint, nodes: Array) -> Outcomes:
    unconverged = ~joint.solved | (joint.gain > TOLERANCE)
    outcomes = Outcomes(joint.accepted, joint.moved, joint.cost, unconverged)
    return jax.tree.map(lambda values: values[nodes].astype(joint.cost.dtype), outcomes)


def labelled(y: ArrayLike, nodes: ArrayLike | None, num_nodes: int) -> tuple[Array, Array]:
    """The chosen nodes and their labels. No other label is looked at."""
    labels = _checks.floats("y", y)
    if labels.shape != (num_nodes,):
        raise ValueError(f"y must have shape ({num_nodes},), one per node; got {labels.shape}")
    mask = np.ones(num_nodes, bool) if nodes is None else _checks.concrete(nodes)
    if mask is not None and mask.dtype == bool:
        if mask.shape != (num_nodes,):
            raise ValueError(f"a mask of nodes must have shape ({num_nodes},); got {mask.shape}")
        nodes = np.flatnonzero(mask)
    chosen = indices("nodes", nodes, num_nodes)
    if len(chosen) == 0:
        raise ValueError("nodes is empty")
    if len(np.unique(chosen)) < len(chosen):
        raise ValueError("nodes lists a node twice; a mask must hold True and False, not 1 and 0")
    # Checked at full length, so that an error gives the index into `y`.
    visible = jnp.zeros_like(labels).at[chosen].set(labels[chosen])
    return jnp.asarray(chosen), _checks.labels(visible, num_nodes)[chosen]

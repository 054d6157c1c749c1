"""The joint response, against `best_response`, brute force and finite differences."""

from dataclasses import replace

import jax
import numpy as np
import pytest

import prosf_jax as psf
from benchmarks.timing import compilations
from prosf_jax.graph import GNN, Graph, LinearConv, evaluate, respond
from tests.support import oracle
from tests.support.graphs import dense, forward, messy

COST = psf.Mahalanobis(np.ones(2))
PAPER = {"cost_weight": 0.12, "noise": None}
DISTANCE = {"cost_weight": 0.25, "noise": 0.2}
# One population holds every kind of agent, so that each model compiles once.
KINDS = [{"cost_weight": 1.2}, PAPER, DISTANCE]
EVERYONE = psf.Population(
    [(1 / 3, (psf.Prospect if "noise" in kind else psf.Rational)(**kind)) for kind in KINDS]
)


def loops(n):
    return Graph(np.arange(n), np.arange(n), np.ones(n), n)


def network(seed):
    return jax.tree.map(lambda leaf: 1.5 * leaf, GNN(2, hidden=(6,), key=jax.random.key(seed)))


def line(seed):
    return LinearConv(2 * np.random.default_rng(seed).normal(size=2), -1.0)


def assert_same(joint, alone, tolerance):
    assert alone.moved.sum() >= 3
    np.testing.assert_array_equal(joint.moved, alone.moved)
    np.testing.assert_array_equal(joint.accepted, alone.accepted)
    for name in "features", "cost", "utility":
        np.testing.assert_allclose(getattr(joint, name), getattr(alone, name), atol=tolerance)
    assert (joint.rounds, joint.converged, joint.carried.any()) == (1, True, False)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["full metric", "bounds, per agent", "integers"])
def test_with_self_loops_only_it_is_best_response(case):
    random, key = np.random.default_rng(0), jax.random.key(1)
    x, weights = random.normal(size=(2500, 3)).round(), [1.0, -2.0, 0.5]
    agent, rules, metric = EVERYONE, None, oracle.random_metric(random, 3, case == "full metric")
    if case == "bounds, per agent":
        agent = psf.Prospect(**DISTANCE, kappa=random.uniform(1, 3, len(x)))
        rules = psf.Rules(upper=[0.5, 9, 9], lower=[-9, -0.3, -9], frozen=[False, False, True])
    elif case == "integers":
        agent, rules = psf.Rational(cost_weight=1.0), psf.Rules(integer=[True, False, True])
    game = {"agent": agent, "cost": psf.Mahalanobis(metric), "rules": rules, "key": key}
    joint = respond(LinearConv(weights, -0.7), x, loops(len(x)), **game)
    assert_same(joint, psf.best_response(psf.Linear(weights, -0.7), x, **game), 2e-4)


@pytest.mark.slow
def test_a_gnn_with_self_loops_only_is_an_mlp():
    model, x = network(0), np.random.default_rng(0).normal(size=(40, 2))
    mlp, agent = psf.MLP(2, hidden=(6,), key=jax.random.key(0)), psf.Rational(cost_weight=1.0)
    mlp.layers[0].kernel[...] = model.first_own.kernel[...] + model.first_sent.kernel[...]
    mlp.layers[1].kernel[...] = model.last_own.kernel[...] + model.last_sent.kernel[...]
    joint = respond(model, x, loops(40), agent, COST)
    assert_same(joint, psf.best_response(mlp, x, agent, COST), 2e-3)


class BruteForce:
    """One agent's choices on a polar grid around its first row, scoring the whole graph."""

    def __init__(self, model, x, matrix, node, options):
        self.model, self.x, self.matrix, self.node, self.options = model, x, matrix, node, options

    def scores(self, others, radius, angle):
        radius, angle = np.broadcast_arrays(radius, angle)
        tables = np.tile(others, (*radius.shape, 1, 1))
        steps = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)
        tables[..., self.node, :] = self.x[self.node] + steps
        return forward(self.model, tables, self.matrix)[..., self.node]

    def belief(self, others):
        """The score at home, or else minus the distance to the boundary, in units of noise."""
        score, noise = self.scores(others, 0.0, 0.0), self.options.get("noise", 1.0)
        if noise is None:
            return score
        angles, radii = np.linspace(-np.pi, np.pi, 480), np.linspace(0, 4, 17)[:, np.newaxis]
        across = (self.scores(others, radii, angles) >= 0) != (score >= 0)
        high, angles = radii[across.argmax(axis=0), 0][across.any(0)], angles[across.any(0)]
        for step in 0.125 * 0.5 ** np.arange(16):
            high -= step * ((self.scores(others, high - step, angles) >= 0) != (score >= 0))
        return np.sign(score) * high.min(initial=1e3) / noise

    def gains(self, features, score, paid):
        """The regret, and the gain from a move that costs more and is worth its cost."""
        before, home, noise = self.belief(self.x), self.belief(features), self.options.get("noise")

        def utility(belief, cost):
            if "noise" not in self.options:
                return np.where(belief >= 0, 1, -1) - self.options["cost_weight"] * cost
            belief = belief if noise is None else home + cost / noise
            return oracle.utility(self.options, before, belief, cost)

        if "noise" not in self.options:
            beliefs, costs = np.zeros(1), np.maximum([-home], 0)
        elif noise is not None:
            beliefs, costs = None, np.linspace(0, 6, 6000)
        else:
            costs, angles = np.meshgrid(np.linspace(0, 8, 161), np.linspace(-np.pi, np.pi, 90))
            best = utility(self.scores(features, costs, angles), costs)[:, 1:].argmax()
            near = np.linspace(-0.1, 0.1, 31)
            costs, angles = np.meshgrid(
                np.r_[costs[0], np.abs(costs[:, 1:].flat[best] + near)],
                angles[:, 1:].flat[best] + near,
            )
            beliefs = self.scores(features, costs, angles)
        values, now, back = utility(beliefs, costs), utility(score, paid), utility(home, 0.0)
        further = values[costs >= paid].max(initial=-np.inf)
        return max(values.max(), back, now) - now, max(further - now, 0) * (further > back)


@pytest.mark.slow
@pytest.mark.parametrize("dynamics", ["irreversible", "revocable"])
@pytest.mark.parametrize("build", [line, network])
def test_brute_force_confirms_the_regret(build, dynamics):
    regrets, converged, movers = [], 0, 0
    for seed in range(6):
        model, key = build(seed), jax.random.key(seed)
        graph = messy((1, 13)[seed % 2])  # As wide as each other, so a GNN compiles once.
        x = np.random.default_rng(seed).normal(size=(12, 2)).astype(np.float32)
        joint = respond(model, x, graph, EVERYONE, COST, dynamics=dynamics, key=key)
        features, matrix = np.asarray(joint.features, float), dense(graph)
        np.testing.assert_allclose(joint.score, forward(model, features, matrix), atol=1e-4)
        types = psf.agents.population.sample_types(EVERYONE, jax.random.split(key)[0], 12)
        regret, gain = np.transpose(
            [
                BruteForce(model, x.astype(float), matrix, i, KINDS[kind]).gains(
                    features, float(joint.score[i]), float(joint.cost[i])
                )
                for i, kind in enumerate(types)
            ]
        )
        np.testing.assert_allclose(joint.regret, regret, atol=5e-4)
        assert not joint.converged or regret.max() <= 1e-3
        assert not joint.stopped or gain.max() <= 1e-3
        regrets.append(regret.max())
        converged += joint.converged
        movers += joint.moved.sum()
    assert movers >= 12
    assert converged >= 3 if dynamics == "revocable" else max(regrets) > 0.02


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["linear", "gnn"])
def test_irreversible_dynamics_stop_within_50_rounds(kind):
    people, cost = psf.Population.regime("mixed"), psf.Mahalanobis(np.ones(4))
    for seed in range(10):
        x, key = np.random.default_rng(seed).normal(size=(200, 4)), jax.random.key(seed)
        model = LinearConv(np.ones(4), -0.5) if kind == "linear" else GNN(4, key=key)
        graph = Graph.nearest(x, self_weight=[None, 0.5][seed % 2])
        joint = respond(model, x, graph, people, cost, key=key)
        assert joint.stopped
        assert 1 < joint.rounds < 50
        assert joint.moved.sum() >= 10
        np.testing.assert_array_equal(joint.features[~joint.moved], np.float32(x)[~joint.moved])


def test_a_linear_convolution_compiles_once_for_graphs_of_one_size():
    x = np.random.default_rng(0).normal(size=(12, 2))
    respond(line(0), x, messy(0), psf.Rational(cost_weight=1.0), COST)
    graph = messy(1)
    assert graph._mutual.width != messy(0)._mutual.width
    with compilations() as compiled:
        respond(line(1), x, graph, psf.Rational(cost_weight=1.0), COST)
    assert compiled == []


@pytest.mark.slow
def test_hubs_are_solved_apart_and_end_on_the_boundary_like_the_rest():
    every = np.arange(40)
    edges = np.r_[np.c_[every, np.roll(every, 1)], np.c_[every[2:-1], 0 * every[2:-1]]]
    graph, model = Graph.from_edges(edges, 40).averaged(), network(0)
    assert (graph._mutual.usual, graph._mutual.hubs) == (3, 1)
    x = np.random.default_rng(0).normal(size=(40, 2))
    before = forward(model, x, dense(graph))
    model.last_own.bias[...] -= before[0] + 0.1
    search = psf.ProjectedGradient(rays=4, neighbours=0, starts=1)
    joint = respond(model, x, graph, psf.Rational(cost_weight=1.0), COST, rounds=1, solver=search)
    assert joint.moved[0]
    assert joint.moved.sum() > 5
    for node in np.flatnonzero(joint.moved):
        alone = np.where(every[:, None] == node, joint.features, x)
        assert 0 <= forward(model, alone, dense(graph))[node] < 1e-3


def revocable(seed, cost_weight):
    x = np.random.default_rng(seed).normal(size=(200, 4))
    game = Graph.nearest(x, self_weight=0.5), psf.Rational(cost_weight=cost_weight)
    options = {"dynamics": "revocable", "key": jax.random.key(seed)}
    return respond(LinearConv(np.full(4, 0.5), 0.0), x, *game, psf.Mahalanobis([1] * 4), **options)


def test_revocable_dynamics_converge_unless_many_stand_at_the_edge_of_their_reach():
    far, near = ([revocable(seed, weight) for seed in range(20)] for weight in (2 / 3, 1.0))
    assert all(joint.moved.sum() > 50 for joint in far + near)
    assert sum(joint.converged for joint in far) >= 18
    assert 5 <= sum(joint.converged for joint in near) <= 15
    assert all(joint.stopped == joint.converged for joint in near)


@pytest.mark.slow
def test_a_game_with_no_equilibrium_says_so():
    # Agent 0 needs 3 and can afford 2, so it moves only with help; but its move carries agent 1,
    # who then stops helping.
    chase = Graph([0, 1, 0, 1], [0, 1, 1, 0], [1.0, 1.0, 2.0, 1.0], 2)
    game = LinearConv([1.0], 0.0), [[1.5], [-4.5]], chase, psf.Rational(cost_weight=1.0)
    cycle = respond(*game, psf.Mahalanobis([1.0]), dynamics="revocable")
    assert (cycle.converged, cycle.stopped, cycle.rounds) == (False, False, 50)
    assert cycle.regret.max() > 0.1
    # Nor is any pair of efforts on a fine grid an equilibrium.
    first, second = np.meshgrid(*[np.linspace(0, 2.5, 501)] * 2)
    regrets = []
    for effort, need in (first, 3 - second), (second, 1.5 - 2 * first):
        now = np.where(effort >= need - 1e-9, 1, -1) - effort
        regrets.append(np.maximum(1 - np.maximum(need, 0), -1) - now)
    assert np.maximum(*regrets).min() > 0.1

    final = respond(*game, psf.Mahalanobis([1.0]))
    assert (final.stopped, final.converged, final.rounds) == (True, False, 2)
    np.testing.assert_allclose(final.cost, [1.5, 1.5], atol=1e-4)
    np.testing.assert_allclose(final.regret, [0, 1.5], atol=1e-4)
    cut = respond(*game, psf.Mahalanobis([1.0]), rounds=1)
    assert (cut.stopped, cut.moved.tolist(), cut.dynamics) == (False, [False, True], "irreversible")


def test_an_agent_who_is_pushed_back_pays_again_only_while_it_is_worth_it():
    # Agent 1 loses what agent 0 gains.
    graph = Graph([0, 1, 0], [0, 1, 1], [1.0, 1.0, -1.0], 2)
    for start, paid, accepted in (-1.5, 1.5, True), (-2.5, 1.5, False):
        people = psf.Rational(cost_weight=1.0), psf.Mahalanobis([1.0])
        joint = respond(LinearConv([1.0], 0.0), [[-1.0], [start]], graph, *people)
        np.testing.assert_allclose(joint.cost, [1, paid], atol=1e-4)
        assert (joint.stopped, joint.accepted[1]) == (True, accepted)


@pytest.mark.slow
@pytest.mark.parametrize("dynamics", ["irreversible", "revocable"])
def test_derivatives_follow_every_round(x64, dynamics):
    x, graph = np.random.default_rng(3).normal(size=(12, 2)), messy(3)
    agent, mix = psf.Prospect(**PAPER), np.random.default_rng(0).normal(size=(12, 2))

    def outcome(parameters):
        model = LinearConv(parameters[:2], parameters[2])
        joint = respond(
            model, x, graph, replace(agent, kappa=parameters[3]), COST, dynamics=dynamics
        )
        value = (joint.features * mix).sum() + joint.score.sum()
        return value, (value, joint.rounds)

    point = np.array([1.5, -1.0, -5.0, 2.0])
    derive = jax.grad if dynamics == "irreversible" else jax.jacfwd
    with_slope = jax.jit(derive(outcome, has_aux=True))
    slope, (_, rounds) = with_slope(point)
    assert rounds > 1
    # Irreversible dynamics are differentiated in a loop of their own, which must match the usual.
    values = jax.jit(outcome) if dynamics == "irreversible" else with_slope
    expected = oracle.central_differences(lambda at: values(at)[1][0], point, 1e-6)
    np.testing.assert_allclose(slope, expected, rtol=1e-5)


@pytest.mark.slow
def test_evaluate_reads_only_the_labels_of_its_nodes():
    x, graph = np.random.default_rng(0).normal(size=(12, 2)), messy(0)
    y, key = np.r_[[0, 1] * 4, [np.nan] * 4], jax.random.key(0)
    right = respond(line(0), x, graph, EVERYONE, COST, key=key).accepted[:8] == y[:8]
    for nodes in np.arange(8), np.arange(12) < 8:
        metrics = evaluate(line(0), x, y, graph, EVERYONE, COST, nodes=nodes)
        assert float(metrics.accuracy) == pytest.approx(float(right.mean()))
    still = evaluate(line(0), x, y, graph, None, COST, nodes=nodes)
    assert float(still.accuracy) == pytest.approx(float(((line(0)(x, graph) >= 0) == y)[:8].mean()))
    for nodes, message in (None, r"got nan at y\[8\]"), ([1, 1, 0], "twice"), ([], "is empty"):
        with pytest.raises(ValueError, match=message):
            evaluate(line(0), x, y, graph, EVERYONE, COST, nodes=nodes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dynamics": "reversible"}, "dynamics must be one of"),
        ({"model": psf.Linear([1, 1], 0)}, "a GNN or another function of .*; got Linear"),
        ({"graph": np.eye(12)}, "graph must be a Graph"),
        ({"x": np.full((12, 2), np.nan)}, "x must be finite"),
        ({"agent": EVERYONE}, "key must be one PRNG key"),
        ({"agent": psf.Population.regime("mixed", move_noise=0.1)}, "move_noise must be None"),
        ({"agent": psf.Rational(cost_weight=np.ones(3))}, r"shape \(12,\)"),
        ({"rounds": 0}, "rounds must be a whole number"),
        ({"solver": psf.FiniteChoice()}, "must be a ProjectedGradient"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_bad_games_are_named(change, message):
    game = {"model": line(0), "x": np.zeros((12, 2)), "graph": messy(0), "cost": COST}
    with pytest.raises((ValueError, TypeError), match=message):
        respond(**game | {"agent": psf.Rational(cost_weight=1.0)} | change)
